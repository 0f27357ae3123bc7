//! Which task is whose: a folder of JSON files, claimed by rename under a lock for each task.
//!
//! `docs/board.md` states the protocol. This crate is synchronous, and knows neither models nor networks.

mod add;
mod analysis;
mod attempts;
mod batch;
mod board;
mod claim;
mod compat;
mod fault;
mod gist;
mod groups;
mod history;
mod holds;
mod locked_task;
mod mailbox;
mod open_task;
mod order;
mod person;
mod scan;
mod stale;
mod streak;
mod synced;
mod table;
mod team;
mod undo;
mod view;

pub use add::{Added, Adding};
pub use analysis::{Analysis, Cause, Stuck};
pub use board::Board;
pub use claim::Claim;
pub use compat::*;
pub use gist::by_cause;
pub use groups::{GroupSays, GroupSummary, Turn};
pub use history::Entry;
pub use holds::{Halt, Holds};
pub use mailbox::{Address, Mail, Mailbox};
pub use open_task::OpenTask;
pub use scan::{Problem, Scan};
pub use stale::{Audit, stale, with_dependants};
pub use table::{Column, Table, Term, stars};
pub use team::{Identity, Member, Presence, Team, TeammateLock};
pub use view::{Taker, View};
