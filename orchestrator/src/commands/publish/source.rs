//! One reading of a board, from which any number of tables and figures are made.

use std::collections::HashMap;
use std::path::Path;

use board_core::Board;
use paper::tables::entries::{Entry, Results};
use system::path::normalised;
use system::{Result, TaskId, invalid, note, text};
use task_core::{Table, Task};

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
        Ok(Self {
            tables: Table::all(&tasks),
            stale: board_core::stale(board.project(), &tasks, false),
            tasks,
            board,
        })
    }

    /// The board if it has this table, or else the latest fan-out or conversation that has.
    pub fn holding(board: Board, table: &str) -> Result<Self> {
        let main = Self::read(board)?;
        let project = main.board.project();
        if main.find(table).is_err() {
            for id in fanouts::ids(project)?.into_iter().take(MOST_FANOUTS) {
                let other = Self::read(Board::open_private(
                    project,
                    &fanouts::folder(project, &id),
                )?)?;
                if other.find(table).is_ok() {
                    note!("{table} is not on the board, so it is taken from the fan-out {id}");
                    return Ok(other);
                }
            }
        }
        Ok(main)
    }

    /// For a command, whose user may have chosen a fan-out.
    pub fn chosen(app: &App, choice: &BoardChoice, table: &str) -> Result<Self> {
        let board = app.board(choice)?;
        if choice.fanout.is_some() {
            Self::read(board)
        } else {
            Self::holding(board, table)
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

pub fn warn_of_gaps(results: &Results) {
    for gap in gaps(results) {
        note!("warning: {gap}");
    }
}
