//! `fanout -o`: the input's columns with the results beside them, a row for each task, in the input's order.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use itertools::Itertools;
use paper::tables::xlsx::CELL_LIMIT;
use results::field::P_MAX;
use rust_xlsxwriter::{Format, Workbook, XlsxError};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use system::{Fields, Project, Result, TaskId, files, invalid, note, text};
use task_core::{ResultSchema, State, Table, Task, Writer};

use crate::commands::publish::destination::{extension, real_path, writer_for};
use crate::input::List;

/// Above this a spreadsheet would round a whole number.
const LARGEST_EXACT: f64 = 1e15;

#[derive(Clone, Copy)]
enum Kind {
    Csv,
    JsonLines,
    Workbook,
}

pub(super) struct RowsFile {
    path: PathBuf,
    kind: Kind,
    cells: Vec<(TaskId, Fields)>,
}

/// Where a column's values come from.
enum Column {
    Input(String),
    Result(String),
    Id,
    State,
    Note,
}

struct Row<'a> {
    cells: &'a Fields,
    task: &'a Task,
    stale: Option<&'a Vec<String>>,
    /// What an earlier run gave for this row, if this one has given nothing.
    earlier: Option<&'a Finished>,
}

/// A row's result, kept beside the writer's record so that a run which fails does not blank it.
#[derive(Clone, Serialize, Deserialize)]
struct Finished {
    result: Option<Fields>,
    note: Option<String>,
}

impl Row<'_> {
    /// Tells it from other rows, in any run.
    fn key(&self) -> String {
        let cells = self
            .cells
            .keys()
            .map(|key| (key, self.value(&Column::Input(key.clone()))));
        files::digest(files::to_json(&cells.collect::<Vec<_>>()))
    }

    fn result(&self) -> Option<&Fields> {
        self.earlier
            .map_or(self.task.progress.result.as_ref(), |earlier| {
                earlier.result.as_ref()
            })
    }

    fn finished(&self) -> Option<Finished> {
        let is_done = self.task.progress.state == State::Done;
        is_done
            .then(|| Finished {
                result: self.result().cloned(),
                note: self.note(),
            })
            .or(self.earlier.cloned())
    }

    fn value(&self, column: &Column) -> Value {
        let progress = &self.task.progress;
        match column {
            Column::Input(key) => self
                .cells
                .get(key)
                .map(|cell| self.task.spec.keys.get(key).unwrap_or(cell).clone())
                .into(),
            Column::Result(field) => self
                .result()
                .and_then(|result| result.get(field))
                .cloned()
                .into(),
            Column::Id => self.task.id.as_str().into(),
            Column::State if self.stale.is_some() || self.earlier.is_some() => "stale".into(),
            Column::State => progress.word().into(),
            Column::Note => self.note().into(),
        }
    }

    fn note(&self) -> Option<String> {
        let progress = &self.task.progress;
        if let Some(earlier) = self.earlier {
            let why = progress.reason.as_deref().unwrap_or("it has not run");
            let note = format!("kept from an earlier run, since this one gave nothing: {why}");
            return Some(text::join(earlier.note.iter().chain([&note]), "\n"));
        }
        match self.stale {
            Some(changes) => Some(changes.join("; ")),
            None if progress.state != State::Done => progress
                .reason
                .clone()
                .or(progress.meta.last_failure.clone()),
            None if self.task.replayed_by().is_some() => Some("replayed".to_owned()),
            // A command's summary is its result again.
            None => progress
                .summary
                .clone()
                .filter(|summary| progress.result.is_none() || !summary.starts_with('{')),
        }
    }
}

