//! Writing each table's CSV, without ever losing a file that the board did not write.

use std::io::Read;
use std::path::Path;
use std::time::Duration;

use system::{Context, Lock, Result, invalid, note};
use task_core::{Column, Table, Writer};

use crate::store::board::Board;
use crate::transitions::add;

const LOCK: &str = ".tables/lock";

/// Whether the file starts as every table does.
fn is_table(path: &Path) -> bool {
    let mut start = [0; 9];
    let is_read = std::fs::File::open(path)
        .and_then(|mut file| file.read_exact(&mut start))
        .is_ok();
    is_read && start == *"\u{feff}title,".as_bytes()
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
        let scan =
            self.scan_as(|task| Some(Column::of(&task)).filter(|columns| !columns.is_empty()))?;
        // A spoilt file keeps its column, so that the others do not shift.
        let spoilt = self.last_known(&scan.problems);
        let mut tables = Table::gather(
            scan.tasks
                .into_iter()
                .flatten()
                .chain(spoilt.iter().flat_map(Column::of)),
        );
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

    pub fn is_writing_tables(&self) -> bool {
        Lock::is_held(&self.folder.join(LOCK))
    }

    fn table_writer(&self) -> Writer<'_> {
        Writer::with_records(&self.project, self.folder.join(".tables"))
    }

    fn write_table(&self, table: &Table) -> Result<()> {
        add::check_table_path(&self.project, &table.path)?;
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
