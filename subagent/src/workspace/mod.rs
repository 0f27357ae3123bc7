//! An attempt's private view of the project: an overlay where the system allows, and otherwise a copy.
//!
//! Neither is a snapshot. What makes a landing safe is that everything which the attempt read or wrote is checked
//! against the project, under the landing lock.

mod copy;
mod folder;
mod layer;
mod merge;
mod moment;
mod review;
mod tree;
mod turn;
mod view;
mod watch;

pub(crate) use copy::Wants;
pub use folder::abandoned_views;
pub(crate) use folder::tidy;
pub(crate) use layer::Entry;
pub(crate) use moment::{Moment, lock_landing};
pub(crate) use review::Review;
pub(crate) use turn::Turn;
pub(crate) use view::View;
pub(crate) use watch::{Reader, Seen};
