//! One look at a project's files. Each is listed and read once, however many tasks share it.

use std::collections::{BTreeSet, HashMap};
use std::hash::Hasher;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::{LazyLock, Mutex};

use serde::{Deserialize, Serialize};
use system::path::{fixed_part, from_name};
use system::{Context, Glob, Project, Result, files, locked};
use walkdir::{DirEntry, WalkDir};

/// Inside a folder these change by themselves, and no result rests on them.
const INCIDENTAL: [&str; 6] = [
    ".tasks",
    ".team",
    ".runs",
    ".git",
    "__pycache__",
    ".DS_Store",
];

/// A file, a folder or all that a glob matches, as it was at one moment.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Fingerprint {
    pub sha256: String,
    /// While this stays the same, nothing has been written, and so nothing need be read.
    pub stamp: String,
}

/// The files that a name stands for.
#[derive(Default)]
struct Listing {
    /// Each with a hash of its name and stamp.
    files: Vec<(PathBuf, u64)>,
    /// The sum of those hashes, which needs no order.
    sum: u64,
}

pub struct Survey {
    project: Project,
    pub(super) rehash: bool,
    listings: HashMap<String, Option<Rc<Listing>>>,
    folders: HashMap<PathBuf, Vec<String>>,
    names: HashMap<PathBuf, Option<BTreeSet<String>>>,
    file_hashes: HashMap<PathBuf, String>,
}

fn is_incidental(entry: &DirEntry) -> bool {
    entry.depth() > 0 && INCIDENTAL.iter().any(|name| entry.file_name() == *name)
}

/// What is at or under `path`, through links. One that loops or leads nowhere is passed over.
fn walk(path: &Path) -> impl Iterator<Item = io::Result<DirEntry>> {
    let entries = WalkDir::new(path)
        .follow_links(true)
        .into_iter()
        .filter_entry(|entry| !is_incidental(entry));
    let is_passed_over = |error: &walkdir::Error| {
        error.depth() > 0
            && error
                .path()
                .is_some_and(|path| path.is_symlink() || !path.exists())
    };
    entries
        .filter(move |entry| !entry.as_ref().is_err_and(is_passed_over))
        .map(|entry| Ok(entry?))
}

impl Survey {
    /// With `rehash`, files are read even if their sizes and times are as they were.
    pub fn new(project: &Project, rehash: bool) -> Self {
        Self {
            project: project.clone(),
            rehash,
            listings: HashMap::new(),
            folders: HashMap::new(),
            names: HashMap::new(),
            file_hashes: HashMap::new(),
        }
    }

    pub fn project(&self) -> &Project {
        &self.project
    }

    /// The path itself if it exists, and otherwise what it matches as a glob, sorted. `**` spans
    /// folders.
    pub fn expand(&mut self, name: &str) -> Result<Vec<PathBuf>> {
        let literal = self.project.path(from_name(name));
        if literal.exists() || !Glob::is_pattern(name) {
            return Ok(Vec::from_iter(literal.exists().then_some(literal)));
        }
        let mut found = vec![self.project.root().to_owned()];
        for part in Path::new(name).iter().map(|part| part.to_string_lossy()) {
            found = if part == "**" {
                found
                    .iter()
                    .flat_map(|folder| walk(folder).flatten())
                    .filter(|entry| entry.file_type().is_dir())
                    .map(DirEntry::into_path)
                    .collect()
            } else if Glob::is_pattern(&part) {
                self.matching(&found, &part)?
            } else {
                found.iter().map(|folder| folder.join(&*part)).collect()
            };
        }
        found.retain(|path| path.exists());
        found.sort();
        found.dedup();
        Ok(found)
    }

    pub(super) fn names_in(&mut self, folder: PathBuf) -> Option<&BTreeSet<String>> {
        self.names
            .entry(folder)
            .or_insert_with_key(|folder| super::looks::names_in(folder))
            .as_ref()
    }

