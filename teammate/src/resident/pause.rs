//! Whether a teammate may call its model now. An outage or a spent budget pauses it, and fails no
//! task.

use std::sync::Arc;
use std::time::{Duration, Instant};

use task_core::settings::Settings;
use task_core::{Pause, PauseKind};

const LONGEST_GAP: Duration = Duration::from_secs(60);
const BUDGET_GAP: Duration = Duration::from_secs(1);

pub(crate) struct PauseState {
    /// Only a resident teammate tries again; one that is draining gives up.
    is_resident: bool,
    /// It stays set through a trial call, until the model has answered.
    pause: Option<Pause>,
    /// When to find out whether the pause has passed; `None` if nothing but a person can end it.
    next_trial: Option<Instant>,
    failed_trials: u32,
    /// Whether a bad setup may mend itself: it has worked before, or only a row of refusals
    /// suggests it.
    is_hopeful: bool,
    /// The settings at the time of a bad setup. Editing them earns another try.
    settings: Option<Arc<Settings>>,
}

fn gap(kind: PauseKind, retry_delay: Duration, failed_trials: u32) -> Option<Duration> {
    match kind {
        PauseKind::Budget => Some(BUDGET_GAP),
        PauseKind::Outage | PauseKind::Balance => {
            Some((retry_delay * (2 << failed_trials.min(16))).min(LONGEST_GAP))
        }
        PauseKind::Setup => None,
    }
}

impl PauseState {
    pub(crate) fn new(is_resident: bool) -> Self {
        Self {
            is_resident,
            pause: None,
            next_trial: None,
            failed_trials: 0,
            is_hopeful: false,
            settings: None,
        }
    }

    pub(crate) fn pause(&self) -> Option<&Pause> {
        self.pause.as_ref()
    }

    pub(crate) fn begin(&mut self, pause: Pause, settings: Arc<Settings>) {
        let kind = if pause.kind == PauseKind::Setup && self.is_hopeful {
            PauseKind::Outage
        } else {
            pause.kind
        };
        let gap = gap(kind, settings.model.retry_delay.0, self.failed_trials);
        // Tasks that ran side by side meet one outage together, and that is no row of failed
        // trials.
        if self.next_trial().is_none()
            || self
                .pause
                .as_ref()
                .is_none_or(|known| known.kind != pause.kind)
        {
            self.failed_trials += 1;
            self.next_trial = gap
                .filter(|_| self.is_resident)
                .map(|gap| Instant::now() + gap);
        }
        self.settings = (pause.kind == PauseKind::Setup && self.is_resident).then_some(settings);
        self.pause = Some(pause);
    }

    fn end(&mut self) {
        *self = Self {
            is_hopeful: self.is_hopeful,
            ..Self::new(self.is_resident)
        };
    }

    pub(crate) fn keep_trying(&mut self) {
        self.is_hopeful = true;
    }

    /// The model has answered.
    pub(crate) fn resume(&mut self) {
        self.keep_trying();
        self.end();
    }

    pub(crate) fn allows_call(
        &mut self,
        settings: Arc<Settings>,
        budget_pause: impl FnOnce() -> Option<Pause>,
    ) -> bool {
        let is_edited = self
            .settings
            .as_ref()
            .is_some_and(|then| !Arc::ptr_eq(then, &settings));
        if self.pause.is_some()
            && !is_edited
            && self.next_trial.is_none_or(|trial| Instant::now() < trial)
        {
            return false;
        }
        match budget_pause() {
            Some(pause) => self.begin(pause, settings),
            None if self
                .pause
                .as_ref()
                .is_some_and(|pause| pause.kind == PauseKind::Budget) =>
            {
                self.end()
            }
            None => return true,
        }
        self.pause.is_none()
    }

    pub(crate) fn next_trial(&self) -> Option<Instant> {
        self.next_trial.filter(|trial| Instant::now() < *trial)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pause(kind: PauseKind) -> Pause {
        Pause {
            kind,
            detail: String::new(),
        }
    }

    #[test]
    fn trials_in_an_outage_slow_down_to_one_a_minute() {
        let gaps = [0, 1, 2, 9, 1000]
            .map(|trials| gap(PauseKind::Outage, Duration::from_millis(500), trials));
        assert_eq!(
            gaps,
            [1, 2, 4, 60, 60].map(|seconds| Some(Duration::from_secs(seconds)))
        );
    }

    #[test]
    fn a_bad_setup_is_tried_again_only_by_a_resident_and_after_an_edit() {
        for is_resident in [true, false] {
            let settings = Arc::new(Settings::default());
            let mut state = PauseState::new(is_resident);
            state.begin(pause(PauseKind::Setup), settings.clone());
            assert!(!state.allows_call(settings, || None));
            assert_eq!(state.allows_call(Arc::default(), || None), is_resident);
            assert!(
                state.pause().is_some(),
                "only the model's answer ends the pause"
            );
        }
    }

    #[test]
    fn a_spent_budget_pauses_before_any_call() {
        let mut state = PauseState::new(true);
        assert!(!state.allows_call(Arc::default(), || Some(pause(PauseKind::Budget))));
        assert_eq!(state.pause(), Some(&pause(PauseKind::Budget)));
    }
}
