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
    /// Whether a command has been echoed since.
    has_gone_on: bool,
    /// Whether it ended a do-file, which one that called it may have caught.
    has_ended_file: bool,
    /// Whether the log has had a `capture noisily`, the only way to catch an error and still print
    /// its code.
    may_catch: bool,
}

impl Failures {
    /// The one after which nothing more was run.
    pub(in crate::parse) fn fatal(&self) -> Option<Failure> {
        self.found
            .last()
            .filter(|_| self.last_line > 0 && !self.has_gone_on)
            .cloned()
    }

    fn note_command(&mut self, text: &str) {
        let is_open = self.last_line > 0 && !self.has_gone_on;
        if !is_open && (self.may_catch || !text.contains("cap")) {
            return;
        }
        let plain = plain_line(text);
        let Some((_, command)) = plain
            .split_once(". ")
            .filter(|(prompt, _)| prompt.trim().chars().all(|c| c.is_ascii_digit()))
        else {
            return;
        };
        let mut words = command
            .split([' ', ':', '{'])
            .filter(|word| !word.is_empty());
        let first = words.next().unwrap_or("exit");
        self.may_catch |= first.starts_with("cap")
            && words.next().is_some_and(|word| "noisily".starts_with(word));
        if is_open && !first.starts_with("exit") {
            self.has_gone_on = true;
            if self.has_ended_file && self.may_catch {
                self.found.pop();
            }
        }
    }

    /// Takes note of `line`, which follows `before`, if it is a return code.
    pub(in crate::parse) fn look_at(&mut self, line: Line, before: Cursor) {
        let Some(code) = code(line.text) else {
            return self.note_command(line.text);
        };
        let mut above = Joined::above(before)
            .take(REACH)
            .map(|above| above.text.trim_ascii().to_owned());
        self.has_ended_file = above
            .find(|text| !text.is_empty())
            .is_some_and(|text| text == "end of do-file");
        self.has_gone_on = false;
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
        let is_repeated = follows_failure
            && reason.is_empty()
            && self.found.last().is_some_and(|last| last.code == code);
        if !is_repeated {
            reason.reverse();
            self.found.push(Failure {
                line: line.number,
                code,
                lines_before: reason.join("\n"),
            });
        }
    }
}

fn code(text: &str) -> Option<u32> {
    if !(text.starts_with("r(") || (text.starts_with('{') && text.contains(");"))) {
        return None;
    }
    let plain = plain_line(text);
    plain
        .trim_ascii()
        .strip_prefix("r(")?
        .strip_suffix(");")
        .filter(|digits| is_digits(digits))?
        .parse()
        .ok()
}
