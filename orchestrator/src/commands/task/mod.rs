mod accept;
mod add;
mod alike;
mod change;
mod diff;
mod flags;
mod logs;
mod members;
mod row_ids;
mod show;
mod undo;

pub use show::preview;
use system::{Result, TaskId, note};

use crate::app::{App, BoardChoice};
use crate::fanouts;

/// Add, inspect, answer, retry and cancel tasks
#[derive(clap::Args)]
#[command(after_help = "Example:\n  orchestrator task add tasks.xlsx && orchestrator task list")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    choice: BoardChoice,
}

#[derive(clap::Subcommand)]
enum Action {
    Add(Box<add::Args>),
    List(show::List),
    Show(show::Show),
    Logs(logs::Args),
    Diff(diff::Args),
    /// Put back the files that a task changed, unless a later change is in the way
    #[command(
        after_help = "Example:\n  orchestrator task undo A4\n\nExit status: 0 if it is undone, 1 \
                      if a later change is in the way."
    )]
    Undo {
        id: TaskId,
    },
    Accept(accept::Args),
    /// Stop a task, and keep it from running until you retry it; changes that wait for review are dropped
    #[command(after_help = "Example:\n  orchestrator task cancel A4")]
    Cancel {
        #[arg(required = true, value_name = "ID")]
        ids: Vec<TaskId>,
    },
    /// Take a task off the board; its history and logs stay
    #[command(after_help = "Example:\n  orchestrator task remove A4")]
    Remove {
        #[arg(required = true, value_name = "ID")]
        ids: Vec<TaskId>,
    },
    Retry(change::Retry),
    /// Settle a decision, or answer a blocked task so that it runs again
    #[command(after_help = "Example:\n  orchestrator task answer main-measure 'Keep A1'")]
    Answer {
        id: TaskId,
        #[arg(allow_hyphen_values = true)]
        text: String,
        /// Also answer the tasks that ask the same, and those that a halt has kept from asking it
        #[arg(long)]
        alike: bool,
        /// Also keep a decision's answer under [answers] in dawnboard.toml
        #[arg(long)]
        save: bool,
    },
}

impl Args {
    pub fn run(self, app: &App) -> Result<u8> {
        let board = app.board(&self.choice)?;
        let makes_work = matches!(self.action, Action::Retry(_) | Action::Answer { .. })
            && self.choice.fanout.is_some();
        let code = match self.action {
            Action::Add(args) => args.run(app, &board),
            Action::List(args) => args.run(&board),
            Action::Show(args) => args.run(&board),
            Action::Logs(args) => args.run(&board),
            Action::Diff(args) => args.run(&board),
            Action::Undo { id } => app
                .require_person("undo a task")
                .and_then(|()| undo::run(&board, &id)),
            Action::Accept(args) => app
                .require_person("accept an agent's work")
                .and_then(|()| args.run(app, &board)),
            Action::Cancel { ids } => app
                .require_person("cancel a task")
                .and_then(|()| change::each(&board, &ids, |id| board.cancel(id))),
            Action::Remove { ids } => app
                .require_person("remove a task")
                .and_then(|()| change::each(&board, &ids, |id| board.remove(id))),
            Action::Retry(args) => app
                .require_person("retry a task")
                .and_then(|()| args.run(&board)),
            Action::Answer {
                id,
                text,
                alike,
                save,
            } => {
                app.require_person("answer a task")?;
                let task = board.require(&id)?;
                if save && !task.is_decision() {
                    return Err(system::invalid!(
                        "--save keeps the answer to a decision, and {id} is none"
                    ));
                }
                let code = change::answer(&board, &id, &text, alike)?;
                if save {
                    crate::commands::build::entries::save_answer(
                        &app.project,
                        &task.id,
                        &task.choice_meant(&text)?,
                    )?;
                }
                Ok(code)
            }
        }?;
        if let Some(advice) = makes_work
            .then(|| fanouts::advice_if_idle(&board))
            .flatten()
        {
            note!("{advice}");
        }
        Ok(code)
    }
}
