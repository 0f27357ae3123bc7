use std::path::PathBuf;

use system::{Result, exit, note, say, text};
use task_core::Table;

use super::build::entries;
use super::publish::saved;
use super::publish::source::Source;
use crate::app::{App, BoardChoice};
use crate::export::Package;
use crate::warnings;

/// Write a replication package: the scripts, inputs and commands of the done tasks, to run without
/// Dawnboard
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  orchestrator export ../replication && bash ../replication/run.sh"
)]
pub struct Args {
    /// A new or empty folder
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Leave these files out, and describe them by their hashes; may be repeated
    #[arg(long, value_name = "GLOB")]
    withhold: Vec<PathBuf>,
    #[command(flatten)]
    choice: BoardChoice,
}

impl Args {
    pub fn run(self, app: &App) -> Result<u8> {
        let source = Source::read(app.board(&self.choice)?)?;
        let mut tables: Vec<_> = source
            .tables
            .iter()
            .map(|table| (table.path.clone(), Table::csv(&table.rows())))
            .collect();
        tables.extend(saved::made_from(&source)?);
        let saved = saved::sources(&task_core::settings::Settings::load(&app.project)?);
        let mut package =
            Package::gather(&source.board, &source.tasks, tables, &saved, &self.withhold)?;
        let ahead = entries::ahead_of(&source.board)?;
        package.faults.extend(entries::reminder(&ahead));
        if !package.faults.is_empty() {
            note!("orchestrator: nothing was exported, since the package would not be complete:");
            package
                .faults
                .iter()
                .for_each(|fault| note!("  {}", text::line(fault)));
            return Ok(exit::FAILED);
        }
        package.write(&self.folder)?;
        warnings::print(&package.gaps);
        note!(
            "exported {} and {}",
            text::count(package.jobs.len(), "task"),
            text::count(package.files.included.len(), "file")
        );
        say!("{}", self.folder.join("run.sh").display());
        Ok(exit::OK)
    }
}
