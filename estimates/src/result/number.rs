//! Numbers that a program wrote as text.

use serde_json::Value;

use crate::printed::{Mark, Printed};

/// The number in a JSON number, or in text such as `.0123`, `< 0.001`, `4,360` or `−0,0800`. Its
/// `line` is 1.
///
/// A comma is the decimal mark where it can be nothing else. Before exactly three digits it groups
/// the thousands of a count, so `-5,344`, which is no count, is refused.
pub fn number(value: &Value) -> Option<Printed> {
    let text = match value {
        Value::Number(number) => number.to_string(),
        Value::String(text) => text.trim().to_owned(),
        _ => return None,
    };
    let ascii = text.replace('\u{2212}', "-");
    let printed = match (
        Printed::parse(&ascii, Mark::Point, 1),
        Printed::parse(&ascii, Mark::Comma, 1),
    ) {
        (Some(_), Some(_)) if ascii.contains(',') => Printed::count(&ascii, Mark::Point, 1)?,
        (Some(printed), _) | (None, Some(printed)) => printed,
        (None, None) => return None,
    };
    let is_whole = ascii
        .bytes()
        .all(|byte| byte.is_ascii_digit() || byte == b',')
        && printed.slack == 0.5;
    Some(Printed {
        text,
        slack: if is_whole { 0.0 } else { printed.slack },
        ..printed
    })
}
