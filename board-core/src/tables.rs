//! Writing each table's CSV, without ever losing a file that the board did not write.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use system::{Context, Lock, Result, files, invalid, note};
use task_core::{State, Table, Task, Writer};

use crate::store::board::Board;
use crate::store::scan::Scan;
use crate::transitions::add;

const LOCK: &str = ".tables/lock";
const CURRENT: &str = ".tables/current";
const CLOCK_TICK: Duration = Duration::from_millis(10);

/// Which board's results a table's file has, since a board and a fan-out may name the same one.
#[derive(PartialEq, Serialize, Deserialize)]
struct Holder {
    board: String,
    changed_at: Option<Timestamp>,
}

/// Whether the file starts as every table does.
fn is_table(path: &Path) -> bool {
    files::has_signature(path, "\u{feff}title,".as_bytes())
}

impl Board {
    /// Brings every table up to date, and returns their paths. One that cannot be written does not
    /// stop the others.
    pub fn write_tables(&self, patience: Duration) -> Result<Vec<String>> {
        if !self.folder.exists() {
            return Ok(Vec::new());
        }
        // The board is read under the lock, so that a slow writer cannot put an older table over a
        // newer.
        let _turn = Lock::take(&self.folder.join(LOCK), patience)?;
        let Scan {
            mut tasks,
            problems,
        } = self.scan_as(|task| task.spec.table.is_some().then_some(task))?;
        // A spoilt file keeps its column, so that the others do not shift.
        tasks.extend(self.last_known(&problems));
        let mut tables = Table::all(&tasks);
        let stale = self.stale(&self.with_sources(tasks)?);
        for table in &mut tables {
            table.mark_stale(|id| stale.contains_key(id));
        }
        let is_left_behind = |path: &String| !tables.iter().any(|table| table.path == *path);
        let emptied: Vec<Table> = self
            .table_writer()
            .unedited()?
            .into_iter()
            .filter(is_left_behind)
            .map(|path| Table {
                path,
                columns: Vec::new(),
            })
            .collect();
        tables.extend(emptied);
        let written: Vec<Result<()>> = tables.iter().map(|table| self.write_table(table)).collect();
        written.into_iter().collect::<Result<()>>()?;
        Ok(tables.into_iter().map(|table| table.path).collect())
    }

    /// Notes that the tables, and all that is made of them, show the board as it was at `time`.
    pub fn note_tables_current(&self, time: SystemTime) {
        // Without it they are only written once more.
        let _ = files::write(&self.folder.join(CURRENT), files::to_json(&time).as_bytes());
    }

    /// Whether a task that this one waited for is missing from its table. Its own do not count,
    /// or a chain of tasks in one table would write that for every link.
    pub fn is_ahead_of_tables(&self, task: &Task, dependencies: &[Task]) -> bool {
        let own = task.tables();
        let mut awaited = dependencies
            .iter()
            .filter(|other| {
                let tables = other.tables();
                tables.iter().any(|table| !own.contains(table))
                    || (tables.is_empty() && other.has_estimations())
            })
            .peekable();
        if awaited.peek().is_none() {
            return false;
        }
        let current: Option<SystemTime> = files::read_json(&self.folder.join(CURRENT));
        // Its file got its name when it became done, which moved a time that lags by up to a tick.
        let done_at = |other: &Task| {
            let about = self.path(State::Done, &other.id).metadata().ok()?;
            Some(
                UNIX_EPOCH
                    + Duration::new(
                        about.ctime().try_into().ok()?,
                        about.ctime_nsec().try_into().ok()?,
                    )
                    + CLOCK_TICK,
            )
        };
        awaited.any(|other| {
            done_at(other)
                .zip(current)
                .is_none_or(|(done, current)| done >= current)
        })
    }

    pub fn is_writing_tables(&self) -> bool {
        Lock::is_held(&self.folder.join(LOCK))
    }

    fn holder_path(&self, table: &Table) -> PathBuf {
        self.project
            .runs()
            .join("tables")
            .join(files::digest(&table.path))
    }

    /// The folder of another board, if that has since filled the table's file with newer work.
    pub fn newer_holder(&self, table: &Table) -> Option<PathBuf> {
        let holder: Holder = files::read_json(&self.holder_path(table))?;
        let folder = self.project.path(holder.board);
        (folder != self.folder && folder.exists() && holder.changed_at > table.changed_at())
            .then_some(folder)
    }

    fn table_writer(&self) -> Writer<'_> {
        Writer::with_records(&self.project, self.folder.join(".tables"))
    }

    fn write_table(&self, table: &Table) -> Result<()> {
        add::check_table_path(&self.project, &table.path)?;
        if self.newer_holder(table).is_some() {
            return Ok(());
        }
        let path = self.project.path(&table.path);
        if !table.columns.is_empty() && table.columns.iter().flatten().all(|column| column.by_agent)
        {
            self.check_no_link(&path)?;
        }
        let writer = self.table_writer();
        // A task may read a table that another run wrote, and a table may come to be named like
        // somebody's data.
        if !is_table(&path) {
            writer.check_not_input(&path, |name| {
                let readers = self
                    .scan_as(|task| task.reads(&self.project, name).then(|| task.id.to_string()));
                readers.ok()?.tasks.into_iter().next()
            })?;
        }
        if let Some(kept) = writer.write(&path, &Table::csv(&table.rows()))? {
            note!("{kept}");
        }
        let holder = Holder {
            board: self.project.relative(&self.folder),
            changed_at: table.changed_at(),
        };
        let record = self.holder_path(table);
        if files::read_json(&record).as_ref() != Some(&holder) {
            files::replace_json(&record, &holder)?;
            self.project.keep_out_of_git(&record);
        }
        Ok(())
    }

    /// The product writes unconfined, so an agent must not be able to steer it out of the project
    /// with a link.
    fn check_no_link(&self, path: &Path) -> Result<()> {
        let existing = path
            .ancestors()
            .find(|part| part.symlink_metadata().is_ok())
            .unwrap_or(path);
        if existing.canonicalize().at("read", existing)? != existing
            || !path.starts_with(self.project.root())
        {
            return Err(invalid!(
                "an agent named the table {}, which leads through a link; it is not written",
                path.display()
            ));
        }
        Ok(())
    }
}