/// Each with its heading. The input keeps its own, and a later column that would repeat one says
/// whose it is.
fn columns(project: &Project, rows: &[Row]) -> Vec<(String, Column)> {
    let typed: Vec<String> = rows
        .iter()
        .filter_map(|row| ResultSchema::of(project, row.task).ok().flatten())
        .take(1)
        .flat_map(|schema| schema.fields().cloned().collect::<Vec<_>>())
        .collect();
    let given = rows
        .iter()
        .flat_map(|row| row.result().into_iter().flat_map(Fields::keys));
    let fields = typed
        .iter()
        .chain(rows.iter().flat_map(|row| &row.task.spec.report))
        .chain(given);
    let mut columns = Vec::new();
    let mut headings = HashSet::new();
    let mut add = |name: &str, owner: &str, column: Column| {
        let mut heading = name.to_owned();
        while !headings.insert(heading.to_lowercase()) {
            heading = format!("{owner}.{heading}");
        }
        columns.push((heading, column));
    };
    for key in rows.iter().flat_map(|row| row.cells.keys()).unique() {
        add(key, "input", Column::Input(key.clone()));
    }
    for field in fields.filter(|field| *field != P_MAX).unique() {
        add(field, "result", Column::Result(field.clone()));
    }
    // Not `state` and `id`, so that the file can be the input of another run.
    add("task_state", "run", Column::State);
    add("task_note", "run", Column::Note);
    let shows_id = |row: &Row| {
        row.cells.iter().any(|(key, id)| {
            key.eq_ignore_ascii_case("id") && text::of_value(id) == row.task.id.as_str()
        })
    };
    if !rows.iter().all(shows_id) {
        add("task_id", "run", Column::Id);
    }
    columns
}

fn csv(columns: &[(String, Column)], rows: &[Row]) -> Vec<u8> {
    let cells = |row: &Row| {
        columns
            .iter()
            .map(|(_, column)| text::of_value(&row.value(column)).into_owned())
            .collect()
    };
    let header = columns.iter().map(|(heading, _)| heading.clone()).collect();
    Table::csv(
        &[header]
            .into_iter()
            .chain(rows.iter().map(cells))
            .collect::<Vec<_>>(),
    )
}

fn json_lines(columns: &[(String, Column)], rows: &[Row]) -> Vec<u8> {
    let object = |row: &Row| {
        columns
            .iter()
            .map(|(heading, column)| (heading.clone(), row.value(column)))
            .collect::<Fields>()
    };
    rows.iter()
        .map(|row| files::to_json(&object(row)) + "\n")
        .collect::<String>()
        .into_bytes()
}

/// Text is written as text, so that nothing becomes a formula and `007` stays as it is.
fn workbook(columns: &[(String, Column)], rows: &[Row]) -> Result<Vec<u8>, XlsxError> {
    let mut workbook = Workbook::new();
    let sheet = workbook.add_worksheet();
    let mut cut = 0;
    for (across, (heading, column)) in (0..=u16::MAX).zip(columns) {
        sheet.write_string_with_format(
            0,
            across,
            text::clip(heading, CELL_LIMIT),
            &Format::new().set_bold(),
        )?;
        for (down, row) in (1..).zip(rows) {
            let value = row.value(column);
            match (
                &value,
                value
                    .as_f64()
                    .filter(|number| value.is_f64() || number.abs() < LARGEST_EXACT),
            ) {
                (Value::Null, _) => continue,
                (Value::Bool(truth), _) => sheet.write_boolean(down, across, *truth)?,
                (_, Some(number)) => sheet.write_number(down, across, number)?,
                _ => {
                    let words = text::of_value(&value);
                    let kept = words
                        .char_indices()
                        .nth(CELL_LIMIT)
                        .map_or(words.len(), |(end, _)| end);
                    cut += usize::from(kept < words.len());
                    sheet.write_string(down, across, text::clip(&words, kept))?
                }
            };
        }
    }
    sheet.set_freeze_panes(1, 0)?;
    if cut > 0 {
        note!(
            "warning: {} cut at {CELL_LIMIT} characters, a workbook's limit; CSV and JSON Lines \
             have none",
            text::count(cut, "cell")
        );
    }
    workbook.save_to_buffer()
}

