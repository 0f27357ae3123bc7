use std::path::PathBuf;

use paper::Language;
use system::{Result, exit, note, say};

use super::publish::destination::write_as_told;
use crate::app::{App, BoardChoice};
use crate::status::overview::Overview;
use crate::status::report;
use crate::status::report::Report;
use crate::{fanouts, screen};

/// The morning on one screen: decisions, failures, tables, time and cost
#[derive(clap::Args)]
#[command(after_help = "Example:\n  orchestrator report --lang zh --html report.html")]
pub struct Args {
    /// Also write one self-contained page, with plots and each value's evidence
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// [default: by the locale]
    #[arg(long)]
    lang: Option<Language>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    choice: BoardChoice,
}

impl Args {
    pub fn run(self, app: &App) -> Result<u8> {
        let board = app.board(&self.choice)?;
        let overview = Overview::take(&board, &self.choice)?;
        if overview.tasks.is_empty() && !fanouts::ids(&app.project)?.is_empty() {
            note!("the board is empty; for the last fan-out, add --fanout last");
        }
        let report = Report::new(
            &board,
            overview,
            self.lang.unwrap_or_else(Language::of_locale),
        );
        if let Some(path) = &self.html {
            write_as_told(
                &app.project,
                &report.overview.tasks,
                path,
                report::page(&report).as_bytes(),
            )?;
            note!("wrote {}", path.display());
        }
        if self.json {
            screen::print_json(&report.json())
        } else {
            say!("{}", report.text())
        }
        Ok(exit::OK)
    }
}
