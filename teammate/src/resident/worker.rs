//! The teammate's loop: record what has ended, look, fill a free seat with a reply or a task, or
//! sleep.

use std::sync::Arc;
use std::time::{Duration, Instant};

use board_core::{Board, Claim, Member, Taker, Team};
use model::Event;
use sandbox::Signals;
use subagent::Runtime;
use system::files::FULL_DISK_PATIENCE;
use system::{Error, Result, TaskId, exit, note, text};
use task_core::{Blame, Outcome, Pause, State, Status, Task};
use tokio_util::sync::CancellationToken;

use crate::cli::Cli;
use crate::resident::availability::Availability;
use crate::resident::console::Console;
use crate::resident::inbox::TeammateInbox;
use crate::resident::job::Job;
use crate::resident::mail::Batch;
use crate::resident::memory::Memory;
use crate::resident::notify::{FINISHED, Notifier, PAUSED};
use crate::resident::pool::{Ended, Heard, Pool};
use crate::resident::profile::Profile;
use crate::resident::review::{Parts, Review};
use crate::runner::Runner;
use crate::runner::board_watcher::{BoardWatcher, ClaimResult};
use crate::runner::recorder::{Recorder, Synced};
use crate::runner::table_writer::TableWriter;

/// How long a resident teammate rests after a fault of the disk, before trying again.
const AFTER_FAULT: Duration = Duration::from_secs(1);
/// How often a teammate at work looks up: for a stop, or another's death.
const TICK: Duration = Duration::from_millis(200);
/// Beside a longer task a sync is not worth hiding.
const QUICK: Duration = Duration::from_millis(50);

pub(crate) struct Worker {
    is_resident: bool,
    runner: Runner,
    runtime: Arc<Runtime>,
    team: Team,
    profile: Profile,
    watcher: BoardWatcher,
    tables: TableWriter,
    notifier: Notifier,
    review: Review,
    inbox: TeammateInbox,
    pool: Pool,
    recorder: Recorder,
    /// Claims whose outcomes could not be recorded. Whoever recovers one kills all of this
    /// teammate's processes, so they are let go only once nothing is running.
    unrecorded: Vec<Claim>,
    console: Console,
    stop: CancellationToken,
    /// The task that last met a pause. Trying another first keeps one bad request from holding up
    /// the rest.
    paused_on: Option<TaskId>,
    /// Whether it has said that the team is paused.
    knows_of_pause: bool,
    /// Since when an outcome has found the disk full.
    full_since: Option<Instant>,
    /// Last, so that the teammate counts as alive until its notices are sent.
    availability: Availability,
}

impl Worker {
    pub(crate) fn new(cli: &Cli, runtime: Arc<Runtime>, board: &Board, team: Team) -> Result<Self> {
        let stop = Signals::token();
        let availability = Availability::new(team.sit(&cli.name)?, !cli.drain);
        board.create()?;
        if cli.halt.halt_after == 0 {
            board.lift_halt()?;
        }
        if let Some(warning) = board.disk_warning() {
            note!("{}: {warning}", cli.name);
        }
        Ok(Self {
            is_resident: !cli.drain,
            runner: Runner {
                runtime: runtime.clone(),
                board: board.clone(),
                halt_after: cli.halt.halt_after,
            },
            profile: Profile::new(&cli.name),
            watcher: BoardWatcher::open(
                board,
                Taker::Nobody,
                &[&team.folder(&cli.name)],
                cli.poll.0,
            )?,
            tables: TableWriter::new(board),
            notifier: Notifier::new(&runtime),
            review: Review::new(!cli.drain),
            inbox: TeammateInbox::new(Memory::open(&team, &cli.name)?),
            pool: Pool::new(cli.jobs),
            recorder: Recorder::default(),
            unrecorded: Vec::new(),
            console: Console::new(&cli.name),
            paused_on: None,
            knows_of_pause: false,
            full_since: None,
            availability,
            runtime,
            team,
            stop,
        })
    }

