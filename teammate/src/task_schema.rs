//! The fields of a task that a model is told of. What it sends is read as any other new task is.
#![expect(dead_code, reason = "only their schemas are used")]

use schemars::JsonSchema;

#[derive(JsonSchema)]
pub(crate) struct FollowUp {
    id: Option<String>,
    title: Option<String>,
    /// the whole instruction; its reader knows nothing else
    description: Option<String>,
    /// glob over teammates' names, or user for a person's decision
    owner_pool: Option<String>,
    blocked_by: Option<Vec<String>>,
}

#[derive(JsonSchema)]
pub(crate) struct NewTask {
    #[serde(flatten)]
    basics: FollowUp,
    /// a shell command, in place of an agent
    run: Option<String>,
    /// fields that the result must have
    report: Option<Vec<String>>,
    /// those of them that are judgments
    unverified: Option<Vec<String>>,
    /// a command that must exit 0
    check: Option<String>,
    /// a CSV path; each task becomes a column
    table: Option<String>,
    inputs: Option<Vec<String>>,
    outputs: Option<Vec<String>>,
    needs: Option<Vec<String>>,
    priority: Option<i64>,
}
