//! What `[sandbox] reveal` lets a model use after all.

use std::path::{Path, PathBuf};

use system::path::covers;
use system::{Project, files};
use task_core::secrets::secret_variables;

pub struct Revealed {
    /// Paths and globs, as they are named and behind any links.
    paths: Vec<PathBuf>,
    names: Vec<String>,
}

impl Revealed {
    pub fn of(project: &Project, entries: &[String]) -> Self {
        // A variable may name the file that holds the secret.
        let leads_to = entries
            .iter()
            .filter(|name| !name.is_empty() && !name.contains(['=', '\0']))
            .filter_map(std::env::var_os)
            .map(PathBuf::from)
            .filter(|path| path.is_absolute());
        let both = entries
            .iter()
            .filter(|entry| !entry.is_empty())
            .map(|entry| project.path(files::expand_home(entry)))
            .chain(leads_to)
            .flat_map(|path| {
                path.canonicalize()
                    .into_iter()
                    .chain([path.components().collect()])
            });
        Self {
            paths: both.collect(),
            names: entries.to_vec(),
        }
    }

    pub fn covers(&self, path: &Path) -> bool {
        self.paths.iter().any(|revealed| covers(revealed, path))
    }

    /// What is still hidden of a file or folder.
    pub(super) fn rest_of(&self, hidden: PathBuf) -> Vec<PathBuf> {
        if self.covers(&hidden) {
            return Vec::new();
        }
        if !self
            .paths
            .iter()
            .any(|revealed| revealed.starts_with(&hidden))
        {
            return vec![hidden];
        }
        hidden
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .flat_map(|entry| self.rest_of(entry.path()))
            .collect()
    }

    /// The variables that a model's commands do not get.
    pub fn withheld(&self) -> Vec<(String, String)> {
        let is_named = |name: &str| {
            self.names
                .iter()
                .any(|given| covers(given.as_ref(), name.as_ref()))
        };
        secret_variables()
            .into_iter()
            .filter(|(name, _)| !is_named(name))
            .collect()
    }
}
