//! Noting what a task's result rests on, and holding that against the task and its files later.
//!
//! A claim hands on what only the board knows. The attempt adds the files as they are when it
//! starts, and when it is done, what it has left.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::SystemTime;

use results::{Basis, Cause, Fingerprint, How, Survey, Written};
use serde::{Deserialize, Serialize};
use system::path::{covers, normalised};
use system::{Glob, Project, Result, TaskId, files, invalid};

use super::dependency::{Dependency, hearsay_of};
use super::mentioned::{named_by, project_paths};
use crate::outcome::Record;
use crate::task::{Plan, Spec, State, Task};
use crate::template::command::Use;

/// How many outputs of its dependencies' own dependencies a task keeps. A long chain would
/// otherwise grow as a square.
const MOST_INHERITED: usize = 50;

/// Stands for the stamp of an input that is to be taken as the attempt has left it.
const TO_RETAKE: &str = "written";

/// The start of a basis.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Inherited {
    /// The outputs of the tasks that it waited for.
    pub upstream: BTreeSet<String>,
    beneath: BTreeMap<TaskId, String>,
    /// Named files that its last result shows it not to write.
    pub not_written: BTreeSet<String>,
    /// What its last result wrote.
    pub written: BTreeMap<String, Written>,
    /// What models said in the tasks that it waited for, and no program printed.
    pub hearsay: Vec<String>,
    /// The model that its pick by position meant then.
    pub pin: Option<results::Pin>,
}

impl Inherited {
    /// `last` is the record of the task's latest result.
    pub fn new(task: &Task, dependencies: &[Task], last: Record) -> Self {
        let pin = last.provenance.pin;
        let last = last.basis;
        let written = last
            .as_ref()
            .map(|last| last.written.clone())
            .unwrap_or_default();
        let last = last.filter(|last| last.text == task.spec.text_digest());
        let plans = dependencies
            .iter()
            .filter(|task| !task.spec.outputs.is_empty())
            .filter_map(|task| task.plan().ok());
        let earlier = dependencies
            .iter()
            .filter_map(Task::basis)
            .flat_map(|basis| basis.upstream.keys().cloned());
        let outputs = plans
            .flat_map(|plan| plan.outputs.clone())
            .chain(earlier.take(MOST_INHERITED));
        Self {
            written,
            pin,
            hearsay: dependencies
                .iter()
                .filter(|_| task.spec.may_have_agent())
                .flat_map(hearsay_of)
                .collect(),
            upstream: outputs.map(|name| normalised(&name)).collect(),
            beneath: dependencies
                .iter()
                .filter_map(|task| Some((task.id.clone(), task.effects().into_iter().next()?)))
                .collect(),
            not_written: last
                .into_iter()
                .flat_map(|last| last.named.into_keys())
                .collect(),
        }
    }
}

/// Its outputs, log and tables, which it writes itself, so that they can never make it stale.
pub fn own_files(project: &Project, task: &Task, plan: &Plan) -> Vec<PathBuf> {
    let mut own = Vec::new();
    for name in plan
        .files_to_write()
        .map(|name| normalised(name))
        .chain(task.tables())
    {
        if Glob::is_pattern(&name) {
            own.extend(
                Survey::new(project, false)
                    .expand(&name)
                    .unwrap_or_default(),
            );
        }
        own.push(project.path(name));
    }
    own
}

fn is_among(project: &Project, name: &str, own: &[PathBuf]) -> bool {
    own.contains(&project.path(normalised(name)))
}

/// `None` where there is no such file, or it cannot be read.
fn as_it_is(survey: &mut Survey, name: &str, left_out: &[PathBuf]) -> Option<Fingerprint> {
    survey.fingerprint(name, left_out).ok().flatten()
}

/// A title reaches only an agent.
fn wording(plan: &Spec, has_agent: bool) -> String {
    let title = if has_agent { plan.title.as_ref() } else { None };
    let Spec {
        description,
        run,
        check,
        inputs,
        outputs,
        ..
    } = plan;
    files::digest(files::to_json(&(
        title,
        description,
        run,
        check,
        inputs,
        outputs,
    )))
}

impl Task {
    /// That of its result, if it has one.
    pub fn basis(&self) -> Option<&Basis> {
        self.done_record()?.basis.as_ref()
    }

    /// What stands for the effects of a task with no declared product.
    fn effects(&self) -> Vec<String> {
        let has_product = self.progress.result.is_some() || !self.spec.outputs.is_empty();
        self.basis()
            .filter(|_| !has_product)
            .map(Basis::effects)
            .unwrap_or_default()
    }

    /// What a basis that still holds has for it.
    pub fn wording(&self, plan: &Plan) -> String {
        wording(
            plan,
            self.spec.run.is_none() || self.progress.meta.record.agent_stepped_in,
        )
    }

