//! A task's side of solving once: the part that it is given, and the command that its agent hands
//! over.

use std::collections::BTreeMap;
use std::path::PathBuf;

use system::{Project, Result, invalid};

use super::basis::own_files;
use super::mentioned::project_paths;
use crate::outcome::solve_once::{Finding, SharedCommand, digest_of};
use crate::task::Task;
use crate::template;
use crate::template::command::Use;

impl SharedCommand {
    /// The command that the agent of `task` hands over. Its scripts are the files that it runs, and
    /// those in `written`, if they are `by_agent`. `locate` finds the agent's files. An error reads
    /// on from "the command".
    pub fn new(
        project: &Project,
        task: &Task,
        text: &str,
        folder: &str,
        written: &[String],
        by_agent: impl Fn(&str) -> bool,
        locate: impl Fn(&str) -> PathBuf,
    ) -> Result<Self> {
        let mut command = Self {
            text: text.trim().to_owned(),
            folder: folder.to_owned(),
            scripts: BTreeMap::new(),
        };
        let filled = command.filled(task)?;
        let own = own_files(project, task, &task.plan()?);
        let is_new = |name: &String| {
            let path = project.path(name);
            !own.iter().any(|own| path.starts_with(own)) && by_agent(name)
        };
        let run: Vec<String> = project_paths(project, task, &filled)
            .filter(|(_, how)| *how == Use::Run)
            .map(|(name, _)| name)
            .collect();
        let literal: Vec<String> = project_paths(project, task, text)
            .map(|(name, _)| name)
            .collect();
        if let Some(script) = run
            .iter()
            .find(|name| is_new(name) && !literal.contains(name) && !filled.contains('>'))
        {
            return Err(invalid!(
                "names its script {script} through a key, so no other task would find it"
            ));
        }
        for name in run
            .into_iter()
            .filter(|name| literal.contains(name))
            .chain(written.iter().cloned())
            .filter(is_new)
        {
            command
                .scripts
                .extend(digest_of(&locate(&name)).map(|digest| (name, digest)));
        }
        Ok(command)
    }

    /// For this task, with each value quoted as data. An error reads on from "the command".
    pub fn filled(&self, task: &Task) -> Result<String> {
        task.fill_command(&self.text)
    }

    /// Those of its scripts that another shell command names.
    pub fn scripts_named_by(&self, project: &Project, task: &Task, command: &str) -> Vec<String> {
        project_paths(project, task, command)
            .map(|(name, _)| name)
            .filter(|name| self.scripts.contains_key(name))
            .collect()
    }
}

impl Task {
    pub fn finding(&self) -> Option<&Finding> {
        self.done_record()?.finding.as_ref()
    }

    /// The command that gave its result, if that was a replay.
    pub fn replayed_by(&self) -> Option<&SharedCommand> {
        match self.finding()? {
            Finding::Replayed(command) => Some(command),
            _ => None,
        }
    }

    /// Whether its instruction or its inputs hold this key, which must then matter to its result.
    pub fn rests_on_key(&self, key: &str) -> bool {
        template::uses(self.spec.instruction(), key)
            || self
                .spec
                .inputs
                .iter()
                .any(|input| template::uses(input, key))
    }
}
