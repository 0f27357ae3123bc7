//! Reading and changing what an index holds.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use system::Result;

use super::program::Git;

/// A file as an index or a commit has it.
#[derive(Clone, PartialEq)]
pub(super) struct Entry {
    pub mode: String,
    pub object: String,
    /// False if git has been told to pass over the file, as by `--skip-worktree`.
    pub is_followed: bool,
    pub is_in_conflict: bool,
}

/// By each one's path from the top of the repository.
pub(super) type Entries = HashMap<PathBuf, Entry>;
/// `None` removes the path.
pub(super) type Updates<'a> = Vec<(&'a Path, Option<Entry>)>;

pub(super) fn listing<'a>(paths: impl IntoIterator<Item = &'a Path>) -> Vec<u8> {
    paths
        .into_iter()
        .flat_map(|path| [path.as_os_str().as_bytes(), b"\0"].concat())
        .collect()
}

pub(super) fn entries(git: &Git) -> Result<Entries> {
    let entry = |line: &[u8]| {
        let (facts, path) = line.split_at(line.iter().position(|byte| *byte == b'\t')?);
        let [tag, mode, object, stage] = Vec::from_iter(str::from_utf8(facts).ok()?.split(' '))
            .try_into()
            .ok()?;
        let entry = Entry {
            mode: mode.to_owned(),
            object: object.to_owned(),
            is_followed: tag == "H",
            is_in_conflict: stage != "0",
        };
        Some((OsStr::from_bytes(&path[1..]).into(), entry))
    };
    Ok(git
        .run(&["ls-files", "--stage", "-v", "-z"])?
        .split(|byte| *byte == 0)
        .filter_map(entry)
        .collect())
}

pub(super) fn update(git: &Git, updates: &Updates, any_object: &str) -> Result<()> {
    let line = |(path, entry): &(&Path, Option<Entry>)| {
        let (mode, object) = entry
            .as_ref()
            .map_or(("0", any_object), |entry| (&entry.mode, &entry.object));
        [format!("{mode} {object}\t").into_bytes(), listing([*path])].concat()
    };
    git.feed(
        &["update-index", "-z", "--index-info"],
        &updates.iter().flat_map(line).collect::<Vec<_>>(),
    )
    .map(drop)
}
