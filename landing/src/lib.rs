//! How changes enter the project, all or none, and how they are taken back. It is synchronous.

mod changes;
pub mod git;

pub use changes::{
    Change, Changes, FileState, Finished, History, Landing, Recovery, Refusal, Shelf, Stage, Way,
};
