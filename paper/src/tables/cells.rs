//! Values as cells: how many digits they get, and what is shown where rounding would mislead.

use results::Digits;
use results::field::{BETA, P, SE, STATISTIC};
use serde_json::Value;
use system::text;

use super::entries::{Entry, Estimate};
use super::layout::{Cell, Holds};
use super::style::Below;

pub(super) const USUAL_DIGITS: usize = 3;
pub(super) const ALL_DIGITS: usize = 15;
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

/// Whether it was printed with one digit more, a 5, which leaves open the way to round.
pub(super) fn is_halfway(number: f64, digits: usize) -> bool {
    number
        .to_string()
        .split_once('.')
        .is_some_and(|(_, decimals)| decimals.len() == digits + 1 && decimals.ends_with('5'))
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

/// With no more digits than are known, so that none is made up.
pub(super) fn known_number(value: f64, digits: usize, known: Digits) -> Cell {
    match known {
        Some(known) if known < 0 => {
            let figures = value.abs().log10().floor() as i32 + known;
            Cell {
                holds: Holds::Number(value),
                ..Cell::text(&format!("{value:.*e}", figures.max(0) as usize))
            }
        }
        Some(known) => number(value, digits.min(known as usize)),
        None => number(value, digits),
    }
}

fn value_at(entry: &Entry, path: &str, value: f64, digits: usize) -> Cell {
    known_number(value, digits, entry.column.result.digits(path, value))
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
        shows: (!cell.words.is_empty()).then(|| entry.shown(path)),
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
            ..value_at(entry, &estimate.term.path(BETA), beta, digits)
        },
        // Such as "omitted".
        None if estimate.term.nth.is_none() => Cell::text(&entry.text(BETA)),
        None => Cell::default(),
    };
    traced(cell, entry, estimate.term.path(BETA))
}

/// With the usual digits, and no stars.
pub(crate) fn estimate_as_shown(entry: &Entry, estimate: &Estimate) -> String {
    coefficient(entry, estimate, enough_digits([estimate].into_iter()), &[]).typeset()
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
    let known = |field: &str, value: f64| entry.column.result.digits(&term.path(field), value);
    let own = |field: &str, value: f64, digits| known_number(value, digits, known(field, value));
    let pair = |low: Cell, high: Cell| range(&format!("[{}, {}]", low.plain(), high.plain()));
    // What is computed is known no better than what it comes from.
    let coarsest = [(BETA, term.beta), (SE, term.se)]
        .into_iter()
        .filter_map(|(field, value)| known(field, value?))
        .min();
    let given = |(value, known): (f64, Digits)| known_number(value, digits, known);
    let (cell, field) = match (below, &term.below[..]) {
        (Below::None, _) => (None, ""),
        (_, [only]) => (Some(given(*only)), "below"),
        (_, [low, high]) => (Some(pair(given(*low), given(*high))), "below"),
        (Below::Se, _) => (term.se.map(|se| own(SE, se, digits)), SE),
        (Below::T, _) if let Some(t) = term.t => (Some(own(STATISTIC, t, test_digits)), STATISTIC),
        (Below::T, _) => {
            let computed = |t: f64| {
                let error = coarsest
                    .zip(term.se)
                    .map(|(known, se)| (1.0 + t.abs()) / 10f64.powi(known) / se);
                known_number(
                    t,
                    test_digits,
                    error.map(|error| (-error.log10().ceil() as i32).max(0)),
                )
            };
            (term.statistic().map(computed), SE)
        }
        (Below::P, _) => {
            let known = term.p.filter(|p| *p != 0.0).and_then(|p| known(P, p));
            (
                p_value(
                    term.p,
                    term.p_max,
                    known.map_or(test_digits, |known| test_digits.min(known.max(0) as usize)),
                ),
                P,
            )
        }
        (Below::Ci, _) => match entry.interval(estimate) {
            Some(it) if it.is_computed => (
                Some(pair(given((it.low, coarsest)), given((it.high, coarsest)))),
                SE,
            ),
            it => (
                it.map(|it| {
                    pair(
                        own("ci_low", it.low, digits),
                        own("ci_high", it.high, digits),
                    )
                }),
                "ci_low",
            ),
        },
    };
    let cell = cell.map(|cell| Cell {
        in_parentheses: !cell.words.plain.starts_with('['),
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
                    Some(digits) if is_estimate || !is_whole => {
                        value_at(entry, field, exact, digits)
                    }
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
