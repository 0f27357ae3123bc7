//! Copies of the files that a rerun may overwrite in place.
//!
//! Nothing is ever deleted or overwritten without being kept: what the rerun wrote is moved into
//! its own folder, and the original goes back. After a kill nothing is put back unasked, since the
//! file may by then hold newer work.

use std::fs;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use system::files::Stamp;
use system::{Context, Lock, Project, Result, files, invalid, note};
use walkdir::WalkDir;

/// In `.runs/verify/`: names the folder of the rerun that is at work in place.
const IN_PLACE: &str = "in-place";

pub(super) struct OutputBackup {
    project: Project,
    folder: PathBuf,
    tops: Vec<PathBuf>,
    /// Each file under `tops`, as it was.
    originals: Vec<(PathBuf, Option<Stamp>)>,
    /// Two reruns in place would each take the other's files for the originals.
    turn: Option<Lock>,
}

/// Where a path really is, even if its last parts are still to be made.
fn real(path: &Path) -> PathBuf {
    let resolve = |part: &Path| {
        Some(
            part.canonicalize()
                .ok()?
                .join(path.strip_prefix(part).ok()?)
                .components()
                .collect(),
        )
    };
    path.ancestors()
        .find_map(resolve)
        .unwrap_or_else(|| path.to_owned())
}

fn files_under(top: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    WalkDir::new(top)
        .into_iter()
        .flatten()
        .filter(|entry| entry.file_type().is_file())
        .map(|entry| entry.into_path())
}

/// Keeps its time, on which tools such as `make` rely.
fn copy(from: &Path, to: &Path) -> Result<()> {
    to.parent().map_or(Ok(()), files::make_folder)?;
    let copy = || {
        fs::copy(from, to)?;
        let file = File::open(to)?;
        file.set_modified(from.metadata()?.modified()?)
            .and_then(|()| file.sync_all())
    };
    copy().at("copy", from)
}

fn kept(project: &Project, folder: &Path, kind: &str, path: &Path) -> PathBuf {
    folder
        .join(kind)
        .join(project.relative(path).trim_start_matches('/'))
}

/// Where a backup into `folder` has the file, if it has it.
pub(super) fn original(project: &Project, folder: &Path, path: &Path) -> PathBuf {
    kept(project, folder, "originals", &real(path))
}

impl OutputBackup {
    /// Backs up those of `paths` that no view covers, into `folder`.
    pub(crate) async fn take(
        project: &Project,
        folder: &Path,
        paths: &[PathBuf],
        is_covered: impl Fn(&Path) -> bool,
    ) -> Result<Self> {
        let mut tops: Vec<PathBuf> = paths.iter().map(|path| real(path)).collect();
        tops.retain(|top| !is_covered(top));
        tops.sort();
        tops.dedup_by(|later, earlier| later.starts_with(earlier));
        if let Some(top) = tops.iter().find(|top| project.root().starts_with(top)) {
            return Err(invalid!(
                "the output {} holds the whole project, so it cannot be backed up",
                top.display()
            ));
        }
        let marker = project.runs().join("verify").join(IN_PLACE);
        let mut backup = Self {
            project: project.clone(),
            folder: folder.to_owned(),
            tops,
            originals: Vec::new(),
            turn: None,
        };
        while backup.turn.is_none() && (!backup.tops.is_empty() || marker.exists()) {
            backup.turn = Lock::try_take(&marker.with_extension("lock"))?;
            if backup.turn.is_none() {
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        }
        if backup.turn.is_some() {
            if let Some(killed) = files::read_text(&marker)? {
                note!(
                    "an earlier rerun was killed; the outputs that it may have overwritten are \
                     kept in {killed}"
                );
            }
            for path in backup.tops.iter().flat_map(|top| files_under(top)) {
                copy(&path, &backup.kept("originals", &path))?;
                backup.originals.push((path.clone(), Stamp::of(&path)));
            }
            files::replace(
                &marker,
                project.relative(&folder.join("originals")).as_bytes(),
            )?;
        }
        Ok(backup)
    }

    fn kept(&self, kind: &str, path: &Path) -> PathBuf {
        kept(&self.project, &self.folder, kind, path)
    }

    pub(crate) fn restore(self) -> Result<()> {
        if self.turn.is_none() {
            return Ok(());
        }
        let untouched: std::collections::HashSet<&PathBuf> = self
            .originals
            .iter()
            .filter(|(path, then)| Stamp::of(path) == *then)
            .map(|(path, _)| path)
            .collect();
        let written: Vec<_> = self
            .tops
            .iter()
            .flat_map(|top| files_under(top))
            .filter(|path| !untouched.contains(path))
            .collect();
        for path in written {
            let original = self.kept("originals", &path);
            if files::sha256(&path).ok() != files::sha256(&original).ok() {
                copy(&path, &self.kept("rewritten", &path))?;
                note!(
                    "{} is put back as it was; the newer one is {}",
                    self.project.relative(&path),
                    self.project.relative(&self.kept("rewritten", &path))
                );
            }
            if !original.exists() {
                fs::remove_file(&path).at("remove", &path)?;
            }
        }
        for (path, _) in self
            .originals
            .iter()
            .filter(|(path, _)| !untouched.contains(path))
        {
            let draft = path.with_file_name(format!(".dawnboard-{}.tmp", files::unique_name()));
            copy(&self.kept("originals", path), &draft)?;
            fs::rename(&draft, path).at("restore", path)?;
        }
        let marker = self.project.runs().join("verify").join(IN_PLACE);
        fs::remove_file(&marker).at("remove", &marker)?;
        let _ = fs::remove_dir_all(self.folder.join("originals"));
        Ok(())
    }
}
