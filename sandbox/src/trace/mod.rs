//! Learning what an attempt reads and writes, in a view or not, from the calls that it makes.

mod kinds;
mod learn;
mod listing;
mod record;
mod software;

pub use kinds::{is_cache, is_data, source_of};
pub use record::{Reader, Trace};
