//! What a model may read and write. The file tools ask here, and each kind of sandbox is laid out
//! from the same answers.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use landing::git::Repository;
use landing::{Change, Changes, git};
use results::Survey;
use system::os::Mount;
use system::path::{covers, fixed_part};
use system::{Project, Result, invalid, text};
use task_core::Rules;
use task_core::secrets::is_secret_file;
use task_core::settings::Settings;

use super::paths::Paths;
use super::revealed::Revealed;
use crate::process::{Scratch, tracing_obstacle};

/// Git runs what these name, unconfined, the next time that the user commits.
const GIT: [&str; 2] = ["hooks", "config"];
/// The same in a linked worktree's own folder.
const WORKTREE: [&str; 3] = ["commondir", "gitdir", "config.worktree"];
pub const HOW_TO_REVEAL: &str =
    "if the work needs that, the user can name it in `[sandbox] reveal`";
/// Each match is a mount, so beyond this a glob stands for the folder that it starts in.
const MOST_MATCHES: usize = 1000;

pub struct Rights {
    pub paths: Arc<Paths>,
    pub writable: Vec<PathBuf>,
    /// Read-only, even inside `writable`.
    pub protected: Vec<PathBuf>,
    /// The entries of `read_only` that are globs. They also cover files that do not exist yet.
    patterns: Vec<PathBuf>,
    /// Unreadable, but for what is writable inside.
    pub hidden: Vec<PathBuf>,
    pub revealed: Revealed,
    /// Writable, even inside `protected`.
    pub scratch: [PathBuf; 2],
    pub network: bool,
}

fn with_home(entry: &Path) -> PathBuf {
    match (entry.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => entry
            .components()
            .filter(|part| part.as_os_str() != ".")
            .collect(),
    }
}

fn is_glob(entry: &Path) -> bool {
    fixed_part(entry) != entry
}

/// The existing paths that an entry of the settings stands for.
pub fn matches_of(project: &Project, entry: &Path) -> Result<Vec<PathBuf>> {
    let entry = with_home(entry);
    let found = Survey::new(project, false).expand(&entry.to_string_lossy())?;
    let folder = project.path(fixed_part(&entry));
    Ok(if found.len() > MOST_MATCHES && folder != project.root() {
        vec![folder]
    } else {
        found
    })
}

/// What `git init` and giving one's name put in a new repository. None of it can make git run a
/// program.
fn is_plain_git_file(top: &Path, path: &Path) -> bool {
    const KEYS: [&str; 9] = [
        "repositoryformatversion",
        "filemode",
        "bare",
        "logallrefupdates",
        "ignorecase",
        "precomposeunicode",
        "symlinks",
        "name",
        "email",
    ];
    let is_plain = |line: &str| match line.split_once('=') {
        Some((key, _)) => KEYS.contains(&key.trim()),
        None => ["", "[core]", "[user]"].contains(&line.trim()),
    };
    if path == Path::new(".git/config") {
        return Changes::read_text(&top.join(path))
            .is_some_and(|bytes| text::lossy(&bytes).lines().all(is_plain));
    }
    path.starts_with(".git/hooks")
        && path
            .extension()
            .is_some_and(|extension| extension == "sample")
}

impl Rights {
    /// `secret_files` are those that a search has found.
    pub fn new(
        project: &Project,
        all: &Settings,
        secret_files: &[PathBuf],
        scratch: &Scratch,
        paths: Arc<Paths>,
    ) -> Result<Self> {
        let settings = &all.sandbox;
        let revealed = Revealed::of(project, &settings.reveal);
        let place = |entries: &[PathBuf]| {
            let mut placed = Vec::new();
            for entry in entries {
                placed.push(paths.resolve(&with_home(entry))?);
                if is_glob(entry) {
                    for found in matches_of(project, entry)? {
                        placed.push(paths.resolve(&found)?);
                    }
                }
            }
            Result::Ok(placed)
        };
        let own = Project::protected_names().map(PathBuf::from);
        let mut fixed: Vec<PathBuf> = own
            .chain(GIT.map(|name| Path::new(".git").join(name)))
            .collect();
        fixed.extend(
            Rules::read(project)
                .map(|rules| rules.paths)
                .unwrap_or_default(),
        );
        let mut writable = vec![project.root().to_owned()];
        // A linked worktree keeps its index and commits outside. From a view they would outlast a
        // failed attempt.
        let linked = project
            .path(".git")
            .is_file()
            .then(|| Repository::of(project))
            .flatten();
        if let Some(Repository { own, common, .. }) = linked
            && paths.top == paths.root
        {
            fixed.extend(
                GIT.map(|name| common.join(name))
                    .into_iter()
                    .chain(WORKTREE.map(|name| own.join(name))),
            );
            fixed.extend([".git".into(), common.join("modules")]);
            writable.push(common);
        }
        writable.extend(place(&settings.writable)?);
        let mut protected = place(&settings.read_only)?;
        for path in &fixed {
            protected.push(paths.resolve(path)?);
        }
        let mut hidden = place(&settings.hidden)?;
        // Git would take a mount on a project's file for a change to it, so a tracer refuses those
        // where there is one.
        let needs_mount = |path: &&PathBuf| {
            !path.starts_with(project.root()) || path.is_symlink() || tracing_obstacle().is_some()
        };
        let secret_files = secret_files
            .iter()
            .filter(needs_mount)
            .filter_map(|path| paths.resolve(path).ok());
        hidden.extend(
            secret_files
                .filter(|path| !project.root().starts_with(path) && !path.starts_with("/dev")),
        );
        Ok(Self {
            writable,
            protected,
            patterns: settings
                .read_only
                .iter()
                .filter(|entry| is_glob(entry))
                .map(|entry| with_home(entry))
                .collect(),
            hidden: hidden
                .into_iter()
                .flat_map(|path| revealed.rest_of(path))
                .collect(),
            revealed,
            network: settings.network,
            scratch: [
                paths.resolve(&scratch.shared)?,
                paths.resolve(&scratch.temporary)?,
            ],
            paths,
        })
    }

