//! Values as cells: how many digits they get, and what is shown where rounding would mislead.

use results::field::{BETA, SE};
use serde_json::Value;
use system::text;

use super::entries::{Entry, Estimate};
use super::layout::{Cell, Holds, Shown};
use super::style::Below;

pub(super) const USUAL_DIGITS: usize = 3;
/// The most that a row gets unasked.
pub(super) const MOST_DIGITS: usize = 6;

/// Whether these digits would hide one of a row's standard errors, or all of its coefficients. One
/// coefficient that is near zero beside its error needs no more.
pub(super) fn are_too_few<'a>(
    digits: usize,
    estimates: impl Iterator<Item = &'a Estimate>,
) -> bool {
    let mut largest = 0.0f64;
    for term in estimates.map(|estimate| &estimate.term) {
        largest = largest.max(term.beta.unwrap_or(0.0).abs());
        let is_starred = !term.stars(&[0.1]).is_empty();
        let must_show = [
            term.se,
            term.beta.filter(|_| is_starred || term.se.is_none()),
        ];
        if must_show
            .into_iter()
            .flatten()
            .any(|number| is_lost(number, digits))
        {
            return true;
        }
    }
    is_lost(largest, digits)
}

pub(super) fn enough_digits<'a>(estimates: impl Iterator<Item = &'a Estimate> + Clone) -> usize {
    (USUAL_DIGITS..MOST_DIGITS)
        .find(|digits| !are_too_few(*digits, estimates.clone()))
        .unwrap_or(MOST_DIGITS)
}

fn decimals(number: f64) -> String {
    number
        .to_string()
        .split_once('.')
        .map(|(_, decimals)| decimals.to_owned())
        .unwrap_or_default()
}

/// Whether it was printed with one digit more, a 5, which leaves open the way to round.
pub(super) fn is_halfway(number: f64, digits: usize) -> bool {
    let decimals = decimals(number);
    decimals.len() == digits + 1 && decimals.ends_with('5')
}

/// Whether showing it takes zeros at the end, which may not have been printed.
pub(super) fn is_padded(number: f64, digits: usize) -> bool {
    decimals(number).len() < digits
}

/// Whether rounding makes it look like zero.
fn is_lost(number: f64, digits: usize) -> bool {
    number != 0.0 && format!("{number:.digits$}").parse() == Ok(0.0)
}

/// An estimate keeps its sign when it rounds to zero, since its stars would otherwise claim the
/// wrong one.
fn rounded(number: f64, digits: usize) -> String {
    if (digits == MOST_DIGITS && is_lost(number, digits)) || number.abs() >= 1e15 {
        format!("{number:.2e}")
    } else {
        format!("{:.digits$}", number + 0.0)
    }
}

fn number(number: f64, digits: usize) -> Cell {
    Cell {
        holds: Holds::Number(number),
        ..Cell::text(&rounded(number, digits))
    }
}

fn range(words: &str) -> Cell {
    Cell {
        holds: Holds::Range,
        ..Cell::text(words)
    }
}

/// No p is zero, so one that would show so is given as a bound.
fn p_value(p: Option<f64>, p_max: Option<f64>, digits: usize) -> Option<Cell> {
    if let Some(p) = p.filter(|p| *p != 0.0 && !is_lost(*p, digits)) {
        return Some(number(p, digits));
    }
    let least = 1.0 / 10f64.powi(digits as i32);
    let bound = p_max.or(p.map(|_| least))?;
    Some(range(&if bound > least {
        format!("<{bound}")
    } else {
        format!("<{least:.digits$}")
    }))
}

fn traced(cell: Cell, entry: &Entry, path: String) -> Cell {
    Cell {
        shows: (!cell.words.is_empty()).then(|| Shown {
            task: entry.column.id.clone(),
            path,
        }),
        ..cell
    }
}

pub(super) fn coefficient(
    entry: &Entry,
    estimate: &Estimate,
    digits: usize,
    star_levels: &[f64],
) -> Cell {
    let cell = match estimate.term.beta {
        Some(beta) => Cell {
            stars: estimate.term.stars(star_levels),
            ..number(beta, digits)
        },
        // Such as "omitted".
        None if estimate.term.nth.is_none() => Cell::text(&entry.text(BETA)),
        None => Cell::default(),
    };
    traced(cell, entry, estimate.term.path(BETA))
}

/// `digits` are the coefficient's, and `test_digits` are for t and p, which have a scale of their own.
pub(super) fn second_line(
    entry: &Entry,
    estimate: &Estimate,
    below: Below,
    digits: usize,
    test_digits: usize,
) -> Cell {
    let term = &estimate.term;
    let interval = |(low, high)| {
        range(&format!(
            "[{}, {}]",
            rounded(low, digits),
            rounded(high, digits)
        ))
    };
    let (cell, field) = match below {
        Below::Se => (term.se.map(|se| number(se, digits)), SE),
        Below::T => (
            estimate.term.statistic().map(|t| number(t, test_digits)),
            if term.t.is_some() { "t" } else { SE },
        ),
        Below::P => (p_value(term.p, term.p_max, test_digits), "p"),
        Below::Ci => (
            estimate.term.confidence_interval().map(interval),
            if term.interval.is_some() {
                "ci_low"
            } else {
                SE
            },
        ),
        Below::None => (None, ""),
    };
    let cell = cell.map(|cell| Cell {
        in_parentheses: below != Below::Ci,
        ..cell
    });
    traced(cell.unwrap_or_default(), entry, estimate.term.path(field))
}

/// Without `digits`, a number is shown in full.
pub(super) fn field(
    entry: &Entry,
    field: &str,
    digits: Option<usize>,
    is_regression: bool,
) -> Cell {
    let column = entry.column;
    let value = column.result.get(field).unwrap_or(&Value::Null);
    let is_estimate = matches!(field, BETA | SE);
    let p = digits
        .filter(|_| is_regression && field == "p")
        .and_then(|digits| {
            let term = column.result.flat_term();
            p_value(term.p, term.p_max, digits)
        });
    // Text stays text, however it looks: `007` is a code.
    let cell = p.unwrap_or_else(|| {
        match column
            .result
            .number(field)
            .filter(|_| value.is_number() || is_estimate)
        {
            None => Cell::text(&entry.text(field)),
            Some(exact) => {
                let is_whole =
                    !value.is_f64() || (exact.fract() == 0.0 && exact.abs() > 1.0 && field != "t");
                match digits {
                    Some(digits) if is_estimate || !is_whole => number(exact, digits),
                    Some(_) if value.is_f64() => number(exact, 0),
                    _ => Cell {
                        holds: Holds::Number(exact),
                        ..Cell::text(&text::of_value(value))
                    },
                }
            }
        }
    });
    traced(cell, entry, field.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_keeps_the_sign_and_a_tiny_estimate_its_digits() {
        assert_eq!(
            [rounded(-7e-5, 3), rounded(-0.0, 3), rounded(2e-9, 6)],
            ["-0.000", "0.000", "2.00e-9"]
        );
    }

    #[test]
    fn a_p_is_never_zero_nor_smaller_than_is_known() {
        let shown = |p, p_max, digits| p_value(p, p_max, digits).map(|cell| cell.plain());
        assert_eq!(shown(Some(0.0312), None, 3).unwrap(), "0.031");
        assert_eq!(shown(Some(1e-9), None, 3).unwrap(), "<0.001");
        assert_eq!(shown(Some(0.0), Some(0.0005), 5).unwrap(), "<0.0005");
        assert_eq!(shown(None, Some(0.05), 3).unwrap(), "<0.05");
        assert_eq!(shown(None, None, 3), None);
    }
}
