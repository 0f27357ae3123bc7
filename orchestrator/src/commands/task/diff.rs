//! `task diff`: what tasks' attempts changed in their private views.

use std::path::PathBuf;

use board_core::Board;
use landing::{Changes, Stage};
use serde_json::{Value, json};
use system::{Result, TaskId, exit, note, say, text};

use super::logs::id_of_attempts;
use crate::status::file_diff::FileDiff;
use crate::{review, screen};

/// Show the files that tasks changed, deletions first, whether or not they landed
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  orchestrator task diff A4 --stat\n  orchestrator task diff | less"
)]
pub struct Args {
    /// The tasks [default: all that wait for review]
    #[arg(value_name = "ID")]
    ids: Vec<TaskId>,
    /// One line for each file
    #[arg(long)]
    stat: bool,
    /// Print JSON: an object for one ID, and otherwise an array
    #[arg(long)]
    json: bool,
}

/// A task's latest changes, with their attempt's folder.
struct Latest {
    id: TaskId,
    found: Option<(PathBuf, Changes)>,
    is_earlier: bool,
}

impl Latest {
    fn of(board: &Board, id: &TaskId) -> Result<Self> {
        let id = id_of_attempts(board, id)?;
        let task = board.get(&id)?;
        let project = board.project();
        let current = task
            .as_ref()
            .and_then(|task| Some(project.path(task.progress.meta.folder.as_ref()?)));
        let proposed = task.map_or(Ok(None), |task| Changes::proposed_by(project, &task))?;
        let found = current.clone().zip(proposed).or(board.changes(&id)?.pop());
        let is_earlier = current
            .zip(found.as_ref())
            .is_some_and(|(current, (attempt, _))| current != *attempt);
        Ok(Self {
            id,
            found,
            is_earlier,
        })
    }

    fn files(&self) -> Vec<FileDiff<'_>> {
        self.found
            .iter()
            .flat_map(|(_, changes)| FileDiff::all(changes))
            .collect()
    }

    fn json(&self, board: &Board, with_patches: bool) -> Value {
        let files = Vec::from_iter(self.files().iter().map(|file| file.json(with_patches)));
        let attempt = self
            .found
            .as_ref()
            .map(|(attempt, _)| board.project().relative(attempt));
        let stage = self.found.as_ref().map(|(_, changes)| changes.stage);
        json!({"id": self.id, "attempt": attempt, "stage": stage, "files": files})
    }

    fn print(&self, board: &Board, is_stat: bool) {
        let files = self.files();
        let Some((_, changes)) = self.found.as_ref().filter(|_| !files.is_empty()) else {
            return note!(
                "{} has changed no file in a private view; only there are changes recorded",
                self.id
            );
        };
        if self.is_earlier {
            note!("these are an earlier attempt's changes; the latest has none so far");
        }
        match changes.stage {
            Stage::Aside if changes.kept_files().exists() => {
                let kept = board.project().relative(&changes.kept_files());
                note!("these changes did not land; the new files are in {kept}");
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
        if is_stat {
            let row = |file: &FileDiff| vec![file.verb.to_owned(), file.name(), file.size()];
            say!(
                "{}",
                screen::align(&Vec::from_iter(files.iter().map(row)), 3).join("\n")
            );
        } else {
            files.iter().for_each(|file| text::print(&file.patch()));
        }
    }
}

impl Args {
    pub fn run(self, board: &Board) -> Result<u8> {
        let ids = if self.ids.is_empty() {
            review::waiting(board)?
        } else {
            self.ids.clone()
        };
        let all: Vec<Latest> = ids
            .iter()
            .map(|id| Latest::of(board, id))
            .collect::<Result<_>>()?;
        match &all[..] {
            [one] if self.ids.len() == 1 && self.json => {
                screen::print_json(&one.json(board, !self.stat))
            }
            [one] if self.ids.len() == 1 => one.print(board, self.stat),
            _ if self.json => screen::print_json(&Vec::from_iter(
                all.iter().map(|it| it.json(board, !self.stat)),
            )),
            [] => note!("no task waits for review; name a task to see what it changed"),
            several => {
                for one in several {
                    let summary = board.get(&one.id)?.and_then(|task| task.progress.summary);
                    say!(
                        "=== {}: {}",
                        one.id,
                        screen::fit(&summary.unwrap_or_default(), 200)
                    );
                    one.print(board, self.stat);
                }
            }
        }
        Ok(exit::OK)
    }
}
