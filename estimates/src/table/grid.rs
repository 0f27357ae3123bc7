//! A table's cells as its format has them, before anything is known of what they mean.

use serde::{Deserialize, Serialize};

/// No table is wider, so a cell that claims to span more is wrong.
const WIDEST: usize = 200;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cell {
    /// On one line, with no markup.
    pub text: String,
    pub line: u64,
    /// Whether it is one spanning cell with the one to its left, whose text it repeats.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub continues: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Row {
    pub cells: Vec<Cell>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_rule_above: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Grid {
    pub rows: Vec<Row>,
    pub caption: String,
    /// What LaTeX refers to it by.
    pub labels: Vec<String>,
    pub notes: String,
    /// The command that printed it, where that makes only descriptive tables.
    pub kind: Option<String>,
}

pub(crate) fn one_line(text: &str) -> String {
    Vec::from_iter(text.split_whitespace()).join(" ")
}

impl Row {
    pub fn push(&mut self, text: &str, line: u64, span: usize) {
        let text = one_line(text);
        self.cells
            .extend((0..span.clamp(1, WIDEST)).map(|nth| Cell {
                text: text.clone(),
                line,
                continues: nth > 0,
            }));
    }

    /// Each cell that says something, with its column.
    pub fn filled(&self) -> impl Iterator<Item = (usize, &Cell)> {
        let cells = self.cells.iter().enumerate();
        cells.filter(|(_, cell)| !cell.continues && !cell.text.is_empty())
    }

    pub fn line(&self) -> u64 {
        self.cells.last().map_or(0, |cell| cell.line)
    }

    /// Whether its cell in this column takes several.
    pub fn spans(&self, column: usize) -> bool {
        self.cells[column..]
            .iter()
            .take(2)
            .any(|cell| cell.continues)
    }
}

impl Grid {
    /// Its first and last.
    pub fn lines(&self) -> (u64, u64) {
        let lines = || {
            self.rows
                .iter()
                .flat_map(|row| &row.cells)
                .map(|cell| cell.line)
        };
        (lines().min().unwrap_or(0), lines().max().unwrap_or(0))
    }
}

/// Tells the line of each place in a text.
pub(crate) struct LineIndex(Vec<usize>);

impl LineIndex {
    pub(crate) fn of(text: &str) -> Self {
        Self(memchr::memchr_iter(b'\n', text.as_bytes()).collect())
    }

    pub(crate) fn line(&self, offset: usize) -> u64 {
        self.0.partition_point(|end| *end < offset) as u64 + 1
    }
}
