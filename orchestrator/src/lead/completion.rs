//! Tab at the prompt: its commands, what waits for an answer, and file names.

use board_core::Board;
use rustyline::completion::{Completer, FilenameCompleter, Pair};
use rustyline::highlight::Highlighter;
use rustyline::hint::Hinter;
use rustyline::validate::Validator;
use rustyline::{Context, Helper};
use task_core::{BlockedKind, Task};

use super::slash::COMMANDS;

pub(super) struct Completion(pub Board);

impl Completion {
    /// Whole lines that the user may be on the way to.
    fn lines(&self, typed: &str) -> Vec<String> {
        if !typed.starts_with("/answer ") {
            return COMMANDS
                .iter()
                .map(|(name, _)| format!("{name} "))
                .collect();
        }
        let lines = |task: Task| {
            matches!(
                task.progress.blocked_kind?,
                BlockedKind::Decision | BlockedKind::Question
            )
            .then_some(())?;
            let start = format!("/answer {} ", task.id);
            let choices = task
                .shown()
                .spec
                .answer_choices
                .into_iter()
                .map(|choice| format!("{start}{choice}"));
            Some(if typed.starts_with(&start) {
                choices.collect()
            } else {
                vec![start]
            })
        };
        self.0
            .scan_as(lines)
            .map(|scan| scan.tasks.concat())
            .unwrap_or_default()
    }
}

impl Completer for Completion {
    type Candidate = Pair;

    fn complete(
        &self,
        line: &str,
        at: usize,
        _: &Context,
    ) -> rustyline::Result<(usize, Vec<Pair>)> {
        let typed = &line[..at];
        let own: Vec<Pair> = typed
            .starts_with('/')
            .then(|| self.lines(typed))
            .into_iter()
            .flatten()
            .filter(|line| line.starts_with(typed))
            .map(|line| Pair {
                display: line.clone(),
                replacement: line,
            })
            .collect();
        if !own.is_empty() {
            return Ok((0, own));
        }
        // Chinese has no spaces, so a name may start wherever the script changes.
        let word = typed
            .rsplit(|c: char| c.is_whitespace() || "'\"，。：".contains(c))
            .next()
            .unwrap_or_default();
        for part in [
            word,
            word.rsplit(|c: char| !c.is_ascii())
                .next()
                .unwrap_or_default(),
        ] {
            let (start, names) = FilenameCompleter::new().complete_path(part, part.len())?;
            if !names.is_empty() && (!part.is_empty() || word.is_empty()) {
                return Ok((at - part.len() + start, names));
            }
        }
        Ok((at, Vec::new()))
    }
}

impl Hinter for Completion {
    type Hint = String;
}

impl Highlighter for Completion {}
impl Validator for Completion {}
impl Helper for Completion {}
