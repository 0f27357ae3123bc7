//! Looking for claimed numbers in what the steps printed.

use std::ops::RangeInclusive;
use std::path::Path;

use estimates::{Number, scan};
use system::Result;

use super::claims::Claim;
use super::lines::{for_each_range, statements};
use super::typed::{Typed, reaching};
use crate::log::Step;

/// A common number, such as a p-value of zero, may stand on every line.
const MOST_MATCHES: usize = 200;

/// A printed number that a claim could stand for.
pub(super) struct Match {
    pub line: u64,
    pub printed: Number,
    names_field: bool,
    /// The estimation table that it lies in.
    pub table: Option<usize>,
}

#[derive(Default)]
pub(super) struct Found {
    pub matches: Vec<Match>,
    /// A line that has the number, and where the model had typed it: in a step, or in an earlier
    /// attempt.
    pub echo: Option<(u64, Option<usize>)>,
}

pub(super) enum Best<'a> {
    One(&'a Match),
    /// A different number fits as well. Tables show the printed number, so guessing could publish
    /// the wrong one.
    Contested,
    None,
}

/// The match that a claim most plainly means: nearest by `nearness`, then exact, then on a line
/// that names the field.
pub(super) fn best<'a>(
    claim: &Claim,
    matches: impl Iterator<Item = &'a Match> + Clone,
    nearness: impl Fn(&Match) -> u8,
) -> Best<'a> {
    let rank = |found: &Match| {
        (
            found.printed.value == claim.number.value,
            nearness(found),
            found.names_field,
        )
    };
    let top = matches.clone().map(rank).max();
    let mut equals = matches.filter(|found| Some(rank(found)) == top);
    let Some(finest) = equals
        .clone()
        .min_by(|a, b| a.printed.slack.total_cmp(&b.printed.slack))
    else {
        return Best::None;
    };
    if equals.all(|other| other.printed.is_rounding_of(finest.printed.value)) {
        Best::One(finest)
    } else {
        Best::Contested
    }
}

/// `tables` are the lines of the estimation tables, in order.
pub(super) fn search(
    log: &Path,
    steps: &[Step],
    claims: &[Claim],
    typed: &[Typed],
    tables: &[RangeInclusive<u64>],
) -> Result<Vec<Found>> {
    let mut all: Vec<Found> = claims.iter().map(|_| Found::default()).collect();
    if claims.is_empty() {
        return Ok(all);
    }
    for_each_range(
        log,
        steps.iter().map(|step| step.lines.clone()),
        |step, text| {
            let typed = reaching(typed, steps, step);
            for (lines, text) in statements(text, steps[step].lines.start) {
                let mut on_line = scan(&text);
                if on_line.is_empty() {
                    continue;
                }
                on_line.sort_by(|a, b| a.value.total_cmp(&b.value));
                on_line.dedup_by(|a, b| a.text == b.text);
                let line = *lines.start();
                let table = Some(tables.partition_point(|table| *table.end() < line))
                    .filter(|at| tables.get(*at).is_some_and(|table| table.contains(&line)));
                for (claim, found) in claims.iter().zip(&mut all) {
                    let fits = |printed: &&Number| claim.number.is_rounding_of(printed.value);
                    let first = on_line.partition_point(|printed| {
                        printed.value < claim.number.value && !fits(&printed)
                    });
                    for printed in on_line[first..].iter().take_while(fits).take(MOST_MATCHES) {
                        if let Some(typed) = typed
                            .iter()
                            .find(|typed| typed.is_repeated_by(printed.value, printed.slack))
                        {
                            found.echo.get_or_insert((line, typed.step));
                        } else {
                            let names_field = || {
                                text.split(|c: char| !c.is_alphanumeric() && c != '_')
                                    .any(|word| word.eq_ignore_ascii_case(claim.field))
                            };
                            found.add(claim, line, printed, table, names_field);
                        }
                    }
                }
            }
        },
    )?;
    Ok(all)
}

impl Found {
    fn add(
        &mut self,
        claim: &Claim,
        line: u64,
        printed: &Number,
        table: Option<usize>,
        names_field: impl Fn() -> bool,
    ) {
        let room = if printed.value == claim.number.value {
            2 * MOST_MATCHES
        } else {
            MOST_MATCHES
        };
        if self
            .matches
            .iter()
            .filter(|known| known.table.is_some() == table.is_some())
            .count()
            >= room
        {
            return;
        }
        let names_field = names_field();
        let is_known = |known: &Match| {
            known.table.is_none()
                && known.printed.text == printed.text
                && known.names_field == names_field
        };
        if table.is_some() || !self.matches.iter().any(is_known) {
            self.matches.push(Match {
                line,
                printed: printed.clone(),
                names_field,
                table,
            });
        }
    }

    pub(crate) fn outside_tables(&self) -> impl Iterator<Item = &Match> + Clone {
        self.matches.iter().filter(|found| found.table.is_none())
    }
}
