//! What each request to the main conversation changed, and taking that back.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use landing::{Change, Changes, FileState, Finished, History, Landing, Stage};
use serde::{Deserialize, Serialize};
use subagent::Toolbox;
use system::{Project, Result, TaskId, files, invalid, locked, text};
use task_core::Outcome;
use teammate::TableWriter;

use crate::fanouts;

/// A line of a conversation's journal.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Entry {
    /// A request, with the place that the list of landings had reached.
    Request(u64),
    /// A subagent's attempt, with its task if that fills a column.
    Subagent {
        folder: String,
        column: Option<TaskId>,
    },
}

/// One landing of a request.
struct Landed {
    attempt: PathBuf,
    changes: Changes,
    column: Option<TaskId>,
}

pub struct Journal {
    project: Project,
    /// The conversation's.
    name: String,
    /// Two subagents' lines must not be mixed.
    writing: Mutex<()>,
}

impl Journal {
    pub fn new(project: &Project, name: &str) -> Self {
        Self {
            project: project.clone(),
            name: name.to_owned(),
            writing: Mutex::default(),
        }
    }

    fn folder(&self) -> PathBuf {
        self.project.runs().join("main").join(&self.name)
    }

    fn path(&self) -> PathBuf {
        self.folder().join("journal.jsonl")
    }

    fn add(&self, entry: &Entry) -> Result<()> {
        let _turn = locked(&self.writing);
        files::retry_if_disk_full(|| files::append_to(&self.path(), entry))
    }

    pub(super) fn note_request(&self) -> Result<()> {
        self.add(&Entry::Request(History::position(&self.project)))
    }

    pub(super) fn note_subagent(&self, folder: &str, column: Option<&TaskId>) -> Result<()> {
        self.add(&Entry::Subagent {
            folder: folder.to_owned(),
            column: column.cloned(),
        })
    }

    /// Writes a file for the conversation. Inside the project it lands, so that it can be taken
    /// back.
    pub fn write(&self, real: &Path, bytes: &[u8]) -> Result<()> {
        let Ok(name) = real.strip_prefix(self.project.root()) else {
            return files::replace(real, bytes);
        };
        let attempt = self
            .folder()
            .join(Toolbox::CALLS)
            .join(files::unique_name());
        let layer = attempt.join("layer");
        files::replace(&layer.join(name), bytes)?;
        let _ = real
            .metadata()
            .and_then(|about| std::fs::set_permissions(layer.join(name), about.permissions()));
        real.parent().map_or(Ok(()), files::make_folder)?;
        let landing = Landing::take(&self.project)?;
        let change = Change::new(name, FileState::of(real), FileState::of(&layer.join(name)));
        let mut changes = Changes::new(&attempt, vec![change]);
        let landed = landing.land(
            &mut changes,
            &layer,
            Finished::new(Outcome::default(), None),
        )?;
        files::remove_tree(&layer)?;
        landed
            .map(drop)
            .map_err(|_| invalid!("{} could not be replaced; try again", name.display()))
    }

    /// For each request, its landings that still stand, oldest first.
    fn requests(&self) -> Result<Vec<Vec<Landed>>> {
        let entries: Vec<Entry> = files::lines(&self.path())?.collect();
        let starts: Vec<u64> = entries
            .iter()
            .filter_map(|entry| match entry {
                Entry::Request(start) => Some(*start),
                Entry::Subagent { .. } => None,
            })
            .collect();
        let mut requests = Vec::from_iter(starts.iter().map(|_| Vec::new()));
        let Some(first) = starts.first() else {
            return Ok(requests);
        };
        let calls = self.folder().join(Toolbox::CALLS);
        for (name, end) in History::attempts_since(&self.project, *first)? {
            let attempt = self.project.path(&name);
            let by_subagent = entries.iter().find_map(|entry| match entry {
                Entry::Subagent { folder, column } if *folder == name => Some(column.clone()),
                _ => None,
            });
            let Some(column) = by_subagent.or(attempt.starts_with(&calls).then_some(None)) else {
                continue;
            };
            let stands =
                |changes: &Changes| matches!(changes.stage, Stage::Landed | Stage::Undoing);
            if let Some(changes) = Changes::load(&attempt)?.filter(stands) {
                requests[starts.partition_point(|start| *start < end) - 1].push(Landed {
                    attempt,
                    changes,
                    column,
                });
            }
        }
        Ok(requests)
    }

    /// What the latest request changed and the id by which that is undone, if it changed any file.
    pub fn latest(&self) -> Result<Option<(String, String)>> {
        let requests = self.requests()?;
        let names: BTreeSet<&Path> = requests
            .last()
            .into_iter()
            .flatten()
            .flat_map(|landed| landed.changes.files())
            .map(|(_, change)| &*change.path)
            .collect();
        let listed = text::list_first(
            names.iter().map(|name| text::line(&name.to_string_lossy())),
            5,
        );
        Ok((!names.is_empty()).then(|| (listed, format!("{}.{}", self.name, requests.len()))))
    }

    /// Takes back a request by its number, or else the latest that changed anything. It returns a
    /// line for each file. The inner error says what is in the way.
    pub fn undo(&self, number: Option<usize>) -> Result<Result<Vec<String>, String>> {
        let mut requests = self.requests()?.into_iter();
        let landings = match number {
            Some(number) => number.checked_sub(1).and_then(|at| requests.nth(at)),
            None => requests.rfind(|landings| !landings.is_empty()),
        };
        let landings = landings
            .filter(|landings| !landings.is_empty())
            .ok_or_else(|| invalid!("there is no change to take back"))?;
        let mut lines = Vec::new();
        for Landed {
            attempt, column, ..
        } in landings.into_iter().rev()
        {
            match self.undo_one(&attempt, column.as_ref())? {
                Ok(changes) => lines.extend(
                    undone_lines(&changes)
                        .into_iter()
                        .chain(changes.warnings.clone()),
                ),
                Err(paths) => {
                    let what = if lines.is_empty() {
                        "nothing was undone"
                    } else {
                        "the rest was not undone"
                    };
                    lines.push(format!(
                        "{what}, since {} changed afterwards",
                        text::list_first(paths, 10)
                    ));
                    return Ok(Err(lines.join("\n")));
                }
            }
        }
        Ok(Ok(lines))
    }

    fn undo_one(
        &self,
        attempt: &Path,
        column: Option<&TaskId>,
    ) -> Result<Result<Changes, Vec<String>>> {
        if let Some(id) = column {
            let board = fanouts::board(&self.project, &self.name)?;
            let folder = board.get(id)?.and_then(|task| task.progress.meta.folder);
            // A later subagent may have taken its column.
            if folder.is_some_and(|folder| self.project.path(folder) == attempt) {
                let undone = board.undo(id)?;
                TableWriter::new(&board).write()?;
                return Ok(undone.map(|(_, changes)| changes));
            }
        }
        Landing::take(&self.project)?.undo(attempt)
    }
}

pub fn undone_lines(changes: &Changes) -> Vec<String> {
    let line = |(_, change): (_, &Change)| {
        let verb = if change.old.is_some() {
            "restored"
        } else {
            "removed"
        };
        format!("{verb} {}", text::line(&change.path.to_string_lossy()))
    };
    changes.files().into_iter().map(line).collect()
}
