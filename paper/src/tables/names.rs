//! The names of terms as Stata, R and Python write them: which are the same, which a pattern means,
//! and their labels.

use itertools::Itertools;
use wildmatch::WildMatch;

use super::words::Words;
use crate::brackets::split_outside_brackets;
use crate::language::Language;

const CONSTANTS: [&str; 5] = ["_cons", "(Intercept)", "Intercept", "const", "Constant"];

#[derive(Clone, Debug)]
pub struct Name {
    pub written: String,
    /// The same for every spelling of one term.
    pub key: String,
    /// An interaction has several.
    parts: Vec<String>,
    /// What tells it from other terms of its name in one result.
    equation: Option<String>,
    /// The keys of the other terms that share its row.
    pub also: Vec<String>,
}

impl Name {
    pub fn new(written: &str) -> Self {
        let is_separator =
            |before: &str, from: &str| match (from.chars().next(), from.chars().nth(1)) {
                (Some('#' | '×'), _) => true,
                (Some(':'), Some(next)) => !matches!(next, ':' | ' ') && !before.ends_with(':'),
                (Some('^'), Some(next)) => next.is_alphabetic(),
                _ => false,
            };
        let mut parts: Vec<&str> = split_outside_brackets(written, is_separator)
            .into_iter()
            .map(str::trim)
            .collect();
        if parts.contains(&"") {
            parts = vec![written];
        } else if written.contains('#') {
            // Only in Stata are these prefixes no part of the name.
            for part in &mut parts {
                *part = part
                    .strip_prefix("c.")
                    .or(part.strip_prefix("i."))
                    .unwrap_or(part);
            }
        }
        let key = if CONSTANTS.contains(&written) {
            CONSTANTS[0].to_owned()
        } else {
            parts.iter().sorted().join("#")
        };
        Self {
            written: written.to_owned(),
            key,
            parts: parts.into_iter().map(str::to_owned).collect(),
            equation: None,
            also: Vec::new(),
        }
    }

    pub fn in_equation(self, equation: String) -> Self {
        Self {
            key: format!("{}\n{equation}", self.key),
            equation: Some(equation),
            ..self
        }
    }

    /// Its key, less its equation.
    fn own_key(&self) -> &str {
        self.key.split('\n').next().unwrap_or_default()
    }

    pub fn is_constant(&self) -> bool {
        self.key == CONSTANTS[0]
    }
}

/// The variable and the level in `1.union`, `year::82`, `factor(x)2` or `C(x)[T.1]`.
fn factor(part: &str) -> Option<(&str, &str)> {
    let stata = || {
        part.split_once('.').filter(|(level, rest)| {
            level.parse::<u32>().is_ok() && rest.starts_with(char::is_alphabetic)
        })
    };
    let patsy = || {
        let (variable, level) = part.strip_suffix(']')?.rsplit_once('[')?;
        let inner = variable
            .strip_prefix("C(")
            .and_then(|inner| inner.strip_suffix(')')?.split(',').next());
        let treated = level.strip_prefix("T.");
        (inner.is_some() || treated.is_some())
            .then(|| (inner.unwrap_or(variable), treated.unwrap_or(level)))
    };
    let r = || {
        let inner = part
            .strip_prefix("as.")
            .unwrap_or(part)
            .strip_prefix("factor(")?;
        inner
            .split_once(')')
            .filter(|(variable, level)| !variable.contains('(') && !level.is_empty())
    };
    stata()
        .map(|(level, variable)| (variable, level))
        .or_else(patsy)
        .or_else(r)
        .or_else(|| part.split_once("::"))
}

/// A name in any spelling, a factor with all its levels, or a glob in which only `*` and `?` are
/// special.
#[derive(Clone, Debug)]
pub struct Pattern {
    pub name: Name,
    glob: WildMatch,
}

impl Pattern {
    pub fn new(written: &str) -> Self {
        Self {
            name: Name::new(written),
            glob: WildMatch::new(written),
        }
    }

    /// Patterns between commas. A comma inside brackets belongs to a name such as `lag(x, 2)`.
    pub fn list(written: &str) -> Vec<Self> {
        let items = split_outside_brackets(written, |_, from| from.starts_with([',', '，']));
        items
            .into_iter()
            .map(str::trim)
            .filter(|item| !item.is_empty())
            .map(Self::new)
            .collect()
    }

    pub fn matches(&self, name: &Name) -> bool {
        let is_level = || {
            name.parts.len() == 1
                && factor(&name.written).is_some_and(|(of, _)| self.glob.matches(of))
        };
        self.name.key == name.own_key() || self.glob.matches(&name.written) || is_level()
    }
}

