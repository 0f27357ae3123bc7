//! The matrix itself. One that is too wide is printed in blocks, each with some of the columns for
//! all of the rows.

use crate::parse::columns::{Column, Layout, split_row, unknown_column};
use crate::parse::lines::{Cursor, is_blank, starts_with_any};
use crate::parse::table::{Cell, MISFIT, Rows};
use crate::term::Rounding;

const COLUMNS: &[(&str, Column)] = &[
    ("Estimate", Column::Beta),
    ("Std. Error", Column::Se),
    ("t value", Column::T),
    ("z value", Column::Z),
    ("Pr(>|t|)", Column::P),
    ("Pr(>|z|)", Column::P),
    ("t-value", Column::T),
    ("z-value", Column::Z),
    ("p-value", Column::P),
    ("Pr(>|t|))", Column::P),
    ("Value", Column::Beta),
    ("coef", Column::Beta),
    ("exp(coef)", Column::Other),
    ("Std.Error", Column::Se),
    ("Std. error", Column::Se),
    ("Std.err", Column::Se),
    ("Cluster s.e.", Column::Se),
    ("Robust s.e", Column::Se),
    ("se(coef)", Column::Se),
    // It follows `se(coef)`, and replaces it as it does in the test.
    ("robust se", Column::Se),
    ("Wald", Column::Other),
    ("Pr(>|W|)", Column::P),
    ("CI Lower", Column::Low),
    ("CI Upper", Column::High),
    ("df", Column::Df),
    ("DF", Column::Df),
    ("z", Column::Z),
    ("p", Column::P),
];

struct Row<'a> {
    name: &'a str,
    line: u64,
    cells: Vec<Cell<'a>>,
}

/// Reads the matrix under `heading` and moves `cursor` past it. `None` if this is no heading of
/// coefficients.
pub(super) fn read(heading: &str, cursor: &mut Cursor) -> Option<Result<Rows, String>> {
    if !starts_with_any(heading, &["Estimate", "Value", "coef"]) {
        return None;
    }
    let mut layout = Layout::new(&[], Rounding::Twice);
    let rest = layout.push_known(heading, COLUMNS);
    if !rest.is_empty() {
        // Prose and the headings of other tables start at the margin.
        return (layout.has(Column::Se) && heading.starts_with(' '))
            .then(|| Err(unknown_column(rest)));
    }
    let mut unreadable = Vec::new();
    let mut matrix = block(heading, layout.columns.len(), cursor, &mut unreadable);
    while let Some(next) = cursor.next_if(is_later_heading) {
        let known = layout.columns.len();
        layout.push_known(next.text, COLUMNS);
        let more = block(
            next.text,
            layout.columns.len() - known,
            cursor,
            &mut unreadable,
        );
        if !more
            .iter()
            .map(|row| row.name)
            .eq(matrix.iter().map(|row| row.name))
        {
            return Some(Err(
                "the blocks of the table do not have the same rows".to_owned()
            ));
        }
        for (row, more) in matrix.iter_mut().zip(more) {
            row.cells.extend(more.cells);
        }
    }
    if !layout.has(Column::Se) {
        return None;
    }
    skip_block_of_stars(&matrix, cursor);
    let mut rows = Rows::default();
    for row in matrix {
        rows.add(row.name.to_owned(), row.line, &row.cells, &layout);
    }
    for line in unreadable {
        rows.leave_out(None, line, MISFIT);
    }
    Some(Ok(rows))
}

fn is_later_heading(text: &str) -> bool {
    let mut layout = Layout::default();
    text.starts_with(' ')
        && !is_blank(text)
        && layout.push_known(text, COLUMNS).is_empty()
        && !layout.has(Column::Beta)
}

/// Nothing need mark the end of the rows, so a line of other output is told from them by its width.
fn block<'a>(
    heading: &str,
    count: usize,
    cursor: &mut Cursor<'a>,
    unreadable: &mut Vec<u64>,
) -> Vec<Row<'a>> {
    let heading_width = heading.trim_ascii_end().len();
    let is_aligned = |text: &str| !text.is_ascii() || text.len().abs_diff(heading_width) <= 3;
    let mut rows: Vec<Row> = Vec::new();
    let mut all_aligned = true;
    let mut ahead = *cursor;
    while let Some(line) = ahead
        .next()
        .filter(|line| !is_blank(line.text) && line.text != "---")
    {
        let text = without_stars(line.text);
        let is_cut = ahead.follows_open_line() && width(text) < heading_width;
        let is_in_place = is_aligned(text) || rows.is_empty() || !all_aligned;
        if let Some((name, cells)) =
            split_row(text, count).filter(|_| is_in_place && !is_cut && !text.starts_with("> "))
        {
            all_aligned &= is_aligned(text);
            rows.push(Row {
                name,
                line: line.number,
                cells: Cell::all_on(line, cells),
            });
        } else {
            let is_row = |text: &str| is_aligned(text) && split_row(text, count).is_some();
            let goes_on = ahead
                .peek()
                .is_some_and(|next| next.text == "---" || is_row(without_stars(next.text)));
            let is_other_output = if goes_on {
                is_heading(text)
            } else {
                !is_cut || text.contains(": ")
            };
            if is_other_output {
                break;
            }
            unreadable.push(line.number);
        }
        *cursor = ahead;
    }
    rows
}

fn is_heading(text: &str) -> bool {
    let mut layout = Layout::default();
    let rest = layout.push_known(text, COLUMNS);
    rest.is_empty() || layout.has(Column::Se)
}

/// When only the stars do not fit, they get a block with a blank heading.
fn skip_block_of_stars(matrix: &[Row], cursor: &mut Cursor) {
    let mut ahead = *cursor;
    if ahead
        .next_if(|text| text.starts_with(' ') && is_blank(text))
        .is_some()
        && matrix.iter().all(|row| {
            ahead
                .next_if(|text| without_stars(text) == row.name)
                .is_some()
        })
    {
        *cursor = ahead;
    }
}

fn without_stars(text: &str) -> &str {
    let text = text.trim_ascii_end();
    let rest = text
        .strip_suffix('.')
        .unwrap_or_else(|| text.trim_end_matches('*'));
    if rest.ends_with(' ') {
        rest.trim_ascii_end()
    } else {
        text
    }
}

/// R pads by width on the screen, where an East Asian character takes two places.
fn width(text: &str) -> usize {
    text.chars()
        .map(|c| if c >= '\u{2e80}' { 2 } else { 1 })
        .sum()
}
