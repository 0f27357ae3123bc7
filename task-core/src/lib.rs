//! What the board and the agent runtime both need: the task, its outcome, the settings, and the
//! few system calls that the crash promises rest on. It knows neither boards nor models.

mod background;
mod basis;
pub mod changes;
mod command;
mod dependency;
mod encoding;
mod error;
#[doc(hidden)]
pub mod fault;
pub mod fields;
pub mod files;
mod front_matter;
pub mod git;
mod glob;
mod hand_over;
mod key;
mod lock;
pub mod model_scripts;
mod mutex;
mod name;
pub mod os;
mod outcome;
mod project;
mod reads;
mod rules;
mod schema;
pub mod secrets;
pub mod settings;
mod slots;
pub mod solve_once;
mod span;
mod staleness;
mod survey;
mod tag;
mod task;
mod template;
pub mod text;
mod tool_limit;
mod writer;

pub use background::Background;
pub use basis::Basis;
pub use command::scripts_run_by;
pub use dependency::Dependency;
pub use error::{Context, Error, Result};
pub use front_matter::Document;
pub use git::Repository;
pub use key::Fields;
pub use lock::Lock;
pub use mutex::locked;
pub use name::{Name, TaskId};
pub use outcome::{Outcome, Pause, PauseKind, Record, Source, Status, Usage};
pub use project::Project;
pub use rules::Rules;
pub use schema::ResultSchema;
pub use settings::{ProjectSettings, Settings};
pub use slots::Slots;
pub use span::Span;
pub use survey::Survey;
pub use tag::Tag;
pub use task::{
    Answer, BlockedKind, Decline, EstimatesFrom, Meta, Pick, Pool, Progress, Spec, State, Task, TaskOptions, WorkDir,
};
pub use tool_limit::ToolLimit;
pub use writer::Writer;

/// The exit statuses that all three programs share.
pub mod exit {
    pub const OK: u8 = 0;
    pub const FAILED: u8 = 1;
    pub const USAGE: u8 = 2;
    pub const DEADLOCK: u8 = 3;
    pub const TIMEOUT: u8 = 124;
}
