//! `spawn_subagent`: the calls of one turn run at once, a few at a time, and only their summaries come back.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Instant;

use board_core::Address;
use futures_util::future::BoxFuture;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use subagent::exchange::Delegation;
use subagent::{Brief, Definition, Runtime, Tool, ToolSpec, arguments};
use task_core::{Fields, Outcome, Result, Span, Status, Tag, Task, TaskId, fields, files, invalid, note, text};
use teammate::TableWriter;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use super::columns::Columns;
use super::options::Options;
use super::turns::Journal;
use crate::screen;

pub(super) const NAME: &str = "spawn_subagent";
/// The most of one summary that enters the main conversation.
const SUMMARY_BYTES: usize = 4000;
/// The files that this process holds open for each subagent.
const FILES_EACH: u64 = 7;

/// How many subagents can run at once.
pub fn pool_width(jobs: u16) -> usize {
    teammate::width_within_file_limit(jobs, FILES_EACH)
}

pub(super) struct SpawnSubagent {
    runtime: Arc<Runtime>,
    definitions: Vec<Definition>,
    permits: Semaphore,
    timeout: Option<Span>,
    spawned: AtomicU32,
    columns: Arc<Columns>,
    journal: Journal,
}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    /// the whole task, for an agent that knows nothing else; not needed with `run`
    description: Option<String>,
    /// a shell command that does the task, in place of an agent
    run: Option<String>,
    /// a short label in the user's language; in a table, its column's heading
    title: Option<String>,
    /// a CSV path, the same for all the columns of one table; make_table then lays it out
    table: Option<String>,
    /// its place in the table, from 1; default the next. Giving a place again replaces that column
    column: Option<u32>,
    /// where code reads its regression table of Stata, R or Python: output, or a log that it writes; add #2 or #last to
    /// pick one of several
    estimates_from: Option<String>,
    /// the coefficient of interest, as the program names it
    main_term: Option<String>,
    /// fields that its result must have; their numbers are checked against its tools' output
    #[serde(default)]
    report: Vec<String>,
    /// those of them that are judgments
    #[serde(default)]
    unverified: Vec<String>,
    /// a short name, for its script
    id: Option<String>,
    /// a subset of bash, read_file, write_file, edit_file and MCP tools; default all
    tools: Option<Vec<String>>,
    /// the most tokens that it may spend; default 3000000
    token_limit: Option<u64>,
    /// a named definition; there is none
    agent: Option<String>,
}

impl Arguments {
    /// It has no keys, so `{{id}}` is its only placeholder.
    fn task(&self, id: &TaskId) -> Result<Task> {
        let literal =
            |text: &Option<String>| text.as_ref().map(|text| text.replace("{{", "\\{{").replace("\\{{id}}", "{{id}}"));
        let given = json!({
            "id": self.id, "description": self.description.as_ref().map(|text| text.replace("{{", "\\{{")),
            "run": literal(&self.run), "title": literal(&self.title), "table": literal(&self.table),
            "column": self.column.filter(|column| *column > 0 && self.table.is_some()),
            "estimates_from": literal(&self.estimates_from), "main_term": literal(&self.main_term),
            "report": self.report, "unverified": self.unverified,
            "tools": self.tools.as_ref().filter(|tools| !tools.is_empty()),
            "token_limit": self.token_limit.filter(|limit| *limit > 0),
        });
        let mut given: Fields = given.as_object().cloned().unwrap_or_default();
        given.retain(|_, value| !fields::is_empty(value));
        if !given.contains_key("description") && !given.contains_key("run") {
            return Err(invalid!("the description is empty; say what is to be done, or give `run`"));
        }
        let mut task = fields::new_task(given, Some(id))?;
        task.spec.tools.iter().try_for_each(|names| subagent::check_tool_names(names))?;
        task.progress.meta.added_by = Some(Address::Orchestrator.to_string());
        Ok(task)
    }
}

impl SpawnSubagent {
    pub fn new(runtime: &Arc<Runtime>, options: Options, columns: Arc<Columns>, journal: Journal) -> Self {
        let (definitions, problems) = Definition::all(&runtime.project);
        for problem in problems {
            note!("warning: {problem}");
        }
        let permits = Semaphore::new(pool_width(options.jobs.unwrap_or(8)));
        let spawned = AtomicU32::new(0);
        Self { runtime: runtime.clone(), definitions, permits, timeout: options.timeout, spawned, columns, journal }
    }

    fn brief(&self, agent: Option<&str>) -> Result<Brief> {
        let model = self.runtime.model(None)?;
        let mut brief = Brief { who: "subagent".to_owned(), ..Brief::default() };
        if let Some(name) = agent.filter(|name| !name.is_empty()) {
            let names = || text::join(self.definitions.iter().map(|definition| &definition.name), ", ");
            let definition = self.definitions.iter().find(|definition| definition.name == name);
            let definition = definition
                .ok_or_else(|| invalid!("there is no agent {name:?}; leave it out, or choose from: {}", names()))?;
            (brief.role, brief.tools) = (Some(definition.prompt.clone()), definition.tools.clone());
            brief.model = definition.model(model.provider());
        }
        Ok(brief)
    }

