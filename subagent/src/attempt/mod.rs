//! One attempt at a task: its command or its agent, then the gates. Whatever happens, it returns an
//! outcome, and nothing that it started is left running.

pub(crate) mod bounds;
mod decision;
mod external;
mod finish;
pub(crate) mod gates;
mod go_on;
mod land;
mod mail_reply;
mod plain_words;
pub(crate) mod privacy;
pub(crate) mod products;
mod prompt;
mod rules;
mod run;
mod shelve;
mod single_call;
mod solve_once;
pub(crate) mod start;
mod think;
mod trial;
mod verdict;

use std::sync::{Arc, Mutex};

use gates::Gates;
use land::{Ending, Reruns};
use landing::{Change, Landing};
pub use mail_reply::MailReply;
use model::{Inbox, Observer};
use products::Products;
use results::{Basis, Written};
use sandbox::{Scope, TimeLimit};
use single_call::SingleCall;
use start::{Carried, Start};
use system::path::normalised;
use system::{Glob, Project, Result, Span, files, locked, text};
use task_core::solve_once::{Finding, Part, SharedCommand};
use task_core::{Assignment, Dependency, Outcome, Plan, Status, Task, Usage};
use tokio_util::sync::CancellationToken;

use crate::estimation;
use crate::runtime::Runtime;
use crate::session::{Authorship, Session};
use crate::tools::Tool;

pub struct Attempt<'a> {
    pub assignment: &'a Assignment,
    pub observer: Observer<'a>,
    /// Makes a teammate's own tools. Only an agent that has these may decline.
    pub team_tools: Option<&'a (dyn Fn() -> Vec<Box<dyn Tool>> + Sync)>,
    pub inbox: Option<&'a dyn Inbox>,
    /// Another agent's command line, to use in place of the model.
    pub program: Option<&'a str>,
}