    /// The files that count as being at or under `path`.
    pub fn files_under(path: &Path) -> Result<Vec<PathBuf>> {
        let entries: Vec<DirEntry> = walk(path).collect::<io::Result<_>>().at("read", path)?;
        Ok(entries
            .into_iter()
            .filter(|entry| entry.file_type().is_file())
            .map(DirEntry::into_path)
            .collect())
    }

    /// As in a shell, a hidden name matches only a pattern that starts with a dot.
    fn matching(&mut self, folders: &[PathBuf], pattern: &str) -> Result<Vec<PathBuf>> {
        let glob = Glob::new(pattern)?;
        let is_wanted = |name: &&String| {
            (pattern.starts_with('.') || !name.starts_with('.'))
                && !INCIDENTAL.contains(&name.as_str())
                && glob.matches(name)
        };
        let mut found = Vec::new();
        for folder in folders {
            let list = || files::list(folder).into_iter().flatten().collect();
            let names = self.folders.entry(folder.clone()).or_insert_with(list);
            found.extend(names.iter().filter(is_wanted).map(|name| folder.join(name)));
        }
        Ok(found)
    }

    fn listing(&mut self, name: &str) -> Result<Option<Rc<Listing>>> {
        if let Some(known) = self.listings.get(name) {
            return Ok(known.clone());
        }
        let tops = self.expand(name)?;
        let mut listing = Listing::default();
        for top in &tops {
            for entry in walk(top) {
                let entry = entry.at("read", top)?;
                let Some(about) = entry.metadata().ok().filter(|about| about.is_file()) else {
                    continue;
                };
                let mut hasher = fnv::FnvHasher::default();
                let path = entry.path().as_os_str().as_encoded_bytes();
                hasher.write(
                    path.strip_prefix(self.project.root().as_os_str().as_encoded_bytes())
                        .unwrap_or(path),
                );
                hasher.write_u64(about.ino());
                hasher.write_u64(about.len());
                for time in [
                    about.mtime(),
                    about.mtime_nsec(),
                    about.ctime(),
                    about.ctime_nsec(),
                ] {
                    hasher.write_i64(time);
                }
                listing.sum = listing.sum.wrapping_add(hasher.finish());
                listing.files.push((entry.into_path(), hasher.finish()));
            }
        }
        let listing = (!tops.is_empty()).then(|| Rc::new(listing));
        self.listings.insert(name.to_owned(), listing.clone());
        Ok(listing)
    }

    /// Of the paths to leave out, those that `name` could reach.
    fn within<'a>(&self, name: &str, left_out: &'a [PathBuf]) -> Vec<&'a PathBuf> {
        let top = self.project.path(fixed_part(name.as_ref()));
        left_out
            .iter()
            .filter(|path| {
                path.starts_with(&top) || (top.starts_with(path) && Glob::is_pattern(name))
            })
            .collect()
    }

    /// `None` if there is nothing of that name. The files at or under `left_out` do not count.
    pub fn stamp(&mut self, name: &str, left_out: &[PathBuf]) -> Result<Option<String>> {
        let Some(listing) = self.listing(name)? else {
            return Ok(None);
        };
        let left_out = self.within(name, left_out);
        let mut sum = listing.sum;
        if !left_out.is_empty() {
            for (_, hash) in listing
                .files
                .iter()
                .filter(|(path, _)| is_under(path, &left_out))
            {
                sum = sum.wrapping_sub(*hash);
            }
        }
        Ok(Some(format!("{sum:016x}")))
    }

    pub fn fingerprint(&mut self, name: &str, left_out: &[PathBuf]) -> Result<Option<Fingerprint>> {
        // A teammate's tasks often read one large data file, which is hashed once while it stays
        // unchanged.
        static HASHED: LazyLock<Mutex<HashMap<(PathBuf, String), String>>> =
            LazyLock::new(Mutex::default);
        let Some((stamp, listing)) = self.stamp(name, left_out)?.zip(self.listing(name)?) else {
            return Ok(None);
        };
        let top = self.project.path(from_name(name));
        let key = (top.clone(), stamp.clone());
        if let Some(sha256) = locked(&HASHED).get(&key).cloned() {
            return Ok(Some(Fingerprint { sha256, stamp }));
        }
        let left_out = self.within(name, left_out);
        let mut paths: Vec<&PathBuf> = listing
            .files
            .iter()
            .map(|(path, _)| path)
            .filter(|path| !is_under(path, &left_out))
            .collect();
        paths.sort();
        paths.dedup();
        let sha256 = if paths == [&top] {
            self.hash_file(&top)?
        } else {
            let mut list = String::new();
            for path in paths {
                list += &format!(
                    "{}  {}\n",
                    self.hash_file(path)?,
                    self.project.relative(path)
                );
            }
            files::sha256_of(list)
        };
        let mut hashed = locked(&HASHED);
        if hashed.len() > 1000 {
            hashed.clear();
        }
        hashed.insert(key, sha256.clone());
        Ok(Some(Fingerprint { sha256, stamp }))
    }

    fn hash_file(&mut self, path: &Path) -> Result<String> {
        if !self.file_hashes.contains_key(path) {
            self.file_hashes
                .insert(path.to_owned(), files::sha256(path)?);
        }
        Ok(self.file_hashes[path].clone())
    }

    /// Whether it holds what it held. `None` if it is gone or cannot be read.
    pub fn is_as(&mut self, name: &str, left_out: &[PathBuf], then: &Fingerprint) -> Option<bool> {
        let is_untouched = self.stamp(name, left_out).ok()?? == then.stamp && !self.rehash;
        Some(is_untouched || self.fingerprint(name, left_out).ok()??.sha256 == then.sha256)
    }
}

