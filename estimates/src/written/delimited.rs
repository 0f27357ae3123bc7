//! CSV, and the tabs of outreg2's `.txt` and `.xls`.

use crate::table::grid::{Grid, LineIndex, Row};

/// A longer file holds data, and no table for a reader.
const MOST_LINES: usize = 10_010;

/// modelsummary gives each row a part, a term and a statistic.
fn with_one_label(row: &mut Row) {
    let (_, mut term, statistic) = (
        row.cells.remove(0),
        row.cells.remove(0),
        row.cells.remove(0),
    );
    match statistic.text.as_str() {
        "" | "estimate" => {}
        "std.error" => term.text = statistic.text,
        _ => term.text.clear(),
    }
    row.cells.insert(0, term);
}

fn grid(text: &str, delimiter: u8) -> Option<Grid> {
    // esttab writes `="0.12"`, so that Excel keeps the text.
    let separator = char::from(delimiter);
    let text = format!("\n{text}")
        .replace("\n=\"", "\n\"")
        .replace(&format!("{separator}=\""), &format!("{separator}\""));
    let lines = LineIndex::of(&text);
    let mut reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(delimiter)
        .from_reader(text.as_bytes());
    let mut grid = Grid::default();
    let mut record = csv::StringRecord::new();
    while reader.read_record(&mut record).ok()? {
        let line = lines.line(reader.position().byte() as usize - 1) - 1;
        let mut row = Row::default();
        for field in &record {
            row.push(field, line, 1);
        }
        grid.rows.push(row);
    }
    if grid
        .rows
        .first()?
        .cells
        .iter()
        .take(3)
        .map(|cell| &*cell.text)
        .eq(["part", "term", "statistic"])
    {
        grid.rows
            .iter_mut()
            .filter(|row| row.cells.len() > 3)
            .for_each(with_one_label);
    }
    let mut widths = Vec::from_iter(
        grid.rows
            .iter()
            .map(|row| row.cells.len())
            .filter(|width| *width > 1),
    );
    widths.sort_unstable();
    let usual = *widths.get(widths.len() / 2)?;
    // In a row with more cells, a label holds the delimiter, and no number is in its column.
    grid.rows
        .retain(|row| row.filled().all(|(at, _)| at < usual));
    let fitting = widths.iter().filter(|width| **width == usual).count();
    (fitting >= 2 && fitting * 2 > grid.rows.len() && fitting * 4 >= widths.len() * 3)
        .then_some(grid)
}

/// One, if the whole text is such a table.
pub(super) fn grids(text: &str) -> Vec<Grid> {
    if text.lines().nth(MOST_LINES).is_some() || text.trim_ascii_start().starts_with(['{', '[']) {
        return Vec::new();
    }
    Vec::from_iter(b"\t;,".iter().find_map(|delimiter| grid(text, *delimiter)))
}
