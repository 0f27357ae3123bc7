//! One file's change, as a patch, a size or JSON.

use landing::{Change, Changes, FileState};
use serde_json::{Value, json};
use system::text;

pub struct FileDiff<'a> {
    pub verb: &'static str,
    change: &'a Change,
    /// The hunks; `None` where a side is large or no text.
    hunks: Option<String>,
}

impl<'a> FileDiff<'a> {
    pub fn all(changes: &'a Changes) -> Vec<Self> {
        changes
            .files()
            .into_iter()
            .map(|(verb, change)| Self::of(changes, verb, change))
            .collect()
    }

    fn of(changes: &Changes, verb: &'static str, change: &'a Change) -> Self {
        let is_text = |bytes: &Vec<u8>| {
            bytes
                .iter()
                .all(|byte| *byte >= b' ' || b"\t\n\r\x0c\x1b".contains(byte))
        };
        let hunks = changes
            .hunks(change)
            .filter(is_text)
            .map(|hunks| text::lossy(&hunks).into_owned());
        Self {
            verb,
            change,
            hunks,
        }
    }

    pub fn name(&self) -> String {
        text::printable(&self.change.path.to_string_lossy()).replace('\n', "\\n")
    }

    /// Lines added and removed.
    fn counts(&self) -> Option<[usize; 2]> {
        let hunks = self.hunks.as_ref()?;
        Some(['+', '-'].map(|sign| hunks.lines().filter(|line| line.starts_with(sign)).count()))
    }

    pub fn size(&self) -> String {
        let bytes = |state: Option<FileState>| state.map_or(0, |state| state.bytes);
        let old = self.change.old;
        let new = self.change.new;
        let size = match self.counts() {
            Some([added, removed]) => format!("+{added} -{removed}"),
            None => format!("{} -> {} bytes", bytes(old), bytes(new)),
        };
        match old
            .zip(new)
            .map(|(old, new)| (old.mode & 0o777, new.mode & 0o777))
            .filter(|(old, new)| old != new)
        {
            Some((old, new)) => format!("{size}, mode {old:o} -> {new:o}"),
            None => size,
        }
    }

    pub fn patch(&self) -> String {
        let label = |side, state: Option<FileState>| {
            state.map_or("/dev/null".to_owned(), |_| {
                format!("{side}/{}", self.name())
            })
        };
        match self.hunks.as_ref().filter(|hunks| !hunks.is_empty()) {
            Some(hunks) => format!(
                "--- {}\n+++ {}\n{hunks}",
                label("a", self.change.old),
                label("b", self.change.new)
            ),
            None => format!("{} {}: {}\n", self.verb, self.name(), self.size()),
        }
    }

    pub fn json(&self, with_patch: bool) -> Value {
        let [added, removed] = self.counts().map_or([None; 2], |counts| counts.map(Some));
        let patch = self
            .hunks
            .as_ref()
            .filter(|_| with_patch)
            .map(|_| self.patch());
        let path = self.change.path.to_string_lossy();
        json!({"path": path, "change": self.verb, "added": added, "removed": removed, "patch": patch})
    }
}
