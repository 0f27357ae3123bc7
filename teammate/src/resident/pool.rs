//! What a teammate has under way: its tasks, and at most one reply to mail. Each takes a seat, and
//! goes on by itself whatever the teammate's loop is waiting for.

use std::sync::Arc;

use system::{Result, note, os};
use task_core::{Outcome, Pause};
use tokio::task::{Id, JoinError, JoinSet};

use crate::resident::job::Job;
use crate::resident::reply_observer::ReplyObserver;

/// The files that a process holds open for anything but its jobs.
const FILES_BESIDES: u64 = 100;
/// A claim, slots, a log, a transcript, pipes, a sandbox and a connection.
const FILES_EACH: u64 = 12;

/// How many jobs can run at once: as many as asked, unless even the hard limit on open files is too
/// low.
pub fn width_within_file_limit(jobs: u16, files_each: u64) -> usize {
    let limit = os::raise_file_limit(u64::from(jobs) * files_each + FILES_BESIDES);
    let width = (limit.saturating_sub(FILES_BESIDES) / files_each).clamp(1, jobs.into());
    if width < jobs.into() {
        note!(
            "running {width} at once, since only {limit} files may be open; `ulimit -n` raises \
             that"
        );
    }
    width as usize
}

#[expect(clippy::large_enum_variant, reason = "nearly all are tasks")]
pub(crate) enum Ended {
    Task(Job, Outcome),
    /// With the pause that it met, if it did.
    Reply(Result<Option<Pause>>),
}

pub(crate) struct Pool {
    width: usize,
    running: JoinSet<Ended>,
    /// The one piece of work that is finding out whether a pause has passed.
    trial: Option<Id>,
    /// For work that began in a pause. A reply to any other may have been on its way already, and
    /// shows nothing.
    in_pause: Arc<ReplyObserver>,
    otherwise: Arc<ReplyObserver>,
}

/// What the model's replies have shown.
pub(crate) enum Heard {
    Nothing,
    Reply,
    ReplyInPause,
}

impl Pool {
    pub(crate) fn new(jobs: u16) -> Self {
        Self {
            width: width_within_file_limit(jobs, FILES_EACH),
            running: JoinSet::new(),
            trial: None,
            in_pause: Arc::default(),
            otherwise: Arc::default(),
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.running.is_empty()
    }

    pub(crate) fn is_wide(&self) -> bool {
        self.width > 1
    }

    pub(crate) fn has_room(&self) -> bool {
        self.running.len() < self.width
    }

    pub(crate) fn has_trial(&self) -> bool {
        self.trial.is_some()
    }

    pub(crate) fn start<F>(
        &mut self,
        is_paused: bool,
        needs_model: bool,
        work: impl FnOnce(Arc<ReplyObserver>) -> F,
    ) where
        F: Future<Output = Ended> + 'static,
    {
        let replies = if is_paused {
            &self.in_pause
        } else {
            &self.otherwise
        };
        let id = self.running.spawn_local(work(replies.clone())).id();
        if is_paused && needs_model {
            self.trial = Some(id);
        }
    }

    /// Since this was last asked.
    pub(crate) fn heard(&mut self) -> Heard {
        match (self.in_pause.take_reply(), self.otherwise.take_reply()) {
            (true, _) => {
                self.trial = None;
                Heard::ReplyInPause
            }
            (_, true) => Heard::Reply,
            _ => Heard::Nothing,
        }
    }

    /// Waits for some work to end. `None` if there is none.
    pub(crate) async fn next(&mut self) -> Option<Ended> {
        let joined = self.running.join_next_with_id().await?;
        Some(self.free(joined))
    }

    pub(crate) fn next_ended(&mut self) -> Option<Ended> {
        let joined = self.running.try_join_next_with_id()?;
        Some(self.free(joined))
    }

    fn free(&mut self, joined: Result<(Id, Ended), JoinError>) -> Ended {
        // Nothing here is ever aborted.
        let (id, ended) =
            joined.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
        self.trial.take_if(|trial| *trial == id);
        ended
    }
}
