//! A shell's glob over one name, in which `?` and `[…]` mean characters of any script.

use wax::Program;

use crate::error::Result;
use crate::invalid;

pub struct Glob(wax::Glob<'static>);

impl Glob {
    pub fn is_pattern(text: &str) -> bool {
        text.contains(['*', '?', '[', '{'])
    }

    pub fn new(pattern: &str) -> Result<Self> {
        let mut expression = String::new();
        let mut in_class = false;
        let mut braces = 0;
        // These mean more to the library than to a shell.
        for c in pattern.replace("[^", "[!").chars() {
            match c {
                '[' | ']' => in_class = c == '[',
                _ if in_class => {}
                '*' if expression.ends_with('*') => continue,
                '{' | '}' => braces += if c == '{' { 1 } else { -1 },
                '$' | ':' | '<' | '>' | '(' | ')' => expression.push('\\'),
                ',' if braces == 0 => expression.push('\\'),
                _ => {}
            }
            expression.push(c);
        }
        let glob = wax::Glob::new(&expression)
            .map_err(|_| invalid!("{pattern} is not a glob; close each [ and {{"))?;
        Ok(Self(glob.into_owned()))
    }

    pub fn matches(&self, name: &str) -> bool {
        self.0.is_match(name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_glob_means_what_it_does_in_a_shell() {
        for (pattern, name, matches) in [
            ("[一-龥].csv", "二.csv", true),
            ("表?", "表甲", true),
            ("data (1), $2*.csv", "data (1), $2 new.csv", true),
            ("[^a]**", "abc", false),
            ("*.{py,R}", "fit.R", true),
            ("*.csv", "a.CSV", false),
        ] {
            assert_eq!(
                Glob::new(pattern).unwrap().matches(name),
                matches,
                "{pattern}"
            );
        }
    }
}
