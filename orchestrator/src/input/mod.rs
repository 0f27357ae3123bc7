//! Task lists as people save them. Whatever is ambiguous is refused with the file, the row and the
//! cause.

mod axis;
mod data;
mod delimited;
mod file;
mod grid;
mod header;
mod json;
mod meant;
mod record;
mod row;
mod sheet;
mod warnings;
mod xlsx;

use std::path::Path;
use std::sync::Arc;

use axis::Axis;
use grid::Grid;
use header::Expected;
use itertools::Itertools;
use record::{Record, Take};
pub use row::Row;
use row::RowMaker;
use system::{Fields, Project, Result, invalid, key};
use task_core::{Table, Task};
use warnings::Warnings;

#[derive(Clone, Default, clap::Args)]
#[command(about = None, long_about = None)]
pub struct Options {
    /// A default for every task in the file; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_value)]
    pub set: Vec<(String, String)>,
    /// One task for each value: a,b or 1..6 or glob:data/*.csv or @FILE (@- for stdin); several
    /// give every combination
    #[arg(long, value_name = "KEY=VALUES", value_parser = key_value)]
    pub each: Vec<(String, String)>,
    /// Have an agent solve one task and write a command for the rest, which other agents check
    #[arg(long)]
    pub solve_once: bool,
    /// Keep columns whose names look like a slip for a field, such as `blockedby`
    #[arg(long)]
    pub keep_columns: bool,
    /// The file, if it has been read already. A pipe cannot be read twice.
    #[arg(skip)]
    pub contents: Option<Arc<file::Contents>>,
    /// The worksheet to read, where a workbook has several
    #[arg(long, value_name = "NAME")]
    pub sheet: Option<String>,
    /// The file's encoding, such as gbk for a CSV from Chinese Excel [default: UTF-8]
    #[arg(long, value_name = "NAME")]
    pub encoding: Option<String>,
    /// Whether each row keeps its [`cells`](Row::cells).
    #[arg(skip)]
    pub keeps_cells: bool,
}

