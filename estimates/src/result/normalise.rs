//! From the shapes that R and pandas write to one plain object.

use serde_json::{Map, Value};

use super::error::BadResult;
use super::{lenient, terms};
use crate::printed::is_digits;

const TERMS: &str = "terms";

/// Reads a result leniently, and normalises it as [`unwrap`] does. A list of one row counts as that row.
pub fn parse(text: &str) -> Result<Map<String, Value>, BadResult> {
    match lenient::read(text)? {
        Value::Object(map) => Ok(unwrap(map)),
        Value::Array(rows) => from_rows(rows),
        _ => Err(BadResult::NotAnObject),
    }
}

/// Takes values out of arrays of one and frames of one row, makes every missing value null, and turns a table of
/// coefficients into `terms: [{term, beta, se, p, ci_low, ci_high}]`.
pub fn unwrap(map: Map<String, Value>) -> Map<String, Value> {
    if let Some(Ok(result)) = terms::split_frame(&map).map(from_rows) {
        return result;
    }
    let mut map = plain_map(map);
    if let Some(terms) = terms::from_index(&map) {
        return only_terms(terms);
    }
    if let Some((terms, columns)) = terms::from_columns(&map).filter(|_| !map.contains_key(TERMS)) {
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

/// With tables under several keys, none is more the terms than another, so all stay as they are.
fn with_terms_from_key(mut map: Map<String, Value>) -> Map<String, Value> {
    let has_terms = map.contains_key(TERMS);
    let candidates = map.iter().filter(|(key, _)| !has_terms || *key == TERMS);
    let mut tables = candidates.filter_map(|(key, value)| Some((key.clone(), terms::from_any(value)?)));
    if let (Some((key, terms)), None) = (tables.next(), tables.next()) {
        if key != TERMS {
            map.shift_remove(&key);
        }
        map.insert(TERMS.to_owned(), terms);
    }
    map
}

/// pandas writes a frame of one row as `{"beta": {"0": 0.08}}`, or by index as `{"0": {"beta": 0.08}}`.
fn only_row(map: Map<String, Value>) -> Map<String, Value> {
    fn only_entry(value: &Value) -> Option<(&String, &Value)> {
        value.as_object().filter(|map| map.len() == 1)?.iter().next()
    }
    if map.len() == 1
        && let Some(Value::Object(row)) = map.get("0")
    {
        return row.clone();
    }
    // A row picked from a larger frame keeps its number. One column alone could as well be keyed by a year.
    let mut labels = map.values().map(|value| only_entry(value).map(|(label, _)| label));
    let first = labels.next().flatten().filter(|label| map.len() > 1 && is_digits(label));
    let label = first.filter(|first| labels.all(|label| label == Some(first))).map_or("0", String::as_str).to_owned();
    let cell = |value: Value| match only_entry(&value) {
        Some((key, cell)) if *key == label => cell.clone(),
        _ => value,
    };
    map.into_iter().map(|(key, value)| (key, cell(value))).collect()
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
