//! Noting what a result rests on, so that it shows as stale when any of that changes.
//!
//! A claim hands on what only the board knows ([`Basis::inherited`]). The attempt adds the files as they are when it
//! starts ([`Basis::take`]), and when it is done, what it has left ([`Basis::seal`]).

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::basis::Basis;
use crate::command::{Use, named_paths};
use crate::dependency::Dependency;
use crate::error::Result;
use crate::glob::Glob;
use crate::name::TaskId;
use crate::project::Project;
use crate::reads::is_as_read;
use crate::survey::Survey;
use crate::task::{Spec, State, Task};
use crate::{files, invalid};

/// How many outputs of its dependencies' own dependencies a task keeps. A long chain would otherwise grow as a square.
const MOST_INHERITED: usize = 50;

/// Its outputs, log and tables, which it writes itself, so that they can never make it stale.
pub(crate) fn own_files(project: &Project, task: &Task, resolved: &Spec) -> Vec<PathBuf> {
    let outputs = resolved.outputs.iter().map(|name| Task::table_key(name));
    let log = task.options().ok().and_then(|options| options.estimates_from?.file).map(|name| Task::table_key(&name));
    outputs.chain(log).chain(task.tables()).map(|name| project.path(name)).collect()
}

fn is_among(project: &Project, name: &str, own: &[PathBuf]) -> bool {
    let path = project.path(Task::table_key(name));
    own.contains(&path)
}

fn wording(resolved: &Spec, has_agent: bool) -> String {
    let title = resolved.title.as_ref().filter(|_| has_agent);
    let Spec { description, run, check, inputs, outputs, .. } = resolved;
    files::digest(files::to_json(&(title, description, run, check, inputs, outputs)))
}

fn has_agent(task: &Task) -> bool {
    task.spec.run.is_none() || task.progress.meta.record.agent_stepped_in
}

/// The paths in the project that a command may mean, in one spelling.
pub(crate) fn project_paths(project: &Project, task: &Task, command: &str) -> impl Iterator<Item = (String, Use)> {
    let work_dir = task.work_dir();
    named_paths(command).into_iter().filter_map(move |(path, how)| {
        let name = project.relative(Task::table_key(&work_dir.join(&path.to_string_lossy())).as_ref());
        let is_apart = |top: &str| Path::new(&name).starts_with(top);
        let is_outside = ["/", ".."].into_iter().chain(Project::PROTECTED_FOLDERS).any(is_apart);
        (!is_outside).then_some((name, how))
    })
}

/// What its `run` and `check` name, and do not plainly write.
fn named_by(project: &Project, task: &Task, resolved: &Spec) -> BTreeMap<String, Use> {
    let mut named = BTreeMap::new();
    // Whatever the check reads, the work may have written.
    let checked = resolved.check.iter().flat_map(|check| project_paths(project, task, check));
    let checked = checked.map(|(name, how)| (name, if how == Use::Read { Use::Unknown } else { how }));
    for (name, how) in checked.chain(resolved.run.iter().flat_map(|run| project_paths(project, task, run))) {
        named.entry(name).and_modify(|known| *known = if *known == Use::Written { *known } else { how }).or_insert(how);
    }
    // In quotes, or alone as in SQL, a `*` is no glob.
    let words = || resolved.run.iter().chain(&resolved.check).flat_map(|command| command.split([' ', '\n', ';', ')']));
    let is_glob = |name: &str| words().any(|word| word.len() > 1 && Glob::is_pattern(word) && name.ends_with(word));
    named.retain(|name, how| {
        *how != Use::Written && (!Glob::is_pattern(name) || is_glob(name) || project.path(name).is_file())
    });
    named
}

impl Task {
    /// The paths in the project that its commands may read, whether or not there are such files.
    pub fn named_paths(&self, project: &Project) -> Vec<String> {
        self.resolve().map(|resolved| named_by(project, self, &resolved).into_keys().collect()).unwrap_or_default()
    }

    /// A script that its `run` would start, and that is not there.
    pub fn missing_script(&self, project: &Project) -> Option<String> {
        let is_script = |name: &str| {
            let endings = [".py", ".r", ".do", ".sh", ".jl"];
            !name.contains(['$', '~', '*']) && endings.iter().any(|ending| name.to_lowercase().ends_with(ending))
        };
        let run = self.resolve().ok()?.run?;
        let named = project_paths(project, self, &run).filter(|(name, how)| *how == Use::Run && is_script(name));
        let (there, missing): (Vec<String>, Vec<String>) =
            named.map(|(name, _)| name).partition(|name| project.path(name).exists());
        // One word may stand for several paths, as after a `cd`, or if it has a space.
        let is_found = |name: &str| there.iter().any(|other| other.ends_with(name.rsplit('/').next().unwrap_or(name)));
        missing.into_iter().find(|name| !is_found(name))
    }
}

