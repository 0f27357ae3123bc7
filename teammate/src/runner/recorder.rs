//! Syncing outcomes in the background. In a run of quick tasks the disk would set the pace, and
//! this lets the kernel group the syncs. A task stays held, and `in_progress`, until its own sync
//! is through.

use std::collections::VecDeque;
use std::pin::Pin;

use board_core::Claim;
use futures_util::FutureExt;
use futures_util::future::{MaybeDone, maybe_done};
use task_core::{Outcome, Task};
use tokio::task::JoinHandle;

const MOST_SYNCS: usize = 8;

pub(crate) enum Synced {
    Through(Task, Outcome),
    /// The disk failed. The claim still holds, and can be finished again.
    Failed(Claim, Outcome),
}

type Sync = MaybeDone<JoinHandle<Synced>>;

/// What a sync came to, if it has ended.
fn peek(sync: &mut Sync) -> Option<&Synced> {
    (&mut *sync).now_or_never()?;
    Pin::new(sync).output_mut()?.as_ref().ok()
}

fn take(mut sync: Sync) -> Option<Synced> {
    // Nothing here is ever aborted.
    Some(
        Pin::new(&mut sync)
            .take_output()?
            .unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic())),
    )
}

#[derive(Default)]
pub(crate) struct Recorder {
    /// Oldest first.
    syncs: VecDeque<Sync>,
}

impl Recorder {
    /// Finishes a claim in the background. Returns how many syncs may be left when the next task
    /// starts.
    pub(crate) fn start(&mut self, mut claim: Claim, outcome: Outcome) -> usize {
        self.syncs
            .push_back(maybe_done(tokio::task::spawn_blocking(
                move || match claim.finish(&outcome) {
                    Ok(()) => Synced::Through(claim.task().clone(), outcome),
                    Err(_) => Synced::Failed(claim, outcome),
                },
            )));
        let has_failed = self
            .syncs
            .iter_mut()
            .any(|sync| matches!(peek(sync), Some(Synced::Failed(..))));
        if has_failed { 0 } else { MOST_SYNCS - 1 }
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.syncs.is_empty()
    }

    /// Waits for the oldest sync, unless no more than `most` are left.
    pub(crate) async fn next(&mut self, most: usize) -> Option<Synced> {
        if self.syncs.len() <= most {
            return None;
        }
        self.syncs.front_mut()?.await;
        take(self.syncs.pop_front()?)
    }

    /// The oldest sync, if it is through.
    pub(crate) fn next_through(&mut self) -> Option<Synced> {
        take(
            self.syncs
                .pop_front_if(|sync| matches!(peek(sync), Some(Synced::Through(..))))?,
        )
    }
}
