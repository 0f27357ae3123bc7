//! The team's tools, which teammates and the main conversation share.

pub(crate) mod follow_up;
pub mod remarks;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use board_core::{Added, Adding, Address, Board, Identity, Mail, Team};
pub use follow_up::require_guards;
use futures_util::future::BoxFuture;
use model::ToolSpec;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use subagent::{Runtime, Tool, arguments};
use system::{Fields, Result, TaskId, files, invalid, locked, text};
use task_core::{BlockedKind, State, Task, fields};

use crate::tools::remarks::after_adding;

/// A teammate may add this many tasks, and send this many messages, during one task or one reply.
const FOLLOW_UPS: usize = 10;
const MESSAGES: usize = 20;
/// A follow-up may have follow-ups, but those may not.
const GENERATIONS: u32 = 2;

/// Who is using the tools, and what they have done with them in this task or reply.
pub struct TeamTools {
    runtime: Arc<Runtime>,
    board: Board,
    who: Address,
    /// That of the tasks which it adds.
    generation: u32,
    /// The task at hand, whose guards and limits its follow-ups inherit.
    parent: Option<Task>,
    /// Whether it may use `bash`. If not, it may not put a command on the board either.
    has_shell: bool,
    added: AtomicUsize,
    written_to: Mutex<Vec<Address>>,
}

impl TeamTools {
    pub fn of_orchestrator(runtime: &Arc<Runtime>, board: &Board) -> Arc<Self> {
        Self::new(
            runtime,
            board,
            Address::Orchestrator,
            &Identity::default(),
            None,
        )
    }

    /// `task` is the one that it is working on, if any.
    pub(crate) fn new(
        runtime: &Arc<Runtime>,
        board: &Board,
        who: Address,
        identity: &Identity,
        task: Option<&Task>,
    ) -> Arc<Self> {
        let generation = task.map_or(0, |task| task.progress.meta.generation)
            + u32::from(who != Address::Orchestrator);
        let inherited = task.and_then(|task| task.spec.tools.clone());
        let has_shell = identity
            .tools
            .iter()
            .chain(&inherited)
            .all(|tools| tools.iter().any(|tool| tool == "bash"));
        Arc::new(Self {
            runtime: runtime.clone(),
            board: board.clone(),
            who,
            generation,
            parent: task.cloned(),
            has_shell,
            added: AtomicUsize::default(),
            written_to: Mutex::default(),
        })
    }

    pub fn tools(self: &Arc<Self>) -> Vec<Box<dyn Tool>> {
        vec![
            Box::new(SendMessage(self.clone())),
            Box::new(AddTasks(self.clone())),
            Box::new(ListTasks(self.clone())),
        ]
    }

    fn is_teammate(&self) -> bool {
        matches!(self.who, Address::Teammate(_))
    }

    pub(crate) fn has_written_to(&self, reader: &Address) -> bool {
        locked(&self.written_to).contains(reader)
    }

    fn send(&self, to: &str, text: &str) -> Result<String> {
        let mut written_to = locked(&self.written_to);
        if self.is_teammate() && written_to.len() >= MESSAGES {
            return Err(invalid!(
                "you have sent the {MESSAGES} messages that one task allows"
            ));
        }
        let mail = Mail::new(self.who.clone(), to.parse()?, &self.runtime.keys.mask(text));
        let readers = Team::of(&self.runtime.project).send(&mail)?;
        written_to.push(mail.to);
        Ok(format!("Sent to {}.", text::join(readers, ", ")))
    }

    /// Reads tasks as a model gave them.
    pub fn read_tasks(given: Vec<Fields>) -> Result<Vec<Task>> {
        let read = |given: Fields| {
            let id: TaskId = format!("t-{:.8}", files::digest(files::unique_name())).parse()?;
            let task = fields::new_task(given, Some(&id))?;
            match fields::suspect_column(&task) {
                Some((key, field)) => {
                    Err(invalid!("`{key}` is not a field; did you mean `{field}`?"))
                }
                None => Ok(task),
            }
        };
        let named = |(nth, given)| {
            read(given).map_err(|error| invalid!("task {}: {error}; nothing was added", nth + 1))
        };
        given.into_iter().enumerate().map(named).collect()
    }

