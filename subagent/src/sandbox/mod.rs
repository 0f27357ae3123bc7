//! Confining a model's commands: what they may write, and the bubblewrap that holds them to it.

mod cell;
mod init;
mod layout;
mod placeholders;
mod rights;

pub(crate) use cell::{Cell, Confinement};
pub(crate) use init::{Order, Streams, init_if_asked};
pub(crate) use layout::probe_sandbox;
pub(crate) use placeholders::Placeholders;
pub(crate) use rights::Rights;