/// What to show in place of a name: a term's, a field's, a heading or a value.
#[derive(Clone, Debug, Default)]
pub struct Labels(pub Vec<(Name, Words)>);

impl Labels {
    pub fn get(&self, name: &str) -> Option<Words> {
        self.0
            .iter()
            .rfind(|(labelled, _)| labelled.written == name)
            .map(|(_, label)| label.clone())
    }

    pub fn or_name(&self, name: &str) -> Words {
        self.get(name).unwrap_or_else(|| Words::new(name))
    }

    /// A term's own label, or one made from those of its variables.
    pub fn term(&self, name: &Name, language: Language) -> Words {
        let equation = name.equation.iter().map(|equation| self.or_name(equation));
        Words::join(
            &Vec::from_iter(equation.chain([self.own(name, language)])),
            ": ",
        )
    }

    fn own(&self, name: &Name, language: Language) -> Words {
        if let Some((_, label)) = self.0.iter().rfind(|(labelled, _)| {
            labelled.key == name.own_key() || labelled.written == name.written
        }) {
            return label.clone();
        }
        if name.own_key() == CONSTANTS[0] {
            return Words::new(language.pick("Constant", "常数项"));
        }
        Words::join(
            &name
                .parts
                .iter()
                .map(|part| self.part(part))
                .collect::<Vec<_>>(),
            " × ",
        )
    }

    fn part(&self, part: &str) -> Words {
        let level =
            |variable: Words, level: &str| Words::join(&[variable, Words::new(level)], " = ");
        // A dot may be part of an R name, so these are read only where the variable has a label.
        let dotted = || {
            let (before, variable) = part.rsplit_once('.')?;
            let label = self.get(variable)?;
            let periods = before
                .get(1..)
                .filter(|digits| digits.bytes().all(|digit| digit.is_ascii_digit()));
            let shift = |sign| {
                Words::new(&format!(
                    "(t{sign}{})",
                    periods.filter(|n| !n.is_empty()).unwrap_or("1")
                ))
            };
            Some(match (before.chars().next(), periods) {
                (Some('L'), Some(_)) => Words::join(&[label, shift('−')], " "),
                (Some('F'), Some(_)) => Words::join(&[label, shift('+')], " "),
                (Some('D'), Some("" | "1")) => Words::join(&[Words::new("Δ"), label], " "),
                _ => level(label, before),
            })
        };
        let of_factor =
            || factor(part).map(|(variable, value)| level(self.or_name(variable), value));
        self.get(part)
            .or_else(of_factor)
            .or_else(dotted)
            .unwrap_or_else(|| Words::new(part))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_term_has_one_key_in_every_program() {
        for (one, other) in [
            ("_cons", "(Intercept)"),
            ("c.a#c.b", "b:a"),
            ("region^year", "i.year#i.region"),
        ] {
            assert_eq!(Name::new(one).key, Name::new(other).key);
        }
        assert_ne!(Name::new("c.age").key, Name::new("age").key);
    }

    #[test]
    fn a_pattern_is_a_name_a_factor_or_a_glob() {
        for (pattern, name, expected) in [
            ("reg*", "region2", true),
            ("year", "2001.year", true),
            ("year", "C(year)[T.2001]", true),
            ("region*", "factor(region)2", true),
            ("year", "as.factor(year)2001", true),
            ("year", "year::82:x", false),
            ("C(x)[T.1]", "C(x)[T.1]", true),
            ("工?", "工会", true),
            ("exper", "expersq", false),
        ] {
            assert_eq!(
                Pattern::new(pattern).matches(&Name::new(name)),
                expected,
                "{pattern} {name}"
            );
        }
        assert_eq!(Pattern::list("lag(x, 2), y").len(), 2);
    }

    #[test]
    fn labels_reach_into_interactions_factors_and_lags() {
        let labels = Labels(
            [("a", "Age"), ("u", "Union")]
                .map(|(name, to)| (Name::new(name), Words::new(to)))
                .into(),
        );
        for (name, expected) in [
            ("1.u#c.a", "Union = 1 × Age"),
            ("year::82:a", "year = 82 × Age"),
            ("C(u, Treatment(0))[T.1]", "Union = 1"),
            ("L2.u", "Union (t−2)"),
            ("Black.u", "Union = Black"),
            ("log.wage", "log.wage"),
            ("lag(x, 1:2)1", "lag(x, 1:2)1"),
            ("Age: 18 to 24", "Age: 18 to 24"),
            ("(Intercept)", "Constant"),
        ] {
            assert_eq!(labels.term(&Name::new(name), Language::En).plain, expected);
        }
    }
}
