//! Rows of cells, from a CSV or a worksheet, as records: finding the header, and refusing what does not fit under it.

use task_core::{Fields, Result, fields, invalid};

use super::{Options, Record};

pub(super) const MAX_COLUMNS: usize = 1000;
/// How far down the header may stand.
pub(super) const SAMPLE_ROWS: usize = 30;

/// A row that is not empty, with its number as an editor or a spreadsheet shows it.
pub(super) struct Line {
    pub number: u64,
    pub cells: Vec<String>,
}

impl Line {
    pub fn width(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.trim().is_empty()).count()
    }

    /// How many cells name a field, or a key that `--set` uses.
    fn names(&self, options: &Options) -> usize {
        let used = options
            .set
            .iter()
            .flat_map(|(_, value)| value.split("{{").skip(1))
            .filter_map(|rest| rest.split_once("}}"));
        let used: Vec<String> = used.map(|(key, _)| fields::canonical(key)).collect();
        let is_field = |cell: &str| fields::known(cell).is_some_and(|field| fields::WRITTEN_BY_PEOPLE.contains(&field));
        self.cells.iter().filter(|cell| is_field(cell) || used.contains(&fields::canonical(cell))).count()
    }
}

/// Where the header is, and how surely: by how many of its cells are known, then by how many it has.
pub(super) fn find_header(lines: &[Line], options: &Options) -> Option<(usize, (usize, usize))> {
    let sample = &lines[..lines.len().min(SAMPLE_ROWS)];
    let (most_names, widest) =
        (sample.iter().map(|line| line.names(options)).max()?, sample.iter().map(Line::width).max()?);
    // A title such as "Table" is a field's name too, so a row counts only if no other does much better.
    let is_named = |line: &Line| 2 * line.names(options) > most_names;
    let at = sample.iter().position(is_named).or_else(|| sample.iter().position(|line| line.width() == widest))?;
    Some((at, (sample[at].names(options), sample[at].width())))
}

pub(super) fn records(lines: Vec<Line>, options: &Options) -> Result<Vec<Record>> {
    let Some((at, (names, width))) = find_header(&lines, options) else { return Ok(Vec::new()) };
    let (header, rows) = (&lines[at], &lines[at + 1..]);
    if names == 0 && options.set.is_empty() {
        let slip = header
            .cells
            .iter()
            .find_map(|cell| Some(format!(" (is `{cell}` meant to be `{}`?)", fields::near_miss(cell)?)));
        return Err(invalid!(
            "no row is a header{}; the first should name fields such as id, title and run",
            slip.unwrap_or_default()
        ));
    }
    if let Some(above) =
        lines[..at].iter().find(|line| line.width() >= width.max(if line.names(options) > 0 { 2 } else { 3 }))
    {
        return Err(invalid!(
            "row {} looks like a task, but stands above the header in row {}; move or delete it",
            above.number,
            header.number
        ));
    }
    if header.cells.len() > MAX_COLUMNS {
        return Err(invalid!("it has more than {MAX_COLUMNS} columns; keep only those that the tasks use"));
    }
    let keys: Vec<&str> = header.cells.iter().map(|cell| cell.trim()).collect();
    let is_twice = |(at, key): &(usize, &&str)| {
        !key.is_empty() && keys[..*at].iter().any(|other| fields::canonical(other) == fields::canonical(key))
    };
    if let Some((_, key)) = keys.iter().enumerate().find(is_twice) {
        return Err(invalid!("row {}: the column `{key}` is there twice; keep one", header.number));
    }
    // Spaces are part of a value, unless the header shows that they only pad the columns.
    let is_padded = header.cells.iter().any(|cell| cell.trim() != cell);
    // pandas and R put row numbers in a first column with no name.
    let is_numbered = keys[0].is_empty() && rows.iter().all(|row| row.cells[0].trim().parse::<u64>().is_ok());

    let record = |row: &Line| {
        let place = format!("row {}", row.number);
        let is_stray =
            |(at, cell): &(usize, &String)| !cell.trim().is_empty() && keys.get(*at).is_none_or(|key| key.is_empty());
        if let Some((at, cell)) = row.cells.iter().enumerate().skip(usize::from(is_numbered)).find(is_stray) {
            let cell = task_core::text::clip(cell, 40);
            return Err(invalid!(
                "{place}: cell {} ({cell:?}) has no header; name its column, or quote a value that holds the separator",
                at + 1
            ));
        }
        let cell = |at: usize| {
            row.cells.get(at).map_or("", |cell| if is_padded { cell.trim() } else { cell }).replace("\r\n", "\n")
        };
        let named = keys.iter().enumerate().filter(|(_, key)| !key.is_empty());
        Ok(Record::new(place, named.map(|(at, key)| ((*key).to_owned(), cell(at).into())).collect::<Fields>()))
    };
    // Joining two files leaves a second header behind.
    rows.iter().filter(|row| width == 1 || row.cells != header.cells).map(record).collect()
}
