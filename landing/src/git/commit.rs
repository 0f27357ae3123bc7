//! Committing one task's change, and nothing of what a person has edited or staged in the same
//! files.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use system::{Context, Project, Result, files, invalid, text};

use super::entries::{Entries, Entry, Updates, entries, listing, update};
use super::program::Git;
use super::repository::Repository;

/// While one of these is in the repository, `HEAD` is not where the person's work will stay.
const UNDER_WAY: [(&str, &str); 7] = [
    ("MERGE_HEAD", "merge"),
    ("rebase-merge", "rebase"),
    ("rebase-apply", "rebase"),
    ("CHERRY_PICK_HEAD", "cherry-pick"),
    ("REVERT_HEAD", "revert"),
    ("sequencer", "cherry-pick or revert"),
    ("BISECT_LOG", "bisection"),
];
const SUBMODULE: &str = "160000";

/// What a task did to a file, which is in the project as it left it.
pub(crate) struct Edit {
    /// From the project's root.
    pub path: PathBuf,
    pub kind: Kind,
}

pub(crate) enum Kind {
    /// Nothing of an earlier version is in it.
    Written,
    /// With the file that holds the version that it started from.
    Edited {
        before: PathBuf,
    },
    Appended {
        before: Vec<u8>,
        added: Vec<u8>,
    },
    Mode,
    Deleted,
}

#[derive(Default)]
pub(crate) struct Committed {
    pub is_made: bool,
    /// A sentence for each kind of file that had to be left out.
    pub notes: Vec<String>,
}

/// One file's change in git's terms. The path is from the top of the repository.
struct Step {
    path: PathBuf,
    /// The object that it was made on, unless it stands whatever was there.
    before: Option<String>,
    after: Option<Entry>,
    is_appended: bool,
}

struct Committer<'a> {
    git: Git,
    top: PathBuf,
    scratch: tempfile::TempDir,
    message: &'a str,
    /// Empty on a branch with no commit yet.
    parent: String,
    /// A crash came after the commit, so only the index is left to change.
    is_made: bool,
    staged: Entries,
}

fn word(output: Vec<u8>) -> String {
    text::lossy(&output).trim().to_owned()
}

/// After a crash, `is_repeated` keeps it from making the commit twice.
pub(crate) fn commit(
    project: &Project,
    mut edits: Vec<Edit>,
    message: &str,
    is_repeated: bool,
) -> Result<Committed> {
    let Some(repository) = Repository::of(project).filter(|_| !edits.is_empty()) else {
        return Ok(Committed::default());
    };
    let folder = project
        .root()
        .strip_prefix(&repository.top)
        .unwrap_or("".as_ref());
    edits
        .iter_mut()
        .for_each(|edit| edit.path = folder.join(&edit.path));
    let committer = Committer::new(&repository, message, is_repeated)?;
    let notes = committer.choose(&mut edits)?;
    let now = committer.hash(&edits)?;
    let steps: Result<Vec<Step>> = edits
        .iter()
        .map(|edit| committer.step(edit, now.get(&edit.path)))
        .collect();
    committer.commit(&steps?, notes)
}

/// Commits the opposite of the latest commit that has this message.
pub(crate) fn revert(project: &Project, message: &str, is_repeated: bool) -> Result<Committed> {
    let Some(repository) = Repository::of(project) else {
        return Ok(Committed::default());
    };
    let undoing = format!("Undo {message}");
    let committer = Committer::new(&repository, &undoing, is_repeated)?;
    let log = word(committer.git.run(&[
        "log",
        "--format=%H %P\t%s",
        "--fixed-strings",
        "--grep",
        message,
    ])?);
    let ids = log
        .lines()
        .find_map(|line| line.strip_suffix(message)?.strip_suffix('\t'));
    let (commit, parent) = ids
        .and_then(|ids| ids.split_once(' '))
        .ok_or_else(|| invalid!("the task's is not on this branch"))?;
    let made = entries(&committer.apart(commit)?)?;
    let earlier = entries(&committer.apart(parent)?)?;
    let paths: HashSet<&PathBuf> = made
        .keys()
        .chain(earlier.keys())
        .filter(|path| made.get(*path) != earlier.get(*path))
        .collect();
    let step = |path: &PathBuf| {
        let before = made.get(path).map(|entry| entry.object.clone());
        Step {
            path: path.clone(),
            before,
            after: earlier.get(path).cloned(),
            is_appended: false,
        }
    };
    committer.commit(&Vec::from_iter(paths.into_iter().map(step)), Vec::new())
}

