//! The numbers in a result, each of which a model must have evidence for.

use std::fmt;

use estimates::{Number, scan};
use serde_json::Value;
use system::{Fields, text};

/// One number in a result.
pub(super) struct Claim<'a> {
    pub field: &'a str,
    /// `beta`, `ci[0]`, or `ci#2` for the second number in a string.
    pub path: String,
    pub number: Number,
    /// The string that holds it, if one does.
    pub within: Option<&'a str>,
}

impl Claim<'_> {
    /// Whether it is in one of these fields, or is the value at one of these paths or a number inside
    /// that text.
    pub(crate) fn is_among(&self, names: &[String]) -> bool {
        let is_at = |path: &str| {
            self.path
                .strip_prefix(path)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('#'))
        };
        names.iter().any(|name| name == self.field || is_at(name))
    }

    /// As in `"< 0.001"`.
    pub(crate) fn is_bound(&self) -> bool {
        self.within
            .is_some_and(|text| text[..self.number.span.start].trim_end().ends_with('<'))
    }
}

impl fmt::Display for Claim<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} = {}", self.path, self.number.text)
    }
}

pub(super) fn claims(result: &Fields) -> Vec<Claim<'_>> {
    let mut found = Vec::new();
    for (field, value) in result {
        collect(field, field.clone(), value, &mut found);
    }
    found
}

fn collect<'a>(field: &'a str, path: String, value: &'a Value, found: &mut Vec<Claim<'a>>) {
    match value {
        Value::Array(items) => {
            for (nth, item) in items.iter().enumerate() {
                collect(field, format!("{path}[{nth}]"), item, found);
            }
        }
        Value::Object(items) => {
            for (key, item) in items {
                collect(field, format!("{path}.{key}"), item, found);
            }
        }
        leaf => {
            for (nth, number) in scan(&text::of_value(leaf)).into_iter().enumerate() {
                let path = if nth == 0 {
                    path.clone()
                } else {
                    format!("{path}#{}", nth + 1)
                };
                found.push(Claim {
                    field,
                    path,
                    number,
                    within: leaf.as_str(),
                });
            }
        }
    }
}
