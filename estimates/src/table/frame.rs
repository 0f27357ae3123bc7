//! A table with its header, its body and its notes told apart.

use serde::{Deserialize, Serialize};

use super::grid::{Cell, Grid, Row};
use super::labels;
use super::value::{Value, decimal_mark, is_value, values};
use crate::printed::{Mark, is_digits};
use crate::term::Term;

/// Every row has a cell for each column, and none is empty.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Frame {
    /// Set by whoever read the file.
    pub file: String,
    /// The command that printed it, such as `summarize`, or `frame` for a data frame.
    pub kind: Option<String>,
    pub caption: String,
    pub header: Vec<Row>,
    pub body: Vec<Row>,
    pub notes: String,
    has_decimal_commas: bool,
}

impl Row {
    /// Its only words, if they head the rows under it.
    pub fn title(&self) -> Option<&str> {
        let mut filled = self.filled();
        let (at, cell) = filled.next().filter(|_| filled.next().is_none())?;
        let spans_rest =
            at == 1 && self.cells.len() > 2 && self.cells[2..].iter().all(|it| it.continues);
        let is_title = at == 0 || (spans_rest && !is_value(&cell.text));
        is_title.then_some(&cell.text)
    }

    fn has_values(&self) -> bool {
        self.filled()
            .any(|(at, cell)| at > 0 && is_value(&cell.text))
    }

    /// Whether it counts the columns, as `(1) (2) (3)` does.
    pub fn is_numbering(&self) -> bool {
        let number = |(_, cell): (usize, &Cell)| labels::column_number(&cell.text);
        let numbers: Option<Vec<u32>> = self
            .filled()
            .filter(|(at, _)| *at > 0)
            .map(number)
            .collect();
        numbers.is_some_and(|numbers| match numbers[..] {
            [] => false,
            [only] => only == 1,
            _ => numbers.windows(2).all(|pair| pair[1] == pair[0] + 1),
        })
    }

    /// Whether its numbers could be years or codes that head columns.
    fn may_head(&self) -> bool {
        let mut cells = self
            .filled()
            .filter(|(at, cell)| *at > 0 && is_value(&cell.text));
        cells.all(|(_, cell)| is_digits(cell.text.trim_matches(['(', ')', '%', '-', '+'])))
    }
}

/// Pads the rows, and leaves out those and the columns that are empty.
fn tidied(rows: Vec<Row>) -> Vec<Row> {
    let width = rows.iter().map(|row| row.cells.len()).max().unwrap_or(0);
    let mut is_used = vec![false; width];
    let mut kept = Vec::new();
    let mut has_rule = false;
    for mut row in rows {
        has_rule |= row.has_rule_above;
        if row.filled().next().is_some() {
            let empty = Cell {
                line: row.line(),
                ..Cell::default()
            };
            row.cells.resize(width, empty);
            row.has_rule_above = std::mem::take(&mut has_rule);
            for (at, _) in row.filled() {
                is_used[at] = true;
            }
            kept.push(row);
        }
    }
    for row in &mut kept {
        let mut columns = is_used.iter().enumerate();
        row.cells.retain(|_| {
            columns
                .next()
                .is_some_and(|(at, is_used)| at == 0 || *is_used)
        });
    }
    kept
}

/// How many rows stand above the body, or `None` for a table with no numbers.
fn header_height(rows: &[Row]) -> Option<usize> {
    let mut first = None;
    let untitled = rows
        .iter()
        .enumerate()
        .filter(|(_, row)| row.title().is_none());
    for (headings, (at, row)) in untitled.enumerate() {
        let is_over_outcome = rows
            .get(at + 1)
            .is_some_and(|next| labels::is_outcome(&next.cells[0].text));
        let is_unlabelled = row.cells[0].text.is_empty();
        let is_heading = !row.has_values()
            || row.is_numbering()
            || is_over_outcome
            || (labels::is_outcome(&row.cells[0].text) && row.may_head())
            || (row.may_head() && (headings == 0 || is_unlabelled));
        if !is_heading {
            first = Some(at);
            break;
        }
    }
    let first = first?;
    let is_heading = |row: &Row| row.title().is_none();
    let ruled =
        (1..=first).rfind(|at| rows[*at].has_rule_above && rows[..*at].iter().any(is_heading));
    // Under the last rule, only a row that has a label of its own is the body's.
    let labelled = |at: &usize| !rows[*at].cells[0].text.is_empty();
    let mut height = ruled
        .and_then(|ruled| (ruled..first).find(labelled))
        .unwrap_or(first);
    while height > 0 && rows[height - 1].filled().all(|(at, _)| at == 0) {
        height -= 1;
    }
    if height > 0 && rows[height - 1].title().is_some_and(labels::is_panel) {
        height -= 1;
    }
    Some(height)
}

fn take_titles(rows: &mut Vec<Row>, is_taken: impl Fn(usize, &str) -> bool) -> Vec<Row> {
    let mut at = 0;
    let is_taken = |row: &mut Row| {
        at += 1;
        row.title().is_some_and(|title| is_taken(at - 1, title))
    };
    rows.extract_if(.., is_taken).collect()
}

