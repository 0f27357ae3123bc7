//! Cutting lines into cells, at the places where all of them have a space.

use std::ops::Range;

use unicode_width::UnicodeWidthChar;

use super::Line;
use crate::table::grid::{Grid, Row};
use crate::table::value::is_value;

/// Stands in the second place of a wide character.
const FILL: char = '\0';

/// A line with one item for each place on the screen.
pub(super) struct Text {
    places: Vec<char>,
    number: u64,
}

impl Text {
    pub(super) fn new(text: &str, number: u64) -> Self {
        let places = text
            .chars()
            .flat_map(|c| [c, FILL].into_iter().take(c.width().unwrap_or(1).max(1)));
        Self {
            places: places.collect(),
            number,
        }
    }

    fn part(&self, range: &Range<usize>) -> String {
        let places = self.places.iter().take(range.end).skip(range.start);
        String::from_iter(places.filter(|c| **c != FILL))
            .trim()
            .to_owned()
    }

    fn is_space(&self, at: usize) -> bool {
        self.places.get(at).is_none_or(|c| *c == ' ')
    }

    fn row(&self, columns: &[Range<usize>]) -> Row {
        let mut row = Row::default();
        for column in columns {
            let part = self.part(column);
            let is_rule = part.len() > 3 && part.bytes().all(|byte| matches!(byte, b'-' | b'_'));
            row.has_rule_above |= is_rule;
            row.push(if is_rule { "" } else { &part }, self.number, 1);
        }
        row
    }
}

/// The runs of places at which some line has a character, joined across gaps narrower than `gap`.
fn runs(lines: &[&Text], gap: usize) -> Vec<Range<usize>> {
    let width = lines
        .iter()
        .map(|line| line.places.len())
        .max()
        .unwrap_or(0);
    let mut runs: Vec<Range<usize>> = Vec::new();
    for at in (0..width).filter(|at| !lines.iter().all(|line| line.is_space(*at))) {
        match runs.last_mut() {
            Some(last) if at - last.end < gap => last.end = at + 1,
            _ => runs.push(at..at + 1),
        }
    }
    runs
}

/// The columns under the first line. A run with no heading is part of the one before it, and a
/// heading over nothing is part of the next.
fn headed(lines: &[&Text], from: usize) -> Vec<Range<usize>> {
    let mut columns: Vec<Range<usize>> = Vec::new();
    let mut is_open = false;
    for run in runs(lines, 1).into_iter().filter(|run| run.start >= from) {
        let has_heading = !lines[0].part(&run).is_empty();
        let has_cells = lines[1..].iter().any(|line| !line.part(&run).is_empty());
        match columns.last_mut() {
            Some(last) if is_open || !has_heading => last.end = run.end,
            _ => columns.push(run),
        }
        is_open = !has_cells;
    }
    columns
}

fn grid(lines: &[&Text], columns: &[Range<usize>]) -> Option<Grid> {
    let mut rows = Vec::from_iter(lines.iter().map(|line| line.row(columns)));
    rows.get_mut(1)?.has_rule_above = true;
    (columns.len() > 1).then(|| Grid {
        rows,
        ..Grid::default()
    })
}

pub(super) fn by_spaces(lines: &[&Line]) -> Option<Grid> {
    let texts = Vec::from_iter(lines.iter().map(|line| Text::from(*line)));
    let texts = Vec::from_iter(&texts);
    let mut columns = headed(&texts, 0);
    // Row numbers say nothing.
    let is_counted = |(line, nth): (&&Text, usize)| line.part(&columns[0]) == nth.to_string();
    if columns.len() > 2 && (0..2).any(|first| texts[1..].iter().zip(first..).all(is_counted)) {
        columns.remove(0);
    }
    let mut grid = grid(&texts, &columns)?;
    grid.rows[1].has_rule_above = !grid
        .rows
        .iter()
        .any(|row| row.cells[0].text.starts_with("Dependent Var"));
    Some(grid)
}

pub(super) fn by_bar(lines: &[&Line]) -> Option<Grid> {
    let mut texts = Vec::from_iter(lines.iter().map(|line| Text::from(*line)));
    let bar = texts[0].places.iter().position(|c| *c == '|')?;
    for text in &mut texts {
        if text.places.get(bar) != Some(&'|') {
            return None;
        }
        text.places
            .iter_mut()
            .filter(|c| **c == '|')
            .for_each(|c| *c = ' ');
    }
    let texts = Vec::from_iter(&texts);
    let columns = Vec::from_iter(std::iter::once(0..bar).chain(headed(&texts, bar)));
    grid(&texts, &columns)
}

