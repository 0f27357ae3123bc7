//! A replication package: all that is needed to get a board's numbers again, with no Dawnboard and no model.

mod job;
mod numbers;
mod package;
mod readme;
mod script;
mod sources;

pub use package::Package;
