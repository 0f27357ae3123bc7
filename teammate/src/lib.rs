//! A resident teammate: idle, claim, work, record. It needs no dispatcher, and knows nothing of the orchestrator.
//!
//! The parts that anything working a board needs (watching it, writing its tables, the team's tools) are public.

mod cli;
mod lookout;
mod mail;
mod memory;
mod notify;
mod pause;
mod record;
mod review;
mod tables;
pub mod tools;
mod work;
mod worker;

pub use cli::Cli;
pub use lookout::{GRACE_TO_APPEAR, Lookout, Next};
pub use notify::Notifier;
pub use tables::Tables;
pub use worker::{brief, run};
