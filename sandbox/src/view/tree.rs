//! The parts of the project that a view cannot cover. No file is looked at, so its cost does not
//! grow with the data.

use std::fs;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use nix::unistd::{AccessFlags, access, getegid, geteuid};
use system::{Context, Project, Result, os};

/// The board, the team and the logs, which every view shows as they are.
const OWN: [&str; 3] = [".tasks", ".team", ".runs"];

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
        let top = root.metadata().at("read", root)?;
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
        let user = geteuid();
        let group = getegid().as_raw();
        let is_foreign = |about: &Metadata| {
            !user.is_root() && (about.uid(), about.gid()) != (user.as_raw(), group)
        };
        // Most disks count a folder's subfolders in its links, and the root has at least `.runs`.
        let counts_subfolders = top.nlink() > 2;
        let mut tree = Self {
            real,
            foreign: None,
        };
        let mut open = vec![(PathBuf::new(), top.clone(), false)];
        while let Some((folder, about, is_in_foreign)) = open.pop() {
            let path = root.join(&folder);
            let is_in_foreign = is_in_foreign || is_foreign(&about);
            if is_in_foreign && tree.foreign.is_none() && access(&path, AccessFlags::W_OK).is_ok() {
                tree.foreign = Some(Path::new(".").join(&folder));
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
                    || tree.real.contains(&entry.path())
                {
                    continue;
                }
                match entry.metadata() {
                    Ok(inner) if inner.dev() != top.dev() => tree.real.push(entry.path()),
                    Ok(inner) => open.push((folder.join(entry.file_name()), inner, is_in_foreign)),
                    Err(_) => {}
                }
            }
        }
        Ok(tree)
    }
}
