//! From the name that a user gives to the term that a table prints.

use std::fmt;

use crate::estimation::Estimation;
use crate::spelling::{Levels, abbreviates, is_respelt};
use crate::term::Term;

/// No term, or more than one, goes by a name. Its message lists the names there are.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NoTerm {
    name: String,
    /// The rows that fit: none, one that has no estimate, or several.
    fitting: Vec<String>,
    names: Vec<String>,
}

const MOST_LISTED: usize = 40;

impl fmt::Display for NoTerm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = &self.name;
        match self.fitting.as_slice() {
            [] => write!(f, "there is no term `{name}`")?,
            [row] => write!(f, "`{row}` has no estimate")?,
            rows => write!(f, "`{name}` could be any of {}", list(rows))?,
        }
        if self.names.is_empty() {
            Ok(())
        } else {
            write!(f, "; the terms are {}", list(&self.names))
        }
    }
}

impl std::error::Error for NoTerm {}

fn list(names: &[String]) -> String {
    let listed: Vec<_> = names
        .iter()
        .take(MOST_LISTED)
        .map(|name| format!("`{name}`"))
        .collect();
    match names.len() - listed.len() {
        0 => listed.join(", "),
        more => format!("{} and {more} more", listed.join(", ")),
    }
}

impl Estimation {
    /// The term by this name: exactly, or abbreviated by Stata, or in another case, or in another
    /// program's spelling. The first of these ways that fits any row decides, and it must fit only
    /// one.
    pub fn find(&self, name: &str) -> Result<&Term, NoTerm> {
        let lower = name.to_lowercase();
        let ways: [&dyn Fn(&str) -> bool; 5] = [
            &|printed| printed == name,
            &|printed| abbreviates(printed, name),
            &|printed| printed.to_lowercase() == lower,
            &|printed| is_respelt(printed, self.program, name, Levels::Same),
            &|printed| is_respelt(printed, self.program, name, Levels::Implied),
        ];
        let estimated = || self.terms.iter().map(|term| (&term.term, Some(term)));
        let rows = || estimated().chain(self.without_estimate.iter().map(|name| (name, None)));
        let fitting = ways
            .iter()
            .map(|fits| {
                rows()
                    .filter(|(printed, _)| fits(printed))
                    .collect::<Vec<_>>()
            })
            .find(|fitting| !fitting.is_empty())
            .unwrap_or_default();
        match fitting.as_slice() {
            [(_, Some(term))] => Ok(term),
            _ => Err(NoTerm {
                name: name.to_owned(),
                fitting: fitting.into_iter().map(|(name, _)| name.clone()).collect(),
                names: estimated().map(|(name, _)| name.clone()).collect(),
            }),
        }
    }
}
