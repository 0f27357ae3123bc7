//! Workbooks. Cells are streamed, so a stray one far away costs nothing.

mod marks;
mod shown;

use std::cell::RefCell;
use std::collections::HashSet;
use std::io::Cursor;

use calamine::{Data, Reader, SheetType, SheetVisible, Xlsx};
use marks::{Archive, Marks};
use system::{Error, Result, invalid, text};

use super::header::{Expected, Line, SAMPLE_ROWS};
use super::record::{MAX_COLUMNS, MAX_TASKS, Take, too_many_tasks};
use super::sheet::Sheet;
use super::warnings::Warnings;

const MAX_UNPACKED_BYTES: u128 = 512 << 20;

type Workbook<'a> = Xlsx<Cursor<&'a [u8]>>;

/// A cell that is not empty. Its row counts from 1.
struct Cell {
    row: u64,
    column: usize,
    /// Or why it has no usable value.
    text: Result<String, String>,
}

fn unreadable(error: impl std::fmt::Display) -> Error {
    invalid!("it cannot be read as a workbook ({error}); save it again as xlsx or CSV")
}

pub(super) fn read(
    bytes: &[u8],
    named: Option<&str>,
    expected: &Expected,
    warnings: &mut Warnings,
    take: Take,
) -> Result<()> {
    let mut archive = Archive::new(Cursor::new(bytes)).map_err(unreadable)?;
    if archive
        .decompressed_size()
        .is_some_and(|size| size > MAX_UNPACKED_BYTES)
    {
        return Err(invalid!(
            "it unpacks to more than {} MiB; keep only the sheet of tasks",
            MAX_UNPACKED_BYTES >> 20
        ));
    }
    let mut workbook: Workbook = Xlsx::new(Cursor::new(bytes)).map_err(unreadable)?;
    let name = sheet_of_tasks(&mut workbook, named, expected)?;
    let marks = Marks::read(&mut archive, &name).map_err(unreadable)?;
    if marks.filled_rows > MAX_TASKS + SAMPLE_ROWS {
        return Err(too_many_tasks());
    }
    let merged = workbook
        .merge_cells_by_sheet_name(&name)
        .map_err(unreadable)?;
    let merged_down: HashSet<u32> = merged
        .iter()
        .filter(|area| area.end.0 > area.start.0)
        .map(|area| area.start.0)
        .collect();
    let merged: HashSet<u32> = merged.iter().map(|area| area.start.0).collect();
    let of_cells = RefCell::new(Vec::new());
    let mut lines = lines(cells(&mut workbook, &name, &marks, &of_cells)?);
    let Some((mut sheet, first)) = Sheet::open(&mut lines, expected, warnings)? else {
        return Ok(());
    };
    // Only the first of merged cells has the value, so a merged `user` would hand the other
    // decisions to agents.
    let unmerge =
        |row: u64| invalid!("row {row}: cells are merged; unmerge them, and fill in each");
    let header = sheet.header.number;
    if let Some(row) = merged_down
        .iter()
        .map(|row| u64::from(*row) + 1)
        .filter(|row| *row > header)
        .min()
    {
        return Err(unmerge(row));
    }
    for row in first.into_iter().map(Ok).chain(lines) {
        let row = row?;
        if sheet.leaves_out(&row, warnings) {
            continue;
        }
        if merged.contains(&(row.number as u32 - 1)) {
            return Err(unmerge(row.number));
        }
        sheet.read(row, warnings, take)?;
    }
    of_cells
        .take()
        .into_iter()
        .for_each(|(row, text)| warnings.add(row, text));
    Ok(())
}

