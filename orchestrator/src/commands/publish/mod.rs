//! The commands that write a table or a figure, and the one that keeps saved ones current.

mod content;
pub mod destination;
pub mod plot;
pub mod saved;
pub mod selection;
pub mod source;
pub mod table;
pub mod tool;
