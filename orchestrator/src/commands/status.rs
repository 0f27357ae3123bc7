use system::{Result, exit, note, say};

use super::build::entries;
use crate::app::{App, BoardChoice};
use crate::screen;
use crate::status::overview::Overview;

/// Show the tasks by state, the teammates, and why anything is stuck
#[derive(clap::Args)]
#[command(after_help = "Example:\n  orchestrator status --json | jq .stuck")]
pub struct Args {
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
        if self.json {
            screen::print_json(&overview.json())
        } else {
            say!("{}", overview.text())
        }
        match entries::ahead_of(&board).map(|ahead| entries::reminder(&ahead)) {
            Ok(reminder) => reminder.iter().for_each(|words| note!("{words}")),
            Err(error) => note!("warning: {error}"),
        }
        // Freeing a large board piece by piece would take as long as printing it.
        std::mem::forget(overview);
        Ok(exit::OK)
    }
}
