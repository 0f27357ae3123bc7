//! Whether some words are a quote of one of a task's keys.

use system::{Project, Result, files};

use crate::task::Task;

/// `None` if the task has no such key.
pub(super) fn value_of(task: &Task, key: &str) -> Option<String> {
    let description = || {
        task.fill(
            task.spec
                .description
                .as_ref()
                .filter(|_| key == "description")?,
        )
        .ok()
    };
    task.fill(&format!("{{{{{key}}}}}"))
        .ok()
        .or_else(description)
}

/// Line breaks and the style of quotation marks are no part of the words.
fn plain(text: &str) -> String {
    text.split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
        .replace(['“', '”'], "\"")
        .replace(['‘', '’'], "'")
}

/// Chinese, Japanese and Thai put no spaces between words, so a quote may start at any of their
/// characters.
fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() && !matches!(c, '\u{e00}'..='\u{eff}' | '\u{2e80}'..)
}

pub(super) struct Source(String);

impl Source {
    /// The key's value, or the file's text where that value is one of the task's `inputs`.
    pub(super) fn of(project: &Project, task: &Task, key: &str) -> Result<Self> {
        let value = value_of(task, key).unwrap_or_default();
        let is_input = task
            .spec
            .inputs
            .iter()
            .any(|input| task.fill(input).is_ok_and(|input| input == value));
        let file = if is_input {
            files::read_text(&project.path(task.work_dir().place(&value)))?
        } else {
            None
        };
        Ok(Self(plain(&file.unwrap_or(value))))
    }

    pub(super) fn holds(&self, quote: &str) -> bool {
        let text = &self.0;
        let quote = plain(quote);
        let splits_word =
            |at: usize| text[..at].ends_with(is_in_word) && text[at..].starts_with(is_in_word);
        quote.contains(char::is_alphanumeric)
            && text
                .match_indices(&quote)
                .any(|(at, _)| !splits_word(at) && !splits_word(at + quote.len()))
    }
}
