//! One claimed task, and the attempt at it.

use std::time::{Duration, Instant};

use board_core::Claim;
use model::Observer;
use subagent::{Attempt, Runtime};
use task_core::{Outcome, Slots, Status, Task};
use tokio_util::sync::CancellationToken;

use crate::resident::inbox::TeammateInbox;
use crate::resident::profile::{Profile, role};
use crate::runner::hashing::hash_ahead;
use crate::runner::{Runner, heeding_cancel};
use crate::tools::TeamTools;

pub(crate) struct Job {
    claim: Claim,
    _slots: Slots,
    /// The teammate as it was at the claim.
    profile: Profile,
    cancel: CancellationToken,
    began: Instant,
}

impl Job {
    pub(crate) fn new(
        claim: Claim,
        slots: Slots,
        profile: &Profile,
        stop: &CancellationToken,
    ) -> Self {
        Self {
            claim,
            _slots: slots,
            profile: profile.clone(),
            cancel: stop.child_token(),
            began: Instant::now(),
        }
    }

    pub(crate) fn task(&self) -> &Task {
        self.claim.task()
    }

    pub(crate) fn age(&self) -> Duration {
        self.began.elapsed()
    }

    pub(crate) async fn hash_ahead(&self, runtime: &Runtime) {
        let hashing = self
            .cancel
            .run_until_cancelled(hash_ahead(&runtime.project, &self.claim.assignment));
        heeding_cancel(&self.claim, &self.cancel, hashing).await;
    }

    pub(crate) async fn run(
        &mut self,
        runner: &Runner,
        inbox: &TeammateInbox,
        observer: Observer<'_>,
    ) -> Outcome {
        let Runner { runtime, board, .. } = runner;
        let identity = self.profile.identity().cloned().unwrap_or_default();
        self.claim.assignment.role = role(self.profile.name(), &identity);
        if !self.task().spec.may_have_agent() {
            return runner
                .attempt(
                    &self.claim,
                    Attempt::new(&self.claim.assignment, observer),
                    &self.cancel,
                )
                .await;
        }
        self.claim.assignment.mail = Some(
            inbox
                .memory()
                .recall(self.profile.memory_bytes(runtime), false),
        );
        let tools = TeamTools::new(
            runtime,
            board,
            self.profile.address(),
            &identity,
            Some(self.task()),
        );
        let attempt = Attempt {
            assignment: &self.claim.assignment,
            observer,
            team_tools: Some(&|| tools.tools()),
            inbox: Some(&inbox.reader()),
            program: identity.command.as_deref(),
        };
        runner.attempt(&self.claim, attempt, &self.cancel).await
    }

    /// Frees the slots, and hands back the claim for the outcome to be recorded.
    pub(crate) fn end(mut self, outcome: &Outcome) -> Claim {
        if let Some(identity) = self.profile.identity()
            && outcome.status == Status::Declined
        {
            self.claim
                .note_decline(self.profile.name(), &identity.digest, outcome.why());
        }
        self.claim
    }
}
