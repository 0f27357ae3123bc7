//! Paths as people write them in a task.

use std::path::{Component, Path, PathBuf};

use crate::files;
use crate::glob::Glob;

/// The one spelling of a path: with the home folder written out, and no `.` or `..` that can be
/// left out.
pub fn normalised(path: &str) -> String {
    let mut key = PathBuf::new();
    for part in files::expand_home(path).components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if key.file_name().is_some() => drop(key.pop()),
            part => key.push(part),
        }
    }
    key.to_string_lossy().into_owned()
}

/// The start of a path, up to its first part that is a glob.
pub fn fixed_part(name: &Path) -> PathBuf {
    name.iter()
        .take_while(|part| !Glob::is_pattern(&part.to_string_lossy()))
        .collect()
}

/// Whether `path` would be among the files that `name` stands for, once it is there.
pub fn covers(name: &Path, path: &Path) -> bool {
    let mut parts = name.iter();
    let Some(wanted) = parts.next().map(|part| part.to_string_lossy()) else {
        return true;
    };
    let mut rest = path.iter();
    let Some(first) = rest.next().map(|part| part.to_string_lossy()) else {
        return false;
    };
    if wanted == "**" {
        return covers(parts.as_path(), path) || covers(name, rest.as_path());
    }
    let matches = wanted == first
        || (Glob::is_pattern(&wanted) && Glob::new(&wanted).is_ok_and(|glob| glob.matches(&first)));
    matches && covers(parts.as_path(), rest.as_path())
}
