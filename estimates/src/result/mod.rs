//! Results as programs really write them: JSON in the dialects of Stata, R and Python.

mod error;
mod lenient;
mod normalise;
mod number;
mod stdout;
mod terms;

pub use error::BadResult;
pub use normalise::{ESTIMATE_FIELDS, is_missing, parse, unwrap};
pub use number::number;
pub use stdout::at_end;
