//! What goes down from a claim to an attempt.

pub(crate) mod assignment;
pub(crate) mod background;
pub(crate) mod basis;
pub(crate) mod dependency;
pub(crate) mod hand_over;
mod mentioned;
pub(crate) mod rewriting;
