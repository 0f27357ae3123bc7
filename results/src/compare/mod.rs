//! The one comparison of results: for a rerun, for solving once, and for what moved in a table.

pub(crate) mod agreement;
pub(crate) mod outputs;

use estimates::is_printed_as;
use estimates::result::number;
use serde_json::Value;
use system::{Fields, text};

use crate::field::TERM;

#[derive(Clone, Copy, PartialEq)]
pub enum Tolerance {
    /// Parallel arithmetic does not add in one order, so the last bits may differ.
    SameProgram,
    /// Two programs also round differently, and one may give as text or as a bound what the other
    /// gives as a number.
    OtherProgram,
}

impl Tolerance {
    pub fn is_same_number(self, a: f64, b: f64) -> bool {
        let share = if self == Self::SameProgram {
            1e-9
        } else {
            1e-6
        };
        (a - b).abs() <= share * a.abs().max(b.abs())
    }

    /// An object may have gained keys.
    pub fn is_same(self, then: &Value, now: &Value) -> bool {
        match (then, now) {
            (Value::Array(then), Value::Array(now)) => {
                then.len() == now.len() && then.iter().zip(now).all(|(a, b)| self.is_same(a, b))
            }
            (Value::Object(then), Value::Object(now)) => {
                // A term's place in the log is no part of the result.
                let is_place = |key: &str| key == "line" && then.contains_key(TERM);
                then.iter().all(|(key, a)| {
                    is_place(key) || now.get(key).is_some_and(|b| self.is_same(a, b))
                })
            }
            _ if self == Self::OtherProgram => self.is_same_as_printed(then, now),
            _ => match then.as_f64().zip(now.as_f64()) {
                Some((a, b)) if then.is_f64() || now.is_f64() => self.is_same_number(a, b),
                _ => then == now,
            },
        }
    }

    fn is_same_as_printed(self, then: &Value, now: &Value) -> bool {
        match number(then).zip(number(now)) {
            Some((a, b)) if a.is_bound => b.is_bound || b.value <= a.value,
            Some((a, b)) if b.is_bound => a.value <= b.value,
            Some((a, b)) if a.value.fract() == 0.0 && b.value.fract() == 0.0 => a.value == b.value,
            Some((a, b)) => {
                self.is_same_number(a.value, b.value)
                    || is_printed_as(a.value, &b.text)
                    || is_printed_as(b.value, &a.text)
            }
            None => text::line(&text::of_value(then)) == text::line(&text::of_value(now)),
        }
    }
}

/// A sentence for each recorded field that the same program has not given again.
pub fn differences<'a>(
    then: impl Iterator<Item = (&'a String, &'a Value)>,
    now: &Fields,
    exempt: &[String],
) -> Vec<String> {
    let difference = |(field, value): (&String, &Value)| match now.get(field) {
        Some(again) if Tolerance::SameProgram.is_same(value, again) => None,
        Some(again) => Some(describe(field, value, again)),
        None => Some(format!("{field} was {value} and is now missing")),
    };
    then.filter(|(field, _)| !exempt.contains(field))
        .filter_map(difference)
        .collect()
}

/// Names the first item that differs, where a whole list would be too long to read.
fn describe(path: &str, then: &Value, now: &Value) -> String {
    let items = then
        .as_array()
        .zip(now.as_array())
        .filter(|(then, now)| then.len() == now.len());
    match items.and_then(|(then, now)| {
        then.iter()
            .zip(now)
            .enumerate()
            .find(|(_, (a, b))| !Tolerance::SameProgram.is_same(a, b))
    }) {
        Some((nth, (then, now))) => describe(&format!("{path}[{nth}]"), then, now),
        None => format!(
            "{path} was {} and is now {}",
            text::clip(&then.to_string(), 200),
            text::clip(&now.to_string(), 200)
        ),
    }
}
