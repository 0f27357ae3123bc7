//! An attempt's private view of the project: an overlay where the system allows, and otherwise a
//! copy.
//!
//! Neither is a snapshot: a file shows as the project has it when a command first uses it. What
//! makes a landing safe is that each such use is noted, and held against the project under the
//! landing lock.

mod carry;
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
mod open;
mod review;
mod seen;
mod spare;
mod tree;
mod turn;
mod watch;

pub use copy::Wants;
pub use folder::{abandoned_views, tidy, view_obstacle};
pub use layer::Entry;
pub use moment::{Moment, lock_landing};
pub use open::View;
pub use review::{Review, Terms};
pub use seen::Seen;
pub use spare::drop_spare_views;
pub use turn::Turn;
pub use watch::Listener;
