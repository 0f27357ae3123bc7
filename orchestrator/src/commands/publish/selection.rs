//! The columns that `SOURCE#NAME,NAME` picks: tasks of a table, or estimations of a task or a file.

use std::collections::HashSet;
use std::path::Path;

use estimates::{Estimation, Frame};
use itertools::Itertools;
use paper::tables::entries::Results;
use paper::tables::names::Pattern;
use paper::tables::style::{Content, OWN_PANELS};
use results::{Found, Log, MAX_LOG_BYTES, copy_estimation};
use system::{Result, TaskId, files, invalid, text};
use task_core::{Column, State, Table, Task};

use super::source::Source;

/// Where the names of files start from, or that there may be none.
#[derive(Clone, Copy, PartialEq)]
pub enum Files {
    FromHere,
    FromRoot,
    /// A model could have typed any file.
    Refused,
}

/// An estimation stands in it as a done task, with that estimation as its result.
pub struct Selection {
    table: Table,
    tasks: Vec<Task>,
    stale: HashSet<TaskId>,
    pub files: Files,
    pub frames: Vec<Frame>,
    pub has_stale_frames: bool,
    /// Whether it is all of one table that tasks name.
    pub is_table: bool,
    /// The sources as they are to be saved: paths from the project's root, and names for positions.
    pub pinned: Vec<String>,
    warnings: Vec<String>,
}

enum Origin<'a> {
    Table(Results<'a>),
    Task(&'a Task),
    /// From the project's root.
    File(String),
}

fn origin<'a>(source: &'a Source, name: &str, files: Files) -> Option<Origin<'a>> {
    let project = source.board.project();
    let task = || {
        source
            .tasks
            .iter()
            .find(|task| task.id.key() == name.to_lowercase())
    };
    let file = || {
        let here = std::path::absolute(name)
            .ok()
            .filter(|path| files == Files::FromHere && path.is_file());
        let path = here.unwrap_or_else(|| project.path(name));
        (files != Files::Refused && path.is_file())
            .then(|| system::path::normalised(&project.relative(&path)))
    };
    let table = source.find(name).ok().map(Origin::Table);
    table
        .or_else(|| task().map(Origin::Task))
        .or_else(|| file().map(Origin::File))
}

/// The source, and the names after its `#`. A source's own name may have one too.
fn split<'a>(source: &'a Source, given: &str, files: Files) -> Result<(Origin<'a>, Vec<String>)> {
    let cuts = given
        .match_indices(['#', '＃'])
        .map(|(at, sign)| (&given[..at], &given[at + sign.len()..]));
    for (name, picks) in [(given, "")].into_iter().chain(cuts) {
        if let Some(origin) = origin(source, name, files) {
            return Ok((
                origin,
                Pattern::list(picks)
                    .into_iter()
                    .map(|pick| pick.name.written)
                    .collect(),
            ));
        }
    }
    let name = given.split('#').next().unwrap_or(given);
    let error = source
        .find(name)
        .err()
        .map(|error| error.to_string())
        .unwrap_or_default();
    Err(invalid!(
        "{error}, and there is no task{} of that name",
        if files == Files::Refused {
            ""
        } else {
            " or file"
        }
    ))
}

fn column_task(owner: &Task, id: TaskId, name: &str, estimation: &Estimation) -> Task {
    let log = Log {
        name: &estimation.file,
        offset: 0,
        line: &|_| String::new(),
    };
    let main = owner
        .plan()
        .ok()
        .and_then(|plan| estimation.find(plan.main_term.as_ref()?).ok());
    let copied = copy_estimation(estimation, main, &[], &log);
    let mut task = Task {
        id,
        ..Task::from_text(owner.id.clone(), "")
    };
    let title = estimation.own_name.as_ref().or(estimation.depvar.as_ref());
    let usual = if estimation.is_written() { "" } else { name };
    task.spec.title = Task::from_text(task.id.clone(), title.map_or(usual, String::as_str))
        .spec
        .description;
    task.spec.keys.clone_from(&owner.spec.keys);
    task.spec.keys.insert("name".to_owned(), name.into());
    task.spec.keys.insert(
        "table_panel".to_owned(),
        estimation.panel.clone().unwrap_or_default().into(),
    );
    for (level, group) in estimation.groups.iter().enumerate() {
        task.spec
            .keys
            .insert(format!("table_group{level}"), group.as_str().into());
    }
    task.progress.state = State::Done;
    task.progress.result = Some(copied.fields);
    task.progress.meta.record.provenance = copied.provenance;
    task
}