/// What a task with no declared product rested on, since any of that may have changed what it did.
fn beneath(task: &Task) -> Option<String> {
    let basis = task.progress.meta.record.basis.as_ref();
    let basis = basis.filter(|_| task.progress.result.is_none() && task.spec.outputs.is_empty())?;
    let files = basis.inputs.values().chain(basis.named.values()).chain(basis.upstream.values().flatten());
    let hashes: Vec<_> = files.chain(basis.read.values()).map(|file| &file.sha256).collect();
    Some(files::digest(files::to_json(&(&basis.text, hashes, &basis.dependencies, &basis.beneath))))
}

impl Basis {
    /// The start of a basis, from the tasks that were waited for and the basis of this one's `last` result. It travels
    /// to the attempt in the task's record.
    pub fn inherited(task: &Task, dependencies: &[Task], last: Option<Self>) -> Option<Self> {
        let last = last.filter(|last| last.text == task.spec.text_digest());
        let used: Vec<String> = task.answers_used().iter().map(TaskId::key).collect();
        let decisions = dependencies.iter().filter(|other| other.is_decision() && used.contains(&other.id.key()));
        let outputs = dependencies.iter().filter(|task| !task.spec.outputs.is_empty());
        let outputs = outputs.filter_map(|task| task.resolve().ok()).flat_map(|resolved| resolved.outputs);
        let bases = dependencies.iter().filter_map(|task| task.progress.meta.record.basis.as_ref());
        let earlier = bases.flat_map(|basis| basis.upstream.keys().cloned()).take(MOST_INHERITED);
        let basis = Self {
            answers: decisions.filter_map(|other| Some((other.id.key(), other.progress.summary.clone()?))).collect(),
            upstream: outputs.chain(earlier).map(|name| (Task::table_key(&name), None)).collect(),
            beneath: dependencies.iter().filter_map(|task| Some((task.id.clone(), beneath(task)?))).collect(),
            not_written: last.into_iter().flat_map(|last| last.named.into_keys()).collect(),
            ..Self::default()
        };
        Some(basis).filter(|basis| *basis != Self::default())
    }

    /// Taken as an attempt starts. `resolved` is the task with its placeholders filled in.
    pub fn take(project: &Project, task: &Task, resolved: &Spec, dependencies: &[Dependency]) -> Result<Self> {
        let inherited = task.progress.meta.record.basis.clone().unwrap_or_default();
        let mut basis = Self {
            text: task.spec.text_digest(),
            wording: Some(wording(resolved, has_agent(task))),
            dependencies: dependencies.iter().map(|dependency| (dependency.id.clone(), dependency.digest())).collect(),
            answers: inherited.answers,
            beneath: inherited.beneath,
            not_written: inherited.not_written,
            ..Self::default()
        };
        let own = own_files(project, task, resolved);
        let mut survey = Survey::new(project, false);
        for name in resolved.inputs.iter().chain(task.options()?.schema_file()) {
            let lack = if Glob::is_pattern(name) { "matches no file" } else { "does not exist" };
            let input = survey.fingerprint(name, &own)?;
            let input = input.ok_or_else(|| invalid!("the input {name} {lack}; put it there or mend the path"))?;
            basis.inputs.extend((!is_among(project, name, &own)).then(|| (name.clone(), input)));
        }
        let is_new = |name: &String| !is_among(project, name, &own) && !basis.inputs.contains_key(name);
        for name in inherited.upstream.into_keys().filter(is_new) {
            let output = survey.fingerprint(&name, &own).ok().flatten();
            basis.upstream.insert(name, output);
        }
        for name in named_by(project, task, resolved).into_keys().filter(is_new) {
            let is_file = |path: &PathBuf| path.is_file() && !own.iter().any(|own| path.starts_with(own));
            if !basis.upstream.contains_key(&name) && survey.expand(&name).is_ok_and(|paths| paths.iter().any(is_file))
            {
                basis.named.extend(survey.fingerprint(&name, &own).ok().flatten().map(|file| (name, file)));
            }
        }
        Ok(basis)
    }

