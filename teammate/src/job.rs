//! One claimed task, and the attempt at it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use board_core::{Board, Claim};
use subagent::{Attempt, Observer, Runtime};
use task_core::{Outcome, Slots, Status, Task};
use tokio_util::sync::CancellationToken;

use crate::hashing::hash_ahead;
use crate::inbox::TeammateInbox;
use crate::profile::{Profile, brief};
use crate::tools::TeamTools;

/// How often a job looks whether a person has cancelled it.
const TICK: Duration = Duration::from_millis(200);

pub(crate) struct Job {
    claim: Claim,
    _slots: Slots,
    /// The teammate as it was at the claim.
    profile: Profile,
    cancel: CancellationToken,
    began: Instant,
}

impl Job {
    pub(crate) fn new(claim: Claim, slots: Slots, profile: &Profile, stop: &CancellationToken) -> Self {
        Self { claim, _slots: slots, profile: profile.clone(), cancel: stop.child_token(), began: Instant::now() }
    }

    pub(crate) fn task(&self) -> &Task {
        self.claim.task()
    }

    pub(crate) fn age(&self) -> Duration {
        self.began.elapsed()
    }

    /// Whether the attempt spent on a model. What another agent's program spends cannot be seen, and is taken for granted.
    pub(crate) fn was_paid(&self, outcome: &Outcome) -> bool {
        let has_program = self.profile.identity().is_some_and(|identity| identity.command.is_some());
        !outcome.usage.is_zero() || (has_program && (self.task().needs_agent() || outcome.record.agent_stepped_in))
    }

    pub(crate) async fn hash_ahead(&self, runtime: &Runtime) {
        let hashing = self.cancel.run_until_cancelled(hash_ahead(&runtime.project, self.task()));
        self.heeding_cancel(Box::pin(hashing)).await;
    }

    /// Makes the attempt, and stops it if a person asks for that.
    pub(crate) async fn run(
        &self,
        runtime: &Arc<Runtime>,
        board: &Board,
        inbox: &TeammateInbox,
        observer: Observer<'_>,
    ) -> Outcome {
        let reader = inbox.reader();
        let task = self.task();
        let identity = self.profile.identity().cloned().unwrap_or_default();
        let mut attempt = Attempt::new(task, brief(self.profile.name(), &identity), observer);
        attempt.brief.dependencies = board.dependencies(task);
        if task.spec.run.is_none() || task.spec.agent_on_failure {
            let tools = TeamTools::new(runtime, board, self.profile.address(), &identity, Some(task));
            attempt.brief.mail = Some(inbox.memory().recall(self.profile.memory_bytes(runtime), false));
            attempt.team_tools = Some(tools.tools());
            attempt.program = identity.command.as_deref();
            attempt.inbox = Some(&reader);
        }
        self.heeding_cancel(Box::pin(attempt.run(runtime, &self.cancel))).await
    }

    async fn heeding_cancel<T>(&self, mut work: impl Future<Output = T> + Unpin) -> T {
        loop {
            match tokio::time::timeout(TICK, &mut work).await {
                Ok(output) => return output,
                Err(_) if self.claim.cancel_requested() => self.cancel.cancel(),
                Err(_) => {}
            }
        }
    }

    /// Frees the slots, and hands back the claim for the outcome to be recorded.
    pub(crate) fn end(mut self, outcome: &Outcome) -> Claim {
        if let Some(identity) = self.profile.identity().filter(|_| outcome.status == Status::Declined) {
            self.claim.note_decline(self.profile.name(), &identity.digest, outcome.why());
        }
        self.claim
    }
}
