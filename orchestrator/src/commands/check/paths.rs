//! What is wrong with the files that tasks read and write: one that is missing, shared, or read too
//! early.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use results::Survey;
use system::path::{covers, fixed_part, normalised};
use system::{Project, TaskId, text};
use task_core::{BlockedKind, State, Task};

use super::{Findings, Level};

/// Each declared output, with the tasks that write it.
struct Writers<'a>(BTreeMap<PathBuf, Vec<&'a Task>>);

impl<'a> Writers<'a> {
    fn of(tasks: &'a [Task]) -> Self {
        let mut writers = BTreeMap::<PathBuf, Vec<&Task>>::new();
        for task in tasks {
            for output in &task.spec.outputs {
                writers
                    .entry(normalised(output).into())
                    .or_default()
                    .push(task);
            }
        }
        Self(writers)
    }

    /// The outputs that reading `name` would reach: that file, a folder that holds it, or what it
    /// holds or matches.
    fn behind(&self, name: &str) -> Vec<(&Path, &'a Task)> {
        let name = PathBuf::from(normalised(name));
        let top = fixed_part(&name);
        let above = top
            .ancestors()
            .skip(1)
            .filter_map(|folder| self.0.get_key_value(folder));
        let below = self
            .0
            .range(top.clone()..)
            .take_while(|(output, _)| output.starts_with(&top));
        above
            .chain(below.filter(|(output, _)| **output == top || covers(&name, output)))
            .flat_map(|(output, tasks)| tasks.iter().map(move |task| (output.as_path(), *task)))
            .collect()
    }
}

pub(super) fn examine(project: &Project, tasks: &[Task], findings: &mut Findings) {
    let live: Vec<&Task> = tasks
        .iter()
        .filter(|task| task.progress.blocked_kind != Some(BlockedKind::Cancelled))
        .collect();
    let shown: Vec<Task> = live.iter().map(|task| task.shown()).collect();
    let writers = Writers::of(&shown);
    let mut survey = Survey::new(project, false);
    let mut missing = BTreeMap::<&String, Vec<&TaskId>>::new();
    for task in shown
        .iter()
        .filter(|task| task.progress.state == State::Pending)
    {
        for input in task
            .spec
            .inputs
            .iter()
            .filter(|input| !input.contains("{{answer:"))
        {
            let is_coming = || {
                writers
                    .behind(input)
                    .iter()
                    .any(|(_, writer)| writer.progress.state != State::Done)
            };
            if !survey.expand(input).is_ok_and(|found| !found.is_empty()) && !is_coming() {
                missing.entry(input).or_default().push(&task.id);
            }
        }
    }
    for (path, ids) in missing {
        findings.add(
            Level::Problem,
            "inputs",
            format!(
                "{path} does not exist, and {} would read it",
                text::list_first(ids, 5)
            ),
        );
    }

    examine_work_dirs(project, tasks, findings);
    examine_scripts(project, tasks, findings);

    let mut shared = BTreeMap::<String, Vec<&TaskId>>::new();
    for (output, tasks) in &writers.0 {
        shared.insert(
            format!("write the output {}", output.display()),
            tasks.iter().map(|task| &task.id).collect(),
        );
    }
    for (task, column) in live
        .iter()
        .filter_map(|task| Some((task, task.spec.column?)))
    {
        for table in task.tables() {
            shared
                .entry(format!("take column {column} of {table}"))
                .or_default()
                .push(&task.id);
        }
    }
    for (what, ids) in shared.into_iter().filter(|(_, ids)| ids.len() > 1) {
        findings.add(
            Level::Problem,
            "clash",
            format!("{} all {what}; give each its own", text::list_first(ids, 5)),
        );
    }
    if !writers.0.is_empty() {
        examine_order(project, &live, &shown, &writers, findings);
    }
}

