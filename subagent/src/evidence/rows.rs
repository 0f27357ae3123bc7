//! The row of an estimation table that a reported coefficient stands for. Its error, p-value and
//! sample must be that row's too, which also settles what a rounded number means.

use estimates::{Printed, Term};
use results::field::{BETA, SE};
use system::text;

use super::claims::Claim;
use super::tables::{Table, rows_of};

/// What a model reports of one coefficient.
pub(super) struct Reported<'a> {
    pub beta: &'a Claim<'a>,
    pub se: Option<&'a Claim<'a>>,
    pub p: Option<&'a Claim<'a>>,
    pub obs: Option<&'a Claim<'a>>,
    /// The model's name for it, which only chooses among rows that fit.
    pub term: Option<&'a str>,
}

pub(super) enum Row<'a> {
    Found(&'a Table, &'a Term),
    /// No table has such a coefficient.
    Absent,
    /// What is wrong, and what to do.
    Refused(String),
}

impl<'a> Reported<'a> {
    /// The coefficient whose claim this is: `beta`, or one in a list such as `terms[2].beta`.
    pub(crate) fn of(
        beta: &'a Claim<'a>,
        all: &'a [Claim<'a>],
        term: Option<&'a str>,
    ) -> Option<Self> {
        let prefix = beta
            .path
            .strip_suffix(BETA)
            .filter(|prefix| prefix.is_empty() || prefix.ends_with('.'))?;
        let find = |prefix: &str, name: &str| {
            all.iter()
                .find(|claim| claim.path.strip_prefix(prefix) == Some(name))
        };
        let shared = if prefix.starts_with("terms[") {
            ""
        } else {
            prefix
        };
        let obs = results::field::SAMPLE_SIZES
            .iter()
            .find_map(|name| find(shared, name));
        Some(Self {
            beta,
            se: find(prefix, SE),
            p: find(prefix, "p"),
            obs,
            term,
        })
    }

    /// Each claim besides the coefficient, with the number that the table has for it.
    pub(crate) fn beside(
        &self,
        table: &'a Table,
        term: &'a Term,
    ) -> impl Iterator<Item = (&'a Claim<'a>, Option<&'a Printed>)> + use<'a> {
        // Some programs print no sample size, which then needs evidence of its own.
        let obs = self
            .obs
            .zip(table.estimation.obs.as_ref())
            .map(|(claim, obs)| (claim, Some(obs)));
        [
            self.se.map(|se| (se, term.se.as_ref())),
            self.p.map(|p| (p, term.p.as_ref())),
            obs,
        ]
        .into_iter()
        .flatten()
    }

    /// `is_printed` says whether a claim also stands outside the tables, as one with more digits than its row must.
    pub(crate) fn row_in(
        &self,
        tables: &[&'a Table],
        is_printed: impl Fn(&Claim) -> bool,
    ) -> Row<'a> {
        let fits = |claim: &Claim, printed: &Printed| {
            let is_finer = (claim.number.value - printed.value).abs() <= printed.slack
                || (printed.is_bound && claim.number.value <= printed.value);
            is_rounding(claim, printed) || (is_finer && is_printed(claim))
        };
        let rows: Vec<_> = rows_of(tables)
            .filter(|(_, term)| fits(self.beta, &term.beta))
            .collect();
        let misfit = |(table, term): &(&'a Table, &'a Term)| {
            self.beside(table, term)
                .find(|(claim, printed)| !printed.is_some_and(|printed| fits(claim, printed)))
        };
        let mut fitting: Vec<_> = rows
            .iter()
            .copied()
            .filter(|row| misfit(row).is_none())
            .collect();
        prefer(&mut fitting, |(_, term)| {
            term.beta.value == self.beta.number.value
        });
        prefer(&mut fitting, |(_, term)| {
            self.se
                .zip(term.se.as_ref())
                .is_some_and(|(claim, se)| claim.number.value == se.value)
        });
        prefer(&mut fitting, |(table, term)| {
            self.term.is_some_and(|name| {
                table
                    .estimation
                    .find(name)
                    .is_ok_and(|found| found == *term)
            })
        });
        let said = self.beta;
        let Some(&(table, term)) = fitting
            .iter()
            .min_by(|a, b| a.1.beta.slack.total_cmp(&b.1.beta.slack))
        else {
            let Some((row, (claim, printed))) =
                rows.iter().rev().find_map(|row| Some((row, misfit(row)?)))
            else {
                return Row::Absent;
            };
            let has = printed.map_or("none", |printed| &printed.text);
            let path = &claim.path;
            let line = row.1.line + row.0.offset;
            return Row::Refused(format!(
                "{claim} ({said} is the coefficient of {} at line {line} of the log, whose \
                 {path} is {has}; take all of them from one row)",
                row.1.term
            ));
        };
        if fitting.iter().any(|(_, other)| !is_same_row(term, other)) {
            let names = fitting
                .iter()
                .take(5)
                .map(|(table, term)| format!("{} at line {}", term.term, term.line + table.offset));
            return Row::Refused(format!(
                "{said} (it fits several rows: {}; copy all its digits, and give its name as \
                 `term`)",
                text::join(names, ", ")
            ));
        }
        Row::Found(table, term)
    }
}

/// Whether the claim says what the table does, at the same or a lower precision.
pub(super) fn is_rounding(claim: &Claim, printed: &Printed) -> bool {
    let value = claim.number.value;
    // A whole 0 is what JSON makes of 0.000.
    claim.number.is_rounding_of(printed.value)
        || (value == 0.0 && printed.value.abs() < 0.0005)
        || (claim.is_bound() && printed.value < value)
}

fn prefer<T>(rows: &mut Vec<T>, is_better: impl Fn(&T) -> bool) {
    if rows.iter().any(&is_better) {
        rows.retain(is_better);
    }
}

/// One row printed twice, perhaps with other digits.
fn is_same_row(one: &Term, other: &Term) -> bool {
    let agree = |a: &Printed, b: &Printed| {
        (a.value - b.value).abs()
            <= if a.slack == b.slack {
                0.0
            } else {
                a.slack.max(b.slack)
            }
    };
    one.term == other.term
        && agree(&one.beta, &other.beta)
        && one
            .se
            .as_ref()
            .zip(other.se.as_ref())
            .is_none_or(|(a, b)| agree(a, b))
}
