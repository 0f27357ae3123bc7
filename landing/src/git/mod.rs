//! Git: the repository that holds a project, what its own files mean, and committing a task's
//! change.

mod commit;
mod entries;
mod own_files;
mod program;
mod repository;

pub(crate) use commit::{Committed, Edit, Kind, commit, revert};
pub use own_files::{
    folder_of, is_bookkeeping, is_index, is_object, may_run_programs, refresh_index, staged_digest,
};
pub use program::{settings, users_own_ignores};
pub use repository::Repository;
