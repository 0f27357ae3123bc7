//! Which tasks a list has put on the board, so that `--sync` can tell the rows that have left it.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;

use board_core::Board;
use system::{Result, TaskId, files};
use task_core::{Task, fields};

use crate::input::{List, Options};

const FOLDER: &str = ".sources";
const ENDING: &str = ".members";

pub(super) struct Members {
    path: PathBuf,
    ids: BTreeSet<TaskId>,
}

impl Members {
    /// One file is several lists where its defaults give its rows other ids, and so is a grid with
    /// several tables.
    pub fn of(board: &Board, list: &List, options: &Options, has_file: bool) -> Self {
        let is_derived = list.rows.iter().any(|row| row.is_derived);
        let tells_apart = |key: &str| match fields::known(key) {
            Some("id") => true,
            Some("table") if !has_file => true,
            _ => is_derived,
        };
        let defaults: BTreeSet<_> = options
            .set
            .iter()
            .filter(|(key, _)| tells_apart(key))
            .collect();
        let name = files::digest(files::to_json(&(&list.source, defaults)));
        let path = board.folder().join(FOLDER).join(name + ENDING);
        Self {
            ids: files::read_json(&path).unwrap_or_default(),
            path,
        }
    }

    /// The list's earlier tasks that are still on the board, and are neither among these nor in
    /// another list.
    pub fn gone(&self, board: &Board, tasks: &[Task]) -> Result<Vec<Task>> {
        let mut staying: HashSet<String> = tasks.iter().map(|task| task.id.key()).collect();
        let folder = board.folder().join(FOLDER);
        for other in files::list(&folder)?
            .filter(|name| name.ends_with(ENDING))
            .map(|name| folder.join(name))
        {
            let ids: Option<Vec<TaskId>> = files::read_json(&other).filter(|_| other != self.path);
            staying.extend(ids.iter().flatten().map(TaskId::key));
        }
        self.ids
            .iter()
            .filter(|id| !staying.contains(&id.key()))
            .filter_map(|id| board.get(id).transpose())
            .collect()
    }

    /// After a sync the list has only these tasks, and otherwise its earlier ones too.
    pub fn save(self, tasks: &[Task], is_sync: bool) -> Result<()> {
        let ids: BTreeSet<TaskId> = self
            .ids
            .iter()
            .filter(|_| !is_sync)
            .chain(tasks.iter().map(|task| &task.id))
            .cloned()
            .collect();
        if ids == self.ids {
            Ok(())
        } else {
            files::replace_json(&self.path, &ids)
        }
    }
}
