//! Regression tables as Stata, R and Python print them: text in, values out.
//!
//! What cannot be read for certain is left out, and [`Reading::left_out`] says so. This crate knows
//! neither files nor processes.

mod distribution;
mod echo;
mod estimation;
mod find;
mod numbers;
mod p_range;
mod parse;
mod printed;
mod reading;
pub mod result;
mod smcl;
mod spelling;
mod term;

pub use echo::is_legend_or_echo;
pub use estimation::{Estimation, Program, R2Kind};
pub use find::NoTerm;
pub use numbers::{Number, is_printed_as, scan};
pub use parse::read;
pub use printed::Printed;
pub use reading::{Failure, LeftOut, Part, Reading};
pub use smcl::plain_line;
pub use term::Term;
