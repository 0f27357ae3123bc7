//! `[[tasks]]` and `[answers]` in the settings: reading them onto the board, and writing them.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use board_core::Board;
use results::Basis;
use serde_json::Value;
use system::{Fields, Project, Result, TaskId, files, invalid, key, note, text};
use task_core::settings::Settings;
use task_core::{State, Task};
use toml_edit::{ArrayOfTables, DocumentMut, InlineTable, Item, Table, value};

use task_core::model_scripts::{ModelScripts, how_to_accept};

use crate::input::Options;

const FILE: &str = "from_file";
const EACH: &str = "each";
const SHEET: &str = "file_sheet";
const ENCODING: &str = "file_encoding";
const KEEP: &str = "keep_columns";
const MEMBERS: &str = ".sources/settings.members";

fn tasks_of(entry: &Fields, project: &Project) -> Result<Vec<Task>> {
    let mut options = Options::default();
    let mut file = None;
    let words = |value: &Value| text::of_value(value).into_owned();
    for (name, given) in entry {
        match (name.as_str(), given) {
            (FILE, _) => file = Some(project.path(words(given))),
            (SHEET, _) => options.sheet = Some(words(given)),
            (ENCODING, _) => options.encoding = Some(words(given)),
            (KEEP, _) => options.keep_columns = *given == true,
            (EACH, Value::Object(axes)) => {
                options.each = axes
                    .iter()
                    .map(|(key, values)| (key.clone(), words(values)))
                    .collect()
            }
            _ => options.set.push((name.clone(), words(given))),
        }
    }
    if let Some(path) = file
        .as_ref()
        .and_then(|file| project.path(file).canonicalize().ok())
    {
        let name = project.relative(&path);
        if ModelScripts::read(project)?.find(&name, &path).is_some() {
            return Err(invalid!("an agent wrote {name}; {}", how_to_accept(&name)));
        }
    }
    options
        .read(file.as_deref(), project)
        .map(crate::input::List::tasks)
}

fn wanted(board: &Board, settings: &Settings) -> Result<Vec<Task>> {
    let mut tasks = Vec::new();
    for (entry, nth) in settings.tasks.iter().zip(1..) {
        let own = tasks_of(entry, board.project());
        tasks.extend(
            own.map_err(|error| {
                invalid!("{}, [[tasks]] number {nth}: {error}", Project::SETTINGS)
            })?,
        );
    }
    Ok(tasks)
}

fn apply_answers(board: &Board, settings: &Settings) -> Result<bool> {
    let mut has_changed = false;
    for (id, answer) in &settings.answers {
        let answer = text::of_value(answer);
        let task = board.get(&id.parse()?)?.filter(Task::is_decision);
        let task = task.ok_or_else(|| {
            invalid!(
                "{}: [answers] has {id}, which is no decision",
                Project::SETTINGS
            )
        })?;
        if task.progress.state == State::Done
            && task.progress.summary == Some(task.choice_meant(&answer)?)
        {
            continue;
        }
        if task.progress.state == State::Done {
            board.retry(&task.id)?;
        }
        board.answer(&task.id, &answer)?;
        has_changed = true;
    }
    Ok(has_changed)
}

/// A file that outlives its task looks like raw data from then on.
fn note_removed(removed: &[Task], staying: &[Task]) {
    let read = staying
        .iter()
        .filter_map(Task::basis)
        .flat_map(Basis::named_files);
    let read = HashSet::<&str>::from_iter(read);
    for task in removed {
        let made = task
            .basis()
            .into_iter()
            .flat_map(Basis::made)
            .map(|(name, _)| name);
        match text::list_first(made.filter(|name| read.contains(name.as_str())), 5) {
            none if none.is_empty() => note!("removed {}", task.id),
            files => note!(
                "removed {}, so nothing makes {files} any more, which another task reads",
                task.id
            ),
        }
    }
}

