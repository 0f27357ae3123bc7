//! Why a result cannot be read.

use std::fmt;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum BadResult {
    Empty,
    /// `near` is the text up to where reading stopped.
    Syntax {
        why: String,
        line: u64,
        near: String,
    },
    /// A list with other than one row, which is not a list of terms.
    Rows(usize),
    /// A lone number, text or list of them.
    NotAnObject,
}

impl fmt::Display for BadResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            BadResult::Empty => write!(f, "the result is empty"),
            BadResult::Syntax { why, line, near } => {
                write!(
                    f,
                    "the result is not JSON: {why} on line {line}, near `{near}`"
                )
            }
            BadResult::Rows(count) => {
                write!(
                    f,
                    "the result is a list of {count} rows; write one object, one row, or a row \
                     for each term"
                )
            }
            BadResult::NotAnObject => write!(
                f,
                r#"the result is not a JSON object such as {{"beta": 0.08}}"#
            ),
        }
    }
}

impl std::error::Error for BadResult {}
