//! Telling the reader of a failed command what was kept from it.

use std::path::Path;

use sandbox::{HOW_TO_REVEAL, Paths};
use system::{files, text};

use super::sentry::Heard;

/// A library may read a variable that nothing names, and then fails in words like these.
const SIGNS: [&str; 8] = [
    "password",
    "credential",
    "token",
    "authenticat",
    "unauthorized",
    "api key",
    "publickey",
    "401",
];
const MOST_SCRIPTS: usize = 50;
const MAX_SCRIPT_BYTES: u64 = 256 << 10;

/// `said` is the command and the end of its output.
pub(super) fn what_was_withheld(
    said: &str,
    heard: &Heard,
    variables: &[String],
    paths: &Paths,
) -> Option<String> {
    let shown = |path: &Path| match (path.strip_prefix(&paths.root), std::env::home_dir()) {
        (Ok(inside), _) => inside.display().to_string(),
        (_, Some(home)) if path.starts_with(&home) => {
            format!("~/{}", path.strip_prefix(home).unwrap_or(path).display())
        }
        _ => path.display().to_string(),
    };
    let mut names: Vec<String> = heard
        .denied
        .iter()
        .take(5)
        .map(|path| shown(path))
        .collect();
    if !variables.is_empty() {
        let all: String = heard
            .used
            .iter()
            .take(MOST_SCRIPTS)
            .map(|name| paths.locate(&paths.root.join(name)))
            .filter_map(|script| files::read(&script, MAX_SCRIPT_BYTES).ok())
            .map(|bytes| text::lossy(&bytes).into_owned())
            .chain([said.to_owned()])
            .collect();
        names.extend(variables.iter().filter(|name| all.contains(*name)).cloned());
    }
    if names.is_empty() && SIGNS.iter().any(|sign| said.to_lowercase().contains(sign)) {
        names.extend(variables.iter().take(10).cloned());
    }
    (!names.is_empty())
        .then(|| format!("hidden from agents: {}; {HOW_TO_REVEAL}", names.join(", ")))
}