impl<'a> Committer<'a> {
    fn new(repository: &Repository, message: &'a str, is_repeated: bool) -> Result<Self> {
        if let Some((_, what)) = UNDER_WAY
            .iter()
            .find(|(name, _)| repository.own.join(name).exists())
        {
            return Err(invalid!(
                "a {what} is under way in the repository; commit the files when that is over"
            ));
        }
        let git = Git::in_folder(&repository.top);
        let staged = entries(&git)?;
        if let Some((path, _)) = staged.iter().find(|(_, entry)| entry.is_in_conflict) {
            return Err(invalid!(
                "{} is in conflict; commit the files when that is resolved",
                path.display()
            ));
        }
        let find = |name: &str| {
            git.ask(&["rev-parse", "-q", "--verify", name], &[])
                .map(word)
        };
        let head = find("HEAD")?;
        let is_made = is_repeated
            && !head.is_empty()
            && word(git.run(&["log", "-1", "--format=%B"])?) == message;
        let parent = if is_made { find("HEAD^")? } else { head };
        let scratch = tempfile::tempdir().at("create", &std::env::temp_dir())?;
        Ok(Self {
            git,
            top: repository.top.clone(),
            scratch,
            message,
            parent,
            is_made,
            staged,
        })
    }

    /// Git with a new index that holds the commit, so that the person's stays as it is.
    fn apart(&self, commit: &str) -> Result<Git> {
        let git = self.git.clone().with(
            "GIT_INDEX_FILE",
            self.scratch.path().join(files::unique_name()),
        );
        git.run(&[
            "read-tree",
            if commit.is_empty() { "--empty" } else { commit },
        ])
        .and(Ok(git))
    }

    fn commit(&self, steps: &[Step], mut notes: Vec<String>) -> Result<Committed> {
        let draft = self.apart(&self.parent)?;
        let committed = entries(&draft)?;
        let mut to_commit = Updates::new();
        let mut to_stage = Updates::new();
        for step in steps {
            let path = step.path.as_path();
            let old = committed.get(&step.path);
            let new = self.apply(step, old)?;
            match self.staged.get(path) {
                staged if staged == old => to_stage.push((path, new.clone())),
                Some(staged) if staged.is_followed && !self.is_made => {
                    to_stage.push((path, self.apply(step, Some(staged))?))
                }
                _ => {}
            }
            to_commit.extend((new.as_ref() != old).then_some((path, new)));
        }
        if to_commit.is_empty() {
            return Ok(Committed {
                is_made: false,
                notes,
            });
        }
        let any_object = word(self.git.run(&["hash-object", "--stdin"])?);
        update(&draft, &to_commit, &any_object)?;
        if !self.is_made {
            self.advance(&word(draft.run(&["write-tree"])?))?;
        }
        let lack = self.stage(&to_stage, &any_object).err();
        notes.extend(lack.map(|why| format!("the commit was made, but the index lacks it: {why}")));
        Ok(Committed {
            is_made: true,
            notes,
        })
    }

