//! Task lists as people save them. Whatever is ambiguous is refused with the file, the row and the cause.

mod axis;
mod delimited;
mod file;
mod grid;
mod header;
mod json;
mod meant;
mod record;
mod sheet;
mod warnings;
mod xlsx;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use axis::Axis;
use grid::Grid;
use header::Expected;
use record::{MAX_TASK_BYTES, MAX_TASKS, Record, Take};
use serde_json::Value;
use task_core::{Fields, Project, Result, Task, TaskId, fields, files, invalid};
use warnings::Warnings;

#[derive(Clone, Default, clap::Args)]
#[command(about = None, long_about = None)]
pub struct Options {
    /// A default for every task in the file; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_value)]
    pub set: Vec<(String, String)>,
    /// One task for each value: a,b or 1..6 or glob:data/*.csv or @FILE (@- for stdin); several give every combination
    #[arg(long, value_name = "KEY=VALUES", value_parser = key_value)]
    pub each: Vec<(String, String)>,
    /// Have an agent solve one task and write a command for the rest, which other agents check
    #[arg(long)]
    solve_once: bool,
    /// Keep columns whose names look like a slip for a field, such as `blockedby`
    #[arg(long)]
    keep_columns: bool,
    /// The file, if it has been read already. A pipe cannot be read twice.
    #[arg(skip)]
    pub contents: Option<Arc<file::Contents>>,
    /// The worksheet to read, where a workbook has several
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    /// The file's encoding, where the guess is wrong
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// Whether each row keeps its [`cells`](Row::cells).
    #[arg(skip)]
    pub keeps_cells: bool,
}

pub fn key_value(text: &str) -> Result<(String, String)> {
    let pair = text.split_once('=').filter(|(key, _)| !key.trim().is_empty());
    pair.map(|(key, value)| (key.trim().to_owned(), value.to_owned())).ok_or_else(|| invalid!("write it as KEY=VALUE"))
}

pub struct Row {
    pub task: Task,
    /// The file gave no id, so it is derived from the task.
    pub is_derived: bool,
    /// Its cell of a grid, as part of an id.
    pub suffix: Option<String>,
    /// What it has in the file's columns and the grid's.
    pub cells: Fields,
}

/// A file of tasks, read and checked whole.
pub struct List {
    pub rows: Vec<Row>,
    /// The same for the same file, whatever it holds; for stdin, the same for the same bytes.
    pub source: String,
    /// It came through a pipe, so an edited version cannot be told from another list.
    pub is_piped: bool,
}

impl List {
    pub fn tasks(self) -> Vec<Task> {
        self.rows.into_iter().map(|row| row.task).collect()
    }
}

impl Options {
    /// What the list's [`source`](List::source) will be, before any task is made.
    pub fn source(&mut self, path: Option<&Path>, project: &Project) -> Result<String> {
        let Some(path) = path else { return Ok(self.grid_source()) };
        Ok(self.contents.insert(Arc::new(file::read(path, project.root())?)).source(project))
    }

    fn grid_source(&self) -> String {
        let keys: Vec<String> = self.each.iter().map(|(key, _)| fields::canonical(key)).collect();
        format!("--each {}", keys.join(" "))
    }

    /// The tasks of a file, or of the defaults alone, once for each cell of the grid.
    pub fn read(&self, path: Option<&Path>, project: &Project) -> Result<List> {
        let grid = self.grid(path, project)?;
        let Some(path) = path else {
            let rows = self.rows(&grid, false, |take| take(Record::new("the task".to_owned(), Fields::new())))?;
            return Ok(List { rows, source: self.grid_source(), is_piped: false });
        };
        let contents = self.contents.clone().map_or_else(|| file::read(path, project.root()).map(Arc::new), Ok)?;
        let file::Contents { bytes, real } = &*contents;
        let mut warnings = Warnings::default();
        let rows = self.rows(&grid, true, |take| self.records(bytes, path, &mut warnings, take));
        let rows = rows.map_err(|error| invalid!("{}: {error}", file::name(path)))?;
        for warning in rows.iter().filter(|_| !self.keep_columns).flat_map(|row| meant::unused(&row.task)) {
            warnings.add(None, &warning);
        }
        warnings.print(&file::name(path));
        Ok(List { rows, is_piped: real.is_none(), source: contents.source(project) })
    }

