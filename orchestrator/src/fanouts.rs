//! The folder of each fan-out, which holds its private board, its source and its lock.

use std::path::{Path, PathBuf};

use board_core::Board;
use system::{Lock, Project, Result, files, invalid, text};

pub fn folder(project: &Project, id: &str) -> PathBuf {
    project.runs().join("fanout").join(id)
}

pub fn board(project: &Project, id: &str) -> Result<Board> {
    Board::open_private(project, &folder(project, id))
}

/// Their ids, from the one that was last started or resumed.
pub fn ids(project: &Project) -> Result<Vec<String>> {
    let mut ids: Vec<String> = files::list(&folder(project, ""))?.collect();
    let started = |id: &String| {
        files::read_json(&folder(project, id).join("started.json")).unwrap_or_else(|| id.clone())
    };
    ids.sort_by_cached_key(|id| std::cmp::Reverse(started(id)));
    Ok(ids)
}

/// The file that its tasks came from, or for stdin a digest.
pub fn source(folder: &Path) -> Option<String> {
    files::read_json(&folder.join("source.json"))
}

/// Marks the fan-out as running, for as long as the lock lives.
pub fn begin(project: &Project, id: &str, source: &str) -> Result<Lock> {
    let folder = folder(project, id);
    let busy = || invalid!("the fan-out {id} is still running; wait for it, or stop it first");
    let running = Lock::try_take(&folder.join("lock"))?.ok_or_else(busy)?;
    files::replace_json(&folder.join("source.json"), &source)?;
    files::replace_json(&folder.join("started.json"), &files::unique_name())?;
    Ok(running)
}

/// No teammate works a fan-out's board, so its pending tasks wait until it is resumed.
pub fn advice_if_idle(board: &Board) -> Option<String> {
    let folder = board
        .folder()
        .parent()
        .filter(|folder| !Lock::is_held(&folder.join("lock")))?;
    let file = source(folder).filter(|file| board.project().path(file).is_file());
    let file = file
        .map(|file| format!(" {}", text::shell_word(&file)))
        .unwrap_or_default();
    Some(format!(
        "this fan-out is not running; `orchestrator fanout{file} --resume` runs what is pending"
    ))
}
