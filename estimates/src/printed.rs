//! A number together with the precision at which it was printed.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A number as it stands in the text.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub struct Printed {
    pub value: f64,
    pub text: String,
    /// The line on which this very number starts, from 1.
    pub line: u64,
    /// Half a unit of the last printed place; 0 for a count.
    pub slack: f64,
    /// The true number is below `value`, as in `<2e-16`.
    pub is_bound: bool,
}

/// The decimal mark. The other character may group thousands.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Mark {
    Point,
    Comma,
}

impl Mark {
    /// The mark of a number that can be read in only one way.
    pub(crate) fn of(text: &str) -> Option<Mark> {
        match (decimal(text, Mark::Point), decimal(text, Mark::Comma)) {
            (Some(_), None) => Some(Mark::Point),
            (None, Some(_)) => Some(Mark::Comma),
            _ => None,
        }
    }
}

impl Printed {
    /// A number that a program gave in full.
    pub fn exact(value: f64) -> Printed {
        Printed {
            value,
            text: value.to_string(),
            line: 0,
            slack: 0.0,
            is_bound: false,
        }
    }

    /// As a JSON number, which for a count is an integer.
    pub fn json(&self) -> Value {
        let whole = self.value as i64;
        if self.slack == 0.0 && whole as f64 == self.value {
            whole.into()
        } else {
            self.value.into()
        }
    }

    /// How many digits it has after the point; below zero for `2.3e+04`.
    pub fn decimals(&self) -> i32 {
        if self.slack == 0.0 {
            0
        } else {
            -(self.slack * 2.0).log10().round() as i32
        }
    }

    pub(crate) fn parse(text: &str, mark: Mark, line: u64) -> Option<Printed> {
        let bound = text.strip_prefix('<').map(str::trim_start);
        let (value, slack) = decimal(bound.unwrap_or(text), mark)?;
        Some(Printed {
            value,
            text: text.to_owned(),
            line,
            slack,
            is_bound: bound.is_some(),
        })
    }

    pub(crate) fn count(text: &str, mark: Mark, line: u64) -> Option<Printed> {
        let whole =
            |mark| decimal(text, mark).filter(|(value, _)| *value >= 0.0 && value.fract() == 0.0);
        let (value, slack) = whole(mark).or_else(|| whole(Mark::Point))?;
        // A count such as `1.2e+07` was rounded after all.
        let slack = if slack > 0.5 { slack } else { 0.0 };
        Some(Printed {
            value,
            text: text.to_owned(),
            line,
            slack,
            is_bound: false,
        })
    }
}

/// A log may have a million numbers, so each is stored without its members' names.
type Stored = (String, f64, f64, u64);

impl From<Printed> for Stored {
    fn from(printed: Printed) -> Self {
        (printed.text, printed.value, printed.slack, printed.line)
    }
}

impl From<Stored> for Printed {
    fn from((text, value, slack, line): Stored) -> Self {
        Self {
            value,
            is_bound: text.starts_with('<'),
            text,
            line,
            slack,
        }
    }
}

pub(crate) fn is_number(text: &str) -> bool {
    Parts::of(text, Mark::Point).is_some() || Parts::of(text, Mark::Comma).is_some()
}

pub(crate) fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// How many digits the text starts with.
pub(crate) fn digits(text: impl AsRef<[u8]>) -> usize {
    text.as_ref()
        .iter()
        .take_while(|byte| byte.is_ascii_digit())
        .count()
}

/// The value and its slack.
fn decimal(text: &str, mark: Mark) -> Option<(f64, f64)> {
    let parts = Parts::of(text, mark)?;
    let value: f64 = match mark {
        Mark::Point if !parts.is_grouped => text.parse().ok()?,
        Mark::Point => text.replace(',', "").parse().ok()?,
        Mark::Comma => text.replace('.', "").replace(',', ".").parse().ok()?,
    };
    // Small powers of ten are exact and their inverses are not, so this divides.
    let slack = match parts.last_place {
        place @ -300..0 => 0.5 / 10f64.powi(-place),
        place => 0.5 * 10f64.powf(place.into()),
    };
    (value.is_finite() && slack.is_finite()).then_some((value, slack))
}

struct Parts {
    is_grouped: bool,
    /// The power of ten of the last digit.
    last_place: i32,
}

impl Parts {
    fn of(text: &str, mark: Mark) -> Option<Parts> {
        let (point, separator) = match mark {
            Mark::Point => (b'.', b','),
            Mark::Comma => (b',', b'.'),
        };
        let unsigned = match text.as_bytes() {
            [b'-' | b'+', rest @ ..] | rest => rest,
        };
        let leading = digits(unsigned);
        let mut at = leading;
        while unsigned.get(at) == Some(&separator) {
            if !(1..=3).contains(&leading)
                || unsigned[0] == b'0'
                || digits(&unsigned[at + 1..]) != 3
            {
                return None;
            }
            at += 4;
        }
        let is_grouped = at > leading;
        let mut decimals = 0;
        if unsigned.get(at) == Some(&point) {
            decimals = digits(&unsigned[at + 1..]);
            at += 1 + decimals;
        }
        let exponent: i16 = match &unsigned[at..] {
            [] => 0,
            [b'e' | b'E', rest @ ..] if !is_grouped => str::from_utf8(rest).ok()?.parse().ok()?,
            _ => return None,
        };
        let last_place = i32::from(exponent) - i32::from(i16::try_from(decimals).ok()?);
        (leading + decimals > 0).then_some(Parts {
            is_grouped,
            last_place,
        })
    }
}
