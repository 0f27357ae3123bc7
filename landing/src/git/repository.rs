//! The project as a guest in a git repository: where that is, and staying out of it.

use std::fs;
use std::path::{Path, PathBuf};

use system::{Context, Project, files};

/// The repository that holds a project.
pub struct Repository {
    /// The top of the working tree.
    pub top: PathBuf,
    /// This working tree's `HEAD` and index.
    pub own: PathBuf,
    /// Objects, branches, hooks and settings. It differs from `own` only in a linked worktree.
    pub common: PathBuf,
}

impl Repository {
    pub fn of(project: &Project) -> Option<Self> {
        let top = project
            .root()
            .ancestors()
            .find(|folder| folder.join(".git").exists())?
            .to_owned();
        let marker = top.join(".git");
        if marker.is_dir() {
            return Some(Self {
                top,
                own: marker.clone(),
                common: marker,
            });
        }
        let read = |path: &Path| files::read_text(path).ok().flatten();
        let own = top
            .join(read(&marker)?.strip_prefix("gitdir:")?.trim())
            .canonicalize()
            .ok()?;
        // An agent can write a `.git` file, so it counts only if the repository names this worktree
        // in turn.
        let is_named_back = own
            .join(read(&own.join("gitdir"))?.trim())
            .canonicalize()
            .ok()?
            == marker;
        let common = own
            .parent()
            .filter(|folder| folder.ends_with("worktrees"))?
            .parent()?
            .to_owned();
        (is_named_back && common.join("HEAD").is_file()).then_some(Self { top, own, common })
    }

    /// Makes git pass over exactly these of the project's files, which stand in for missing ones
    /// for a while.
    pub fn exclude(&self, project: &Project, names: &[&str]) {
        let path = self.common.join("info/exclude");
        let Ok(before) = files::optional(fs::read_to_string(&path).at("read", &path)) else {
            return;
        };
        let before = before.unwrap_or_default();
        // Linked worktrees share the file, so each project knows its own lines.
        let mark = format!(
            "# Dawnboard's stand-in ({})\n",
            files::digest(project.root().as_os_str().as_encoded_bytes())
        );
        let mut parts = before.split(&mark);
        let mut after = parts.next().unwrap_or_default().to_owned();
        after.extend(parts.filter_map(|part| Some(part.split_once('\n')?.1)));
        let folder = Path::new("/").join(
            project
                .root()
                .strip_prefix(&self.top)
                .unwrap_or("".as_ref()),
        );
        for name in names {
            let pattern = folder
                .join(name)
                .to_string_lossy()
                .replace('\\', r"\\")
                .replace('[', r"\[");
            let gap = if after.is_empty() || after.ends_with('\n') {
                ""
            } else {
                "\n"
            };
            after += &format!("{gap}{mark}{pattern}\n");
        }
        if after != before {
            // A repository that cannot be written cannot be added to either.
            let _ = files::replace(&path, after.as_bytes());
        }
    }
}