/// With an empty column wherever a panel lacks one that another panel has, so that none shifts.
fn padded(picked: Vec<(&str, Estimation)>) -> Vec<(&str, Estimation)> {
    let mut all = Vec::new();
    for table in picked
        .chunk_by(|(_, a), (_, b)| a.panel.is_some() && (&a.file, &a.lines) == (&b.file, &b.lines))
    {
        let columns = Vec::from_iter(
            table
                .iter()
                .unique_by(|(_, it)| it.column)
                .sorted_by_key(|(_, it)| it.column),
        );
        for panel in table.chunk_by(|(_, a), (_, b)| a.panel == b.panel && a.column < b.column) {
            for (name, other) in &columns {
                let empty = || {
                    let mut empty = Estimation::default();
                    (empty.own_name, empty.depvar, empty.groups) = (
                        other.own_name.clone(),
                        other.depvar.clone(),
                        other.groups.clone(),
                    );
                    empty.panel.clone_from(&panel[0].1.panel);
                    (*name, empty)
                };
                all.push(
                    panel
                        .iter()
                        .find(|(_, it)| it.column == other.column)
                        .cloned()
                        .unwrap_or_else(empty),
                );
            }
        }
    }
    all
}

impl Selection {
    pub fn of(source: &Source, given: &[String], files: Files) -> Result<Self> {
        let mut selection = Self {
            table: Table {
                path: given.first().cloned().unwrap_or_default(),
                columns: Vec::new(),
            },
            tasks: Vec::new(),
            stale: source.stale.keys().cloned().collect(),
            files,
            frames: Vec::new(),
            has_stale_frames: false,
            is_table: false,
            pinned: Vec::new(),
            warnings: Vec::new(),
        };
        let project = source.board.project();
        for one in given {
            match split(source, one, files)? {
                (Origin::Table(results), picks) => {
                    selection.is_table = given.len() == 1 && picks.is_empty();
                    selection.add_table(&results, &picks)?;
                }
                (Origin::Task(task), picks) => {
                    let found = task.found(project);
                    let has_own = !task.product().terms().is_empty() || found.is_empty();
                    if task.progress.state != State::Done || (picks.is_empty() && has_own) {
                        selection.add(task.clone());
                        selection.pinned.push(one.clone());
                    } else {
                        selection.add_found(
                            task.id.as_str(),
                            task,
                            &found,
                            &picks,
                            source.stale.contains_key(&task.id),
                        )?;
                    }
                }
                (Origin::File(name), picks) => {
                    let found = Found::in_text(
                        &name,
                        &text::lossy(&files::read(&project.path(&name), MAX_LOG_BYTES)?),
                    );
                    let has_written = |task: &&Task| {
                        task.basis()
                            .is_some_and(|basis| basis.written.contains_key(&name))
                    };
                    let is_stale = source
                        .tasks
                        .iter()
                        .filter(has_written)
                        .any(|task| source.stale.contains_key(&task.id));
                    selection.add_found(
                        &name,
                        &Task::from_text("file".parse()?, ""),
                        &found,
                        &picks,
                        is_stale,
                    )?;
                }
            }
        }
        if !selection.frames.is_empty() && !selection.tasks.is_empty() {
            return Err(invalid!(
                "a descriptive table cannot stand beside estimations; make two tables"
            ));
        }
        Ok(selection)
    }

    fn add(&mut self, task: Task) {
        self.table.columns.push(Some(Column {
            is_stale: self.stale.contains(&task.id),
            ..Column::from(&task)
        }));
        self.tasks.push(task);
    }

    fn add_table(&mut self, results: &Results, picks: &[String]) -> Result<()> {
        let path = &results.table.path;
        if picks.is_empty() {
            self.table.path.clone_from(path);
            self.table
                .columns
                .extend(results.table.columns.iter().cloned());
            self.tasks
                .extend(results.present().map(|entry| entry.task.clone()));
        }
        for pick in picks {
            let glob = system::Glob::new(pick)?;
            let picked = Vec::from_iter(
                results
                    .present()
                    .filter(|entry| glob.matches(entry.task.id.as_str())),
            );
            if picked.is_empty() {
                return Err(invalid!(
                    "{path} has no task {pick}; it has {}",
                    results.ids(|_| true)
                ));
            }
            picked
                .into_iter()
                .for_each(|entry| self.add(entry.task.clone()));
        }
        self.pinned.push(
            format!("{path}#{}", picks.join(","))
                .trim_end_matches('#')
                .to_owned(),
        );
        Ok(())
    }

