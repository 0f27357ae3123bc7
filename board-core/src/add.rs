//! Adding tasks: what a batch would change, and whether that is allowed.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use task_core::{Project, Result, State, Task, TaskId, files, invalid};

use crate::board::Board;
use crate::order;

#[derive(Clone, Copy, Debug, Default)]
pub struct Adding {
    /// Apply a changed task, where otherwise it would refuse the batch.
    pub update: bool,
    pub dry_run: bool,
    /// Take tasks that form a cycle, and leave them to be reported as a deadlock.
    pub allow_cycles: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Added {
    New,
    Unchanged,
    Updated,
}

impl Board {
    /// Says for each task what happened to it. When this returns, the tasks survive a power cut.
    pub fn add(&self, tasks: &[Task], how: Adding) -> Result<Vec<Added>> {
        let _turn = if how.dry_run {
            None
        } else {
            self.create()?;
            Some(self.take_turn()?)
        };
        let tasks = &self.respell(tasks);
        let verdicts = self.compare(tasks, how.update)?;
        let with =
            |wanted: Added| tasks.iter().zip(&verdicts).filter(move |(_, v)| **v == wanted).map(|(task, _)| &**task);
        let changing: Vec<&Task> = with(Added::New).chain(with(Added::Updated)).collect();
        let order = self.order(&changing, how.allow_cycles)?;
        let places = self.check_places(&changing)?;
        if how.dry_run {
            return Ok(verdicts);
        }
        for (marker, id) in places {
            files::write(&marker, id.as_str().as_bytes())?;
        }
        let (new, changed) = changing.split_at(with(Added::New).count());
        let new: Vec<_> = order.into_iter().filter_map(|at| Some((at, *new.get(at)?))).collect();
        self.write_batch(&new, changed)?;
        Ok(verdicts)
    }

