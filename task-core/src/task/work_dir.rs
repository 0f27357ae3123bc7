//! The folder in which a task's commands start. Everything else goes on naming files from the project's root.

use std::path::Path;

use super::Task;
use crate::error::Result;
use crate::key::is_empty;
use crate::{invalid, text};

pub(super) const FIELD: &str = "work_dir";

/// From the project's root, unless it is absolute. The default is the root itself.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct WorkDir(String);

impl Task {
    /// The root, if the field cannot be read; [`Task::options`] says why not.
    pub fn work_dir(&self) -> WorkDir {
        let given =
            self.spec.extra.iter().find(|(key, value)| !is_empty(value) && self.option_named(key) == Some(FIELD));
        given.and_then(|(_, value)| WorkDir::new(&self.fill(&text::of_value(value)).ok()?).ok()).unwrap_or_default()
    }
}

impl WorkDir {
    pub(super) fn new(folder: &str) -> Result<Self> {
        if folder.contains(['\0', '\n']) {
            return Err(invalid!("is one folder, not {folder:?}"));
        }
        Ok(Self(Task::table_key(folder.trim())))
    }

    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    pub fn path(&self) -> &Path {
        self.0.as_ref()
    }

    /// What a command there calls `name`, as seen from the root.
    pub fn join(&self, name: &str) -> String {
        if self.is_root() || name.starts_with('~') {
            name.to_owned()
        } else {
            Task::table_key(&self.path().join(name).to_string_lossy())
        }
    }

    /// The same for a path in the task's fields. One that starts with this folder was plainly written from the root.
    pub(super) fn place(&self, name: &str) -> String {
        if Path::new(&Task::table_key(name)).starts_with(self.path()) { name.to_owned() } else { self.join(name) }
    }

    /// A script that is started in the root, and runs `script` here. Unlike a process's own working folder, that holds
    /// through a launcher and inside a sandbox. Lines keep their numbers.
    pub fn enter(&self, script: &str) -> String {
        if self.is_root() {
            return script.to_owned();
        }
        // With `./`, neither CDPATH nor a leading `-` changes the meaning.
        format!("cd {} || exit; {script}", text::shell_word(&Path::new(".").join(&self.0).to_string_lossy()))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_tasks_files_start_from_its_folder_and_its_table_from_the_root() {
        let task = json!({"id": "a", "run": ":", "Work Dir": "./runs/{{id}}/", "table": "t.csv", "estimates_from": "fit.log#2",
            "inputs": ["../../data.csv", "/data/*.csv"], "outputs": ["out.csv", "runs/a/plot.png"]});
        let task: Task = serde_json::from_value(task).unwrap();
        let spec = task.resolve().unwrap();
        assert_eq!(spec.inputs, ["data.csv", "/data/*.csv"]);
        assert_eq!(spec.outputs, ["runs/a/out.csv", "runs/a/plot.png"]);
        assert_eq!(task.options().unwrap().estimates_from.unwrap().file.unwrap(), "runs/a/fit.log");
        assert_eq!(task.tables(), ["t.csv"]);
    }

    #[test]
    fn a_key_that_is_a_placeholder_is_no_folder() {
        let task: Task = serde_json::from_value(json!({"id": "a", "run": "ls {{work_dir}}", "work_dir": "x"})).unwrap();
        assert_eq!(task.work_dir(), WorkDir::default());
    }
}
