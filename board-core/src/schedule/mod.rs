//! Which task may run next, and why one may not.

pub(crate) mod analysis;
pub(crate) mod flow;
pub(crate) mod gist;
pub(crate) mod groups;
pub(crate) mod holds;
pub(crate) mod lineage;
pub(crate) mod open_task;
pub(crate) mod order;
pub(crate) mod streak;
pub(crate) mod view;
