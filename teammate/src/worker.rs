//! The teammate's loop: look, answer mail, claim and work, or sleep until something happens.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use board_core::{Board, Identity, Member, Presence, Taker, Team, TeammateLock};
use subagent::{Brief, Keys, Runtime, Signals, exchange};
use task_core::files::Stamp;
use task_core::{Error, Name, Pause, Project, Result, TaskId, exit, invalid, note, text};
use tokio_util::sync::CancellationToken;

use crate::board_watcher::{BoardWatcher, ClaimResult};
use crate::cli::Cli;
use crate::memory::Memory;
use crate::notify::Notifier;
use crate::pause::PauseState;
use crate::record::Syncs;
use crate::review::Review;
use crate::table_writer::TableWriter;

/// How long a resident teammate rests after a fault of the disk, before trying again.
pub(crate) const AFTER_FAULT: Duration = Duration::from_secs(1);
pub(crate) const PAUSED: &str = "paused";

pub(crate) struct Worker {
    pub name: Name,
    pub is_resident: bool,
    pub runtime: Arc<Runtime>,
    pub team: Team,
    pub watcher: BoardWatcher,
    pub tables: TableWriter,
    pub notifier: Notifier,
    pub review: Review,
    pub memory: Arc<Mutex<Memory>>,
    pub pause: PauseState,
    pub stop: CancellationToken,
    /// `None` while identity.md cannot be used.
    pub identity: Option<Arc<Identity>>,
    /// The task that last met a pause. Trying another first keeps one bad request from holding up the rest.
    pub paused_on: Option<TaskId>,
    pub syncs: Syncs,
    pub presence: Presence,
    /// Why agents' tasks are left alone, if they are.
    pub no_model: Option<String>,
    /// The identity's and the settings' files as last read.
    read: Option<[Option<Stamp>; 2]>,
    last_fault: Option<String>,
    lock: TeammateLock,
}

/// Runs a teammate until it is stopped or, with `--drain`, has nothing more to do. Returns the exit status.
pub fn run(cli: Cli, keys: Keys) -> Result<u8> {
    if cli.protocol.is_some_and(|protocol| protocol != exchange::PROTOCOL) {
        return Err(invalid!("{}", exchange::mismatch("orchestrator")));
    }
    let project = Project::find(cli.project.as_deref())?;
    let (board, team) = (Board::open(&project)?, Team::of(&project));
    let runtime = Runtime::new(project, keys, cli.model.clone(), None)?;
    runtime.require_sandbox()?;
    match &cli.identity {
        Some(identity) => drop(team.create(&cli.name, identity)?),
        None => team.require(&cli.name)?,
    }
    let identity = team.identity(&cli.name)?;
    identity.tools.iter().try_for_each(|names| subagent::check_tool_names(names))?;
    if identity.command.is_none() {
        let _ = runtime.find_model(identity.model.as_deref())?;
    }
    subagent::block_on(async {
        let mut worker = Worker::new(cli, runtime.clone(), &board, team)?;
        let code = worker.work_until_stopped().await;
        let synced = worker.await_syncs(0).await;
        runtime.close().await;
        let code = synced.and(code)?;
        if !worker.is_resident || worker.tables.due().is_some() {
            worker.tables.write()?;
        }
        Ok(code)
    })?
}

/// What an agent is told, and allowed, as this teammate.
pub fn brief(name: &Name, identity: &Identity) -> Brief {
    let (role, tools, model) =
        (Some(format!("Your name is {name}.\n{}", identity.prose)), identity.tools.clone(), identity.model.clone());
    Brief { who: name.to_string(), role, tools, model, ..Brief::default() }
}

/// Why a teammate of this identity can take no agent's task, if it cannot.
pub fn missing_model(runtime: &Arc<Runtime>, identity: &Identity) -> Option<String> {
    runtime.model(identity.model.as_deref()).err().filter(|_| identity.command.is_none()).map(|why| why.to_string())
}

impl Worker {
    fn new(cli: Cli, runtime: Arc<Runtime>, board: &Board, team: Team) -> Result<Self> {
        let (stop, lock) = (Signals::token(), team.sit(&cli.name)?);
        board.create()?;
        board.disk_warning().iter().for_each(|warning| note!("{}: {warning}", cli.name));
        Ok(Self {
            watcher: BoardWatcher::open(board, Taker::Nobody, &[&team.folder(&cli.name)], cli.poll.0)?,
            memory: Arc::new(Mutex::new(Memory::open(&team, &cli.name)?)),
            tables: TableWriter::new(board),
            notifier: Notifier::new(&runtime),
            review: Review::new(),
            pause: PauseState::default(),
            presence: Presence { pid: None, has_model: false, pause: None },
            is_resident: !cli.drain,
            name: cli.name,
            identity: None,
            paused_on: None,
            syncs: Syncs::new(),
            no_model: None,
            read: None,
            last_fault: None,
            runtime,
            team,
            stop,
            lock,
        })
    }

    pub fn say(&self, what: &str) {
        note!("{} {}: {}", jiff::ZonedDateTime::now().strftime("%H:%M:%S"), self.name, text::line(what));
    }

    /// Says a fault once, however often it recurs.
    pub fn report(&mut self, error: &Error) {
        let fault = error.to_string();
        if self.last_fault.as_ref() != Some(&fault) {
            self.say(&fault);
            self.last_fault = Some(fault);
        }
    }

