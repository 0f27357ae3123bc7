//! Keeping work that has passed, for a review or for its agent to go on with, and landing what a person
//! has accepted.

use std::path::Path;

use landing::{Change, Shelf, git};
use sandbox::{View, is_cache};
use system::{Result, fault, files, locked};
use task_core::{Outcome, Plan, Usage};

use super::{Work, privacy};
use crate::session::Session;

impl Work<'_> {
    /// Whether these changes must wait for a person.
    pub(super) fn is_for_review(&self, outcome: &Outcome, changes: &[Change]) -> bool {
        let meta = &self.task.progress.meta;
        let is_models = self.is_by_agent(outcome) || meta.added_by.is_some();
        let counts = |change: &Change| {
            !change.is_touch
                && !change.is_of_folder()
                && !is_cache(&change.path)
                && !git::is_bookkeeping(&change.path)
        };
        let is_wanted = meta.proposal.is_some()
            || self
                .session
                .runtime
                .settings()
                .needs_review(self.spec.needs_review, is_models);
        // A lone subagent that began before review was switched on has no board to wait on.
        is_wanted
            && !self.task.is_accepted()
            && self.task.progress.owner.is_some()
            && changes.iter().any(counts)
    }

    /// Moves the view's changes into `folder`, with all that is needed to land them or go on.
    pub(super) fn shelve(&self, view: &View, outcome: &Outcome, folder: &Path) -> Result<Shelf> {
        let shelf = Shelf {
            outcome: self.session.runtime.keys.masked_outcome(outcome.clone()),
            has_model_worked: locked(&self.session.authorship).has_model_worked,
            is_only_edits: self.is_only_edits(outcome, &view.changes(&view.entries()?)?),
            answers: self.task.progress.meta.answers.len(),
        };
        files::retry_if_disk_full(|| files::make_folder(folder))?;
        let seen = view.set_aside(folder, true)?;
        privacy::save_for_later(view, folder, seen)?;
        self.start.save(self.session, folder)?;
        fault::point("review", "drafted");
        shelf.save(folder)?;
        fault::point("review", "shelved");
        Ok(shelf)
    }

    pub(super) fn propose(&self, view: &View, outcome: &Outcome) -> Result<Outcome> {
        let folder = Shelf::next_proposal(&self.session.folder)?;
        self.shelve(view, outcome, &folder)?
            .proposed(&self.session.runtime.project, &folder)
    }
}

/// Gives the session a view with the accepted changes, and returns the outcome that they come with.
/// `None` if they no longer fit the project.
pub(super) async fn take_accepted(
    session: &Session,
    spec: &Plan,
    folder: &Path,
) -> Result<Option<Outcome>> {
    let shelf = Shelf::load(folder)?;
    privacy::drop_unlanded(&session.folder)?;
    session.resume()?;
    locked(&session.authorship).has_model_worked = shelf.has_model_worked;
    let Some(view) = privacy::reopen(session, spec, folder).await? else {
        return Ok(None);
    };
    session.set_view(Some(view));
    fault::point("review", "reopened");
    // What it spent was counted when it was handed in.
    Ok(Some(Outcome {
        usage: Usage::default(),
        ..shelf.outcome
    }))
}
