//! Respells what is nearly JSON, word by word, and leaves the parsing to `serde_json`.
//!
//! JSON5 would not do: it lacks Stata's bare dots, and silently drops the backslashes of a Windows
//! path.

use serde_json::Value;

use super::error::BadResult;
use crate::printed::is_number;

pub(super) fn read(text: &str) -> Result<Value, BadResult> {
    let text = text.trim_start_matches('\u{feff}');
    if text.trim().is_empty() {
        return Err(BadResult::Empty);
    }
    let json = respell(text);
    serde_json::from_str(&json).map_err(|error| syntax(&json, &error))
}

/// Any program's word for a number that is missing or not finite.
pub(super) fn is_missing(word: &str) -> bool {
    matches!(
        word,
        "." | "NA"
            | "<NA>"
            | "N/A"
            | "#N/A"
            | "NA_real_"
            | "NA_integer_"
            | "NULL"
            | "null"
            | "None"
            | "NaT"
    ) || matches!(
        word.strip_prefix(['-', '+']).unwrap_or(word),
        "NaN" | "nan" | "Infinity" | "Inf" | "inf"
    ) || matches!(word.as_bytes(), [b'.', b'a'..=b'z'])
}

/// The length of the quoted string that `text` starts with, if it is closed.
pub(super) fn string_length(text: &str) -> Option<usize> {
    let mut bytes = text.bytes().enumerate();
    let (_, quote) = bytes.next()?;
    while let Some((at, byte)) = bytes.next() {
        if byte == quote {
            return Some(at + 1);
        }
        if byte == b'\\' {
            bytes.next();
        }
    }
    None
}

fn respell(text: &str) -> String {
    let ends_word = |c: char| c.is_ascii_whitespace() || "{}[],:\"'".contains(c);
    let mut json = String::with_capacity(text.len());
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        let length = match first {
            '"' | '\'' => string_length(rest).unwrap_or(rest.len()),
            _ if ends_word(first) => 1,
            _ => rest.find(ends_word).unwrap_or(rest.len()),
        };
        let (token, after) = rest.split_at(length);
        match first {
            '\'' if token.len() > 1 && token.ends_with('\'') => {
                push_requoted(&mut json, &token[1..token.len() - 1])
            }
            // A loop that writes a comma after each entry leaves one at the end.
            ',' if after.trim_ascii_start().starts_with(['}', ']']) => {}
            _ if ends_word(first) => json.push_str(token),
            _ if first.is_alphabetic() && after.starts_with(':') => {
                json.extend(["\"", token, "\""])
            }
            _ => push_word(&mut json, token),
        }
        rest = after;
    }
    json
}

fn push_requoted(json: &mut String, inside: &str) {
    let mut characters = inside.chars();
    json.push('"');
    while let Some(c) = characters.next() {
        match c {
            '"' => json.push_str("\\\""),
            '\\' => match characters.next() {
                Some('\'') => json.push('\''),
                escaped => json.extend([c].into_iter().chain(escaped)),
            },
            _ => json.push(c),
        }
    }
    json.push('"');
}

fn push_word(json: &mut String, word: &str) {
    // NumPy prints `np.float64(0.08)`.
    let inside = word
        .strip_prefix("np.")
        .and_then(|call| call.split_once('(')?.1.strip_suffix(')'));
    match inside.unwrap_or(word) {
        word if is_missing(word) => json.push_str("null"),
        "True" | "TRUE" => json.push_str("true"),
        "False" | "FALSE" => json.push_str("false"),
        word if is_number(word) => {
            let word = word.strip_prefix('+').unwrap_or(word);
            let Some((whole, fraction)) = word.split_once('.') else {
                return json.push_str(word);
            };
            let zero_unless = |has_digit| if has_digit { "" } else { "0" };
            let before = zero_unless(whole.ends_with(|c: char| c.is_ascii_digit()));
            let after = zero_unless(fraction.starts_with(|c: char| c.is_ascii_digit()));
            json.extend([whole, before, ".", after, fraction]);
        }
        word => json.push_str(word),
    }
}

/// Respelling keeps the lines but shifts the columns, so this quotes the text instead.
fn syntax(json: &str, error: &serde_json::Error) -> BadResult {
    let message = error.to_string();
    let why = message
        .split(" at line ")
        .next()
        .unwrap_or(&message)
        .to_owned();
    let through_line: usize = json
        .split_inclusive('\n')
        .take(error.line().saturating_sub(1))
        .map(str::len)
        .sum();
    let at = through_line + error.column();
    let near =
        &json[json.floor_char_boundary(at.saturating_sub(30))..json.floor_char_boundary(at + 10)];
    BadResult::Syntax {
        why,
        line: error.line() as u64,
        near: near.split_whitespace().collect::<Vec<_>>().join(" "),
    }
}
