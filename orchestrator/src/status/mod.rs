//! Telling a person how the work stands.

pub(crate) mod causes;
pub(crate) mod changed_files;
pub(crate) mod file_diff;
pub(crate) mod overview;
pub(crate) mod provenance;
pub(crate) mod report;
pub(crate) mod roster;
pub(crate) mod solved_once;
pub(crate) mod wait;
pub(crate) mod watch;
