//! The gate on which files an attempt changes: its task's `may_change`, and what no model may
//! write.
//!
//! A sandbox cannot protect a path that does not exist yet, and Landlock nothing inside the
//! project. In a view, such a change is refused here before it can land.

use std::path::{Path, PathBuf};

use landing::{Change, Changes, git};
use memchr::memmem;
use system::path::{covers, normalised};
use system::{Result, locked};
use task_core::Plan;
use task_core::secrets::MASK;
use task_core::settings::SandboxMode;

use super::verdict::Shortfall;
use crate::session::Session;

pub(super) struct Bounds<'a> {
    session: &'a Session,
    may_change: &'a [String],
    /// From the project's root.
    pub outputs: Vec<PathBuf>,
}

/// The paths from the project's root that these names stand for, as they are and behind any links.
pub(crate) fn from_root<'a>(
    session: &Session,
    names: impl IntoIterator<Item = &'a String>,
) -> Vec<PathBuf> {
    let paths = session.paths();
    names
        .into_iter()
        .map(|name| paths.root.join(normalised(name)))
        .flat_map(|path| paths.resolve(&path).into_iter().chain([path]))
        .filter_map(|path| Some(path.strip_prefix(&paths.root).ok()?.to_owned()))
        .collect()
}

impl<'a> Bounds<'a> {
    pub(super) fn new(session: &'a Session, plan: &'a Plan) -> Self {
        let outputs = if session.view().is_some() {
            from_root(session, plan.files_to_write())
        } else {
            Vec::new()
        };
        Self {
            session,
            may_change: &plan.may_change,
            outputs,
        }
    }

    pub(super) fn shortfalls(&self) -> Result<Vec<Shortfall>> {
        let Some(view) = self.session.view() else {
            return Ok(Vec::new());
        };
        let authorship = locked(&self.session.authorship);
        let sandbox = &self.session.settings.sandbox;
        let is_confined = (authorship.has_model_worked || sandbox.confine_run)
            && sandbox.mode != SandboxMode::Off;
        if !is_confined && self.may_change.is_empty() && !authorship.has_model_worked {
            return Ok(Vec::new());
        }
        let mut changes = view.changes(&view.entries()?)?;
        changes.retain(|change| !change.is_touch && !change.is_of_folder());
        let mut shortfalls = Vec::new();
        if !self.may_change.is_empty() {
            let allowed = || {
                self.may_change
                    .iter()
                    .map(Path::new)
                    .chain(self.outputs.iter().map(PathBuf::as_path))
            };
            let is_allowed =
                |path: &Path| git::is_bookkeeping(path) || allowed().any(|name| covers(name, path));
            let outside = changes.iter().filter(|change| !is_allowed(&change.path));
            let names = Vec::from_iter(outside.map(|change| change.path.display().to_string()));
            shortfalls.extend(
                (!names.is_empty()).then(|| Shortfall::NotAllowed(names, self.may_change.to_vec())),
            );
        }
        let masks = |path: PathBuf| {
            Changes::read_text(&path).map(|text| memmem::find_iter(&text, MASK).count())
        };
        let has_lost_secret = |change: &&Change| {
            let before = masks(self.session.runtime.project.path(&change.path));
            authorship.is_models(change)
                && before.is_some()
                && masks(view.files().join(&change.path)) > before
        };
        if let Some(change) = changes.iter().find(has_lost_secret) {
            shortfalls.push(Shortfall::Masked(change.path.display().to_string()));
        }
        if is_confined && !changes.is_empty() {
            let refused = self.session.rights()?.refused_among(view.files(), &changes);
            let refused = refused
                .into_iter()
                .filter(|change| sandbox.confine_run || authorship.is_models(change));
            let names = Vec::from_iter(refused.map(|change| change.path.display().to_string()));
            shortfalls.extend((!names.is_empty()).then_some(Shortfall::Protected(names)));
        }
        Ok(shortfalls)
    }
}
