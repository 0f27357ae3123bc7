use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use board_core::Board;
use serde::{Deserialize, Serialize};
use system::{Result, TaskId, files};
use task_core::Task;

use crate::input::{List, Row};

/// What a file without ids held when it was last added. An edit changes a derived id, so without
/// this a changed row would pass for a new task.
pub(super) struct RowIds {
    path: PathBuf,
    rows: Vec<Remembered>,
}

#[derive(Serialize, Deserialize)]
struct Remembered {
    derived: TaskId,
    id: TaskId,
    label: String,
    /// A row keeps its id only within its cell of a grid.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    suffix: Option<String>,
}

impl RowIds {
    /// Saved first, since a kill may come once the tasks are accepted. If they are refused, the
    /// earlier ids are put back.
    pub fn save_before<T>(&self, add: impl FnOnce() -> Result<T>) -> Result<T> {
        let earlier = files::optional(files::read(&self.path, u64::MAX))?.unwrap_or_default();
        files::replace_json(&self.path, &self.rows)?;
        add().inspect_err(|_| drop(files::replace(&self.path, &earlier)))
    }

    /// Gives a row the id that it had: by its content, else by its title, else by its place among
    /// unchanged rows.
    pub fn recognise(
        board: &Board,
        mut list: List,
        set: &[(String, String)],
    ) -> (Vec<Task>, Option<Self>) {
        if !list.rows.iter().any(|row| row.is_derived) {
            return (list.tasks(), None);
        }
        // Other defaults make other tasks of the same rows.
        let source = files::to_json(&(
            &list.source,
            set.iter().collect::<std::collections::BTreeSet<_>>(),
        ));
        let path = board
            .folder()
            .join(format!(".sources/{}", files::digest(source)));
        let before: Vec<Remembered> = files::read_json(&path).unwrap_or_default();
        let mut tasks: Vec<&mut Row> = list.rows.iter_mut().filter(|row| row.is_derived).collect();
        let (derived, by_content): (HashSet<TaskId>, HashMap<_, _>) = (
            tasks.iter().map(|row| row.task.id.clone()).collect(),
            before.iter().map(|old| (&old.derived, old)).collect(),
        );
        let is_gone = |old: &&Remembered| !derived.contains(&old.derived);
        let by_label: HashMap<_, &Remembered> = before
            .iter()
            .filter(is_gone)
            .map(|old| ((old.label.as_str(), old.suffix.as_deref()), old))
            .collect();
        let by_id: HashMap<&TaskId, &Remembered> =
            before.iter().map(|old| (&old.id, old)).collect();
        let is_in_step = before.len() == tasks.len() && before.iter().any(|old| !is_gone(&old));

        let mut rows = Vec::new();
        let mut taken = HashSet::new();
        for (at, Row { task, suffix, .. }) in tasks.iter_mut().enumerate() {
            let label = task.spec.title.clone().unwrap_or_else(|| task.label());
            let is_on_board =
                |old: &&Remembered| board.get(&old.id).is_ok_and(|task| task.is_some());
            let by_title = by_label
                .get(&(label.as_str(), suffix.as_deref()))
                .copied()
                .filter(|_| !label.contains("{{"));
            let changed = by_title.or(before
                .get(at)
                .filter(is_gone)
                .filter(|old| is_in_step && old.suffix == *suffix));
            let old = by_content
                .get(&task.id)
                .copied()
                .or(changed.filter(is_on_board))
                .filter(|old| taken.insert(&old.id));
            let derived = task.id.clone();
            // An edited row keeps the id of its first wording, which that wording then cannot have
            // if it comes back.
            let is_in_use = old.is_none()
                && by_id
                    .get(&derived)
                    .is_some_and(|other| other.derived != derived);
            let fresh = is_in_use
                .then(|| format!("{derived}-again").parse().ok())
                .flatten();
            task.id = old
                .map(|old| old.id.clone())
                .or(fresh)
                .unwrap_or_else(|| derived.clone());
            rows.push(Remembered {
                derived,
                id: task.id.clone(),
                label,
                suffix: suffix.clone(),
            });
        }
        (list.tasks(), Some(Self { path, rows }))
    }
}