fn sheet_of_tasks(
    workbook: &mut Workbook,
    named: Option<&str>,
    expected: &Expected,
) -> Result<String> {
    let all = workbook.sheets_metadata().to_vec();
    let is_wanted = |sheet: &&calamine::Sheet| match named {
        Some(name) => sheet.name == name,
        None => sheet.visible == SheetVisible::Visible && sheet.typ == SheetType::WorkSheet,
    };
    let mut sheets = Vec::new();
    let marks = Marks::default();
    let unheard = RefCell::default();
    for name in all.iter().filter(is_wanted).map(|sheet| &sheet.name) {
        let usable = cells(workbook, name, &marks, &unheard)?
            .filter(|cell| !cell.as_ref().is_ok_and(|cell| cell.text.is_err()));
        let sample = lines(usable)
            .take(SAMPLE_ROWS)
            .collect::<Result<Vec<_>>>()?;
        sheets.extend(expected.find(&sample).map(|found| (name, found.names > 0)));
    }
    if sheets.iter().any(|(_, has_header)| *has_header) {
        sheets.retain(|(_, has_header)| *has_header);
    }
    let [(name, _)] = sheets[..] else {
        let names = text::join(all.iter().map(|sheet| &sheet.name), ", ");
        return Err(invalid!(
            "it is not clear which sheet holds the tasks; pass --sheet with one of: {names}"
        ));
    };
    Ok(name.clone())
}

/// The cells that the user sees. `warnings` gets what they might not expect, by row.
fn cells<'a>(
    workbook: &'a mut Workbook<'_>,
    name: &str,
    marks: &'a Marks,
    warnings: &'a RefCell<Vec<(u64, &'static str)>>,
) -> Result<Box<dyn Iterator<Item = Result<Cell>> + 'a>> {
    let mut reader = workbook.worksheet_cells_reader(name).map_err(unreadable)?;
    let mut next = move || loop {
        let Some((cell, style)) = reader.next_cell_with_style_id().map_err(unreadable)? else {
            return Ok(None);
        };
        let place = cell.get_position();
        let value = Data::from(cell.get_value().clone());
        let format = reader
            .styles()
            .get(style)
            .and_then(|style| style.number_format.as_ref());
        let format = format.map_or("", |format| &format.format_code);
        let row = u64::from(place.0) + 1;
        let column = place.1 as usize;
        let is_formula = marks.formulas.contains(&place);
        let warn = |text| {
            let mut warnings = warnings.borrow_mut();
            if warnings.last() != Some(&(row, text)) {
                warnings.push((row, text));
            }
        };
        let never_calculated =
            || Err("a formula that was never calculated; open the file and save it".to_owned());
        let text = match value {
            Data::Empty if !is_formula => continue,
            _ if marks.hidden_rows.contains(&place.0) => {
                warn("left out, as hidden or filtered out in the sheet");
                continue;
            }
            Data::Empty => never_calculated(),
            Data::Float(0.0) if is_formula && marks.is_uncalculated => never_calculated(),
            Data::Error(error) => Err(format!("the error {error}; mend it")),
            _ if column >= MAX_COLUMNS => {
                Err(format!("a value beyond column {MAX_COLUMNS}; delete it"))
            }
            value => {
                if shown::hides_text(&value, format) {
                    warn("a number is read without its display format; store a code as text");
                }
                Ok(shown::as_text(value, format))
            }
        };
        return Ok(Some(Cell { row, column, text }));
    };
    Ok(Box::new(
        std::iter::from_fn(move || next().transpose()).fuse(),
    ))
}

fn lines(cells: impl Iterator<Item = Result<Cell>>) -> impl Iterator<Item = Result<Line>> {
    let mut cells = cells.peekable();
    let mut next = move || {
        let Some(first) = cells.next().transpose()? else {
            return Ok(None);
        };
        let mut line = Line {
            number: first.row,
            cells: Vec::new(),
        };
        let rest = std::iter::from_fn(|| {
            cells
                .next_if(|cell| cell.as_ref().is_ok_and(|cell| cell.row == line.number))?
                .ok()
        });
        for Cell { row, column, text } in std::iter::once(first).chain(rest) {
            let text =
                text.map_err(|why| invalid!("row {row}: cell {} holds {why}", column + 1))?;
            line.cells
                .resize(line.cells.len().max(column + 1), String::new());
            line.cells[column] = text;
        }
        Ok(Some(line))
    };
    std::iter::from_fn(move || next().transpose())
        .filter(|line| !line.as_ref().is_ok_and(|line| line.width() == 0))
}
