//! Giving an attempt its private view, and keeping that across a pause or a conflict.

use std::path::{Path, PathBuf};

use landing::{Change, Changes};
use sandbox::{Moment, Seen, View, Wants, lock_landing, view_obstacle};
use serde::{Deserialize, Serialize};
use system::{Context, Result, files, invalid};
use task_core::{Assignment, Plan, Task};

use super::bounds::from_root;
use crate::protection::{reaches_outside, wants_view};
use crate::session::Session;
use crate::tools::Subsets;

const PAUSED_FILE: &str = "view.json";
/// Starts the name of each folder that holds an earlier run of the same attempt.
const EARLIER: &str = "earlier-";

/// What a paused attempt's view knew. Its files are set aside as a failed attempt's are.
#[derive(Serialize, Deserialize)]
struct Paused {
    since: Moment,
    seen: Seen,
}

pub(super) fn has_view(session: &Session, plan: &Plan, assignment: &Assignment) -> Result<bool> {
    let project = &session.runtime.project;
    let settings = &session.settings;
    if !wants_view(settings, plan) {
        return Ok(false);
    }
    if let Some(why) = view_obstacle(project, settings) {
        if plan.may_change.is_empty() {
            return Ok(false);
        }
        return Err(invalid!(
            "`may_change` needs a private view, and there can be none, since {why}"
        ));
    }
    let is_insisted = plan.private_view.is_some() || !plan.may_change.is_empty();
    let tools = Subsets(
        plan.tools
            .iter()
            .chain(&assignment.role.tools)
            .cloned()
            .collect(),
    );
    Ok(is_insisted || !plan.may_have_agent() || !reaches_outside(project, settings, &tools))
}

/// Why the task's commands are not traced, if they are not. Tracing keeps a program from gaining
/// rights, so a task that works in place can do without.
pub(super) fn why_untraced(session: &Session, task: &Task, has_view: bool) -> Option<&'static str> {
    if !session.settings.launcher.is_empty() {
        Some("its commands ran behind a `launcher`")
    } else if !has_view && !session.settings.workspace.trace {
        Some("`trace` is off")
    } else if !has_view && task.names_sudo(&session.runtime.project) {
        Some("a command that uses `sudo` cannot be traced")
    } else {
        sandbox::tracing_obstacle()
    }
}

/// `carried` are the changes that the view is to start with.
pub(crate) fn wants(session: &Session, plan: &Plan, carried: &[Change]) -> Wants {
    let mut written = from_root(session, plan.files_to_write());
    written.extend(plan.may_change.iter().map(PathBuf::from));
    written.extend(
        carried
            .iter()
            .filter(|change| change.old.is_some())
            .map(|change| change.path.clone()),
    );
    Wants {
        is_copy: session.settings.workspace.copy,
        written,
        ..Wants::default()
    }
}

pub(crate) async fn open(session: &Session, wants: &Wants) -> Result<()> {
    let project = &session.runtime.project;
    let since = Moment::now(project, &lock_landing(project).await?)?;
    session.set_view(Some(View::open(project, wants, since).await?));
    Ok(())
}

pub(super) fn save_for_later(view: &View, folder: &Path, seen: Seen) -> Result<()> {
    let paused = files::to_json(&Paused {
        since: view.since,
        seen,
    });
    files::retry_if_disk_full(|| files::replace(&folder.join(PAUSED_FILE), paused.as_bytes()))
}

/// Takes up the view that a pause cut short. False, with no view, if its files are lost or no
/// longer fit the project.
pub(super) async fn resume(session: &Session, spec: &Plan) -> Result<bool> {
    let path = session.folder.join(PAUSED_FILE);
    let Some(Paused { since, seen }) = files::read_json(&path) else {
        return Ok(false);
    };
    let changes = Changes::load(&session.folder)?;
    let (list, kept) = changes
        .map(|changes| (changes.list.clone(), changes.kept_files()))
        .unwrap_or_default();
    let view = View::open(
        &session.runtime.project,
        &wants(session, spec, &list),
        since,
    )
    .await?;
    if view.carry_over(&list, &kept, seen).is_err() {
        return Ok(false);
    }
    // After a kill from here on, the conversation would speak of files that are gone.
    std::fs::remove_file(&path).at("remove", &path)?;
    files::remove_tree(&session.folder.join(Changes::FOLDER))?;
    session.set_view(Some(view));
    Ok(true)
}

/// Whether a pause left the attempt's files in a view.
pub(super) fn was_in_view(folder: &Path) -> bool {
    folder.join(PAUSED_FILE).exists()
}

/// Moves what the attempt has recorded so far into a folder of its own, so that the work can begin
/// again.
pub(super) fn start_over(folder: &Path) -> Result<()> {
    let (earlier, names): (Vec<_>, Vec<_>) =
        files::list(folder)?.partition(|name| name.starts_with(EARLIER));
    let place = folder.join(format!("{EARLIER}{}", earlier.len() + 1));
    for name in names {
        files::make_folder(&place)?;
        std::fs::rename(folder.join(&name), place.join(&name)).at("move", &folder.join(&name))?;
    }
    Ok(())
}