    /// Returns the exit status.
    pub(crate) async fn run(mut self) -> Result<u8> {
        let code = self.work_until_stopped().await;
        // After a fault nothing new starts, but what is running gets to finish.
        let mut recorded = Ok(());
        while !self.pool.is_empty() {
            self.keep_watch_at_work();
            recorded = recorded.and(self.attend(None).await);
        }
        let synced = self.await_syncs(0).await;
        self.runtime.close().await;
        let code = synced.and(recorded).and(code)?;
        if self.stop.is_cancelled() {
            self.console.say("stopped");
        }
        if !self.is_resident || self.tables.due().is_some() {
            self.tables.write()?;
        }
        Ok(code)
    }

    async fn work_until_stopped(&mut self) -> Result<u8> {
        let is_paused = |member: &Member| {
            member
                .presence
                .as_ref()
                .is_some_and(|there| there.pause.is_some())
        };
        if !self.team.members()?.iter().any(is_paused) {
            self.notifier.rearm(PAUSED);
        }
        while !self.stop.is_cancelled() {
            match self.step().await {
                Ok(Some(code)) => return Ok(code),
                Ok(None) => {}
                // A full disk may be mended before morning, so a resident teammate stays.
                Err(error) if self.is_resident && self.watcher.board.folder().exists() => {
                    self.sit_out(&error).await
                }
                Err(error) => return Err(error),
            }
        }
        Ok(if self.is_resident {
            exit::OK
        } else {
            exit::FAILED
        })
    }

    async fn sit_out(&mut self, error: &Error) {
        self.console.report(error);
        self.stop
            .run_until_cancelled(tokio::time::sleep(AFTER_FAULT))
            .await;
        self.heed_stop();
    }

    /// Does one thing, or sleeps. Returns the exit status once a draining teammate is through.
    async fn step(&mut self) -> Result<Option<u8>> {
        while let Some(ended) = self.pool.next_ended() {
            self.take_in(ended).await?;
        }
        if let Some(member) = self
            .profile
            .reread(&self.team, &self.runtime, &self.console)
        {
            self.watcher.view.set_taker(Taker::Member(Box::new(member)));
            self.review.note_change();
        }
        if self.pool.is_empty() {
            self.unrecorded.clear();
            self.keep_watch()?;
        } else {
            self.keep_watch_at_work();
        }
        if self.stop.is_cancelled() {
            return Ok(None);
        }
        if !self.pool.has_room() || !self.unrecorded.is_empty() {
            return self.attend(None).await.and(Ok(None));
        }
        if !self.answer_mail().await? {
            match self.claim()? {
                ClaimResult::Claimed(claim, slots) => {
                    self.start(Job::new(claim, slots, &self.profile, &self.stop))
                }
                ClaimResult::Nothing(retry) => return self.rest(retry).await,
            }
        }
        if self.pool.has_room() {
            // Each is at work while the next is being claimed.
            tokio::task::yield_now().await;
            return Ok(None);
        }
        self.attend(None).await.and(Ok(None))
    }

    fn claim(&mut self) -> Result<ClaimResult> {
        let wants_model = self.availability.is_paused() || self.watcher.view.has_ready_for_agent();
        let with_agent = wants_model && self.can_think()?;
        let owner = self.profile.name().as_str();
        self.watcher.claim(
            &self.runtime,
            owner,
            self.runtime.tag(),
            with_agent,
            self.paused_on.as_ref(),
        )
    }

    /// There is a free seat, and nothing to fill it with before `retry`.
    async fn rest(&mut self, retry: Option<Instant>) -> Result<Option<u8>> {
        if !self.recorder.is_idle() {
            return self.await_syncs(0).await.and(Ok(None));
        }
        if !self.pool.is_empty() {
            let until = retry
                .into_iter()
                .chain(self.availability.pause_state.next_trial())
                .fold(Instant::now() + TICK, Instant::min);
            return self.attend(Some(until)).await.and(Ok(None));
        }
        self.runtime.sweep().await;
        if let Some(code) = self.review_if_due(true)? {
            return Ok(Some(code));
        }
        let problems = self
            .watcher
            .view
            .has_new_problems()
            .then(|| Instant::now() + Duration::from_millis(300));
        let times = [
            retry,
            problems,
            self.review.due(),
            self.tables.due(),
            self.availability.pause_state.next_trial(),
        ];
        self.stop
            .run_until_cancelled(self.watcher.wait(times.into_iter().flatten().min()))
            .await;
        Ok(None)
    }

