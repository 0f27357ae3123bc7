//! A task under its lock. Only the holder writes or renames the task's file, and every change goes
//! through `commit`.
//!
//! Taking the lock also repairs whatever the last holder left half done, so a `LockedTask` always
//! starts out consistent.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use landing::{Landing, Recovery};
use system::{Context, Lock, Result, Tag, TaskId, files, invalid, note, os};
use task_core::{State, Task};

use crate::store::board::{Board, MAX_FILE_BYTES};
use crate::store::history::Entry;
use crate::store::{attempts, board, fault, history};

pub(crate) const SET_ASIDE: &str = ".set-aside";

pub(crate) struct LockedTask {
    pub board: Board,
    pub task: Task,
    lock: Lock,
    /// The state in the file's name, and its content, when this holder last read or wrote it.
    named: State,
    bytes: Vec<u8>,
    /// Whether the history has the task's present wording. If not, only the file does, and it is
    /// about to be replaced.
    is_recorded: bool,
    /// How much of the history this holder has read or written.
    seen: u64,
    /// The file that a claim replaced. Freeing its blocks can wait for the disk, so that is put off
    /// until this is dropped, which for a quick task happens beside its sync.
    replaced: Option<fs::File>,
}

#[expect(clippy::large_enum_variant, reason = "matched at once, never stored")]
pub(crate) enum Hold {
    Taken(LockedTask),
    Busy,
    Missing,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Durability {
    /// Losing the step to a power cut only repeats it.
    Lazy,
    /// The history is synced before the file shows the step.
    Recorded,
    /// The rename is synced too: no worker would come by to redo a person's command.
    Visible,
}

impl Board {
    pub(crate) fn hold(&self, id: &TaskId) -> Result<Hold> {
        let path = self.history_path(id);
        let Some(lock) = Lock::try_take(&path)? else {
            return Ok(Hold::Busy);
        };
        let mut past = vec![0; lock.file().metadata().at("read", &path)?.len() as usize];
        lock.file().read_exact_at(&mut past, 0).at("read", &path)?;
        let last = history::last_transition(&past).filter(|entry| entry.event != history::REMOVED);
        // In a copy of the project, the claim's processes are the original's.
        let is_own =
            |entry: &&Entry| entry.place.is_none() || entry.place == files::identity(lock.file());
        let tag = last.as_ref().filter(is_own).and_then(|entry| entry.tag);
        let recorded = last.and_then(|entry| entry.task);

        let Some((named, id)) = self.choose_file(id, recorded.as_ref())? else {
            return Ok(Hold::Missing);
        };
        let (task, bytes) = match (self.read(named, &id), &recorded) {
            (Ok(stored), _) => (stored.task, stored.bytes),
            (Err(error), _) if error.is_not_found() && !self.has(named, &id) => {
                return Ok(Hold::Missing);
            }
            // A spoilt file must not keep a dead owner's task for ever. `commit` sets it aside.
            (Err(_), Some(recorded)) if named == State::InProgress => {
                (recorded.clone(), Vec::new())
            }
            (Err(error), _) => return Err(error),
        };
        let is_recorded = recorded
            .as_ref()
            .is_some_and(|recorded| recorded.spec == task.spec);
        let mut held = LockedTask {
            board: self.clone(),
            task,
            lock,
            named,
            bytes,
            is_recorded,
            seen: past.len() as u64,
            replaced: None,
        };
        let was_behind = recorded.is_some_and(|recorded| held.catch_up(recorded));

        if held.task.progress.state == State::InProgress {
            // The lock was free, so the owner is dead. Its commands must be gone before anyone runs
            // the task again.
            if !fault::is_on("no-purge") && tag.is_some_and(|tag| !tag.purge()) {
                return Ok(Hold::Busy);
            }
            fault::point("recovered", "purged");
            let owner = held
                .task
                .progress
                .owner
                .clone()
                .unwrap_or_else(|| "its owner".to_owned());
            let event = match Landing::recover(&self.project, &held.task, false)? {
                Recovery::Ended(outcome) => {
                    attempts::after_outcome(&mut held.task, &outcome, false)
                }
                Recovery::Busy => return Ok(Hold::Busy),
                _ => attempts::after_death(
                    &mut held.task,
                    &format!("{owner} died"),
                    history::wants_cancel(&past),
                ),
            };
            held.commit(event, None, Durability::Recorded)?;
        } else {
            board::normalise(&mut held.task);
            if was_behind || held.task.progress.state != named {
                held.commit(history::REPAIRED, None, Durability::Recorded)?;
            }
        }
        Ok(Hold::Taken(held))
    }