    /// The same for rows that are in hand.
    pub fn expand(&self, rows: Vec<Fields>, project: &Project) -> Result<Vec<Task>> {
        let is_listed = rows.len() > 1;
        let give =
            |take: Take| (1..).zip(rows).try_for_each(|(nth, row)| take(Record::new(format!("task {nth}"), row)));
        Ok(self.rows(&self.grid(None, project)?, is_listed, give)?.into_iter().map(|row| row.task).collect())
    }

    fn grid(&self, path: Option<&Path>, project: &Project) -> Result<Grid> {
        if self.each.iter().filter(|(_, values)| values == "@-").count() + usize::from(path.is_some_and(file::is_stdin))
            > 1
        {
            return Err(invalid!("stdin can be read only once; put the other list in a file"));
        }
        let mut keys = HashSet::new();
        if let Some((key, _)) = self.each.iter().find(|(key, _)| !keys.insert(fields::canonical(key))) {
            return Err(invalid!("--each {key} is given twice; list all its values at once, as in {key}=a,b"));
        }
        let axis = |(key, values): &(String, String)| Axis::read(key, values, project, self.encoding.as_deref());
        self.each.iter().map(axis).collect::<Result<_>>().map(Grid)
    }

    fn records(&self, bytes: &[u8], path: &Path, warnings: &mut Warnings, take: Take) -> Result<()> {
        let expected = Expected::new(&self.set);
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        if bytes.starts_with(b"PK\x03\x04") {
            return xlsx::read(bytes, self.sheet.as_deref(), &expected, warnings, take);
        }
        if bytes.starts_with(b"\xd0\xcf\x11\xe0") {
            return Err(invalid!("this is an old or password-protected workbook; save it as xlsx or CSV"));
        }
        let text = file::decode(bytes, path, self.encoding.as_deref())?;
        let text = text.trim_start_matches('\u{feff}').trim_end_matches('\u{1a}');
        let is_json = match extension.as_str() {
            "json" | "jsonl" | "ndjson" => true,
            "csv" | "tsv" => false,
            _ => text.trim_start().starts_with(['{', '[']),
        };
        if is_json { json::read(text, take) } else { delimited::read(text, &expected, warnings, take) }
    }

    /// Makes a task of each record as `give` hands it over. A grid needs them all first.
    fn rows(&self, grid: &Grid, is_listed: bool, give: impl FnOnce(Take) -> Result<()>) -> Result<Vec<Row>> {
        let (mut rows, mut occurrences, mut places) = (Vec::new(), HashMap::<String, u32>::new(), HashMap::new());
        let mut columns: HashSet<String> = grid.0.iter().map(|axis| axis.key.clone()).collect();
        let mut add = |Record { place, fields, suffix }, columns: &HashSet<String>| {
            let cells = fields.iter().filter(|(key, _)| self.keeps_cells && columns.contains(*key));
            let cells = cells.map(|(key, value)| (key.clone(), value.clone())).collect();
            let mut row = self.task(fields).map_err(|error| invalid!("{place}: {error}"))?;
            if row.is_derived {
                let spec = serde_json::json!(row.task.spec);
                let sorted: BTreeMap<_, _> = spec
                    .as_object()
                    .into_iter()
                    .flatten()
                    .map(|(key, value)| (fields::canonical(key), value))
                    .collect();
                let digest = files::digest(files::to_json(&sorted));
                let nth = occurrences.entry(digest.clone()).and_modify(|nth| *nth += 1).or_insert(1);
                let parts = [(*nth > 1).then(|| nth.to_string()), suffix.clone()].into_iter().flatten();
                row.task.id = parts.fold(format!("t-{digest:.12}"), |id, part| format!("{id}-{part}")).parse()?;
            }
            if let Some(first) = places.insert(row.task.id.key(), place.clone()) {
                return Err(invalid!(
                    "{place}: the id {} is also in {first} (ids ignore case); give each task its own",
                    row.task.id
                ));
            }
            rows.push(Row { suffix, cells, ..row });
            Ok(())
        };
        let (mut held, mut count) = (Vec::new(), 0);
        give(&mut |mut record| {
            columns.extend(record.fields.keys().filter(|_| self.keeps_cells).cloned());
            self.set_defaults(&mut record.fields);
            count += 1;
            match count {
                _ if count > MAX_TASKS => return Err(record::too_many_tasks()),
                _ if grid.0.is_empty() => add(record, &columns)?,
                _ => held.extend(grid.fits(count).then_some(record)),
            }
            Ok(())
        })?;
        if count == 0 {
            return Err(invalid!("it holds 0 tasks; give from 1 to {MAX_TASKS}"));
        }
        if !grid.fits(count) {
            return Err(grid.too_large(is_listed.then_some(count)));
        }
        grid.expand(held, is_listed, &mut |record| add(record, &columns))?;
        Ok(rows)
    }