    /// Taken as an attempt starts. `untraced` says why its commands will not be traced, so that
    /// their text must tell what they read.
    pub fn take_basis(
        &self,
        project: &Project,
        plan: &Plan,
        dependencies: &[Dependency],
        inherited: &Inherited,
        untraced: Option<&str>,
    ) -> Result<Basis> {
        let mut basis = Basis {
            text: self.spec.text_digest(),
            dependencies: dependencies
                .iter()
                .map(|dependency| (dependency.id.clone(), dependency.digest()))
                .collect(),
            beneath: inherited.beneath.clone(),
            unknown_reads: untraced.map(str::to_owned),
            ..Basis::default()
        };
        let own = own_files(project, self, plan);
        let mut survey = Survey::new(project, false);
        for name in plan.inputs.iter().chain(plan.schema_file()) {
            let lack = if Glob::is_pattern(name) {
                "matches no file"
            } else {
                "does not exist"
            };
            // A checkpoint is not there before the first run.
            if is_among(project, name, &own) {
                continue;
            }
            let input = survey.fingerprint(name, &own)?;
            let input = input.ok_or_else(|| {
                invalid!("the input {name} {lack}; put it there or mend the path")
            })?;
            basis.inputs.insert(name.clone(), input);
        }
        let is_new =
            |name: &String| !is_among(project, name, &own) && !basis.inputs.contains_key(name);
        for name in inherited.upstream.iter().filter(|name| is_new(name)) {
            basis
                .upstream
                .insert(name.clone(), as_it_is(&mut survey, name, &own));
        }
        let named = untraced
            .map(|_| named_by(project, self, plan))
            .unwrap_or_default();
        for name in named.into_keys().filter(is_new) {
            let is_file =
                |path: &PathBuf| path.is_file() && !own.iter().any(|own| path.starts_with(own));
            if !basis.upstream.contains_key(&name)
                && survey
                    .expand(&name)
                    .is_ok_and(|paths| paths.iter().any(is_file))
            {
                basis
                    .named
                    .extend(as_it_is(&mut survey, &name, &own).map(|file| (name, file)));
            }
        }
        Ok(basis)
    }

    /// Takes again the inputs that the attempt itself has written in, so that its own work is no
    /// change. Call it before a view's changes land, and `seal` after.
    pub fn excuse_own_writes(&self, basis: &mut Basis, project: &Project, is_in_view: bool) {
        let own = own_files(project, self, &self.plan().unwrap_or_default());
        let mut survey = Survey::new(project, false);
        for (name, then) in &mut basis.inputs {
            let is_written = basis
                .written
                .keys()
                .any(|file| covers(normalised(name).as_ref(), file.as_ref()));
            if is_written && (!is_in_view || survey.is_as(name, &own, then) == Some(true)) {
                then.stamp = TO_RETAKE.to_owned();
            }
        }
    }

    /// Completes a basis once the attempt is done and its processes are gone. If an agent did the
    /// work, `agent` gives when the attempt began and the commands that it ran.
    pub fn seal(
        &self,
        basis: &mut Basis,
        project: &Project,
        not_written: &BTreeSet<String>,
        agent: Option<(SystemTime, &[String])>,
    ) {
        let plan = &self.plan().unwrap_or_default();
        basis.wording = wording(plan, agent.is_some());
        let own = own_files(project, self, plan);
        let mut survey = Survey::new(project, false);
        let uses = if basis.named.is_empty() {
            BTreeMap::new()
        } else {
            named_by(project, self, plan)
        };
        for (name, then) in std::mem::take(&mut basis.named) {
            let is_untouched = survey
                .stamp(&name, &own)
                .is_ok_and(|now| now.as_ref() == Some(&then.stamp));
            let kept = match (uses.get(&name), agent) {
                _ if is_untouched => Some(then),
                // The command cannot have done this, so somebody changed the file under it.
                (Some(Use::Read | Use::Run), None) => Some(then),
                (_, None) if not_written.contains(&name) => Some(then),
                (Some(Use::Run), Some(_)) => as_it_is(&mut survey, &name, &own),
                _ => None,
            };
            basis.named.extend(kept.map(|file| (name, file)));
        }
        // A check may read the whole project, but a result rests on the script that judged it.
        let checked = plan
            .check
            .iter()
            .flat_map(|check| project_paths(project, self, check));
        for (name, _) in checked.filter(|(name, _)| {
            basis
                .read_by_check
                .as_ref()
                .is_some_and(|read| read.contains(name))
        }) {
            basis
                .named
                .extend(as_it_is(&mut survey, &name, &own).map(|file| (name, file)));
        }
        if let Some((began, commands)) = agent.filter(|_| basis.read_by_check.is_none()) {
            let is_older = |name: &String| {
                project.path(name).metadata().is_ok_and(|about| {
                    about.is_file() && about.modified().is_ok_and(|time| time < began)
                })
            };
            let scripts = commands
                .iter()
                .flat_map(|command| project_paths(project, self, command));
            for (name, _) in scripts.filter(|(name, how)| *how == Use::Run && is_older(name)) {
                if !basis.named.contains_key(&name)
                    && !basis.read.contains_key(&name)
                    && !basis.inputs.contains_key(&name)
                    && !is_among(project, &name, &own)
                {
                    basis
                        .named
                        .extend(as_it_is(&mut survey, &name, &own).map(|file| (name, file)));
                }
            }
        }
        for (name, then) in basis
            .inputs
            .iter_mut()
            .filter(|(_, then)| then.stamp == TO_RETAKE)
        {
            *then = as_it_is(&mut survey, name, &own).unwrap_or_default();
        }
        for (name, written) in &mut basis.written {
            if let Written::Made(file) | Written::Rewritten(file) = written {
                match survey.made_file(name) {
                    Some(now) => *file = now,
                    None => *written = Written::Changed,
                }
            }
        }
        // The work may have read either version of a file that changed under it, so no version can
        // count as read.
        let upstream = basis
            .upstream
            .iter_mut()
            .filter_map(|(name, then)| Some((name, then.as_mut()?)));
        for (name, then) in basis
            .inputs
            .iter_mut()
            .chain(&mut basis.named)
            .chain(upstream)
        {
            if survey.is_as(name, &own, then) == Some(false) {
                then.sha256.clear();
                then.stamp.clear();
            }
        }
        let tables: Vec<PathBuf> = self
            .tables()
            .iter()
            .map(|table| project.path(table))
            .collect();
        for name in &plan.outputs {
            basis
                .outputs
                .extend(as_it_is(&mut survey, name, &tables).map(|output| (name.clone(), output)));
        }
        basis.update_digest();
    }

