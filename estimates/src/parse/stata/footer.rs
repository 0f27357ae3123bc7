//! What Stata prints below a table. Only known lines count, since in a loop other output follows
//! with no echo between.

use super::heading::Heading;
use super::joined::{Joined, Rule};
use crate::parse::lines::{Cursor, is_blank, starts_with_any};

const STARTS: &[&str] = &[
    "Note:",
    "Warning:",
    "F test ",
    "LR test ",
    "Likelihood-ratio test of",
    "Wald test of",
    "(*) d",
    "Stratified by",
    "Obs. summary:",
    "Instrumented:",
    "Instruments",
    "Endogenous",
    "Exogenous",
    "Included instruments:",
    "Excluded instruments:",
    "Partialled-out:",
    "Dropped collinear:",
    "Underidentification test",
    "Weak identification test",
    "Stock-Yogo",
    "Source: Stock-Yogo",
    "NB: Critical values",
    "Sargan ",
    "Hansen ",
    "Arellano-Bond test",
    "Absorbed degrees of freedom",
    "? = number of redundant",
    "* = FE nested",
    "* = fixed effect nested",
];

/// The headings of the small tables that follow the main one.
const BLOCKS: &[&str] = &["Absorbed FE |", "Random-effects "];

/// Moves `end` past the footer, and returns the variables that it lists as absorbed.
pub(super) fn read(end: &mut Cursor) -> Vec<String> {
    let mut absorbed = Vec::new();
    let mut ahead = *end;
    let mut is_in_note = false;
    // Blank lines and rules count only once more of the footer follows them.
    let mut undecided = 0;
    while undecided < 4
        && let Some(line) = Joined::next(&mut ahead)
    {
        let text = &*line.text;
        let has_bar = text.contains('|');
        let belongs = if is_blank(text) {
            false
        } else if Rule::of(text).is_some() {
            is_in_note && !Joined::next(&mut { ahead }).is_some_and(|next| next.text.contains('|'))
        } else if has_bar && starts_with_any(text, BLOCKS) && Heading::of(text).is_none() {
            let names = block(&mut ahead);
            if text.contains("Absorbed") {
                absorbed = names;
            }
            true
        } else if !has_bar
            && (starts_with_any(text, STARTS) || (is_in_note && is_indented_text(text)))
        {
            true
        } else {
            break;
        };
        is_in_note = belongs;
        undecided = if belongs { 0 } else { undecided + 1 };
        if belongs {
            *end = ahead;
        }
    }
    absorbed
}

fn is_indented_text(text: &str) -> bool {
    text.starts_with("   ") && !text.contains(" of obs") && !text.contains(" clusters in ")
}

/// Moves past the rows and the closing rule of a small table, and returns the rows' names.
fn block(cursor: &mut Cursor) -> Vec<String> {
    let mut names = Vec::new();
    let mut ahead = *cursor;
    while let Some(line) = Joined::next(&mut ahead) {
        match (Rule::of(&line.text), line.text.split_once('|')) {
            (Some(Rule::Outer), _) => {
                *cursor = ahead;
                break;
            }
            (Some(Rule::Inner), _) => {}
            (None, Some((name, _))) if Heading::of(&line.text).is_none() => {
                names.push(name.trim_ascii().to_owned())
            }
            (None, _) => break,
        }
        *cursor = ahead;
    }
    names
}
