//! The main conversation's tools for setting up the night.

use std::sync::Arc;

use board_core::{Board, Identity, Team};
use futures_util::future::BoxFuture;
use model::ToolSpec;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use subagent::{Runtime, Tool, arguments};
use system::{Name, Result, Span, exit, invalid, text};
use task_core::{State, Table};
use teammate::tools::TeamTools;

use crate::app::BoardChoice;
use crate::status::overview::Overview;
use crate::status::wait;
use crate::team_control;

/// Far more than a request needs; it stops a model that has fallen into a loop.
const MAX_TEAM: usize = 32;
const MAX_JOBS: u16 = 64;
/// Follows any text that was written for a person, and has commands in it.
pub const FOR_THE_USER: &str = "Those commands are for the user's own shell. You have \
                                spawn_agent, add_tasks with `update`, and retry_tasks.";

pub(super) struct SpawnAgent(pub Arc<Runtime>);

impl SpawnAgent {
    fn spawn(&self, name: &Name, identity: &str, jobs: Option<u16>) -> Result<String> {
        let team = Team::of(&self.0.project);
        if jobs > Some(MAX_JOBS) {
            return Err(invalid!(
                "`jobs` goes up to {MAX_JOBS}; only the user can start a wider teammate"
            ));
        }
        // What is checked must be what a later reader sees, so nothing that decoding would change
        // is left in it.
        let identity = identity
            .replace("\r\n", "\n")
            .replace('\r', "\n")
            .replace(['\u{feff}', '\0'], "");
        let parsed = Identity::parse(&identity)?;
        if parsed.command.is_some() {
            return Err(invalid!(
                "only a person can set `command:` in an identity; leave it out"
            ));
        }
        if parsed.prose.is_empty() {
            return Err(invalid!(
                "the identity is empty; say what the teammate does, and what it does not"
            ));
        }
        subagent::check_tool_names(&parsed.tools)?;
        if team
            .names()?
            .iter()
            .filter(|name| team.is_alive(name))
            .count()
            >= MAX_TEAM
        {
            return Err(invalid!("{MAX_TEAM} teammates are running; use those"));
        }
        let kept = if team.create(name, &identity)? {
            ""
        } else {
            " It already existed, and keeps the identity that it had."
        };
        let flags = Vec::from_iter(
            jobs.filter(|jobs| *jobs > 1)
                .map(|jobs| format!("--jobs={jobs}")),
        );
        let mut started = team_control::start(&self.0, name, &flags)?;
        started
            .warnings
            .extend(team_control::hold_warning(&Board::open(&self.0.project)?).map(str::to_owned));
        Ok(format!(
            "{name} {}.{kept} {}",
            started.state,
            started.warnings.join(" ")
        )
        .trim_end()
        .to_owned())
    }
}

#[derive(Deserialize, JsonSchema)]
struct SpawnArguments {
    /// short, such as runner-1; a task's owner_pool is matched against it
    #[schemars(with = "String")]
    name: Name,
    /// what it does and must leave to others; may open with YAML front matter giving `skills`
    identity: String,
    /// how many tasks it works on at once; default 1
    jobs: Option<u16>,
}

impl Tool for SpawnAgent {
    fn spec(&self) -> ToolSpec {
        let about = "Start a resident teammate, which claims tasks from the board and outlives \
                     this conversation.";
        ToolSpec::of::<SpawnArguments>("spawn_agent", about)
    }

    fn call<'a>(&'a self, input: &'a Value, _: usize) -> BoxFuture<'a, Result<String>> {
        Box::pin(async move {
            arguments(input).and_then(
                |SpawnArguments {
                     name,
                     identity,
                     jobs,
                 }| self.spawn(&name, &identity, jobs),
            )
        })
    }
}

pub(super) struct WaitForTasks {
    pub team: Arc<TeamTools>,
    pub board: Board,
}

#[derive(Deserialize, JsonSchema)]
struct WaitArguments {
    /// seconds; default none
    #[schemars(with = "Option<f64>")]
    timeout: Option<Value>,
}

impl Tool for WaitForTasks {
    fn spec(&self) -> ToolSpec {
        ToolSpec::of::<WaitArguments>(
            "wait_for_tasks",
            "Block until the board can make no more progress, then give its results and tables.",
        )
    }

    fn is_read_only(&self) -> bool {
        true
    }

    fn call<'a>(&'a self, input: &'a Value, max_bytes: usize) -> BoxFuture<'a, Result<String>> {
        Box::pin(async move {
            let timeout = arguments::<WaitArguments>(input)?
                .timeout
                .filter(|timeout| timeout.as_f64() != Some(0.0));
            let timeout = timeout
                .map(|timeout| text::of_value(&timeout).parse::<Span>())
                .transpose()?;
            let code = wait::until_rest(
                &self.board,
                &[],
                timeout.map(|timeout| timeout.0),
                |_, _| {},
            )
            .await?;
            let opening = if code == exit::TIMEOUT {
                "The wait timed out; the work goes on."
            } else {
                "Nothing more can move."
            };
            let overview = Overview::take(&self.board, &BoardChoice::default())?;
            let status = overview.text();
            let tables = text::join(
                Table::all(&overview.tasks).iter().map(|table| &table.path),
                ", ",
            );
            let lines = [
                Some(opening.to_owned()),
                Some(text::clip(&status, max_bytes / 2).into_owned()),
                status
                    .contains("orchestrator ")
                    .then(|| FOR_THE_USER.to_owned()),
                (!tables.is_empty())
                    .then(|| format!("Tables, for make_table and make_plot: {tables}")),
                Some(format!(
                    "Done: {}",
                    self.team.list(Some(State::Done), max_bytes / 2)?
                )),
            ];
            Ok(text::join(lines.into_iter().flatten(), "\n"))
        })
    }
}
