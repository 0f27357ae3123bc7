//! Return codes, the only sure sign that a command failed.

use super::joined::Joined;
use crate::parse::lines::{Cursor, Line};
use crate::printed::is_digits;
use crate::reading::Failure;
use crate::smcl::plain_line;

const MOST_LINES: usize = 8;
const MOST_CHARACTERS: usize = 300;
/// In lines, blank ones included.
const REACH: usize = 30;

#[derive(Default)]
pub(in crate::parse) struct Failures {
    pub(in crate::parse) found: Vec<Failure>,
    /// Of the last return code, even a repeated one.
    last_line: u64,
}

impl Failures {
    /// Takes note of `line`, which follows `before`, if it is a return code.
    pub(in crate::parse) fn look_at(&mut self, line: Line, before: Cursor) {
        let Some(code) = code(line.text) else { return };
        let mut reason: Vec<String> = Vec::new();
        let mut follows_failure = false;
        for above in Joined::above(before).take(REACH) {
            follows_failure = above.number <= self.last_line;
            if follows_failure || reason.len() == MOST_LINES {
                break;
            }
            let text = above.text.trim_ascii();
            if !matches!(text, "" | "." | "end of do-file") {
                reason.push(text.chars().take(MOST_CHARACTERS).collect());
            }
            if text.starts_with(". ") {
                break;
            }
        }
        self.last_line = line.number;
        let is_repeated =
            follows_failure && reason.is_empty() && self.found.last().is_some_and(|last| last.code == code);
        if !is_repeated {
            reason.reverse();
            self.found.push(Failure { line: line.number, code, lines_before: reason.join("\n") });
        }
    }
}

fn code(text: &str) -> Option<u32> {
    if !(text.starts_with("r(") || (text.starts_with('{') && text.contains(");"))) {
        return None;
    }
    let plain = plain_line(text);
    plain.trim_ascii().strip_prefix("r(")?.strip_suffix(");").filter(|digits| is_digits(digits))?.parse().ok()
}
