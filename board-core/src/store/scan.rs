//! Reading the whole board while others work on it.
//!
//! A listing is only a hint, since it can miss or double a file that is being renamed. So ids also
//! come from the histories, which never move, and anything odd is looked up again by name.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::panic::resume_unwind;

use serde::Serialize;
use system::{Result, TaskId, files};
use task_core::{State, Task};

use crate::store::board::Board;
use crate::store::locked_task::SET_ASIDE;
use crate::store::{board, history};

/// A file that is in the board's folder but is no usable task. It is reported and left alone.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Problem {
    pub file: String,
    pub detail: String,
    /// The task that cannot be read because of it.
    #[serde(skip)]
    pub id: Option<TaskId>,
}

pub struct Scan<T = Task> {
    /// In the order added.
    pub tasks: Vec<T>,
    pub problems: Vec<Problem>,
}

pub(crate) struct Listing {
    /// Each task's id, with the state that it was probably in.
    pub tasks: Vec<(State, TaskId)>,
    /// Files that are probably second copies.
    pub doubles: Vec<(State, TaskId)>,
    pub problems: Vec<Problem>,
}

impl Board {
    pub(crate) fn list(&self) -> Result<Listing> {
        let mut by_key: HashMap<String, (State, TaskId)> = HashMap::new();
        let mut doubles = Vec::new();
        let mut problems = Vec::new();
        for name in files::list(&self.folder)? {
            let Some(mut file) = board::split_name(&name) else {
                problems.extend(self.misnamed(&name));
                continue;
            };
            match by_key.entry(file.1.key()) {
                Entry::Vacant(place) => drop(place.insert(file)),
                Entry::Occupied(mut place) => {
                    let recorded = history::last_task(&self.history_path(&file.1));
                    let rank = |(state, id): &(State, TaskId)| {
                        board::authority(*state, id, recorded.as_ref())
                    };
                    if rank(&file) > rank(place.get()) {
                        std::mem::swap(&mut file, place.get_mut());
                    }
                    doubles.push(file);
                }
            }
        }
        let histories = self.folder.join(".log");
        let unlisted: Vec<_> = files::list(&histories)?
            .filter(|key| !by_key.contains_key(key))
            .collect();
        let unlisted = unlisted
            .into_iter()
            .filter_map(|key| history::last_task(&histories.join(key)))
            .filter_map(|task| Some((*self.locate(&task.id).first()?, task.id)));
        Ok(Listing {
            tasks: by_key.into_values().chain(unlisted).collect(),
            doubles,
            problems,
        })
    }

    /// Editors' swap and backup files are hidden or do not end in `.json`, so they pass unremarked.
    pub(crate) fn misnamed(&self, name: &str) -> Option<Problem> {
        let looks_meant =
            name.to_lowercase().ends_with(".json") && !name.starts_with(['.', '#', '~']);
        looks_meant
            .then(|| self.problem(name, "is no task's name; call it pending-<id>.json", None))
    }

    fn problem(&self, name: &str, detail: &str, id: Option<TaskId>) -> Problem {
        let file = self.project.relative(&self.folder.join(name));
        Problem {
            detail: format!("{file} {detail}"),
            file,
            id,
        }
    }

    pub(crate) fn unreadable(&self, id: &TaskId, error: &system::Error) -> Problem {
        let state = self.locate(id).first().copied().unwrap_or_default();
        Problem {
            file: self.project.relative(&self.path(state, id)),
            detail: error.to_string(),
            id: Some(id.clone()),
        }
    }

    pub fn scan(&self) -> Result<Scan> {
        self.scan_as(Some)
    }

    /// The tasks whose files cannot be read, as their histories last had them.
    pub fn last_known(&self, problems: &[Problem]) -> Vec<Task> {
        problems
            .iter()
            .filter_map(|problem| history::last_task(&self.history_path(problem.id.as_ref()?)))
            .collect()
    }

    /// Adds to a scan the dependencies that reached the board after its listing, so that none is
    /// wrongly missing.
    pub fn fetch_dependencies(&self, tasks: &mut Vec<Task>) {
        self.fetch_ancestors(tasks, |task| task.progress.state != State::Done);
    }

    /// Adds all that the chosen tasks wait for, however indirectly.
    pub(crate) fn fetch_ancestors(&self, tasks: &mut Vec<Task>, is_chosen: fn(&&Task) -> bool) {
        let mut unread: Vec<TaskId> = tasks
            .iter()
            .filter(is_chosen)
            .flat_map(|task| task.spec.blocked_by.clone())
            .collect();
        if unread.is_empty() {
            return;
        }
        let mut known: HashSet<TaskId> = tasks.iter().map(|task| task.id.clone()).collect();
        while let Some(id) = unread.pop() {
            if known.insert(id.clone())
                && let Ok(Some(stored)) = self.load(&id)
            {
                unread.extend(stored.task.spec.blocked_by.iter().cloned());
                tasks.push(stored.task);
            }
        }
    }

    /// Reads every task, on all cores, and keeps what `keep` makes of each.
    pub fn scan_as<T: Send>(&self, keep: impl Fn(Task) -> Option<T> + Sync) -> Result<Scan<T>> {
        // A reader may lack the right to write; the batch then waits for one who has it.
        let _ = self.finish_adding();
        let Listing {
            tasks,
            doubles,
            mut problems,
        } = self.list()?;
        let read_all = |share: &[(State, TaskId)]| {
            let mut kept = Vec::with_capacity(share.len());
            let mut problems = Vec::new();
            for (state, id) in share {
                match self.load_from(*state, id) {
                    Ok(None) => {}
                    Ok(Some(stored)) => {
                        let order = stored.task.progress.meta.order;
                        kept.extend(
                            keep(stored.task).map(|value| (order, id.clone(), Box::new(value))),
                        );
                    }
                    Err(error) => problems.push(self.unreadable(id, &error)),
                }
            }
            (kept, problems)
        };
        let cores = if tasks.len() < 500 {
            1
        } else {
            std::thread::available_parallelism().map_or(1, usize::from)
        };
        let mut shares = tasks.chunks(tasks.len().div_ceil(cores.min(8)).max(1));
        let mut kept = Vec::new();
        std::thread::scope(|scope| {
            let own = shares.next().unwrap_or_default();
            let helpers: Vec<_> = shares
                .map(|share| scope.spawn(move || read_all(share)))
                .collect();
            let joined = helpers
                .into_iter()
                .map(|helper| helper.join().unwrap_or_else(|panic| resume_unwind(panic)));
            for (more, troubles) in [read_all(own)].into_iter().chain(joined) {
                kept.extend(more);
                problems.extend(troubles);
            }
        });
        kept.sort_unstable_by(|a, b| (a.0, &a.1).cmp(&(b.0, &b.1)));

        for (state, id) in doubles {
            let has_twin =
                self.locate(&id).len() > 1 || !tasks.iter().any(|(_, listed)| *listed == id);
            if has_twin && self.has(state, &id) {
                problems.push(self.problem(
                    &board::file_name(state, &id),
                    "repeats another task's id; give it its own",
                    None,
                ));
            }
        }
        for name in files::list(&self.folder.join(SET_ASIDE))? {
            let detail = "is a second copy of a task, and was set aside; delete it once you have \
                          what you need";
            problems.push(self.problem(&format!("{SET_ASIDE}/{name}"), detail, None));
        }
        problems.sort_by(|a, b| a.file.cmp(&b.file));
        Ok(Scan {
            tasks: kept.into_iter().map(|(_, _, value)| *value).collect(),
            problems,
        })
    }
}
