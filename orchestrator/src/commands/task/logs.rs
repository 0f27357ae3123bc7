use std::collections::HashMap;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::Duration;

use board_core::Board;
use serde_json::json;
use subagent::LOG_FILE;
use system::{Context, Result, TaskId, exit, files, note, say, text};
use task_core::State;

/// Print what a task's commands and tools printed, attempt by attempt
#[derive(clap::Args)]
#[command(after_help = "Example:\n  orchestrator task logs A4 --follow")]
pub struct Args {
    id: TaskId,
    /// Go on printing until the task is done or blocked
    #[arg(long, short)]
    follow: bool,
    /// Print an array with each attempt's path and text
    #[arg(long, conflicts_with = "follow")]
    json: bool,
}

/// The id under which a task's attempts are kept. A removed task's are still there.
pub(super) fn id_of_attempts(board: &Board, id: &TaskId) -> Result<TaskId> {
    if board.logs(id).exists() {
        Ok(id.clone())
    } else {
        Ok(board.require(id)?.id)
    }
}

fn logs(board: &Board, id: &TaskId) -> Result<Vec<PathBuf>> {
    let folder = board.logs(id);
    let mut logs: Vec<_> = files::list(&folder)?
        .map(|attempt| folder.join(attempt).join(LOG_FILE))
        .filter(|log| log.exists())
        .collect();
    logs.sort();
    Ok(logs)
}

/// Prints whole lines from `offset`, so that no character is split, and with `to_end` an unfinished
/// last one too.
fn print_from(path: &Path, offset: &mut u64, to_end: bool) -> Result<()> {
    let mut reader = BufReader::new(std::fs::File::open(path).at("read", path)?);
    reader.seek(SeekFrom::Start(*offset)).at("read", path)?;
    let mut line = Vec::new();
    while reader.read_until(b'\n', &mut line).at("read", path)? > 0
        && (to_end || line.ends_with(b"\n"))
    {
        text::print(&text::lossy(&line));
        *offset += line.len() as u64;
        line.clear();
    }
    Ok(())
}

impl Args {
    pub fn run(self, board: &Board) -> Result<u8> {
        let id = id_of_attempts(board, &self.id)?;
        if self.json {
            let read = |log: &PathBuf| {
                Ok(
                    json!({"path": board.project().relative(log), "text": text::lossy(&files::read(log, u64::MAX)?)}),
                )
            };
            say!(
                "{}",
                json!(
                    logs(board, &id)?
                        .iter()
                        .map(read)
                        .collect::<Result<Vec<_>>>()?
                )
            );
            return Ok(exit::OK);
        }
        let mut offsets = HashMap::new();
        loop {
            // Asked before reading, so that the last lines of a task that ends meanwhile are not
            // missed.
            let is_live = self.follow
                && board.get(&id)?.is_some_and(|task| {
                    matches!(task.progress.state, State::Pending | State::InProgress)
                });
            for log in logs(board, &id)? {
                let offset = offsets.entry(log.clone()).or_insert_with(|| {
                    note!("==> {}", board.project().relative(&log));
                    0
                });
                print_from(&log, offset, !is_live)?;
            }
            if !is_live || text::is_stdout_closed() {
                break;
            }
            std::thread::sleep(Duration::from_millis(100));
        }
        if offsets.is_empty() {
            note!("{id} has printed nothing");
        }
        Ok(exit::OK)
    }
}
