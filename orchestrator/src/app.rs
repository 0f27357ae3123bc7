//! What every command starts from: the project, and the board that it is about.

use std::sync::Arc;

use board_core::{Board, Team};
use model::{Keys, ModelFlags};
use subagent::Runtime;
use system::{Project, Result, Tag, exit, invalid};

use crate::fanouts;

#[derive(Clone)]
pub struct App {
    pub project: Project,
    keys: Keys,
    flags: ModelFlags,
    /// Noted at the start, since a runtime gives this process a mark of its own.
    is_under_worker: bool,
}

#[derive(Clone, Default, clap::Args)]
#[command(about = None, long_about = None)]
pub struct BoardChoice {
    /// Use a fan-out's tasks in place of the board's: the run's id, or `last`
    #[arg(long, value_name = "ID", global = true)]
    pub fanout: Option<String>,
}

/// The exit status of a command that has run to its end.
pub fn exit_status(is_success: bool) -> u8 {
    if is_success { exit::OK } else { exit::FAILED }
}

impl App {
    pub fn new(project: Project, keys: Keys, flags: ModelFlags) -> Self {
        Self {
            project,
            keys,
            flags,
            is_under_worker: Tag::inherited() || subagent::is_under_agent(),
        }
    }

    pub fn with_flags(&self, flags: ModelFlags) -> Self {
        Self {
            flags,
            ..self.clone()
        }
    }

    pub fn runtime(&self) -> Result<Arc<Runtime>> {
        Runtime::new(
            self.project.clone(),
            self.keys.clone(),
            self.flags.clone(),
            None,
        )
    }

    pub fn team(&self) -> Team {
        Team::of(&self.project)
    }

    pub fn board(&self, choice: &BoardChoice) -> Result<Board> {
        let Some(wanted) = &choice.fanout else {
            return Board::open(&self.project);
        };
        let id = fanouts::ids(&self.project)?
            .into_iter()
            .find(|id| id == wanted || wanted == "last");
        let id = id.ok_or_else(|| {
            invalid!("there is no fan-out {wanted:?}; the ids are the folders in .runs/fanout")
        })?;
        fanouts::board(&self.project, &id)
    }

    /// The user's boundary: what only a person may do is refused to anything that a task or an
    /// agent started.
    pub fn require_person(&self, what: &str) -> Result<()> {
        if self.is_under_worker {
            return Err(invalid!(
                "only a person may {what}, and this was run by an agent or a task; the user must \
                 run it in their own shell"
            ));
        }
        Ok(())
    }
}

impl BoardChoice {
    /// The flag, to repeat in a suggested command.
    pub fn flag(&self) -> String {
        self.fanout
            .as_ref()
            .map(|id| format!(" --fanout {id}"))
            .unwrap_or_default()
    }
}
