//! `task diff`: what a task's attempt changed in its private view.

use board_core::Board;
use landing::{Change, Changes, FileState, Stage};
use serde_json::{Value, json};
use system::{Result, TaskId, exit, note, say, text};

use crate::screen;

/// Show the files that a task changed, deletions first, whether or not they landed
#[derive(clap::Args)]
#[command(after_help = "Example:\n  orchestrator task diff A4 --stat")]
pub struct Args {
    id: TaskId,
    /// One line for each file
    #[arg(long)]
    stat: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

struct FileDiff<'a> {
    verb: &'static str,
    change: &'a Change,
    /// The hunks; `None` where a side is large or no text.
    hunks: Option<String>,
}

impl<'a> FileDiff<'a> {
    fn of(changes: &Changes, verb: &'static str, change: &'a Change) -> Self {
        let is_text = |bytes: &Vec<u8>| {
            bytes
                .iter()
                .all(|byte| *byte >= b' ' || b"\t\n\r\x0c\x1b".contains(byte))
        };
        let hunks = changes
            .hunks(change)
            .filter(is_text)
            .map(|hunks| text::lossy(&hunks).into_owned());
        Self {
            verb,
            change,
            hunks,
        }
    }

    fn name(&self) -> String {
        text::printable(&self.change.path.to_string_lossy()).replace('\n', "\\n")
    }

    /// Lines added and removed.
    fn counts(&self) -> Option<[usize; 2]> {
        let hunks = self.hunks.as_ref()?;
        Some(['+', '-'].map(|sign| hunks.lines().filter(|line| line.starts_with(sign)).count()))
    }

    fn size(&self) -> String {
        let bytes = |state: Option<FileState>| state.map_or(0, |state| state.bytes);
        let old = self.change.old;
        let new = self.change.new;
        let size = match self.counts() {
            Some([added, removed]) => format!("+{added} -{removed}"),
            None => format!("{} -> {} bytes", bytes(old), bytes(new)),
        };
        match old
            .zip(new)
            .map(|(old, new)| (old.mode & 0o777, new.mode & 0o777))
            .filter(|(old, new)| old != new)
        {
            Some((old, new)) => format!("{size}, mode {old:o} -> {new:o}"),
            None => size,
        }
    }

    fn patch(&self) -> String {
        let label = |side, state: Option<FileState>| {
            state.map_or("/dev/null".to_owned(), |_| {
                format!("{side}/{}", self.name())
            })
        };
        match self.hunks.as_ref().filter(|hunks| !hunks.is_empty()) {
            Some(hunks) => format!(
                "--- {}\n+++ {}\n{hunks}",
                label("a", self.change.old),
                label("b", self.change.new)
            ),
            None => format!("{} {}: {}\n", self.verb, self.name(), self.size()),
        }
    }

    fn json(&self, with_patch: bool) -> Value {
        let [added, removed] = self.counts().map_or([None; 2], |counts| counts.map(Some));
        let patch = self
            .hunks
            .as_ref()
            .filter(|_| with_patch)
            .map(|_| self.patch());
        let path = self.change.path.to_string_lossy();
        json!({"path": path, "change": self.verb, "added": added, "removed": removed, "patch": patch})
    }
}

impl Args {
    pub fn run(self, board: &Board) -> Result<u8> {
        // A removed task's attempts are still there.
        let id = if board.logs(&self.id).exists() {
            self.id
        } else {
            board.require(&self.id)?.id
        };
        let latest = board.changes(&id)?.pop();
        let files = latest.iter().flat_map(|(_, changes)| {
            changes
                .files()
                .into_iter()
                .map(|(verb, change)| FileDiff::of(changes, verb, change))
        });
        let files: Vec<FileDiff> = files.collect();
        if self.json {
            let files: Vec<Value> = files.iter().map(|file| file.json(!self.stat)).collect();
            let attempt = latest
                .as_ref()
                .map(|(attempt, _)| board.project().relative(attempt));
            screen::print_json(
                &json!({"attempt": attempt, "stage": latest.as_ref().map(|(_, changes)| changes.stage), "files": files}),
            );
            return Ok(exit::OK);
        }
        let Some((attempt, changes)) = latest.as_ref().filter(|_| !files.is_empty()) else {
            note!("{id} has changed no file in a private view; only there are changes recorded");
            return Ok(exit::OK);
        };
        let current = board.get(&id)?.and_then(|task| task.progress.meta.folder);
        if current.is_some_and(|current| board.project().path(current) != *attempt) {
            note!("these are an earlier attempt's changes; the latest has none so far");
        }
        match changes.stage {
            Stage::Aside if changes.kept_files().exists() => {
                note!(
                    "these changes did not land; the new files are in {}",
                    board.project().relative(&changes.kept_files())
                );
            }
            Stage::Aside => note!("these changes did not land"),
            Stage::Undoing | Stage::Undone => note!("these changes were undone"),
            _ => {}
        }
        for warning in changes
            .warnings
            .iter()
            .filter(|_| changes.stage == Stage::Aside)
        {
            note!("{warning}");
        }
        if self.stat {
            let rows: Vec<_> = files
                .iter()
                .map(|file| vec![file.verb.to_owned(), file.name(), file.size()])
                .collect();
            say!("{}", screen::align(&rows, 3).join("\n"));
        } else {
            for file in &files {
                text::print(&file.patch());
            }
        }
        Ok(exit::OK)
    }
}
