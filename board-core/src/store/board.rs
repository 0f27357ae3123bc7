//! Where a board's files are, and reading one task without its lock.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use system::files::Stamp;
use system::{Fields, Lock, Project, Result, TaskId, files, invalid, os, text};
use task_core::{BlockedKind, Format, State, Task, fields};

use super::upgrade;
use crate::store::history::Entry;
use crate::store::{history, synced};

const FORMAT: u32 = Format::CURRENT.0;
/// A task file's limit. Half of it is for what a person wrote, which leaves room for any outcome.
pub(crate) const MAX_FILE_BYTES: u64 = 4 << 20;

#[derive(Clone, Debug)]
pub struct Board {
    pub(crate) project: Project,
    pub(crate) folder: PathBuf,
    /// Holds a folder of attempts for each task.
    pub(crate) logs: PathBuf,
}

/// A task with the bytes that it was read from.
pub(crate) struct Stored {
    pub task: Task,
    pub bytes: Vec<u8>,
    pub stamp: Stamp,
}

impl Board {
    /// The project's board, in `.tasks/`. Nothing is created until something is written.
    pub fn open(project: &Project) -> Result<Self> {
        Self::at(
            project,
            project.path(".tasks"),
            project.runs().join("tasks"),
        )
    }

    /// A private board, which keeps its tasks and their logs in `folder`.
    pub fn open_private(project: &Project, folder: &Path) -> Result<Self> {
        Self::at(project, folder.join("board"), folder.join("tasks"))
    }

    fn at(project: &Project, folder: PathBuf, logs: PathBuf) -> Result<Self> {
        let board = Self {
            project: project.clone(),
            folder,
            logs,
        };
        if board.is_old()? {
            // Until that can be done, the board can still be read.
            let _ = board.migrate();
        }
        board.finish_undos();
        Ok(board)
    }

    /// An error for a format that is newer than this release's.
    pub(crate) fn is_old(&self) -> Result<bool> {
        let path = self.folder.join(".version");
        let Some(version) = files::read_text(&path)? else {
            return Ok(false);
        };
        match version.trim().parse() {
            Ok(version @ ..=FORMAT) => Ok(version < FORMAT),
            _ => Err(invalid!(
                "{} gives format {}, which is newer than this release's {FORMAT}; upgrade \
                 Dawnboard",
                path.display(),
                text::clip(version.trim(), 20)
            )),
        }
    }

    pub(crate) fn write_version(&self) -> Result<()> {
        files::replace(
            &self.folder.join(".version"),
            format!("{FORMAT}\n").as_bytes(),
        )
    }

    /// Readies the board to be written.
    pub fn create(&self) -> Result<()> {
        if self.is_old()? {
            self.migrate()?;
        } else if !self.folder.join(".version").exists() {
            files::make_folder(&self.folder.join(".log"))?;
            self.write_version()?;
            for folder in self
                .folder
                .ancestors()
                .take_while(|folder| folder.starts_with(self.project.root()))
            {
                files::sync(folder)?;
            }
        }
        self.project.keep_out_of_git(&self.folder);
        Ok(())
    }

