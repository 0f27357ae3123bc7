//! One reading of a board, from which any number of tables and figures are made.

use std::collections::HashMap;
use std::path::Path;

use board_core::{Board, Table};
use task_core::{Result, Task, TaskId, invalid, note};

use crate::tables::results::{Entry, Results};
use crate::{blank_columns, screen};

pub struct Source {
    pub board: Board,
    pub tasks: Vec<Task>,
    pub tables: Vec<Table>,
    pub stale: HashMap<TaskId, Vec<String>>,
}

impl Source {
    pub fn read(board: Board) -> Result<Self> {
        let board_core::Scan { mut tasks, problems } = board.scan()?;
        tasks.extend(board.last_known(&problems));
        Ok(Self { tables: Table::all(&tasks), stale: board_core::stale(board.project(), &tasks, false), tasks, board })
    }

    pub fn has(&self, path: &str) -> bool {
        self.tables.iter().any(|table| table.path == path)
    }

    /// The table at a path from the project's root or from here, or else the only one with that file name.
    pub fn find(&self, path: &str) -> Result<Results<'_>> {
        let (key, here) = (Task::table_key(path), std::path::absolute(path).unwrap_or_default());
        let exact =
            self.tables.iter().find(|table| table.path == key || self.board.project().path(&table.path) == here);
        let named: Vec<&Table> = self.tables.iter().filter(|table| Path::new(&table.path).ends_with(&key)).collect();
        let Some(table) = exact.or(named.first().copied().filter(|_| named.len() == 1)) else {
            let known = screen::list_first(self.tables.iter().map(|table| &table.path), 10);
            let known = if known.is_empty() { "none" } else { &known };
            return Err(invalid!(
                "no task has the table {key} (tables here: {known}); for a fan-out's table, add --fanout last"
            ));
        };
        Ok(Results::new(table, &self.tasks, |id| self.stale.contains_key(id)))
    }
}

pub fn warn_of_gaps(results: &Results) {
    for warning in blank_columns::warnings(results.present().map(|entry| entry.task)) {
        note!("warning: {warning}");
    }
    for (what, ids) in
        [("not done", results.ids(|entry: &Entry| !entry.is_done())), ("stale", results.ids(|entry| entry.is_stale))]
    {
        if !ids.is_empty() {
            note!("warning: {what}: {ids}");
        }
    }
}
