//! Looking for a result's numbers in a text that is no log: what a model was given, or what it
//! wrote.

use estimates::{Number, scan};
use system::Fields;

use super::claims::{Claim, claims};

/// The result's numbers that are not in `text`, each as `path = value`. Numbers inside prose are
/// the model's own words, and so are the fields and paths in `judgments`.
pub(crate) fn not_given(result: &Fields, judgments: &[String], text: &str) -> Vec<String> {
    let is_own_word = |claim: &Claim| {
        claim
            .within
            .is_some_and(|words| words.contains(char::is_alphabetic))
            || judgments
                .iter()
                .any(|name| name == claim.field || claim.is_at(name))
    };
    let mut open = claims(result);
    open.retain(|claim| !is_own_word(claim));
    let given = if open.is_empty() {
        Vec::new()
    } else {
        scan(text)
    };
    // Words such as "a loss of" carry a sign, and a hyphen in a date is none.
    open.retain(|claim| {
        !given
            .iter()
            .any(|number| number.value.abs() == claim.number.value.abs())
    });
    open.iter()
        .map(|claim| format!("{} = {}", claim.path, claim.number.text))
        .collect()
}

/// The first of the result's numbers that `code` spells out and `given` does not. One of few digits
/// may be there by chance.
pub(crate) fn spelt_out(result: &Fields, code: &str, given: &str) -> Option<String> {
    let code = scan(code);
    let given = scan(given);
    let is_spelt_out = |claim: &&Claim| {
        let has_it = |numbers: &[Number]| {
            numbers
                .iter()
                .any(|number| number.value.abs() == claim.number.value.abs())
        };
        let digits = claim.number.text.replace(['-', '.'], "");
        claim.within.is_none()
            && digits.trim_matches('0').len() >= 3
            && has_it(&code)
            && !has_it(&given)
    };
    claims(result)
        .iter()
        .find(is_spelt_out)
        .map(|claim| format!("{} = {}", claim.path, claim.number.text))
}