    async fn work_until_stopped(&mut self) -> Result<u8> {
        if !self
            .team
            .members()?
            .iter()
            .any(|member| member.presence.as_ref().is_some_and(|there| there.pause.is_some()))
        {
            self.notifier.rearm(PAUSED);
        }
        while !self.stop.is_cancelled() {
            match self.step().await {
                Ok(Some(code)) => return Ok(code),
                Ok(None) => {}
                // A full disk may be mended before morning, so a resident teammate stays.
                Err(error) if self.is_resident && self.watcher.board.folder().exists() => {
                    self.report(&error);
                    self.stop.run_until_cancelled(tokio::time::sleep(AFTER_FAULT)).await;
                    self.heed_stop();
                }
                Err(error) => return Err(error),
            }
        }
        self.say("stopped");
        Ok(if self.is_resident { exit::OK } else { exit::FAILED })
    }

    /// Does one thing, or sleeps. Returns the exit status once a draining teammate is through.
    async fn step(&mut self) -> Result<Option<u8>> {
        self.heed_stop();
        self.reread()?;
        self.keep_watch()?;
        if self.stop.is_cancelled() || self.answer_mail().await? {
            return Ok(None);
        }
        let wants_model = self.pause.pause.is_some() || self.watcher.view.has_ready_for_agent();
        let with_agent = wants_model && self.can_think()?;
        let (owner, tag) = (self.name.as_str(), self.runtime.tag());
        let retry = match self.watcher.claim(&self.runtime, owner, tag, with_agent, self.paused_on.as_ref())? {
            ClaimResult::Claimed(claim, slots) => return self.work(claim, slots).await.map(|()| None),
            ClaimResult::Nothing(retry) => retry,
        };
        if !self.syncs.is_empty() {
            return self.await_syncs(0).await.map(|()| None);
        }
        if let Some(code) = self.review_if_due(true)? {
            return Ok(Some(code));
        }
        let problems = self.watcher.view.has_new_problems().then(|| Instant::now() + Duration::from_millis(300));
        let until =
            [retry, problems, self.review.due, self.tables.due(), self.pause.next_trial()].into_iter().flatten().min();
        self.stop.run_until_cancelled(self.watcher.wait(until)).await;
        Ok(None)
    }

    pub fn heed_stop(&self) {
        if self.lock.is_asked_to_stop() {
            self.stop.cancel();
        }
    }

    /// What every teammate does for the board, whether idle or at work.
    pub fn keep_watch(&mut self) -> Result<()> {
        if self.watcher.look()? {
            self.review.note_change();
        }
        for task in self.watcher.repair()? {
            self.say(&format!("recovered {}, now {}", task.id, task.progress.word()));
            self.tables.note_change(&task);
        }
        if self.watcher.view.has_new_problems() {
            self.watcher
                .view
                .new_problems()
                .iter()
                .for_each(|problem| self.say(&format!("passing over {}", problem.detail)));
        }
        if let Err(error) = self.tables.write_if_due() {
            self.report(&error);
        }
        self.review_if_due(false).map(drop)
    }

    /// Takes in edits to the identity and the settings, so that they apply from the next task.
    fn reread(&mut self) -> Result<()> {
        let now = [self.team.identity_path(&self.name), self.runtime.project.path(Project::SETTINGS)]
            .map(|path| Stamp::of(&path));
        let before = self.read.replace(now);
        if before == Some(now) {
            return self.announce();
        }
        if before.is_none_or(|before| before[0] != now[0]) {
            let identity = self.team.identity(&self.name).map_err(|error| error.to_string());
            if let Err(why) = &identity {
                self.say(&format!("taking no task until this is mended: {why}"));
            }
            self.identity = identity.clone().ok().map(Arc::new);
            self.watcher.view.set_taker(Taker::Member(Box::new(Member::new(self.name.clone(), identity, None))));
            self.review.note_change();
        }
        let identity = self.identity.clone().unwrap_or_default();
        let no_model = missing_model(&self.runtime, &identity);
        if let Some(why) = no_model.as_ref().filter(|_| no_model != self.no_model) {
            self.say(&format!("takes only `run` tasks, and leaves agents' tasks alone, because {why}"));
        }
        self.no_model = no_model;
        self.announce()
    }

    pub fn can_think(&mut self) -> Result<bool> {
        let Some(identity) = self.identity.as_ref().filter(|_| self.no_model.is_none()) else { return Ok(false) };
        let is_open = identity.command.is_some() || self.pause.is_open(&self.runtime, self.is_resident);
        self.announce().map(|()| is_open)
    }

    pub fn pause(&mut self, pause: Pause) -> Result<()> {
        self.pause.close(pause, &self.runtime, self.is_resident);
        self.announce()
    }

    /// Tells the others, and the user, of any change in what this teammate can do.
    pub fn announce(&mut self) -> Result<()> {
        let now = Presence {
            pid: Some(std::process::id()),
            has_model: self.no_model.is_none(),
            pause: self.pause.pause.clone(),
        };
        let kind =
            |presence: &Presence| (presence.pid, presence.has_model, presence.pause.as_ref().map(|pause| pause.kind));
        if kind(&now) == kind(&self.presence) {
            return Ok(());
        }
        match &now.pause {
            Some(pause) => {
                self.say(&format!("paused: {}", pause.detail));
                let details = serde_json::json!({"kind": pause.kind, "teammate": self.name});
                self.notifier.once(PAUSED, "paused", || (format!("The team is paused: {}", pause.detail), details));
            }
            None if self.presence.pause.is_some() => {
                self.say("resumed");
                self.notifier.rearm(PAUSED);
            }
            None => {}
        }
        self.review.note_change();
        self.lock.announce(&now)?;
        self.presence = now;
        Ok(())
    }

    /// The bytes of memory that this teammate's model has room for.
    pub fn room(&self, identity: &Identity) -> usize {
        self.runtime.model(identity.model.as_deref()).map_or(30_000, |model| model.room())
    }
}
