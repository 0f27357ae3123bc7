//! A task's side of solving once: the part that it is given, and the command that its agent hands over.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::command::Use;
use crate::error::Result;
use crate::project::Project;
use crate::solve_once::{Finding, Part, SharedCommand, digest_of};
use crate::task::{State, Task};
use crate::{invalid, staleness, template};

impl SharedCommand {
    /// The command that the agent of `task` hands over. Its scripts are the files that it runs, and those in `written`,
    /// if they are `by_agent`. `locate` finds the agent's files. An error reads on from "the command".
    pub fn new(
        project: &Project,
        task: &Task,
        text: &str,
        folder: &str,
        written: &[String],
        by_agent: impl Fn(&str) -> bool,
        locate: impl Fn(&str) -> PathBuf,
    ) -> Result<Self> {
        let mut command = Self { text: text.trim().to_owned(), folder: folder.to_owned(), scripts: BTreeMap::new() };
        let (filled, own) = (command.filled(task)?, staleness::own_files(project, task, &task.resolve()?));
        let is_new = |name: &String| {
            let path = project.path(name);
            !own.iter().any(|own| path.starts_with(own)) && by_agent(name)
        };
        let run: Vec<String> = staleness::project_paths(project, task, &filled)
            .filter(|(_, how)| *how == Use::Run)
            .map(|(name, _)| name)
            .collect();
        let literal: Vec<String> = staleness::project_paths(project, task, text).map(|(name, _)| name).collect();
        if let Some(script) = run.iter().find(|name| is_new(name) && !literal.contains(name) && !filled.contains('>')) {
            return Err(invalid!("names its script {script} through a key, so no other task would find it"));
        }
        for name in run.into_iter().filter(|name| literal.contains(name)).chain(written.iter().cloned()).filter(is_new)
        {
            command.scripts.extend(digest_of(&locate(&name)).map(|digest| (name, digest)));
        }
        Ok(command)
    }

    /// For this task, with each value quoted as data. An error reads on from "the command".
    pub fn filled(&self, task: &Task) -> Result<String> {
        task.fill_command(&self.text)
    }

    /// Those of its scripts that another shell command names.
    pub fn scripts_named_by(&self, project: &Project, task: &Task, command: &str) -> Vec<String> {
        let named = staleness::project_paths(project, task, command).map(|(name, _)| name);
        named.filter(|name| self.scripts.contains_key(name)).collect()
    }
}

impl Task {
    /// The part that its claim has given it.
    pub fn part(&self) -> Option<&Part> {
        self.progress.meta.record.basis.as_ref()?.part.as_ref()
    }

    pub fn give_part(&mut self, part: Part) {
        self.progress.meta.record.basis.get_or_insert_default().part = Some(part);
    }

    pub fn finding(&self) -> Option<&Finding> {
        self.progress.meta.record.basis.as_ref().filter(|_| self.progress.state == State::Done)?.solve_once.as_ref()
    }

    /// The command that gave its result, if that was a replay.
    pub fn replayed_by(&self) -> Option<&SharedCommand> {
        if let Finding::Replayed(command) = self.finding()? { Some(command) } else { None }
    }

    /// Whether its instruction or its inputs hold this key, which must then matter to its result.
    pub fn rests_on_key(&self, key: &str) -> bool {
        template::uses(self.spec.instruction(), key) || self.spec.inputs.iter().any(|input| template::uses(input, key))
    }
}
