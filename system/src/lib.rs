//! The machine: files, text, locks, processes and the project's folder. It knows no task.

mod error;
pub mod fault;
pub mod files;
mod glob;
pub mod key;
mod lock;
mod mutex;
mod name;
pub mod os;
pub mod path;
mod project;
mod span;
mod tag;
pub mod text;

pub use error::{Context, Error, Result};
pub use glob::Glob;
pub use key::Fields;
pub use lock::Lock;
pub use mutex::locked;
pub use name::{Name, TaskId};
pub use project::Project;
pub use span::Span;
pub use tag::Tag;

/// The exit statuses that all three programs share.
pub mod exit {
    pub const OK: u8 = 0;
    pub const FAILED: u8 = 1;
    pub const USAGE: u8 = 2;
    pub const DEADLOCK: u8 = 3;
    pub const TIMEOUT: u8 = 124;
}
