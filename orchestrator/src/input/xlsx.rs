//! Workbooks. Cells are streamed, so a stray one far away costs nothing.

use std::collections::BTreeMap;
use std::io::Cursor;

use calamine::{Data, Reader, SheetType, SheetVisible, Xlsx};
use task_core::{Error, Result, invalid, text};

use super::sheet::{self, Line, MAX_COLUMNS};
use super::{Options, Record};

const MAX_UNPACKED_BYTES: u128 = 512 << 20;

type Workbook<'a> = Xlsx<Cursor<&'a [u8]>>;

fn unreadable(error: impl std::fmt::Display) -> Error {
    invalid!("it cannot be read as a workbook ({error}); save it again as xlsx or CSV")
}

pub(super) fn read(bytes: &[u8], options: &Options) -> Result<Vec<Record>> {
    if zip::ZipArchive::new(Cursor::new(bytes))
        .map_err(unreadable)?
        .decompressed_size()
        .is_some_and(|size| size > MAX_UNPACKED_BYTES)
    {
        return Err(invalid!("it unpacks to more than {} MiB; keep only the sheet of tasks", MAX_UNPACKED_BYTES >> 20));
    }
    let mut workbook: Workbook = Xlsx::new(Cursor::new(bytes)).map_err(unreadable)?;
    let all = workbook.sheets_metadata().to_vec();
    let is_wanted = |sheet: &&calamine::Sheet| match &options.sheet {
        Some(name) => sheet.name == *name,
        None => sheet.visible == SheetVisible::Visible && sheet.typ == SheetType::WorkSheet,
    };
    let mut sheets = Vec::new();
    for name in all.iter().filter(is_wanted).map(|sheet| &sheet.name) {
        let (lines, fault) = lines(&mut workbook, name)?;
        if let Some((at, (names, _))) = sheet::find_header(&lines, options) {
            sheets.push((name, names > 0, lines[at].number, lines, fault));
        }
    }
    if sheets.iter().any(|(_, has_header, ..)| *has_header) {
        sheets.retain(|(_, has_header, ..)| *has_header);
    }
    let Ok([(name, _, header, lines, fault)]) = <[_; 1]>::try_from(sheets) else {
        let names = text::join(all.iter().map(|sheet| &sheet.name), ", ");
        return Err(invalid!("it is not clear which sheet holds the tasks; pass --sheet with one of: {names}"));
    };
    // Only the first of merged cells has the value, so a merged `user` would hand the other decisions to agents.
    let merged = workbook
        .merge_cells_by_sheet_name(name)
        .map_err(unreadable)?
        .into_iter()
        .map(|area| u64::from(area.start.0) + 1);
    let fault = fault.or(merged
        .filter(|row| *row > header)
        .min()
        .map(|row| format!("row {row}: cells are merged; unmerge them, and fill in each")));
    fault.map_or_else(|| sheet::records(lines, options), |fault| Err(Error::Invalid(fault)))
}

/// The sheet's rows, and the first cell that has no usable value.
fn lines(workbook: &mut Workbook, name: &str) -> Result<(Vec<Line>, Option<String>)> {
    let (mut rows, mut fault) = (BTreeMap::<u32, Vec<String>>::new(), None);
    let mut cells = workbook.worksheet_cells_reader(name).map_err(unreadable)?;
    while let Some(cell) = cells.next_cell_with_formula().map_err(unreadable)? {
        let ((row, column), value) = (cell.pos, Data::from(cell.value));
        let why = match &value {
            Data::Empty if cell.formula.is_some() => {
                "a formula that was never calculated; open the file and save it".to_owned()
            }
            Data::Empty => continue,
            Data::Error(error) => format!("the error {error}; mend it"),
            _ if column as usize >= MAX_COLUMNS => format!("a value beyond column {MAX_COLUMNS}; delete it"),
            _ => {
                let line = rows.entry(row).or_default();
                line.resize(line.len().max(column as usize + 1), String::new());
                line[column as usize] = as_text(value);
                continue;
            }
        };
        fault.get_or_insert(format!("row {}: cell {} holds {why}", u64::from(row) + 1, column + 1));
    }
    let lines = rows.into_iter().map(|(row, cells)| Line { number: u64::from(row) + 1, cells });
    Ok((lines.filter(|line| line.width() > 0).collect(), fault))
}

fn as_text(value: Data) -> String {
    match value {
        // A spreadsheet shows fifteen digits, and so hides the tail of 0.1 + 0.2.
        Data::Float(number) => format!("{number:.14e}").parse().unwrap_or(number).to_string(),
        Data::DateTime(time) if time.is_duration() => format!("{}s", (time.as_f64() * 86_400.0).round()),
        Data::DateTime(time) => match time.to_ymd_hms_milli() {
            (year, month, day, 0, 0, 0, _) => format!("{year:04}-{month:02}-{day:02}"),
            (year, month, day, hour, minute, second, _) => {
                format!("{year:04}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}")
            }
        },
        other => other.to_string(),
    }
}
