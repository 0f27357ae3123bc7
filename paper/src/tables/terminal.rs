//! The layout as aligned text.

use std::ops::Range;

use unicode_width::UnicodeWidthStr;

use super::fit;
use super::layout::{Cell, Kind, Layout, Row};
use crate::wrap::wrap;

const GAP: usize = 2;
/// The room to the right of a number's last digit.
const HANG: usize = 3;

/// Stars and parentheses hang to the right, so that the digits line up.
pub fn hanging(cell: &Cell) -> String {
    let is_closed = cell.in_parentheses || (!cell.is_text() && cell.words.plain.ends_with(']'));
    let hung = if is_closed { 1 } else { cell.stars.len() };
    format!("{}{}", cell.plain(), " ".repeat(HANG.saturating_sub(hung)))
}

struct Text<'a> {
    layout: &'a Layout,
    /// A long title is wrapped to this, so that it does not widen its column.
    room: usize,
    is_hanging: bool,
}

impl Text<'_> {
    fn lines(&self, at: usize, cell: &Cell) -> Vec<String> {
        if at < self.layout.label_columns {
            return vec![cell.plain()];
        }
        let show = |cell: &Cell| {
            if self.is_hanging {
                hanging(cell)
            } else {
                cell.plain()
            }
        };
        if cell.is_text() && self.room > 0 {
            return wrap(&cell.words.plain, self.room)
                .iter()
                .map(|line| show(&Cell::text(line)))
                .collect();
        }
        vec![show(cell)]
    }

    fn widths(&self, layout: &Layout) -> Vec<usize> {
        let width = |at: usize| {
            layout
                .unspanned_rows()
                .flat_map(|row| self.lines(at, &row.cells[at]))
                .map(|line| line.width())
                .max()
        };
        let mut widths: Vec<usize> = (0..layout.columns())
            .map(|at| width(at).unwrap_or(0))
            .collect();
        for (span, cell) in layout.group_spans() {
            let longest = cell
                .words
                .plain
                .split(' ')
                .map(UnicodeWidthStr::width)
                .max()
                .unwrap_or(0);
            widths[span.start] += longest.saturating_sub(span_width(&widths, &span));
        }
        widths
    }

    fn row(&self, row: &Row, widths: &[usize]) -> Vec<String> {
        if row.kind == Kind::Panel {
            return vec![row.cells[0].plain()];
        }
        let block = |(span, cell): (Range<usize>, &Cell)| {
            let width = span_width(widths, &span);
            let mut lines = self.lines(span.start, cell);
            if row.kind == Kind::Group && !cell.words.is_empty() {
                lines = wrap(&cell.words.plain, width);
                lines.push("─".repeat(width));
            }
            (span.start, width, lines)
        };
        let blocks: Vec<_> = row.spans().into_iter().map(block).collect();
        let height = blocks
            .iter()
            .map(|(.., lines)| lines.len())
            .max()
            .unwrap_or(1);
        let line = |down: usize| {
            let piece = |(at, width, lines): &(usize, usize, Vec<String>)| {
                let down = if row.kind == Kind::Group {
                    (down + lines.len()).checked_sub(height)
                } else {
                    Some(down)
                };
                let words = down
                    .and_then(|down| lines.get(down))
                    .map_or("", String::as_str);
                let spare = width.saturating_sub(words.width());
                let before = match row.kind {
                    Kind::Group => spare / 2,
                    _ if *at < self.layout.label_columns => 0,
                    _ => spare,
                };
                format!(
                    "{}{words}{}",
                    " ".repeat(before),
                    " ".repeat(spare - before)
                )
            };
            blocks
                .iter()
                .map(piece)
                .collect::<Vec<_>>()
                .join(&" ".repeat(GAP))
                .trim_end()
                .to_owned()
        };
        (0..height).map(line).collect()
    }

    fn part(&self, part: &Layout) -> Vec<String> {
        let widths = self.widths(part);
        let rule = "─".repeat(span_width(&widths, &(0..widths.len())));
        let header_rows = part.header_and_body().0.len();
        let mut lines = Vec::new();
        for (down, row) in part.rows.iter().enumerate() {
            if down == 0 || down == header_rows || row.has_rule_above {
                lines.push(rule.clone());
            }
            lines.extend(self.row(row, &widths));
        }
        lines.push(rule);
        lines
    }
}

fn span_width(widths: &[usize], span: &Range<usize>) -> usize {
    widths[span.clone()]
        .iter()
        .map(|width| width + GAP)
        .sum::<usize>()
        .saturating_sub(GAP)
}

/// With a `width`, a wider table is split. Without one, as for a file or a pipe, it is whole.
pub fn write(layout: &Layout, width: Option<usize>) -> String {
    let cells = || layout.rows.iter().flat_map(|row| &row.cells);
    let share =
        width.unwrap_or(120).saturating_sub(20) / (layout.columns() - layout.label_columns).max(1);
    let text = Text {
        layout,
        room: if layout.label_columns > 1 {
            0
        } else {
            share.saturating_sub(GAP + HANG).clamp(10, 60)
        },
        is_hanging: cells().any(|cell| cell.in_parentheses || !cell.stars.is_empty()),
    };
    let widths: Vec<f64> = text
        .widths(layout)
        .iter()
        .map(|width| (width + GAP) as f64)
        .collect();
    let ranges = width
        .map(|width| fit::split(layout, &widths, (width + GAP) as f64))
        .unwrap_or_default();
    let mut lines: Vec<String> = layout
        .caption
        .iter()
        .map(|caption| caption.plain.clone())
        .collect();
    if ranges.len() > 1 {
        lines.extend(
            ranges
                .into_iter()
                .flat_map(|columns| text.part(&layout.with_columns(columns))),
        );
    } else {
        lines.extend(text.part(layout));
    }
    for note in &layout.notes {
        lines.extend(width.map_or_else(
            || vec![note.plain.clone()],
            |width| wrap(&note.plain, width),
        ));
    }
    lines.join("\n") + "\n"
}
