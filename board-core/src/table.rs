//! A table is a view of the board, one column a task. It is always written whole, from the tasks' own files.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::time::Duration;

use serde_json::Value;
use task_core::{Context, Fields, Lock, Result, Source, State, Task, TaskId, files, invalid, note, text};

use crate::add;
use crate::board::Board;

const LOCK: &str = ".tables/lock";
const OWN_ROWS: [&str; 4] = ["title", "id", "state", "stars"];
/// The p-values below which a coefficient gets one, two and three stars.
const STAR_LEVELS: [f64; 3] = [0.1, 0.05, 0.01];

#[derive(Clone, Debug)]
pub struct Column {
    pub id: TaskId,
    pub title: String,
    pub state: State,
    /// The state, or for a blocked task its kind.
    pub word: String,
    /// Empty unless the task is done.
    pub result: Fields,
    /// For numbers that a model rounded: the number as the program printed it.
    printed: Vec<(String, f64)>,
    report: Vec<String>,
    place: Option<u32>,
    order: i64,
    by_agent: bool,
}

impl Column {
    fn of(task: &Task) -> Option<(String, Self)> {
        let (table, progress) = (task.table()?, &task.progress);
        let printed = progress.meta.record.sources.iter().filter_map(|(field, source)| match source {
            Source::Log { text, .. } if progress.result.as_ref()?.get(field)?.is_number() => {
                Some((field.clone(), text.parse().ok()?))
            }
            _ => None,
        });
        let column = Self {
            id: task.id.clone(),
            title: task.label(),
            state: progress.state,
            word: progress.word(),
            result: progress.result.clone().unwrap_or_default(),
            printed: printed.collect(),
            report: task.spec.report.clone(),
            place: task.spec.column,
            order: progress.meta.order,
            by_agent: progress.meta.added_by.is_some(),
        };
        Some((table, column))
    }

    /// A field as a number, at the best precision known, so that nothing is rounded twice.
    pub fn number(&self, field: &str) -> Option<f64> {
        let printed = self.printed.iter().find(|(name, _)| name == field).map(|(_, number)| *number);
        let value = self.result.get(field)?;
        printed.or(value.as_f64()).or_else(|| value.as_str()?.trim().parse().ok()).filter(|number| number.is_finite())
    }
}

/// One star for each level that `p` is below.
pub fn stars(p: f64, levels: &[f64]) -> String {
    "*".repeat(levels.iter().filter(|level| (0.0..**level).contains(&p)).count())
}

#[derive(Clone, Debug)]
pub struct Table {
    pub path: String,
    /// A place that no task takes stays empty.
    pub columns: Vec<Option<Column>>,
}

impl Table {
    /// Every table that the tasks name.
    pub fn all(tasks: &[Task]) -> Vec<Self> {
        Self::gather(tasks.iter().filter_map(Column::of))
    }

    fn gather(columns: impl IntoIterator<Item = (String, Column)>) -> Vec<Self> {
        let mut by_path: BTreeMap<String, Vec<Column>> = BTreeMap::new();
        columns.into_iter().for_each(|(path, column)| by_path.entry(path).or_default().push(column));
        by_path.into_iter().map(|(path, columns)| Self { path, columns: arrange(columns) }).collect()
    }

    /// The result fields: those asked for in `report`, then the rest as they come.
    pub fn fields(&self) -> Vec<&str> {
        let (columns, mut seen) = (|| self.columns.iter().flatten(), HashSet::new());
        let names =
            columns().flat_map(|column| &column.report).chain(columns().flat_map(|column| column.result.keys()));
        names.map(String::as_str).filter(|name| seen.insert(*name)).collect()
    }

    /// The rows of the CSV, each led by its name.
    pub fn rows(&self) -> Vec<Vec<String>> {
        let row = |name: &str, cell: &dyn Fn(&Column) -> String| {
            let cells = self.columns.iter().map(|column| column.as_ref().map(cell).unwrap_or_default());
            [name.to_owned()].into_iter().chain(cells).collect::<Vec<_>>()
        };
        let mut rows = vec![
            row("title", &|c| c.title.clone()),
            row("id", &|c| c.id.to_string()),
            row("state", &|c| c.state.to_string()),
        ];
        let fields = self.fields();
        for field in &fields {
            let name = if OWN_ROWS.contains(field) { format!("result.{field}") } else { (*field).to_owned() };
            rows.push(row(&name, &|c| text::of_value(c.result.get(*field).unwrap_or(&Value::Null)).into_owned()));
        }
        if fields.contains(&"p") {
            rows.push(row("stars", &|c| c.number("p").map(|p| stars(p, &STAR_LEVELS)).unwrap_or_default()));
        }
        rows
    }

    /// UTF-8 with a byte-order mark, which is what makes Excel read Chinese.
    pub fn csv(rows: &[Vec<String>]) -> Vec<u8> {
        let mut writer = csv::WriterBuilder::new().flexible(true).from_writer(b"\xef\xbb\xbf".to_vec());
        for row in rows {
            writer.write_record(row.iter().map(|cell| inert(cell))).expect("a vector takes any write");
        }
        writer.into_inner().expect("a vector takes any write")
    }
}

