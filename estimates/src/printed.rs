//! A number together with the precision at which it was printed.

use serde::{Serialize, Serializer};

/// A number as it stands in the text. It serialises as a JSON number, and a count as an integer.
#[derive(Debug, Clone, PartialEq)]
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

impl Serialize for Printed {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let whole = self.value as i64;
        if self.slack == 0.0 && whole as f64 == self.value {
            serializer.serialize_i64(whole)
        } else {
            serializer.serialize_f64(self.value)
        }
    }
}

pub(crate) fn is_number(text: &str) -> bool {
    Parts::of(text, Mark::Point).is_some() || Parts::of(text, Mark::Comma).is_some()
}

pub(crate) fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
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
        let digits = |bytes: &[u8]| {
            bytes
                .iter()
                .take_while(|byte| byte.is_ascii_digit())
                .count()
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
