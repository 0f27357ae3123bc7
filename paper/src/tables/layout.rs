//! The one model of a table that every format writes.

use std::ops::Range;

use system::TaskId;

use super::words::Words;

/// The value of a result that a cell shows.
#[derive(Clone, Debug, PartialEq)]
pub struct Shown {
    pub task: TaskId,
    /// Such as `obs` or `terms[2].se`.
    pub path: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Holds {
    #[default]
    Text,
    /// At full precision.
    Number(f64),
    /// A bound or an interval, which is set as numbers are.
    Range,
}

#[derive(Clone, Debug, Default)]
pub struct Cell {
    /// With no stars or parentheses.
    pub words: Words,
    pub holds: Holds,
    pub stars: String,
    pub in_parentheses: bool,
    /// Whether it is one spanning heading with the cell to its left, whose words it repeats.
    pub continues: bool,
    pub shows: Option<Shown>,
}

impl From<Words> for Cell {
    fn from(words: Words) -> Self {
        Self {
            words,
            ..Self::default()
        }
    }
}

impl Cell {
    pub fn text(words: &str) -> Self {
        Words::new(words).into()
    }

    pub fn is_text(&self) -> bool {
        self.holds == Holds::Text
    }

    pub fn unstarred(&self) -> String {
        if self.in_parentheses {
            format!("({})", self.words.plain)
        } else {
            self.words.plain.clone()
        }
    }

    pub fn plain(&self) -> String {
        self.unstarred() + &self.stars
    }

    /// With no stars, and with true minus signs in a number.
    pub fn typeset(&self) -> String {
        if self.is_text() {
            self.unstarred()
        } else {
            self.unstarred().replace('-', "−")
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// Headings that span columns.
    Group,
    Heading,
    /// A panel's title, in the first cell.
    Panel,
    Values,
    /// The second line of the row above.
    Below,
}

#[derive(Clone, Debug)]
pub struct Row {
    pub kind: Kind,
    /// One for each column of the layout.
    pub cells: Vec<Cell>,
    pub has_rule_above: bool,
}

impl Row {
    pub fn new(kind: Kind, cells: Vec<Cell>) -> Self {
        Self {
            kind,
            cells,
            has_rule_above: false,
        }
    }

    pub fn is_header(&self) -> bool {
        matches!(self.kind, Kind::Group | Kind::Heading)
    }

    /// The cells as they are drawn, each with the columns that it takes.
    pub fn spans(&self) -> Vec<(Range<usize>, &Cell)> {
        let mut start = 0;
        let runs = self
            .cells
            .chunk_by(|_, next| next.continues || self.kind == Kind::Panel);
        runs.map(|run| {
            start += run.len();
            (start - run.len()..start, &run[0])
        })
        .collect()
    }
}

#[derive(Clone, Debug, Default)]
pub struct Layout {
    pub caption: Option<Words>,
    /// The header's come first.
    pub rows: Vec<Row>,
    /// How many columns at the left hold labels.
    pub label_columns: usize,
    pub notes: Vec<Words>,
    /// What follows the caption on each later part of a table that is split.
    pub continued: &'static str,
    /// For the author, and no part of the table.
    pub warnings: Vec<String>,
}

impl Layout {
    pub fn columns(&self) -> usize {
        self.rows.first().map_or(0, |row| row.cells.len())
    }

    pub fn header_and_body(&self) -> (&[Row], &[Row]) {
        self.rows
            .split_at(self.rows.iter().take_while(|row| row.is_header()).count())
    }

    /// The rows whose cells each take one column.
    pub(super) fn unspanned_rows(&self) -> impl Iterator<Item = &Row> {
        self.rows
            .iter()
            .filter(|row| !matches!(row.kind, Kind::Group | Kind::Panel))
    }

    /// The spanning headings, each with the columns that it takes.
    pub(super) fn group_spans(&self) -> impl Iterator<Item = (Range<usize>, &Cell)> {
        self.rows
            .iter()
            .filter(|row| row.kind == Kind::Group)
            .flat_map(Row::spans)
    }

    /// Whether the label of this row may run on into the empty one under it.
    pub fn has_room_below(&self, down: usize) -> bool {
        self.rows
            .get(down + 1)
            .is_some_and(|next| next.kind == Kind::Below && next.cells[0].words.is_empty())
    }

    /// The labels with some of the other columns. A term that none of those has is left out.
    pub fn with_columns(&self, columns: Range<usize>) -> Self {
        let mut rows: Vec<Row> = Vec::new();
        let mut is_left_out = false;
        for (down, row) in self.rows.iter().enumerate() {
            let mut cells = row.cells[columns.clone()].to_vec();
            if row.kind != Kind::Below {
                is_left_out =
                    self.has_room_below(down) && cells.iter().all(|cell| cell.words.is_empty());
            }
            if let Some(first) = cells.first_mut() {
                first.continues = false;
            }
            if !is_left_out {
                let cells = [&row.cells[..self.label_columns], &cells].concat();
                rows.push(Row {
                    kind: row.kind,
                    cells,
                    has_rule_above: row.has_rule_above,
                });
            }
        }
        self.with_rows(rows)
    }

    pub fn with_rows(&self, rows: Vec<Row>) -> Self {
        Self {
            caption: self.caption.clone(),
            rows,
            label_columns: self.label_columns,
            notes: self.notes.clone(),
            continued: self.continued,
            warnings: Vec::new(),
        }
    }
}

pub fn transposed<T: Clone>(rows: &[Vec<T>]) -> Vec<Vec<T>> {
    (0..rows.first().map_or(0, Vec::len))
        .map(|at| rows.iter().map(|row| row[at].clone()).collect())
        .collect()
}