/// A way to do the work. Each hands a submission to the same gates.
enum Method<'a> {
    Command(&'a str),
    /// The command that the task's group shares.
    Replay(&'a SharedCommand),
    Agent {
        team_tools: Option<Vec<Box<dyn Tool>>>,
        inbox: Option<&'a dyn Inbox>,
    },
    /// Another agent's command line.
    External(&'a str),
}

/// What one run of an attempt begins with.
struct Beginning {
    carried: Carried,
    news: Option<String>,
    /// The outcome of changes that a person has accepted, which only need to land.
    accepted: Option<Outcome>,
}

/// What every phase of an attempt works with.
struct Work<'a> {
    task: &'a Task,
    spec: &'a Plan,
    assignment: &'a Assignment,
    session: &'a Arc<Session>,
    gates: Gates<'a>,
    start: &'a Start,
    products: &'a Products,
    observer: Observer<'a>,
    cancel: &'a CancellationToken,
    time_limit: TimeLimit,
    /// What its agent is told, if it goes on with work that it had handed in.
    news: Option<&'a str>,
    /// What its `solve_once` group is to hear, if the attempt ends done.
    finding: Mutex<Option<Finding>>,
}

impl<'a> Attempt<'a> {
    pub fn new(assignment: &'a Assignment, observer: Observer<'a>) -> Self {
        Self {
            assignment,
            observer,
            team_tools: None,
            inbox: None,
            program: None,
        }
    }

    pub async fn run(self, runtime: &Arc<Runtime>, cancel: &CancellationToken) -> Outcome {
        let Self {
            assignment,
            observer,
            ..
        } = self;
        let outcome = if self.program.is_none()
            && assignment.task.is_single_call()
            && !assignment.task.is_accepted()
        {
            SingleCall {
                runtime,
                task: &assignment.task,
                assignment,
                observer,
            }
            .run(cancel)
            .await
        } else {
            let scope = runtime.scopes.open();
            let outcome = Box::pin(self.try_run(runtime, &scope, cancel)).await;
            runtime.scopes.close(&scope).await;
            outcome
        };
        runtime.keys.masked_outcome(
            outcome.unwrap_or_else(|error| Outcome::not_done(Status::Failed, error.to_string())),
        )
    }

    /// In a view the work is done again, within bounds, if the project has changed under it.
    async fn try_run(
        self,
        runtime: &Arc<Runtime>,
        scope: &Arc<Scope>,
        cancel: &CancellationToken,
    ) -> Result<Outcome> {
        let Self {
            assignment,
            observer,
            ..
        } = self;
        let task = &assignment.task;
        task.require_answers()?;
        let spec = task.plan_to_run()?;
        let meta = &task.progress.meta;
        let folder = folder_for(task);
        let mut is_paused = meta.paused_in.as_ref() == Some(&folder);
        let mut reruns = Reruns::default();
        let mut spent = Usage::default();
        loop {
            let mut session = session_for(runtime, scope, task, &folder, &assignment.dependencies)?;
            let has_view = privacy::has_view(&session, &spec, assignment)?;
            session.untraced = privacy::why_untraced(&session, task, has_view);
            session.hearsay.clone_from(&assignment.inherited.hearsay);
            let session = Arc::new(session);
            let beginning = tokio::select! {
                biased;
                prepared = Box::pin(self.prepare(&session, &spec, has_view, is_paused, &mut reruns)) => prepared?,
                () = cancel.cancelled() => return Ok(Outcome { usage: spent, ..Outcome::not_done(Status::Cancelled, "cancelled") }),
            };
            let Beginning {
                carried,
                news,
                accepted,
            } = beginning;
            if task.is_accepted() && accepted.is_none() {
                return Ok(land::outdated("a file that it changes is gone".to_owned()));
            }
            let products = self.products(&runtime.project, &spec);
            let edits = products.keep_edits(&runtime.project)?;
            if matches!(carried, Carried::Nothing) {
                products.hide(&session)?;
            }
            let start = Start::take(&session, assignment, &spec, &carried)?;
            let work = Work {
                task,
                spec: &spec,
                assignment,
                session: &session,
                gates: Gates::new(&session, task, &spec, &start),
                start: &start,
                products: &products,
                observer,
                cancel,
                time_limit: TimeLimit::new(spec.time_limit()),
                news: news.as_deref(),
                finding: Mutex::default(),
            };
            let agent = Method::Agent {
                team_tools: self.team_tools.map(|make| make()),
                inbox: self.inbox,
            };
            let outcome = match accepted {
                Some(outcome) => Ok(outcome),
                None => {
                    work.by_any_method(self.program.map_or(agent, Method::External))
                        .await
                }
            };
            let mut outcome = outcome
                .unwrap_or_else(|error| Outcome::not_done(Status::Failed, error.to_string()));
            outcome.usage += spent;
            match work.end(outcome, &mut reruns).await? {
                Ending::Final(mut outcome) => {
                    products::note_replaced_edits(&mut outcome, &runtime.project, &edits);
                    return Ok(outcome);
                }
                Ending::Again(outcome) => spent = outcome.usage,
            }
            if reruns.shelf.is_none() {
                privacy::start_over(&session.folder)?;
            }
            let _ = std::fs::remove_file(&session.result_path);
            let _ = std::fs::remove_dir_all(&scope.scratch.temporary);
            is_paused = false;
        }
    }

    /// Gives the session its view, if it has one, and takes up what a pause, a conflict or a review
    /// has left.
    async fn prepare(
        &self,
        session: &Session,
        spec: &Plan,
        has_view: bool,
        is_paused: bool,
        reruns: &mut Reruns,
    ) -> Result<Beginning> {
        let task = &self.assignment.task;
        let meta = &task.progress.meta;
        let project = &session.runtime.project;
        let beginning = |carried, news, accepted| {
            Ok(Beginning {
                carried,
                news,
                accepted,
            })
        };
        if !has_view {
            Landing::mend(project)?;
        }
        let is_resumed = match (is_paused, has_view) {
            (false, _) => false,
            (true, true) => privacy::resume(session, spec).await?,
            (true, false) => !privacy::was_in_view(&session.folder),
        };
        if is_resumed {
            session.resume()?;
            return beginning(Carried::All(session.folder.clone()), None, None);
        }
        let proposed = meta.proposal.as_ref().map(|it| project.path(&it.folder));
        let cause = reruns.cause.take();
        let (carried, news) = match reruns.shelf.take().or(proposed) {
            Some(folder) if task.is_accepted() => {
                let accepted = shelve::take_accepted(session, spec, &folder).await?;
                return beginning(Carried::All(folder), None, accepted);
            }
            Some(folder) => {
                let cause = cause.as_deref().or(meta.last_failure.as_deref());
                let going_on = go_on::take_up(session, spec, task, &folder, cause).await?;
                (going_on.carried, Some(going_on.news))
            }
            None => {
                if has_view {
                    session
                        .open_view(&privacy::wants(session, spec, &[]))
                        .await?;
                }
                if is_paused {
                    privacy::start_over(&session.folder)?;
                }
                (Carried::Nothing, None)
            }
        };
        cause
            .iter()
            .try_for_each(|cause| session.remark(&format!("[{cause}]")))?;
        beginning(carried, news, None)
    }

    /// An agent that gives only edits builds on what it did before, and a group's command needs its
    /// scripts.
    fn products(&self, project: &Project, plan: &Plan) -> Products {
        let Assignment {
            inherited, part, ..
        } = self.assignment;
        let is_script = |name: &str| match part {
            Some(Part::Check(command) | Part::Replay(command)) => {
                command.scripts().any(|script| script == name)
            }
            _ => false,
        };
        let has_edited = inherited
            .written
            .values()
            .any(|written| *written == Written::Changed);
        let builds_on_edits =
            plan.run.is_none() && has_edited && plan.report.is_empty() && plan.outputs.is_empty();
        let amended = &self.assignment.task.progress.meta.starts_without;
        Products::find(project, plan, &inherited.written, amended, |name| {
            builds_on_edits || is_script(name)
        })
    }
}

impl Work<'_> {
    /// The task's command or its group's, if there is one, and `agent` if there is none or that
    /// fails.
    async fn by_any_method(&self, agent: Method<'_>) -> Result<Outcome> {
        let spec = self.spec;
        self.begin_part()?;
        let ran = match (
            spec.run.as_deref().filter(|_| !self.task.needs_agent()),
            self.part(),
        ) {
            _ if self.news.is_some() => None,
            (Some(command), _) => Some(self.perform(Method::Command(command), None).await?),
            (None, Some(Part::Replay(command))) => {
                Some(self.perform(Method::Replay(command), None).await?)
            }
            (None, _) => None,
        };
        let mut outcome = match ran {
            Some(outcome)
                if outcome.status != Status::Failed
                    || (spec.run.is_some() && spec.on_failure.is_none()) =>
            {
                outcome
            }
            failed => {
                let _ = std::fs::remove_file(&self.session.result_path);
                if failed.is_some() {
                    locked(&self.session.authorship).hand_over(self.session.view().as_deref())?;
                }
                self.session.note_written([])?;
                let failure = failed.as_ref().map(Outcome::why);
                let mut outcome =
                    self.perform(agent, failure)
                        .await
                        .map_err(|error| match failure {
                            Some(failure) => {
                                system::invalid!("{failure}\nNo agent could step in: {error}")
                            }
                            None => error,
                        })?;
                outcome.record.agent_stepped_in = spec.run.is_some() || failure.is_some();
                outcome
            }
        };
        if outcome.status == Status::Done {
            match self
                .within_limits(Box::pin(self.check_command(&outcome)))
                .await
            {
                Ok(checked) => checked?,
                Err(stopped) => {
                    outcome = Outcome {
                        usage: outcome.usage,
                        ..stopped
                    }
                }
            }
        }
        if outcome.status == Status::Done {
            let Authorship {
                was_confined,
                was_refused,
                ..
            } = *locked(&self.session.authorship);
            (outcome.record.was_confined, outcome.record.was_refused) = (was_confined, was_refused);
            outcome.record.basis = Some(self.start.basis.clone());
            outcome.record.finding = self.finding();
        }
        Ok(outcome)
    }

    /// Whether code is to read the task's numbers from a table.
    fn has_estimation(&self) -> bool {
        estimation::wanted(self.spec, false).is_some()
    }

    fn is_by_agent(&self, outcome: &Outcome) -> bool {
        self.spec.run.is_none() || outcome.record.agent_stepped_in
    }

    /// Adds what the attempt was seen to read and write, before a view's `changes` land.
    fn learn(&self, basis: &mut Basis, changes: &[Change]) {
        let session = self.session;
        let project = &session.runtime.project;
        if session.untraced.is_none() {
            // A declared folder or glob may hold raw data too, which only the trace tells apart.
            let files = self.spec.files_to_write().filter(|name| {
                !Glob::is_pattern(name) && !session.paths().locate(&project.path(name)).is_dir()
            });
            let names = files.map(|name| normalised(name)).chain(self.task.tables());
            let mut declared = Vec::from_iter(names.map(|name| project.path(name)));
            declared.push(session.scope.scratch.temporary.clone());
            locked(&session.trace).learn(basis, project, &session.paths(), changes, &declared);
            self.products.note_if_read(basis);
            self.task
                .excuse_own_writes(basis, project, session.view().is_some());
        }
        if locked(&session.steps)
            .iter()
            .any(|step| step.tool.starts_with("mcp__"))
        {
            basis
                .unknown_reads
                .get_or_insert_with(|| "it called an MCP server".to_owned());
        }
    }

    /// Lands the work if it was done in a view, and notes what a result rests on, or what a later
    /// attempt must know.
    async fn end(&self, mut outcome: Outcome, reruns: &mut Reruns) -> Result<Ending> {
        let session = self.session;
        let task = self.task;
        if outcome.status == Status::Failed && outcome.pause.is_none() {
            // What it looked for tells a build which tasks it must come after.
            let mut basis = self.start.basis.clone();
            self.learn(&mut basis, &[]);
            basis.written.clear();
            outcome.record.basis = Some(basis);
        }
        if session.view().is_some() {
            outcome = match Box::pin(self.end_in_view(outcome, reruns)).await? {
                Ending::Final(outcome) => outcome,
                again @ Ending::Again(_) => return Ok(again),
            };
        } else if outcome.status != Status::Done {
            session.end_processes().await;
        } else {
            // What is still running could change the outputs after they are hashed.
            session.end_processes().await;
            self.learn(outcome.record.basis.get_or_insert_default(), &[]);
            self.gates.keep_estimations(&mut outcome.record)?;
            let commands = session.commands();
            let agent = self
                .is_by_agent(&outcome)
                .then_some((self.start.time, &*commands));
            let not_written = &self.assignment.inherited.not_written;
            task.seal(
                outcome.record.basis.get_or_insert_default(),
                &session.runtime.project,
                not_written,
                agent,
            );
        }
        if outcome.pause.is_some() {
            // Its steps are taken up again, and must not count as an earlier attempt's.
            outcome
                .record
                .echoed
                .clone_from(&task.progress.meta.record.echoed);
            self.start.save(session, &session.folder)?;
        } else if outcome.status != Status::Done && outcome.review.is_none() {
            outcome.record.echoed = self.gates.invented()?;
        }
        Ok(Ending::Final(outcome))
    }

    /// `failure` says why the task's command failed, for an agent that steps in.
    async fn perform(&self, method: Method<'_>, failure: Option<&str>) -> Result<Outcome> {
        match method {
            Method::Command(command) => self
                .within_limits(self.run(command))
                .await
                .unwrap_or_else(Ok),
            Method::Replay(command) => self
                .within_limits(self.replay(command))
                .await
                .unwrap_or_else(Ok),
            Method::External(program) => self
                .within_limits(self.delegate(program, failure))
                .await
                .unwrap_or_else(Ok),
            // It watches the limits itself, since what it has spent counts even if they cut it
            // short.
            Method::Agent { team_tools, inbox } => {
                Box::pin(self.think(failure, team_tools, inbox)).await
            }
        }
    }

    /// Gives up `work` on a cancel or at the deadline, and then returns the outcome that says so.
    async fn within_limits<T>(&self, work: impl Future<Output = T>) -> Result<T, Outcome> {
        within_limits(self.cancel, &self.time_limit, self.spec, work).await
    }
}

