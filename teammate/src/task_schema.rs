//! The fields of a task that a model is told of. What it sends is read as any other new task is.
#![expect(dead_code, reason = "only their schemas are used")]

use schemars::JsonSchema;

#[derive(JsonSchema)]
pub(crate) struct FollowUp {
    /// a short unique name
    id: Option<String>,
    /// a short label; in a table, its column's heading
    title: Option<String>,
    /// the whole instruction; its reader knows nothing else
    description: Option<String>,
    /// glob over teammates' names, default any; or user, for a person's decision
    owner_pool: Option<String>,
    /// ids that must be done first
    blocked_by: Option<Vec<String>>,
}

#[derive(JsonSchema)]
pub(crate) struct NewTask {
    #[serde(flatten)]
    basics: FollowUp,
    /// a shell command, in place of an agent; {{answer:ID}} in it is that decision's answer, already quoted
    run: Option<String>,
    /// for a decision: the only answers that settle it
    answer_choices: Option<Vec<String>>,
    /// where code reads its regression table: output, or a log that it writes; add #2 or #last to pick one of several
    estimates_from: Option<String>,
    /// the coefficient of interest, as the program names it
    main_term: Option<String>,
    /// fields that the result must have
    report: Option<Vec<String>>,
    /// those of them that are judgments
    unverified: Option<Vec<String>>,
    /// a JSON Schema for the result, as text or a file's path. Enums and bounded scores are judgments; "x-quotes": "KEY"
    /// on a string demands a verbatim quote of that key
    result_schema: Option<String>,
    /// the only tools that its agent may call; ["none"] with result_schema makes it one cheap request
    tools: Option<Vec<String>>,
    /// a name shared by tasks that differ only in {{keys}}: an agent writes one command for all, and others check it
    solve_once: Option<String>,
    /// a command that must exit 0
    check: Option<String>,
    /// a CSV path; each task becomes a column
    table: Option<String>,
    /// the folder that it works in; default the project's
    work_dir: Option<String>,
    /// files that it reads; a change makes its result stale
    inputs: Option<Vec<String>>,
    /// files that it must write
    outputs: Option<Vec<String>>,
    /// slots to hold while it runs, such as stata or {{file}}; one task at a time unless the settings say more
    uses: Option<Vec<String>>,
    /// skills that the teammate must have
    needs: Option<Vec<String>>,
    /// higher runs first
    priority: Option<i64>,
}