    /// With no `picks`: the models' own summaries, or else the written columns, or else the frames.
    fn add_found(
        &mut self,
        origin: &str,
        owner: &Task,
        found: &Found,
        picks: &[String],
        is_stale: bool,
    ) -> Result<()> {
        let names = found.names();
        let count = found.estimations.len();
        let mut places = Vec::new();
        let mut pinned = Vec::new();
        for pick in picks {
            let picked = found
                .pick(&names, pick)
                .map_err(|error| invalid!("{origin} {error}"))?;
            pinned.push(
                if pick.parse::<usize>().is_ok() {
                    &names.names[picked[0]]
                } else {
                    pick
                }
                .clone(),
            );
            places.extend(picked);
        }
        if picks.is_empty() {
            places.extend((0..count).filter(|at| !found.estimations[*at].is_written()));
            if places.is_empty() {
                places.extend(if count > 0 {
                    0..count
                } else {
                    0..names.names.len()
                });
            }
        }
        if places.is_empty() {
            return Err(invalid!(
                "{origin} has no table that can be read; see `orchestrator estimates`"
            ));
        }
        self.pinned.push(
            format!("{origin}#{}", pinned.join(","))
                .trim_end_matches('#')
                .to_owned(),
        );
        let estimations = places
            .iter()
            .filter_map(|at| Some((&*names.names[*at], found.estimations.get(*at)?.clone())));
        let estimations = Vec::from_iter(estimations);
        for (file, line, why) in &found.left_out {
            if picks.is_empty()
                || estimations
                    .iter()
                    .any(|(_, it)| it.file == *file && it.lines.contains(line))
            {
                self.warnings
                    .push(format!("left out of {file}, at line {line}: {why}"));
            }
        }
        let stem = system::path::file_name(Path::new(origin));
        for (name, estimation) in padded(estimations) {
            let wanted = format!("{stem}#{name}").replace(['/', '\\'], "-");
            let wanted = text::clip(wanted.trim_start_matches('.'), 90);
            let is_free = |id: &TaskId| !self.tasks.iter().any(|task| task.id == *id);
            let id = wanted.trim().parse().ok().filter(is_free);
            let id: TaskId =
                id.map_or_else(|| format!("column {}", self.tasks.len() + 1).parse(), Ok)?;
            self.stale.extend(is_stale.then(|| id.clone()));
            self.add(column_task(owner, id, name, &estimation));
        }
        self.frames.extend(
            places
                .iter()
                .filter_map(|at| found.frames.get(at.checked_sub(count)?).cloned()),
        );
        self.has_stale_frames |= is_stale && !self.frames.is_empty();
        Ok(())
    }

    pub fn results(&self) -> Results<'_> {
        Results::new(&self.table, &self.tasks, |id| self.stale.contains(id))
    }

    /// What its reader should know of what is left out, blank, not done or stale.
    pub fn gaps(&self) -> Vec<String> {
        let stale = self
            .has_stale_frames
            .then(|| format!("stale: {}", self.pinned.join(", ")));
        let left_out = self.warnings.iter().take(10).cloned();
        super::source::gaps(&self.results())
            .into_iter()
            .chain(stale)
            .chain(left_out)
            .collect()
    }

    pub fn warn(&self) {
        for gap in self.gaps() {
            system::note!("warning: {gap}");
        }
    }

    /// A written table keeps its panels and spanning headings, unless others are asked for.
    pub fn arrange(&self, content: &mut Content) {
        let has = |key: &str| {
            self.tasks
                .iter()
                .any(|task| task.spec.keys.get(key).is_some_and(|value| value != ""))
        };
        if content.panel_by.is_none() && has("table_panel") {
            content.panel_by = Some(OWN_PANELS.to_owned());
        }
        if content.group_by.is_empty() && self.pinned.len() == 1 && !self.pinned[0].contains(',') {
            let keys = (0..)
                .map(|level| format!("table_group{level}"))
                .take_while(|key| has(key));
            content.group_by = keys.map(|key| format!("{{{{{key}}}}}")).collect();
        }
    }
}
