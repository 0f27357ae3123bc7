//! Released names that have since changed. They stay, so that programs written against them keep building.

// An alias could not carry imported variants.
pub use crate::board_watcher::ClaimResult as Next;

#[deprecated(note = "renamed to `BoardWatcher`")]
pub type Lookout = crate::board_watcher::BoardWatcher;

#[deprecated(note = "renamed to `TableWriter`")]
pub type Tables = crate::table_writer::TableWriter;