    /// Marks the task as a model's, and gives it no right that its author lacks.
    fn restrict(&self, task: &mut Task) -> Result<()> {
        subagent::check_tool_names(&task.spec.tools)?;
        if !self.has_shell && (task.spec.run.is_some() || task.spec.check.is_some()) {
            return Err(invalid!(
                "you have no bash tool, so you cannot give a task `run` or `check`"
            ));
        }
        require_guards(task)?;
        if let Some(parent) = self.parent.as_ref()
            && !task.is_decision()
        {
            follow_up::inherit(parent, task)?;
        }
        task.tables()
            .iter()
            .try_for_each(|table| self.runtime.allow_write(table))?;
        task.progress.meta.added_by = Some(self.who.to_string());
        task.progress.meta.generation = self.generation;
        Ok(())
    }

    /// Refuses to touch a task that is somebody else's, or that waits for a person or was settled
    /// by one.
    pub fn require_own(&self, task: &Task) -> Result<()> {
        let Task { id, progress, .. } = task;
        if progress.meta.added_by != Some(self.who.to_string()) {
            return Err(invalid!(
                "you did not add {id}, so only the user may change or retry it"
            ));
        }
        if task.is_decision()
            || progress
                .blocked_kind
                .is_some_and(|kind| kind != BlockedKind::Failed)
        {
            return Err(invalid!(
                "{id} waits for the user or is cancelled, so only the user may move it"
            ));
        }
        Ok(())
    }

    fn check_change(&self, task: &Task, may_update: bool) -> Result<()> {
        let Some(old) = self
            .board
            .get(&task.id)?
            .filter(|old| old.spec != task.spec)
        else {
            return Ok(());
        };
        if !may_update {
            let or = if self.is_teammate() {
                ""
            } else {
                ", or set `update`"
            };
            return Err(invalid!(
                "the id is taken by a different task; choose another{or}"
            ));
        }
        self.require_own(&old)?;
        let is_open = |id: &&TaskId| {
            self.board.get(id).is_ok_and(|task| {
                task.is_some_and(|task| task.is_decision() && task.progress.state != State::Done)
            })
        };
        match old
            .spec
            .blocked_by
            .iter()
            .filter(|id| !task.spec.blocked_by.contains(id))
            .find(is_open)
        {
            Some(decision) => Err(invalid!(
                "it waits for the user's decision {decision}; keep that in `blocked_by`"
            )),
            None if old.progress.state == State::InProgress => {
                Err(invalid!("it is running; wait for it first"))
            }
            None => Ok(()),
        }
    }

    /// Puts a model's tasks on the board, all or none. With `may_update`, they may replace its own
    /// earlier ones.
    pub fn put(&self, tasks: &mut [Task], may_update: bool) -> Result<Vec<Added>> {
        if self.generation > GENERATIONS {
            return Err(invalid!(
                "this task is itself a follow-up of a follow-up, so it may add none; say what is \
                 needed in your summary"
            ));
        }
        if self.is_teammate() && self.added.load(Ordering::Relaxed) + tasks.len() > FOLLOW_UPS {
            return Err(invalid!(
                "one task may add at most {FOLLOW_UPS} follow-ups; nothing was added"
            ));
        }
        for (nth, task) in tasks.iter_mut().enumerate() {
            let checked = self
                .restrict(task)
                .and_then(|()| self.check_change(task, may_update));
            checked.map_err(|error| {
                invalid!("task {} ({}): {error}; nothing was added", nth + 1, task.id)
            })?;
        }
        Task::require_rows_are_sent(&self.runtime.project, &mut Vec::from_iter(tasks.iter_mut()))?;
        let added = self.board.add(
            tasks,
            Adding {
                update: may_update,
                ..Adding::default()
            },
        )?;
        self.added.fetch_add(
            added.iter().filter(|added| **added == Added::New).count(),
            Ordering::Relaxed,
        );
        Ok(added)
    }

    fn add(&self, given: Vec<Fields>) -> Result<String> {
        let mut tasks = Self::read_tasks(given)?;
        let added = self
            .put(&mut tasks, false)?
            .into_iter()
            .filter(|added| *added == Added::New)
            .count();
        let ids = text::join(tasks.iter().map(|task| &task.id), ", ");
        let remarks = after_adding(&self.board, &tasks, true)
            .into_iter()
            .map(|remark| format!("\n{remark}"));
        Ok(format!(
            "Added {}. Ids: {ids}{}",
            text::count(added, "task"),
            remarks.collect::<String>()
        ))
    }

