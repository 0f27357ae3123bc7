//! What the files in a `.git` folder are for. Paths are from the project's root.

use std::path::Path;

use system::{Result, files};

use super::program::Git;

/// The `.git` that this path is or lies in.
pub fn folder_of(path: &Path) -> Option<&Path> {
    path.ancestors()
        .filter(|folder| folder.ends_with(".git"))
        .last()
}

/// The path inside its `.git`. A submodule's or a worktree's own files lie further down in the
/// same.
fn inside(path: &Path) -> Option<&Path> {
    path.strip_prefix(folder_of(path)?).ok()
}

fn lies_in(path: &Path, folder: &str) -> bool {
    inside(path).is_some_and(|inside| {
        inside
            .iter()
            .find(|part| *part == folder || *part == "refs")
            == Some(folder.as_ref())
    })
}

fn is_named(path: &Path, names: &[&str]) -> bool {
    inside(path).is_some()
        && !lies_in(path, "refs")
        && names.iter().any(|name| path.ends_with(name))
}

/// An object's name stands for its content, so two of one name are the same.
pub fn is_object(path: &Path) -> bool {
    lies_in(path, "objects") && !path.parent().is_some_and(|folder| folder.ends_with("info"))
}

pub fn is_index(path: &Path) -> bool {
    is_named(path, &["index"])
}

/// Whether git runs what this file says, or takes its settings from where it says.
pub fn may_run_programs(path: &Path) -> bool {
    lies_in(path, "hooks") || is_named(path, &["config", "config.worktree", "commondir"])
}

/// Whether a person would not think of this as a change: it is git's own, and is no branch, tag,
/// stash or setting.
pub fn is_bookkeeping(path: &Path) -> bool {
    let is_reference = lies_in(path, "refs") || is_named(path, &["HEAD", "packed-refs"]);
    let is_sample = path.extension().is_some_and(|ending| ending == "sample");
    let is_telling =
        (is_reference && !lies_in(path, "logs")) || (may_run_programs(path) && !is_sample);
    inside(path).is_some_and(|inside| !inside.as_os_str().is_empty()) && !is_telling
}

/// A digest of what an index stages, without the times that git refreshes in it. `place` is where
/// it belongs.
pub fn staged_digest(index: &Path, place: &Path) -> Option<String> {
    let folder = [place, index]
        .into_iter()
        .filter_map(Path::parent)
        .find(|folder| folder.join("HEAD").is_file())?;
    let git = Git::in_folder(Path::new("/"))
        .with("GIT_DIR", folder)
        .with("GIT_WORK_TREE", "/")
        .with("GIT_INDEX_FILE", index);
    git.run(&["ls-files", "--stage", "-v", "-z"])
        .ok()
        .map(files::digest)
}

/// Notes the present inodes and times of the unchanged files, in the index of the repository whose
/// `.git` this is.
pub fn refresh_index(folder: &Path) -> Result<()> {
    let top = folder.parent().unwrap_or(folder);
    let git = Git::in_folder(top)
        .with("GIT_DIR", folder)
        .with("GIT_WORK_TREE", top);
    git.ask(
        &[
            "update-index",
            "-q",
            "--ignore-submodules",
            "--unmerged",
            "--refresh",
        ],
        &[],
    )
    .map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_references_and_settings_are_told() {
        let told = [
            ".git/HEAD",
            ".git/refs/heads/objects/x",
            ".git/refs/heads/index",
            "a/.git/config",
            "lib/.git",
            "index",
        ];
        let untold = [
            ".git/index",
            ".git/logs/HEAD",
            ".git/logs/refs/stash",
            ".git/modules/a/objects/ab/c",
            ".git/hooks/a.sample",
        ];
        assert_eq!(told.map(|path| is_bookkeeping(path.as_ref())), [false; 6]);
        assert_eq!(untold.map(|path| is_bookkeeping(path.as_ref())), [true; 5]);
        assert_eq!(
            told.map(|path| is_object(path.as_ref()) || is_index(path.as_ref())),
            [false; 6]
        );
    }
}