    /// Drops the edits that must not be committed, and says so of those that git does not ignore.
    fn choose(&self, edits: &mut Vec<Edit>) -> Result<Vec<String>> {
        let committed = &entries(&self.apart(&self.parent)?)?;
        let staged = &self.staged;
        let mut notes = Vec::new();
        let mut leave = |edits: &mut Vec<Edit>, why: &str, is_left: &dyn Fn(&Edit) -> bool| {
            let names = text::join(
                edits
                    .extract_if(.., |edit| is_left(edit))
                    .map(|edit| edit.path.display().to_string()),
                ", ",
            );
            notes.extend(
                (!names.is_empty())
                    .then(|| format!("the commit leaves out {}: {why}", text::clip(&names, 200))),
            );
        };
        let is_repository = |folder: &Path| {
            [committed, staged].iter().any(|entries| {
                entries
                    .get(folder)
                    .is_some_and(|entry| entry.mode == SUBMODULE)
            }) || (!folder.as_os_str().is_empty() && self.top.join(folder).join(".git").exists())
        };
        leave(
            edits,
            "it is in a submodule or another repository",
            &|edit| edit.path.ancestors().any(is_repository),
        );
        leave(edits, "git is told to skip it", &|edit| {
            staged
                .get(&edit.path)
                .is_some_and(|entry| !entry.is_followed)
        });
        let is_tracked = |edit: &Edit| committed.contains_key(&edit.path);
        edits.retain(|edit| is_tracked(edit) || !matches!(edit.kind, Kind::Deleted));
        // Each starts with a dot, since git would take a leading colon for magic.
        let new = Vec::from_iter(
            edits
                .iter()
                .filter(|edit| !is_tracked(edit))
                .map(|edit| Path::new(".").join(&edit.path)),
        );
        let ignored = self.git.ask(
            &["check-ignore", "-z", "--stdin"],
            &listing(new.iter().map(AsRef::as_ref)),
        )?;
        let ignored: HashSet<&Path> = ignored
            .split(|byte| *byte == 0)
            .map(|path| OsStr::from_bytes(path).as_ref())
            .collect();
        edits.retain(|edit| !ignored.contains(Path::new(".").join(&edit.path).as_path()));
        let is_special = |edit: &Edit| {
            self.top
                .join(&edit.path)
                .symlink_metadata()
                .is_ok_and(|about| !about.is_file() && !about.is_symlink())
        };
        edits.retain(|edit| matches!(edit.kind, Kind::Deleted) || !is_special(edit));
        leave(
            edits,
            "it has content of yours that was never committed",
            &|edit| !is_tracked(edit) && !matches!(edit.kind, Kind::Written),
        );
        Ok(notes)
    }

    /// The edited files as they are now, in the form in which git would store them.
    fn hash(&self, edits: &[Edit]) -> Result<Entries> {
        let git = self.apart(&self.parent)?;
        let present = edits
            .iter()
            .filter(|edit| !matches!(edit.kind, Kind::Deleted));
        git.feed(
            &["update-index", "--add", "--replace", "-z", "--stdin"],
            &listing(present.map(|edit| &*edit.path)),
        )?;
        entries(&git)
    }

    fn store(&self, content: &[u8], filtered_as: Option<&Path>) -> Result<String> {
        let how = filtered_as.map_or(vec!["--no-filters".as_ref()], |path| {
            vec!["--path".as_ref(), path.as_os_str()]
        });
        self.git
            .feed(
                &[&["hash-object", "-w", "--stdin"].map(OsStr::new), &*how].concat(),
                content,
            )
            .map(word)
    }

    fn content(&self, object: &str) -> Result<Vec<u8>> {
        self.git.run(&["cat-file", "blob", object])
    }

    /// `now` is the file as it is, with any edit of a person's in it.
    fn step(&self, edit: &Edit, now: Option<&Entry>) -> Result<Step> {
        let store = |content: &[u8]| self.store(content, Some(&edit.path));
        let mut after = now.cloned();
        let before = match (&edit.kind, &mut after) {
            (Kind::Deleted, _) | (_, None) => after.take().and(None),
            (Kind::Written, _) => None,
            (Kind::Mode, Some(now)) => Some(now.object.clone()),
            (Kind::Edited { before }, _) => Some(store(&files::read(before, u64::MAX)?)?),
            (Kind::Appended { before, added }, Some(now)) => {
                now.object = store(&[&**before, added].concat())?;
                Some(store(before)?)
            }
        };
        Ok(Step {
            path: edit.path.clone(),
            before,
            after,
            is_appended: matches!(edit.kind, Kind::Appended { .. }),
        })
    }

