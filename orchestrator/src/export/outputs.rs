//! How a replicator's outputs are held against the authors'. Only exhibits are copied into the
//! package; of data and figures it has hashes.

use std::path::{Path, PathBuf};
use std::process::Command;

use system::{Context, Project, Result, files, invalid, text};

pub const TIMELESS: &str = include_str!("timeless.sh");
const EXHIBITS: [&str; 6] = ["tex", "md", "rtf", "html", "htm", "txt"];
const MAX_COPIED_BYTES: u64 = 1 << 20;

pub struct Compared {
    pub name: PathBuf,
    /// `None` for one that the package has a copy of.
    pub hash: Option<String>,
}

/// An archive, or a PDF that packs its details, has dates where `sed` cannot reach them.
fn hides_dates(name: &str, path: &Path) -> bool {
    let mut start = [0; 8];
    let _ = std::fs::File::open(path)
        .and_then(|mut file| std::io::Read::read_exact(&mut file, &mut start));
    let is_packed = || {
        files::read(path, u64::MAX)
            .is_ok_and(|bytes| memchr::memmem::find(&bytes, b"/ObjStm").is_some())
    };
    start.starts_with(b"PK")
        || (start.starts_with(b"\x1f\x8b") && start[4..] != [0; 4])
        || (start.starts_with(b"%PDF") && is_packed())
        || [".tar", ".tar.gz", ".tgz", ".gph", ".ster"]
            .iter()
            .any(|ending| name.ends_with(ending))
}

/// By the very function that `run.sh` uses.
fn hash(path: &Path) -> Result<String> {
    let script = format!("{TIMELESS}\nset -o pipefail; timeless \"$1\" | sha256");
    let ran = Command::new("bash")
        .args(["-c", &script, "bash"])
        .arg(path)
        .output()
        .at("hash", path)?;
    let hash = text::lossy(&ran.stdout)
        .get(..64)
        .filter(|_| ran.status.success())
        .map(str::to_owned);
    hash.ok_or_else(|| {
        invalid!(
            "cannot hash {}: {}",
            path.display(),
            text::lossy(&ran.stderr)
        )
    })
}

/// `None` for a file that no two runs write the same. `is_data` says that it must not be copied.
pub fn compared(project: &Project, name: PathBuf, is_data: bool) -> Result<Option<Compared>> {
    let path = project.path(&name);
    let written = name.to_string_lossy();
    if results::is_by_product(&written) || hides_dates(&written, &path) {
        return Ok(None);
    }
    let is_exhibit = EXHIBITS.contains(&results::ending_of(&written).as_str());
    let is_copied = is_exhibit
        && !is_data
        && files::read(&path, MAX_COPIED_BYTES).is_ok_and(|bytes| !bytes.contains(&0));
    Ok(Some(Compared {
        hash: (!is_copied).then(|| hash(&path)).transpose()?,
        name,
    }))
}
