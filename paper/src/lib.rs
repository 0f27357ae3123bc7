//! Results as tables and figures, and a draft held against them. It knows no board.

pub mod audit;
mod brackets;
mod language;
pub mod manuscript;
pub mod plot;
pub mod tables;
mod wrap;

pub use brackets::split_outside_brackets;
pub use language::Language;
pub use wrap::wrap;
