//! Evidence where there are no tools: a number must stand in the text that the model was given.

use task_core::Fields;

use super::claims::{Claim, claims};
use super::numbers::scan;

/// The result's numbers that are not in `text`, each as `path = value`. Numbers inside prose are the model's own words,
/// and so are the fields and paths in `judgments`.
pub(crate) fn not_given(result: &Fields, judgments: &[String], text: &str) -> Vec<String> {
    let is_own_word = |claim: &Claim| {
        claim.within.is_some_and(|words| words.contains(char::is_alphabetic))
            || judgments.iter().any(|name| name == claim.field || claim.is_at(name))
    };
    let mut open = claims(result);
    open.retain(|claim| !is_own_word(claim));
    let given = if open.is_empty() { Vec::new() } else { scan(text) };
    // Words such as "a loss of" carry a sign, and a hyphen in a date is none.
    open.retain(|claim| !given.iter().any(|number| number.value.abs() == claim.number.value.abs()));
    open.iter().map(|claim| format!("{} = {}", claim.path, claim.number.text)).collect()
}
