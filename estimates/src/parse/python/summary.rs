//! The ruled tables of statsmodels and linearmodels.

use super::header::Header;
use crate::estimation::{COEFFICIENT, Estimation, Program};
use crate::parse::columns::{Column, Layout, split_row, unknown_column};
use crate::parse::lines::{Cursor, Line, is_blank, is_rule_of, starts_with_any};
use crate::parse::table::{CUT_OFF, Cell, MISFIT, Rows, Table};
use crate::reading::LeftOut;
use crate::term::Rounding;

const ERRORS: &[&str] = &[" std err", " Std.Err.", " Std. Err."];
const SCALES: &[&str] = &[
    "coef",
    "Coef.",
    "Parameter",
    "dy/dx",
    "d(lny)/d(lnx)",
    "dy/d(lnx)",
    "d(lny)/dx",
];

const COLUMNS: &[(&str, Column)] = &[
    ("t", Column::T),
    ("z", Column::Z),
    ("T-stat", Column::T),
    ("P>|t|", Column::P),
    ("P>|z|", Column::P),
    ("P-value", Column::P),
];

const DIAGNOSTICS: &[&str] = &["Omnibus:", "Skew:", "Ljung-Box"];

const NOTES: &[&str] = &[
    "Notes:",
    "Warnings:",
    "[1] ",
    "[2] ",
    "[3] ",
    "[4] ",
    "strong multicollinearity",
    "F-test for Poolability:",
    "P-value:",
    "Distribution:",
    "Included effects:",
    "Endogenous:",
    "Instruments:",
    "Debiased:",
    "Robust Covariance",
    "Unadjusted Covariance",
    "Clustered Covariance",
    "Num Clusters:",
];

struct Heading<'a> {
    program: Program,
    /// A multinomial model repeats the heading for each outcome, and names it there.
    equation: &'a str,
    scale: &'a str,
    layout: Result<Layout, String>,
}

impl<'a> Heading<'a> {
    fn of(text: &'a str) -> Option<Heading<'a>> {
        if text
            .split_ascii_whitespace()
            .take(6)
            .eq(["log", "HR", "log", "HR", "SE", "HR"])
        {
            return Some(Heading {
                program: Program::Statsmodels,
                equation: "",
                scale: COEFFICIENT,
                layout: Ok(hazards()),
            });
        }
        let (before, rest) = ERRORS
            .iter()
            .filter(|error| text.contains(*error))
            .find_map(|error| text.split_once(error))?;
        let before = before.trim_ascii();
        let (equation, scale) = before.rsplit_once(' ').unwrap_or(("", before));
        let program = if scale == "Parameter" {
            Program::Linearmodels
        } else {
            Program::Statsmodels
        };
        let is_heading =
            SCALES.contains(&scale) && (rest.contains(" P>|") || rest.contains(" P-value"));
        is_heading.then(|| Heading {
            program,
            equation: equation.trim_ascii(),
            scale: if scale.contains('/') {
                scale
            } else {
                COEFFICIENT
            },
            layout: layout(rest),
        })
    }
}

/// `PHReg` tests the logarithm, and gives the interval of the ratio.
fn hazards() -> Layout {
    use Column::{Beta, Other, P, Se, Z};
    Layout::new(&[Beta, Se, Other, Z, P, Other, Other], Rounding::KeepsSign)
}

fn layout(after_error: &str) -> Result<Layout, String> {
    let mut layout = Layout::new(&[Column::Beta, Column::Se], Rounding::KeepsSign);
    let rest = layout.push_known(after_error, COLUMNS);
    let bracketed = |word: &str| {
        word.strip_prefix('[')?
            .trim_end_matches('%')
            .parse::<f64>()
            .ok()
    };
    let alpha = match rest.split_ascii_whitespace().collect::<Vec<_>>().as_slice() {
        [] => return Ok(layout),
        ["Lower", "CI", "Upper", "CI"] => Some(0.05),
        [level, "Conf.", "Int.]"] => bracketed(level).map(|level| 1.0 - level / 100.0),
        [low, high] if high.ends_with(']') => bracketed(low).map(|low| 2.0 * low),
        _ => None,
    };
    layout.push_interval(alpha.ok_or_else(|| unknown_column(rest))?);
    Ok(layout)
}

pub(super) fn table<'a>(
    line: Line<'a>,
    before: Cursor<'a>,
    after: Cursor<'a>,
) -> Option<Table<'a>> {
    let heading = Some(line.text)
        .filter(|text| text.len() > 30 && text.contains(" P"))
        .and_then(Heading::of)?;
    let mut end = after;
    let outcome = estimation(heading, before, &mut end);
    Some(Table { outcome, end })
}

fn estimation<'a>(
    heading: Heading<'a>,
    before: Cursor,
    end: &mut Cursor<'a>,
) -> Result<(Estimation, Vec<LeftOut>), String> {
    let rows = body(heading.equation, &heading.layout?, end)?;
    if end
        .next_if(|text| starts_with_any(text, DIAGNOSTICS))
        .is_some()
    {
        while end.next_if(|text| text.contains(": ")).is_some() {}
        end.next_if(|text| is_rule_of(b'=', text));
    }
    let notes = end.footer(|text| starts_with_any(text, NOTES));
    let header = Header::above(before);
    let (mut estimation, left_out) =
        rows.finish(heading.program, header.first_line..=end.last_line())?;
    estimation.scale = heading.scale.to_owned();
    header.describe(&notes, &mut estimation);
    Ok((estimation, left_out))
}

/// Moves `cursor` past the closing rule, or else to the line at which the table breaks off.
fn body<'a>(
    mut equation: &'a str,
    layout: &Layout,
    cursor: &mut Cursor<'a>,
) -> Result<Rows, String> {
    let is_rule = |text: &str| is_rule_of(b'-', text) || is_rule_of(b'=', text);
    let mut rows = Rows::default();
    cursor
        .next_if(is_rule)
        .ok_or("the table has no rules, so its extent is not certain")?;
    loop {
        if cursor.next_if(is_rule).is_some() {
            let mut ahead = *cursor;
            // `summary2` leaves a blank line and draws a second rule between outcomes.
            while ahead
                .next_if(is_blank)
                .or_else(|| ahead.next_if(|text| is_rule_of(b'-', text)))
                .is_some()
            {}
            let next = ahead
                .next()
                .filter(|_| !equation.is_empty())
                .and_then(|line| Heading::of(line.text));
            let Some(next) =
                next.filter(|next| !next.equation.is_empty() && next.equation.len() < 200)
            else {
                return Ok(rows);
            };
            ahead.next_if(is_rule).ok_or(CUT_OFF)?;
            equation = next.equation;
            *cursor = ahead;
            continue;
        }
        let is_row =
            |text: &str| !is_blank(text) && !text.contains(" P>|") && !text.contains(" P-value");
        let line = cursor.next_if(is_row).ok_or(CUT_OFF)?;
        match split_row(line.text, layout.columns.len()) {
            Some((name, cells)) => {
                let name = if equation.is_empty() {
                    name.to_owned()
                } else {
                    format!("{equation}:{name}")
                };
                rows.add(name, line.number, &Cell::all_on(line, cells), layout);
            }
            // A mixed model's variances have no tests, and are no terms.
            None if line.text.contains(" Var ") || line.text.contains(" Cov ") => {}
            // Two in a row are other output, after a table that was cut.
            None if cursor
                .peek()
                .is_some_and(|next| is_rule(next.text) || split_row(next.text, 2).is_some()) =>
            {
                rows.leave_out(None, line.number, MISFIT);
            }
            None => return Err(CUT_OFF.to_owned()),
        }
    }
}
