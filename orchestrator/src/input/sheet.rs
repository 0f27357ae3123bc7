//! Rows of cells, from a CSV or a worksheet, as records: leaving out what is no task, and refusing
//! what does not fit.

use system::{Fields, Result, invalid, text};
use task_core::fields;

use super::header::{Expected, Line, SAMPLE_ROWS};
use super::record::{Record, Take};
use super::warnings::Warnings;

/// What R, pandas, SQL, Excel and people write for an empty cell.
const FILLERS: [&str; 17] = [
    "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "None", "\\N", "-", "--",
    "–", "—", "——", "/",
];
const NOTE_WORDS: [&str; 10] = [
    "note",
    "notes",
    "source",
    "sources",
    "注",
    "注释",
    "备注",
    "说明",
    "来源",
    "数据来源",
];

/// A note under a table, or the heading of a panel.
fn is_remark(cell: &str) -> bool {
    let cell = cell.to_lowercase();
    let is_note = cell
        .split_once([':', '：'])
        .is_some_and(|(word, _)| NOTE_WORDS.contains(&word.trim()));
    let label = cell
        .strip_prefix("panel ")
        .and_then(|rest| rest.split([':', '：', '.', ' ']).next());
    is_note || label.is_some_and(|label| label.len() == 1)
}

/// The header, and what the first rows show of the rest.
pub(super) struct Sheet {
    pub header: Line,
    keys: Vec<String>,
    /// For each column, whether a filler in it stands for an empty cell.
    is_field: Vec<bool>,
    /// Spaces are part of a value, unless the header shows that they only pad the columns.
    is_padded: bool,
    /// pandas and R put row numbers in a first column with no name.
    is_numbered: bool,
    /// Most tasks fill several cells, so a row with one stands out.
    is_wide: bool,
    /// Fillers that are ids here.
    ids: Vec<String>,
}

impl Sheet {
    /// Reads up to the header, and returns the rows that it looked at below that.
    pub fn open(
        lines: &mut impl Iterator<Item = Result<Line>>,
        expected: &Expected,
        warnings: &mut Warnings,
    ) -> Result<Option<(Self, Vec<Line>)>> {
        let mut sample = lines.take(SAMPLE_ROWS).collect::<Result<Vec<_>>>()?;
        let Some(found) = expected.find(&sample) else {
            return Ok(None);
        };
        expected.check(&sample, &found, warnings)?;
        let rows = sample.split_off(found.at + 1);
        let header = sample.swap_remove(found.at);
        let keys: Vec<String> = header
            .cells
            .iter()
            .map(|cell| cell.trim().to_owned())
            .collect();
        let is_field = |key: &String| {
            fields::known(key).is_some_and(|field| !["id", "title"].contains(&field))
                && !expected.data.owns(key)
        };
        let tasks = || {
            rows.iter()
                .filter(|row| row.width() > 1 || !row.filled().all(is_remark))
        };
        let sheet = Self {
            is_field: keys.iter().map(is_field).collect(),
            is_padded: header.cells != keys,
            is_numbered: keys[0].is_empty()
                && tasks().all(|row| row.cells[0].trim().parse::<u64>().is_ok()),
            is_wide: 2 * tasks().filter(|row| row.width() > 1).count() > tasks().count(),
            ids: Vec::new(),
            keys,
            header,
        };
        Ok(Some((sheet, rows)))
    }

    /// Whether the row is no task. A joined file's second header goes without a word.
    pub fn leaves_out(&self, row: &Line, warnings: &mut Warnings) -> bool {
        if self.is_wide && row.width() == 1 && row.filled().all(is_remark) {
            warnings.add(row.number, "left out, as a note or a heading");
            return true;
        }
        row.cells == self.header.cells && self.header.width() > 1
    }

    pub fn read(&mut self, row: Line, warnings: &mut Warnings, take: Take) -> Result<()> {
        let place = format!("row {}", row.number);
        let numbers = usize::from(self.is_numbered && row.cells[0].trim().parse::<u64>().is_ok());
        let is_stray = |(at, cell): &(usize, &String)| {
            !cell.trim().is_empty() && self.keys.get(*at).is_none_or(|key| key.is_empty())
        };
        if let Some((at, cell)) = row.cells.iter().enumerate().skip(numbers).find(is_stray) {
            let cell = text::clip(cell, 40);
            return Err(invalid!(
                "{place}: cell {} ({cell:?}) has no header; name its column, or quote a value \
                 that holds the separator",
                at + 1
            ));
        }
        if row.filled().next().is_some_and(|first| {
            ["total", "totals", "合计", "总计"].contains(&first.to_lowercase().as_str())
        }) {
            warnings.add(
                row.number,
                "it is taken as a task; delete the row if it only sums the others",
            );
        }
        let mut given = Fields::new();
        let is_lone = self.is_wide && row.width() == 1;
        for (at, key) in self
            .keys
            .iter()
            .enumerate()
            .filter(|(_, key)| !key.is_empty())
        {
            let mut cell = row
                .cells
                .get(at)
                .map_or("", |cell| if self.is_padded { cell.trim() } else { cell });
            if is_lone
                && !cell.trim().is_empty()
                && !matches!(fields::known(key), Some("run" | "description"))
            {
                warnings.add(
                    row.number,
                    "only one cell is filled; delete the row if it is a heading and no task",
                );
            }
            if let Some(filler) = FILLERS.into_iter().find(|filler| *filler == cell.trim()) {
                let is_meant = match fields::known(key) {
                    Some("blocked_by") => self.ids.iter().any(|id| id == filler),
                    Some("work_dir") => filler == "/",
                    field => field == Some("tools") && filler == "None",
                };
                self.ids
                    .extend((fields::known(key) == Some("id")).then(|| filler.to_owned()));
                if self.is_field[at] && !is_meant {
                    warnings.add(
                        row.number,
                        &format!("{filler} in a field's column counts as an empty cell"),
                    );
                    cell = "";
                }
            }
            given.insert(key.clone(), cell.replace("\r\n", "\n").into());
        }
        take(Record::new(place, given))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remark_is_told_from_a_title_that_starts_alike() {
        for remark in [
            "Note: clustered",
            "NOTES : a",
            "注：括号内为标准误",
            "Panel A",
            "Panel B. Women",
            "Panel 1: Men",
        ] {
            assert!(is_remark(remark), "{remark}");
        }
        for title in [
            "Panel FE",
            "Panel regression",
            "Note the units",
            "Source data: merge",
        ] {
            assert!(!is_remark(title), "{title}");
        }
    }
}
