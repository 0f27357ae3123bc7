//! How a result differs from the one that was recorded.

use serde_json::Value;
use task_core::{Fields, text};

/// Parallel arithmetic does not add in one order, so the last digits of a float may differ.
pub(super) fn is_same(then: &Value, now: &Value) -> bool {
    match (then, now) {
        (Value::Array(then), Value::Array(now)) => {
            then.len() == now.len() && then.iter().zip(now).all(|(a, b)| is_same(a, b))
        }
        (Value::Object(then), Value::Object(now)) => {
            // A term's place in the log is no part of the result.
            let is_place = |key: &str| key == "line" && then.contains_key("term");
            then.iter().all(|(key, a)| is_place(key) || now.get(key).is_some_and(|b| is_same(a, b)))
        }
        _ => match (then.as_f64(), now.as_f64()) {
            (Some(a), Some(b)) if then.is_f64() || now.is_f64() => (a - b).abs() <= 1e-9 * a.abs().max(b.abs()),
            _ => then == now,
        },
    }
}

pub(super) fn compare<'a>(
    then: impl Iterator<Item = (&'a String, &'a Value)>,
    now: &Fields,
    exempt: &[String],
) -> Vec<String> {
    let difference = |(field, value): (&String, &Value)| match now.get(field) {
        Some(again) if is_same(value, again) => None,
        Some(again) => Some(describe(field, value, again)),
        None => Some(format!("{field} was {value} and is now missing")),
    };
    then.filter(|(field, _)| !exempt.contains(field)).filter_map(difference).collect()
}

/// Names the first item that differs, where a whole list would be too long to read.
fn describe(path: &str, then: &Value, now: &Value) -> String {
    let items = then.as_array().zip(now.as_array()).filter(|(then, now)| then.len() == now.len());
    match items.and_then(|(then, now)| then.iter().zip(now).enumerate().find(|(_, (a, b))| !is_same(a, b))) {
        Some((nth, (then, now))) => describe(&format!("{path}[{nth}]"), then, now),
        None => format!(
            "{path} was {} and is now {}",
            text::clip(&then.to_string(), 200),
            text::clip(&now.to_string(), 200)
        ),
    }
}
