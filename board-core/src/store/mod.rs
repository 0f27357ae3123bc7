//! A board's files, and reading and writing one task under its lock.

pub(crate) mod attempts;
pub(crate) mod batch;
pub(crate) mod board;
pub(crate) mod fault;
pub(crate) mod history;
mod large_basis;
pub(crate) mod locked_task;
pub(crate) mod scan;
pub(crate) mod synced;
pub(crate) mod upgrade;
