//! How one attempt at a task ended. These are wire and storage types.

pub mod solve_once;

use std::fmt;
use std::ops::AddAssign;

use results::{Basis, Provenance};
use serde::{Deserialize, Serialize};
use system::Fields;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Status {
    Done,
    Blocked,
    #[default]
    Failed,
    Limit,
    Timeout,
    Cancelled,
    /// Only a teammate may decline.
    Declined,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Outcome {
    pub status: Status,
    pub summary: String,
    pub reason: Option<String>,
    pub result: Option<Fields>,
    pub usage: Usage,
    pub transcript: Option<String>,
    /// Set when the fault was the provider's or the budget's, and so no attempt at the task.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pause: Option<Pause>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub review: Option<Reviewed>,
    #[serde(rename = "dawnboard")]
    pub record: Record,
}

/// How an attempt that is not done stands to a person's review.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reviewed {
    /// It passed, and its changes wait in this folder.
    Proposed(String),
    /// Its changes were accepted, but no longer fit the project.
    Outdated,
}

impl Outcome {
    pub fn not_done(status: Status, reason: impl Into<String>) -> Self {
        Self {
            status,
            reason: Some(reason.into()),
            ..Self::default()
        }
    }

    /// The reason where there is one, else the summary.
    pub fn why(&self) -> &str {
        self.reason.as_deref().unwrap_or(&self.summary)
    }

    /// Ends its summary with something that a person should know.
    pub fn add_note(&mut self, note: &str) {
        self.summary = format!("{}\nNote: {note}", self.summary)
            .trim_start()
            .to_owned();
    }
}

/// What is kept so that a result can be checked later.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    /// The `run` command failed, and an agent took over.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub agent_stepped_in: bool,
    /// The task's own `run` or `check` ran in a sandbox.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub was_confined: bool,
    /// That sandbox refused it a write.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub was_refused: bool,
    #[serde(flatten)]
    pub provenance: Provenance,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub basis: Option<Basis>,
    /// When its changes entered the project from a view. These times are in the order of the landings.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub landed_at: Option<jiff::Timestamp>,
    /// What it tells its `solve_once` group.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finding: Option<solve_once::Finding>,
    /// Set if the attempt ended in a provider's refusal.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub blame: Option<Blame>,
    /// Numbers that the model typed before any program printed them. A later attempt may find them
    /// in a file that this one wrote.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub echoed: Vec<String>,
}

/// What a provider's refusal means for the board.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Blame {
    /// The outcome is a pause, but only for this task: others should be tried.
    Unknown,
    /// The outcome is a pause, which may pass with no change here, as a monthly cap does.
    Account,
    Conversation,
    /// The vendor forbids another try.
    Task,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// Prompt tokens that were neither read from the cache nor written to it.
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cache_read_tokens: u64,
    pub cache_write_tokens: u64,
    /// Only where the settings give the model a price.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<f64>,
}

impl Usage {
    pub fn prompt_tokens(&self) -> u64 {
        self.input_tokens
            .saturating_add(self.cache_read_tokens)
            .saturating_add(self.cache_write_tokens)
    }

    pub fn tokens(&self) -> u64 {
        self.prompt_tokens().saturating_add(self.output_tokens)
    }

    pub fn is_zero(&self) -> bool {
        self.tokens() == 0
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, more: Self) {
        self.input_tokens = self.input_tokens.saturating_add(more.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(more.output_tokens);
        self.cache_read_tokens = self
            .cache_read_tokens
            .saturating_add(more.cache_read_tokens);
        self.cache_write_tokens = self
            .cache_write_tokens
            .saturating_add(more.cache_write_tokens);
        self.cost = [self.cost, more.cost]
            .into_iter()
            .flatten()
            .reduce(|a, b| a + b);
    }
}

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} tokens", self.tokens())?;
        self.cost
            .map_or(Ok(()), |cost| write!(f, ", cost {cost:.4}"))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PauseKind {
    /// The provider is down or throttling. It passes by itself.
    Outage,
    Balance,
    /// A bad key, model id or URL.
    Setup,
    Budget,
}

/// Why no model can be called now.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pause {
    pub kind: PauseKind,
    /// The cause, and how to continue.
    pub detail: String,
}

impl Pause {
    pub fn needs_person(&self) -> bool {
        self.kind != PauseKind::Outage
    }
}