    /// Waits a tick for some work to end. With `watch_until`, a change on the board ends the wait
    /// too.
    async fn attend(&mut self, watch_until: Option<Instant>) -> Result<()> {
        let ended = tokio::select! {
            biased;
            Some(ended) = self.pool.next() => ended,
            () = self.watcher.wait(watch_until), if watch_until.is_some() => return Ok(()),
            () = tokio::time::sleep(TICK) => return Ok(()),
        };
        self.take_in(ended).await
    }

    fn heed_stop(&self) {
        if self.availability.is_asked_to_stop() {
            self.stop.cancel();
        }
    }

    /// What every teammate does for the board, whether idle or at work.
    fn keep_watch(&mut self) -> Result<()> {
        self.heed_stop();
        self.heed_replies();
        self.note_syncs()?;
        self.announce()?;
        if self.watcher.look()? {
            self.review.note_change();
        }
        let is_paused = self.watcher.view.holds().is_paused();
        if std::mem::replace(&mut self.knows_of_pause, is_paused) != is_paused {
            self.console.say(if is_paused {
                "starts no task until `orchestrator team resume`"
            } else {
                "resumed"
            });
        }
        for task in self.watcher.repair()? {
            self.console.say(&format!(
                "recovered {}, now {}",
                task.id,
                task.progress.word()
            ));
            self.tables.note_change(&task);
        }
        if self.watcher.view.has_new_problems() {
            for problem in self.watcher.view.new_problems() {
                self.console
                    .say(&format!("passing over {}", problem.detail));
            }
        }
        if let Err(error) = self.tables.write_if_due() {
            self.console.report(&error);
        }
        self.review_if_due(false).map(drop)
    }

    /// A fault in that is no reason to give up what is running.
    fn keep_watch_at_work(&mut self) {
        if let Err(error) = self.keep_watch() {
            self.console.report(&error);
        }
    }

    fn heed_replies(&mut self) {
        match self.pool.heard() {
            Heard::ReplyInPause => self.availability.pause_state.resume(),
            Heard::Reply => self.availability.pause_state.keep_trying(),
            Heard::Nothing => {}
        }
    }

    fn review_if_due(&mut self, is_idle: bool) -> Result<Option<u8>> {
        let Self {
            review,
            profile,
            team,
            watcher,
            tables,
            notifier,
            console,
            availability,
            ..
        } = self;
        let is_paused = availability.is_paused();
        review.run_if_due(
            Parts {
                profile,
                team,
                watcher,
                tables,
                notifier,
                console,
                is_paused,
            },
            is_idle,
        )
    }

    fn can_think(&mut self) -> Result<bool> {
        let can_think =
            !self.pool.has_trial() && self.availability.can_think(&self.profile, &self.runtime);
        self.announce().and(Ok(can_think))
    }

    fn pause(&mut self, pause: Pause) -> Result<()> {
        self.availability
            .pause_state
            .begin(pause, self.runtime.settings());
        self.announce()
    }

    fn announce(&mut self) -> Result<()> {
        if self
            .availability
            .announce(&self.profile, &self.console, &mut self.notifier)?
        {
            self.review.note_change();
        }
        Ok(())
    }

    /// Deals with one batch of mail, or starts to. False if there was none, or if it must wait for
    /// a pause to end.
    async fn answer_mail(&mut self) -> Result<bool> {
        let Some(batch) = Batch::collect(&self.inbox, &self.profile, &self.team)? else {
            return Ok(false);
        };
        self.await_syncs(0).await?;
        if batch.settle_without_model()? {
            return Ok(true);
        }
        if !self.can_think()? {
            return Ok(false);
        }
        let runtime = self.runtime.clone();
        let board = self.watcher.board.clone();
        let stop = self.stop.clone();
        self.pool
            .start(self.availability.is_paused(), true, |replies| async move {
                let observer = |event: Event| replies.observe(event);
                let answer = stop
                    .run_until_cancelled(batch.answer(&runtime, &board, &observer))
                    .await;
                Ended::Reply(answer.unwrap_or(Ok(None)))
            });
        Ok(true)
    }

