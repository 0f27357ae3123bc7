//! A workbook. Numbers stay numbers, at full precision; stars and parentheses are only their
//! format.

use rust_xlsxwriter::{
    DocProperties, ExcelDateTime, Format, FormatAlign, FormatBorder, Workbook, Worksheet, XlsxError,
};
use system::{Result, invalid, text};
use unicode_width::UnicodeWidthStr;

use super::layout::{Cell, Holds, Kind, Layout};
use crate::wrap::wrap;

/// The most characters that a cell can hold.
pub const CELL_LIMIT: usize = 32_000;
/// In characters.
const COLUMN_WIDTH: usize = 12;
const WIDEST_LABEL: usize = 40;

fn number_format(cell: &Cell) -> String {
    let digits = match cell.words.plain.split_once('.') {
        _ if cell.words.plain.contains('e') => "0.00E+00".to_owned(),
        Some((_, decimals)) => format!("0.{}", "0".repeat(decimals.len())),
        None => "0".to_owned(),
    };
    match (cell.in_parentheses, cell.stars.as_str()) {
        (true, _) => format!("\"(\"{digits}\")\";\"(-\"{digits}\")\""),
        (false, "") => digits,
        (false, stars) => format!("{digits}\"{stars}\""),
    }
}

fn widths(layout: &Layout) -> Vec<usize> {
    let width = |at: usize| {
        let unwrapped = layout
            .unspanned_rows()
            .map(|row| &row.cells[at])
            .filter(|cell| at < layout.label_columns || !cell.is_text());
        unwrapped
            .map(|cell| cell.plain().width() + 2)
            .max()
            .unwrap_or(0)
            .clamp(COLUMN_WIDTH, WIDEST_LABEL)
    };
    (0..layout.columns()).map(width).collect()
}

struct Sheet<'a> {
    sheet: &'a mut Worksheet,
    widths: Vec<usize>,
    down: u32,
}

impl Sheet<'_> {
    fn add_row(
        &mut self,
        cells: &[(std::ops::Range<usize>, &Cell, Format)],
    ) -> Result<(), XlsxError> {
        let column = |at: usize| u16::try_from(at).unwrap_or(u16::MAX);
        let mut height = 1;
        for (span, cell, format) in cells {
            let format = format.clone().set_align(FormatAlign::Top);
            if let Holds::Number(number) = cell.holds {
                let format = format.set_num_format(number_format(cell));
                self.sheet.write_number_with_format(
                    self.down,
                    column(span.start),
                    number,
                    &format,
                )?;
                continue;
            }
            let words = cell.plain();
            let format = format.set_text_wrap();
            if span.len() > 1 {
                self.sheet.merge_range(
                    self.down,
                    column(span.start),
                    self.down,
                    column(span.end - 1),
                    "",
                    &format,
                )?;
            }
            self.sheet.write_string_with_format(
                self.down,
                column(span.start),
                text::clip(&words, CELL_LIMIT),
                &format,
            )?;
            height = height.max(wrap(&words, self.widths[span.clone()].iter().sum()).len());
        }
        // LibreOffice does not grow a row to fit wrapped text.
        self.sheet
            .set_row_height(self.down, 16.0 * height.min(20) as f64)?;
        self.down += 1;
        Ok(())
    }
}

fn workbook(layout: &Layout) -> Result<Vec<u8>, XlsxError> {
    let mut workbook = Workbook::new();
    // With the time of writing in it, the same table would never give the same bytes.
    workbook.set_properties(
        &DocProperties::new().set_creation_datetime(&ExcelDateTime::from_ymd(2000, 1, 1)?),
    );
    let mut sheet = Sheet {
        sheet: workbook.add_worksheet(),
        widths: widths(layout),
        down: 0,
    };
    if let Some(caption) = &layout.caption {
        sheet.add_row(&[(
            0..layout.columns(),
            &caption.clone().into(),
            Format::new().set_bold(),
        )])?;
    }
    let header_rows = layout.header_and_body().0.len();
    for (down, row) in layout.rows.iter().enumerate() {
        let format = |start: usize, cell: &Cell| {
            let side = if start < layout.label_columns {
                FormatAlign::Left
            } else {
                FormatAlign::Center
            };
            let above = match down {
                0 => FormatBorder::Medium,
                _ if down == header_rows || row.has_rule_above => FormatBorder::Thin,
                _ => FormatBorder::None,
            };
            let under = match row.kind {
                _ if down + 1 == layout.rows.len() => FormatBorder::Medium,
                Kind::Group if !cell.words.is_empty() => FormatBorder::Thin,
                _ => FormatBorder::None,
            };
            let format = Format::new()
                .set_align(side)
                .set_border_top(above)
                .set_border_bottom(under);
            if row.kind == Kind::Panel {
                format.set_italic()
            } else {
                format
            }
        };
        let cells = row
            .spans()
            .into_iter()
            .map(|(span, cell)| (span.clone(), cell, format(span.start, cell)));
        sheet.add_row(&cells.collect::<Vec<_>>())?;
    }
    for note in &layout.notes {
        sheet.add_row(&[(0..layout.columns(), &note.clone().into(), Format::new())])?;
    }
    for (at, width) in (0..).zip(&sheet.widths) {
        sheet.sheet.set_column_width(at, *width as f64)?;
    }
    sheet.sheet.set_landscape().set_print_fit_to_pages(1, 0);
    workbook.save_to_buffer()
}

pub fn write(layout: &Layout) -> Result<Vec<u8>> {
    workbook(layout).map_err(|error| {
        invalid!("cannot make the workbook: {error}; for a very wide table, try --transpose")
    })
}
