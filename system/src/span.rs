use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use crate::error::{Error, Result};
use crate::invalid;

const UNITS: [(&str, u64); 5] = [
    ("d", 86_400_000),
    ("h", 3_600_000),
    ("m", 60_000),
    ("s", 1000),
    ("ms", 1),
];
/// Ten years: far enough for any deadline, near enough that adding it to a clock cannot overflow.
const MAX_MILLIS: f64 = 3650.0 * 86_400_000.0;

/// A positive duration, written `90s`, `5m`, `2h`, `1h30m` or as a number of seconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span(pub Duration);

impl Span {
    pub const fn seconds(seconds: u64) -> Self {
        Self(Duration::from_secs(seconds))
    }
}

fn millis(text: &str) -> Option<f64> {
    if let Ok(seconds) = text.parse::<f64>() {
        return Some(seconds * 1000.0);
    }
    let mut rest = text;
    let mut total = 0.0;
    while !rest.is_empty() {
        let (number, tail) = rest.split_at(rest.find(char::is_alphabetic)?);
        let (unit, tail) = tail.split_at(
            tail.find(|c: char| !c.is_alphabetic())
                .unwrap_or(tail.len()),
        );
        let (_, size) = UNITS
            .iter()
            .find(|(name, _)| unit.eq_ignore_ascii_case(name))?;
        total += number
            .trim()
            .parse::<f64>()
            .ok()
            .filter(|number| *number >= 0.0)?
            * *size as f64;
        rest = tail;
    }
    Some(total)
}

impl FromStr for Span {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        match millis(text.trim()) {
            Some(millis) if (1.0..=MAX_MILLIS).contains(&millis) => {
                Ok(Self(Duration::from_millis(millis as u64)))
            }
            _ => Err(invalid!(
                "{text:?} is not a duration above zero; write 90s, 5m, 2h or a number of seconds"
            )),
        }
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let millis = self.0.as_millis() as u64;
        let (unit, size) = UNITS
            .into_iter()
            .find(|(_, size)| millis.is_multiple_of(*size))
            .unwrap_or(("ms", 1));
        write!(f, "{}{unit}", millis / size)
    }
}

impl Serialize for Span {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Span {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        crate::text::of_value(&Value::deserialize(deserializer)?)
            .parse()
            .map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_round_trip() {
        for (text, shown) in [
            ("90s", "90s"),
            ("5m", "5m"),
            ("120", "2m"),
            ("0.5", "500ms"),
            ("1h 30m", "90m"),
        ] {
            assert_eq!(text.parse::<Span>().unwrap().to_string(), shown);
        }
        for bad in ["", "0", "-1", "soon", "5x", "nan", "inf", "1e30", "5分钟"] {
            assert!(bad.parse::<Span>().is_err(), "{bad:?}");
        }
    }
}
