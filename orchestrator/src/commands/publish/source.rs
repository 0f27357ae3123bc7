//! One reading of a board, from which any number of tables and figures are made.

use std::collections::HashMap;
use std::path::Path;

use board_core::Board;
use paper::tables::entries::{Entry, Results};
use system::path::normalised;
use system::{Result, TaskId, invalid, note, text};
use task_core::{BlockedKind, State, Table, Task};

use crate::app::{App, BoardChoice};
use crate::fanouts;
use crate::warnings::blank_columns;

/// How far back a table is looked for.
const MOST_FANOUTS: usize = 50;

pub struct Source {
    pub board: Board,
    pub tasks: Vec<Task>,
    pub tables: Vec<Table>,
    pub stale: HashMap<TaskId, Vec<String>>,
}

impl Source {
    pub fn read(board: Board) -> Result<Self> {
        let board_core::Scan {
            mut tasks,
            problems,
        } = board.scan()?;
        tasks.extend(board.last_known(&problems));
        let stale = board.stale(&tasks);
        Ok(Self::of(board, tasks, stale))
    }

    fn of(board: Board, tasks: Vec<Task>, stale: HashMap<TaskId, Vec<String>>) -> Self {
        let mut tables = Table::all(&tasks);
        for table in &mut tables {
            table.mark_stale(|id| stale.contains_key(id));
        }
        Self {
            board,
            tasks,
            tables,
            stale,
        }
    }

    /// The same, where a task that is being run again, or has failed in that, has its last result
    /// and counts as stale.
    pub fn with_last_results(self) -> Self {
        let Self {
            board,
            mut tasks,
            mut stale,
            ..
        } = self;
        for task in &mut tasks {
            let progress = &task.progress;
            let is_rerun = progress.state != State::Done
                && progress.blocked_kind != Some(BlockedKind::Cancelled)
                && progress.meta.folder.is_some();
            if is_rerun && let Some(done) = board.last_done(&task.id) {
                let order = progress.meta.order;
                task.progress = done.progress;
                task.progress.meta.order = order;
                stale.insert(task.id.clone(), vec!["it is being run again".to_owned()]);
            }
        }
        Self::of(board, tasks, stale)
    }

    /// Whether it has the table, and no other board has filled that since.
    pub fn is_newest(&self, table: &str) -> bool {
        self.find(table)
            .is_ok_and(|results| self.board.newer_holder(results.table).is_none())
    }

    /// The board, unless a fan-out or a conversation has newer results for this table.
    pub fn holding(board: Board, table: &str) -> Result<Self> {
        let main = Self::read(board)?;
        let project = main.board.project();
        if !main.is_newest(table) {
            for id in fanouts::ids(project)?.into_iter().take(MOST_FANOUTS) {
                let other = Self::read(fanouts::board(project, &id)?)?;
                if other.is_newest(table)
                    || (other.find(table).is_ok() && main.find(table).is_err())
                {
                    let why = if main.find(table).is_ok() {
                        "is older on the board"
                    } else {
                        "is not on the board"
                    };
                    note!("{table} {why}, so it is taken from the fan-out {id}");
                    return Ok(other);
                }
            }
        }
        Ok(main)
    }

    /// For a command, whose user may have chosen a fan-out.
    pub fn chosen(app: &App, choice: &BoardChoice, sources: &[String]) -> Result<Self> {
        let board = app.board(choice)?;
        match sources {
            [table] if choice.fanout.is_none() => Self::holding(board, table),
            _ => Self::read(board),
        }
    }

    pub fn has(&self, path: &str) -> bool {
        self.tables.iter().any(|table| table.path == path)
    }

    /// The table at a path from the project's root or from here, or else the only one with that
    /// file name.
    pub fn find(&self, path: &str) -> Result<Results<'_>> {
        let key = normalised(path);
        let here = std::path::absolute(path).unwrap_or_default();
        let exact = self
            .tables
            .iter()
            .find(|table| table.path == key || self.board.project().path(&table.path) == here);
        let named: Vec<&Table> = self
            .tables
            .iter()
            .filter(|table| Path::new(&table.path).ends_with(&key))
            .collect();
        let Some(table) = exact.or(named.first().copied().filter(|_| named.len() == 1)) else {
            let known = text::list_first(self.tables.iter().map(|table| &table.path), 10);
            let known = if known.is_empty() { "none" } else { &known };
            return Err(invalid!(
                "no task has the table {key} (tables here: {known})"
            ));
        };
        Ok(Results::new(table, &self.tasks, |id| {
            self.stale.contains_key(id)
        }))
    }
}

/// What its reader should know of the columns that are blank, not done or stale.
pub fn gaps(results: &Results) -> Vec<String> {
    let kinds = [
        ("not done", results.ids(|entry: &Entry| !entry.is_done())),
        ("stale", results.ids(|entry| entry.is_stale)),
    ];
    let named = kinds
        .iter()
        .filter(|(_, ids)| !ids.is_empty())
        .map(|(what, ids)| format!("{what}: {ids}"));
    named
        .chain(blank_columns::warnings(
            results.present().map(|entry| entry.task),
        ))
        .collect()
}