    /// The board's tasks with their results, a line each.
    pub fn list(&self, state: Option<State>, max_bytes: usize) -> Result<String> {
        let tasks = self
            .board
            .scan_as(|task| {
                state
                    .is_none_or(|state| task.progress.state == state)
                    .then_some(task)
            })?
            .tasks;
        let share = (max_bytes / tasks.len().max(1)).clamp(120, 600);
        let lines = text::join(
            tasks
                .iter()
                .take(max_bytes / share)
                .map(|task| task_line(task, share - 30)),
            "\n",
        );
        let more = if tasks.len() > max_bytes / share {
            "; ask list_tasks by state or id for those not shown"
        } else {
            ""
        };
        Ok(format!(
            "{}{more}\n{lines}",
            text::count(tasks.len(), "task")
        ))
    }
}

struct SendMessage(Arc<TeamTools>);

#[derive(Deserialize, JsonSchema)]
struct MessageArguments {
    /// a teammate's name, user, orchestrator or all
    to: String,
    /// the message
    text: String,
}

impl Tool for SendMessage {
    fn spec(&self) -> ToolSpec {
        ToolSpec::of::<MessageArguments>("send_message", "Send mail. It does not wait for a reply.")
    }

    fn call<'a>(&'a self, input: &'a Value, _: usize) -> BoxFuture<'a, Result<String>> {
        Box::pin(async move {
            arguments(input).and_then(|MessageArguments { to, text }| self.0.send(&to, &text))
        })
    }
}

struct AddTasks(Arc<TeamTools>);

/// The fields that a teammate is told of, and the further ones that the main conversation is. Any
/// field is taken.
const BASICS: [&str; 5] = ["id", "title", "description", "owner_pool", "blocked_by"];
const FURTHER: [&str; 19] = [
    "run",
    "may_change",
    "needs_review",
    "answer_choices",
    "estimates_from",
    "main_term",
    "report",
    "unverified",
    "result_schema",
    "tools",
    "solve_once",
    "check",
    "table",
    "work_dir",
    "inputs",
    "outputs",
    "uses",
    "needs",
    "priority",
];

#[derive(Deserialize)]
struct AddArguments {
    tasks: Vec<Fields>,
}

impl Tool for AddTasks {
    fn spec(&self) -> ToolSpec {
        let further = if self.0.is_teammate() {
            &[]
        } else {
            &FURTHER[..]
        };
        let task =
            json!({"type": "object", "properties": fields::schema(&[&BASICS, further].concat())});
        let tasks =
            json!({"type": "array", "items": task, "description": "all are added, or none"});
        ToolSpec::new(
            "add_tasks",
            "Put tasks on the board, for teammates to claim.",
            json!({"tasks": tasks}),
            &["tasks"],
        )
    }

    fn call<'a>(&'a self, input: &'a Value, _: usize) -> BoxFuture<'a, Result<String>> {
        Box::pin(
            async move { arguments(input).and_then(|AddArguments { tasks }| self.0.add(tasks)) },
        )
    }
}

struct ListTasks(Arc<TeamTools>);

/// A task in one line, with as much of its outcome as `max_bytes` allows.
fn task_line(task: &Task, max_bytes: usize) -> String {
    let progress = &task.progress;
    let result = progress.result.as_ref().map(results::abridged);
    let said = progress
        .why()
        .filter(|said| result.is_none() || !said.starts_with('{'));
    let label = task.label();
    let parts = [Some(label.as_str()), result.as_deref(), said]
        .into_iter()
        .flatten();
    format!(
        "{} [{}] {}",
        task.id,
        progress.word(),
        text::clip(&text::line(&text::join(parts, " | ")), max_bytes)
    )
}

#[derive(Deserialize, JsonSchema)]
struct ListArguments {
    /// one task, in full
    id: Option<String>,
    /// only these
    #[schemars(with = "Option<String>", extend("enum" = State::ALL))]
    state: Option<State>,
}

impl Tool for ListTasks {
    fn spec(&self) -> ToolSpec {
        ToolSpec::of::<ListArguments>(
            "list_tasks",
            "List the board's tasks with their results, or show one in full.",
        )
    }

    fn is_read_only(&self) -> bool {
        true
    }

    fn call<'a>(&'a self, input: &'a Value, max_bytes: usize) -> BoxFuture<'a, Result<String>> {
        Box::pin(async move {
            let (board, ListArguments { id, state }) = (&self.0.board, arguments(input)?);
            if let Some(id) = id.filter(|id| !id.is_empty()) {
                let mut task = json!(board.require(&id.parse()?)?.shown());
                task.as_object_mut()
                    .map(|fields| fields.shift_remove("dawnboard"));
                return Ok(task.to_string());
            }
            self.0.list(state, max_bytes)
        })
    }
}
