//! `task accept`: a person lands changes that wait for review, and vouches for scripts that agents wrote.

use std::path::PathBuf;

use board_core::Board;
use sandbox::Signals;
use system::{Result, TaskId, exit, invalid, note, say, text};
use task_core::Task;
use task_core::model_scripts::{ModelScript, ModelScripts};
use teammate::TableWriter;

use crate::app::{App, exit_status};
use crate::review;

/// Land changes that wait for review, and let an agent's scripts run with your own rights
#[derive(clap::Args)]
#[group(required = true)]
#[command(after_help = "\
Examples:
  orchestrator task diff A4 && orchestrator task accept A4
  orchestrator task accept --all

Exit status: 1 if a task's changes did not land. The others still do.")]
pub struct Args {
    /// Tasks, or the files and folders with such scripts
    #[arg(value_name = "ID")]
    ids: Vec<String>,
    /// Every task that waits for review
    #[arg(long)]
    all: bool,
}

/// The scripts that a task wrote, or that lie at a path.
fn scripts(board: &Board, all: &ModelScripts, name: &str, task: Option<&Task>) -> Vec<ModelScript> {
    let project = board.project();
    let paths = [name.into(), project.path(name)].map(|path: PathBuf| path.canonicalize().ok());
    let is_meant = |script: &&ModelScript| {
        task.is_some_and(|task| script.is_from(project, &board.logs(&task.id)))
            || paths
                .iter()
                .flatten()
                .any(|path| project.path(&script.path).starts_with(path))
    };
    let mut meant = Vec::from_iter(all.present(project).into_iter().filter(is_meant).cloned());
    if meant.is_empty() {
        meant.extend(
            paths
                .iter()
                .flatten()
                .find_map(|moved| all.find(&project.relative(moved), moved)),
        );
    }
    meant
}

async fn land(app: &App, board: &Board, ids: &[TaskId]) -> Result<u8> {
    let runtime = app.runtime()?;
    let stop = Signals::token();
    let mut tables = TableWriter::new(board);
    let mut landed = 0;
    for id in ids.iter().take_while(|_| !stop.is_cancelled()) {
        match review::accept(&runtime, board, id, &stop).await {
            Ok(Ok(task)) => {
                tables.note_change(&task);
                landed += 1;
                say!("accepted {id}");
            }
            Ok(Err(why)) => note!("{}", text::line(&why)),
            Err(error) => note!("{error}"),
        }
    }
    runtime.close().await;
    if tables.due().is_some() {
        tables.write()?;
    }
    Ok(exit_status(landed == ids.len()))
}

impl Args {
    pub fn run(self, app: &App, board: &Board) -> Result<u8> {
        let project = &app.project;
        let all = ModelScripts::read(project)?;
        let mut ids = if self.all {
            review::waiting(board)?
        } else {
            Vec::new()
        };
        let mut accepted = Vec::new();
        // A misspelt name stops it before anything has changed.
        for name in &self.ids {
            let task = name
                .parse()
                .ok()
                .and_then(|id| board.get(&id).ok().flatten());
            let own = scripts(board, &all, name, task.as_ref());
            match task {
                Some(task) if review::is_waiting(&task) => ids.push(task.id),
                _ if !own.is_empty() => {
                    accepted.extend(own.into_iter().map(|script| ModelScript {
                        is_accepted: true,
                        ..script
                    }))
                }
                Some(task) if task.progress.state == task_core::State::Done => {
                    note!("{name} has nothing left to accept")
                }
                Some(task) => {
                    return Err(invalid!(
                        "{name} is {}, and waits for no review",
                        task.progress.word()
                    ));
                }
                None => {
                    return Err(invalid!(
                        "{name} is no task, file or folder with a script of an agent's that is still to be accepted"
                    ));
                }
            }
        }
        ModelScripts::record(project, &accepted)?;
        for script in accepted {
            say!("accepted {}", text::line(&script.path));
        }
        if ids.is_empty() {
            if self.all {
                note!("no task waits for review");
            }
            return Ok(exit::OK);
        }
        subagent::block_on(land(app, board, &ids))?
    }
}
