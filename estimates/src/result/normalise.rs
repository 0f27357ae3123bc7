//! From the shapes that R and pandas write to one plain object.

use serde_json::{Map, Value};

use super::error::BadResult;
use super::{lenient, terms};
use crate::printed::is_digits;

const TERMS: &str = "terms";
/// The fields that can only be a number, whatever shape a program gives them.
pub const ESTIMATE_FIELDS: [&str; 4] = ["beta", "se", "p", "obs"];

/// Whether a field's value is a program's way of saying that it has none. `None` may be an honest
/// word elsewhere.
pub fn is_missing(field: &str, value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) if text.trim() == "None" => ESTIMATE_FIELDS.contains(&field),
        Value::String(text) => text.trim().is_empty() || lenient::is_missing(text.trim()),
        Value::Array(items) => matches!(items.as_slice(), [only] if is_missing(field, only)),
        Value::Object(fields) => fields.is_empty(),
        Value::Bool(_) | Value::Number(_) => false,
    }
}

/// Reads a result leniently, and normalises it as [`unwrap`] does. A list of one row counts as that
/// row.
pub fn parse(text: &str) -> Result<Map<String, Value>, BadResult> {
    match lenient::read(text)? {
        Value::Object(map) => Ok(unwrap(map)),
        Value::Array(rows) => from_rows(rows),
        _ => Err(BadResult::NotAnObject),
    }
}

/// Takes values out of arrays of one and frames of one row, makes missing values null, and turns a
/// table of coefficients into `terms: [{term, beta, se, p, ci_low, ci_high}]`.
///
/// A list of one may be meant, so the user's own fields stay as they are unless every field is
/// wrapped, as R and pandas wrap them, and some of them are numbers.
pub fn unwrap(given: Map<String, Value>) -> Map<String, Value> {
    let mut plain = unwrap_all(given.clone());
    let is_wrapped = given
        .values()
        .all(|value| value.is_array() || value.is_object())
        && plain.values().any(Value::is_number);
    let is_row = |row: &Value| row["term"].is_string() && row["beta"].is_number();
    for (key, value) in given {
        let stays = match key.as_str() {
            TERMS => value.as_array().is_some_and(|rows| rows.iter().all(is_row)),
            key => !is_wrapped && !ESTIMATE_FIELDS.contains(&key),
        };
        if let Some(unwrapped) = plain.get_mut(&key)
            && stays
        {
            *unwrapped = value;
        }
    }
    plain
}

fn unwrap_all(map: Map<String, Value>) -> Map<String, Value> {
    if let Some(Ok(result)) = terms::split_frame(&map).map(from_rows) {
        return result;
    }
    let mut map = plain_map(map);
    if let Some(terms) = terms::from_index(&map) {
        return only_terms(terms);
    }
    if let Some((terms, columns)) = terms::from_columns(&map)
        && !map.contains_key(TERMS)
    {
        map.retain(|key, _| !columns.contains(key));
        map.insert(TERMS.to_owned(), terms);
        return map;
    }
    with_terms_from_key(only_row(map))
}

fn from_rows(rows: Vec<Value>) -> Result<Map<String, Value>, BadResult> {
    let mut rows: Vec<_> = rows.into_iter().map(plain).collect();
    // One row with a `beta` is a result as it stands, even if it names its term.
    let is_result = matches!(rows.as_slice(), [row] if row.get("beta").is_some());
    if !is_result && let Some(terms) = terms::from_list(&rows) {
        return Ok(only_terms(terms));
    }
    let count = rows.len();
    match rows.pop() {
        Some(Value::Object(row)) if count == 1 => Ok(unwrap(row)),
        Some(Value::Object(_)) | None => Err(BadResult::Rows(count)),
        Some(_) => Err(BadResult::NotAnObject),
    }
}

fn only_terms(terms: Value) -> Map<String, Value> {
    Map::from_iter([(TERMS.to_owned(), terms)])
}

/// The key itself stays, since a script may read it. With tables under several keys, none is the
/// terms.
fn with_terms_from_key(mut map: Map<String, Value>) -> Map<String, Value> {
    let has_terms = map.contains_key(TERMS);
    let mut tables = map
        .iter()
        .filter(|(key, _)| !has_terms || *key == TERMS)
        .filter_map(|(_, value)| terms::from_any(value));
    if let (Some(terms), None) = (tables.next(), tables.next()) {
        map.insert(TERMS.to_owned(), terms);
    }
    map
}

/// pandas writes a frame of one row as `{"beta": {"0": 0.08}}`, or by index as `{"0": {"beta":
/// 0.08}}`.
fn only_row(map: Map<String, Value>) -> Map<String, Value> {
    fn only_entry(value: &Value) -> Option<(&String, &Value)> {
        value
            .as_object()
            .filter(|map| map.len() == 1)?
            .iter()
            .next()
    }
    if map.len() == 1
        && let Some(Value::Object(row)) = map.get("0")
    {
        return row.clone();
    }
    // A row picked from a larger frame keeps its number. One column alone could as well be keyed by
    // a year.
    let mut labels = map
        .values()
        .map(|value| only_entry(value).map(|(label, _)| label));
    let first = labels
        .next()
        .flatten()
        .filter(|label| map.len() > 1 && is_digits(label));
    let label = first
        .filter(|first| labels.all(|label| label == Some(first)))
        .map_or("0", String::as_str)
        .to_owned();
    let cell = |value: Value| match only_entry(&value) {
        Some((key, cell)) if *key == label => cell.clone(),
        _ => value,
    };
    map.into_iter()
        .map(|(key, value)| (key, cell(value)))
        .collect()
}

fn plain_map(map: Map<String, Value>) -> Map<String, Value> {
    let entry = |(key, value): (String, Value)| match value {
        // A table may have no rows left, and a variable may be called `NA`.
        Value::Array(ref rows) if key == TERMS && rows.is_empty() => (key, value),
        Value::String(_) if key == "term" => (key, value),
        _ => (key, plain(value)),
    };
    map.into_iter().map(entry).collect()
}

fn plain(value: Value) -> Value {
    match value {
        Value::String(text) if lenient::is_missing(text.trim()) => Value::Null,
        Value::Object(map) if map.is_empty() => Value::Null,
        Value::Object(map) => Value::Object(plain_map(map)),
        Value::Array(items) => {
            let mut items: Vec<_> = items.into_iter().map(plain).collect();
            match items.as_slice() {
                [_, _, ..] | [Value::Object(_) | Value::Array(_)] => Value::Array(items),
                [] | [_] => items.pop().unwrap_or(Value::Null),
            }
        }
        other => other,
    }
}