    pub fn project(&self) -> &Project {
        &self.project
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The id of the fan-out whose board this is, from the name of the folder that it lies in.
    pub fn fanout(&self) -> Option<&OsStr> {
        let private = self
            .folder
            .parent()
            .filter(|folder| *folder != self.project.root());
        private?.file_name()
    }

    pub fn logs(&self, id: &TaskId) -> PathBuf {
        self.logs.join(id.as_str())
    }

    /// Says so if the board is where locks and renames cannot be trusted.
    pub fn disk_warning(&self) -> Option<String> {
        let folder = self.folder.ancestors().find(|folder| folder.exists())?;
        let kind = os::network_file_system(folder).or_else(|| synced::service(folder))?;
        Some(format!(
            "the board is on a network or synced file system ({kind}), where locks and renames \
             are unreliable; keep the project on a local disk"
        ))
    }

    pub(crate) fn path(&self, state: State, id: &TaskId) -> PathBuf {
        self.folder.join(file_name(state, id))
    }

    pub(crate) fn history_path(&self, id: &TaskId) -> PathBuf {
        self.folder.join(format!(".log/{}", id.key()))
    }

    /// Everything that has happened to a task, oldest first.
    pub fn history(&self, id: &TaskId) -> Result<Vec<Entry>> {
        Ok(files::lines(&self.history_path(id))?
            .filter_map(Entry::read)
            .collect())
    }

    /// The task as it was with its latest result, whatever has become of it since.
    pub fn last_done(&self, id: &TaskId) -> Option<Task> {
        history::last_done(&std::fs::read(self.history_path(id)).ok()?)
    }

    /// Whether a live process holds the task, as its owner does from claim to outcome.
    pub fn is_held(&self, id: &TaskId) -> bool {
        Lock::is_held(&self.history_path(id))
    }

    /// In progress under a live owner. A dead one's task is in progress too, until somebody
    /// recovers it.
    pub fn is_running(&self, task: &Task) -> bool {
        task.progress.state == State::InProgress && self.is_held(&task.id)
    }

    /// Keeps anyone from changing or running the task while the lock lives. `None` while another
    /// holds it.
    pub fn pin(&self, id: &TaskId) -> Result<Option<Lock>> {
        Lock::try_take(&self.history_path(id))
    }

    pub(crate) fn has(&self, state: State, id: &TaskId) -> bool {
        self.path(state, id).symlink_metadata().is_ok()
    }

    /// The states that have a file for this id, most authoritative first. Empty only if it really
    /// has none.
    pub(crate) fn locate(&self, id: &TaskId) -> Vec<State> {
        let look = || {
            State::ALL
                .into_iter()
                .filter(|state| self.has(*state, id))
                .collect::<Vec<_>>()
        };
        let mut states = look();
        // Every rename follows an entry in the history, so without a history there was none. While
        // it stands still, one rename at most can hide the file or show it twice, and it can fool
        // only one of two looks.
        while states.len() != 1 {
            let before = Stamp::of(&self.history_path(id));
            if before.is_none() {
                break;
            }
            let first = look();
            let second = look();
            if Stamp::of(&self.history_path(id)) == before {
                let is_fooled = second.is_empty() || (first.len() == 1 && second.len() > 1);
                states = if is_fooled { first } else { second };
                break;
            }
            states = second;
        }
        if states.len() > 1 {
            let recorded = history::last_task(&self.history_path(id));
            states.sort_by_key(|state| std::cmp::Reverse(authority(*state, id, recorded.as_ref())));
        }
        states
    }

    pub(crate) fn is_done(&self, id: &TaskId) -> bool {
        self.has(State::Done, id) && self.locate(id).first() == Some(&State::Done)
    }

    /// The id as its task has it, if that is in another case. A dependency may be named before it
    /// is added.
    pub(crate) fn other_spelling(&self, id: &TaskId) -> Option<TaskId> {
        let has_case = id
            .as_str()
            .chars()
            .any(|c| c.is_lowercase() || c.is_uppercase());
        let likeliest_first = [
            State::Done,
            State::Pending,
            State::InProgress,
            State::Blocked,
        ];
        if !has_case || likeliest_first.into_iter().any(|state| self.has(state, id)) {
            return None;
        }
        history::last_task(&self.history_path(id))
            .map(|known| known.id)
            .filter(|known| known != id)
    }

    /// The task of this id, ignoring case.
    pub fn get(&self, id: &TaskId) -> Result<Option<Task>> {
        if let Some(stored) = self.load(id)? {
            return Ok(Some(stored.task));
        }
        match history::last_task(&self.history_path(id)).filter(|known| known.id != *id) {
            Some(known) => Ok(self.load(&known.id)?.map(|stored| stored.task)),
            None => Ok(None),
        }
    }

    pub fn require(&self, id: &TaskId) -> Result<Task> {
        self.get(id)?
            .ok_or_else(|| invalid!("no task has the id {id}; `orchestrator task list` shows them"))
    }

    /// Reads the task in whatever state it is, following it if it is renamed meanwhile.
    pub(crate) fn load(&self, id: &TaskId) -> Result<Option<Stored>> {
        while let Some(&state) = self.locate(id).first() {
            match self.read(state, id) {
                Err(error) if error.is_not_found() && !self.path(state, id).is_symlink() => {}
                read => return read.map(|stored| Some(stored.normalised())),
            }
        }
        Ok(None)
    }

    /// The same, trying first the state in which it was last seen.
    pub(crate) fn load_from(&self, state: State, id: &TaskId) -> Result<Option<Stored>> {
        self.read(state, id)
            .map(|stored| Some(stored.normalised()))
            .or_else(|_| self.load(id))
    }

    /// Reads one file. The task's state is the one in the file's name.
    pub(crate) fn read(&self, state: State, id: &TaskId) -> Result<Stored> {
        let (bytes, stamp) = files::read_stamped(&self.path(state, id), MAX_FILE_BYTES)?;
        let mut task = match parse(&bytes, id) {
            Ok(task) => task,
            Err(error) => (self.lost_to_power_cut(&bytes, id)).ok_or_else(|| {
                invalid!("{}: {error}", self.project.relative(&self.path(state, id)))
            })?,
        };
        // A retry that was killed before its rename has emptied the file. While the name says done,
        // the result stands.
        let revision = task.progress.meta.revision;
        if state == State::Done
            && task.progress.state != State::Done
            && let Some(before) = history::before_retry(&self.history_path(id), revision)
        {
            task.progress = before.progress;
            task.progress.meta.revision = revision;
        }
        if let Some(basis) = &mut task.progress.meta.record.basis {
            self.read_whole(basis);
        }
        task.progress.state = state;
        if state != State::Done {
            for dependency in &mut task.spec.blocked_by {
                if let Some(spelling) = self.other_spelling(dependency) {
                    *dependency = spelling;
                }
            }
        }
        if task.progress.meta.order == 0 {
            task.progress.meta.order = stamp.modified_micros();
        }
        Ok(Stored { task, bytes, stamp })
    }

    /// Only the history is synced at each step, so a power cut can leave the file itself blank.
    fn lost_to_power_cut(&self, bytes: &[u8], id: &TaskId) -> Option<Task> {
        let is_blank = bytes.iter().all(|byte| *byte == 0);
        let last = is_blank
            .then(|| history::last_transition(&std::fs::read(self.history_path(id)).ok()?))
            .flatten()?;
        (last.boot != os::boot() && last.event != history::REMOVED)
            .then_some(last.task)
            .flatten()
    }
}

impl Stored {
    fn normalised(mut self) -> Self {
        normalise(&mut self.task);
        self
    }
}

/// Where a hand has left a task two files, the real one ranks highest: a claim, else the one that
/// the history agrees with, else the later state.
pub(crate) fn authority(state: State, id: &TaskId, recorded: Option<&Task>) -> impl Ord + use<> {
    (
        state == State::InProgress,
        recorded.map(|task| (task.id == *id, task.progress.state == state)),
        state,
    )
}

/// Makes the inside of a task agree with its state, whatever a hand has done to it.
pub(crate) fn normalise(task: &mut Task) {
    let is_decision = task.is_decision();
    let progress = &mut task.progress;
    match (progress.state, progress.blocked_kind) {
        (State::Blocked, Some(BlockedKind::Cancelled)) => {}
        (State::Pending | State::Blocked, _) if is_decision => {
            progress.block(BlockedKind::Decision, "only a person can decide this");
        }
        (State::Blocked, None | Some(BlockedKind::Decision)) => {
            progress.block(BlockedKind::Question, "held for a person")
        }
        (State::Blocked, _) => {}
        _ => (progress.blocked_kind, progress.reason) = (None, None),
    }
    if progress.state != State::Done {
        progress.result = None;
    }
    if progress.state == State::Pending {
        (progress.owner, progress.summary, progress.finished_at) = (None, None, None);
    }
}

pub(crate) fn parse(bytes: &[u8], id: &TaskId) -> Result<Task> {
    let text = files::decode(bytes, "its text")?;
    let given: Fields = serde_json::from_str(&text)
        .map_err(|error| invalid!("it is not a JSON object: {error}"))?;
    let by_hand = !given.contains_key("dawnboard");
    let spell = |(key, value): (String, _)| {
        (
            by_hand
                .then(|| fields::known(&key))
                .flatten()
                .map_or(key, str::to_owned),
            value,
        )
    };
    let task = upgrade::read(given.into_iter().map(spell).collect(), Some(id))?;
    if task.id != *id {
        return Err(invalid!(
            "its `id` is {}, but its name says {id}; make them agree",
            task.id
        ));
    }
    if task.progress.state == State::Pending || by_hand {
        if bytes.len() as u64 > MAX_FILE_BYTES / 2 {
            return Err(invalid!(
                "it is larger than {} bytes; put its data in another file",
                MAX_FILE_BYTES / 2
            ));
        }
        task.validate()?;
        // A slip in one of these two could hand a person's decision to an agent, so even an edit is
        // checked.
        if let Some((key, field)) = fields::suspect_column(&task)
            && !task.progress.meta.kept_columns
            && (by_hand
                || (["owner_pool", "blocked_by"].contains(&field)
                    && fields::near_miss(key).is_some()))
        {
            return Err(invalid!(
                "`{key}` looks like a slip for `{field}`; mend it, or give it another name"
            ));
        }
    }
    Ok(task)
}

pub(crate) fn file_name(state: State, id: &TaskId) -> String {
    format!("{state}-{id}.json")
}

pub(crate) fn split_name(name: &str) -> Option<(State, TaskId)> {
    let (state, id) = name.strip_suffix(".json")?.split_once('-')?;
    Some((state.parse().ok()?, id.parse().ok()?))
}
