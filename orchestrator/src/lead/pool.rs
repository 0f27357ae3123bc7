//! `spawn_subagent`: the calls of one turn run at once, a few at a time, and only their summaries come back.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Instant;

use board_core::{Adding, Address, Board, Claim};
use futures_util::future::BoxFuture;
use model::ToolSpec;
use serde_json::{Value, json};
use subagent::exchange::{Delegation, Exit};
use subagent::{Definition, Runtime, Tool, arguments};
use system::{Fields, Result, Span, Tag, TaskId, files, invalid, key, note, text};
use task_core::{Assignment, Outcome, Role, Status, Task, fields};
use teammate::{Executor, Runner, TableWriter};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use super::columns::Columns;
use super::options::Options;
use super::turns::Journal;
use crate::{screen, warnings};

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

/// The fields that the model is told of. It may give any other, but for those that mean something
/// only on a board.
const OFFERED: [&str; 13] = [
    "description",
    "run",
    "title",
    "table",
    "column",
    "estimates_from",
    "main_term",
    "report",
    "unverified",
    "check",
    "id",
    "tools",
    "token_limit",
];
const ONLY_ON_BOARD: [&str; 8] = [
    "owner_pool",
    "needs",
    "blocked_by",
    "priority",
    "max_attempts",
    "uses",
    "answer_choices",
    "solve_once",
];
/// What is meant otherwise here than on a board.
const OWN_WORDS: [(&str, &str); 6] = [
    (
        "description",
        "the whole task, for an agent that knows nothing else; not needed with `run`",
    ),
    (
        "run",
        "a shell command that does the task, in place of an agent",
    ),
    (
        "table",
        "a CSV path, the same for all the columns of one table; make_table then lays it out",
    ),
    (
        "column",
        "its place in the table, from 1; default the next. Giving a place again replaces that \
         column",
    ),
    ("id", "a short name, for its script"),
    (
        "tools",
        "a subset of bash, read_file, write_file, edit_file and MCP tools; default all",
    ),
];

/// The task that a call gives. It has no keys, so `{{id}}` is its only placeholder.
fn read_task(mut given: Fields, id: &TaskId) -> Result<Task> {
    // A model that fills in every field means nothing by an empty list or a zero.
    let has_table = given
        .get("table")
        .is_some_and(|table| !key::is_empty(table));
    given.retain(|name, value| {
        !key::is_empty(value)
            && ![json!([]), json!(0), json!("0")].contains(value)
            && (name != "column" || has_table)
    });
    for (name, value) in &mut given {
        match fields::known(name) {
            None => return Err(invalid!("`{name}` is no field; put it in the description")),
            Some(field) if ONLY_ON_BOARD.contains(&field) => {
                return Err(invalid!(
                    "`{field}` is for a task on the board; use add_tasks"
                ));
            }
            Some(field) if let Value::String(text) = value => {
                *text = text.replace("{{", "\\{{");
                if field != "description" {
                    *text = text.replace("\\{{id}}", "{{id}}");
                }
            }
            Some(_) => {}
        }
    }
    if !given.contains_key("description") && !given.contains_key("run") {
        return Err(invalid!(
            "the description is empty; say what is to be done, or give `run`"
        ));
    }
    let mut task = fields::new_task(given, Some(id))?;
    subagent::check_tool_names(&task.spec.tools)?;
    teammate::tools::require_guards(&task)?;
    task.progress.meta.added_by = Some(Address::Orchestrator.to_string());
    Ok(task)
}

/// Changes can wait for review only on a board, so such a subagent's task goes on the project's.
fn claim_for_review(board: &Board, mut task: Task, tag: Tag) -> Result<Claim> {
    if board.get(&task.id)?.is_some() {
        task.id = format!("{}-{:.6}", task.id, files::digest(files::unique_name())).parse()?;
    }
    task.spec.max_attempts = Some(1);
    board.add(std::slice::from_ref(&task), Adding::default())?;
    let claim = board.claim(&task.id, "subagent", tag, |_| true)?;
    claim.ok_or_else(|| {
        invalid!(
            "a teammate has taken it as {}; call wait_for_tasks",
            task.id
        )
    })
}