    /// Finds the task's one true file, and sets any other aside: an editor's late save, or a second
    /// task of the id.
    fn choose_file(&self, id: &TaskId, recorded: Option<&Task>) -> Result<Option<(State, TaskId)>> {
        let other_spelling = recorded.map(|task| &task.id).filter(|known| *known != id);
        let spellings = [id].into_iter().chain(other_spelling);
        let mut found: Vec<_> = spellings
            .flat_map(|id| State::ALL.map(|state| (state, id)))
            .collect();
        found.retain(|(state, id)| self.has(*state, id));
        found.sort_by_key(|(state, id)| board::authority(*state, id, recorded));
        let Some((state, id)) = found.pop() else {
            return Ok(None);
        };
        for (other_state, other_id) in found {
            let real = self.path(state, id);
            let other = self.path(other_state, other_id);
            // On a disk that ignores case, two spellings are one file.
            if files::Stamp::of(&real) != files::Stamp::of(&other) {
                self.set_aside(&other, &board::file_name(other_state, other_id))?;
            }
        }
        Ok(Some((state, id.clone())))
    }

    pub(crate) fn set_aside(&self, path: &Path, name: &str) -> Result<()> {
        let folder = self.folder.join(SET_ASIDE);
        files::make_folder(&folder)?;
        let place = folder.join(format!("{name}.{}", files::unique_name()));
        if files::optional(fs::rename(path, &place).at("set aside", path))?.is_some() {
            note!(
                "{name} is a second copy of a task that has moved on; it is kept as {}",
                self.project.relative(&place)
            );
        }
        Ok(())
    }

    /// Repairs one task if nobody holds it: a dead owner's claim, a duplicate file, a decision
    /// named `pending`.
    pub fn mend(&self, id: &TaskId) -> Result<Option<Task>> {
        match self.hold(id)? {
            Hold::Taken(held) => Ok(Some(held.task)),
            Hold::Busy | Hold::Missing => Ok(None),
        }
    }
}

impl LockedTask {
    /// Takes the progress from the history if the file is behind it: a crash fell between the two,
    /// or an editor saved an old copy. The wording stays the file's, so an edit is never undone.
    fn catch_up(&mut self, recorded: Task) -> bool {
        let file = &self.task.progress;
        let known = &recorded.progress;
        let is_same_task = file.created_at == known.created_at || known.state == self.named;
        let is_behind = self.named == State::InProgress
            || (self.named == State::Pending && known.state == State::InProgress)
            || (is_same_task && file.meta.revision < known.meta.revision);
        if is_behind {
            self.task.progress = recorded.progress;
        }
        is_behind
    }

    pub(crate) fn path(&self) -> PathBuf {
        self.board.path(self.named, &self.task.id)
    }

    /// Takes in an edit made to the file while the task was held.
    pub(crate) fn adopt_edit(&mut self) {
        if let Ok(bytes) = files::read(&self.path(), MAX_FILE_BYTES)
            && bytes != self.bytes
            && let Ok(edited) = board::parse(&bytes, &self.task.id)
        {
            (self.task.spec, self.bytes) = (edited.spec, bytes);
        }
    }

    pub(crate) fn cancel_requested(&self) -> bool {
        let mut unseen = [0; 4096];
        let length = self
            .lock
            .file()
            .read_at(&mut unseen, self.seen)
            .unwrap_or(0);
        history::wants_cancel(&unseen[..length])
    }

    /// Stores `self.task`. The history's entry is the commit point; a crash after it is rolled
    /// forward by `hold`.
    pub(crate) fn commit(
        &mut self,
        event: &str,
        tag: Option<Tag>,
        durability: Durability,
    ) -> Result<()> {
        let draft = self.begin(event, tag)?;
        self.complete(event, draft, durability)
    }