    /// Makes one task, with the defaults filled in. Without an id of its own it has a stand-in.
    pub fn row(&self, mut given: Fields) -> Result<Row> {
        self.set_defaults(&mut given);
        self.task(given)
    }

    /// The grid's values beat a default.
    fn set_defaults(&self, given: &mut Fields) {
        let is_in_grid =
            |key: &str| self.each.iter().any(|(other, _)| fields::canonical(other) == fields::canonical(key));
        let group = self.solve_once.then(|| ("solve_once".to_owned(), "all".to_owned()));
        for (key, default) in self.set.iter().rev().chain(&group).filter(|(key, _)| !is_in_grid(key)) {
            match given.iter_mut().find(|(name, _)| fields::canonical(name) == fields::canonical(key)) {
                Some((_, value)) if fields::is_empty(value) => *value = default.as_str().into(),
                Some(_) => {}
                None => drop(given.insert(key.clone(), default.as_str().into())),
            }
        }
    }

    fn task(&self, mut given: Fields) -> Result<Row> {
        grid::fill_in(&mut given)?;
        let size = |value: &Value| value.as_str().map_or_else(|| value.to_string().len(), str::len);
        if given.values().map(size).sum::<usize>() > MAX_TASK_BYTES {
            return Err(record::too_large());
        }
        let has =
            |field| given.iter().any(|(key, value)| fields::known(key) == Some(field) && !fields::is_empty(value));
        let is_derived = !has("id");
        let stand_in: TaskId = "new".parse()?;
        let mut task = fields::new_task(given.clone(), Some(&stand_in)).map_err(|error| {
            // A slip is the likelier cause of an empty task than the emptiness itself.
            match meant::question(given.keys()) {
                Some(question) if !has("title") && !has("description") && !has("run") => {
                    invalid!("{error}. Is {question}")
                }
                _ => error,
            }
        })?;
        if let Some((key, field)) = fields::suspect_column(&task) {
            if !self.keep_columns {
                return Err(invalid!(
                    "`{key}` is not a field; did you mean `{field}`? If the column is your own, pass --keep-columns"
                ));
            }
            task.progress.meta.kept_columns = true;
        }
        task.spec.tools.iter().try_for_each(|names| subagent::check_tool_names(names))?;
        Ok(Row { task, is_derived, suffix: None, cells: Fields::new() })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn row(options: &Options, fields: Value) -> Result<Row> {
        options.row(serde_json::from_value(fields).unwrap())
    }

    #[test]
    fn a_default_fills_only_what_is_absent_or_empty() {
        let set = [("run", "fit"), ("Title", "default"), ("y", "wage")].map(|(key, value)| (key.into(), value.into()));
        let options = Options { set: set.into(), ..Options::default() };
        let spec = row(&options, json!({"title": "own", "Y": " "})).unwrap().task.spec;
        assert_eq!(json!([spec.run, spec.title, spec.extra]), json!(["fit", "own", {"Y": "wage"}]));
    }

    #[test]
    fn an_empty_task_is_blamed_on_a_slip_but_another_fault_is_not() {
        let fault = |fields| row(&Options::default(), fields).err().unwrap().to_string();
        assert!(fault(json!({"titel": "t"})).ends_with("Is `titel` meant to be `title`?"));
        assert!(!fault(json!({"titel": "t", "run": ":", "column": 1})).contains("titel"));
    }
}