    fn start(&mut self, mut job: Job) {
        self.console.say(&format!("claimed {}", job.task().id));
        self.tables.note_change(job.task());
        let runner = self.runner.clone();
        let inbox = self.inbox.clone();
        let has_neighbours = self.pool.is_wide();
        self.pool.start(
            self.availability.is_paused(),
            job.task().needs_agent(),
            |replies| async move {
                if has_neighbours {
                    job.hash_ahead(&runner.runtime).await;
                }
                let outcome = job
                    .run(&runner, &inbox, &|event: Event| replies.observe(event))
                    .await;
                Ended::Task(job, outcome)
            },
        );
    }

    async fn take_in(&mut self, ended: Ended) -> Result<()> {
        self.heed_replies();
        match ended {
            Ended::Task(job, outcome) => self.record(job, outcome).await,
            Ended::Reply(pause) => pause?.map_or(Ok(()), |pause| self.pause(pause)),
        }
    }

    async fn record(&mut self, job: Job, outcome: Outcome) -> Result<()> {
        let is_quick = job.age() < QUICK;
        let mut claim = job.end(&outcome);
        self.notifier.rearm(FINISHED);

        let view = &self.watcher.view;
        // The choice of the next task must not depend on this outcome.
        let can_go_on = outcome.status == Status::Done && !view.is_awaited(&claim.task().id);
        let has_next = view.ready(false).next().is_some();
        if is_quick && can_go_on && has_next && claim.begin_finish(&outcome).is_ok() {
            let most = self.recorder.start(claim, outcome);
            return self.await_syncs(most).await.and(self.note_syncs());
        }
        let task = self.finish(claim, &outcome).await?;
        self.await_syncs(0)
            .await
            .and(self.note_recorded(&task, outcome))
    }

    /// If the disk fails, a resident teammate keeps the claim and the outcome until it can be
    /// written. One that is draining waits only for a disk that is full, and only for a while.
    async fn finish(&mut self, mut claim: Claim, outcome: &Outcome) -> Result<Task> {
        while let Err(error) = claim.finish(outcome) {
            let is_passing = error.is_disk_full()
                && self.full_since.get_or_insert_with(Instant::now).elapsed() < FULL_DISK_PATIENCE;
            let waits = is_passing || (self.is_resident && matches!(error, Error::Io { .. }));
            if !waits || self.stop.is_cancelled() {
                self.unrecorded.push(claim);
                return Err(error);
            }
            self.sit_out(&error).await;
        }
        self.full_since = None;
        Ok(claim.task().clone())
    }

    /// Waits until no more than `most` are left, and itself finishes those that failed.
    async fn await_syncs(&mut self, most: usize) -> Result<()> {
        let mut all = Ok(());
        while let Some(synced) = self.recorder.next(most).await {
            all = all.and(match synced {
                Synced::Through(task, outcome) => self.note_recorded(&task, outcome),
                Synced::Failed(claim, outcome) => self
                    .finish(claim, &outcome)
                    .await
                    .and_then(|task| self.note_recorded(&task, outcome)),
            });
        }
        all
    }

    /// Takes note of the syncs that are through, without waiting.
    fn note_syncs(&mut self) -> Result<()> {
        while let Some(Synced::Through(task, outcome)) = self.recorder.next_through() {
            self.note_recorded(&task, outcome)?;
        }
        Ok(())
    }

    fn note_recorded(&mut self, task: &Task, outcome: Outcome) -> Result<()> {
        self.tables.note_change(task);
        self.review.note_work();
        self.paused_on = outcome.pause.as_ref().map(|_| task.id.clone());
        let blame = outcome.record.blame;
        if blame.is_some() {
            self.availability.pause_state.keep_trying();
        }
        // A trial during a pause has failed whoever is to blame, and the next must wait its turn.
        if let Some(pause) = outcome.pause.clone()
            && (blame != Some(Blame::Unknown) || self.availability.is_paused())
        {
            return self.pause(pause);
        }
        let why = text::clip(outcome.why(), 200);
        if task.progress.state == State::Pending {
            self.console.say(&format!(
                "{} is pending again ({}): {why}",
                task.id, outcome.status
            ));
            return Ok(());
        }
        self.console
            .say(&format!("{} {}: {why}", task.id, task.progress.word()));
        self.inbox.memory().note_task(task)
    }
}
