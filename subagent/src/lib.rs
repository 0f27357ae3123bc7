//! How one task gets done: its command or its agent, the tools, the model, and the gates before `done`.
//!
//! One code path, [`attempt`], serves the `subagent` program and teammates alike. This crate knows nothing of boards.

mod agent;
mod attempt;
mod citation;
mod cli;
mod compat;
mod conversation;
mod definition;
mod estimation;
mod events;
mod evidence;
pub mod exchange;
mod http;
mod keys;
mod launcher;
mod live_settings;
mod log;
mod mcp;
mod message;
mod model;
mod process;
pub mod protection;
mod refusals;
mod rerun;
mod result;
mod runtime;
mod sandbox;
mod session;
mod time_limit;
mod tools;
mod warnings;
mod workspace;

pub use agent::{Agent, Stop};
pub use attempt::{Attempt, Brief, MailReply};
pub use citation::{Citation, citations};
pub use cli::Cli;
pub use compat::*;
pub use conversation::Conversation;
pub use definition::Definition;
pub use events::{Event, Inbox, Observer};
pub use evidence::{INVENTED_FILE, recheck};
pub use keys::Keys;
pub use launcher::{Launches, try_launcher};
pub use log::{LOG_FILE, STDOUT_FILE, Step, StepFiles, recorded_steps};
pub use message::ToolSpec;
pub use model::{Model, ModelFlags, Spending};
pub use process::{Signals, sibling};
pub use refusals::{Blame, refused_tasks};
pub use rerun::{RUNNING_FILE, WithoutInputs, check_again, rerun, rerun_without_inputs};
pub use runtime::{Runtime, block_on, is_under_agent, start};
pub use session::Session;
pub use tools::{Tool, Toolbox, arguments, check_tool_names};
