//! What an attempt changed in its private view: the record, landing it all or not at all, and taking it back.
//!
//! The record is `changes/record.json` in the attempt's folder. Writing it with the stage `landing` is the commit
//! point: whoever next holds the project's landing lock carries it through.

mod change;
mod finished;
mod landing;
mod record;
mod undo;

pub use change::{Change, FileState};
pub use finished::Finished;
pub use landing::{Landing, Recovery};
pub use record::{Changes, Side, Stage};