impl SpawnSubagent {
    pub fn new(runtime: &Arc<Runtime>, options: Options, columns: Arc<Columns>) -> Self {
        let (definitions, problems) = Definition::all(&runtime.project);
        warnings::print(problems);
        let permits = Semaphore::new(pool_width(options.jobs.unwrap_or(8)));
        let spawned = AtomicU32::new(0);
        Self {
            runtime: runtime.clone(),
            definitions,
            permits,
            timeout: options.timeout,
            spawned,
            journal: columns.journal(),
            columns,
        }
    }

    fn definition(&self, name: &str) -> Result<&Definition> {
        let names = || {
            text::join(
                self.definitions.iter().map(|definition| &definition.name),
                ", ",
            )
        };
        let definition = self
            .definitions
            .iter()
            .find(|definition| definition.name == name);
        definition.ok_or_else(|| {
            invalid!(
                "there is no agent {name:?}; leave it out, or choose from: {}",
                names()
            )
        })
    }

    /// The role of the agent that is to do the task, within whose limits it then is.
    fn role(&self, task: &mut Task, agent: &str) -> Result<Role> {
        let mut role = Role::named("subagent");
        if task.needs_agent() {
            let model = self.runtime.model(None)?;
            if !agent.is_empty() {
                let definition = self.definition(agent)?;
                role.prompt = Some(definition.prompt.clone());
                role.tools.clone_from(&definition.tools);
                role.model = definition.model(model.provider());
                task.spec.max_turns = definition
                    .max_turns
                    .into_iter()
                    .chain(task.spec.max_turns)
                    .min();
            }
        }
        Ok(role)
    }

    /// Returns the task as it ran, and how it ended.
    async fn run(&self, mut given: Fields) -> Result<(Task, Outcome)> {
        let runtime = &self.runtime;
        let name = format!(
            "subagent-{}",
            self.spawned.fetch_add(1, Ordering::Relaxed) + 1
        );
        let agent = given.shift_remove("agent").unwrap_or_default();
        let has_id = given.get("id").is_some_and(|id| !key::is_empty(id));
        let mut task = read_task(given, &name.parse()?)?;
        task.spec.timeout = self
            .timeout
            .into_iter()
            .chain(task.spec.timeout)
            .min_by_key(|span| span.0);
        let role = self.role(&mut task, &text::of_value(&agent))?;
        runtime.confines()?;
        task.tables()
            .iter()
            .try_for_each(|table| runtime.allow_write(table))?;

        // The permits are given in the order of the calls, and so are the columns.
        let _permit = self.permits.acquire().await;
        let tag = Delegation::new_tag(runtime);
        let needs_review = runtime
            .settings()
            .needs_review(task.spec.needs_review, true);
        let (board, claim) = if task.spec.table.is_some() {
            (
                self.columns.board()?,
                Some(self.columns.claim(task.clone(), has_id, tag)?),
            )
        } else if needs_review {
            let board = Board::open(&runtime.project)?;
            let claim = claim_for_review(&board, task.clone(), tag)?;
            (board, Some(claim))
        } else {
            task.progress.meta.folder =
                Some(format!(".runs/subagents/{}-{name}", files::unique_name()));
            (self.columns.board()?, None)
        };
        let task = claim.as_ref().map_or(task, |claim| claim.task().clone());
        let name = task.id.clone();
        self.journal.note_subagent(
            task.progress.meta.folder.as_deref().unwrap_or_default(),
            task.spec.table.as_ref().map(|_| &name),
        )?;
        let shown = task.shown().spec;
        note!(
            "[{name}] started: {}",
            screen::fit(shown.run.as_deref().unwrap_or(shown.instruction()), 80)
        );

        let start = Instant::now();
        let on_line = &|line: &str, _: bool| note!("[{name}] {}", text::line(line));
        let cancel = &CancellationToken::new();
        let (task, outcome) = if let Some(mut claim) = claim {
            claim.assignment.role = role;
            let runner = Runner {
                runtime: runtime.clone(),
                board,
                halt_after: 0,
            };
            let ended = runner
                .run(claim, Executor::Subprocess { tag, on_line }, (), cancel)
                .await?;
            TableWriter::new(&runner.board).write()?;
            ended
        } else {
            let assignment = &Assignment::new(task.clone(), role);
            match (Delegation {
                assignment,
                tag,
                cancel,
                on_line,
            })
            .run(runtime)
            .await?
            {
                Exit::Answered(outcome) => (task, outcome),
                Exit::Died { how } => (task, Outcome::not_done(Status::Failed, how)),
            }
        };
        let took = screen::duration(start.elapsed().as_secs_f64());
        note!(
            "[{name}] {} in {took}: {}",
            outcome.status,
            screen::fit(outcome.why(), 100)
        );
        Ok((task, outcome))
    }

