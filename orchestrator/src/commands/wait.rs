use std::collections::HashMap;
use std::time::{Duration, Instant};

use board_core::Board;
use system::{Result, Span, TaskId, exit, note, say, text};

use crate::app::{App, BoardChoice};
use crate::progress::Progress;
use crate::screen;
use crate::status::overview::{Overview, outcome_line};
use crate::status::wait;

/// Without a bar, how often a changed count is worth a line.
const LINE_EVERY: Duration = Duration::from_secs(5);

/// Wait until no more progress is possible, then show the status
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  orchestrator team start && orchestrator wait --timeout 8h
  orchestrator wait A1 A2 && make paper

Exit status: 0 all is done, cancelled or behind a decision; 1 a task failed, is stale, asks a
question, has no teammate or is paused until you act; 3 deadlock; 124 timeout.")]
pub struct Args {
    /// Wait for these tasks alone, and show only them
    #[arg(value_name = "ID")]
    ids: Vec<TaskId>,
    /// Give up after this long, such as 90s, 5m or 2h
    #[arg(long, value_name = "DURATION")]
    timeout: Option<Span>,
    /// Print the status as JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self, app: &App) -> Result<u8> {
        let board = Board::open(&app.project)?;
        let progress = Progress::new();
        let ids = self
            .ids
            .iter()
            .map(|id| Ok(board.require(id)?.id))
            .collect::<Result<Vec<_>>>()?;
        let mut ended = 0;
        let mut before = 0;
        let mut said = None::<(Instant, usize)>;
        let on_progress = |left: usize, running: usize| {
            ended += usize::saturating_sub(std::mem::replace(&mut before, left), left);
            progress.set(ended, ended + left);
            if left > 0
                && (progress.has_bar()
                    || said.is_none_or(|(at, then)| then != left && at.elapsed() >= LINE_EVERY))
            {
                said = Some((Instant::now(), left));
                progress.passing(&format!("{left} to go, {running} running"));
            }
        };
        let code = subagent::block_on(wait::until_rest(
            &board,
            &ids,
            self.timeout.map(|timeout| timeout.0),
            on_progress,
        ))??;
        drop(progress);
        if code == exit::TIMEOUT {
            note!("orchestrator: gave up waiting; the teammates go on");
        }
        let overview = Overview::take(&board, &BoardChoice::default())?;
        let by_id: HashMap<_, _> = overview.tasks.iter().map(|task| (&task.id, task)).collect();
        if self.json {
            screen::print_json(&overview.json())
        } else if ids.is_empty() {
            say!("{}", overview.text())
        } else {
            let stuck: HashMap<_, _> = overview
                .analysis
                .stuck
                .iter()
                .map(|stuck| (&stuck.id, &stuck.detail))
                .collect();
            for task in ids.iter().filter_map(|id| by_id.get(id)) {
                if let Some(why) = overview.stale.get(&task.id) {
                    note!("{} is stale: {}", task.id, text::line(&why.join("; ")));
                }
                say!(
                    "{}{}",
                    outcome_line(task),
                    stuck
                        .get(&task.id)
                        .map(|why| text::line(why))
                        .unwrap_or_default()
                );
            }
        }
        if let Some(id) = ids.iter().find(|id| !by_id.contains_key(id)) {
            note!("orchestrator: {id} was removed meanwhile, or its file cannot be read");
            return Ok(code.max(exit::FAILED));
        }
        Ok(code)
    }
}
