//! One claimed task, and the attempt at it.

use std::sync::Arc;

use board_core::{Board, Claim};
use subagent::{Attempt, Observer, Runtime};
use task_core::{Outcome, Slots, Status, Task};
use tokio_util::sync::CancellationToken;

use crate::inbox::TeammateInbox;
use crate::profile::{Profile, brief};
use crate::tools::TeamTools;

pub(crate) struct Job {
    claim: Claim,
    _slots: Slots,
    /// The teammate as it was at the claim.
    profile: Profile,
    cancel: CancellationToken,
}

impl Job {
    pub(crate) fn new(claim: Claim, slots: Slots, profile: &Profile, stop: &CancellationToken) -> Self {
        Self { claim, _slots: slots, profile: profile.clone(), cancel: stop.child_token() }
    }

    pub(crate) fn task(&self) -> &Task {
        self.claim.task()
    }

    /// Stops the attempt if a person has asked for that.
    pub(crate) fn heed_cancel(&self) {
        if self.claim.cancel_requested() {
            self.cancel.cancel();
        }
    }

    pub(crate) async fn run(
        &self,
        runtime: &Arc<Runtime>,
        board: &Board,
        inbox: &TeammateInbox,
        observer: Observer<'_>,
    ) -> Outcome {
        let task = self.task();
        let identity = self.profile.identity().cloned().unwrap_or_default();
        let mut attempt = Attempt::new(task, brief(self.profile.name(), &identity), observer);
        attempt.brief.dependencies = board.dependencies(task);
        if task.spec.run.is_none() || task.spec.agent_on_failure {
            let tools = TeamTools::new(runtime, board, self.profile.address(), &identity, Some(task));
            attempt.brief.mail = Some(inbox.memory().recall(self.profile.memory_bytes(runtime), false));
            attempt.team_tools = Some(tools.tools());
            attempt.program = identity.command.as_deref();
            attempt.inbox = Some(inbox);
        }
        attempt.run(runtime, &self.cancel).await
    }

    /// Frees the slots, and hands back the claim for the outcome to be recorded.
    pub(crate) fn end(mut self, outcome: &Outcome) -> Claim {
        if let Some(identity) = self.profile.identity().filter(|_| outcome.status == Status::Declined) {
            self.claim.note_decline(self.profile.name(), &identity.digest, outcome.why());
        }
        self.claim
    }
}
