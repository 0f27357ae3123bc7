//! Giving an attempt its private view, and keeping that across a pause or a conflict.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use task_core::changes::{Change, Changes};
use task_core::{Background, Context, Result, Spec, Task, TaskOptions, files, invalid};

use super::bounds::outputs_of;
use crate::protection::{is_private, reaches_outside, view_obstacle};
use crate::session::Session;
use crate::tools::Subsets;
use crate::workspace::{Moment, Seen, View, Wants, lock_landing};

const PAUSED_FILE: &str = "view.json";
/// Starts the name of each folder that holds an earlier run of the same attempt.
const EARLIER: &str = "earlier-";

/// What a paused attempt's view knew. Its files are set aside as a failed attempt's are.
#[derive(Serialize, Deserialize)]
struct Paused {
    since: Moment,
    seen: Seen,
}

/// Whether the attempt works in a view. `role_tools` are those of its teammate or definition.
pub(super) fn has_view(session: &Session, task: &Task, role_tools: Option<&Vec<String>>) -> Result<bool> {
    let (project, settings, options) = (&session.runtime.project, session.runtime.all_settings(), task.options()?);
    if !is_private(&settings, &options) {
        return Ok(false);
    }
    if let Some(why) = view_obstacle(project, &settings) {
        if options.may_change.is_empty() {
            return Ok(false);
        }
        return Err(invalid!("`may_change` needs a private view, and there can be none, since {why}"));
    }
    let is_insisted = options.private_view.is_some() || !options.may_change.is_empty();
    let may_have_agent = task.needs_agent() || task.spec.agent_on_failure;
    let tools = Subsets(task.spec.tools.iter().chain(role_tools).cloned().collect());
    Ok(is_insisted || !may_have_agent || !reaches_outside(project, &settings, &tools))
}

/// `carried` are the changes that the view is to start with.
pub(crate) fn wants(session: &Session, spec: &Spec, options: &TaskOptions, carried: &[Change]) -> Wants {
    let mut written = outputs_of(session, spec, options);
    written.extend(options.may_change.iter().map(PathBuf::from));
    written.extend(carried.iter().filter(|change| change.old.is_some()).map(|change| change.path.clone()));
    Wants { is_copy: session.runtime.all_settings().workspace.copy, written, ..Wants::default() }
}

pub(crate) async fn open(session: &Session, wants: &Wants) -> Result<()> {
    let project = &session.runtime.project;
    let since = Moment::now(project, &lock_landing(project).await?)?;
    session.set_view(Some(View::open(project, wants, since).await?));
    Ok(())
}

pub(super) fn save_for_later(view: &View, folder: &Path, seen: Seen) -> Result<()> {
    let paused = files::to_json(&Paused { since: view.since, seen });
    files::patiently(|| files::replace(&folder.join(PAUSED_FILE), paused.as_bytes()))
}

/// Takes up the view that a pause cut short. False, with no view, if its files are lost or no longer fit the project.
pub(super) async fn resume(session: &Session, spec: &Spec, options: &TaskOptions) -> Result<bool> {
    let path = session.folder.join(PAUSED_FILE);
    let Some(Paused { since, seen }) = files::read_json(&path) else { return Ok(false) };
    let changes = Changes::load(&session.folder)?;
    let (list, kept) = changes.map(|changes| (changes.list.clone(), changes.kept_files())).unwrap_or_default();
    let view = View::open(&session.runtime.project, &wants(session, spec, options, &list), since).await?;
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

/// Moves what the attempt has recorded so far into a folder of its own, so that the work can begin again.
pub(super) fn start_over(folder: &Path) -> Result<()> {
    let background = Background::read(folder);
    let (earlier, names): (Vec<_>, Vec<_>) = files::list(folder)?.partition(|name| name.starts_with(EARLIER));
    let place = folder.join(format!("{EARLIER}{}", earlier.len() + 1));
    for name in names {
        files::make_folder(&place)?;
        std::fs::rename(folder.join(&name), place.join(&name)).at("move", &folder.join(&name))?;
    }
    background.save(folder)
}
