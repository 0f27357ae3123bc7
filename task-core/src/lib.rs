//! What was asked, and what came of it: the task, its assignment and outcome, and the project's
//! settings.

mod handoff;
mod outcome;
mod project;
mod schema;
mod table;
mod task;
mod template;

pub use handoff::assignment::{Assignment, Role};
pub use handoff::background::Background;
pub use handoff::basis::{Inherited, own_files};
pub use handoff::dependency::Dependency;
pub use handoff::rewriting::SCRIPTS;
pub use outcome::{Blame, Outcome, Pause, PauseKind, Record, Reviewed, Status, Usage, solve_once};
pub use project::front_matter::Document;
pub use project::live_settings::LiveSettings;
pub use project::rules::Rules;
pub use project::slots::Slots;
pub use project::tool_limit::ToolLimit;
pub use project::writer::Writer;
pub use project::{model_scripts, secrets, settings};
pub use schema::ResultSchema;
pub use table::{Column, Table};
pub use task::{
    Answer, BlockedKind, Decline, EstimatesFrom, Format, Meta, Pick, Plan, Pool, Progress,
    Proposal, Spec, State, Task, WorkDir, fields,
};
pub use template::command::scripts_run_by;
