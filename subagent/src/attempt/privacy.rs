//! Giving an attempt its private view, and keeping that across a pause or a conflict.

use std::path::{Path, PathBuf};

use landing::{Change, Changes, Shelf};
use sandbox::{Moment, Seen, View, Wants, view_obstacle};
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

/// Whether the task's changes may come to wait for a person.
fn may_need_review(session: &Session, task: &Task) -> bool {
    let is_models = task.spec.may_have_agent() || task.progress.meta.added_by.is_some();
    task.progress.meta.proposal.is_some()
        || session
            .settings
            .needs_review(task.spec.needs_review, is_models)
}

pub(super) fn has_view(session: &Session, plan: &Plan, assignment: &Assignment) -> Result<bool> {
    let project = &session.runtime.project;
    let settings = &session.settings;
    if may_need_review(session, &assignment.task) {
        let obstacle = match plan.private_view {
            _ if assignment.task.progress.owner.is_none() => {
                Some("it is on no board; use `task add`".to_owned())
            }
            Some(false) => Some("its `private_view` is false".to_owned()),
            _ => view_obstacle(project, settings).map(|why| why.to_string()),
        };
        return obstacle.map_or(Ok(true), |why| {
            Err(invalid!("its changes cannot be kept for review, since {why}; with `needs_review: false` they land at once"))
        });
    }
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
    let tools = Subsets::of(plan, &assignment.role);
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

pub(super) fn save_for_later(view: &View, folder: &Path, seen: Seen) -> Result<()> {
    let paused = Paused {
        since: view.since,
        seen,
    };
    files::retry_if_disk_full(|| files::replace_json(&folder.join(PAUSED_FILE), &paused))
}

/// A view with the changes that were set aside in `folder`. `None` if its files are lost or no
/// longer fit the project.
pub(super) async fn reopen(session: &Session, spec: &Plan, folder: &Path) -> Result<Option<View>> {
    let Some(Paused { since, seen }) = files::read_json(&folder.join(PAUSED_FILE)) else {
        return Ok(None);
    };
    let (list, kept) = Changes::load(folder)?
        .map(|changes| (changes.list.clone(), changes.kept_files()))
        .unwrap_or_default();
    let view = View::open(
        &session.runtime.project,
        &wants(session, spec, &list),
        since,
    )
    .await?;
    Ok(view.carry_over(&list, &kept, seen).is_ok().then_some(view))
}

/// Takes up the view that a pause cut short, and says whether it could.
pub(super) async fn resume(session: &Session, spec: &Plan) -> Result<bool> {
    let Some(view) = reopen(session, spec, &session.folder).await? else {
        return Ok(false);
    };
    // After a kill from here on, the conversation would speak of files that are gone.
    drop_unlanded(&session.folder)?;
    session.set_view(Some(view));
    Ok(true)
}

/// Makes room for the record of the attempt's next changes.
pub(super) fn drop_unlanded(folder: &Path) -> Result<()> {
    files::remove(&folder.join(PAUSED_FILE))?;
    files::remove_tree(&folder.join(Changes::FOLDER))
}

/// Whether a pause left the attempt's files in a view.
pub(super) fn was_in_view(folder: &Path) -> bool {
    folder.join(PAUSED_FILE).exists()
}

/// Moves what the attempt has recorded so far into a folder of its own, so that the work can begin
/// again.
pub(super) fn start_over(folder: &Path) -> Result<()> {
    let place = next_earlier(folder)?;
    let stays = |name: &String| name.starts_with(EARLIER) || name.starts_with(Shelf::PROPOSAL);
    for name in Vec::from_iter(files::list(folder)?.filter(|name| !stays(name))) {
        files::make_folder(&place)?;
        std::fs::rename(folder.join(&name), place.join(&name)).at("move", &folder.join(&name))?;
    }
    Ok(())
}

/// The folder for what the attempt's present run leaves, if another follows it.
pub(super) fn next_earlier(folder: &Path) -> Result<PathBuf> {
    let count = files::list(folder)?
        .filter(|name| name.starts_with(EARLIER))
        .count();
    Ok(folder.join(format!("{EARLIER}{}", count + 1)))
}
