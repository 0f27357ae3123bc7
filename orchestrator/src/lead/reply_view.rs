//! A reply on the screen. It streams as it comes, and each block is drawn again as rendered
//! Markdown once it is whole.

use std::io::{IsTerminal, Write};

use ratatui::crossterm::{cursor, queue, terminal};
use system::text;
use unicode_width::UnicodeWidthChar;

use super::markdown;
use crate::screen;

#[derive(Default)]
pub(super) struct ReplyView {
    /// What is on the screen as it came.
    raw: String,
}

/// How far the cursor has moved down since the text began.
fn rows_below(raw: &str, columns: usize) -> usize {
    let mut rows = 0;
    let mut column = 0;
    for c in raw.chars() {
        let width = if c == '\t' {
            8 - column % 8
        } else {
            c.width().unwrap_or(0)
        };
        if c == '\n' || column + width > columns {
            rows += 1;
            column = 0;
        }
        column += width;
    }
    rows
}

fn is_terminal() -> bool {
    std::io::stdout().is_terminal() && std::env::var_os("TERM").is_none_or(|name| name != "dumb")
}

/// Prints a whole reply.
pub(super) fn show(reply: &str) {
    let shown = if is_terminal() {
        markdown::render(reply, screen::wants_colour())
    } else {
        text::printable(reply).into_owned()
    };
    let _ = writeln!(std::io::stdout(), "{shown}");
}

impl ReplyView {
    pub fn push(&mut self, piece: &str) {
        for part in piece.split_inclusive('\n') {
            text::print(part);
            self.raw.push_str(part);
            if self.raw.ends_with("\n\n")
                && self
                    .raw
                    .lines()
                    .filter(|line| line.trim_start().starts_with("```"))
                    .count()
                    % 2
                    == 0
            {
                self.redraw("\n\n");
            }
        }
    }

    pub fn end(&mut self) {
        if !self.raw.is_empty() && !self.raw.ends_with('\n') {
            text::print("\n");
            self.raw.push('\n');
        }
        self.redraw("\n");
    }

    /// What has scrolled out of sight cannot be drawn again, and stays as it came.
    fn redraw(&mut self, ending: &str) {
        let raw = std::mem::take(&mut self.raw);
        let Some((columns, height)) = terminal::size().ok().filter(|_| is_terminal()) else {
            return;
        };
        let rendered = markdown::render(&raw, screen::wants_colour());
        let rows = rows_below(&text::printable(&raw), columns.into());
        if rendered.trim() != raw.trim() && rows < usize::from(height) {
            let mut out = std::io::stdout().lock();
            let _ = queue!(
                out,
                cursor::MoveToPreviousLine(rows as u16),
                terminal::Clear(terminal::ClearType::FromCursorDown)
            );
            let _ = write!(out, "{rendered}{ending}").and_then(|()| out.flush());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wrapped_lines_are_counted_as_a_terminal_breaks_them() {
        assert_eq!(
            ["abcde\n", "abcdef\n", "工会溢价高\n\n"].map(|raw| rows_below(raw, 5)),
            [1, 2, 4]
        );
    }
}