    /// What has changed in its text, and in the files that its result rested on.
    pub fn changes(&self, survey: &mut Survey) -> Vec<String> {
        let Some(basis) = self.basis() else {
            return Vec::new();
        };
        let plan = self.plan().unwrap_or_default();
        let own = own_files(survey.project(), self, &plan);
        let causes = basis.causes(
            &self.spec.text_digest(),
            &self.wording(&plan),
            |how, name, then| match then {
                Some(then) if how == How::Read => survey.is_as_learned(name, then),
                Some(then) => survey.is_as(name, &own, then),
                None => Some(as_it_is(survey, name, &own).is_none()),
            },
        );
        let looks = basis
            .looks
            .iter()
            .filter(|(name, then)| !survey.is_as_seen(name, then));
        let causes = causes
            .into_iter()
            .chain(looks.map(|(name, then)| Cause::of_look(name, then)));
        let mut changes = Vec::from_iter(causes.map(|cause| cause.to_string()));
        let doubt = self
            .finding()
            .and_then(|finding| finding.doubt(survey.project()));
        changes.extend(doubt.filter(|doubt| !changes.contains(doubt)));
        changes
    }

    /// How it stands for the results that rest on it.
    pub fn as_dependency(&self, is_stale: bool) -> results::Dependency {
        if self.progress.state != State::Done {
            return results::Dependency::NotDone;
        }
        results::Dependency::Done {
            result: Dependency::from(self).digest(),
            effects: self.effects(),
            is_stale,
        }
    }

    /// The outputs that were learned and not declared. `is_shared` tells a file that another task
    /// writes too, which is a by-product.
    pub fn learned_outputs(
        &self,
        is_shared: impl Fn(&str) -> bool,
    ) -> impl Iterator<Item = (&String, &Fingerprint)> {
        let declared = Vec::from_iter(
            self.basis()
                .iter()
                .flat_map(|basis| basis.outputs.keys())
                .map(|name| normalised(name)),
        );
        let tables = self.tables();
        let made = self.basis().into_iter().flat_map(Basis::made);
        made.filter(move |(name, _)| {
            !is_shared(name)
                && !declared
                    .iter()
                    .chain(&tables)
                    .any(|own| covers(own.as_ref(), name.as_ref()))
        })
    }

    /// Its outputs that are no longer as it left them.
    pub fn changed_outputs(
        &self,
        survey: &mut Survey,
        is_shared: impl Fn(&str) -> bool,
    ) -> Vec<String> {
        let Some(basis) = self
            .basis()
            .filter(|basis| !basis.outputs.is_empty() || !basis.written.is_empty())
        else {
            return Vec::new();
        };
        let tables = Vec::from_iter(
            self.tables()
                .iter()
                .map(|table| survey.project().path(table)),
        );
        let mut causes = Vec::new();
        for (name, then) in &basis.outputs {
            causes.extend(Cause::of_file(
                How::Output,
                name,
                survey.is_as(name, &tables, then),
            ));
        }
        for (name, then) in self.learned_outputs(is_shared) {
            causes.extend(Cause::of_file(
                How::Output,
                name,
                survey.is_as_learned(name, then),
            ));
        }
        causes.iter().map(Cause::to_string).collect()
    }
}
