use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use system::{Context, Project, Result, Tag, files, os};

/// An attempt's own folders, which its confined commands may write.
pub struct Scratch {
    /// For result files. It is in the project, so that a launcher's other machine sees it too.
    pub shared: PathBuf,
    pub temporary: PathBuf,
}

impl Scratch {
    pub fn of(project: &Project, tag: Tag) -> Self {
        let temporary = std::env::temp_dir()
            .canonicalize()
            .unwrap_or_else(|_| "/tmp".into());
        Self {
            shared: project.runs().join(format!("scratch/{tag}")),
            temporary: temporary.join(format!("dawnboard-{tag}")),
        }
    }

    pub fn make_temporary(&self) -> Result<()> {
        std::fs::DirBuilder::new()
            .mode(0o700)
            .recursive(true)
            .create(&self.temporary)
            .at("create", &self.temporary)
    }

    /// Tells an orchestrator that the attempt's time starts anew, as when it runs again after a
    /// conflict.
    pub fn renew(&self) {
        let _ = files::write(
            &self.shared.join("renewed"),
            files::unique_name().as_bytes(),
        );
    }

    pub fn renewal(&self) -> Option<files::Stamp> {
        files::Stamp::of(&self.shared.join("renewed"))
    }

    pub fn remove(&self) {
        let _ = (
            std::fs::remove_dir_all(&self.shared),
            std::fs::remove_dir_all(&self.temporary),
        );
    }

    /// Whether both folders are as good as new.
    pub(crate) fn is_unused(&self) -> bool {
        let is_empty = |folder: &Path, mask: u32| {
            folder
                .symlink_metadata()
                .is_ok_and(|about| about.is_dir() && about.mode() & mask == 0o700)
                && folder
                    .read_dir()
                    .is_ok_and(|mut entries| entries.next().is_none())
        };
        is_empty(&self.shared, 0o700) && is_empty(&self.temporary, 0o777)
    }

    pub(crate) fn rename_to(&self, other: &Self) -> std::io::Result<()> {
        os::rename_new(&self.shared, &other.shared)?;
        os::rename_new(&self.temporary, &other.temporary)
            .inspect_err(|_| drop(std::fs::remove_dir(&other.shared)))
    }

    /// Removes the folders of a dead worker's attempts and subagents.
    pub(crate) fn remove_family(project: &Project, tag: Tag) {
        files::list(&project.runs().join("scratch"))
            .into_iter()
            .flatten()
            .filter_map(|name| name.parse().ok())
            .filter(|other| tag.covers(*other))
            .for_each(|tag| Self::of(project, tag).remove());
    }
}
