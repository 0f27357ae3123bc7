//! How mail reaches a teammate at work: between its agent's turns.

use std::sync::{Arc, Mutex, MutexGuard};

use subagent::Inbox;
use task_core::{Result, locked};

use crate::memory::{Memory, quote};

#[derive(Clone)]
pub(crate) struct TeammateInbox(Arc<Mutex<Memory>>);

impl TeammateInbox {
    pub(crate) fn new(memory: Memory) -> Self {
        Self(Arc::new(Mutex::new(memory)))
    }

    pub(crate) fn memory(&self) -> MutexGuard<'_, Memory> {
        locked(&self.0)
    }
}

impl Inbox for TeammateInbox {
    fn deliver(&self, save: &mut dyn FnMut(&str) -> Result<()>) -> Result<()> {
        let mut memory = self.memory();
        if memory.collect()? {
            save(&format!(
                "Mail has come. Heed it, reply with send_message if it asks something, and go on.\n{}",
                quote(&memory.unanswered)
            ))?;
            memory.note_answered(None, false)?;
        }
        Ok(())
    }
}
