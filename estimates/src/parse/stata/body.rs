//! The rows between a table's heading and its closing rule.

use super::heading::Heading;
use super::joined::{Joined, Rule};
use super::names::{Names, Stub};
use crate::parse::lines::Cursor;
use crate::parse::table::{CUT_OFF, Cell, MISFIT, Rows};

#[derive(Default)]
pub(super) struct Body {
    pub(super) rows: Rows,
    /// Older versions of `areg` name the absorbed variable in a row.
    pub(super) absorbed: Vec<String>,
}

/// Moves `cursor` past the closing rule, or else to the line at which the table breaks off.
pub(super) fn read(heading: &Heading, cursor: &mut Cursor) -> Result<Body, String> {
    let mut body = Body::default();
    let mut names = Names::default();
    let mut inner_rules = 0;
    loop {
        let mut after = *cursor;
        let line = Joined::next(&mut after);
        // Older versions of `areg` draw no rule under the absorbed variable.
        if !body.absorbed.is_empty()
            && line
                .as_ref()
                .is_none_or(|line| !line.text.contains(['|', '-']) || line.text.starts_with(". "))
        {
            return Ok(body);
        }
        let line = line.ok_or(CUT_OFF)?;
        match Rule::of(&line.text) {
            // A closing rule that ends the text early may be the first half of an inner one.
            Some(Rule::Outer)
                if inner_rules > 0 && !(after.follows_open_line() && line.text.len() < 40) =>
            {
                *cursor = after;
                return Ok(body);
            }
            Some(Rule::Outer) => return Err(CUT_OFF.to_owned()),
            Some(Rule::Inner) => {
                inner_rules += 1;
                names = Names::default();
            }
            None => {
                let bar = memchr::memchr(b'|', line.text.as_bytes())
                    .filter(|_| inner_rules > 0)
                    .ok_or(CUT_OFF)?;
                let last_bar = memchr::memrchr(b'|', line.text.as_bytes()).unwrap_or(bar);
                if last_bar > bar && line.text.contains("P>|") {
                    return Err(CUT_OFF.to_owned());
                }
                body.add(&line, last_bar, &mut names, heading, inner_rules == 1);
            }
        }
        *cursor = after;
    }
}

impl Body {
    fn add(
        &mut self,
        line: &Joined,
        bar: usize,
        names: &mut Names,
        heading: &Heading,
        is_first_section: bool,
    ) {
        let stub = Stub::of(&line.text[..bar]);
        let right = line.text[bar + 1..].trim_ascii();
        if right.is_empty() {
            return names.add_title(stub);
        }
        if right == "(base outcome)" {
            return;
        }
        if right.ends_with("categories)") {
            return self.absorbed.push(stub.text.to_owned());
        }
        let mut cells: Vec<Cell> = Vec::with_capacity(heading.layout.columns.len());
        cells.extend(right.split_ascii_whitespace().map(|word| line.cell(word)));
        let fits = cells.len() == heading.layout.columns.len();
        let is_in_equation = names.is_in_equation();
        let name = names.term(stub);
        let is_parameter =
            stub.text.starts_with('/') || (stub.gap == 0 && stub.text.ends_with(')'));
        // Cut points and variances follow the terms, mostly with no test. The terms of `nl` have
        // names such as `/b0`.
        let is_ancillary = match (is_first_section, is_in_equation) {
            (true, _) => is_parameter && !fits,
            (false, true) => is_parameter,
            (false, false) => is_parameter || !fits,
        };
        if is_ancillary {
            return;
        }
        let Some(name) = name else {
            return self.rows.leave_out(
                None,
                line.number,
                "its name does not fit the lines above it",
            );
        };
        match note(right) {
            // Nobody could mean a base level by the name of its variable.
            Some("base") => {}
            Some(_) => self.rows.add_without_estimate(name),
            None if fits => self.rows.add(name, line.number, &cells, &heading.layout),
            None => self.rows.leave_out(Some(name), line.number, MISFIT),
        }
    }
}

/// The word in `0  (omitted)` or `(dropped)`, which stands in place of an estimate.
fn note(cells: &str) -> Option<&str> {
    let open = memchr::memchr(b'(', cells.as_bytes())?;
    let (note, _) = cells[open + 1..].split_once(')')?;
    (cells[..open].split_ascii_whitespace().count() <= 1 && note.starts_with(char::is_alphabetic))
        .then_some(note)
}
