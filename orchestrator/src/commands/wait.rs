use std::time::{Duration, Instant};

use task_core::{Result, Span, exit, note, say};

use crate::app::{App, BoardChoice};
use crate::overview::Overview;
use crate::progress::Progress;
use crate::{screen, wait};

/// Without a bar, how often a changed count is worth a line.
const LINE_EVERY: Duration = Duration::from_secs(5);

/// Wait until no more progress is possible, then show the status
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  orchestrator team start && orchestrator wait --timeout 8h

Exit status: 0 all is done, cancelled or behind a decision; 1 a task failed, asks a question, has no teammate
or is paused until you act; 3 deadlock; 124 timeout.")]
pub struct Args {
    /// Give up after this long, such as 90s, 5m or 2h
    #[arg(long, value_name = "DURATION")]
    timeout: Option<Span>,
    /// Print the status as JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self, app: &App) -> Result<u8> {
        let (board, progress) = (app.board(&BoardChoice::default())?, Progress::new());
        let (mut ended, mut before, mut said) = (0, 0, None::<(Instant, usize)>);
        let on_progress = |left: usize, running: usize| {
            ended += usize::saturating_sub(std::mem::replace(&mut before, left), left);
            progress.set(ended, ended + left);
            if left > 0
                && (progress.has_bar() || said.is_none_or(|(at, then)| then != left && at.elapsed() >= LINE_EVERY))
            {
                said = Some((Instant::now(), left));
                progress.passing(&format!("{left} to go, {running} running"));
            }
        };
        let code = subagent::block_on(wait::until_rest(&board, self.timeout.map(|timeout| timeout.0), on_progress))??;
        drop(progress);
        if code == exit::TIMEOUT {
            note!("orchestrator: gave up waiting; the teammates go on");
        }
        let overview = Overview::take(&board, &BoardChoice::default())?;
        if self.json {
            screen::print_json(&overview.json())
        } else {
            say!("{}", overview.text())
        }
        Ok(code)
    }
}
