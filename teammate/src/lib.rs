//! A resident teammate: idle, claim, work, record. It needs no dispatcher, and knows nothing of the
//! orchestrator.
//!
//! The parts that anything working a board needs (watching it, writing its tables, the team's
//! tools) are public.

mod cli;
mod resident;
mod runner;
pub mod tools;

pub use cli::{Cli, HaltFlag};
pub use resident::notify::Notifier;
pub use resident::pool::width_within_file_limit;
pub use resident::profile::{missing_model, role};
pub use resident::start::run;
pub use runner::board_watcher::{BoardWatcher, ClaimResult, GRACE_TO_APPEAR};
pub use runner::table_writer::TableWriter;
pub use runner::{Executor, Runner};
pub use tools::remarks;
