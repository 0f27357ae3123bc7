//! Regression tables as Stata, R and Python print them, and as scripts write them: text in, values
//! out.
//!
//! What cannot be read for certain is left out, and [`Reading::left_out`] says so. This crate knows
//! neither files nor processes.

mod distribution;
mod echo;
mod estimation;
mod find;
mod names;
mod numbers;
mod p_range;
mod parse;
mod printed;
mod reading;
pub mod result;
mod smcl;
mod spelling;
mod table;
mod term;
mod written;

pub use distribution::Freedom;
pub use echo::is_legend_or_echo;
pub use estimation::{DESCRIPTIVE, Estimation, Fact, Program, R2Kind, Second};
pub use find::NoTerm;
pub use names::{Label, Names};
pub use numbers::{Number, is_printed_as, scan};
pub use printed::Printed;
pub use reading::{Failure, LeftOut, Part, Reading};
pub use smcl::plain_line;
pub use table::frame::Frame;
pub use table::grid::{Cell, Grid, Row};
pub use table::value::{Bracket, Value};
pub use term::Term;

/// The formats in which drafts are written too.
pub mod formats {
    pub use crate::written::{grids, latex, tex};
}

/// Every model's own summary, and every Stata failure, in a text that may mix several programs.
pub fn read(text: &str) -> Reading {
    parse::read(&parse::knitr::uncommented(text))
}

/// The same, with the tables that set models side by side and the descriptive ones.
pub fn read_all(text: &str) -> Reading {
    let text = parse::knitr::uncommented(text);
    let mut reading = parse::read(&text);
    written::add(&text, &mut reading);
    reading
}
