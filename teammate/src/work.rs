//! One claimed task, and the attempt at it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use board_core::{Address, Claim};
use subagent::{Attempt, Event};
use task_core::{Result, Slots, Status, note, text};
use tokio_util::sync::CancellationToken;

use crate::mail::TeammateInbox;
use crate::pause::PauseState;
use crate::review::FINISHED;
use crate::tools::TeamTools;
use crate::worker::Worker;

/// How often a teammate at work looks up: for a cancel, a stop, or another's death.
const TICK: Duration = Duration::from_millis(200);

/// Hears an agent's events for its teammate.
#[derive(Default)]
pub(crate) struct ReplyObserver {
    has_replied: AtomicBool,
}

impl ReplyObserver {
    pub fn hear(&self, event: Event) {
        match event {
            Event::Replied => self.has_replied.store(true, Ordering::Relaxed),
            Event::Warning(what) => note!("{}", text::line(what)),
            _ => {}
        }
    }
}

impl Worker {
    /// Waits for `work` while keeping watch, and cancels it through `cancel` once `is_unwanted`.
    pub async fn attend<T>(
        &mut self,
        work: impl Future<Output = T>,
        observer_state: &ReplyObserver,
        cancel: &CancellationToken,
        is_unwanted: impl Fn() -> bool,
    ) -> T {
        let mut work = std::pin::pin!(work);
        loop {
            let ended = tokio::time::timeout(TICK, &mut work).await;
            if observer_state.has_replied.swap(false, Ordering::Relaxed) {
                self.pause = PauseState::default();
            }
            if let Ok(output) = ended {
                return output;
            }
            if is_unwanted() {
                cancel.cancel();
            }
            self.heed_stop();
            if let Err(error) = self.note_syncs().and(self.announce()).and_then(|()| self.keep_watch()) {
                self.report(&error);
            }
        }
    }

    pub async fn work(&mut self, mut claim: Claim, slots: Slots) -> Result<()> {
        let (runtime, identity, task) = (self.runtime.clone(), self.identity.clone().unwrap_or_default(), claim.task());
        self.say(&format!("claimed {}", task.id));
        let start = Instant::now();
        self.tables.note_change(task);
        let (observer_state, cancel, inbox) =
            (ReplyObserver::default(), self.stop.child_token(), TeammateInbox(self.memory.clone()));
        let observer = |event: Event| observer_state.hear(event);
        let mut attempt = Attempt::new(task, crate::brief(&self.name, &identity), &observer);
        attempt.brief.dependencies = self.watcher.board.dependencies(task);
        if task.spec.run.is_none() || task.spec.agent_on_failure {
            let team_tools = TeamTools::new(
                &runtime,
                &self.watcher.board,
                Address::Teammate(self.name.clone()),
                &identity,
                Some(task),
            );
            attempt.brief.mail = Some(inbox.memory().recall(self.room(&identity), false));
            (attempt.team_tools, attempt.program) = (Some(team_tools.tools()), identity.command.as_deref());
            attempt.inbox = Some(&inbox);
        }
        let outcome =
            self.attend(attempt.run(&runtime, &cancel), &observer_state, &cancel, || claim.cancel_requested()).await;
        drop(slots);

        if outcome.status == Status::Declined {
            claim.note_decline(&self.name, &identity.digest, outcome.why());
        }
        self.notifier.rearm(FINISHED);
        self.record(claim, outcome, start.elapsed()).await
    }
}