/// The labels' column and those of the numbers, from the rows that have nothing else.
fn value_columns(plain: &[&Text]) -> Vec<Range<usize>> {
    let mut columns: Vec<Range<usize>> = Vec::new();
    for run in runs(plain, 1) {
        let parts = Vec::from_iter(
            plain
                .iter()
                .map(|line| line.part(&run))
                .filter(|part| !part.is_empty()),
        );
        let numbers = parts.iter().filter(|part| is_value(part)).count();
        let is_near = |last: &Range<usize>| run.start - last.end < 2;
        // A second number beside its estimate, or the far end of an interval, stays with it.
        let follows = parts
            .iter()
            .all(|part| part.starts_with(['(', '[']) || part.ends_with(']'));
        let is_first = columns.len() == 1;
        match columns.last_mut() {
            Some(last) if numbers == 0 || (is_near(last) && follows) => last.end = run.end,
            Some(last) if is_first && is_near(last) && parts.len() * 2 < plain.len() => {
                last.end = run.end
            }
            _ => columns.push(run),
        }
    }
    columns
}

/// Widens each column to the space at which this line's cell ends.
fn fitted(line: &Text, columns: &[Range<usize>]) -> Vec<Range<usize>> {
    let is_end = |at: &usize| {
        let before = &line.places[..(*at).min(line.places.len())];
        let count = |bracket| before.iter().filter(|c| **c == bracket).count();
        *at >= line.places.len()
            || (line.is_space(*at)
                && count('(') <= count(')')
                && !line.part(&(*at..at + 4)).starts_with("(df"))
    };
    let is_label_end = |at: &usize| line.is_space(*at) && line.is_space(at + 1);
    let mut start = 0;
    let mut fitted = Vec::new();
    for (nth, column) in columns.iter().enumerate() {
        let from = column.end.max(start);
        let end = match columns.get(nth + 1) {
            None => line.places.len().max(from),
            Some(next) if nth == 0 => {
                let is_number = |at: &usize| {
                    line.is_space(*at)
                        && line
                            .places
                            .get(at + 1)
                            .is_some_and(|c| c.is_ascii_digit() || *c == '-')
                };
                (from..next.start)
                    .find(|at| is_label_end(at) || is_number(at))
                    .or_else(|| (from..).find(is_end))
                    .unwrap_or(from)
            }
            Some(_) => (from..).find(is_end).unwrap_or(from),
        };
        fitted.push(start..end);
        start = end;
    }
    fitted
}

/// A heading that is centred over several columns spans them.
fn heading(line: &Text, columns: &[Range<usize>]) -> Row {
    let pieces = Vec::from_iter(
        runs(&[line], 2)
            .into_iter()
            .filter(|piece| piece.start >= columns[0].end),
    );
    let own = line.row(&fitted(line, columns));
    let is_text = line.places.contains(&':');
    if pieces.is_empty()
        || (own.filled().filter(|(at, _)| *at > 0).count() + 1 >= columns.len() && !is_text)
    {
        return own;
    }
    let mut row = Row::default();
    row.push(&line.part(&(0..pieces[0].start)), line.number, 1);
    for (nth, piece) in pieces.iter().enumerate() {
        let first = row.cells.len();
        let offset = |last: &usize| {
            (columns[first].start + columns[*last].end).abs_diff(piece.start + piece.end)
        };
        let room = columns.len().saturating_sub(pieces.len() - nth - 1);
        let Some(last) = (first..room).min_by_key(offset) else {
            return own;
        };
        row.push(&line.part(piece), line.number, last + 1 - first);
    }
    row
}

/// The lines between a table's outer rules.
pub(super) fn by_values(lines: &[Line]) -> Option<Grid> {
    let body = lines
        .iter()
        .position(|line| line.is_rule() && !line.text.starts_with(' '))?;
    let texts = Vec::from_iter(lines.iter().map(Text::from));
    let ends_in_value = |line: &Line| {
        let last = line
            .text
            .split_ascii_whitespace()
            .rfind(|word| word.contains(|c: char| c.is_ascii_digit()));
        last.is_some_and(|word| is_value(word) || word.ends_with(']'))
            && !line.text.contains('=')
            && line.text.contains("  ")
            && line.text.trim_end().ends_with(|c: char| !c.is_alphabetic())
    };
    let plain = Vec::from_iter(
        (body..lines.len())
            .filter(|at| ends_in_value(&lines[*at]))
            .map(|at| &texts[at]),
    );
    let columns = value_columns(&plain);
    if columns.len() < 2 {
        return None;
    }
    let mut grid = Grid::default();
    for (at, (line, text)) in lines.iter().zip(&texts).enumerate() {
        let is_title =
            runs(&[text], 2).len() == 1 && !text.is_space(0) && line.numbers() < columns.len() - 1;
        grid.rows.push(if line.is_rule() {
            Row {
                cells: Vec::new(),
                has_rule_above: !text.is_space(0),
            }
        } else if is_title {
            text.row(std::slice::from_ref(&(0..usize::MAX)))
        } else if at < body {
            heading(text, &columns)
        } else {
            text.row(&fitted(text, &columns))
        });
    }
    Some(grid)
}