pub fn key_value(text: &str) -> Result<(String, String)> {
    text.split_once('=')
        .filter(|(key, _)| !key.trim().is_empty())
        .map(|(key, value)| (key.trim().to_owned(), value.to_owned()))
        .ok_or_else(|| invalid!("write it as KEY=VALUE"))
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
        let Some(path) = path else {
            return Ok(self.grid_source());
        };
        Ok(self
            .contents
            .insert(Arc::new(file::read(path, project.root())?))
            .source(project))
    }

    fn grid_source(&self) -> String {
        let keys: Vec<String> = self
            .each
            .iter()
            .map(|(key, _)| key::canonical(key))
            .collect();
        format!("--each {}", keys.join(" "))
    }

    /// The tasks of a file, or of the defaults alone, once for each cell of the grid.
    pub fn read(&self, path: Option<&Path>, project: &Project) -> Result<List> {
        let mut list = self.read_rows(path, project)?;
        let mut tasks: Vec<&mut Task> = list.rows.iter_mut().map(|row| &mut row.task).collect();
        for task in tasks
            .iter_mut()
            .filter(|task| self.keep_columns && task.is_single_call())
        {
            task.progress.meta.kept_columns |= task.require_row_is_sent(project).is_err();
        }
        Task::require_rows_are_sent(project, &mut tasks)?;
        Ok(list)
    }

    fn read_rows(&self, path: Option<&Path>, project: &Project) -> Result<List> {
        let grid = self.grid(path, project)?;
        let Some(path) = path else {
            let rows = self.maker().rows(&grid, false, |take| {
                take(Record::new("the task".to_owned(), Fields::new()))
            })?;
            return Ok(List {
                rows,
                source: self.grid_source(),
                is_piped: false,
            });
        };
        let contents = self
            .contents
            .clone()
            .map_or_else(|| file::read(path, project.root()).map(Arc::new), Ok)?;
        let file::Contents { bytes, real } = &*contents;
        let mut warnings = Warnings::default();
        let rows = self.maker().rows(&grid, true, |take| {
            self.records(bytes, path, &mut warnings, take)
        });
        let rows = rows.map_err(|error| invalid!("{}: {error}", file::name(path)))?;
        warnings.print(&file::name(path));
        Ok(List {
            rows,
            is_piped: real.is_none(),
            source: contents.source(project),
        })
    }

    /// The same for rows that are in hand.
    pub fn expand(&self, rows: Vec<Fields>, project: &Project) -> Result<Vec<Task>> {
        let is_listed = rows.len() > 1;
        let give = |take: Take| {
            (1..)
                .zip(rows)
                .try_for_each(|(nth, row)| take(Record::new(format!("task {nth}"), row)))
        };
        Ok(self
            .maker()
            .rows(&self.grid(None, project)?, is_listed, give)?
            .into_iter()
            .map(|row| row.task)
            .collect())
    }

    fn grid(&self, path: Option<&Path>, project: &Project) -> Result<Grid> {
        if self
            .each
            .iter()
            .filter(|(_, values)| values == "@-")
            .count()
            + usize::from(path.is_some_and(file::is_stdin))
            > 1
        {
            return Err(invalid!(
                "stdin can be read only once; put the other list in a file"
            ));
        }
        if let Some((key, _)) = self
            .each
            .iter()
            .duplicates_by(|(key, _)| key::canonical(key))
            .next()
        {
            return Err(invalid!(
                "--each {key} is given twice; list all its values at once, as in {key}=a,b"
            ));
        }
        let axis = |(key, values): &(String, String)| {
            Axis::read(key, values, project, self.encoding.as_deref())
        };
        self.each.iter().map(axis).collect::<Result<_>>().map(Grid)
    }

    fn records(
        &self,
        bytes: &[u8],
        path: &Path,
        warnings: &mut Warnings,
        take: Take,
    ) -> Result<()> {
        let expected = Expected::new(&self.set);
        let extension = results::ending_of(&path.to_string_lossy());
        if bytes.starts_with(b"PK\x03\x04") {
            return xlsx::read(bytes, self.sheet.as_deref(), &expected, warnings, take);
        }
        if bytes.starts_with(b"\xd0\xcf\x11\xe0") {
            return Err(invalid!(
                "this is an old or password-protected workbook; save it as xlsx or CSV"
            ));
        }
        let text = file::decode(bytes, self.encoding.as_deref())?;
        let text = text
            .trim_start_matches('\u{feff}')
            .trim_end_matches('\u{1a}');
        let is_json = match extension.as_str() {
            "json" | "jsonl" | "ndjson" => true,
            "csv" | "tsv" => false,
            _ => text.trim_start().starts_with(['{', '[']),
        };
        if is_json {
            json::read(text, take)
        } else {
            delimited::read(text, &expected, warnings, &mut |mut record| {
                // Only what `fanout -o` wrote has this column.
                if record.fields.contains_key("task_state") {
                    record.fields.values_mut().for_each(Table::as_it_was);
                }
                take(record)
            })
        }
    }

    /// Makes one task, with the defaults filled in. Without an id of its own it has a stand-in.
    pub fn row(&self, given: Fields) -> Result<Row> {
        self.maker().row(given)
    }

    /// The last `--set` of a key wins, and the grid's values beat them all.
    fn maker(&self) -> RowMaker {
        let is_in_grid = |key: &str| {
            self.each
                .iter()
                .any(|(other, _)| key::canonical(other) == key::canonical(key))
        };
        let group = self
            .solve_once
            .then(|| ("solve_once".to_owned(), "all".to_owned()));
        RowMaker {
            defaults: self
                .set
                .iter()
                .rev()
                .cloned()
                .chain(group)
                .filter(|(key, _)| !is_in_grid(key))
                .collect(),
            allows_slips: self.keep_columns,
            keeps_cells: self.keeps_cells,
            data: data::Data::new(&self.set),
        }
    }
}
