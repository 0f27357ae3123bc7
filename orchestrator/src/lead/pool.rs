//! `spawn_subagent`: the calls of one turn run at once, a few at a time, and only their summaries come back.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Instant;

use futures_util::future::BoxFuture;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use subagent::exchange::Delegation;
use subagent::{Brief, Definition, Runtime, Tool, ToolSpec, arguments};
use task_core::{Outcome, Result, Span, Status, Task, files, invalid, note, os, text};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use super::options::Options;
use crate::screen;

pub(super) const NAME: &str = "spawn_subagent";
/// The most of one summary that enters the main conversation.
const SUMMARY_BYTES: usize = 4000;
/// The files that this process holds open for each subagent, and for everything else.
const FILES_EACH: u64 = 6;
const FILES_BESIDES: u64 = 100;

/// How many subagents can run at once: as many as asked, unless even the hard limit on open files is too low.
pub fn pool_width(jobs: u16) -> usize {
    let limit = os::raise_file_limit(u64::from(jobs) * FILES_EACH + FILES_BESIDES);
    let width = (limit.saturating_sub(FILES_BESIDES) / FILES_EACH).clamp(1, jobs.into());
    if width < jobs.into() {
        note!("running {width} at once, since only {limit} files may be open; `ulimit -n` raises that");
    }
    width as usize
}

pub(super) struct SpawnSubagent {
    runtime: Arc<Runtime>,
    definitions: Vec<Definition>,
    permits: Semaphore,
    timeout: Option<Span>,
    spawned: AtomicU32,
}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    /// the whole task; the subagent knows nothing else
    description: String,
    /// fields that its result must have; their numbers are checked against its tools' output
    #[serde(default)]
    report: Vec<String>,
    /// a subset of bash, read_file, write_file, edit_file and MCP tools; default all
    tools: Option<Vec<String>>,
    token_limit: Option<u64>,
    /// a named definition; there is none
    agent: Option<String>,
}

impl SpawnSubagent {
    pub fn new(runtime: &Arc<Runtime>, options: Options) -> Self {
        let (definitions, problems) = Definition::all(&runtime.project);
        problems.iter().for_each(|problem| note!("warning: {problem}"));
        let permits = Semaphore::new(pool_width(options.jobs.unwrap_or(8)));
        Self { runtime: runtime.clone(), definitions, permits, timeout: options.timeout, spawned: AtomicU32::new(0) }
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

    async fn spawn(&self, given: Arguments, max_bytes: usize) -> Result<String> {
        if given.description.trim().is_empty() {
            return Err(invalid!("the description is empty"));
        }
        given.tools.iter().try_for_each(|names| subagent::check_tool_names(names))?;
        let (runtime, brief) = (&self.runtime, self.brief(given.agent.as_deref())?);
        runtime.confines()?;
        let name = format!("subagent-{}", self.spawned.fetch_add(1, Ordering::Relaxed) + 1);
        let folder = format!(".runs/subagents/{}-{name}", files::unique_name());
        let mut task = Task::from_text(name.parse()?, &given.description);
        task.spec.tools = given.tools.filter(|tools| !tools.is_empty());
        task.spec.token_limit = given.token_limit.filter(|limit| *limit > 0);
        task.spec.report = given.report;
        task.spec.timeout = self.timeout;
        task.progress.meta.folder = Some(folder.clone());

        let _permit = self.permits.acquire().await;
        note!("[{name}] started: {}", screen::fit(&given.description, 80));
        let (start, on_line) = (Instant::now(), |line: &str, _: bool| note!("[{name}] {}", text::line(line)));
        let delegation = Delegation {
            task: &task,
            brief,
            tag: Delegation::new_tag(runtime),
            cancel: &CancellationToken::new(),
            on_line: &on_line,
        };
        let outcome = delegation.run(runtime).await?.unwrap_or_else(|death| Outcome::not_done(Status::Failed, death));
        let took = screen::duration(start.elapsed().as_secs_f64());
        note!("[{name}] {} in {took}: {}", outcome.status, screen::fit(outcome.why(), 100));

        // What was checked comes first, so that a cut takes prose and not numbers.
        let failure = outcome.reason.as_ref().filter(|reason| **reason != outcome.summary);
        let status = (outcome.status != Status::Done)
            .then(|| format!("Not done ({}). {}", outcome.status, failure.map_or("", String::as_str)));
        let result = outcome.result.as_ref().map(|result| format!("Result: {}", files::to_json(result)));
        let mut answer = text::join([status, result, Some(outcome.summary)].into_iter().flatten(), "\n");
        let max_bytes = max_bytes.min(SUMMARY_BYTES);
        if answer.len() > max_bytes {
            let path = format!("{folder}/summary.txt");
            files::write(&runtime.project.path(&path), answer.as_bytes())?;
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
        let about =
            "Do one task in a fresh agent, and get back only its summary. The calls of one turn run in parallel.";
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
