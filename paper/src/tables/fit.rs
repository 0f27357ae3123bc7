//! Fitting a table to a page: how wide each column is, and where a table that is too wide is split.
//! All in ems.

use std::ops::Range;

use super::layout::{Cell, Kind, Layout, Row};
use super::words;
use super::words::ems;

const STAR: f64 = 0.42;
const MINUS: f64 = 0.78;
/// The room for a row's label and for other text, tried from the roomiest until the table fits.
const ROOMS: [(f64, f64); 6] = [
    (26.0, 16.0),
    (22.0, 9.0),
    (18.0, 6.5),
    (16.0, 5.0),
    (13.0, 4.0),
    (11.0, 0.0),
];
const USUAL_PADDING: f64 = 0.6;
const TIGHT_PADDING: f64 = 0.4;
/// A longer word is broken.
const LONGEST_WORD: f64 = 16.0;

/// A table, or as much of one as fits a page.
pub(super) struct Part {
    pub layout: Layout,
    /// Of each column's content.
    pub widths: Vec<f64>,
    /// On either side of each column.
    pub padding: f64,
}

/// How far a number's minus sign and stars hang out at its left and right. Only its digits are
/// centred.
pub(super) fn overhang(cell: &Cell) -> (f64, f64) {
    let is_signed = !cell.is_text() && !cell.in_parentheses && cell.words.plain.starts_with('-');
    (
        if is_signed { MINUS } else { 0.0 },
        STAR * cell.stars.len() as f64,
    )
}

fn centred_width(cell: &Cell) -> f64 {
    ems(&cell.typeset()) - overhang(cell).0
}

fn cell_width(cell: &Cell, room: f64) -> f64 {
    if !cell.is_text() || cell.words.tex.is_some() {
        return centred_width(cell);
    }
    let longest = words::pieces(&cell.words.plain)
        .into_iter()
        .map(|piece| ems(piece.trim_end()))
        .fold(0.0, f64::max);
    let lines = words::wrap(&cell.words.plain, room.max(longest.min(LONGEST_WORD)));
    lines.iter().map(|line| ems(line)).fold(0.0, f64::max)
}

/// The padding that keeps a row's stars clear of the next cell, and of the table's edge.
fn padding_for(row: &Row, widths: &[f64]) -> f64 {
    let sticks_out = |(cell, width): (&Cell, &f64)| {
        let spare = if cell.is_text() {
            0.0
        } else {
            (width - centred_width(cell)) / 2.0
        };
        (overhang(cell).0 - spare, overhang(cell).1 - spare)
    };
    let cells: Vec<(f64, f64)> = row.cells.iter().zip(widths).map(sticks_out).collect();
    let at_edge = cells.last().map_or(0.0, |(_, right)| right - 0.1);
    cells
        .windows(2)
        .map(|pair| (pair[0].1 + pair[1].0 + 0.3) / 2.0)
        .fold(at_edge, f64::max)
}

impl Part {
    fn with_room(layout: Layout, (label_room, room): (f64, f64)) -> Self {
        let width = |at: usize| {
            let room = if at < layout.label_columns {
                label_room
            } else {
                room
            };
            layout
                .unspanned_rows()
                .map(|row| cell_width(&row.cells[at], room))
                .fold(0.0, f64::max)
        };
        let mut widths: Vec<f64> = (0..layout.columns()).map(width).collect();
        let least = if room < ROOMS[3].1 {
            TIGHT_PADDING
        } else {
            USUAL_PADDING
        };
        let padding = layout
            .unspanned_rows()
            .map(|row| padding_for(row, &widths))
            .fold(least, f64::max);
        for (span, cell) in layout.group_spans() {
            let lacking = cell_width(cell, room) - span_width(&widths, padding, &span);
            widths[span.clone()]
                .iter_mut()
                .for_each(|width| *width += lacking.max(0.0) / span.len() as f64);
        }
        Self {
            layout,
            widths,
            padding,
        }
    }

    /// With text wrapped no more than it must be to stay within `wanted`.
    fn new(layout: Layout, wanted: f64) -> Self {
        let mut part = Self::with_room(layout, ROOMS[0]);
        for room in &ROOMS[1..] {
            if part.width() > wanted {
                part = Self::with_room(part.layout, *room);
            }
        }
        part
    }

    pub(super) fn width(&self) -> f64 {
        self.room(&(0..self.widths.len())) + 2.0 * self.padding
    }

    /// For the text of a cell that takes these columns.
    pub(super) fn room(&self, span: &Range<usize>) -> f64 {
        span_width(&self.widths, self.padding, span)
    }
}

fn span_width(widths: &[f64], padding: f64, span: &Range<usize>) -> f64 {
    widths[span.clone()]
        .iter()
        .map(|width| width + 2.0 * padding)
        .sum::<f64>()
        - 2.0 * padding
}

/// The columns of each part, where `widths` include their padding. Parts are about equal, and end
/// between groups if they can.
pub(super) fn split(layout: &Layout, widths: &[f64], most: f64) -> Vec<Range<usize>> {
    let sum = |range: Range<usize>| widths[range].iter().sum::<f64>();
    let room = (most - sum(0..layout.label_columns)).max(most / 4.0);
    let groups = layout.rows.first().filter(|row| row.kind == Kind::Group);
    let mut ranges = Vec::new();
    let mut start = layout.label_columns;
    while start < widths.len() {
        let rest = sum(start..widths.len());
        let share = rest / (rest / room).ceil();
        let ends = || (start + 1..=widths.len()).take_while(|end| sum(start..*end) <= room);
        let is_between_groups = |end: &usize| {
            groups.is_some_and(|row| row.cells.get(*end).is_none_or(|cell| !cell.continues))
        };
        let even = ends().find(|end| sum(start..*end) >= share - 1e-6);
        let end = ends()
            .filter(is_between_groups)
            .last()
            .or(even)
            .or(ends().last())
            .unwrap_or(start + 1);
        ranges.push(start..end);
        start = end;
    }
    ranges
}

/// Text is wrapped to keep within `wanted`, and a table wider than `most` even so is split.
pub(super) fn parts(layout: &Layout, wanted: f64, most: f64) -> Vec<Part> {
    let whole = Part::new(layout.clone(), wanted);
    if whole.width() <= most {
        return vec![whole];
    }
    let widths: Vec<f64> = whole
        .widths
        .iter()
        .map(|width| width + 2.0 * whole.padding)
        .collect();
    // Once it has to be split, the parts may as well be of a size that reads well.
    let ranges = split(layout, &widths, (wanted + most) / 2.0);
    ranges
        .into_iter()
        .map(|columns| Part::new(layout.with_columns(columns), wanted))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ranges(groups: &str, most: f64) -> Vec<Range<usize>> {
        let cells = groups
            .chars()
            .map(|c| Cell {
                continues: c == '-',
                ..Cell::default()
            })
            .collect();
        let kind = if groups.contains('-') {
            Kind::Group
        } else {
            Kind::Heading
        };
        let layout = Layout {
            rows: vec![Row::new(kind, cells)],
            label_columns: 1,
            ..Layout::default()
        };
        split(&layout, &vec![1.0; groups.len()], most)
    }

    #[test]
    fn parts_are_even_or_end_between_groups() {
        assert_eq!(ranges(" aaaaaaaa", 8.0), [1..5, 5..9]);
        assert_eq!(ranges(" a-b--c--", 8.0), [1..6, 6..9]);
        assert_eq!(ranges(" a-------", 4.0), [1..4, 4..7, 7..9]);
        assert_eq!(ranges(" aa", 0.5), [1..2, 2..3]);
    }
}
