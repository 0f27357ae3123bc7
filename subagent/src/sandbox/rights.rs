//! Where a model may write. The file tools ask here, and the sandbox mounts the same lists.

use std::path::{Component, Path, PathBuf};

use task_core::{Project, Result, Rules, Settings, invalid};

use crate::process::Scratch;

/// Git runs what these name, unconfined, the next time that the user commits.
const GIT: [&str; 2] = [".git/hooks", ".git/config"];
const MAX_LINKS: u32 = 40;

pub(crate) struct Rights {
    pub root: PathBuf,
    pub writable: Vec<PathBuf>,
    /// Read-only, even inside `writable`.
    pub protected: Vec<PathBuf>,
    /// Writable, even inside `protected`.
    pub scratch: [PathBuf; 2],
    pub network: bool,
}

impl Rights {
    pub(crate) fn new(project: &Project, settings: &Settings, scratch: &Scratch) -> Result<Self> {
        let place = |path: &Path| match (path.strip_prefix("~"), std::env::home_dir()) {
            (Ok(rest), Some(home)) => resolve(&home.join(rest)),
            _ => resolve(&project.path(path)),
        };
        let own = Project::PROTECTED_FOLDERS.into_iter().chain(Project::PROTECTED_FILES).chain(GIT).map(Path::new);
        let (added, read_only) = (&settings.sandbox.writable, &settings.sandbox.read_only);
        let rules = Rules::read(project).map(|rules| rules.paths).unwrap_or_default();
        Ok(Self {
            root: project.root().to_owned(),
            writable: [project.root()]
                .into_iter()
                .chain(added.iter().map(PathBuf::as_path))
                .map(place)
                .collect::<Result<_>>()?,
            protected: own
                .chain(read_only.iter().chain(&rules).map(PathBuf::as_path))
                .map(place)
                .collect::<Result<_>>()?,
            network: settings.sandbox.network,
            scratch: [resolve(&scratch.shared)?, resolve(&scratch.temporary)?],
        })
    }

    /// The real path behind `path`, if a model may write there.
    pub(crate) fn allow_write(&self, path: &Path) -> Result<PathBuf> {
        let real = resolve(&self.root.join(path))?;
        let is_in = |folders: &[PathBuf]| folders.iter().any(|folder| real.starts_with(folder));
        if is_in(&self.scratch) || (is_in(&self.writable) && !is_in(&self.protected)) {
            return Ok(real);
        }
        let why = if is_in(&self.protected) { "is protected" } else { "is outside the project" };
        Err(invalid!("{} {why}, so it may not be written; use another path in the project", path.display()))
    }
}

/// Follows every link, also one whose target does not exist yet, which `canonicalize` cannot.
fn resolve(path: &Path) -> Result<PathBuf> {
    fn follow(path: &Path, real: &mut PathBuf, links: &mut u32) -> Option<()> {
        for part in path.components() {
            match part {
                Component::CurDir => {}
                Component::ParentDir => drop(real.pop()),
                part => {
                    real.push(part);
                    if let Ok(target) = real.read_link() {
                        *links = links.checked_sub(1)?;
                        real.pop();
                        follow(&target, real, links)?;
                    }
                }
            }
        }
        Some(())
    }
    let mut real = PathBuf::new();
    follow(path, &mut real, &mut { MAX_LINKS }).ok_or_else(|| invalid!("{} is a loop of links", path.display()))?;
    Ok(real)
}
