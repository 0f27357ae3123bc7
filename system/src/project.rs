use std::path::{Path, PathBuf};

use crate::error::{Context, Result};
use crate::{files, invalid};

/// The project folder, and where things live in it.
#[derive(Clone, Debug)]
pub struct Project {
    root: PathBuf,
}

impl Project {
    pub const SETTINGS: &str = "dawnboard.toml";
    pub const RULES: [&str; 2] = ["CLAUDE.md", "AGENTS.md"];
    /// What decides who does what, or records what was done. No agent may write these.
    pub const PROTECTED_FOLDERS: [&str; 4] = [".tasks", ".team", ".runs", ".claude"];
    pub const PROTECTED_FILES: [&str; 4] =
        [Self::SETTINGS, Self::RULES[0], Self::RULES[1], ".mcp.json"];

    /// Holds the project's path for commands in a private view of it.
    pub const VIEW_VARIABLE: &str = "DAWNBOARD_VIEW";

    /// Whether this process was started by a task in a private view, and so does not see the real
    /// files.
    pub fn is_seen_in_view(&self) -> bool {
        std::env::var_os(Self::VIEW_VARIABLE).is_some_and(|root| self.root() == root)
    }

    /// The given folder, else the nearest one upwards with a board or settings, else the current
    /// one.
    pub fn find(given: Option<&Path>) -> Result<Self> {
        let start = given.unwrap_or(Path::new("."));
        let start = start.canonicalize().at("open the project folder", start)?;
        if !start.is_dir() {
            return Err(invalid!(
                "{} is not a folder; -C takes the project's folder",
                start.display()
            ));
        }
        let is_root = |folder: &&Path| {
            folder.join(".tasks").is_dir() || folder.join(Self::SETTINGS).is_file()
        };
        let root = if given.is_some() {
            None
        } else {
            start.ancestors().find(is_root)
        };
        let root = root.unwrap_or(&start).to_owned();
        files::never_remake(&root);
        Ok(Self { root })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.root.join(relative)
    }

    pub fn protected_names() -> impl Iterator<Item = &'static str> {
        Self::PROTECTED_FOLDERS
            .into_iter()
            .chain(Self::PROTECTED_FILES)
    }

    /// Whether an absolute path is, or lies in, one of Dawnboard's own files and folders.
    pub fn is_protected(&self, path: &Path) -> bool {
        Self::protected_names().any(|name| path.starts_with(self.path(name)))
    }

    pub fn runs(&self) -> PathBuf {
        self.path(".runs")
    }

    /// A path as it is stored and shown: relative where it can be, so that the project may be
    /// moved.
    pub fn relative(&self, path: &Path) -> String {
        path.strip_prefix(&self.root)
            .unwrap_or(path)
            .to_string_lossy()
            .into_owned()
    }

    /// Keeps git from adding or cleaning away the one of Dawnboard's own folders that holds `path`.
    /// A `.gitignore` that is already there is the user's to edit.
    pub fn keep_out_of_git(&self, path: &Path) {
        let Some(top) = path
            .strip_prefix(self.root())
            .ok()
            .and_then(|inside| inside.iter().next())
        else {
            return;
        };
        let folder = self.path(top);
        let except = if top == ".team" {
            "!*/\n!identity.md\n"
        } else {
            ""
        };
        if folder.is_dir() && !folder.join(".gitignore").exists() {
            // A project on a full or read-only disk works without it.
            let _ = files::replace(
                &folder.join(".gitignore"),
                format!("# Dawnboard's own files\n*\n{except}").as_bytes(),
            );
        }
    }
}
