//! Bringing a project up to date: what is missing or stale runs, in the order that its files give.

use std::collections::HashSet;
use std::time::Duration;

use super::circle::unstarted_circle;
use super::entries;
use super::pass::{self, Memory, Pass};
use board_core::{Analysis, Board, Flow, OpenTask};
use sandbox::Signals;
use system::{Glob, Lock, Result, TaskId, exit, invalid, note, text};
use task_core::settings::Settings;
use task_core::{BlockedKind, Outcome, State, Task};
use tokio_util::sync::CancellationToken;

use crate::app::App;
use crate::commands::publish::saved;
use crate::drive::{self, Plan};
use crate::progress::Progress;
use crate::snapshot::Baseline;
use crate::status::overview::stuck_line;

/// How often it looks whether a teammate has ended a task that it needs.
const LOOK_AGAIN: Duration = Duration::from_millis(200);
const LOCK: &str = ".build.lock";

pub struct Build<'a> {
    app: &'a App,
    board: Board,
    /// Each saved output, with its sources.
    saved: Vec<(String, Vec<String>)>,
    settings: Settings,
    targets: &'a [String],
}

/// What a build did, and what it left.
pub struct Built {
    pub code: u8,
    pub ran: usize,
    pub total: usize,
    /// A line for each task or file that is not as it should be.
    pub troubles: Vec<String>,
}

impl<'a> Build<'a> {
    pub fn new(app: &'a App, targets: &'a [String]) -> Result<Self> {
        let settings = Settings::load(&app.project)?;
        Ok(Self {
            app,
            board: Board::open(&app.project)?,
            saved: saved::sources(&settings),
            settings,
            targets,
        })
    }

    fn meant(&self, target: &str, tasks: &[Task], flow: &Flow) -> Vec<usize> {
        let glob = Glob::new(target).ok();
        let is_named = |at: &usize| {
            let id = &tasks[*at].id;
            id.key() == target.to_lowercase()
                || glob.as_ref().is_some_and(|glob| glob.matches(id.as_str()))
        };
        let here = std::path::absolute(target).map(|path| self.app.project.relative(&path));
        let files = here
            .into_iter()
            .chain([target.to_owned()])
            .map(|name| flow.writers_of(&system::path::normalised(&name)));
        let mut ways = [Vec::from_iter((0..tasks.len()).filter(is_named))]
            .into_iter()
            .chain(files);
        ways.find(|found| !found.is_empty()).unwrap_or_default()
    }

    /// The tasks that the targets need. While a file has no known writer, that may be any task which
    /// has never been done.
    fn scope(&self, tasks: &[Task], flow: &Flow, memory: &Memory) -> Result<HashSet<usize>> {
        if self.targets.is_empty() {
            return Ok((0..tasks.len()).collect());
        }
        let meant = Vec::from_iter(
            self.targets
                .iter()
                .map(|target| self.meant(target, tasks, flow)),
        );
        let scope = flow.upstream(meant.concat());
        let unknown = meant.iter().position(Vec::is_empty);
        let is_untried = |at: &usize| {
            let task = &tasks[*at];
            task.progress.state != State::Done
                && !task.is_decision()
                && self.board.last_done(&task.id).is_none()
        };
        if unknown.is_none() && !scope.iter().any(|at| memory.has_missed(&tasks[*at])) {
            return Ok(scope);
        }
        let untried = Vec::from_iter((0..tasks.len()).filter(is_untried));
        match unknown.filter(|_| untried.is_empty()) {
            Some(at) => Err(invalid!(
                "{} is neither a task nor a file that one writes",
                self.targets[at]
            )),
            None => Ok(flow.upstream(scope.into_iter().chain(untried).collect())),
        }
    }