    /// The first half of a commit, which waits for no disk. Returns what the task's file is to
    /// hold.
    pub(crate) fn begin(&mut self, event: &str, tag: Option<Tag>) -> Result<Vec<u8>> {
        self.task.progress.meta.revision += 1;
        let stored = self.board.with_small_basis(&self.task)?;
        let bytes = render(&stored)?;
        // Written first, so that a full disk fails here, where nothing has changed.
        let written = files::write(&self.draft(), &bytes).and_then(|_| {
            fault::point(event, "drafted");
            self.record(event, tag, &stored)
        });
        self.seen = written.inspect_err(|_| drop(fs::remove_file(self.draft())))?;
        fault::point(event, "recorded");
        Ok(bytes)
    }

    pub(crate) fn complete(
        &mut self,
        event: &str,
        bytes: Vec<u8>,
        durability: Durability,
    ) -> Result<()> {
        if durability != Durability::Lazy || !self.is_recorded {
            self.sync()
                .inspect_err(|_| drop(fs::remove_file(self.draft())))?;
        }
        self.swap_in(&self.draft())?;
        self.bytes = bytes;
        fault::point(event, "rewritten");
        self.rename()?;
        fault::point(event, "renamed");
        if durability == Durability::Visible {
            files::sync(&self.board.folder)
        } else {
            Ok(())
        }
    }

    fn draft(&self) -> PathBuf {
        self.board
            .folder
            .join(format!(".tmp/{}", self.task.id.key()))
    }

    /// Returns the history's new length.
    pub(crate) fn record(&self, event: &str, tag: Option<Tag>, stored: &Task) -> Result<u64> {
        let by = self.task.progress.owner.as_deref();
        let place = tag.and_then(|_| files::identity(self.lock.file()));
        let entry = Entry {
            tag,
            place,
            ..Entry::now(event, by, Some(stored))
        };
        files::append_counted(
            self.lock.file(),
            &self.board.history_path(&self.task.id),
            &entry,
        )
    }

    pub(crate) fn sync(&mut self) -> Result<()> {
        let synced = fault::disk(&self.board.project).and_then(|()| self.lock.file().sync_data());
        synced.at("sync", &self.board.history_path(&self.task.id))?;
        if !std::mem::replace(&mut self.is_recorded, true) {
            files::sync(&self.board.folder.join(".log"))?;
        }
        Ok(())
    }

    /// Exchanging hands back the old file, so an edit that slipped in since it was read is seen and
    /// kept.
    fn swap_in(&mut self, draft: &Path) -> Result<()> {
        let path = self.path();
        match os::exchange(draft, &path) {
            Ok(true) if files::read(draft, MAX_FILE_BYTES).is_ok_and(|old| old == self.bytes) => {
                if self.task.progress.state == State::InProgress {
                    self.replaced = fs::File::open(draft).ok();
                }
                fs::remove_file(draft).at("remove", draft)
            }
            Ok(true) => self
                .board
                .set_aside(draft, &board::file_name(self.named, &self.task.id)),
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error).at("write", &path),
            _ => fs::rename(draft, &path).at("write", &path),
        }
    }

    fn rename(&mut self) -> Result<()> {
        let state = self.task.progress.state;
        while state != self.named {
            let from = self.path();
            let to = self.board.path(state, &self.task.id);
            match os::rename_new(&from, &to) {
                Ok(()) => self.named = state,
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                    self.board
                        .set_aside(&to, &board::file_name(state, &self.task.id))?;
                }
                Err(error) => return Err(error).at("rename", &from),
            }
        }
        Ok(())
    }
}

pub(crate) fn render(task: &Task) -> Result<Vec<u8>> {
    let pretty = files::to_pretty_json(task);
    // Indenting multiplies the size of deeply nested data.
    let text = if pretty.len() as u64 > MAX_FILE_BYTES / 4 {
        files::to_json(task)
    } else {
        pretty
    } + "\n";
    if text.len() as u64 > MAX_FILE_BYTES {
        return Err(invalid!(
            "task {} is larger than {MAX_FILE_BYTES} bytes; put its data in a file",
            task.id
        ));
    }
    Ok(text.into_bytes())
}
