//! What passes between the board and an attempt when like tasks share one command.
//!
//! A claim gives the attempt its [`Part`]. A done attempt answers with a [`Finding`], which is
//! stored with its result, so no kill can separate the two.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use system::{Project, Result, files, text};

use crate::template;

const COMMAND_FILE: &str = "command.sh";
const MISMATCH_FILE: &str = "mismatch.txt";
/// A larger file is data, and too slow to read before each replay.
const MAX_SCRIPT_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    /// An agent does the task, and hands over a command for the others.
    Solve {
        /// Where the command is to be kept, from the project's root.
        folder: String,
        /// The group's keys, each with some of its values.
        keys: BTreeMap<String, Vec<String>>,
        /// The scripts of the group's earlier commands, which are an agent's work too.
        earlier_scripts: BTreeSet<String>,
    },
    /// An agent does the task without the command, which must then give the same result.
    Check(SharedCommand),
    Replay(SharedCommand),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Finding {
    HandedOver(SharedCommand),
    /// With why.
    NoCommand(String),
    Agreed,
    /// The command's folder says how.
    Disagreed,
    /// The command gave no result to compare, for this reason.
    Failed(String),
    /// The agent used or changed the command's script, so its result proves nothing.
    SawScript,
    Replayed(SharedCommand),
}

/// A model's command for every task of a group.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SharedCommand {
    /// With its `{{key}}` placeholders.
    pub(crate) text: String,
    pub(crate) folder: String,
    /// The files that its agent wrote for it, each with a digest.
    pub(crate) scripts: BTreeMap<String, String>,
}

pub(crate) fn digest_of(script: &Path) -> Option<String> {
    files::read(script, MAX_SCRIPT_BYTES)
        .ok()
        .map(files::digest)
}

impl SharedCommand {
    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn uses(&self, key: &str) -> bool {
        template::uses(&self.text, key)
    }

    pub fn scripts(&self) -> impl Iterator<Item = &String> {
        self.scripts.keys()
    }

    /// One of its scripts that is no longer as it was.
    pub fn changed_script(&self, project: &Project) -> Option<&String> {
        self.changed_script_at(|name| project.path(name))
    }

    /// The same where `locate` finds the project's files, as in a private view.
    pub fn changed_script_at(&self, locate: impl Fn(&str) -> PathBuf) -> Option<&String> {
        let is_changed =
            |(name, then): &(&String, &String)| digest_of(&locate(name)).as_ref() != Some(then);
        self.scripts.iter().find(is_changed).map(|(name, _)| name)
    }

    /// Takes its scripts as they are now.
    pub fn adopt_scripts(&mut self, project: &Project) {
        let now = self
            .scripts
            .keys()
            .filter_map(|name| Some((name.clone(), digest_of(&project.path(name))?)));
        self.scripts = now.collect();
    }

    /// Where a person can read it, from the project's root.
    pub fn file(&self) -> String {
        format!("{}/{COMMAND_FILE}", self.folder)
    }

    pub fn save(&self, project: &Project) -> Result<()> {
        files::retry_if_disk_full(|| {
            files::replace(
                &project.path(self.file()),
                format!("{}\n", self.text).as_bytes(),
            )
        })
    }

    /// How it disagreed with an agent, if it ever has.
    pub fn mismatch(&self, project: &Project) -> Option<String> {
        files::read_text(&project.path(&self.folder).join(MISMATCH_FILE))
            .ok()
            .flatten()
    }

    /// Stops its replays, and makes the results of those so far stale. This outlasts whatever
    /// becomes of the attempt.
    pub fn note_mismatch(&self, project: &Project, how: &str) -> Result<()> {
        if self.mismatch(project).is_some() {
            return Ok(());
        }
        let folder = project.path(&self.folder);
        let how = text::line(how);
        files::retry_if_disk_full(|| files::replace(&folder.join(MISMATCH_FILE), how.as_bytes()))?;
        files::sync(&folder)
    }
}

impl Finding {
    /// Why a replayed result can no longer be trusted, if it cannot.
    pub(crate) fn doubt(&self, project: &Project) -> Option<String> {
        let Self::Replayed(command) = self else {
            return None;
        };
        let mismatch = command
            .mismatch(project)
            .map(|how| format!("it was replayed, and {how}"));
        mismatch.or_else(|| {
            command
                .changed_script(project)
                .map(|script| format!("the file {script} changed"))
        })
    }
}
