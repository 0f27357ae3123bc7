//! Whether a teammate may call its model now. An outage or a spent budget pauses it, and fails no task.

use std::sync::Arc;
use std::time::{Duration, Instant};

use subagent::Runtime;
use task_core::{Pause, PauseKind, Settings};

const LONGEST_GAP: Duration = Duration::from_secs(60);
const BUDGET_GAP: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct PauseState {
    /// It stays set through a trial call, until the model has answered.
    pub pause: Option<Pause>,
    /// When to find out whether the pause has passed; `None` if nothing but a person can end it.
    next_trial: Option<Instant>,
    failed_trials: u32,
    /// The settings at the time of a bad setup. Editing them earns another try.
    settings: Option<Arc<Settings>>,
}

impl PauseState {
    /// Only a resident teammate tries again; one that is draining gives up.
    pub fn close(&mut self, pause: Pause, runtime: &Runtime, is_resident: bool) {
        let settings = runtime.settings();
        let gap = match pause.kind {
            PauseKind::Budget => Some(BUDGET_GAP),
            PauseKind::Outage | PauseKind::Balance => {
                Some((settings.model.retry_delay.0 * (2 << self.failed_trials.min(16))).min(LONGEST_GAP))
            }
            PauseKind::Setup => None,
        };
        self.failed_trials += 1;
        self.next_trial = gap.filter(|_| is_resident).map(|gap| Instant::now() + gap);
        self.settings = (pause.kind == PauseKind::Setup && is_resident).then_some(settings);
        self.pause = Some(pause);
    }

    /// Call it only when there is something to ask the model: with no work, a spent budget pauses nothing.
    pub fn is_open(&mut self, runtime: &Runtime, is_resident: bool) -> bool {
        let is_edited = self.settings.as_ref().is_some_and(|then| !Arc::ptr_eq(then, &runtime.settings()));
        if self.pause.is_some() && !is_edited && self.next_trial.is_none_or(|trial| Instant::now() < trial) {
            return false;
        }
        match runtime.budget_pause() {
            Some(pause) => self.close(pause, runtime, is_resident),
            None if self.pause.as_ref().is_some_and(|pause| pause.kind == PauseKind::Budget) => *self = Self::default(),
            None => return true,
        }
        self.pause.is_none()
    }

    pub fn next_trial(&self) -> Option<Instant> {
        self.next_trial.filter(|trial| Instant::now() < *trial)
    }
}
