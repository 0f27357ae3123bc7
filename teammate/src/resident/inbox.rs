//! How mail reaches a teammate at work: between its agent's turns.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use model::Inbox;
use system::{Result, locked};

use crate::resident::memory::{Memory, quote};

#[derive(Clone)]
pub(crate) struct TeammateInbox(Arc<Mutex<Memory>>);

impl TeammateInbox {
    pub(crate) fn new(memory: Memory) -> Self {
        Self(Arc::new(Mutex::new(memory)))
    }

    pub(crate) fn memory(&self) -> MutexGuard<'_, Memory> {
        locked(&self.0)
    }

    /// For one agent, which has been told all that is in the memory now.
    pub(crate) fn reader(&self) -> Reader<'_> {
        Reader {
            inbox: self,
            heard: self.memory().place().into(),
        }
    }
}

/// One agent replies to a message, but what a person says holds for every agent that is at work.
pub(crate) struct Reader<'a> {
    inbox: &'a TeammateInbox,
    heard: AtomicU64,
}

impl Inbox for Reader<'_> {
    fn deliver(&self, save: &mut dyn FnMut(&str) -> Result<()>) -> Result<()> {
        let mut memory = self.inbox.memory();
        let answered = memory.people_since(self.heard.load(Ordering::Relaxed));
        if !answered.is_empty() {
            save(&format!(
                "Mail has come, and needs no reply from you. Heed it, and go on.\n{answered}"
            ))?;
        }
        if memory.collect()? {
            save(&format!(
                "Mail has come. Heed it, reply with send_message if it asks something, and go \
                 on.\n{}",
                quote(&memory.unanswered)
            ))?;
            memory.note_answered(None, false)?;
        }
        self.heard.store(memory.place(), Ordering::Relaxed);
        Ok(())
    }
}
