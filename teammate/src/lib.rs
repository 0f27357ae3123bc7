//! A resident teammate: idle, claim, work, record. It needs no dispatcher, and knows nothing of the orchestrator.
//!
//! The parts that anything working a board needs (watching it, writing its tables, the team's tools) are public.

mod availability;
mod board_watcher;
mod cli;
mod compat;
mod console;
mod follow_up;
mod hashing;
mod inbox;
mod job;
mod mail;
mod memory;
mod notify;
mod pause;
mod pool;
mod profile;
mod recorder;
pub mod remarks;
mod reply_observer;
mod review;
mod start;
mod table_writer;
mod task_schema;
pub mod tools;
mod worker;

pub use board_watcher::{BoardWatcher, ClaimResult, GRACE_TO_APPEAR};
pub use cli::{Cli, HaltFlag};
pub use compat::*;
pub use notify::Notifier;
pub use pool::width_within_file_limit;
pub use profile::{brief, missing_model};
pub use start::run;
pub use table_writer::TableWriter;
