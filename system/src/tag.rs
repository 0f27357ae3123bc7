//! Finding and ending every process that a worker started, and no other.
//!
//! A worker's descendants carry its tag twice: in their environment, which also names the workers
//! above it, and as a process mark (see `os::set_mark`), which survives `env -i` and covers the
//! moment between fork and exec.

use std::fmt;
use std::str::FromStr;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::{invalid, os};

/// The top byte of every tag, so that no ordinary limit is mistaken for one.
const SIGNATURE: u64 = 0x5d;
/// The low bits number a worker's attempts and subagents.
const CHILD_BITS: u64 = (1 << 16) - 1;
/// A process in uninterruptible I/O outlasts SIGKILL; its task then waits for a later purge.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Tag(u64);

impl Tag {
    /// Lists the tags of every worker above a process.
    pub const VARIABLE: &str = os::TAG_VARIABLE;

    pub fn random() -> Self {
        use std::hash::BuildHasher;
        // The standard hasher's keys come from the system's random source.
        let random = std::hash::RandomState::new().hash_one(std::process::id());
        Self(SIGNATURE << 56 | (random >> 8 & !CHILD_BITS))
    }

    /// The tag of this worker's nth attempt or subagent. Purging the worker's tag reaches it too.
    pub fn child(self, nth: u16) -> Self {
        Self(self.0 | u64::from(nth.max(1)))
    }

    pub fn number(self) -> u64 {
        self.0
    }

    pub fn from_number(number: u64) -> Option<Self> {
        (number >> 56 == SIGNATURE).then_some(Self(number))
    }

    /// Whether some worker started this process. Ask before this process takes a mark of its own.
    pub fn inherited() -> bool {
        std::env::var_os(Self::VARIABLE).is_some()
            || os::mark(std::process::id())
                .and_then(Self::from_number)
                .is_some()
    }

    /// Whether `other` is this tag, or a child of it.
    pub fn covers(self, other: Self) -> bool {
        other == self || other.0 & !CHILD_BITS == self.0
    }

    /// Zombies do not count: each sandbox leaves one until init reaps it, and none is worth a
    /// purge.
    pub fn marks(self, pid: u32) -> bool {
        os::mark(pid).is_some_and(|mark| self.covers(Self(mark)))
            && os::process(pid).is_some_and(|process| !process.ended)
    }

    pub fn is_carried_by(self, pid: u32) -> bool {
        // Reading an environment is slow, and another attempt of the same worker is known by its
        // mark.
        let is_beside =
            |mark: u64| mark & !CHILD_BITS == self.0 & !CHILD_BITS && !self.covers(Self(mark));
        let is_named = |tags: String| tags.split(' ').any(|tag| tag == self.to_string());
        match os::mark(pid) {
            Some(mark) if is_beside(mark) => false,
            Some(mark) if self.covers(Self(mark)) && self.marks(pid) => true,
            _ => os::variable(pid, Self::VARIABLE).is_some_and(is_named),
        }
    }

    /// Kills whatever carries the tag. False if something would not die.
    pub fn purge(self) -> bool {
        self.purge_except(&[])
    }

    /// The same, sparing some processes and their descendants.
    pub fn purge_except(self, spared: &[u32]) -> bool {
        let start = Instant::now();
        let mut clean_scans = 0;
        // One clean scan is no proof: a process can fork and exit while it runs.
        while clean_scans < 2 {
            let victims = self.victims(spared);
            if victims.is_empty() {
                clean_scans += 1;
                continue;
            }
            if start.elapsed() > PATIENCE {
                return false;
            }
            clean_scans = 0;
            victims.iter().for_each(os::kill);
            std::thread::sleep(Duration::from_millis(1).max(start.elapsed() / 8));
        }
        true
    }

    fn victims(self, spared: &[u32]) -> Vec<os::Process> {
        let me = std::process::id();
        let pids = os::pids();
        let carriers: Vec<u32> = pids
            .iter()
            .copied()
            .filter(|&pid| pid != me && self.is_carried_by(pid))
            .collect();
        if carriers.iter().all(|pid| spared.contains(pid)) {
            return Vec::new();
        }
        let table: Vec<_> = pids.into_iter().filter_map(os::process).collect();
        // Asked again, since an id may have passed to a stranger before the table was read.
        let doomed = os::descendants(
            &table,
            carriers
                .into_iter()
                .filter(|&pid| self.is_carried_by(pid))
                .collect(),
        );
        let safe = os::descendants(&table, spared.iter().copied().collect());
        let is_victim = |p: &os::Process| {
            p.pid != me && !p.ended && doomed.contains(&p.pid) && !safe.contains(&p.pid)
        };
        table.into_iter().filter(is_victim).collect()
    }
}

impl fmt::Display for Tag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:x}", self.0)
    }
}

impl FromStr for Tag {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        u64::from_str_radix(text, 16)
            .ok()
            .and_then(Self::from_number)
            .ok_or_else(|| invalid!("{text:?} is not a tag"))
    }
}

impl TryFrom<String> for Tag {
    type Error = Error;
    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Tag> for String {
    fn from(tag: Tag) -> Self {
        tag.to_string()
    }
}
