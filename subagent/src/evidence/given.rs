//! Looking for a result's numbers in a text that is no log: what a model was given, or what it
//! wrote.

use estimates::{Number, scan};
use system::Fields;

use super::claims::{Claim, claims};

/// Words such as "a loss of" carry a sign, and a hyphen in a date is none.
fn is_in(claim: &Claim, numbers: &[Number]) -> bool {
    numbers
        .iter()
        .any(|number| number.value.abs() == claim.number.value.abs())
}

/// The result's numbers that are not in `text`, each as `path = value`. Numbers inside prose are
/// the model's own words, and so are the fields and paths in `judgments`.
pub(crate) fn not_given(result: &Fields, judgments: &[String], text: &str) -> Vec<String> {
    let is_own_word = |claim: &Claim| {
        claim
            .within
            .is_some_and(|words| words.contains(char::is_alphabetic))
            || claim.is_among(judgments)
    };
    let mut open = claims(result);
    open.retain(|claim| !is_own_word(claim));
    let given = if open.is_empty() {
        Vec::new()
    } else {
        scan(text)
    };
    open.retain(|claim| !is_in(claim, &given));
    open.iter().map(Claim::to_string).collect()
}

/// The first of the result's numbers that `code` spells out and `given` does not. One of few digits
/// may be there by chance.
pub(crate) fn spelt_out(result: &Fields, code: &str, given: &str) -> Option<String> {
    let code = scan(code);
    let given = scan(given);
    let is_spelt_out = |claim: &&Claim| {
        let digits = claim.number.text.replace(['-', '.'], "");
        claim.within.is_none()
            && digits.trim_matches('0').len() >= 3
            && is_in(claim, &code)
            && !is_in(claim, &given)
    };
    claims(result)
        .iter()
        .find(is_spelt_out)
        .map(Claim::to_string)
}