    /// What `base` becomes by the step alone.
    fn apply(&self, step: &Step, base: Option<&Entry>) -> Result<Option<Entry>> {
        let is_on = |before: &&String| base.is_some_and(|base| base.object != **before);
        let new = match step.before.as_ref().filter(is_on).zip(base) {
            Some((before, base)) => Some(Entry {
                object: self.merge(step, before, &base.object)?,
                ..step.after.as_ref().unwrap_or(base).clone()
            }),
            None => step.after.clone(),
        };
        let has_markers = |entry: Option<&Entry>| {
            entry.map_or(Ok(false), |entry| {
                self.content(&entry.object)
                    .map(|bytes| has_conflict_markers(&bytes))
            })
        };
        let is_suspect = files::read(&self.top.join(&step.path), 16 << 20)
            .is_ok_and(|bytes| has_conflict_markers(&bytes));
        if is_suspect && has_markers(new.as_ref())? && !has_markers(base)? {
            return Err(invalid!("{} has conflict markers", step.path.display()));
        }
        Ok(new)
    }

    /// The object that the step gives when it is made on `base`, and not on `before`.
    fn merge(&self, step: &Step, before: &str, base: &str) -> Result<String> {
        let after = step
            .after
            .as_ref()
            .map_or(Ok(Vec::new()), |after| self.content(&after.object))?;
        let before = self.content(before)?;
        let base = self.content(base)?;
        let by_context =
            || diffy::apply_bytes(&base, &diffy::create_patch_bytes(&before, &after)).ok();
        let merged = match after.strip_prefix(&*before) {
            _ if after == base => Some(after),
            Some(added) if step.is_appended || added.is_empty() => Some([&base, added].concat()),
            _ if after.contains(&0) => None,
            _ => diffy::merge_bytes(&before, &base, &after)
                .ok()
                .or_else(by_context),
        };
        let overlap = || {
            invalid!(
                "the change to {} cannot be parted from another in the same lines",
                step.path.display()
            )
        };
        self.store(&merged.ok_or_else(overlap)?, None)
    }

    fn advance(&self, tree: &str) -> Result<()> {
        let parent = self.parent.as_str();
        let message = self.message;
        let mut git = self.git.clone();
        if git.run(&["var", "GIT_COMMITTER_IDENT"]).is_err() {
            git = git
                .with("GIT_AUTHOR_NAME", "Dawnboard")
                .with("GIT_AUTHOR_EMAIL", "dawnboard@localhost")
                .with("GIT_COMMITTER_NAME", "Dawnboard")
                .with("GIT_COMMITTER_EMAIL", "dawnboard@localhost");
        }
        let is_signed = word(git.ask(&["config", "--type=bool", "commit.gpgSign"], &[])?) == "true";
        let mut words = vec!["commit-tree", tree, "-m", message];
        words.extend(["-p", parent].into_iter().filter(|_| !parent.is_empty()));
        words.extend(is_signed.then_some("--gpg-sign"));
        let commit = word(git.run(&words)?);
        git.run(&[
            "update-ref",
            "-m",
            &format!("commit: {message}"),
            "HEAD",
            &commit,
            parent,
        ])
        .map(drop)
    }

    /// An editor's git may hold the index for a moment.
    fn stage(&self, updates: &Updates, any_object: &str) -> Result<()> {
        let mut updated = update(&self.git, updates, any_object);
        for _ in 0..10 {
            if updated.is_err() {
                std::thread::sleep(Duration::from_millis(200));
                updated = update(&self.git, updates, any_object);
            }
        }
        updated
    }
}

fn has_conflict_markers(content: &[u8]) -> bool {
    let has = |marker: &[u8]| {
        content
            .split(|byte| *byte == b'\n')
            .any(|line| line.starts_with(marker))
    };
    has(b"<<<<<<<") && has(b"=======") && has(b">>>>>>>")
}
