//! A line as Stata meant it: without markup, and with its `> ` continuations joined on.

use std::borrow::Cow;

use crate::parse::lines::Cursor;
use crate::parse::table::Cell;
use crate::smcl::as_shown;

pub(super) struct Joined<'a> {
    pub(super) text: Cow<'a, str>,
    /// Of its first part.
    pub(super) number: u64,
    /// Where in `text` each continuation starts.
    breaks: Vec<usize>,
}

impl<'a> Joined<'a> {
    pub(super) fn next(cursor: &mut Cursor<'a>) -> Option<Joined<'a>> {
        let first = cursor.next()?;
        let mut text = as_shown(first.text);
        let mut breaks = Vec::new();
        if cursor.rest().starts_with('>') {
            let bar = bar_column(&text);
            // A level such as `> 10 years` can start at the margin, but has its bar under the one
            // above.
            let is_row = |next: &str| {
                (next.contains("  |  ") || next.contains(" #|")) && bar_column(next) == bar
            };
            while let Some(next) = cursor.next_if(|next| is_continuation(next) && !is_row(next)) {
                breaks.push(text.len());
                text.to_mut()
                    .push_str(&as_shown(next.text.get(2..).unwrap_or_default()));
            }
        }
        Some(Joined {
            text,
            number: first.number,
            breaks,
        })
    }

    /// The lines before `cursor`, nearest first.
    pub(super) fn above(mut cursor: Cursor<'a>) -> impl Iterator<Item = Joined<'a>> {
        std::iter::from_fn(move || {
            while is_continuation(cursor.previous()?.text) {}
            Joined::next(&mut { cursor })
        })
    }

    /// `part`, which is a slice of `text`, with the line on which it starts.
    pub(super) fn cell<'b>(&self, part: &'b str) -> Cell<'b> {
        let offset = part
            .as_ptr()
            .addr()
            .saturating_sub(self.text.as_ptr().addr());
        Cell {
            text: part,
            line: self.number + self.breaks.partition_point(|start| *start <= offset) as u64,
        }
    }
}

fn is_continuation(text: &str) -> bool {
    text.starts_with("> ") || text == ">"
}

fn bar_column(text: &str) -> Option<usize> {
    text.chars().position(|c| c == '|')
}

#[derive(PartialEq)]
pub(super) enum Rule {
    /// `-----`, above and below a table.
    Outer,
    /// `--+--`, within one.
    Inner,
}

impl Rule {
    pub(super) fn of(text: &str) -> Option<Rule> {
        let text = text.trim_ascii().trim_end_matches(['+', '|']);
        if text.len() < 8 || !text.starts_with("--") {
            return None;
        }
        match text.bytes().filter(|byte| *byte != b'-').count() {
            0 => Some(Rule::Outer),
            1 if text.contains('+') => Some(Rule::Inner),
            _ => None,
        }
    }
}
