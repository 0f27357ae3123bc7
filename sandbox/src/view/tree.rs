//! The parts of the project that a view cannot cover. Finding them means a walk of every folder, so
//! in a large project its answer serves for a while.

use std::fs;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use nix::unistd::{AccessFlags, access, getegid, geteuid};
use serde::{Deserialize, Serialize};
use system::{Context, Project, Result, files, os};

/// The board, the team and the logs, which every view shows as they are.
const OWN: [&str; 3] = [".tasks", ".team", ".runs"];

const KEPT_IN: &str = ".runs/views.json";
/// A quicker walk costs less than keeping its answer.
const QUICK: Duration = Duration::from_micros(500);
/// An answer serves for this many times as long as it took.
const LIFE_FACTOR: u32 = 500;

/// What a walk found, from the root.
#[derive(Default, Serialize, Deserialize)]
struct Walk {
    disks: Vec<PathBuf>,
    foreign: Option<PathBuf>,
    user: (u32, u32),
    ended: Option<(SystemTime, Duration)>,
}

pub(super) struct Tree {
    /// Dawnboard's own folders, and other disks.
    pub real: Vec<PathBuf>,
    /// A folder that an ordinary user's overlay could not write in, since another user or group has
    /// it.
    pub foreign: Option<PathBuf>,
}

impl Tree {
    pub(super) fn of(project: &Project) -> Result<Self> {
        let root = project.root();
        let mut real: Vec<PathBuf> = OWN
            .iter()
            .map(|name| project.path(name))
            .filter(|path| path.is_dir())
            .collect();
        let mut mounts = os::mounts_below(root);
        mounts.sort();
        for mount in mounts {
            if !real.iter().any(|real| mount.starts_with(real)) {
                real.push(mount);
            }
        }
        let kept = files::read_json(&root.join(KEPT_IN)).filter(Walk::still_serves);
        let walk = kept.map_or_else(|| Walk::take(root, &real), Ok)?;
        let disks = Vec::from_iter(
            walk.disks
                .iter()
                .map(|disk| root.join(disk))
                .filter(|disk| disk.is_dir() && !real.contains(disk)),
        );
        real.extend(disks);
        Ok(Self {
            real,
            foreign: walk.foreign,
        })
    }

    /// Has the next view look again.
    pub(super) fn forget(root: &Path) {
        let _ = fs::remove_file(root.join(KEPT_IN));
    }
}

impl Walk {
    fn still_serves(&self) -> bool {
        let is_young = |(time, took): (SystemTime, Duration)| {
            time.elapsed()
                .is_ok_and(|age| age < took.saturating_mul(LIFE_FACTOR))
        };
        self.user == (geteuid().as_raw(), getegid().as_raw()) && self.ended.is_some_and(is_young)
    }

    /// It does not enter the folders that are `real`.
    fn take(root: &Path, real: &[PathBuf]) -> Result<Self> {
        let start = Instant::now();
        let top = root.metadata().at("read", root)?;
        let user = geteuid();
        let group = getegid().as_raw();
        let is_foreign = |about: &Metadata| {
            !user.is_root() && (about.uid(), about.gid()) != (user.as_raw(), group)
        };
        // Most disks count a folder's subfolders in its links, and the root has at least `.runs`.
        let counts_subfolders = top.nlink() > 2;
        let mut walk = Self {
            user: (user.as_raw(), group),
            ..Self::default()
        };
        let mut open = vec![(PathBuf::new(), top.clone(), false)];
        while let Some((folder, about, is_in_foreign)) = open.pop() {
            let path = root.join(&folder);
            let is_in_foreign = is_in_foreign || is_foreign(&about);
            if is_in_foreign && walk.foreign.is_none() && access(&path, AccessFlags::W_OK).is_ok() {
                walk.foreign = Some(Path::new(".").join(&folder));
            }
            let is_leaf = (counts_subfolders && about.nlink() == 2) || folder.ends_with(".git");
            for entry in (!is_leaf)
                .then(|| fs::read_dir(&path).ok())
                .flatten()
                .into_iter()
                .flatten()
                .flatten()
            {
                if !entry.file_type().is_ok_and(|kind| kind.is_dir())
                    || real.contains(&entry.path())
                {
                    continue;
                }
                match entry.metadata() {
                    Ok(inner) if inner.dev() != top.dev() => {
                        walk.disks.push(folder.join(entry.file_name()))
                    }
                    Ok(inner) => open.push((folder.join(entry.file_name()), inner, is_in_foreign)),
                    Err(_) => {}
                }
            }
        }
        if start.elapsed() > QUICK {
            walk.ended = Some((SystemTime::now(), start.elapsed()));
            if let Ok(bytes) = serde_json::to_vec(&walk) {
                let _ = files::replace(&root.join(KEPT_IN), &bytes);
            }
        }
        Ok(walk)
    }
}