    /// Each task that would run, with why. Nothing is changed.
    pub fn plan(&self) -> Result<Vec<(TaskId, String)>> {
        let tasks = entries::follow(&self.board, &self.settings, true)?;
        let flow = self.board.flow(&tasks, &self.saved);
        let memory = Memory::default();
        let scope = self.scope(&tasks, &flow, &memory)?;
        let mut survey = results::Survey::new(&self.app.project, false);
        let shared = board_core::by_products(&tasks);
        let mut whys = HashSet::new();
        let mut plan = Vec::new();
        for at in flow.order.iter().copied().filter(|at| scope.contains(at)) {
            let before = text::list_first(
                flow.waits_for[at]
                    .iter()
                    .filter(|at| whys.contains(*at))
                    .map(|at| &tasks[*at].id),
                5,
            );
            let after = || {
                (!before.is_empty() && !tasks[at].is_decision())
                    .then(|| format!("only if {before} gives other files or results"))
            };
            if let Some(why) = pass::need(&tasks, at, &flow, &shared, &mut survey).or_else(after) {
                for it in flow
                    .lineage
                    .applied(&tasks, at)
                    .filter(|it| whys.insert(it.maker))
                {
                    let why = format!("{} must start again from its {}", tasks[at].id, it.file);
                    plan.push((tasks[it.maker].id.clone(), why));
                }
                whys.insert(at);
                plan.push((tasks[at].id.clone(), why));
            }
        }
        for (circle, _) in &flow.circles {
            note!("warning: these files form a circle: {circle}");
        }
        Ok(plan)
    }

    async fn run_pass(
        &self,
        pass: &mut Pass<'_>,
        jobs: usize,
        progress: &Progress,
        stop: &CancellationToken,
    ) -> Result<Option<String>> {
        let only = pass.advance()?;
        if only.is_empty() {
            return Ok(None);
        }
        let runtime = self.app.runtime()?;
        if pass.memory.ran.is_empty() {
            runtime.warn();
        }
        let total = pass.total();
        let mut on_end = |task: Task, outcome: &Outcome| {
            match task.progress.state {
                State::Done => progress.line(&drive::describe(&task, outcome)),
                _ if task.awaits_review() => {
                    progress.line(&format!("{} waits for your review", task.id))
                }
                // It may only have run too early, which the end will show.
                _ => progress.passing(&format!(
                    "{} stopped, and runs again if it only came too early",
                    task.id
                )),
            }
            let more = pass.ended(task)?;
            progress.set(pass.settled(), total);
            Ok(more)
        };
        let plan = Plan {
            jobs,
            total,
            halt_after: teammate::HaltFlag::USUAL,
            only: Some(only.into_iter().collect()),
            is_build: true,
            progress,
            stop,
            on_end: &mut on_end,
        };
        let driven = drive::drive(&runtime, &self.board, plan).await;
        runtime.close().await;
        Ok(driven?.pause.map(|pause| pause.detail))
    }

    /// Two builds at once would take each other's early failures for final ones. A project with nothing
    /// to build is left untouched.
    async fn take_turn(
        &self,
        progress: &Progress,
        stop: &CancellationToken,
    ) -> Result<Option<Lock>> {
        if self.settings.tasks.is_empty() && !self.board.folder().exists() {
            return Ok(None);
        }
        self.board.create()?;
        let mut has_said = false;
        while !stop.is_cancelled() {
            if let Some(turn) = Lock::try_take(&self.board.folder().join(LOCK))? {
                return Ok(Some(turn));
            }
            if !std::mem::replace(&mut has_said, true) {
                progress.line("waiting for another build to end");
            }
            tokio::time::sleep(LOOK_AGAIN).await;
        }
        Err(invalid!("interrupted while another build ran"))
    }