fn sentences<'a>(parts: impl Iterator<Item = &'a str>) -> String {
    Vec::from_iter(parts.filter(|part| !part.is_empty())).join("\n")
}

impl Frame {
    /// `None` for a table of words.
    pub fn of(grid: Grid) -> Option<Self> {
        let mut rows = tidied(grid.rows);
        // outreg2 can put each variable's label beside its name.
        let heads_labels = |row: &Row| matches!(&row.cells[..], [a, b, _, ..] if a.text == "VARIABLES" && b.text == "LABELS");
        if rows.iter().any(heads_labels) {
            rows.iter_mut().for_each(|row| drop(row.cells.remove(1)));
        }
        // stargazer puts `Note:` in a cell of its own, and further notes under the next.
        let is_note = |row: &Row| {
            matches!(labels::key(&row.cells[0].text).as_str(), "note" | "notes")
                && !row.has_values()
        };
        if let Some(first) = rows.iter().position(is_note) {
            for row in rows[first..].iter_mut().take_while(|row| !row.has_values()) {
                let words = Vec::from_iter(row.filled().map(|(_, cell)| &*cell.text)).join(" ");
                row.cells.iter_mut().for_each(|cell| cell.text.clear());
                row.cells[0].text = words;
            }
        }
        let last = rows.iter().rposition(|row| row.title().is_none())?;
        let notes = take_titles(&mut rows, |at, title| at > last || labels::is_note(title));
        let mut body = rows.split_off(header_height(&rows)?);
        let first = rows
            .iter()
            .position(|row| row.cells[0].text.is_empty() || row.title().is_none());
        let mut above = take_titles(&mut rows, |at, _| first.is_none_or(|first| at < first));
        // The first panel's title may stand over the headings.
        if body[0].title().is_none() && body.iter().any(|row| row.title().is_some()) {
            body.splice(..0, above.pop());
        }
        let numbers = body.iter().flat_map(|row| &row.cells[1..]);
        Some(Self {
            file: String::new(),
            kind: grid.kind,
            caption: sentences(
                [&*grid.caption]
                    .into_iter()
                    .chain(above.iter().filter_map(Row::title)),
            ),
            notes: sentences(notes.iter().filter_map(Row::title).chain([&*grid.notes])),
            has_decimal_commas: decimal_mark(numbers) == Mark::Comma,
            header: rows,
            body,
        })
    }

    pub fn width(&self) -> usize {
        self.body.first().map_or(0, |row| row.cells.len())
    }

    pub fn first_line(&self) -> u64 {
        self.header
            .iter()
            .chain(&self.body)
            .map(Row::line)
            .min()
            .unwrap_or(0)
    }

    pub fn last_line(&self) -> u64 {
        self.body.last().map_or(0, Row::line)
    }

    /// The numbers of a cell. One that spans columns has them in its first.
    pub fn values(&self, cell: &Cell) -> Vec<Value> {
        let mark = if self.has_decimal_commas {
            Mark::Comma
        } else {
            Mark::Point
        };
        if cell.continues {
            Vec::new()
        } else {
            values(&cell.text, mark, cell.line)
        }
    }

    /// How many columns at the left hold words.
    pub fn label_columns(&self) -> usize {
        let has_values = |at: &usize| {
            self.body
                .iter()
                .any(|row| !row.is_numbering() && !self.values(&row.cells[*at]).is_empty())
        };
        (1..self.width()).find(has_values).unwrap_or(1)
    }

    /// The first value in each of a row's cells from column `first` on, named by its heading.
    pub fn terms(&self, row: &Row, first: usize) -> Vec<Term> {
        let term = |at: usize| {
            let mut value = self.values(&row.cells[at]).into_iter().next()?;
            Some(Term::new(self.heading(at).to_owned(), value.numbers.pop()?))
        };
        (first..self.width()).filter_map(term).collect()
    }

    /// As users are given it: each cell is a number if it is only that, and otherwise text.
    pub fn json(&self) -> serde_json::Value {
        let cell = |cell: &Cell| match &self.values(cell)[..] {
            [
                Value {
                    numbers,
                    stars,
                    bracket: None,
                },
            ] if stars.is_empty() && !numbers[0].is_bound => numbers[0].json(),
            _ => cell.text.as_str().into(),
        };
        let rows = Vec::from_iter(
            self.body
                .iter()
                .map(|row| Vec::from_iter(row.cells.iter().map(cell))),
        );
        let header = self
            .header
            .iter()
            .map(|row| Vec::from_iter(row.cells.iter().map(|cell| &cell.text)));
        serde_json::json!({"header": Vec::from_iter(header), "rows": rows, "line": self.first_line()})
    }

    /// The lowest heading of a column.
    pub fn heading(&self, column: usize) -> &str {
        let mut texts = self.header.iter().rev().map(|row| &*row.cells[column].text);
        texts.find(|text| !text.is_empty()).unwrap_or_default()
    }
}