/// Makes the board follow the entries, and returns all its tasks. A `dry_run` returns them as they
/// would be.
pub fn follow(board: &Board, settings: &Settings, dry_run: bool) -> Result<Vec<Task>> {
    let path = board.folder().join(MEMBERS);
    let before = members(board);
    let given = wanted(board, settings)?;
    let ids = Vec::from_iter(given.iter().map(|task| task.id.clone()));
    let staying = HashSet::<&TaskId>::from_iter(&ids);
    if !dry_run {
        board.finish_adding()?;
    }
    let scan = board.scan()?;
    if let Some(problem) = scan.problems.first() {
        return Err(invalid!("{}", problem.detail));
    }
    let (removed, mut tasks): (Vec<Task>, Vec<Task>) = scan
        .tasks
        .into_iter()
        .partition(|task| before.contains(&task.id) && !staying.contains(&task.id));
    let mut given = Vec::from_iter(
        board
            .respell(&given, &removed)
            .into_iter()
            .map(std::borrow::Cow::into_owned),
    );
    let places = HashMap::<TaskId, usize>::from_iter(
        tasks
            .iter()
            .enumerate()
            .map(|(at, task)| (task.id.clone(), at)),
    );
    let same = |task: &Task| {
        places
            .get(&task.id)
            .filter(|at| tasks[**at].spec == task.spec)
    };
    let order: Option<Vec<&usize>> = given.iter().map(same).collect();
    let is_current =
        removed.is_empty() && order.is_some_and(|order| order.is_sorted_by(|a, b| a < b));
    if dry_run {
        board.sync(&given, &removed, true)?;
        for task in given.drain(..) {
            match places.get(&task.id) {
                Some(at) => tasks[*at].spec = task.spec,
                None => tasks.push(task),
            }
        }
        return Ok(tasks);
    }
    if !is_current {
        // The list is longest while the board changes, so that a kill leaves no task unlisted.
        board.create()?;
        files::replace_json(&path, &Vec::from_iter(before.iter().chain(&ids)))?;
        board.sync(&given, &removed, false)?;
        note_removed(&removed, &tasks);
    }
    if !is_current || before.len() != ids.len() {
        files::replace_json(&path, &ids)?;
    }
    if apply_answers(board, settings)? || !is_current {
        tasks = board.scan()?.tasks;
    }
    Ok(tasks)
}

/// The tasks that the entries now give otherwise than the board has them, or give no more.
pub fn ahead_of(board: &Board) -> Result<Vec<TaskId>> {
    // Those who use the settings say what is wrong with them.
    let Ok(settings) = Settings::load(board.project()) else {
        return Ok(Vec::new());
    };
    let mut gone = members(board);
    let is_main = board.folder().parent() == Some(board.project().root());
    if !is_main || (settings.tasks.is_empty() && gone.is_empty()) {
        return Ok(Vec::new());
    }
    let mut ahead = Vec::new();
    for task in board.respell(&wanted(board, &settings)?, &[]) {
        gone.remove(&task.id);
        if board.get(&task.id)?.is_none_or(|now| now.spec != task.spec) {
            ahead.push(task.id.clone());
        }
    }
    ahead.extend(gone);
    Ok(ahead)
}

pub fn reminder(ahead: &[TaskId]) -> Option<String> {
    let ids = text::list_first(ahead, 10);
    (!ahead.is_empty()).then(|| {
        format!(
            "{} has changed for {ids}; run `orchestrator build`",
            Project::SETTINGS
        )
    })
}

/// The tasks that the entries last put on the board.
pub fn members(board: &Board) -> BTreeSet<TaskId> {
    files::read_json(&board.folder().join(MEMBERS)).unwrap_or_default()
}

/// What `task add` was given, as an entry.
pub struct Entry<'a> {
    pub file: Option<&'a Path>,
    pub options: &'a Options,
}