    /// Each pass orders the tasks by what the one before has learned, until one runs nothing.
    pub async fn run(&self, jobs: usize) -> Result<Built> {
        let stop = Signals::token();
        let progress = Progress::new();
        let mut memory = Memory::default();
        let _turn = self.take_turn(&progress, &stop).await?;
        let mut tasks = entries::follow(&self.board, &self.settings, false)?;
        if tasks.is_empty() && self.saved.is_empty() {
            return Err(invalid!(
                "there is nothing to build; add a task with `orchestrator task add --save --run COMMAND`"
            ));
        }
        let mut baseline = Baseline::new(&self.board);
        let mut pause = None;
        loop {
            let flow = self.board.flow(&tasks, &self.saved);
            let scope = self.scope(&tasks, &flow, &memory)?;
            let runs = memory.runs;
            let mut pass = Pass::new(
                self.app,
                &self.board,
                tasks,
                &flow,
                &scope,
                &mut memory,
                &mut baseline,
            );
            pause = self
                .run_pass(&mut pass, jobs, &progress, &stop)
                .await?
                .or(pause);
            let left = pass.finish();
            let is_elsewhere = scope
                .iter()
                .any(|at| self.board.is_running(&left.tasks[*at]));
            if stop.is_cancelled() || pause.is_some() || (memory.runs == runs && !is_elsewhere) {
                drop(progress);
                let cause = pause.or(stop
                    .is_cancelled()
                    .then(|| "interrupted; run it again to go on".to_owned()));
                if cause.is_none() {
                    baseline.close();
                }
                return self.conclude(&left, &flow, &scope, &memory, cause);
            }
            if is_elsewhere {
                progress.passing("waiting for a teammate");
                tokio::time::sleep(LOOK_AGAIN).await;
            }
            tasks = self.board.scan()?.tasks;
        }
    }

    fn conclude(
        &self,
        left: &pass::Left,
        flow: &Flow,
        scope: &HashSet<usize>,
        memory: &Memory,
        cause: Option<String>,
    ) -> Result<Built> {
        let tasks = &left.tasks;
        let ids = HashSet::<&TaskId>::from_iter(scope.iter().map(|at| &tasks[*at].id));
        let open: Vec<OpenTask> = crate::status::overview::open_tasks(tasks);
        let analysis = Analysis::of(open.iter().collect(), &[], None);
        let mut code = analysis.exit_code(|id| ids.contains(id));
        let mut troubles = Vec::new();
        for task in tasks.iter().filter(|task| ids.contains(&task.id)) {
            let id = &task.id;
            match (task.progress.blocked_kind, &task.progress.reason) {
                (Some(BlockedKind::Decision), _) => {
                    troubles.push(format!("{id} waits for your answer: {}", task.label()))
                }
                (Some(BlockedKind::Cancelled), _) => {}
                (Some(kind), Some(why)) => {
                    troubles.push(format!("{id} ({kind}): {}", text::cause(why)))
                }
                _ => {}
            }
        }
        for group in analysis
            .groups()
            .iter()
            .filter(|group| group.iter().any(|stuck| ids.contains(&stuck.id)))
        {
            troubles.push(stuck_line(group));
        }
        let is_moving = analysis.moving.iter().any(|id| ids.contains(id));
        if let Some(why) = cause.or_else(|| {
            is_moving
                .then(|| "some tasks were held back; see `orchestrator status`".to_owned())
                .filter(|_| left.stale.is_empty() && code == exit::OK)
        }) {
            troubles.push(why);
            code = code.max(exit::FAILED);
        }
        for (id, why) in &left.stale {
            troubles.push(format!("{id} {why}"));
            code = code.max(exit::FAILED);
        }
        for (circle, _) in flow
            .circles
            .iter()
            .filter(|(_, own)| scope.contains(&own[0]))
        {
            troubles.push(format!("these files form a circle: {circle}"));
            code = exit::DEADLOCK;
        }
        if let Some(circle) = unstarted_circle(&self.app.project, tasks) {
            troubles.push(format!("these files form a circle: {circle}"));
            code = exit::DEADLOCK;
        }
        troubles.extend(left.edited.iter().map(|(id, what)| {
            format!("warning: {what}; `orchestrator task retry {id}` makes it again")
        }));
        if !self.saved.is_empty() || tasks.iter().any(|task| task.spec.table.is_some()) {
            let is_whole = saved::write_all(self.app, &self.board)?;
            code = code.max(if is_whole || !self.targets.is_empty() {
                exit::OK
            } else {
                exit::FAILED
            });
        }
        Ok(Built {
            code,
            ran: memory.ran.len(),
            total: scope.len(),
            troubles,
        })
    }
}