/// Keeps a spreadsheet from reading text as a formula. A negative number stays a number.
fn inert(cell: &str) -> String {
    let is_number = cell.parse::<f64>().is_ok_and(f64::is_finite);
    let is_formula = cell.starts_with(['\t', '\r']) || cell.trim_start().starts_with(['=', '+', '-', '@']);
    if is_formula && !is_number { format!("'{cell}") } else { cell.to_owned() }
}

/// Tasks with a `column` get it. The rest, and a second claimant dropped in by hand, fill the free places in order.
fn arrange(mut columns: Vec<Column>) -> Vec<Option<Column>> {
    columns.sort_by_key(|column| column.order);
    let (mut places, mut unplaced) = (Vec::<Option<Column>>::new(), Vec::new());
    for column in columns {
        let wanted = column.place.map(|place| place.min(1_000_000) as usize);
        places.resize(places.len().max(wanted.unwrap_or(0)), None);
        match wanted.map(|place| &mut places[place - 1]) {
            Some(free @ None) => *free = Some(column),
            _ => unplaced.push(column),
        }
    }
    let mut unplaced = unplaced.into_iter();
    places.iter_mut().filter(|place| place.is_none()).for_each(|place| *place = unplaced.next());
    places.extend(unplaced.map(Some));
    places
}

/// What this board last wrote at a table's path, to tell its own file from a stranger's.
#[derive(serde::Serialize, serde::Deserialize)]
struct TableDigests {
    path: String,
    digests: Vec<String>,
}

impl Board {
    /// Brings every table up to date, and returns their paths. One that cannot be written does not stop the others.
    pub fn write_tables(&self, patience: Duration) -> Result<Vec<String>> {
        if !self.folder.exists() {
            return Ok(Vec::new());
        }
        // The board is read under the lock, so that a slow writer cannot put an older table over a newer.
        let _turn = Lock::take(&self.folder.join(LOCK), patience)?;
        let scan = self.scan_as(|task| Column::of(&task))?;
        // A spoilt file keeps its column, so that the others do not shift.
        let mut tables =
            Table::gather(scan.tasks.into_iter().chain(self.last_known(&scan.problems).iter().filter_map(Column::of)));
        let known = files::list(&self.folder.join(".tables"))?
            .filter_map(|name| files::read_json::<TableDigests>(&self.folder.join(".tables").join(name)));
        let is_left_behind = |digests: &TableDigests| {
            !tables.iter().any(|table| table.path == digests.path)
                && std::fs::read(self.project.path(&digests.path))
                    .is_ok_and(|bytes| digests.digests.contains(&files::digest(bytes)))
        };
        let emptied: Vec<Table> =
            known.filter(is_left_behind).map(|digests| Table { path: digests.path, columns: Vec::new() }).collect();
        tables.extend(emptied);
        let written: Vec<Result<()>> = tables.iter().map(|table| self.write_table(table)).collect();
        written.into_iter().collect::<Result<()>>()?;
        Ok(tables.into_iter().map(|table| table.path).collect())
    }

    pub fn is_writing_tables(&self) -> bool {
        Lock::is_held(&self.folder.join(LOCK))
    }

    fn write_table(&self, table: &Table) -> Result<()> {
        add::check_table_path(&self.project, &table.path)?;
        let path = self.project.path(&table.path);
        if !table.columns.is_empty() && table.columns.iter().flatten().all(|column| column.by_agent) {
            self.check_no_link(&path)?;
        }
        let (old, new) = (files::optional(files::read(&path, u64::MAX))?, Table::csv(&table.rows()));
        let digests = self.folder.join(format!(".tables/{}", files::digest(&table.path)));
        let ours = files::read_json(&digests).map(|digests: TableDigests| digests.digests).unwrap_or_default();
        let (old_digest, new_digest) = (old.as_ref().map(files::digest), files::digest(&new));
        let is_current = old.as_ref() == Some(&new);
        if is_current && ours.contains(&new_digest) {
            return Ok(());
        }
        if let Some(foreign) = old.filter(|_| !is_current && old_digest.as_ref().is_some_and(|old| !ours.contains(old)))
        {
            let backup = path.with_added_extension(format!("{}.bak", files::unique_name()));
            files::replace(&backup, &foreign)?;
            note!("{} was not written by this board; it is kept as {}", table.path, self.project.relative(&backup));
        }
        // Both versions are noted first, so that a crash between the two writes makes no needless backup.
        files::replace(
            &digests,
            files::to_json(&TableDigests {
                path: table.path.clone(),
                digests: old_digest.into_iter().chain([new_digest]).collect(),
            })
            .as_bytes(),
        )?;
        files::replace(&path, &new)
    }

    /// The product writes unconfined, so an agent must not be able to steer it out of the project with a link.
    fn check_no_link(&self, path: &Path) -> Result<()> {
        let existing = path.ancestors().find(|part| part.symlink_metadata().is_ok()).unwrap_or(path);
        if existing.canonicalize().at("read", existing)? != existing || !path.starts_with(self.project.root()) {
            return Err(invalid!(
                "an agent named the table {}, which leads through a link; it is not written",
                path.display()
            ));
        }
        Ok(())
    }
}
