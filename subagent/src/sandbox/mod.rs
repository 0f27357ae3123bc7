//! Confining a model's commands. `Rights` says what they may do, and whichever `Backend` works here holds them to it.

mod backend;
mod helper;
mod init;
mod layout;
mod mount_stubs;
mod paths;
mod process;
mod revealed;
mod rights;

pub(crate) use backend::{Backend, Found};
pub(crate) use helper::help_if_asked;
pub(crate) use init::{CommandRequest, Streams, init_if_asked};
pub(crate) use layout::Layout;
pub use mount_stubs::write_in_place_of_stub;
pub(crate) use mount_stubs::{MountStubs, hide_from_new_repository};
pub(crate) use paths::{Paths, Place};
pub(crate) use process::{Confinement, SandboxProcess};
pub(crate) use revealed::Revealed;
pub(crate) use rights::{HOW_TO_REVEAL, Rights, matches_of};
