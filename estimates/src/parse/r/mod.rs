//! R's coefficient matrices, as `summary` and `coeftest` print them.

mod blocks;
mod call;
pub(super) mod did;
mod footer;
mod header;

use header::Header;

use super::lines::{Cursor, Line};
use super::table::Table;
use crate::estimation::Program;

/// The table whose heading row is `line`, which lies between `before` and `after`.
pub(super) fn table<'a>(
    line: Line<'a>,
    before: Cursor<'a>,
    after: Cursor<'a>,
) -> Option<Table<'a>> {
    let mut end = after;
    let rows = blocks::read(line.text, &mut end)?;
    // Cut points are printed like terms, in a table of their own.
    if before
        .above()
        .next()
        .is_some_and(|title| matches!(title.text, "Intercepts:" | "Threshold coefficients:"))
    {
        return None;
    }
    let outcome = rows.and_then(|rows| {
        let header = Header::above(before, line);
        let footer = footer::read(&mut end, header.is_summary());
        let mark = rows.mark();
        let (mut estimation, left_out) =
            rows.finish(Program::R, header.first_line..=end.last_line())?;
        header.describe(&mut estimation, mark);
        footer::describe(&footer, &mut estimation, mark);
        footer::describe_survival(end, &mut estimation, mark);
        Ok((estimation, left_out))
    });
    Some(Table { outcome, end })
}
