//! From rows of cells to terms, for every program.

use std::ops::RangeInclusive;

use super::columns::{Column, Layout, is_missing};
use super::lines::{Cursor, Line};
use crate::estimation::{Estimation, Program};
use crate::printed::{Mark, Printed};
use crate::reading::{LeftOut, Part};
use crate::term::{Term, Tested};

pub(super) const CUT_OFF: &str = "the table breaks off before its closing rule";
pub(super) const MISFIT: &str = "its cells do not fit the table's columns";

/// A table that was recognised.
pub(super) struct Table<'a> {
    /// The estimation and its rows that were left out, or why all of it is.
    pub(super) outcome: Result<(Estimation, Vec<LeftOut>), String>,
    pub(super) end: Cursor<'a>,
}

#[derive(Clone, Copy)]
pub(super) struct Cell<'a> {
    pub(super) text: &'a str,
    pub(super) line: u64,
}

impl<'a> Cell<'a> {
    /// The cells of a row that takes one line.
    pub(super) fn all_on(line: Line, texts: impl IntoIterator<Item = &'a str>) -> Vec<Cell<'a>> {
        let cell = |text| Cell {
            text,
            line: line.number,
        };
        texts.into_iter().map(cell).collect()
    }
}

#[derive(Default)]
pub(super) struct Rows {
    terms: Vec<Term>,
    without_estimate: Vec<String>,
    left_out: Vec<LeftOut>,
    /// Settled by the first number that can be read in only one way.
    mark: Option<Mark>,
}

impl Rows {
    pub(super) fn mark(&self) -> Mark {
        self.mark.unwrap_or(Mark::Point)
    }

    pub(super) fn add(&mut self, name: String, line: u64, cells: &[Cell], layout: &Layout) {
        self.mark = self
            .mark
            .or_else(|| cells.iter().find_map(|cell| Mark::of(cell.text)));
        match self.numbers(cells, layout) {
            Ok(numbers) => self.add_numbers(name, line, numbers, layout),
            Err(why) => self.leave_out(Some(name), line, why),
        }
    }

    pub(super) fn add_without_estimate(&mut self, name: String) {
        self.without_estimate.push(name);
    }

    pub(super) fn leave_out(&mut self, name: Option<String>, line: u64, why: &str) {
        let why = match &name {
            Some(name) => format!("the row of `{name}` cannot be read: {why}"),
            None => format!("a row cannot be read: {why}"),
        };
        self.left_out.push(LeftOut {
            line,
            part: Part::Row,
            why,
        });
        self.without_estimate.extend(name);
    }

    fn numbers(&self, cells: &[Cell], layout: &Layout) -> Result<Numbers, &'static str> {
        if cells.len() != layout.columns.len() {
            return Err(MISFIT);
        }
        if self.mark.is_none() && cells.iter().any(|cell| cell.text.contains(',')) {
            return Err("its commas may or may not be decimal marks");
        }
        let mut numbers = Numbers::default();
        for (cell, column) in cells.iter().zip(&layout.columns) {
            let place = match column {
                Column::Beta => &mut numbers.beta,
                Column::Se => &mut numbers.se,
                Column::T | Column::Z => &mut numbers.statistic,
                Column::P => &mut numbers.p,
                Column::Low => &mut numbers.low,
                Column::High => &mut numbers.high,
                Column::Df => &mut numbers.df,
                Column::Other => continue,
            };
            *place = match Printed::parse(cell.text, self.mark(), cell.line) {
                Some(printed) if !printed.is_bound || *column == Column::P => Some(printed),
                None if is_missing(cell.text) => None,
                _ => return Err("a cell is not a number"),
            };
        }
        let is_possible = numbers
            .p
            .as_ref()
            .is_none_or(|p| (0.0..=1.0).contains(&p.value))
            && numbers.se.as_ref().is_none_or(|se| se.value >= 0.0);
        if is_possible {
            Ok(numbers)
        } else {
            Err("its p value or standard error is impossible")
        }
    }

    fn add_numbers(&mut self, name: String, line: u64, numbers: Numbers, layout: &Layout) {
        let mut test = layout.test;
        // A dropped term may be printed as no effect, with no error and no test.
        let no_effect = if test.tested == Tested::Logarithm {
            1.0
        } else {
            0.0
        };
        let is_untested =
            numbers.statistic.is_none() && numbers.se.as_ref().is_none_or(|se| se.value == 0.0);
        let Some(beta) = numbers
            .beta
            .filter(|beta| !(is_untested && beta.value == no_effect))
        else {
            return self.add_without_estimate(name);
        };
        // Rounded degrees of freedom are not certain.
        test.df = numbers
            .df
            .filter(|df| df.slack < df.value * 1e-5)
            .map(|df| df.value);
        self.terms.push(Term {
            se: numbers.se,
            statistic: numbers.statistic,
            p: numbers.p,
            ci_low: numbers.low,
            ci_high: numbers.high,
            line,
            test,
            ..Term::new(name, beta)
        });
    }

    /// An estimation of these rows, about which nothing else is known yet.
    pub(super) fn finish(
        mut self,
        program: Program,
        lines: RangeInclusive<u64>,
    ) -> Result<(Estimation, Vec<LeftOut>), String> {
        if self.terms.is_empty() {
            if let Some(first) = self.left_out.first() {
                return Err(format!(
                    "no row of the table gives an estimate; on line {}, {}",
                    first.line, first.why
                ));
            }
            if self.without_estimate.is_empty() {
                return Err("the table has no terms".to_owned());
            }
        }
        self.terms.shrink_to_fit();
        let estimation = Estimation {
            ci_level: self
                .terms
                .first()
                .and_then(|term| term.test.alpha)
                .map(|alpha| 100.0 - alpha * 100.0),
            terms: self.terms,
            without_estimate: self.without_estimate,
            ..Estimation::new(program, lines)
        };
        Ok((estimation, self.left_out))
    }
}

#[derive(Default)]
struct Numbers {
    beta: Option<Printed>,
    se: Option<Printed>,
    statistic: Option<Printed>,
    p: Option<Printed>,
    low: Option<Printed>,
    high: Option<Printed>,
    df: Option<Printed>,
}
