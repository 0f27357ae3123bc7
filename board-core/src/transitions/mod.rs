//! Each way in which a task changes its state.

pub(crate) mod add;
pub(crate) mod claim;
pub(crate) mod person;
pub(crate) mod undo;