    async fn spawn(&self, given: Fields, max_bytes: usize) -> Result<String> {
        let (task, outcome) = self.run(given).await?;
        if task.awaits_review() {
            let flag = task.spec.table.as_ref().map_or("", |_| " --fanout last");
            let id = text::shell_word(task.id.as_str());
            let summary = text::clip(&outcome.summary, SUMMARY_BYTES.min(max_bytes));
            return Ok(format!(
                "It passed, and its changes wait until the user runs `orchestrator task accept{flag} {id}`.\n{summary}"
            ));
        }
        // What was checked comes first, so that a cut takes prose and not numbers.
        let failure = outcome
            .reason
            .as_ref()
            .filter(|reason| **reason != outcome.summary);
        let status = (outcome.status != Status::Done).then(|| {
            format!(
                "Not done ({}). {}",
                outcome.status,
                failure.map_or("", String::as_str)
            )
        });
        let place = task.table().zip(task.spec.column).map(|(table, column)| {
            match (&status, &outcome.result) {
                (None, Some(_)) => format!("It is column {column} of {table}."),
                (None, None) => format!(
                    "It gave no result, so column {column} of {table} is blank; spawn it again \
                     with that `column`, and `estimates_from` or `report`."
                ),
                (Some(_), _) => format!(
                    "To fill column {column} of {table}, spawn it again with that `column`."
                ),
            }
        });
        let result = outcome
            .result
            .as_ref()
            .map(|result| format!("Result: {}", results::abridged(result)));
        let summary =
            Some(outcome.summary).filter(|summary| result.is_none() || !summary.starts_with('{'));
        let mut answer = text::join([status, place, result, summary].into_iter().flatten(), "\n");
        let max_bytes = max_bytes.min(SUMMARY_BYTES);
        if answer.len() > max_bytes {
            let path = format!(
                "{}/summary.txt",
                task.progress.meta.folder.unwrap_or_default()
            );
            files::write(&self.runtime.project.path(&path), answer.as_bytes())?;
            answer = format!(
                "{}\n[cut; the whole is in {path}]",
                text::clip(&answer, max_bytes.saturating_sub(path.len() + 30).max(40))
            );
        }
        if outcome.status == Status::Done {
            Ok(answer)
        } else {
            Err(system::Error::Invalid(answer))
        }
    }
}

impl Tool for SpawnSubagent {
    fn spec(&self) -> ToolSpec {
        let about = "Do one task now, by a command or a fresh agent, and get back only its result \
                     and summary. The calls of one turn run in parallel.";
        let mut properties = fields::schema(&OFFERED);
        for (field, words) in OWN_WORDS {
            properties[field]["description"] = words.into();
        }
        let line = |definition: &Definition| {
            format!(
                "{}: {}",
                definition.name,
                text::clip(&definition.description, 400)
            )
        };
        let agents = match &self.definitions[..] {
            [] => "a named definition; there is none".to_owned(),
            all => format!(
                "a named definition, optional. {}",
                text::join(all.iter().map(line), "; ")
            ),
        };
        properties["agent"] = json!({"type": "string", "description": agents});
        ToolSpec::new(NAME, about, properties, &[])
    }

    fn is_concurrent(&self) -> bool {
        true
    }

    fn call<'a>(&'a self, input: &'a Value, max_bytes: usize) -> BoxFuture<'a, Result<String>> {
        Box::pin(async move { self.spawn(arguments(input)?, max_bytes).await })
    }
}