    /// Adds the files that the attempt was seen to read, as they are now.
    pub fn learn<'a>(&mut self, project: &Project, task: &Task, resolved: &Spec, read: impl Iterator<Item = &'a str>) {
        self.note_reads(project, read, &own_files(project, task, resolved));
    }

    /// Completed once the attempt is done and its processes are gone. If an agent did the work, `agent` gives when the
    /// attempt began and the commands that it ran.
    pub fn seal(&mut self, project: &Project, task: &Task, resolved: &Spec, agent: Option<(SystemTime, &[String])>) {
        self.wording = Some(wording(resolved, agent.is_some()));
        let own = own_files(project, task, resolved);
        let mut survey = Survey::new(project, false);
        let uses = if self.named.is_empty() { BTreeMap::new() } else { named_by(project, task, resolved) };
        let not_written = std::mem::take(&mut self.not_written);
        for (name, then) in std::mem::take(&mut self.named) {
            let is_untouched = survey.stamp(&name, &own).is_ok_and(|now| now.as_ref() == Some(&then.stamp));
            let kept = match (uses.get(&name), agent) {
                _ if is_untouched => Some(then),
                // The command cannot have done this, so somebody changed the file under it.
                (Some(Use::Read | Use::Run), None) => Some(then),
                (_, None) if not_written.contains(&name) => Some(then),
                (Some(Use::Run), Some(_)) => survey.fingerprint(&name, &own).ok().flatten(),
                _ => None,
            };
            self.named.extend(kept.map(|file| (name, file)));
        }
        if let Some((began, commands)) = agent {
            let is_older = |name: &String| {
                project
                    .path(name)
                    .metadata()
                    .is_ok_and(|about| about.is_file() && about.modified().is_ok_and(|time| time < began))
            };
            let scripts = commands.iter().flat_map(|command| project_paths(project, task, command));
            for (name, _) in scripts.filter(|(name, how)| *how == Use::Run && is_older(name)) {
                if !self.named.contains_key(&name)
                    && !self.read.contains_key(&name)
                    && !self.inputs.contains_key(&name)
                    && !is_among(project, &name, &own)
                {
                    self.named.extend(survey.fingerprint(&name, &own).ok().flatten().map(|file| (name, file)));
                }
            }
        }
        // The work may have read either version of a file that changed under it, so no version can count as read.
        let upstream = self.upstream.iter_mut().filter_map(|(name, then)| Some((name, then.as_mut()?)));
        for (name, then) in self.inputs.iter_mut().chain(&mut self.named).chain(upstream) {
            if survey.is_as(name, &own, then) == Some(false) {
                then.sha256.clear();
                then.stamp.clear();
            }
        }
        let tables: Vec<PathBuf> = task.tables().iter().map(|table| project.path(table)).collect();
        for name in &resolved.outputs {
            self.outputs.extend(survey.fingerprint(name, &tables).ok().flatten().map(|output| (name.clone(), output)));
        }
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
        let mut changes = self.own_changes(&mut Survey::new(project, rehash), task);
        for (id, then) in &self.dependencies {
            if dependency(id).is_some_and(|now| now.digest() != *then) {
                changes.push(format!("the result of {id} changed"));
            }
        }
        changes
    }

    /// What has changed in the task's text, and in the files that it rested on.
    pub fn own_changes(&self, survey: &mut Survey, task: &Task) -> Vec<String> {
        let mut changes = Vec::new();
        let resolved = task.resolve().unwrap_or_else(|_| task.spec.clone());
        let is_reworded = self.wording.as_ref().is_some_and(|then| *then != wording(&resolved, has_agent(task)));
        if is_reworded || self.text != task.spec.text_digest() {
            changes.push("its text changed".to_owned());
        }
        let own = own_files(survey.project(), task, &resolved);
        for (name, then) in &self.inputs {
            let is_same = if self.wording.is_some() {
                survey.is_as(name, &own, then)
            } else {
                survey.is_as_first_taken(name, then)
            };
            changes.extend(describe(&format!("the input {name}"), is_same));
        }
        for (name, then) in &self.named {
            changes.extend(if then.sha256.is_empty() {
                Some(format!("the file {name} changed while it ran (if it writes that file, list it in outputs)"))
            } else {
                describe(&format!("the file {name}"), survey.is_as(name, &own, then))
            });
        }
        for (name, then) in &self.read {
            changes.extend(describe(&format!("the file {name}"), is_as_read(survey, name, then)));
        }
        for (name, then) in &self.upstream {
            let is_same = match then {
                Some(then) => survey.is_as(name, &own, then),
                None => Some(survey.fingerprint(name, &own).ok().flatten().is_none()),
            };
            changes.extend(describe(&format!("the earlier task's output {name}"), is_same));
        }
        let doubt = self.solve_once.as_ref().and_then(|finding| finding.doubt(survey.project()));
        changes.extend(doubt.filter(|doubt| !changes.contains(doubt)));
        changes
    }

    /// How a task that it waited for differs now. `is_settled` says that this one is done, and not stale itself.
    pub fn change_in(&self, dependency: &Task, is_settled: bool) -> Option<String> {
        let id = &dependency.id;
        let then = self.dependencies.get(id)?;
        let is_done = dependency.progress.state == State::Done;
        if is_done && Dependency::from(dependency).digest() != *then {
            Some(format!("the result of {id} changed"))
        } else if is_done && self.beneath.get(id).is_some_and(|then| beneath(dependency).as_ref() != Some(then)) {
            Some(format!("{id} has run again on something else"))
        } else if is_settled || self.wording.is_none() {
            None
        } else {
            Some(format!("it rests on {id}, which is {}", if is_done { "stale" } else { "no longer done" }))
        }
    }

    /// Its outputs that are no longer as it left them.
    pub fn changed_outputs(&self, survey: &mut Survey, task: &Task) -> Vec<String> {
        if self.outputs.is_empty() {
            return Vec::new();
        }
        let tables: Vec<PathBuf> = task.tables().iter().map(|table| survey.project().path(table)).collect();
        let change =
            |(name, then)| describe(&format!("the output {name}"), survey.is_as(String::as_str(name), &tables, then));
        self.outputs.iter().filter_map(change).collect()
    }
}

fn describe(what: &str, is_same: Option<bool>) -> Option<String> {
    match is_same {
        Some(true) => None,
        Some(false) => Some(format!("{what} changed")),
        None => Some(format!("{what} is gone or unreadable")),
    }
}