async fn within_limits<T>(
    cancel: &CancellationToken,
    time_limit: &TimeLimit,
    spec: &Plan,
    work: impl Future<Output = T>,
) -> Result<T, Outcome> {
    tokio::select! {
        biased;
        () = cancel.cancelled() => Err(Outcome::not_done(Status::Cancelled, "cancelled")),
        output = work => Ok(output),
        () = time_limit.passed() => {
            Err(Outcome::not_done(Status::Timeout, format!("timed out after {}", Span(spec.time_limit()))))
        }
    }
}

/// A task that is on no board has been given no folder.
fn folder_for(task: &Task) -> String {
    task.progress
        .meta
        .folder
        .clone()
        .unwrap_or_else(|| format!(".runs/subagents/{}", files::unique_name()))
}

/// A command has no prompt, so what an agent would be told reaches it through the environment.
pub(crate) fn session_for(
    runtime: &Arc<Runtime>,
    scope: &Arc<Scope>,
    task: &Task,
    folder: &str,
    dependencies: &[Dependency],
) -> Result<Session> {
    let mut session = Session::in_scope(
        runtime,
        scope,
        runtime.project.path(folder),
        task.id.as_str(),
    )?;
    session.work_dir = task.work_dir();
    if !session.work_dir.is_root() && !runtime.project.path(session.work_dir.path()).is_dir() {
        let folder = session.work_dir.path().display();
        return Err(system::invalid!(
            "its `work_dir`, {folder}, is not a folder; make it, or mend the path"
        ));
    }
    session.is_strict = runtime.settings().is_strict(task.spec.strict_shell);
    let meta = &task.progress.meta;
    let decided = dependencies
        .iter()
        .filter(|dependency| dependency.decision)
        .map(|decision| &decision.summary);
    let answers = text::join(
        decided.chain(meta.answers.last().map(|answer| &answer.answer)),
        "\n",
    );
    let mut variables = vec![(
        "DAWNBOARD_ATTEMPT",
        task.progress.attempts.max(1).to_string(),
    )];
    variables
        .extend(Some(("DAWNBOARD_ANSWER", answers)).filter(|(_, answers)| !answers.is_empty()));
    variables.extend(
        meta.last_failure
            .clone()
            .map(|failure| ("DAWNBOARD_LAST_FAILURE", failure)),
    );
    if !dependencies.is_empty() {
        let path = session.scratch_json("dependencies", &dependencies)?;
        variables.push((
            "DAWNBOARD_DEPENDENCIES",
            path.to_string_lossy().into_owned(),
        ));
    }
    session.variables.extend(
        variables
            .into_iter()
            .map(|(name, value)| (name, text::clip(&value, 32 << 10).replace('\0', ""))),
    );
    Ok(session)
}
