//! The folder in which a task's commands start. Everything else goes on naming files from the
//! project's root.

use std::path::Path;

use system::path::normalised;
use system::{Result, files, invalid, text};

use super::Task;

/// From the project's root, unless it is absolute. The default is the root itself.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct WorkDir(String);

impl Task {
    /// The root, if the field cannot be read; [`Task::plan`] says why not.
    pub fn work_dir(&self) -> WorkDir {
        self.spec
            .work_dir
            .as_ref()
            .and_then(|folder| WorkDir::new(&self.fill(folder).ok()?).ok())
            .unwrap_or_default()
    }
}

impl WorkDir {
    pub(super) fn new(folder: &str) -> Result<Self> {
        if folder.contains(['\0', '\n']) {
            return Err(invalid!("is one folder, not {folder:?}"));
        }
        Ok(Self(normalised(folder.trim())))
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
            normalised(&self.path().join(name).to_string_lossy())
        }
    }

    /// The same for a path in the task's fields. One that starts with this folder was plainly
    /// written from the root.
    pub(crate) fn place(&self, name: &str) -> String {
        let name = files::expand_home(name).to_string_lossy().into_owned();
        if Path::new(&normalised(&name)).starts_with(self.path()) {
            name
        } else {
            self.join(&name)
        }
    }

    /// A script that is started in the root, and runs `script` here. Unlike a process's own working
    /// folder, that holds through a launcher and inside a sandbox. Lines keep their numbers.
    pub fn enter(&self, script: &str) -> String {
        if self.is_root() {
            return script.to_owned();
        }
        // With `./`, neither CDPATH nor a leading `-` changes the meaning.
        format!(
            "cd {} || exit; {script}",
            text::shell_word(&Path::new(".").join(&self.0).to_string_lossy())
        )
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_tasks_files_start_from_its_folder_and_its_table_from_the_root() {
        let task = json!({"id": "a", "run": ":", "work_dir": "./runs/{{id}}/", "table": "t.csv", "estimates_from": "fit.log#2",
            "inputs": ["../../data.csv", "/data/*.csv"], "outputs": ["out.csv", "runs/a/plot.png"]});
        let task: Task = serde_json::from_value(task).unwrap();
        let spec = task.plan().unwrap();
        assert_eq!(spec.inputs, ["data.csv", "/data/*.csv"]);
        assert_eq!(spec.outputs, ["runs/a/out.csv", "runs/a/plot.png"]);
        assert_eq!(spec.log().unwrap(), "runs/a/fit.log");
        assert_eq!(task.tables(), ["t.csv"]);
    }
}
