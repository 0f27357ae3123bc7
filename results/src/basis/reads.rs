//! The files that an attempt was seen to read, as part of what its result rests on.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use system::Project;
use system::path::covers;

use crate::basis::Basis;
use crate::basis::survey::{Fingerprint, Survey};

/// Each is stored with the task, and looked at by every `status`.
const MOST_READS: usize = 1000;
/// A larger file is known by its size and time, so that gigabytes of data cost nothing.
const MOST_HASHED_BYTES: u64 = 16 << 20;

fn size_and_time(project: &Project, name: &str) -> Option<(u64, String)> {
    let about = project
        .path(name)
        .metadata()
        .ok()
        .filter(|about| about.is_file())?;
    let modified = about
        .mtime()
        .saturating_mul(1_000_000_000)
        .saturating_add(about.mtime_nsec());
    Some((about.len(), format!("{} bytes at {modified}", about.len())))
}

impl Basis {
    /// Notes the files as they are now, but for those that it rests on already and those under
    /// `own`.
    pub fn note_reads<'a>(
        &mut self,
        project: &Project,
        names: impl Iterator<Item = &'a str>,
        own: &[PathBuf],
    ) {
        self.read.clear();
        let mut survey = Survey::new(project, false);
        for name in names {
            let mut declared = self
                .inputs
                .keys()
                .chain(self.upstream.keys())
                .chain(self.named.keys());
            let is_own = own.iter().any(|own| project.path(name).starts_with(own));
            if is_own || declared.any(|declared| covers(declared.as_ref(), name.as_ref())) {
                continue;
            }
            if self.read.len() == MOST_READS {
                self.unknown_reads = Some(format!("only the first {MOST_READS} are kept"));
                return;
            }
            let file = match size_and_time(project, name) {
                Some((bytes, sha256)) if bytes > MOST_HASHED_BYTES => Some(Fingerprint {
                    sha256,
                    stamp: String::new(),
                }),
                Some(_) => survey.fingerprint(name, &[]).ok().flatten(),
                None => None,
            };
            self.read.extend(file.map(|file| (name.to_owned(), file)));
        }
    }

    /// For a file that changed while it was being read, so that no version can count as the one
    /// that was.
    pub fn mark_stale(&mut self, name: &str) {
        self.read.insert(
            name.to_owned(),
            Fingerprint {
                sha256: String::new(),
                stamp: String::new(),
            },
        );
    }
}

impl Survey {
    /// Whether a file that was read is as it was then. `None` if it is gone.
    pub fn is_as_read(&mut self, name: &str, then: &Fingerprint) -> Option<bool> {
        if then.stamp.is_empty() {
            return Some(size_and_time(self.project(), name)?.1 == then.sha256);
        }
        self.is_as(name, &[], then)
    }
}
