//! Databases, whose files make sense only together, and only under their own locks.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use landing::FileState;
use system::os;
use system::os::Openers;

const SQLITE: &[u8; 16] = b"SQLite format 3\0";
const LOG: &str = "-wal";
const COMPANIONS: [&str; 3] = [LOG, "-shm", "-journal"];

fn without<'a>(path: &'a Path, ending: &str) -> Option<&'a Path> {
    Some(
        OsStr::from_bytes(
            path.as_os_str()
                .as_bytes()
                .strip_suffix(ending.as_bytes())?,
        )
        .as_ref(),
    )
}

/// The database whose write-ahead log this would be.
pub(super) fn of_log(path: &Path) -> Option<&Path> {
    without(path, LOG)
}

/// Its log, its shared memory and its journal.
pub(super) fn companions(database: &Path) -> [PathBuf; 3] {
    COMPANIONS.map(|ending| {
        OsStr::from_bytes(&[database.as_os_str().as_bytes(), ending.as_bytes()].concat()).into()
    })
}

/// Whether this is a log that has gained a transaction since it was `found`.
pub(super) fn is_filled_log(path: &Path, now: Option<FileState>, found: Option<FileState>) -> bool {
    of_log(path).is_some()
        && now.is_some_and(|now| now.bytes > 0 && found.is_none_or(|found| !now.looks_like(&found)))
}

/// The file that another program is using in a way that no change to the real file at `path` may
/// come between.
pub(super) fn in_use(path: &Path) -> Option<&Path> {
    let open = |path: &Path| {
        FileState::of(path)
            .filter(FileState::is_file)
            .and_then(|_| File::open(path).ok())
    };
    let is_open_database = |path: &&Path| {
        let Some(mut file) = open(path) else {
            return false;
        };
        let mut start = [0; SQLITE.len()];
        let is_sqlite = file.read_exact(&mut start).is_ok() && start == *SQLITE;
        is_sqlite && (os::openers(&file) == Openers::Writers || os::is_locked_elsewhere(&file))
    };
    let mut databases = COMPANIONS
        .iter()
        .filter_map(|ending| without(path, ending))
        .chain([path]);
    databases.find(is_open_database).or(open(path)
        .is_some_and(|file| os::is_locked_elsewhere(&file))
        .then_some(path))
}
