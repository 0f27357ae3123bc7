//! Which task is whose: a folder of JSON files, claimed by rename under a lock for each task.
//!
//! `docs/board.md` states the protocol. This crate is synchronous, and knows neither models nor networks.

mod migrate;
mod schedule;
mod stale;
mod store;
mod tables;
mod team;
mod transitions;

pub use schedule::analysis::{Analysis, Cause, Stuck};
pub use schedule::flow::Flow;
pub use schedule::gist::by_cause;
pub use schedule::groups::{GroupSays, GroupSummary, Turn};
pub use schedule::holds::{Halt, Holds};
pub use schedule::open_task::OpenTask;
pub use schedule::view::{Taker, View};
pub use stale::{Audit, by_products, changes};
pub use store::board::Board;
pub use store::history::Entry;
pub use store::scan::{Problem, Scan};
pub use team::mailbox::{Address, Mail, Mailbox};
pub use team::{Identity, Member, Presence, Team, TeammateLock};
pub use transitions::add::{Added, Adding};
pub use transitions::claim::Claim;
