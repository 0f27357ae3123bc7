//! A replication package: all that is needed to get a board's numbers again, with no Dawnboard and
//! no model.

mod censor;
mod job;
mod mentions;
mod numbers;
mod outputs;
mod package;
mod readme;
mod script;
mod software;
mod sources;
mod withhold;

pub use package::Package;
