use system::{Result, exit};

use crate::app::App;
use crate::settings_file;

/// Change dawnboard.toml, and keep its comments
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  orchestrator configure 'budget.cost = 5' 'workspace.review = true'"
)]
pub struct Args {
    /// Each in TOML
    #[arg(required = true, value_name = "SETTING")]
    settings: Vec<String>,
}

impl Args {
    pub fn run(self, app: &App) -> Result<u8> {
        app.require_person("change the settings")?;
        settings_file::edit(&app.project, |document| {
            settings_file::set(document, &self.settings)
        })
        .and(Ok(exit::OK))
    }
}