    /// The ids that these tasks wait for, and that are neither among them nor on the board.
    pub fn missing_dependencies<'a>(&self, tasks: &'a [Task]) -> Vec<&'a TaskId> {
        let mut seen: HashSet<String> = tasks.iter().map(|task| task.id.key()).collect();
        tasks
            .iter()
            .flat_map(|task| &task.spec.blocked_by)
            .filter(|id| seen.insert(id.key()) && matches!(self.get(id), Ok(None)))
            .collect()
    }

    /// Gives each dependency the case of the task that it means, and each table in the project its relative path.
    fn respell<'a>(&self, tasks: &'a [Task]) -> Vec<Cow<'a, Task>> {
        let mut known: HashMap<_, _> = tasks.iter().map(|task| (task.id.key(), Some(task.id.clone()))).collect();
        let mut meant = |id: &TaskId| {
            let found = known.entry(id.key()).or_insert_with(|| Some(self.get(id).ok()??.id));
            found.as_ref().unwrap_or(id).clone()
        };
        let respell = |given: &'a Task| {
            let blocked_by: Vec<TaskId> = given.spec.blocked_by.iter().map(&mut meant).collect();
            let table = given.spec.table.as_ref().map(|table| self.project.relative(table.as_ref()));
            let mut task = Cow::Borrowed(given);
            if (&blocked_by, &table) != (&given.spec.blocked_by, &given.spec.table) {
                let spec = &mut task.to_mut().spec;
                (spec.blocked_by, spec.table) = (blocked_by, table);
            }
            task
        };
        tasks.iter().map(respell).collect()
    }

    fn compare(&self, tasks: &[Cow<Task>], update: bool) -> Result<Vec<Added>> {
        let (mut keys, mut verdicts, mut changed) = (HashSet::new(), Vec::new(), Vec::new());
        for task in tasks {
            let id = &task.id;
            if !keys.insert(id.key()) {
                return Err(invalid!("the id {id} is given twice (ids ignore case); give each task its own"));
            }
            verdicts.push(match self.get(id)? {
                None => Added::New,
                Some(old) if old.id != *id => {
                    return Err(invalid!("the id {id} is taken by {} (ids ignore case); choose another", old.id));
                }
                Some(old) if old.spec == task.spec => Added::Unchanged,
                Some(old) if update && old.progress.state == State::InProgress => {
                    return Err(invalid!("{id} has changed, but it is running; wait for it or cancel it first"));
                }
                Some(old) => {
                    changed.push(format!("{id} ({})", differences(&old, task)));
                    Added::Updated
                }
            });
        }
        if changed.is_empty() || update {
            return Ok(verdicts);
        }
        let list = task_core::text::clip(&changed.join(", "), 600).into_owned();
        Err(invalid!("already on the board, but changed: {list}; nothing was added. Use --update to apply, or new ids"))
    }

    /// Reads from the board only what the batch waits for, so adding does not slow down as the board grows.
    fn order(&self, batch: &[&Task], allow_cycles: bool) -> Result<Vec<usize>> {
        let mut nodes: Vec<_> = batch.iter().map(|task| (task.id.clone(), task.spec.blocked_by.clone())).collect();
        let mut known: HashSet<TaskId> = nodes.iter().map(|(id, _)| id.clone()).collect();
        let mut unread: Vec<TaskId> = nodes.iter().flat_map(|(_, waits)| waits.clone()).collect();
        while let Some(id) = unread.pop() {
            if known.insert(id.clone())
                && !self.has(State::Done, &id)
                && let Ok(Some(stored)) = self.load(&id)
            {
                unread.extend(stored.task.spec.blocked_by.iter().cloned());
                nodes.push((id, stored.task.spec.blocked_by));
            }
        }
        let edges = order::edges(nodes.iter().map(|(id, waits)| (id, waits.as_slice())));
        let order = order::topological(&edges, |at| batch.get(at).map(|task| Reverse(task.spec.priority)));
        let (cycles, held_by) = order::cycles(&edges, &order);
        match cycles.first().filter(|_| !allow_cycles) {
            None => Ok(order.into_iter().chain((0..nodes.len()).filter(|at| held_by[*at].is_some())).collect()),
            Some(cycle) => {
                let path = order::path(cycle, |at| &nodes[at].0);
                Err(invalid!("`blocked_by` forms a cycle: {path}; nothing was added. Remove one of those links"))
            }
        }
    }

    /// A file in `.places/` names the task that last took each table's column; it is a hint, checked before use.
    fn check_places<'a>(&self, batch: &[&'a Task]) -> Result<HashMap<PathBuf, &'a TaskId>> {
        let (mut places, moving) = (HashMap::new(), batch.iter().map(|task| &task.id).collect::<HashSet<_>>());
        for (task, table) in batch.iter().flat_map(|task| task.tables().into_iter().map(move |table| (task, table))) {
            check_table_path(&self.project, &table).map_err(|error| invalid!("{}: {error}", task.id))?;
            let Some(column) = task.spec.column else { continue };
            let marker = self.folder.join(format!(".places/{}-{column}", files::digest(&table)));
            let earlier = fs::read_to_string(&marker).ok().and_then(|id| self.get(&id.parse().ok()?).ok()?);
            let is_there = |other: &Task| other.spec.column == Some(column) && other.tables().contains(&table);
            let earlier = earlier.filter(|other| !moving.contains(&other.id) && is_there(other)).map(|other| other.id);
            if let Some(other) = places.insert(marker, &task.id).cloned().or(earlier) {
                return Err(invalid!("{other} and {} both take column {column} of {table}; move one of them", task.id));
            }
        }
        Ok(places)
    }
}

fn differences(old: &Task, new: &Task) -> String {
    let (old, new) = (serde_json::json!(old.spec), serde_json::json!(new.spec));
    let keys = [&old, &new].into_iter().filter_map(|spec| spec.as_object()).flat_map(|fields| fields.keys());
    let changed: std::collections::BTreeSet<_> = keys.filter(|key| old[key] != new[key]).collect();
    task_core::text::join(changed, ", ")
}

pub(crate) fn check_table_path(project: &Project, table: &str) -> Result<()> {
    let path = project.path(table);
    let mut own = Project::PROTECTED_FOLDERS.into_iter().chain(Project::PROTECTED_FILES);
    if Path::new(table).file_name().is_none() || path.is_dir() || own.any(|name| path.starts_with(project.path(name))) {
        return Err(invalid!("the table {table:?} is a folder, or one of Dawnboard's own files; name a CSV file"));
    }
    Ok(())
}
