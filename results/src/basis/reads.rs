//! The files that an attempt was seen to read and write.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use system::files;

use serde::{Deserialize, Serialize};
use system::path::{covers, from_name};

use crate::basis::Basis;
use crate::basis::survey::{Fingerprint, Survey};

/// A larger file is known by its size and time, so that gigabytes of data cost nothing.
const MOST_HASHED_BYTES: u64 = 16 << 20;

/// Stands for the stamp of a file whose hash was noted when a task made it.
const NOTED: &str = "noted";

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

    /// Where the hash of the file as it is now was noted, if it is of a kind that has that.
    fn note_path(&self, name: &str) -> Option<PathBuf> {
        let (bytes, state) = self.size_and_time(name)?;
        let notes = self.project().runs().join("hashes");
        (bytes > MOST_HASHED_BYTES || name.ends_with(".dta"))
            .then(|| notes.join(files::digest(format!("{name} {state}"))))
    }

    fn noted(&self, name: &str) -> Option<Fingerprint> {
        let sha256 = files::read_json(&self.note_path(name)?)?;
        Some(Fingerprint {
            sha256,
            stamp: NOTED.to_owned(),
        })
    }

    /// For a file that a task has just made. Even a large one is hashed then, once, so that its
    /// readers stay done when it is made again the same.
    pub fn made_file(&mut self, name: &str) -> Option<Fingerprint> {
        if let Some(note) = self.note_path(name)
            && let Ok(hash) = timeless_hash(&self.project().path(from_name(name)))
            && self.note_path(name).as_ref() == Some(&note)
        {
            // Without the note, the file is known by its size and time.
            let _ = files::replace_json(&note, &hash);
        }
        self.learned_file(name)
    }

    /// `None` if it is no file, or cannot be read.
    pub fn learned_file(&mut self, name: &str) -> Option<Fingerprint> {
        match self.size_and_time(name)? {
            _ if let Some(noted) = self.noted(name) => Some(noted),
            (bytes, sha256) if bytes > MOST_HASHED_BYTES => Some(Fingerprint {
                sha256,
                stamp: String::new(),
            }),
            _ => self.fingerprint(name, &[]).ok()?,
        }
    }

    /// Whether a learned file is as it was then. `None` if it is gone.
    pub fn is_as_learned(&mut self, name: &str, then: &Fingerprint) -> Option<bool> {
        match then.stamp.as_str() {
            "" => Some(self.size_and_time(name)?.1 == then.sha256),
            NOTED => {
                let hashed = || timeless_hash(&self.project().path(from_name(name))).ok();
                let noted = self
                    .noted(name)
                    .filter(|_| !self.rehash)
                    .map(|noted| noted.sha256);
                Some(noted.or_else(hashed)? == then.sha256)
            }
            _ => self.is_as(name, &[], then),
        }
    }
}

/// Stata writes the time into the head of each data file, which is left out here.
fn timeless_hash(path: &Path) -> io::Result<String> {
    let mut file = File::open(path)?;
    let mut part = Vec::new();
    file.by_ref().take(1024).read_to_end(&mut part)?;
    let find = |tag: &[u8]| memchr::memmem::find(&part, tag);
    if let Some((start, end)) = find(b"<timestamp>")
        .zip(find(b"</timestamp>"))
        .filter(|(start, end)| start < end)
        && part.starts_with(b"<stata_dta>")
    {
        part.drain(start..end);
    }
    let mut hashes = String::new();
    while !part.is_empty() {
        hashes += &files::sha256_of(&part);
        part.clear();
        file.by_ref().take(4 << 20).read_to_end(&mut part)?;
    }
    Ok(files::sha256_of(hashes))
}
