//! The summaries of statsmodels, linearmodels and pyfixest.

mod header;
mod pyfixest;
mod summary;

use super::lines::{Cursor, Line};
use super::table::Table;

/// The table whose heading row is `line`, which lies between `before` and `after`.
pub(super) fn table<'a>(
    line: Line<'a>,
    before: Cursor<'a>,
    after: Cursor<'a>,
) -> Option<Table<'a>> {
    if line.text.starts_with("| Coefficient ") {
        pyfixest::table(line, before, after)
    } else {
        summary::table(line, before, after)
    }
}
