//! The keys of a JSON object or a spreadsheet's row, and the text and lists under them.

use itertools::Itertools;
use serde_json::Value;

use crate::error::Result;
use crate::{invalid, text};

pub type Fields = serde_json::Map<String, serde_json::Value>;

/// A header in any case and spacing: `Blocked By` is `blocked_by`.
pub fn canonical(key: &str) -> String {
    let words =
        key.split(|c: char| c.is_whitespace() || matches!(c, '_' | '-' | '\u{200b}' | '\u{feff}'));
    words
        .filter(|word| !word.is_empty())
        .join("_")
        .to_lowercase()
}

/// Starts the key of a data file's column that has a field's name.
pub const COLUMN: &str = "column:";

/// The name by which a placeholder or a person knows this key.
pub fn name(key: &str) -> &str {
    key.strip_prefix(COLUMN).unwrap_or(key)
}

pub fn is_empty(value: &Value) -> bool {
    value.is_null() || value.as_str().is_some_and(|text| text.trim().is_empty())
}

/// The items of an array. Any other value is its own only item.
pub fn items(value: &Value) -> &[Value] {
    value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice)
}

pub fn string(value: Value) -> Result<String> {
    match value {
        Value::String(text) => Ok(text),
        Value::Array(_) | Value::Object(_) => Err(invalid!(
            "must be text, not {}",
            text::clip(&value.to_string(), 60)
        )),
        other => Ok(other.to_string()),
    }
}

/// A JSON array, or a cell holding one, or items between commas, semicolons or line ends.
pub fn list(value: Value) -> Result<Vec<String>> {
    let items = match value {
        Value::Array(items) => items.into_iter().map(string).collect::<Result<_>>()?,
        other => {
            let cell = string(other)?;
            // pandas writes a list with single quotes.
            let as_json = |text: &str| serde_json::from_str(text).ok().filter(Value::is_array);
            if cell.trim_start().starts_with('[')
                && let Some(array) = as_json(&cell).or_else(|| as_json(&cell.replace('\'', "\"")))
            {
                return list(array);
            }
            split(&cell)
        }
    };
    let items = items
        .iter()
        .map(|item| item.trim())
        .filter(|item| !item.is_empty());
    Ok(items.unique().map(str::to_owned).collect())
}

/// A comma inside braces belongs to a glob such as `runner-{1,2}`.
fn split(cell: &str) -> Vec<String> {
    let mut depth = 0;
    let is_separator = |c: char| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        depth <= 0 && matches!(c, ',' | ';' | '\n' | '，' | '；' | '、')
    };
    cell.split(is_separator).map(str::to_owned).collect()
}
