//! A workbook. Numbers stay numbers, at full precision; stars and brackets are only their format.

use rust_xlsxwriter::{Format, FormatAlign, FormatBorder, Workbook, XlsxError};
use task_core::{Result, invalid, text};

use super::{Cell, Layout};

/// The most characters that a cell can hold.
const CELL_LIMIT: usize = 32_000;
const COLUMN_WIDTH: usize = 14;

fn number_format(cell: &Cell) -> String {
    let digits = match cell.text.split_once('.') {
        _ if cell.text.contains('e') => "0.00E+00".to_owned(),
        Some((_, decimals)) => format!("0.{}", "0".repeat(decimals.len())),
        None => "0".to_owned(),
    };
    match (cell.in_brackets, cell.stars.as_str()) {
        (true, _) => format!("\"(\"{digits}\")\""),
        (false, "") => digits,
        (false, stars) => format!("{digits}\"{stars}\""),
    }
}

pub fn write(layout: &Layout) -> Result<Vec<u8>> {
    let build = || -> Result<Vec<u8>, XlsxError> {
        let mut workbook = Workbook::new();
        let (sheet, last) = (workbook.add_worksheet(), layout.rows.len() - 1);
        for (down, row) in layout.rows.iter().enumerate() {
            // LibreOffice does not grow a row to fit wrapped text.
            let lines = row
                .iter()
                .filter(|cell| cell.number.is_none())
                .map(|cell| crate::screen::wrap(&cell.text, COLUMN_WIDTH).len())
                .max();
            sheet.set_row_height(down as u32, 16.0 * lines.unwrap_or(1).min(20) as f64)?;
            for (across, cell) in row.iter().enumerate() {
                let mut format = Format::new()
                    .set_align(if across == 0 { FormatAlign::Left } else { FormatAlign::Center })
                    .set_align(FormatAlign::Top);
                if down == 0 {
                    format = format.set_border_top(FormatBorder::Medium);
                }
                if down == last || down + 1 == layout.header_rows {
                    format =
                        format.set_border_bottom(if down == last { FormatBorder::Medium } else { FormatBorder::Thin });
                }
                let (down, across) = (down as u32, u16::try_from(across).unwrap_or(u16::MAX));
                match cell.number {
                    Some(number) => sheet.write_number_with_format(
                        down,
                        across,
                        number,
                        &format.set_num_format(number_format(cell)),
                    )?,
                    None => sheet.write_string_with_format(
                        down,
                        across,
                        text::clip(&cell.text, CELL_LIMIT),
                        &format.set_text_wrap(),
                    )?,
                };
            }
        }
        sheet
            .set_column_range_width(0, layout.rows[0].len() as u16 - 1, COLUMN_WIDTH as f64)?
            .set_landscape()
            .set_print_fit_to_pages(1, 0);
        if let Some(note) = &layout.note {
            sheet.write_string(last as u32 + 1, 0, note)?;
        }
        workbook.save_to_buffer()
    };
    build().map_err(|error| invalid!("cannot make the workbook: {error}; for a very wide table, try --transpose"))
}
