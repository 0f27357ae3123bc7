//! Writing each table's CSV, without ever losing a file that the board did not write.

use std::path::Path;
use std::time::Duration;

use task_core::{Context, Lock, Result, files, invalid, note};

use super::Table;
use super::column::Column;
use crate::add;
use crate::board::Board;

const LOCK: &str = ".tables/lock";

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
        let scan = self.scan_as(|task| Some(Column::of(&task)).filter(|columns| !columns.is_empty()))?;
        // A spoilt file keeps its column, so that the others do not shift.
        let spoilt = self.last_known(&scan.problems);
        let mut tables = Table::gather(scan.tasks.into_iter().flatten().chain(spoilt.iter().flat_map(Column::of)));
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
