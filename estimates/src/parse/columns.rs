//! What a heading row says about the cells under it.

use crate::printed::is_number;
use crate::term::{Distribution, Rounding, Test};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Column {
    Beta,
    Se,
    /// Headed as a t statistic.
    T,
    Z,
    P,
    Low,
    High,
    Df,
    /// A number that is not kept.
    Other,
}

#[derive(Default)]
pub(super) struct Layout {
    pub(super) columns: Vec<Column>,
    pub(super) test: Test,
}

impl Layout {
    pub(super) fn new(columns: &[Column], rounding: Rounding) -> Layout {
        let mut layout = Layout::default();
        layout.test.rounding = rounding;
        for column in columns {
            layout.push(*column);
        }
        layout
    }

    fn push(&mut self, column: Column) {
        match column {
            Column::T => self.test.distribution = Distribution::Student,
            Column::Z => self.test.distribution = Distribution::Normal,
            _ => {}
        }
        self.columns.push(column);
    }

    /// Adds the columns that `text` starts with, and returns what is left. The first phrase that
    /// fits is taken.
    pub(super) fn push_known<'a>(&mut self, text: &'a str, phrases: &[(&str, Column)]) -> &'a str {
        let mut rest = text.trim_ascii();
        while let Some((after, column)) = phrases
            .iter()
            .find_map(|(phrase, column)| Some((strip_words(rest, phrase)?, *column)))
        {
            self.push(column);
            rest = after;
        }
        rest
    }

    /// Adds the two ends of an interval that leaves out the share `alpha`.
    pub(super) fn push_interval(&mut self, alpha: f64) {
        self.columns.extend([Column::Low, Column::High]);
        // Rounded, so that 95% gives the very number 0.05.
        self.test.alpha =
            Some((alpha * 1e9).round() / 1e9).filter(|alpha| *alpha > 0.0 && *alpha < 1.0);
    }

    pub(super) fn has(&self, column: Column) -> bool {
        self.columns.contains(&column)
    }
}

/// Where the whole words of `phrase` start the text, what follows them.
fn strip_words<'a>(text: &'a str, phrase: &str) -> Option<&'a str> {
    let rest = text.strip_prefix(phrase)?;
    (rest.is_empty() || rest.starts_with([' ', '\t'])).then(|| rest.trim_ascii_start())
}

pub(super) fn unknown_column(rest: &str) -> String {
    let start: String = rest.chars().take(40).collect();
    format!("the table has columns that are not known: `{start}`")
}

pub(super) fn is_missing(cell: &str) -> bool {
    matches!(
        cell,
        "." | "NA" | "NaN" | "nan" | "-nan" | "Inf" | "-Inf" | "inf" | "-inf"
    )
}

/// Splits a row into its name and `count` cells. Names may hold spaces and digits, so this reads
/// from the right.
pub(super) fn split_row(row: &str, count: usize) -> Option<(&str, Vec<&str>)> {
    let mut cells = vec![""; count];
    let mut rest = row.trim_ascii_end();
    for cell in cells.iter_mut().rev() {
        let start = rest.bytes().rposition(|byte| byte.is_ascii_whitespace())? + 1;
        let word = &rest[start..];
        if !is_number(word.strip_prefix('<').unwrap_or(word)) && !is_missing(word) {
            return None;
        }
        let before = rest[..start].trim_ascii_end();
        // `< 2e-16` is one cell.
        let start = if before.ends_with(" <") {
            before.len() - 1
        } else {
            start
        };
        *cell = &rest[start..];
        rest = rest[..start].trim_ascii_end();
    }
    Some((rest.trim_ascii_start(), cells)).filter(|(name, _)| !name.is_empty())
}
