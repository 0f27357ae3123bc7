//! A glob over names, in which `?` and `[…]` mean characters of any script.

use globset::GlobMatcher;

use crate::error::Result;
use crate::invalid;

pub(crate) struct Glob {
    matcher: GlobMatcher,
    /// The pattern's characters beyond ASCII, sorted.
    wide: Vec<char>,
}

/// Globs match bytes, so each character beyond ASCII first becomes one byte.
fn narrow(text: &str, wide: &[char]) -> String {
    let code = |c| char::from(wide.binary_search(&c).map_or(0x7f, |nth| nth as u8 + 1));
    text.chars().map(|c| if c.is_ascii() || wide.len() > 31 { c } else { code(c) }).collect()
}

impl Glob {
    pub(crate) fn is_pattern(text: &str) -> bool {
        text.contains(['*', '?', '[', '{'])
    }

    pub(crate) fn new(pattern: &str) -> Result<Self> {
        let mut wide: Vec<char> = pattern.chars().filter(|c| !c.is_ascii()).collect();
        wide.sort_unstable();
        wide.dedup();
        let glob = globset::Glob::new(&narrow(pattern, &wide));
        let glob = glob.map_err(|error| invalid!("{pattern} is not a glob: {}", error.kind()))?;
        Ok(Self { matcher: glob.compile_matcher(), wide })
    }

    pub(crate) fn matches(&self, name: &str) -> bool {
        self.matcher.is_match(narrow(name, &self.wide))
    }
}