    /// The inner error says how its process died.
    async fn delegate(&self, task: &Task, brief: Brief, tag: Tag) -> Result<Result<Outcome, String>> {
        let name = &task.id;
        let folder = task.progress.meta.folder.as_deref().unwrap_or_default();
        self.journal.note_subagent(folder, task.spec.table.as_ref().map(|_| name))?;
        let shown = task.shown().spec;
        note!("[{name}] started: {}", screen::fit(shown.run.as_deref().unwrap_or(shown.instruction()), 80));
        let (start, on_line) = (Instant::now(), |line: &str, _: bool| note!("[{name}] {}", text::line(line)));
        let delegation = Delegation { task, brief, tag, cancel: &CancellationToken::new(), on_line: &on_line };
        let ended = delegation.run(&self.runtime).await?;
        let (status, why) = ended
            .as_ref()
            .map_or_else(|death| (Status::Failed, death.as_str()), |outcome| (outcome.status, outcome.why()));
        note!("[{name}] {status} in {}: {}", screen::duration(start.elapsed().as_secs_f64()), screen::fit(why, 100));
        Ok(ended)
    }

    /// Returns the task as it ran, and how it ended.
    async fn run(&self, given: Arguments) -> Result<(Task, Outcome)> {
        let runtime = &self.runtime;
        let name = format!("subagent-{}", self.spawned.fetch_add(1, Ordering::Relaxed) + 1);
        let mut task = given.task(&name.parse()?)?;
        task.spec.timeout = self.timeout;
        let definition = self.definitions.iter().find(|definition| Some(&definition.name) == given.agent.as_ref());
        task.spec.max_turns = definition.and_then(|definition| definition.max_turns);
        let plain = Brief { who: "subagent".to_owned(), ..Brief::default() };
        let brief = if task.needs_agent() { self.brief(given.agent.as_deref())? } else { plain };
        runtime.confines()?;
        task.tables().iter().try_for_each(|table| runtime.allow_write(table))?;
        let died = |death: String| Outcome::not_done(Status::Failed, death);

        // The permits are given in the order of the calls, and so are the columns.
        let _permit = self.permits.acquire().await;
        let tag = Delegation::new_tag(runtime);
        if task.spec.table.is_none() {
            task.progress.meta.folder = Some(format!(".runs/subagents/{}-{name}", files::unique_name()));
            let outcome = self.delegate(&task, brief, tag).await?.unwrap_or_else(died);
            return Ok((task, outcome));
        }
        let has_id = given.id.is_some_and(|id| !id.trim().is_empty());
        let mut claim = self.columns.claim(task, has_id, tag)?;
        let outcome = self.delegate(claim.task(), brief, tag).await.unwrap_or_else(|error| Err(error.to_string()));
        let outcome = outcome.unwrap_or_else(died);
        files::patiently(|| claim.finish(&outcome))?;
        TableWriter::new(&self.columns.board()?).write()?;
        Ok((claim.task().clone(), outcome))
    }

    async fn spawn(&self, given: Arguments, max_bytes: usize) -> Result<String> {
        let (task, outcome) = self.run(given).await?;
        // What was checked comes first, so that a cut takes prose and not numbers.
        let failure = outcome.reason.as_ref().filter(|reason| **reason != outcome.summary);
        let status = (outcome.status != Status::Done)
            .then(|| format!("Not done ({}). {}", outcome.status, failure.map_or("", String::as_str)));
        let place = task.table().zip(task.spec.column).map(|(table, column)| match (&status, &outcome.result) {
            (None, Some(_)) => format!("It is column {column} of {table}."),
            (None, None) => format!("It gave no result, so column {column} of {table} is blank; spawn it again with that `column`, and `estimates_from` or `report`."),
            (Some(_), _) => format!("To fill column {column} of {table}, spawn it again with that `column`."),
        });
        let result = outcome.result.as_ref().map(|result| format!("Result: {}", fields::abridged(result)));
        let summary = Some(outcome.summary).filter(|summary| result.is_none() || !summary.starts_with('{'));
        let mut answer = text::join([status, place, result, summary].into_iter().flatten(), "\n");
        let max_bytes = max_bytes.min(SUMMARY_BYTES);
        if answer.len() > max_bytes {
            let path = format!("{}/summary.txt", task.progress.meta.folder.unwrap_or_default());
            files::write(&self.runtime.project.path(&path), answer.as_bytes())?;
            answer = format!(
                "{}\n[cut; the whole is in {path}]",
                text::clip(&answer, max_bytes.saturating_sub(path.len() + 30).max(40))
            );
        }
        if outcome.status == Status::Done { Ok(answer) } else { Err(task_core::Error::Invalid(answer)) }
    }
}

impl Tool for SpawnSubagent {
    fn spec(&self) -> ToolSpec {
        let about = "Do one task now, by a command or a fresh agent, and get back only its result and summary. The calls of one turn run in parallel.";
        let mut spec = ToolSpec::of::<Arguments>(NAME, about);
        if !self.definitions.is_empty() {
            let line =
                |definition: &Definition| format!("{}: {}", definition.name, text::clip(&definition.description, 400));
            let each = text::join(self.definitions.iter().map(line), "; ");
            spec.schema["properties"]["agent"]["description"] = format!("a named definition, optional. {each}").into();
        }
        spec
    }

    fn is_concurrent(&self) -> bool {
        true
    }

    fn call<'a>(&'a self, input: &'a Value, max_bytes: usize) -> BoxFuture<'a, Result<String>> {
        Box::pin(async move { self.spawn(arguments(input)?, max_bytes).await })
    }
}
