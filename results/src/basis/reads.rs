//! The files that an attempt was seen to read and write.

use std::os::unix::fs::MetadataExt;

use serde::{Deserialize, Serialize};
use system::path::{covers, from_name};

use crate::basis::Basis;
use crate::basis::survey::{Fingerprint, Survey};

/// A larger file is known by its size and time, so that gigabytes of data cost nothing.
const MOST_HASHED_BYTES: u64 = 16 << 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Written {
    /// A file that it wrote whole without first reading it, which makes that an output.
    Made(Fingerprint),
    /// An output that a rerun must still find there. Either the task opened it for reading first,
    /// as `readr` does to see how it is compressed, or it has what another file had.
    Rewritten(Fingerprint),
    /// A folder or a link that it made.
    Name,
    /// A file that it edited or appended to, or that no result is in.
    Changed,
    /// A file that it read, and then deleted, moved or replaced.
    Consumed,
}

impl Basis {
    /// Notes a file as it is now, unless the basis has it already.
    pub fn note_read(&mut self, survey: &mut Survey, name: String) {
        let mut declared = self
            .inputs
            .keys()
            .chain(self.upstream.keys())
            .chain(self.named.keys());
        if !declared.any(|declared| covers(declared.as_ref(), name.as_ref())) {
            self.read
                .extend(survey.learned_file(&name).map(|file| (name, file)));
        }
    }

    /// For a file that changed while it was being read, so that no version can count as the one
    /// that was.
    pub fn mark_stale(&mut self, name: &str) {
        self.read.insert(name.to_owned(), Fingerprint::default());
    }

    /// The outputs that were learned.
    pub fn made(&self) -> impl Iterator<Item = (&String, &Fingerprint)> {
        self.written
            .iter()
            .filter_map(|(name, written)| match written {
                Written::Made(file) | Written::Rewritten(file) => Some((name, file)),
                _ => None,
            })
    }
}

impl Survey {
    fn size_and_time(&self, name: &str) -> Option<(u64, String)> {
        let about = self
            .project()
            .path(from_name(name))
            .metadata()
            .ok()
            .filter(|about| about.is_file())?;
        let modified = about
            .mtime()
            .saturating_mul(1_000_000_000)
            .saturating_add(about.mtime_nsec());
        Some((about.len(), format!("{} bytes at {modified}", about.len())))
    }

    /// `None` if it is no file, or cannot be read.
    pub fn learned_file(&mut self, name: &str) -> Option<Fingerprint> {
        match self.size_and_time(name)? {
            (bytes, sha256) if bytes > MOST_HASHED_BYTES => Some(Fingerprint {
                sha256,
                stamp: String::new(),
            }),
            _ => self.fingerprint(name, &[]).ok()?,
        }
    }

    /// Whether a learned file is as it was then. `None` if it is gone.
    pub fn is_as_learned(&mut self, name: &str, then: &Fingerprint) -> Option<bool> {
        if then.stamp.is_empty() {
            return Some(self.size_and_time(name)?.1 == then.sha256);
        }
        self.is_as(name, &[], then)
    }
}
