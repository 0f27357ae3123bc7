//! Tells an agent that is stuck from one that tries again after changing something.

use std::collections::{HashMap, HashSet};

use model::Call;
use system::{files, text};

const MAX_REPEATS: u32 = 5;

#[derive(Default)]
pub(super) struct Repeats {
    /// For each failing call, its last error and how often it has given that.
    failures: HashMap<String, (String, u32)>,
    /// Every call that has succeeded, with what it gave.
    successes: HashSet<String>,
    turn: Turn,
}

#[derive(Default)]
struct Turn {
    failed: HashMap<String, String>,
    has_success: bool,
    has_news: bool,
}

impl Repeats {
    pub(super) fn note(&mut self, call: &Call, result: &Result<String, String>) {
        let call = format!("{} {}", call.name, call.input);
        match result {
            Ok(output) => {
                self.turn.has_success = true;
                self.turn.has_news |= self.successes.insert(files::digest(call + output));
            }
            Err(error) => drop(self.turn.failed.insert(call, files::digest(error))),
        }
    }

    pub(super) fn has_failed_this_turn(&self) -> bool {
        !self.turn.failed.is_empty()
    }

    /// Says why the agent should stop, if it should.
    pub(super) fn end_turn(&mut self) -> Option<String> {
        let Turn {
            failed,
            has_success,
            has_news,
        } = std::mem::take(&mut self.turn);
        self.failures
            .retain(|call, _| !has_news && (!has_success || failed.contains_key(call)));
        for (call, error) in failed {
            let before = self
                .failures
                .get(&call)
                .filter(|(last, _)| *last == error)
                .map_or(0, |(_, times)| *times);
            if before + 1 >= MAX_REPEATS {
                return Some(format!(
                    "repeated one failing call {MAX_REPEATS} times: {}",
                    text::clip(&call, 200)
                ));
            }
            self.failures.insert(call, (error, before + 1));
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The turn at which an agent is stopped that writes `script(turn)` and then fails with
    /// `error(turn)`.
    fn stopped_at(script: fn(u32) -> u32, error: fn(u32) -> u32) -> Option<u32> {
        let call = |name: &str, input: u32| Call {
            id: String::new(),
            name: name.to_owned(),
            input: input.into(),
        };
        let mut repeats = Repeats::default();
        (1..20).find(|turn| {
            repeats.note(
                &call("write_file", script(*turn)),
                &Ok("written".to_owned()),
            );
            repeats.note(&call("bash", 0), &Err(error(*turn).to_string()));
            repeats.end_turn().is_some()
        })
    }

    #[test]
    fn a_new_edit_or_a_new_error_is_progress() {
        assert_eq!(stopped_at(|turn| turn, |_| 0), None);
        assert_eq!(stopped_at(|_| 0, |turn| turn), None);
    }

    #[test]
    fn the_same_edits_with_the_same_error_are_a_loop() {
        assert_eq!(stopped_at(|_| 0, |_| 0), Some(5));
        assert_eq!(stopped_at(|turn| turn % 2, |_| 0), Some(6));
    }
}
