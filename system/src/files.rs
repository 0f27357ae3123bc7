//! Whole-file reads and writes that name the path when they fail, and make folders on first write.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fs::{File, OpenOptions};
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant, SystemTime};
use std::{fs, io};

use base16ct::lower::encode_string as hex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use crate::error::{Context, Result};
use crate::mutex::locked;
use crate::{invalid, text};

/// Settings, rules and identities: far above real use.
const MAX_TEXT_BYTES: u64 = 1 << 20;

/// How long work waits for room on the disk.
pub const FULL_DISK_PATIENCE: Duration = Duration::from_secs(20);

/// Opens a file that `options` may create, making its folder if that is what is missing.
pub fn open(path: &Path, options: &OpenOptions) -> Result<File> {
    match (options.open(path), path.parent()) {
        (Err(error), Some(folder)) if error.kind() == io::ErrorKind::NotFound => {
            make_folder(folder)?;
            options.open(path)
        }
        (opened, _) => opened,
    }
    .at("write", path)
}

/// The folders of the projects that this process has opened.
static PROJECTS: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

/// Keeps later writes from making this folder anew, should it be moved or deleted under this
/// process.
pub(crate) fn never_remake(folder: &Path) {
    locked(&PROJECTS).insert(folder.to_owned());
}

pub fn make_folder(path: &Path) -> Result<()> {
    let project = locked(&PROJECTS)
        .iter()
        .rfind(|project| path.starts_with(project))
        .cloned();
    let Some(project) = project.filter(|project| project != path) else {
        return fs::create_dir_all(path).at("create", path);
    };
    match fs::create_dir(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            let parent = path.parent().filter(|parent| *parent != project);
            make_folder(parent.ok_or_else(|| {
                invalid!(
                    "the project has left {}; start again where it is now",
                    project.display()
                )
            })?)?;
            fs::create_dir(path)
        }
        made => made,
    }
    .or_else(|error| if path.is_dir() { Ok(()) } else { Err(error) })
    .at("create", path)
}

/// Retries a write while the disk is full, for long enough that a passing shortage costs no work.
pub fn retry_if_disk_full<T>(mut write: impl FnMut() -> Result<T>) -> Result<T> {
    let start = Instant::now();
    loop {
        match write() {
            Err(error) if error.is_disk_full() && start.elapsed() < FULL_DISK_PATIENCE => {
                std::thread::sleep(Duration::from_millis(100));
            }
            written => return written,
        }
    }
}

/// Names an open file on this machine. A copy has another name, and a moved file keeps its own.
pub fn identity(file: &File) -> Option<(u64, u64)> {
    file.metadata().ok().map(|about| (about.dev(), about.ino()))
}

pub fn open_to_append(path: &Path) -> Result<File> {
    open(path, File::options().read(true).append(true).create(true))
}

pub fn write(path: &Path, bytes: &[u8]) -> Result<File> {
    let mut file = open(
        path,
        File::options().write(true).create(true).truncate(true),
    )?;
    file.write_all(bytes).at("write", path)?;
    Ok(file)
}

/// Replaces a file so that a reader, or a crash, sees the old bytes or the new.
pub fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    if !folder.is_dir() {
        make_folder(folder)?;
    }
    let write = || {
        // Made as any new file is, so that the umask decides who may read it.
        let create = |draft: &Path| File::create_new(draft);
        let mut draft = tempfile::Builder::new()
            .prefix(".dawnboard-")
            .suffix(".tmp")
            .make_in(folder, create)?;
        draft.as_file_mut().write_all(bytes)?;
        if let Ok(old) = fs::metadata(path) {
            draft.as_file().set_permissions(old.permissions())?;
        }
        draft.as_file().sync_data()?;
        Ok(draft.persist(path).map(drop)?)
    };
    write().at("write", path)
}

pub fn replace_json(path: &Path, value: &impl Serialize) -> Result<()> {
    replace(path, to_json(value).as_bytes())
}

/// Removes a folder with all that it holds, also where a command has taken away the right to.
pub fn remove_tree(path: &Path) -> Result<()> {
    fn open_up(folder: &Path) {
        let _ = fs::set_permissions(folder, fs::Permissions::from_mode(0o700));
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                open_up(&entry.path());
            }
        }
    }
    let removed = fs::remove_dir_all(path).or_else(|error| {
        if error.kind() != io::ErrorKind::PermissionDenied || path.is_symlink() {
            return Err(error);
        }
        open_up(path);
        fs::remove_dir_all(path)
    });
    optional(removed.at("remove", path)).map(drop)
}

/// Removes a file, and tells whether it was there.
pub fn remove(path: &Path) -> Result<bool> {
    optional(fs::remove_file(path).at("remove", path)).map(|removed| removed.is_some())
}

