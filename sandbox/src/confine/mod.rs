//! Confining a model's commands. `Rights` says what they may do, and whichever `Backend` works here
//! holds them to it.

mod backend;
mod helper;
mod init;
mod layout;
mod mount_stubs;
mod paths;
mod process;
mod revealed;
mod rights;

pub use backend::{Backend, Found};
pub use helper::help_if_asked;
pub use init::{CommandRequest, Streams, init_if_asked};
pub use layout::Layout;
pub(crate) use mount_stubs::MountStubs;
pub use mount_stubs::{hide_from_new_repository, write_in_place_of_stub};
pub use paths::{Paths, Place};
pub use process::{Confinement, SandboxProcess};
pub use revealed::Revealed;
pub use rights::{HOW_TO_REVEAL, Rights, matches_of};
