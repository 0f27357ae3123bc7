//! Adding tasks: what a batch would change, and whether that is allowed.

use std::borrow::Cow;
use std::cell::LazyCell;
use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use system::{Glob, Project, Result, TaskId, files, invalid, text};
use task_core::{ResultSchema, State, Task};

use crate::schedule::order;
use crate::store::batch::Batch;
use crate::store::board::Board;

/// As many as a spreadsheet has. Every empty place costs memory whenever the table is written.
const MAX_EMPTY_COLUMNS: usize = 16_384;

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
        self.apply(tasks, how, None)
    }

    /// Adds and updates as [`add`](Self::add) does. In the same batch, it puts the tasks in this
    /// order and takes `removed` off the board.
    pub fn sync(&self, tasks: &[Task], removed: &[Task], dry_run: bool) -> Result<Vec<Added>> {
        self.apply(
            tasks,
            Adding {
                update: true,
                dry_run,
                allow_cycles: false,
            },
            Some(removed),
        )
    }

    fn apply(&self, tasks: &[Task], how: Adding, removed: Option<&[Task]>) -> Result<Vec<Added>> {
        let _turn = if how.dry_run {
            None
        } else {
            self.create()?;
            Some(self.take_turn()?)
        };
        let tasks = &self.respell(tasks, removed.unwrap_or_default());
        let mut verdicts = self.compare(tasks, how.update)?;
        let orders = self.orders(tasks, &mut verdicts, removed.is_some())?;
        let removed = removed.unwrap_or_default();
        let with = |wanted: Added| {
            orders
                .iter()
                .copied()
                .zip(tasks.iter().map(|task| &**task))
                .zip(&verdicts)
                .filter(|(_, verdict)| **verdict == wanted)
                .map(|(task, _)| task)
                .collect::<Vec<_>>()
        };
        let new = with(Added::New);
        let changed = with(Added::Updated);
        let changing: Vec<&Task> = new.iter().chain(&changed).map(|(_, task)| *task).collect();
        for task in &changing {
            ResultSchema::of(&self.project, task)
                .map_err(|error| invalid!("{}: {error}", task.id))?;
        }
        let sequence = self.order(&changing, how.allow_cycles)?;
        let places = self.check_places(&changing, removed)?;
        self.check_answers(&changing)?;
        self.check_unneeded(tasks, removed)?;
        if how.dry_run {
            return Ok(verdicts);
        }
        for (marker, id) in places {
            files::write(&marker, id.as_str().as_bytes())?;
        }
        let new = sequence
            .into_iter()
            .filter_map(|at| new.get(at).copied())
            .collect();
        self.write_batch(&Batch {
            new,
            changed,
            removed,
        })?;
        Ok(verdicts)
    }

    /// Each task's `order`, or 0 for one that stays. With `may_move`, a task that moves counts as
    /// updated.
    fn orders(
        &self,
        tasks: &[Cow<Task>],
        verdicts: &mut [Added],
        may_move: bool,
    ) -> Result<Vec<i64>> {
        let now = Timestamp::now().as_microsecond();
        if !may_move {
            return Ok((now..)
                .zip(verdicts)
                .map(|(order, verdict)| if *verdict == Added::New { order } else { 0 })
                .collect());
        }
        let stored: Vec<Option<i64>> = tasks
            .iter()
            .map(|task| Ok(self.get(&task.id)?.map(|old| old.progress.meta.order)))
            .collect::<Result<_>>()?;
        let orders = ascending(&stored, now);
        for ((verdict, stored), order) in verdicts.iter_mut().zip(stored).zip(&orders) {
            if stored.is_some_and(|stored| stored != *order) {
                *verdict = Added::Updated;
            }
        }
        Ok(orders)
    }

    fn check_answers(&self, batch: &[&Task]) -> Result<()> {
        let mut seen = HashSet::new();
        for (task, id) in batch
            .iter()
            .flat_map(|task| task.answers_used().into_iter().map(move |id| (task, id)))
        {
            let given = || {
                batch
                    .iter()
                    .find(|other| other.id.key() == id.key())
                    .map(|other| other.is_decision())
            };
            if seen.insert(id.key())
                && given().or_else(|| Some(self.get(&id).ok()??.is_decision())) == Some(false)
            {
                return Err(invalid!(
                    "{} has {{{{answer:{id}}}}}, but {id} is no decision: its pool is not `user`",
                    task.id
                ));
            }
        }
        Ok(())
    }

    /// Refuses to remove a task that a remaining one waits for.
    fn check_unneeded(&self, given: &[Cow<Task>], removed: &[Task]) -> Result<()> {
        if removed.is_empty() {
            return Ok(());
        }
        let leaving: HashSet<&TaskId> = removed.iter().map(|task| &task.id).collect();
        let reworded: HashSet<&TaskId> = given.iter().map(|task| &task.id).collect();
        let stored = self.scan()?.tasks;
        let others = stored
            .iter()
            .filter(|task| !leaving.contains(&task.id) && !reworded.contains(&task.id));
        for task in given.iter().map(|task| &**task).chain(others) {
            if let Some(id) = task.spec.blocked_by.iter().find(|id| leaving.contains(id)) {
                return Err(invalid!(
                    "{id} would be removed, but {} waits for it; nothing was changed",
                    task.id
                ));
            }
        }
        Ok(())
    }

    /// A sentence for the fields that these tasks have on the board, and would lose in an update.
    pub fn dropped_fields(&self, tasks: &[Task]) -> Option<String> {
        let lost = |task: &Task| {
            let old = self.get(&task.id).ok()??.spec;
            let kept: Vec<&str> = task.spec.values().map(|(field, _)| field.name).collect();
            let lost = text::join(
                old.values()
                    .map(|(field, _)| field.name)
                    .filter(|name| !kept.contains(name)),
                ", ",
            );
            (!lost.is_empty()).then(|| format!("{} ({lost})", task.id))
        };
        let all = text::list_first(tasks.iter().filter_map(lost), 10);
        (!all.is_empty()).then(|| format!("the update drops fields from {all}"))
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

    /// Gives each dependency the case of the task that it means, each glob among them the other
    /// tasks that it matches, and each table in the project its relative path.
    pub fn respell<'a>(&self, tasks: &'a [Task], removed: &[Task]) -> Vec<Cow<'a, Task>> {
        let mut known: HashMap<_, _> = tasks
            .iter()
            .map(|task| (task.id.key(), Some(task.id.clone())))
            .collect();
        let mut meant = |id: &TaskId| {
            let found = known
                .entry(id.key())
                .or_insert_with(|| Some(self.get(id).ok()??.id));
            found.as_ref().unwrap_or(id).clone()
        };
        let all = LazyCell::new(|| {
            let stored = self.list().map(|listing| listing.tasks).unwrap_or_default();
            BTreeSet::from_iter(
                stored
                    .into_iter()
                    .map(|(_, id)| id)
                    .filter(|id| !removed.iter().any(|task| task.id == *id))
                    .chain(tasks.iter().map(|task| task.id.clone())),
            )
        });
        let matching = |pattern: &TaskId, own: &TaskId| {
            let glob =
                Glob::is_pattern(pattern.as_str()).then(|| Glob::new(pattern.as_str()).ok())??;
            let others = all
                .iter()
                .filter(|id| *id != own && glob.matches(id.as_str()));
            Some(Vec::from_iter(others.cloned()))
                .filter(|ids| !ids.is_empty() && !all.contains(pattern))
        };
        let respell = |given: &'a Task| {
            let named = |id| matching(id, &given.id).unwrap_or_else(|| vec![meant(id)]);
            let blocked_by: Vec<TaskId> = given.spec.blocked_by.iter().flat_map(named).collect();
            let table = given
                .spec
                .table
                .as_ref()
                .map(|table| self.project.relative(table.as_ref()));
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
        let mut keys = HashSet::new();
        let mut verdicts = Vec::new();
        let mut changed = Vec::new();
        for task in tasks {
            let id = &task.id;
            if !keys.insert(id.key()) {
                return Err(invalid!(
                    "the id {id} is given twice (ids ignore case); give each task its own"
                ));
            }
            verdicts.push(match self.get(id)? {
                None => Added::New,
                Some(old) if old.id != *id => {
                    return Err(invalid!(
                        "the id {id} is taken by {} (ids ignore case); choose another",
                        old.id
                    ));
                }
                Some(old) if old.spec == task.spec => Added::Unchanged,
                Some(old) if update && self.is_running(&old) => {
                    return Err(invalid!(
                        "{id} has changed, but it is running; wait for it or cancel it first"
                    ));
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
        let list = text::clip(&changed.join(", "), 600).into_owned();
        Err(invalid!(
            "already on the board, but changed: {list}; nothing was added. Use --update to apply, \
             or new ids"
        ))
    }

    /// Reads from the board only what the batch waits for, so adding does not slow down as the
    /// board grows.
    fn order(&self, batch: &[&Task], allow_cycles: bool) -> Result<Vec<usize>> {
        let mut nodes: Vec<_> = batch
            .iter()
            .map(|task| (task.id.clone(), task.spec.blocked_by.clone()))
            .collect();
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
        let order = order::topological(&edges, |at| {
            batch.get(at).map(|task| Reverse(task.spec.priority))
        });
        let (cycles, held_by) = order::cycles(&edges, &order);
        match cycles.first().filter(|_| !allow_cycles) {
            None => Ok(order
                .into_iter()
                .chain((0..nodes.len()).filter(|at| held_by[*at].is_some()))
                .collect()),
            Some(cycle) => {
                let path = order::path(cycle, |at| &nodes[at].0);
                Err(invalid!(
                    "`blocked_by` forms a cycle: {path}; nothing was added. Remove one of those \
                     links"
                ))
            }
        }
    }

    /// A file in `.places/` names the task that last took each table's column; it is a hint,
    /// checked before use.
    fn check_places<'a>(
        &self,
        batch: &[&'a Task],
        removed: &[Task],
    ) -> Result<HashMap<PathBuf, &'a TaskId>> {
        if let Some((column, task)) = batch
            .iter()
            .filter_map(|task| Some((task.spec.column?, task)))
            .max_by_key(|it| it.0)
            && let Some(needed) = (column as usize).checked_sub(MAX_EMPTY_COLUMNS + batch.len())
            && files::list(&self.folder.join(".log"))?.take(needed).count() < needed
        {
            return Err(invalid!(
                "{} has `column` {column}, which would leave over {MAX_EMPTY_COLUMNS} columns of \
                 its table empty; count from 1, or rename the column if it is your own",
                task.id
            ));
        }
        let mut places = HashMap::new();
        let moving: HashSet<&TaskId> = batch
            .iter()
            .copied()
            .chain(removed)
            .map(|task| &task.id)
            .collect();
        for (task, table) in batch
            .iter()
            .flat_map(|task| task.tables().into_iter().map(move |table| (task, table)))
        {
            check_table_path(&self.project, &table)
                .map_err(|error| invalid!("{}: {error}", task.id))?;
            let Some(column) = task.spec.column else {
                continue;
            };
            let marker = self
                .folder
                .join(format!(".places/{}-{column}", files::digest(&table)));
            let earlier = fs::read_to_string(&marker)
                .ok()
                .and_then(|id| self.get(&id.parse().ok()?).ok()?);
            let is_there =
                |other: &Task| other.spec.column == Some(column) && other.tables().contains(&table);
            let earlier = earlier
                .filter(|other| !moving.contains(&other.id) && is_there(other))
                .map(|other| other.id);
            if let Some(other) = places.insert(marker, &task.id).cloned().or(earlier) {
                return Err(invalid!(
                    "{other} and {} both take column {column} of {table}; move one of them",
                    task.id
                ));
            }
        }
        Ok(places)
    }
}

/// Rising orders for tasks that have these now. Those that already rise are kept, since a running
/// task cannot move.
fn ascending(stored: &[Option<i64>], now: i64) -> Vec<i64> {
    let first = (0..)
        .zip(stored)
        .find_map(|(before, order)| Some((*order)? - before));
    let mut next = first.unwrap_or(now);
    let place = |stored: &Option<i64>| {
        let order = stored.unwrap_or(next).max(next);
        next = order + 1;
        order
    };
    stored.iter().map(place).collect()
}

fn differences(old: &Task, new: &Task) -> String {
    let old = serde_json::json!(old.spec);
    let new = serde_json::json!(new.spec);
    let changed: std::collections::BTreeSet<_> = [&old, &new]
        .into_iter()
        .filter_map(|spec| spec.as_object())
        .flat_map(|fields| fields.keys())
        .filter(|key| old[key] != new[key])
        .collect();
    text::join(changed, ", ")
}

pub(crate) fn check_table_path(project: &Project, table: &str) -> Result<()> {
    let path = project.path(table);
    if Path::new(table).file_name().is_none() || path.is_dir() || project.is_protected(&path) {
        return Err(invalid!(
            "the table {table:?} is a folder, or one of Dawnboard's own files; name a CSV file"
        ));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_added_at_either_end_or_removed_move_no_other() {
        assert_eq!(
            ascending(&[None, Some(10), Some(12), None], 99),
            [9, 10, 12, 13]
        );
        assert_eq!(
            ascending(&[Some(11), Some(10), None, Some(12)], 99),
            [11, 12, 13, 14]
        );
        assert_eq!(ascending(&[None, None], 99), [99, 100]);
    }
}
