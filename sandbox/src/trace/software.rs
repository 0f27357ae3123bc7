//! Telling installed software, settings and caches from data. If results rested on those, every
//! upgrade would make everything stale.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::kinds::is_data;

const SYSTEM: [&str; 18] = [
    "/usr",
    "/lib",
    "/lib64",
    "/bin",
    "/sbin",
    "/etc",
    "/proc",
    "/sys",
    "/dev",
    "/opt",
    "/run",
    "/snap",
    "/nix",
    "/var/lib",
    "/var/cache",
    "/var/run",
    "/newroot",
    "/oldroot",
];
/// Only an environment, an R package or Stata has one of these.
const MARKERS: [&str; 4] = ["pyvenv.cfg", "conda-meta", "Meta/package.rds", "stata.lic"];
const STATA_PACKAGES: [&str; 3] = ["ado/plus", "ado/base", "ado/site"];
/// The parts of a prefix that a program was installed under.
const PREFIX_PARTS: [&str; 6] = ["bin", "lib", "lib64", "libexec", "share", "include"];

#[derive(Clone, Default)]
pub(super) struct Software {
    /// The answer for each folder that has been asked about.
    folders: HashMap<PathBuf, bool>,
}

impl Software {
    /// `path` is absolute. A folder above the project's `root` is never software.
    pub(super) fn has(&mut self, root: &Path, path: &Path) -> bool {
        let is_in_software = path
            .parent()
            .is_some_and(|folder| self.has_folder(root, folder));
        is_in_software || is_named_so(root, path)
    }

    fn has_folder(&mut self, root: &Path, folder: &Path) -> bool {
        if let Some(known) = self.folders.get(folder) {
            return *known;
        }
        let is_software =
            !root.starts_with(folder) && (self.has(root, folder) || is_installation(root, folder));
        self.folders.insert(folder.to_owned(), is_software);
        is_software
    }
}

fn is_named_so(root: &Path, path: &Path) -> bool {
    if let Ok(inside) = path.strip_prefix(root) {
        let is_dawnboards = [".tasks", ".team", ".runs"]
            .iter()
            .any(|own| inside == Path::new(own));
        return is_dawnboards || !is_data(inside);
    }
    let name = path.file_name().unwrap_or_default();
    let text = name.to_string_lossy();
    let is_software = text.starts_with('.')
        || text.ends_with("-linux-gnu-library")
        || !is_data(name.as_ref())
        || SYSTEM.iter().any(|folder| path == Path::new(folder))
        || STATA_PACKAGES.iter().any(|folder| path.ends_with(folder));
    is_software && !root.starts_with(path)
}

fn is_installation(root: &Path, folder: &Path) -> bool {
    let is_prefix = |prefix: &Path| {
        let is_own = root.starts_with(prefix) || prefix.starts_with(root);
        !is_own && prefix.join("bin").is_dir() && prefix.join("lib").is_dir()
    };
    let is_part = PREFIX_PARTS.iter().any(|part| folder.ends_with(part));
    (is_part && folder.parent().is_some_and(is_prefix))
        || MARKERS.iter().any(|marker| folder.join(marker).exists())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn data_counts_wherever_it_lies_and_software_nowhere() {
        let home = tempfile::tempdir().unwrap();
        let root = home.path().join("paper");
        for made in [
            "paper/env/pyvenv.cfg",
            "julia/bin/julia",
            "julia/lib/a",
            "libs/did/Meta/package.rds",
        ] {
            system::files::write(&home.path().join(made), b"").unwrap();
        }
        for (name, is_software) in [
            ("paper/data.csv", false),
            ("paper/.Rprofile", false),
            ("paper/lib/fit.R", false),
            ("data/panel.dta", false),
            ("ado/personal/mine.ado", false),
            ("/mnt/panel.dta", false),
            ("paper/env/bin/python", true),
            ("paper/.runs/scratch/result.json", true),
            ("julia/share/base.jl", true),
            ("libs/did/R/did", true),
            (".cache/fonts", true),
            ("ado/plus/r/reghdfe.ado", true),
            ("/opt/tool/data.csv", true),
        ] {
            assert_eq!(
                Software::default().has(&root, &home.path().join(name)),
                is_software,
                "{name}"
            );
        }
    }
}
