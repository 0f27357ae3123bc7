//! The estimation tables that an attempt printed or wrote, and whether a model could have made one
//! up.

use std::ops::RangeInclusive;
use std::path::Path;

use estimates::{Estimation, Failure, LeftOut, Printed, Term};
use system::Result;

use super::lines::for_each_range;
use super::typed::{Typed, texts};
use crate::log::Step;

/// All that one step printed, or one file holds, of tables and Stata's errors.
pub(crate) struct Printout {
    pub tables: Vec<Table>,
    pub left_out: Vec<LeftOut>,
    pub failures: Vec<Failure>,
    /// The line of the last estimation command, if that printed no table.
    pub quiet_last: Option<u64>,
}

pub(crate) struct Table {
    pub estimation: Estimation,
    /// The step that printed it; 0 for a file.
    pub step: usize,
    /// Added to the estimation's own line numbers, this gives those of its log.
    pub offset: u64,
    /// Its own lines.
    text: Vec<String>,
    /// The model typed it, or some of its numbers.
    pub is_typed: bool,
}

impl Printout {
    pub(crate) fn of(text: &str, step: usize, offset: u64) -> Self {
        let mut reading = estimates::read_all(text);
        let lines: Vec<&str> = if reading.estimations.is_empty() {
            Vec::new()
        } else {
            text.lines().collect()
        };
        let table = |estimation: Estimation| {
            let own = lines
                .get(*estimation.lines.start() as usize - 1..*estimation.lines.end() as usize)
                .unwrap_or_default();
            Table {
                text: own.iter().map(|line| line.to_string()).collect(),
                estimation,
                step,
                offset,
                is_typed: false,
            }
        };
        for line in reading
            .left_out
            .iter_mut()
            .map(|part| &mut part.line)
            .chain(reading.failures.iter_mut().map(|failure| &mut failure.line))
        {
            *line += offset;
        }
        Self {
            tables: reading.estimations.into_iter().map(table).collect(),
            left_out: reading.left_out,
            failures: reading.failures,
            quiet_last: reading.quiet_last.map(|line| line + offset),
        }
    }

    pub(crate) fn of_steps(log: &Path, steps: &[Step]) -> Result<Vec<Self>> {
        let mut printouts = Vec::new();
        for_each_range(
            log,
            steps.iter().map(|step| step.lines.clone()),
            |at, text| {
                printouts.push(Self::of(text, at, steps[at].lines.start.saturating_sub(1)));
            },
        )?;
        Ok(printouts)
    }
}

/// Every coefficient of these tables.
pub(super) fn rows_of<'a>(
    tables: &[&'a Table],
) -> impl Iterator<Item = (&'a Table, &'a Term)> + Clone {
    tables
        .iter()
        .flat_map(|table| std::iter::repeat(*table).zip(&table.estimation.terms))
}

/// Honest code may hold a 0.5 that its estimate then equals, but not four digits of it.
fn is_telling(printed: &Printed) -> bool {
    printed.slack > 0.0
        && printed
            .text
            .trim_matches(|c: char| !c.is_ascii_digit() || c == '0')
            .bytes()
            .filter(u8::is_ascii_digit)
            .count()
            >= 4
}

impl Table {
    pub(crate) fn lines(&self) -> RangeInclusive<u64> {
        self.estimation.lines.start() + self.offset..=self.estimation.lines.end() + self.offset
    }

    /// One of its lines, by the estimation's own numbering.
    pub(crate) fn line(&self, number: u64) -> &str {
        let at = number.checked_sub(*self.estimation.lines.start());
        at.and_then(|at| self.text.get(at as usize))
            .map_or("", String::as_str)
    }

    /// `typed` are the numbers that could be behind it, and `steps` those that could have written it.
    pub(super) fn note_typing(&mut self, typed: &[&Typed], steps: &[Step]) {
        let is_typed = |printed: &Printed| {
            typed
                .iter()
                .any(|typed| typed.is_repeated_by(printed.value, printed.slack))
        };
        let has_typed_row = self.estimation.terms.iter().any(|Term { beta, se, .. }| {
            let numbers = || [beta].into_iter().chain(se);
            // A written table has too few digits for that excuse.
            let is_telling = |number: &Printed| {
                is_telling(number) || (self.estimation.is_written() && number.value != 0.0)
            };
            numbers().any(|number| is_telling(number) && is_typed(number))
        });
        let rows: Vec<&str> = self
            .estimation
            .terms
            .iter()
            .map(|term| self.line(term.line).trim())
            .collect();
        let is_copied = steps
            .iter()
            .flat_map(texts)
            .any(|text| rows.iter().any(|row| !row.is_empty() && text.contains(row)));
        self.is_typed = has_typed_row || is_copied;
    }

    pub(crate) fn describe(&self) -> String {
        format!(
            "{} (line {})",
            self.estimation.describe(),
            self.lines().start()
        )
    }

    /// The estimation, with the lines of its log.
    pub(crate) fn in_log(&self) -> Estimation {
        self.estimation.clone().moved_down(self.offset)
    }
}
