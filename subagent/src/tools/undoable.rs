//! A conversation has no attempt whose end could land its work. So each of its calls that can
//! change files has a view of its own, which lands at once and can be undone like a task's.

use std::path::PathBuf;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use landing::{Finished, Refusal};
use model::ToolSpec;
use sandbox::{Review, Terms, View, Wants, lock_landing, view_obstacle};
use serde_json::Value;
use system::{Result, files, invalid, text};
use task_core::Outcome;

use super::{Tool, Toolbox};
use crate::session::Session;

const TOOLS: [&str; 3] = ["bash", "write_file", "edit_file"];
const IN_PLACE: &str =
    "the user can set `private = false` under `[workspace]` to work in the project itself";

struct Undoable {
    tool: Box<dyn Tool>,
    session: Arc<Session>,
}

/// Drops the view with all its changes, also when the call is cancelled.
struct InView<'a>(&'a Session);

impl Drop for InView<'_> {
    fn drop(&mut self) {
        self.0.set_view(None);
    }
}

impl Toolbox {
    /// Each call's record is a folder in the session's [`Self::CALLS`].
    pub fn make_undoable(&mut self, session: &Arc<Session>) {
        self.wrap(|tool| {
            if TOOLS.contains(&tool.spec().name.as_str()) {
                Box::new(Undoable {
                    tool,
                    session: session.clone(),
                })
            } else {
                tool
            }
        });
    }

    pub const CALLS: &str = "calls";
}

impl Undoable {
    /// As in a plain shell, what a failed command wrote stays.
    async fn land(&self, view: &View) -> Result<()> {
        let session = &self.session;
        let project = &self.session.runtime.project;
        let entries = view.entries()?;
        let seen = view.seen();
        if entries.is_empty() {
            return Ok(());
        }
        let rights = session.rights()?;
        if let Some(change) = rights
            .refused_among(view.files(), &view.changes(&entries)?)
            .first()
        {
            return Err(invalid!("{} is protected", change.path.display()));
        }
        view.sync(&entries)?;
        let landing = lock_landing(project).await?;
        let review = Review::of(
            view,
            &entries,
            &seen,
            &Terms {
                outputs: &[],
                log: &[],
                tables: &[],
                may_merge: false,
            },
        )?;
        if let Some(path) = review.clashes.iter().chain(&review.in_use).next() {
            return Err(invalid!(
                "{} was changed or in use meanwhile",
                path.display()
            ));
        }
        if !review.obstacles.is_empty() {
            return Err(invalid!("{}; {IN_PLACE}", review.obstacles.join("; ")));
        }
        let list = review.into_changes(view, &entries, &seen)?;
        if list.is_empty() {
            return Ok(());
        }
        let folder = session
            .folder
            .join(Toolbox::CALLS)
            .join(files::unique_name());
        session.note_landing(view, &list, &folder)?;
        let mut changes = view.record(&folder, list);
        let landed = landing.land(
            &mut changes,
            view.files(),
            Finished::new(Outcome::default(), None),
        )?;
        drop(landing);
        changes.shrink(project);
        landed.map(drop).map_err(|refusal| match refusal {
            Refusal::Edited(name) => invalid!("{name} was edited meanwhile"),
            Refusal::Error(why) => invalid!("{why}"),
        })
    }

    async fn call_in_view(&self, input: &Value, max_bytes: usize) -> Result<String> {
        let session = &self.session;
        let project = &self.session.runtime.project;
        let settings = session.runtime.settings();
        if !settings.workspace.private || view_obstacle(project, &settings).is_some() {
            return self.tool.call(input, max_bytes).await;
        }
        let written = Vec::from_iter(input["path"].as_str().map(PathBuf::from));
        let wants = Wants {
            is_copy: settings.workspace.copy,
            written,
            ..Wants::default()
        };
        session.open_view(&wants).await?;
        let _in_view = InView(session);
        let answer = self.tool.call(input, max_bytes).await;
        let Some(view) = session.view() else {
            return answer;
        };
        let obstacles = view.seen().obstacles;
        let note = match self.land(&view).await {
            Err(error) => format!("None of its changes was kept, since {error}"),
            Ok(()) if obstacles.is_empty() => return answer,
            Ok(()) => format!(
                "It ran in a private view, and {}; {IN_PLACE}",
                text::join(obstacles, "; ")
            ),
        };
        Err(invalid!(
            "{}\n[{note}]",
            answer.unwrap_or_else(|error| error.to_string())
        ))
    }
}

impl Tool for Undoable {
    fn spec(&self) -> ToolSpec {
        self.tool.spec()
    }

    fn call<'a>(&'a self, input: &'a Value, max_bytes: usize) -> BoxFuture<'a, Result<String>> {
        Box::pin(self.call_in_view(input, max_bytes))
    }
}
