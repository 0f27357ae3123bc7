//! Stata's tables and failures, in text logs and in SMCL.

mod body;
mod command;
mod failure;
mod footer;
mod header;
mod heading;
mod joined;
mod names;
pub(super) mod script;

pub(super) use failure::Failures;
use header::Header;
use heading::Heading;
use joined::Joined;

use super::lines::{Cursor, Line};
use super::table::Table;
use crate::estimation::{Estimation, Program};
use crate::reading::LeftOut;

/// The table whose heading row is `line`, which lies between `before` and `after`.
pub(super) fn table<'a>(
    line: Line<'a>,
    before: Cursor<'a>,
    after: Cursor<'a>,
) -> Option<Table<'a>> {
    if !may_be_heading(line.text, after) {
        return None;
    }
    let mut end = before;
    let heading = Heading::of(&Joined::next(&mut end)?.text)?;
    let outcome = heading.and_then(|heading| estimation(heading, before, &mut end));
    Some(Table { outcome, end })
}

/// Spares most lines the work of joining and of removing markup.
fn may_be_heading(text: &str, after: Cursor) -> bool {
    let has_bar =
        memchr::memchr(b'|', text.as_bytes()).is_some() || (!text.is_ascii() && text.contains('│'));
    has_bar
        && !text.starts_with('>')
        && (after.rest().starts_with('>') || text.contains("rr.") || text.contains("oef"))
}

fn estimation(
    heading: Heading,
    before: Cursor,
    end: &mut Cursor,
) -> Result<(Estimation, Vec<LeftOut>), String> {
    let body = body::read(&heading, end)?;
    let absorbed_below = footer::read(end);
    let header = Header::above(before);
    let mark = body.rows.mark();
    let (mut estimation, left_out) = body
        .rows
        .finish(Program::Stata, header.first_line..=end.last_line())?;
    estimation.depvar = heading
        .depvar
        .map(|depvar| format!("{}{depvar}", header.depvar_start));
    estimation.scale = heading.scale;
    estimation.absorbed = if absorbed_below.is_empty() {
        body.absorbed
    } else {
        absorbed_below
    };
    header.describe(&mut estimation, mark);
    Ok((estimation, left_out))
}
