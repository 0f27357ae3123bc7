//! Which of a project's files a result can rest on, by their names.

use std::path::{Path, PathBuf};

use system::Project;

/// Programs write these by themselves. Landing them would make every two tasks conflict.
const CACHES: [&str; 5] = [
    "__pycache__",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    ".DS_Store",
];
/// Installed packages are thousands of files that are no data.
const INSTALLED: [&str; 3] = ["node_modules", "site-packages", "renv"];

pub fn is_cache(path: &Path) -> bool {
    path.iter()
        .any(|part| CACHES.iter().any(|cache| part == *cache))
}

/// Python reads a module's compiled form, and only looks at the time of its source.
pub fn source_of(cached: &Path) -> Option<PathBuf> {
    let folder = cached
        .parent()
        .filter(|folder| folder.ends_with("__pycache__"))?
        .parent()?;
    Some(folder.join(format!(
        "{}.py",
        cached.file_name()?.to_str()?.split('.').next()?
    )))
    .filter(|it| !is_cache(it))
}

/// Whether a result can rest on this file. The settings and rules are no data, nor is the memory
/// that SQLite shares.
pub fn is_data(path: &Path) -> bool {
    !path
        .iter()
        .any(|part| part == ".git" || INSTALLED.iter().any(|name| part == *name))
        && !is_cache(path)
        && !path.as_os_str().as_encoded_bytes().ends_with(b"-shm")
        && !Project::PROTECTED_FILES
            .iter()
            .any(|name| path == Path::new(name))
}
