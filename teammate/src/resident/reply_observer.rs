use std::sync::atomic::{AtomicBool, Ordering};

use model::Event;
use system::{note, text};

/// Follows an agent's events for its teammate, to which a reply shows that a pause has passed.
#[derive(Default)]
pub(crate) struct ReplyObserver {
    has_replied: AtomicBool,
}

impl ReplyObserver {
    pub(crate) fn observe(&self, event: Event) {
        match event {
            Event::Replied => self.has_replied.store(true, Ordering::Relaxed),
            Event::Warning(what) => note!("{}", text::line(what)),
            _ => {}
        }
    }

    /// Whether the model has answered since this was last asked.
    pub(crate) fn take_reply(&self) -> bool {
        self.has_replied.swap(false, Ordering::Relaxed)
    }
}
