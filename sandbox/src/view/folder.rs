//! The folder of one view. Its name is the number of a byte that its owner holds locked, so a dead
//! owner's is known.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use landing::Landing;
use system::os::Hold;
use system::{Context, Project, Result, files, os};
use task_core::settings::Settings;

use crate::confine::{MountStubs, Paths};

pub(super) struct ViewFolder {
    path: PathBuf,
    _lock: File,
}

pub(super) fn lock_path(project: &Project) -> PathBuf {
    project.runs().join("views.lock")
}

impl ViewFolder {
    pub(super) fn make(project: &Project) -> Result<Self> {
        let lock = files::open_to_append(&lock_path(project))?;
        loop {
            let number = fastrand::u32(..);
            let path = project.path(Paths::VIEWS).join(number.to_string());
            if os::lock(&lock, number, Hold::Exclusive).at("lock", &lock_path(project))?
                && !path.exists()
            {
                files::retry_if_disk_full(|| files::make_folder(&path))?;
                return Ok(Self { path, _lock: lock });
            }
        }
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for ViewFolder {
    fn drop(&mut self) {
        // The overlay leaves a folder that nobody may enter.
        let _ = files::remove_tree(&self.path);
    }
}

/// The folders of views whose owners were killed.
pub fn abandoned_views(project: &Project) -> Vec<PathBuf> {
    let views = project.path(Paths::VIEWS);
    let mut names: Vec<String> = files::list(&views).into_iter().flatten().collect();
    if names.is_empty() {
        return Vec::new();
    }
    let Ok(lock) = files::open_to_append(&lock_path(project)) else {
        return Vec::new();
    };
    names.retain(|name| {
        name.parse()
            .is_ok_and(|number| os::lock(&lock, number, Hold::Shared).unwrap_or(false))
    });
    names
        .iter()
        .map(|name| views.join(name))
        .filter(|path| path.exists())
        .collect()
}

/// Clears up after a dead worker. Whatever fails here is left to the next holder of the lock, or to
/// `clean`.
pub fn tidy(project: &Project) {
    let _ = Landing::mend(project);
    MountStubs::clear(project);
    for view in abandoned_views(project) {
        let _ = files::remove_tree(&view);
    }
}

/// Why no task can have a view, if none can.
pub fn view_obstacle(project: &Project, settings: &Settings) -> Option<String> {
    let disk = |path: &Path| path.metadata().ok().map(|about| about.dev());
    if !settings.launcher.is_empty() {
        Some("a `launcher` may run commands on another machine".to_owned())
    } else if project.is_seen_in_view() {
        Some("this command is itself running in one".to_owned())
    } else if disk(&project.runs()).is_some_and(|own| Some(own) != disk(project.root())) {
        Some(".runs is on another disk than the project".to_owned())
    } else {
        None
    }
}
