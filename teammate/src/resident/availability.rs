//! What a teammate can do now, as the others and the user see it: alive, with a model or none,
//! paused or not.

use board_core::{Presence, TeammateLock};
use serde_json::json;
use subagent::Runtime;
use system::Result;

use crate::resident::console::Console;
use crate::resident::notify::{Notifier, PAUSED};
use crate::resident::pause::PauseState;
use crate::resident::profile::Profile;

pub(crate) struct Availability {
    lock: TeammateLock,
    pub pause_state: PauseState,
    announced: Presence,
}

impl Availability {
    pub(crate) fn new(lock: TeammateLock, is_resident: bool) -> Self {
        Self {
            lock,
            pause_state: PauseState::new(is_resident),
            announced: Presence {
                pid: None,
                has_model: false,
                pause: None,
            },
        }
    }

    pub(crate) fn is_asked_to_stop(&self) -> bool {
        self.lock.is_asked_to_stop()
    }

    pub(crate) fn is_paused(&self) -> bool {
        self.pause_state.pause().is_some()
    }

    /// Call it only when there is something to ask the model: with no work, a spent budget pauses
    /// nothing.
    pub(crate) fn can_think(&mut self, profile: &Profile, runtime: &Runtime) -> bool {
        profile
            .identity()
            .filter(|_| profile.no_model().is_none())
            .is_some_and(|identity| {
                identity.command.is_some()
                    || self
                        .pause_state
                        .allows_call(runtime.settings(), || runtime.budget_pause())
            })
    }

    /// Tells the others, and the user, of any change. True if there was one.
    pub(crate) fn announce(
        &mut self,
        profile: &Profile,
        console: &Console,
        notifier: &mut Notifier,
    ) -> Result<bool> {
        let now = Presence {
            pid: Some(std::process::id()),
            has_model: profile.no_model().is_none(),
            pause: self.pause_state.pause().cloned(),
        };
        let kind = |presence: &Presence| {
            (
                presence.pid,
                presence.has_model,
                presence.pause.as_ref().map(|pause| pause.kind),
            )
        };
        if kind(&now) == kind(&self.announced) {
            return Ok(false);
        }
        if let Some(pause) = &now.pause {
            console.say(&format!("paused: {}", pause.detail));
            let details = json!({"kind": pause.kind, "teammate": profile.name()});
            notifier.once(PAUSED, PAUSED, || {
                (format!("The team is paused: {}", pause.detail), details)
            });
        } else if self.announced.pause.is_some() {
            console.say("resumed");
            notifier.rearm(PAUSED);
        }
        self.lock.announce(&now)?;
        self.announced = now;
        Ok(true)
    }
}
