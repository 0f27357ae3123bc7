//! How one task gets done: its command or its agent, the tools, the model, and the gates before
//! `done`.
//!
//! One code path, [`attempt`], serves the `subagent` program and teammates alike. This crate knows
//! nothing of boards.

mod agent;
mod attempt;
mod cli;
mod conversation;
mod definition;
mod estimation;
mod evidence;
pub mod exchange;
mod launcher;
mod log;
mod mcp;
pub mod protection;
mod refusals;
mod rerun;
mod runtime;
mod session;
mod tools;
mod warnings;

pub use agent::{Agent, Stop};
pub use attempt::{Attempt, MailReply};
pub use cli::Cli;
pub use conversation::Conversation;
pub use definition::Definition;
pub use evidence::{INVENTED_FILE, recheck};
pub use launcher::{Launches, try_launcher};
pub use log::{LOG_FILE, STDOUT_FILE, Step, StepFiles, recorded_steps};
pub use refusals::refused_tasks;
pub use rerun::{RUNNING_FILE, WithoutInputs, check_again, rerun, rerun_without_inputs};
pub use runtime::{Runtime, block_on, is_under_agent, start};
pub use session::Session;
pub use tools::{Tool, Toolbox, arguments, check_tool_names};