impl RowsFile {
    /// Takes the cells from the list. Whatever can be found wrong with the path is refused now,
    /// before anything is spent.
    pub(super) fn new(project: &Project, path: &Path, list: &mut List) -> Result<Self> {
        let refuse = |why: &str| Err(invalid!("-o {}: {why}", path.display()));
        let kind = match extension(Some(path)).map(str::to_lowercase).as_deref() {
            Some("csv") => Kind::Csv,
            Some("jsonl" | "ndjson") => Kind::JsonLines,
            Some("xlsx") => Kind::Workbook,
            _ => return refuse("end its name in .csv, .jsonl or .xlsx"),
        };
        let real = path.canonicalize().or_else(|_| real_path(path))?;
        let name = project.relative(&real);
        if name == list.source {
            return refuse(
                "that is the list of tasks, which a resumed run reads again; choose another name",
            );
        } else if real.is_dir() || project.is_protected(&real) {
            return refuse(
                "that is a folder, or one of Dawnboard's own files; choose another name",
            );
        } else if list
            .rows
            .iter()
            .any(|row| row.task.tables().contains(&name))
        {
            return refuse("that is also the tasks' `table`; choose another name");
        }
        let on_board = board_core::Board::open(project)?.scan()?.tasks;
        let tasks = list.rows.iter().map(|row| &row.task).chain(&on_board);
        writer_for(project, tasks, &real)?;
        let folder = real
            .ancestors()
            .skip(1)
            .find(|folder| folder.exists())
            .unwrap_or(&real);
        if let Err(error) = tempfile::tempfile_in(folder) {
            return refuse(&format!(
                "cannot write in {}: {}",
                folder.display(),
                error.kind()
            ));
        }
        let mut cells = Vec::new();
        for row in &mut list.rows {
            // The task keeps its own keys, and they may be whole documents.
            for (_, cell) in row
                .cells
                .iter_mut()
                .filter(|(key, _)| row.task.spec.keys.contains_key(*key))
            {
                *cell = Value::Null;
            }
            cells.push((row.task.id.clone(), std::mem::take(&mut row.cells)));
        }
        Ok(Self {
            path: real,
            kind,
            cells,
        })
    }

    /// `tasks` are the board's, as they are now.
    pub(super) fn write(
        &self,
        project: &Project,
        tasks: &[Task],
        stale: &HashMap<TaskId, Vec<String>>,
    ) -> Result<()> {
        let by_id: HashMap<&TaskId, &Task> = tasks.iter().map(|task| (&task.id, task)).collect();
        let rows = self.cells.iter().filter_map(|(id, cells)| {
            Some(Row {
                cells,
                task: by_id.get(id)?,
                stale: stale.get(id),
                earlier: None,
            })
        });
        let mut rows: Vec<Row> = rows.collect();
        let writer = Writer::new(project);
        let kept_path = writer.record_path(&self.path).with_extension("rows");
        let kept: Option<HashMap<String, Finished>> = self
            .path
            .exists()
            .then(|| files::read_json(&kept_path))
            .flatten();
        let kept = kept.unwrap_or_default();
        for row in rows
            .iter_mut()
            .filter(|row| row.task.progress.state != State::Done)
        {
            row.earlier = kept.get(&row.key());
        }
        let finished: HashMap<String, Finished> = rows
            .iter()
            .filter_map(|row| Some((row.key(), row.finished()?)))
            .collect();
        if kept.keys().any(|key| !finished.contains_key(key)) {
            writer.disown(&self.path);
        }
        let columns = columns(project, &rows);
        let bytes = match self.kind {
            Kind::Csv => csv(&columns, &rows),
            Kind::JsonLines => json_lines(&columns, &rows),
            Kind::Workbook => workbook(&columns, &rows).map_err(|error| {
                invalid!("cannot make the workbook: {error}; resume with -o and a CSV file")
            })?,
        };
        if let Some(kept) = writer.write(&self.path, &bytes)? {
            note!("{kept}");
        }
        files::replace_json(&kept_path, &finished)?;
        note!(
            "wrote {} to {}",
            text::count(rows.len(), "row"),
            project.relative(&self.path)
        );
        Ok(())
    }
}
