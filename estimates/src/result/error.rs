//! Why a result cannot be read.

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum BadResult {
    #[error("the result is empty")]
    Empty,
    /// `near` is the text up to where reading stopped.
    #[error("the result is not JSON: {why} on line {line}, near `{near}`")]
    Syntax {
        why: String,
        line: u64,
        near: String,
    },
    /// A list with other than one row, which is not a list of terms.
    #[error("the result is a list of {0} rows; write one object, one row, or a row for each term")]
    Rows(usize),
    /// A lone number, text or list of them.
    #[error(r#"the result is not a JSON object such as {{"beta": 0.08}}"#)]
    NotAnObject,
}