pub fn sync(path: &Path) -> Result<()> {
    File::open(path)
        .and_then(|file| file.sync_all())
        .at("sync", path)
}

/// Reads a regular file of at most `limit` bytes. A pipe in its place cannot make this hang.
pub fn read(path: &Path, limit: u64) -> Result<Vec<u8>> {
    read_stamped(path, limit).map(|(bytes, _)| bytes)
}

pub fn read_stamped(path: &Path, limit: u64) -> Result<(Vec<u8>, Stamp)> {
    let mut file = File::options()
        .read(true)
        .custom_flags(nix::libc::O_NONBLOCK)
        .open(path)
        .at("read", path)?;
    let about = file.metadata().at("read", path)?;
    if !about.is_file() {
        return Err(invalid!("{} is not a regular file", path.display()));
    }
    if about.len() > limit {
        return Err(invalid!(
            "{} has {} bytes, above the limit of {limit}",
            path.display(),
            about.len()
        ));
    }
    let mut bytes = Vec::with_capacity(about.len() as usize);
    (&mut file)
        .take(about.len())
        .read_to_end(&mut bytes)
        .at("read", path)?;
    Ok((bytes, Stamp::from(&about)))
}

/// A file's bytes from `start` on.
pub fn read_from(path: &Path, start: u64) -> io::Result<Vec<u8>> {
    let mut file = File::open(path)?;
    let mut bytes = Vec::new();
    file.seek(SeekFrom::Start(start))?;
    file.read_to_end(&mut bytes).and(Ok(bytes))
}

/// Whether the file `whole` begins with all the bytes of the file `start`.
pub fn starts_with(whole: &Path, start: &Path) -> io::Result<bool> {
    let open = |path| File::open(path).map(|file| BufReader::with_capacity(1 << 16, file));
    let mut whole = open(whole)?;
    let mut start = open(start)?;
    loop {
        let left = whole.fill_buf()?;
        let right = start.fill_buf()?;
        let length = left.len().min(right.len());
        if length == 0 || left[..length] != right[..length] {
            return Ok(right.is_empty());
        }
        whole.consume(length);
        start.consume(length);
    }
}

/// Whether the file can be read, and has these bytes first.
pub fn has_signature(path: &Path, signature: &[u8]) -> bool {
    let mut start = vec![0; signature.len()];
    File::open(path)
        .and_then(|mut file| file.read_exact(&mut start))
        .is_ok()
        && start == signature
}

pub fn modified(path: &Path) -> io::Result<SystemTime> {
    path.metadata()?.modified()
}

/// Turns "no such file" into `None`.
pub fn optional<T>(read: Result<T>) -> Result<Option<T>> {
    match read {
        Err(error) if error.is_not_found() => Ok(None),
        other => other.map(Some),
    }
}

/// A small file that a person wrote, with any line ends; `None` if it is absent.
pub fn read_text(path: &Path) -> Result<Option<String>> {
    let Some(bytes) = optional(read(path, MAX_TEXT_BYTES))? else {
        return Ok(None);
    };
    Ok(Some(
        decode(&bytes, &path.to_string_lossy())?
            .replace("\r\n", "\n")
            .replace('\r', "\n"),
    ))
}

/// The text of what a person saved as `name`.
pub fn decode<'a>(bytes: &'a [u8], name: &str) -> Result<Cow<'a, str>> {
    text::decode(bytes, encoding_rs::UTF_8)
        .map_err(|line| invalid!("{name}, line {line}: this is not UTF-8 text; save it as UTF-8"))
}

/// A leading `~` as the home folder, as a shell would read it.
pub fn expand_home(path: impl AsRef<Path>) -> PathBuf {
    match (path.as_ref().strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.as_ref().to_owned(),
    }
}

/// A file of the product's own that may be absent or, after a crash, unfinished.
pub fn read_json<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}

/// The names in a folder; none if it does not exist yet.
pub fn list(folder: &Path) -> Result<impl Iterator<Item = String> + use<>> {
    let entries = optional(fs::read_dir(folder).at("list", folder))?;
    Ok(entries.into_iter().flatten().flatten().map(|entry| {
        entry
            .file_name()
            .into_string()
            .unwrap_or_else(|name| name.to_string_lossy().into_owned())
    }))
}

pub fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("the product's types have string keys")
}

pub fn to_pretty_json(value: &impl Serialize) -> String {
    serde_json::to_string_pretty(value).expect("the product's types have string keys")
}

/// Appends one JSON line in one write. A line torn by a crash or a full disk is closed first, so it
/// spoils no other.
pub fn append(file: &File, path: &Path, value: &impl Serialize) -> Result<()> {
    append_counted(file, path, value).map(drop)
}

