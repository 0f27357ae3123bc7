use system::{Result, exit, invalid, note, say};

use crate::app::App;
use crate::lead::Journal;

/// Put back the files that a request to the main conversation changed
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  orchestrator undo 20260105-091500-120-3f2a.1\n\nExit status: 0 if \
                  it is undone, 1 if a later change is in the way."
)]
pub struct Args {
    /// As `run` printed it
    id: String,
}

impl Args {
    pub fn run(self, app: &App) -> Result<u8> {
        app.require_person("undo a request")?;
        let parts = self
            .id
            .rsplit_once('.')
            .and_then(|(name, number)| Some((name, number.parse().ok()?)));
        let is_known = |(name, _): &(&str, usize)| {
            !name.contains('/') && app.project.runs().join("main").join(name).is_dir()
        };
        let (name, number) = parts.filter(is_known).ok_or_else(|| {
            invalid!(
                "there is no request {:?}; for a task, use `orchestrator task undo`",
                self.id
            )
        })?;
        match Journal::new(&app.project, name).undo(Some(number))? {
            Ok(lines) => say!("{}", lines.join("\n")),
            Err(why) => {
                note!("orchestrator: {why}");
                return Ok(exit::FAILED);
            }
        }
        Ok(exit::OK)
    }
}
