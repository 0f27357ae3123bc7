//! No number rests on a model's word: each that it reports must stand in what its tools printed.
//!
//! A printed number is evidence unless the model had typed it by then, since a program may merely
//! have repeated it. A coefficient that lies in an estimation table must be in its column, with the
//! rest of its row.

mod claims;
mod earlier;
mod examine;
mod given;
mod judge;
mod lines;
mod recheck;
mod rows;
mod search;
mod tables;
mod typed;

pub use earlier::INVENTED_FILE;
pub(crate) use earlier::typed_earlier;
pub(crate) use examine::{Evidence, row_pointed_at};
pub(crate) use given::{not_given, spelt_out};
pub(crate) use judge::Findings;
pub use recheck::recheck;
pub(crate) use tables::{Printout, Table};
