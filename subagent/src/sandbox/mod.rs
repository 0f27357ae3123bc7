//! Confining a model's commands: what they may write, and the bubblewrap that holds them to it.

mod init;
mod layout;
mod mount_stubs;
mod process;
mod rights;

pub(crate) use init::{CommandRequest, Streams, init_if_asked};
pub(crate) use layout::probe_sandbox;
pub(crate) use mount_stubs::MountStubs;
pub(crate) use process::{Confinement, SandboxProcess};
pub(crate) use rights::Rights;