/// Compares bytes first, which is far quicker than comparing paths.
fn is_under(path: &Path, tops: &[&PathBuf]) -> bool {
    let bytes = path.as_os_str().as_encoded_bytes();
    tops.iter()
        .any(|top| bytes.starts_with(top.as_os_str().as_encoded_bytes()) && path.starts_with(top))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    fn project(names: &[&str]) -> (tempfile::TempDir, Project) {
        let folder = tempfile::tempdir().unwrap();
        for name in names {
            files::write(&folder.path().join(name), name.as_bytes()).unwrap();
        }
        let project = Project::find(Some(folder.path())).unwrap();
        (folder, project)
    }

    #[test]
    fn globs_match_as_in_a_shell_and_a_real_name_comes_first() {
        let (_folder, project) = project(&[
            "a.py",
            ".b.py",
            "code/c.py",
            "code/deep/d.py",
            "表甲.csv",
            "x[1].csv",
            "x1.csv",
        ]);
        for (pattern, expected) in [
            ("*.py", &["a.py"][..]),
            ("**/*.py", &["a.py", "code/c.py", "code/deep/d.py"]),
            ("*/*.{py,R}", &["code/c.py"]),
            ("表?.csv", &["表甲.csv"]),
            ("x[1].csv", &["x[1].csv"]),
            ("x[12].csv", &["x1.csv"]),
            ("none/*", &[]),
        ] {
            let found = Survey::new(&project, false).expand(pattern).unwrap();
            assert_eq!(
                Vec::from_iter(found.iter().map(|path| project.relative(path))),
                expected,
                "{pattern}"
            );
        }
    }

    #[test]
    fn links_are_followed_but_not_in_circles() {
        let (_folder, project) = project(&["data/a", "disk/b"]);
        for (target, link) in [
            ("../disk", "data/raw"),
            (".", "data/loop"),
            ("gone", "data/dangling"),
        ] {
            symlink(target, project.path(link)).unwrap();
        }
        let then = Survey::new(&project, false)
            .fingerprint("data", &[])
            .unwrap()
            .unwrap();
        let is_as_then =
            |left_out: &[PathBuf]| Survey::new(&project, false).is_as("data", left_out, &then);
        files::write(&project.path("data/made"), b"1").unwrap();
        assert_eq!(is_as_then(&[]), Some(false));
        assert_eq!(is_as_then(&[project.path("data/made")]), Some(true));
        files::write(&project.path("disk/b"), b"changed").unwrap();
        assert_eq!(is_as_then(&[project.path("data/made")]), Some(false));
    }
}