fn examine_work_dirs(project: &Project, tasks: &[Task], findings: &mut Findings) {
    let mut missing = BTreeMap::<PathBuf, Vec<&Task>>::new();
    for task in tasks
        .iter()
        .filter(|task| task.progress.state == State::Pending)
    {
        let work_dir = task.work_dir();
        if !work_dir.is_root() && !project.path(work_dir.path()).is_dir() {
            missing
                .entry(work_dir.path().to_owned())
                .or_default()
                .push(task);
        }
    }
    for (folder, tasks) in missing {
        // A task that they wait for may make it.
        let level = if tasks.iter().any(|task| task.spec.blocked_by.is_empty()) {
            Level::Problem
        } else {
            Level::Warning
        };
        let ids = text::list_first(tasks.iter().map(|task| &task.id), 5);
        findings.add(
            level,
            "inputs",
            format!(
                "{} is not a folder, and is the `work_dir` of {ids}",
                folder.display()
            ),
        );
    }
}

/// A task that waits for another may be given its script by that one.
fn examine_scripts(project: &Project, tasks: &[Task], findings: &mut Findings) {
    let mut missing = BTreeMap::<String, Vec<&TaskId>>::new();
    for task in tasks
        .iter()
        .filter(|task| task.progress.state == State::Pending && task.spec.blocked_by.is_empty())
    {
        if let Some(script) = task.missing_script(project) {
            missing.entry(script).or_default().push(&task.id);
        }
    }
    if !missing.is_empty() {
        let scripts = text::list_first(missing.keys(), 5);
        let ids = text::list_first(missing.values().flatten(), 5);
        findings.add(
            Level::Warning,
            "inputs",
            format!("{ids} would run {scripts}, which the project does not have"),
        );
    }
}

/// Whether `from` waits for `to`, at any remove.
fn waits_for(by_id: &HashMap<&TaskId, &Task>, from: &Task, to: &TaskId) -> bool {
    let mut unread: Vec<&TaskId> = from.spec.blocked_by.iter().collect();
    let mut seen = HashSet::new();
    while let Some(id) = unread.pop() {
        if id == to {
            return true;
        }
        unread.extend(
            by_id
                .get(id)
                .filter(|_| seen.insert(id))
                .into_iter()
                .flat_map(|task| &task.spec.blocked_by),
        );
    }
    false
}

/// Names each task that reads another's output, where neither waits for the other.
fn examine_order(
    project: &Project,
    tasks: &[&Task],
    shown: &[Task],
    writers: &Writers,
    findings: &mut Findings,
) {
    let by_id: HashMap<&TaskId, &Task> = shown.iter().map(|task| (&task.id, task)).collect();
    let mut unordered = BTreeMap::<(&TaskId, &Path), (Level, Vec<&TaskId>)>::new();
    for (task, reader) in tasks.iter().zip(shown) {
        let declared = reader
            .spec
            .inputs
            .iter()
            .flat_map(|input| writers.behind(input))
            .map(|found| (found, true));
        // A folder that a command names, or writes into, is no sign that it reads all that is
        // there.
        let named = task.named_paths(project);
        let named = named
            .iter()
            .filter_map(|name| writers.0.get_key_value(Path::new(name)))
            .flat_map(|(output, tasks)| {
                tasks
                    .iter()
                    .map(move |task| ((output.as_path(), *task), false))
            });
        let is_unordered = |((output, writer), _): &((&Path, &Task), bool)| {
            let is_own = reader
                .spec
                .outputs
                .iter()
                .any(|own| Path::new(&normalised(own)) == *output);
            // An output with several writers is named as a clash already.
            let is_shared = writers.0[*output].len() > 1;
            !is_own
                && !is_shared
                && !waits_for(&by_id, reader, &writer.id)
                && !waits_for(&by_id, writer, &reader.id)
        };
        if let Some(((output, writer), is_declared)) = declared.chain(named).find(is_unordered) {
            let is_race = is_declared
                && [reader, writer]
                    .iter()
                    .all(|task| task.progress.state != State::Done);
            let (level, readers) = unordered
                .entry((&writer.id, output))
                .or_insert((Level::Warning, Vec::new()));
            *level = if is_race { Level::Problem } else { *level };
            readers.push(&reader.id);
        }
    }
    for ((writer, output), (level, readers)) in unordered {
        let readers = text::list_first(readers, 5);
        findings.add(
            level,
            "order",
            format!(
                "{writer} writes {}, which is read by {readers}; add {writer} to `blocked_by` \
                 there",
                output.display()
            ),
        );
    }
}
