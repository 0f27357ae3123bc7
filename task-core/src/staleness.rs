//! Noting what a result rests on, so that it shows as stale when any of that changes.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex};

use serde::{Deserialize, Serialize};

use crate::basis::{Basis, Input};
use crate::error::Result;
use crate::files::Stamp;
use crate::key::Fields;
use crate::mutex::locked;
use crate::name::TaskId;
use crate::project::Project;
use crate::task::{Spec, Task};
use crate::{files, invalid};

/// What a task is told about one that it waited for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Dependency {
    pub id: TaskId,
    pub title: String,
    pub summary: String,
    pub result: Option<Fields>,
    /// The summary is a person's answer.
    pub decision: bool,
}

impl From<&Task> for Dependency {
    fn from(task: &Task) -> Self {
        let summary = task.progress.summary.clone().unwrap_or_default();
        let result = task.progress.result.clone();
        Self { id: task.id.clone(), title: task.label(), summary, result, decision: task.is_decision() }
    }
}

impl Dependency {
    /// A summary is worded anew on every run, so it counts only where there is no result.
    fn digest(&self) -> String {
        let sorted = |result: &Fields| files::to_json(&result.iter().collect::<BTreeMap<_, _>>());
        files::digest(self.result.as_ref().map_or_else(|| self.summary.clone(), sorted))
    }
}

/// Many tasks read one large data file; it is hashed once while it stays unchanged.
fn hash(path: &Path) -> Result<Input> {
    static SEEN: LazyLock<Mutex<HashMap<PathBuf, Input>>> = LazyLock::new(Mutex::default);
    let seen = || locked(&SEEN);
    let stamp = Stamp::of_tree(path).unwrap_or_default();
    if let Some(known) = seen().get(path).filter(|known| known.stamp == stamp) {
        return Ok(known.clone());
    }
    let input = Input { sha256: files::sha256(path)?, stamp };
    let mut seen = seen();
    if seen.len() > 1000 {
        seen.clear();
    }
    seen.insert(path.to_owned(), input.clone());
    Ok(input)
}

impl Basis {
    /// Taken as an attempt starts. `resolved` is the task with its placeholders filled in.
    pub fn take(project: &Project, task: &Task, resolved: &Spec, dependencies: &[Dependency]) -> Result<Self> {
        let mut inputs = BTreeMap::new();
        for name in &resolved.inputs {
            let input = files::optional(hash(&project.path(name)))?;
            let input =
                input.ok_or_else(|| invalid!("the input {name} does not exist; put it there or mend the path"))?;
            // A file that the task also rewrites would make it stale for ever.
            if !resolved.outputs.contains(name) {
                inputs.insert(name.clone(), input);
            }
        }
        let dependencies = dependencies.iter().map(|dependency| (dependency.id.clone(), dependency.digest())).collect();
        Ok(Self { text: task.spec.text_digest(), inputs, dependencies })
    }

    /// What has changed since. `dependency` gives a task's present result, or `None` while it has none.
    /// With `rehash`, inputs are read even if their sizes and times are as they were.
    pub fn changes(
        &self,
        project: &Project,
        task: &Task,
        dependency: impl Fn(&TaskId) -> Option<Dependency>,
        rehash: bool,
    ) -> Vec<String> {
        let mut changes = Vec::new();
        if self.text != task.spec.text_digest() {
            changes.push("its text changed".to_owned());
        }
        for (name, then) in &self.inputs {
            let path = project.path(name);
            if rehash || Stamp::of_tree(&path).as_ref() != Some(&then.stamp) {
                match hash(&path) {
                    Ok(now) if now.sha256 == then.sha256 => {}
                    Ok(_) => changes.push(format!("the input {name} changed")),
                    Err(_) => changes.push(format!("the input {name} is gone or unreadable")),
                }
            }
        }
        for (id, then) in &self.dependencies {
            if dependency(id).is_some_and(|now| now.digest() != *then) {
                changes.push(format!("the result of {id} changed"));
            }
        }
        changes
    }
}
