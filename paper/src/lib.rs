//! Results as tables and figures: tasks in, bytes out. It knows no board.

mod brackets;
mod language;
pub mod plot;
pub mod tables;
mod wrap;

pub use brackets::split_outside_brackets;
pub use language::Language;
pub use wrap::wrap;
