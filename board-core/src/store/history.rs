//! A task's append-only history, in `.log/<id>`. The same file is the task's lock and its entry in
//! the index of ids.

use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use system::{Fields, Tag, os};
use task_core::{State, Task};

use super::upgrade;

pub(crate) const ADDED: &str = "added";
pub(crate) const CLAIMED: &str = "claimed";
pub(crate) const RETRIED: &str = "retried";
pub(crate) const REPAIRED: &str = "repaired";
pub(crate) const REMOVED: &str = "removed";
pub(crate) const CANCEL_REQUESTED: &str = "cancel_requested";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry<T = Task> {
    pub at: Timestamp,
    pub event: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    /// On a claim: what the owner's processes carry.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) tag: Option<Tag>,
    /// On a claim: the history's own device and inode, which tell the board that was claimed from a
    /// copy of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) place: Option<(u64, u64)>,
    #[serde(default)]
    pub(crate) boot: String,
    /// The whole task after the event. A request, which changes nothing yet, has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task: Option<T>,
}

impl<T> Entry<T> {
    pub(crate) fn now(event: &str, by: Option<&str>, task: Option<T>) -> Self {
        Self {
            at: Timestamp::now(),
            event: event.to_owned(),
            by: by.map(str::to_owned),
            tag: None,
            place: None,
            boot: os::boot().to_owned(),
            task,
        }
    }
}

impl Entry {
    pub(super) fn read(line: Entry<Fields>) -> Option<Self> {
        let task = line.task.map(|stored| upgrade::read(stored, None));
        Some(Self {
            at: line.at,
            event: line.event,
            by: line.by,
            tag: line.tag,
            place: line.place,
            boot: line.boot,
            task: task.transpose().ok()?,
        })
    }
}

/// Newest first, passing over torn lines.
pub(crate) fn backwards(bytes: &[u8]) -> impl Iterator<Item = Entry> {
    bytes
        .rsplit(|byte| *byte == b'\n')
        .filter(|line| !line.is_empty())
        .filter_map(|line| Entry::read(serde_json::from_slice(line).ok()?))
}

pub(crate) fn last_transition(bytes: &[u8]) -> Option<Entry> {
    backwards(bytes).find(|entry| entry.task.is_some())
}

pub(crate) fn last_task(path: &Path) -> Option<Task> {
    last_transition(&std::fs::read(path).ok()?)
        .filter(|entry| entry.event != REMOVED)?
        .task
}

/// The task as it was with its latest result.
pub(crate) fn last_done(bytes: &[u8]) -> Option<Task> {
    backwards(bytes)
        .filter_map(|entry| entry.task)
        .find(|task| task.progress.state == State::Done)
}

/// The done task that the latest transition retried, if that is the one which made this `revision`.
pub(crate) fn before_retry(path: &Path, revision: u64) -> Option<Task> {
    let bytes = std::fs::read(path).ok()?;
    let retried = last_transition(&bytes)
        .filter(|entry| entry.event == RETRIED)?
        .task?;
    if retried.progress.meta.revision == revision {
        last_done(&bytes)
    } else {
        None
    }
}

/// Whether a person has asked, since the last transition, that the task be cancelled.
pub(crate) fn wants_cancel(bytes: &[u8]) -> bool {
    backwards(bytes)
        .take_while(|entry| entry.task.is_none())
        .any(|entry| entry.event == CANCEL_REQUESTED)
}
