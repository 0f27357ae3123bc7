//! An attempt's private view of the project: an overlay where the system allows, and otherwise a copy.
//!
//! Neither is a snapshot: a file shows as the project has it when a command first uses it. What makes a landing safe is
//! that each such use is noted, and held against the project under the landing lock.

mod copy;
mod database;
mod draft;
mod folder;
mod layer;
mod locks;
mod moment;
mod moves;
mod notes;
mod obstacles;
mod review;
mod seen;
mod tree;
mod turn;
mod view;
mod watch;

pub(crate) use copy::Wants;
pub use folder::abandoned_views;
pub(crate) use folder::tidy;
pub(crate) use layer::Entry;
pub(crate) use moment::{Moment, lock_landing};
pub(crate) use review::{Review, Terms};
pub(crate) use seen::{Reader, Seen, is_cache, is_data, source_of};
pub(crate) use turn::Turn;
pub(crate) use view::View;
pub(crate) use watch::Listener;
