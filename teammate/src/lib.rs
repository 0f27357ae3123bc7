//! A resident teammate: idle, claim, work, record. It needs no dispatcher, and knows nothing of the orchestrator.
//!
//! The parts that anything working a board needs (watching it, writing its tables, the team's tools) are public.

mod board_watcher;
mod cli;
mod compat;
mod mail;
mod memory;
mod notify;
mod pause;
mod record;
mod review;
mod table_writer;
pub mod tools;
mod work;
mod worker;

pub use board_watcher::{BoardWatcher, ClaimResult, GRACE_TO_APPEAR};
pub use cli::Cli;
pub use compat::*;
pub use notify::Notifier;
pub use table_writer::TableWriter;
pub use worker::{brief, missing_model, run};
