//! What an attempt changed in its private view: the record, landing it all or not at all, and
//! taking it back.
//!
//! The record is `changes/record.json` in the attempt's folder. Writing it with the stage `landing`
//! is the commit point: whoever next holds the project's landing lock carries it through, or takes
//! it back whole.

mod authorship;
mod change;
mod commit;
mod delta;
mod finished;
mod history;
mod kept;
mod landing;
mod patch;
mod record;
mod reversal;
mod shelf;
mod state;
mod step;

pub use change::{Change, Way};
pub use finished::Finished;
pub use history::History;
pub use landing::{Landing, Recovery};
pub use record::{Changes, Refusal, Stage};
pub use shelf::Shelf;
pub use state::FileState;
