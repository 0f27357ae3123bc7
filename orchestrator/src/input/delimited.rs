//! CSV and TSV: the separator, and quotes that do not pair.

use std::borrow::Cow;

use system::{Result, invalid};

use super::header::{Expected, Line, SAMPLE_ROWS};
use super::record::{
    MAX_COLUMNS, MAX_TASKS, MAX_WRITTEN_BYTES, Take, too_large, too_many_columns, too_many_tasks,
};
use super::sheet::Sheet;
use super::warnings::Warnings;

/// Of two that fit equally, the later wins: with one column, a comma in a command is then no
/// separator.
const SEPARATORS: [u8; 3] = [b';', b',', b'\t'];

fn lines(text: &str, separator: u8) -> impl Iterator<Item = Line> {
    let reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(separator)
        .from_reader(text.as_bytes());
    let mut number = 1;
    let mut counted = 0;
    let line = move |record: csv::StringRecord| {
        // The reader's own position is that before any blank lines.
        let from = record
            .position()
            .map_or(counted, |position| position.byte() as usize);
        let start = text.len() - text[from..].trim_start_matches(['\r', '\n']).len();
        number += text[std::mem::replace(&mut counted, start)..start]
            .matches('\n')
            .count() as u64;
        Line {
            number,
            cells: record
                .iter()
                .take(MAX_COLUMNS + 1)
                .map(str::to_owned)
                .collect(),
        }
    };
    reader
        .into_records()
        .flatten()
        .map(line)
        .filter(|line| line.width() > 0)
}

pub(super) fn read(
    text: &str,
    expected: &Expected,
    warnings: &mut Warnings,
    take: Take,
) -> Result<()> {
    let text = if text.contains('\n') {
        Cow::from(text)
    } else {
        text.replace('\r', "\n").into()
    };
    // Excel's own hint, on a line of its own.
    let hinted = text.lines().next().and_then(|line| {
        match line.trim_matches('"').strip_prefix("sep=")?.as_bytes() {
            [separator] => Some(*separator),
            _ => None,
        }
    });
    let skipped = usize::from(hinted.is_some());
    let start = &text[..text.floor_char_boundary(MAX_WRITTEN_BYTES)];
    let header = |separator: u8| {
        let sample: Vec<Line> = lines(start, separator)
            .skip(skipped)
            .take(SAMPLE_ROWS)
            .collect();
        expected.find(&sample).map(|found| {
            (
                (found.names, found.width),
                separator,
                sample[found.at].number,
            )
        })
    };
    let candidates = hinted
        .as_ref()
        .map_or(&SEPARATORS[..], std::slice::from_ref);
    let best = candidates
        .iter()
        .filter_map(|separator| header(*separator))
        .max_by_key(|(fit, ..)| *fit);
    let Some((_, separator, header_row)) = best else {
        return Ok(());
    };
    check_shape(&text, separator, header_row)?;
    let mut lines = lines(&text, separator).skip(skipped);
    let Some((mut sheet, first)) = Sheet::open(&mut lines.by_ref().map(Ok), expected, warnings)?
    else {
        return Ok(());
    };
    let width = sheet.header.width();
    for row in first.into_iter().chain(lines) {
        if sheet.leaves_out(&row, warnings) {
            continue;
        }
        if row.cells.len() == 1 && width > 1 {
            return Err(invalid!(
                "row {} has one cell, but the header has {width}; delete it if it is a note, or \
                 add the separators",
                row.number
            ));
        }
        sheet.read(row, warnings, take)?;
    }
    Ok(())
}

/// Checks the limits before any row is built. The reader forgives a stray quote by dropping it, or
/// by swallowing the rows after it, and neither may pass unseen.
fn check_shape(text: &str, separator: u8, header: u64) -> Result<()> {
    let bytes = text.as_bytes();
    let mut at = 0;
    let mut line = 1;
    let mut opened = None;
    let mut rows = 0;
    let mut row_start = 0;
    let mut column = 0;
    let mut is_filled = false;
    let ends_cell = |byte: u8| matches!(byte, b'\r' | b'\n') || byte == separator;
    while at < bytes.len() {
        let byte = bytes[at];
        match (byte, opened) {
            (b'"', None) if at == 0 || ends_cell(bytes[at - 1]) => opened = Some(line),
            (b'"', Some(_)) if bytes.get(at + 1) == Some(&b'"') => at += 1,
            (b'"', Some(_))
                if line < header || bytes.get(at + 1).is_none_or(|next| ends_cell(*next)) =>
            {
                opened = None
            }
            (b'"', Some(_)) => break,
            (b'\r' | b'\n', None) => {
                (rows, row_start, column, is_filled) =
                    (rows + usize::from(is_filled && line > header), at, 0, false)
            }
            (_, None) if byte == separator => column += 1,
            (b' ', _) => {}
            _ if column >= MAX_COLUMNS => return Err(too_many_columns()),
            _ => is_filled = true,
        }
        if rows + usize::from(is_filled && line > header) > MAX_TASKS {
            return Err(too_many_tasks());
        }
        if at - row_start > MAX_WRITTEN_BYTES {
            let quote = if opened.is_some() {
                ", or close the quote"
            } else {
                ""
            };
            return Err(invalid!(
                "row {}: {}{quote}",
                opened.unwrap_or(line),
                too_large()
            ));
        }
        (at, line) = (at + 1, line + u64::from(byte == b'\n'));
    }
    let advice = "quote the whole cell, and double the quotes inside";
    opened.map_or(Ok(()), |row| {
        Err(invalid!(
            "row {row}: a cell opens a quote that does not close at its end; {advice}"
        ))
    })
}
