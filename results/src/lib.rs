//! What was found, and on what it rests. It is handed paths and digests, and knows no task.

mod basis;
mod compare;
pub mod field;
mod found;
mod product;

pub use basis::looks::{Listing, Look, ending_of, names_in};
pub use basis::reads::Written;
pub use basis::staleness::{Cause, Dependency, How};
pub use basis::survey::{Fingerprint, Survey};
pub use basis::{Basis, is_by_product};
pub use compare::agreement::{Agreement, agreement};
pub use compare::outputs::{output_difference, output_digest};
pub use compare::{Tolerance, differences};
pub use found::{Found, MAX_LOG_BYTES, text_with_tables};
pub use product::copy::{Copied, Log, copy_estimation, fill_main_term};
pub use product::interval::Interval;
pub use product::provenance::{Citation, Pin, Provenance, Source};
pub use product::term::{Digits, Scale, Term};
pub use product::written::{Ending, MAX_RESULT_BYTES, read_result};
pub use product::{Datum, Product, abridged};
