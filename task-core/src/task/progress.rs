//! The fields that the product writes. Their names are a closed list; anything new goes in `Meta`.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use system::{Fields, Name};

use super::spec::is_default;
use crate::outcome::{Record, Usage};

/// The order matters: if one id has two files and nothing else tells which is real, the later state
/// is.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum State {
    #[default]
    Pending,
    Blocked,
    InProgress,
    Done,
}

impl State {
    /// In the order that a task usually passes through them.
    pub const ALL: [Self; 4] = [Self::Pending, Self::InProgress, Self::Blocked, Self::Done];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum BlockedKind {
    Failed,
    Question,
    Decision,
    Cancelled,
    Review,
}

impl BlockedKind {
    /// Those in which a task waits for what only a person can say.
    pub const WAITING: [Self; 3] = [Self::Decision, Self::Review, Self::Question];
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    pub state: State,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner: Option<String>,
    pub attempts: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<Fields>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub created_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub started_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finished_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub blocked_kind: Option<BlockedKind>,
    #[serde(rename = "dawnboard")]
    pub meta: Meta,
}

impl Progress {
    pub fn block(&mut self, kind: BlockedKind, reason: impl Into<String>) {
        (self.state, self.blocked_kind, self.reason) =
            (State::Blocked, Some(kind), Some(reason.into()));
    }

    /// The state, or for a blocked task its kind, which tells a reader more.
    pub fn word(&self) -> String {
        self.blocked_kind
            .map_or_else(|| self.state.to_string(), |kind| kind.to_string())
    }

    /// The reason where there is one, else the summary.
    pub fn why(&self) -> Option<&str> {
        self.reason.as_deref().or(self.summary.as_deref())
    }

    pub fn seconds(&self) -> Option<f64> {
        Some(
            self.finished_at?
                .duration_since(self.started_at?)
                .as_secs_f64()
                .max(0.0),
        )
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Meta {
    #[serde(skip_deserializing)]
    pub format: Format,
    /// Orders tasks as they were added.
    pub order: i64,
    /// Counts transitions, so that a file which is behind its history can be told.
    pub revision: u64,
    /// The latest attempt's folder of logs, from the project's root.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub folder: Option<String>,
    /// The folder of an attempt that a pause cut short, for the next one to continue.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub paused_in: Option<String>,
    /// Files that it made and others have amended, which it must not see until it is done again.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub starts_without: Vec<String>,
    /// The changes that it last handed in for review, until they land or are dropped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proposal: Option<Proposal>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub not_before: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_failure: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub answers: Vec<Answer>,
    /// The answers that its placeholders stood for at its latest claim, by the key of each
    /// decision's id.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub decisions: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub declined: Vec<Decline>,
    /// The agent that wrote this task. Its commands are then a model's, and are treated so.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub added_by: Option<String>,
    /// A person has said that the columns which look like slips are meant.
    #[serde(skip_serializing_if = "is_default")]
    pub kept_columns: bool,
    /// How many teammates' tasks lie between this one and a person's request.
    #[serde(skip_serializing_if = "is_default")]
    pub generation: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub record: Record,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Proposal {
    /// From the project's root. It lies in its attempt's folder.
    pub folder: String,
    /// A person's `task accept` is landing it now.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_accepted: bool,
}

/// The number of the format that a task is stored in.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Format(pub u32);

impl Format {
    pub const CURRENT: Self = Self(2);
}

impl Default for Format {
    fn default() -> Self {
        Self::CURRENT
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    pub question: String,
    pub answer: String,
}

/// Holds while the task and the teammate's identity are as they were.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Decline {
    pub by: Name,
    pub identity: String,
    pub task: String,
    pub reason: String,
}
