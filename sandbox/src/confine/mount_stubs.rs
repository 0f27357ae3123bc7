//! Only an existing path can be mounted read-only, so while confined commands may run, each
//! protected path that is missing is filled with an empty one. The last holder to leave clears them
//! away.

use std::ffi::OsString;
use std::fs;
use std::fs::{File, Metadata};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use landing::git;
use landing::git::Repository;
use system::os::Hold;
use system::{Context, Project, Result, files, invalid, os, text};

/// A stub is an empty file with this time, which no editor would give it.
const STUB_TIME: Duration = Duration::from_secs(1);

fn is_stub(about: &Metadata) -> bool {
    about
        .modified()
        .is_ok_and(|time| time == SystemTime::UNIX_EPOCH + STUB_TIME)
        && (about.is_dir() || about.len() == 0)
}

/// Keeps `git add -A` from taking the stubs, also those that are about to be made. Git passes over
/// empty folders.
fn keep_from_git(project: &Project, are_wanted: bool) {
    if let Some(repository) = Repository::of(project) {
        let is_ours = |name: &&str| {
            are_wanted
                && project
                    .path(name)
                    .symlink_metadata()
                    .map_or(true, |about| about.len() == 0 && about.is_file())
        };
        repository.exclude(
            project,
            &Vec::from_iter(Project::PROTECTED_FILES.into_iter().filter(is_ours)),
        );
    }
}

/// Writes a protected file that is missing, or that only a stub stands for. False if there is a
/// real one.
pub fn write_in_place_of_stub(project: &Project, name: &str, bytes: &[u8]) -> Result<bool> {
    let there = project.path(name).symlink_metadata().ok();
    if there.as_ref().is_some_and(|about| !is_stub(about)) {
        return Ok(false);
    }
    files::replace(&project.path(name), bytes)?;
    if there.is_some() {
        keep_from_git(project, true);
    }
    Ok(true)
}

/// The variables that keep the stubs out of a repository which a command is yet to make. They name
/// the file `list`.
pub fn hide_from_new_repository(project: &Project, list: &Path) -> Result<Vec<(String, OsString)>> {
    let is_stubbed = |name: &&str| {
        project
            .path(name)
            .symlink_metadata()
            .is_ok_and(|about| is_stub(&about))
    };
    let stubs = text::join(
        Project::PROTECTED_FILES
            .into_iter()
            .filter(is_stubbed)
            .map(|name| format!("/{name}\n")),
        "",
    );
    if stubs.is_empty() || Repository::of(project).is_some() {
        return Ok(Vec::new());
    }
    files::write(
        list,
        &[stubs.into_bytes(), git::users_own_ignores()].concat(),
    )?;
    Ok(git::settings(&[("core.excludesFile", list.as_os_str())]))
}

pub(crate) struct MountStubs(Project, Option<File>);

impl MountStubs {
    fn lock_path(project: &Project) -> PathBuf {
        project.runs().join("sandbox.lock")
    }

    pub(crate) fn hold(project: &Project) -> Result<Self> {
        let path = Self::lock_path(project);
        let start = Instant::now();
        let file = files::open_to_append(&path)?;
        while !os::lock(&file, 0, Hold::Shared).at("lock", &path)? {
            if start.elapsed() > Duration::from_secs(30) {
                return Err(invalid!(
                    "a stopped process is holding {}; resume or end it",
                    path.display()
                ));
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        Ok(Self(project.clone(), Some(file)))
    }

    /// Called before each command, since a person may have deleted a file meanwhile.
    pub(crate) fn fill(&self) -> Result<()> {
        keep_from_git(&self.0, true);
        let missing = |name: &'static str| {
            Some(self.0.path(name)).filter(|path| path.symlink_metadata().is_err())
        };
        let old = SystemTime::UNIX_EPOCH + STUB_TIME;
        let folders = Project::PROTECTED_FOLDERS
            .into_iter()
            .filter_map(missing)
            .map(|path| (fs::create_dir(&path), path));
        let plain = Project::PROTECTED_FILES
            .into_iter()
            .filter_map(missing)
            .map(|path| (File::create_new(&path).map(drop), path));
        for (made, path) in folders.chain(plain) {
            match made {
                Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => {}
                made => made
                    .and_then(|()| File::open(&path)?.set_modified(old))
                    .at("create", &path)?,
            }
        }
        Ok(())
    }

    pub(crate) fn clear(project: &Project) {
        let Ok(file) = File::options()
            .read(true)
            .write(true)
            .open(Self::lock_path(project))
        else {
            return;
        };
        if !os::lock(&file, 0, Hold::Exclusive).unwrap_or(false) {
            return;
        }
        for path in Project::protected_names().map(|name| project.path(name)) {
            if let Ok(about) = path.symlink_metadata()
                && is_stub(&about)
            {
                let _ = if about.is_dir() {
                    fs::remove_dir(&path)
                } else {
                    fs::remove_file(&path)
                };
            }
        }
        keep_from_git(project, false);
        let _ = os::lock(&file, 0, Hold::None);
    }
}

impl Drop for MountStubs {
    fn drop(&mut self) {
        if let Some(file) = self.1.take() {
            let _ = os::lock(&file, 0, Hold::None);
        }
        Self::clear(&self.0);
    }
}