    fn is_hidden(&self, real: &Path) -> bool {
        let is_shown_in = |hidden: &PathBuf| {
            self.writable
                .iter()
                .any(|top| real.starts_with(top) && top.starts_with(hidden) && top != hidden)
        };
        // One that only a view has is the model's own.
        let is_secret = || {
            is_secret_file(&self.paths.root, real) && real.is_file() && !self.revealed.covers(real)
        };
        self.hidden
            .iter()
            .any(|hidden| real.starts_with(hidden) && !is_shown_in(hidden))
            || is_secret()
    }

    fn is_protected(&self, real: &Path) -> bool {
        let inside = real.strip_prefix(&self.paths.root).unwrap_or(real);
        self.protected.iter().any(|path| real.starts_with(path))
            || self
                .patterns
                .iter()
                .any(|glob| covers(glob, if glob.is_absolute() { real } else { inside }))
    }

    /// The changes of a view that no model may make. Their new files are under `top`.
    pub fn refused_among<'a>(&self, top: &Path, changes: &'a [Change]) -> Vec<&'a Change> {
        let is_forbidden = |path: &Path| {
            let real = self.paths.root.join(path);
            let is_in_old_repository =
                git::folder_of(path).is_some_and(|folder| self.paths.root.join(folder).exists());
            // A `.git` that is a file says where git finds its settings.
            let steers_git = git::may_run_programs(path) || path.ends_with(".git");
            // A protected name may be a link, which leaves its target as it is when it is replaced.
            let is_own = Project::protected_names().any(|own| path.starts_with(own));
            is_own
                || self.is_protected(&real)
                || self.is_hidden(&real)
                || (is_in_old_repository && steers_git)
        };
        changes
            .iter()
            .filter(|change| !change.is_touch && !change.is_of_folder())
            .filter(|change| is_forbidden(&change.path) && !is_plain_git_file(top, &change.path))
            .collect()
    }

    /// What a model may do at a path that has no link on the way.
    pub fn at(&self, real: &Path) -> Mount {
        let is_in = |folders: &[PathBuf]| folders.iter().any(|folder| real.starts_with(folder));
        if is_in(&self.scratch) {
            Mount::Writable
        } else if self.is_hidden(real) {
            Mount::Hidden
        } else if is_in(&self.writable) && !self.is_protected(real) && !self.paths.is_shared(real) {
            Mount::Writable
        } else {
            Mount::ReadOnly
        }
    }

    /// The path behind any links in `path`, if a model may read there.
    pub fn allow_read(&self, path: &Path) -> Result<PathBuf> {
        let real = self.paths.resolve(path)?;
        if self.at(&real) == Mount::Hidden {
            return Err(invalid!(
                "{} is hidden from agents; {HOW_TO_REVEAL}",
                path.display()
            ));
        }
        Ok(real)
    }

    /// The same, if a model may write there.
    pub fn allow_write(&self, path: &Path) -> Result<PathBuf> {
        let real = self.paths.resolve(path)?;
        let why = match self.at(&real) {
            Mount::Writable => return Ok(real),
            Mount::Hidden => return self.allow_read(path),
            _ if self.is_protected(&real) => "is protected",
            _ if self.paths.is_shared(&real) => {
                "is too large for this private copy, and not among the task's outputs"
            }
            _ => "is outside the project",
        };
        Err(invalid!(
            "{} {why}, so it may not be written; use another path in the project",
            path.display()
        ))
    }
}
