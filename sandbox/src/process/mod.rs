//! Child processes. Everything that a worker starts goes through here, so all of it carries the
//! worker's tag.

mod exit;
mod guard;
mod pipe;
mod scope;
mod scratch;
mod signals;
mod stop;
mod supervisor;

use std::path::PathBuf;

pub use exit::Exit;
pub use guard::guard_if_asked;
pub use pipe::Pipe;
pub use scope::{Scope, Scopes};
pub use scratch::Scratch;
pub use signals::Signals;
pub use stop::{StopMethod, ask_to_end, end};
use system::{Result, fault, invalid, os};

/// Set for every command that a model wrote.
pub const AGENT_VARIABLE: &str = "DAWNBOARD_AGENT";

pub fn tracing_obstacle() -> Option<&'static str> {
    if fault::is_on("no-tracing") {
        Some("tracing is switched off for a test")
    } else {
        os::tracing_obstacle()
    }
}

pub fn on_path(program: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_else(|| "/usr/local/bin:/usr/bin:/bin".into());
    // A relative entry would find a program that an agent wrote in the project.
    let path =
        std::env::join_paths(std::env::split_paths(&path).filter(|folder| folder.is_absolute()))
            .ok()?;
    which::which_in_global(program, Some(path)).ok()?.next()
}

/// Another of the product's programs: beside this one, else on PATH.
pub fn sibling(program: &str) -> Result<PathBuf> {
    let beside = std::env::current_exe()
        .ok()
        .map(|own| own.with_file_name(program))
        .filter(|path| path.is_file());
    beside.or_else(|| on_path(program)).ok_or_else(|| {
        invalid!(
            "cannot find `{program}` beside this program or on PATH; install all three of \
             Dawnboard's programs"
        )
    })
}
