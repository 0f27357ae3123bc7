//! The tables that a conversation's subagents fill. Their tasks go on a private board, as a
//! fan-out's do, so that `table`, `verify` and `export` work on them too.

use std::sync::Mutex;

use board_core::{Adding, Board, Claim};
use serde_json::json;
use system::{Lock, Project, Result, Tag, files, invalid, locked, text};
use task_core::{State, Table, Task};

use super::turns::Journal;
use crate::fanouts;

const OWNER: &str = "subagent";
/// With it, `fanout --resume` can run them again.
const LIST: &str = "tasks.jsonl";

pub struct Columns {
    project: Project,
    /// Among the fan-outs.
    id: String,
    /// Taken on the first use, since most conversations make no table.
    running: Mutex<Option<Lock>>,
}

impl Columns {
    pub fn new(project: &Project, id: &str) -> Self {
        Self {
            project: project.clone(),
            id: id.to_owned(),
            running: Mutex::default(),
        }
    }

    pub fn journal(&self) -> Journal {
        Journal::new(&self.project, &self.id)
    }

    pub fn board(&self) -> Result<Board> {
        fanouts::board(&self.project, &self.id)
    }

    /// The place that it asks for, else that of the task with its id or of a failed one with its
    /// title, else the next.
    fn place(task: &Task, has_id: bool, table: Option<&Table>, all: &[Task]) -> u32 {
        let columns = || {
            table
                .iter()
                .flat_map(|table| table.columns.iter().flatten())
        };
        let has_failed =
            |old: &Task| old.progress.state == State::Blocked && old.label() == task.label();
        let mut earlier = all
            .iter()
            .filter(|old| columns().any(|column| column.id == old.id));
        let same = earlier.find(|old| (has_id && old.id.key() == task.id.key()) || has_failed(old));
        let next = table.map_or(0, |table| table.columns.len() as u32) + 1;
        task.spec
            .column
            .or(same.and_then(|old| old.spec.column))
            .unwrap_or(next)
    }

    /// Adds the task in place of whichever had its column or its id, and claims it.
    pub(super) fn claim(&self, mut task: Task, has_id: bool, tag: Tag) -> Result<Claim> {
        let mut running = locked(&self.running);
        let board = self.board()?;
        let tables = task.tables();
        let main = Board::open(&self.project)?.scan_as(|other| {
            other
                .tables()
                .into_iter()
                .find(|table| tables.contains(table))
        })?;
        if let Some(table) = main.tasks.first() {
            return Err(invalid!(
                "tasks on the board fill {table}; use add_tasks for another column, or name a new \
                 table"
            ));
        }
        let all = board.scan()?.tasks;
        let table = Table::all(&all)
            .into_iter()
            .find(|table| tables.contains(&table.path));
        let column = Self::place(&task, has_id, table.as_ref(), &all);
        task.spec.column = Some(column);
        task.spec.max_attempts = Some(1);
        if !has_id {
            let name = tables
                .first()
                .map_or("", String::as_str)
                .trim_end_matches(".csv")
                .replace(['/', '.', ' '], "_");
            task.id = format!(
                "{}-{column}",
                &name[name.ceil_char_boundary(name.len().saturating_sub(100))..]
            )
            .parse()?;
        }
        let is_replaced = |old: &&Task| {
            old.id.key() == task.id.key()
                || (old.spec.column == Some(column)
                    && old.tables().iter().any(|table| tables.contains(table)))
        };
        let replaced: Vec<&Task> = all.iter().filter(is_replaced).collect();
        if let Some(old) = replaced.iter().find(|old| board.is_held(&old.id)) {
            return Err(invalid!(
                "{} is running with that id or column; give each subagent its own",
                old.id
            ));
        }
        let list = fanouts::folder(&self.project, &self.id).join(LIST);
        if running.is_none() {
            *running = Some(fanouts::begin(
                &self.project,
                &self.id,
                &self.project.relative(&list),
            )?);
        }
        for old in &replaced {
            board.mend(&old.id).and_then(|_| board.remove(&old.id))?;
        }
        board.add(std::slice::from_ref(&task), Adding::default())?;
        let line = |task: &Task| {
            let mut fields = json!(task.spec);
            fields["id"] = json!(task.id);
            fields
        };
        let kept = all.iter().filter(|old| !is_replaced(old)).chain([&task]);
        files::replace(&list, text::join(kept.map(line), "\n").as_bytes())?;
        board
            .claim(&task.id, OWNER, tag, |_| true)?
            .ok_or_else(|| invalid!("{} was taken meanwhile; try again", task.id))
    }
}