impl Entry<'_> {
    fn table(&self, project: &Project) -> Result<Table> {
        let options = self.options;
        let mut table = Table::new();
        if self.file == Some(Path::new("-"))
            || options.each.iter().any(|(_, values)| values == "@-")
        {
            return Err(invalid!(
                "--save cannot keep what comes on stdin; put that in a file"
            ));
        }
        if let Some(file) = self.file {
            let here = std::path::absolute(file).ok().filter(|path| path.exists());
            table[FILE] = value(project.relative(&here.unwrap_or_else(|| PathBuf::from(file))));
        }
        let is_id = |(name, _): &&(String, String)| key::canonical(name) == "id";
        for (name, given) in options.set.iter().filter(is_id).chain(&options.set) {
            table[name] = value(given);
        }
        if !options.each.is_empty() {
            table[EACH] = value(InlineTable::from_iter(
                options
                    .each
                    .iter()
                    .map(|(key, values)| (key, values.as_str())),
            ));
        }
        let group = options.solve_once.then(|| "all".to_owned());
        for (name, given) in [
            (SHEET, &options.sheet),
            (ENCODING, &options.encoding),
            ("solve_once", &group),
        ] {
            table.extend(given.as_ref().map(|given| (name, given)));
        }
        table.extend(options.keep_columns.then_some((KEEP, true)));
        Ok(table)
    }

    /// Replaces the entry that gave any of these tasks, or else adds one.
    pub fn save(
        &self,
        project: &Project,
        ids: &[&TaskId],
        document: &mut DocumentMut,
    ) -> Result<()> {
        let mut new = self.table(project)?;
        let gives = |entry: &Fields| {
            tasks_of(entry, project)
                .unwrap_or_default()
                .into_iter()
                .map(|task| task.id)
                .collect::<Vec<_>>()
        };
        let given = Vec::from_iter(Settings::load(project)?.tasks.iter().map(gives));
        let entries = document
            .entry("tasks")
            .or_insert(Item::ArrayOfTables(ArrayOfTables::new()));
        let entries = entries
            .as_array_of_tables_mut()
            .ok_or_else(|| invalid!("write `tasks` in {} as [[tasks]]", Project::SETTINGS))?;
        let is_one = self.file.is_none() && self.options.each.is_empty();
        let Some((old, own)) = entries
            .iter_mut()
            .zip(given)
            .find(|(_, own)| own.iter().any(|id| ids.contains(&id)))
        else {
            new.retain(|_, item| item.as_str() != Some("") || !is_one);
            entries.push(new);
            return Ok(());
        };
        if is_one && own.len() > 1 {
            return Err(invalid!(
                "{} is one of a list in {}; edit that list",
                ids[0],
                Project::SETTINGS
            ));
        }
        // An update of one task changes only what it names, and an empty value takes a field away.
        old.retain(|name, _| {
            new.get(name)
                .map_or(is_one, |item| item.as_str() != Some(""))
        });
        for (name, mut item) in new
            .into_iter()
            .filter(|(_, item)| item.as_str() != Some(""))
        {
            if let Some((new, old)) = item
                .as_value_mut()
                .zip(old.get(&name).and_then(Item::as_value))
            {
                *new.decor_mut() = old.decor().clone();
            }
            old[&name] = item;
        }
        Ok(())
    }
}

/// Notes that an entry now gives these tasks, so that they leave the board with it.
pub fn note_members(board: &Board, ids: &[&TaskId]) -> Result<()> {
    let path = board.folder().join(MEMBERS);
    let mut members = members(board);
    members.extend(ids.iter().map(|id| (*id).clone()));
    files::replace_json(&path, &members)
}

pub fn save_answer(project: &Project, id: &TaskId, answer: &str) -> Result<()> {
    crate::settings_file::edit(project, |document| {
        document.entry("answers").or_insert_with(toml_edit::table)[id.as_str()] = value(answer);
        Ok(())
    })
}
