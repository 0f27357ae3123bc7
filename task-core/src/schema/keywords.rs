//! A pass over a schema's own keywords, before it is compiled.

use serde_json::Value;
use system::{Result, invalid};

pub(super) const QUOTES: &str = "x-quotes";
pub(super) const CHOICE: &str = "x-dawnboard-choice";
pub(super) const SCORE: &str = "x-dawnboard-score";
/// A score in whole numbers, with few enough steps that it is no count.
pub(super) const RATING: &str = "x-dawnboard-rating";
const MOST_STEPS: f64 = 10.0;

/// JSON Schema passes over a keyword that it does not know, so a slip in one of these would check
/// nothing.
const CHECKS: [&str; 26] = [
    "type",
    "enum",
    "const",
    "required",
    "properties",
    "additionalProperties",
    "items",
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "minLength",
    "maxLength",
    "pattern",
    "format",
    "minItems",
    "maxItems",
    "uniqueItems",
    "minProperties",
    "maxProperties",
    "anyOf",
    "oneOf",
    "allOf",
    "$ref",
    QUOTES,
];
const HOLD_BY_NAME: [&str; 5] = [
    "properties",
    "patternProperties",
    "dependentSchemas",
    "$defs",
    "definitions",
];
const HOLD: [&str; 14] = [
    "items",
    "prefixItems",
    "additionalItems",
    "unevaluatedItems",
    "contains",
    "additionalProperties",
    "unevaluatedProperties",
    "anyOf",
    "oneOf",
    "allOf",
    "not",
    "if",
    "then",
    "else",
];

fn slip_for(key: &str) -> Option<&'static str> {
    let plain = |word: &str| word.to_lowercase().replace(['_', '-'], "");
    let is_near = |keyword: &&str| {
        strsim::osa_distance(&plain(key), &plain(keyword)) <= 1
            || (key.len() == 3 && keyword.ends_with("imum") && keyword.starts_with(key))
    };
    CHECKS
        .into_iter()
        .find(is_near)
        .filter(|_| !CHECKS.contains(&key))
}

/// Refuses slips, marks each choice and score, and adds to `quoted` the keys that are quoted.
pub(super) fn mark(schema: &mut Value, quoted: &mut Vec<String>) -> Result<()> {
    let keywords = match schema {
        Value::Array(several) => {
            return several
                .iter_mut()
                .try_for_each(|schema| mark(schema, quoted));
        }
        Value::Object(keywords) => keywords,
        _ => return Ok(()),
    };
    for (key, value) in keywords.iter_mut() {
        match (key.as_str(), value) {
            (QUOTES, Value::String(name)) if quoted.contains(name) => {}
            (QUOTES, Value::String(name)) => quoted.push(name.clone()),
            (QUOTES, other) => {
                return Err(invalid!(
                    "is wrong: `{QUOTES}` takes the name of a key, not {other}"
                ));
            }
            (key, Value::Object(named)) if HOLD_BY_NAME.contains(&key) => named
                .values_mut()
                .try_for_each(|schema| mark(schema, quoted))?,
            (key, inner) if HOLD.contains(&key) => mark(inner, quoted)?,
            (key, _) => {
                if let Some(meant) = slip_for(key) {
                    return Err(invalid!(
                        "has `{key}`, which is no keyword; did you mean `{meant}`?"
                    ));
                }
            }
        }
    }
    let has = |keys: [&str; 2]| {
        keys.iter()
            .any(|key| keywords.get(*key).is_some_and(|value| !value.is_boolean()))
    };
    let is_score = has(["minimum", "exclusiveMinimum"]) && has(["maximum", "exclusiveMaximum"]);
    let bound = |keys: [&str; 2]| keys.iter().find_map(|key| keywords.get(*key)?.as_f64());
    let bounds = bound(["minimum", "exclusiveMinimum"]).zip(bound(["maximum", "exclusiveMaximum"]));
    let is_whole = keywords
        .get("type")
        .is_some_and(|kind| kind.to_string().contains("integer"));
    let is_rating = is_whole && bounds.is_some_and(|(least, most)| most - least <= MOST_STEPS);
    let marks = [
        (CHOICE, has(["enum", "const"])),
        (SCORE, is_score),
        (RATING, is_rating),
    ];
    for (mark, _) in marks.into_iter().filter(|(_, applies)| *applies) {
        keywords.insert(mark.to_owned(), true.into());
    }
    Ok(())
}