/// The same, returning the file's length with this line, if nobody else appended meanwhile.
pub fn append_counted(file: &File, path: &Path, value: &impl Serialize) -> Result<u64> {
    let mut last = [b'\n'];
    let length = file.metadata().at("read", path)?.len();
    if let Some(end) = length.checked_sub(1) {
        file.read_exact_at(&mut last, end).at("read", path)?;
    }
    let line = format!(
        "{}{}\n",
        if last == *b"\n" { "" } else { "\n" },
        to_json(value)
    );
    (&*file)
        .write_all(line.as_bytes())
        .at("write", path)
        .map(|()| length + line.len() as u64)
}

/// Opens a file to append one JSON line.
pub fn append_to(path: &Path, value: &impl Serialize) -> Result<()> {
    append(&open_to_append(path)?, path, value)
}

/// A file's whole JSON lines; none if it is absent.
pub fn lines<T: DeserializeOwned>(path: &Path) -> Result<impl Iterator<Item = T> + use<T>> {
    Ok(lines_from(path, 0)?.map(|(value, _)| value))
}

/// The whole JSON lines from byte `from` on, each with the offset of its end. Torn lines are passed
/// over.
pub fn lines_from<T: DeserializeOwned>(
    path: &Path,
    from: u64,
) -> Result<impl Iterator<Item = (T, u64)> + use<T>> {
    let mut reader = optional(File::open(path).at("read", path))?.map(BufReader::new);
    if let Some(reader) = &mut reader {
        reader.seek(SeekFrom::Start(from)).at("read", path)?;
    }
    let mut end = from;
    let mut line = Vec::new();
    Ok(std::iter::from_fn(move || {
        loop {
            line.clear();
            end += reader.as_mut()?.read_until(b'\n', &mut line).ok()? as u64;
            line.last().filter(|last| **last == b'\n')?;
            if let Ok(value) = serde_json::from_slice(&line) {
                return Some((value, end));
            }
        }
    }))
}

/// A short fingerprint, for telling whether text has changed.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    hex(&Sha256::digest(bytes)[..8])
}

pub fn sha256_of(bytes: impl AsRef<[u8]>) -> String {
    hex(&Sha256::digest(bytes))
}

/// A file's SHA-256, or for a folder that of its files' names and hashes.
pub fn sha256(path: &Path) -> Result<String> {
    let mut hasher = Sha256::new();
    for file in walk(path)? {
        if file != path {
            hasher.update(
                file.strip_prefix(path)
                    .unwrap_or(&file)
                    .as_os_str()
                    .as_encoded_bytes(),
            );
            hasher.update(sha256(&file)?);
            continue;
        }
        let mut reader = File::open(path).at("read", path)?;
        let mut block = vec![0; 1 << 16];
        while let length @ 1.. = reader.read(&mut block).at("read", path)? {
            hasher.update(&block[..length]);
        }
    }
    Ok(hex(&hasher.finalize()))
}

/// The regular files at or under `path`, sorted. Links to folders inside it are not followed, as
/// they may loop.
pub fn walk(path: &Path) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in WalkDir::new(path).sort_by_file_name() {
        let entry = entry.map_err(io::Error::from).at("read", path)?;
        if entry.file_type().is_file() || (entry.path_is_symlink() && entry.path().is_file()) {
            found.push(entry.into_path());
        }
    }
    Ok(found)
}

/// Tells cheaply whether a file has been written since.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    inode: u64,
    bytes: u64,
    modified: i64,
    changed: i64,
}

impl Stamp {
    pub fn of(path: &Path) -> Option<Self> {
        fs::metadata(path).ok().as_ref().map(Self::from)
    }

    /// A fingerprint of the stamps of everything at or under `path`.
    pub fn of_tree(path: &Path) -> Option<String> {
        let stamps: Vec<_> = walk(path).ok()?.iter().map(|file| Self::of(file)).collect();
        Some(digest(to_json(&(Self::of(path), stamps))))
    }

    pub fn modified_micros(&self) -> i64 {
        self.modified / 1000
    }
}

impl From<&fs::Metadata> for Stamp {
    fn from(about: &fs::Metadata) -> Self {
        let nanos =
            |seconds: i64, nanos: i64| seconds.saturating_mul(1_000_000_000).saturating_add(nanos);
        let modified = nanos(about.mtime(), about.mtime_nsec());
        let changed = nanos(about.ctime(), about.ctime_nsec());
        Self {
            inode: about.ino(),
            bytes: about.len(),
            modified,
            changed,
        }
    }
}

/// A name that sorts by time and is unique across processes.
pub fn unique_name() -> String {
    format!(
        "{}-{:04x}",
        jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S-%3f"),
        fastrand::u16(..)
    )
}
