//! The files that an attempt was seen to read, as part of what its result rests on.

use std::path::PathBuf;

use crate::basis::Basis;
use crate::changes::FileState;
use crate::project::Project;
use crate::survey::{Fingerprint, Survey};

/// Each is stored with the task, and looked at by every `status`.
const MOST_READS: usize = 1000;
/// A larger file is known by its size and time, so that gigabytes of data cost nothing.
const MOST_HASHED_BYTES: u64 = 16 << 20;

fn size_and_time(project: &Project, name: &str) -> Option<(u64, String)> {
    let state = FileState::from(&project.path(name).metadata().ok().filter(|about| about.is_file())?);
    Some((state.bytes, format!("{} bytes at {}", state.bytes, state.modified)))
}

impl Basis {
    /// Notes the files as they are now, but for those that it rests on already and those under `own`.
    pub(crate) fn note_reads<'a>(&mut self, project: &Project, names: impl Iterator<Item = &'a str>, own: &[PathBuf]) {
        self.read.clear();
        let mut survey = Survey::new(project, false);
        for name in names {
            let mut declared = self.inputs.keys().chain(self.upstream.keys()).chain(self.named.keys());
            let is_own = own.iter().any(|own| project.path(name).starts_with(own));
            if is_own || declared.any(|declared| Survey::covers(declared.as_ref(), name.as_ref())) {
                continue;
            }
            if self.read.len() == MOST_READS {
                self.unknown_reads = Some(format!("only the first {MOST_READS} are kept"));
                return;
            }
            let file = match size_and_time(project, name) {
                Some((bytes, sha256)) if bytes > MOST_HASHED_BYTES => {
                    Some(Fingerprint { sha256, stamp: String::new() })
                }
                Some(_) => survey.fingerprint(name, &[]).ok().flatten(),
                None => None,
            };
            self.read.extend(file.map(|file| (name.to_owned(), file)));
        }
    }

    /// For a file that changed while it was being read, so that no version can count as the one that was.
    pub fn spoil_read(&mut self, name: &str) {
        self.read.insert(name.to_owned(), Fingerprint { sha256: String::new(), stamp: String::new() });
    }

    /// The project's files that the attempt was seen to read, besides those that its task declares or names.
    pub fn learned_reads(&self) -> impl Iterator<Item = &str> {
        self.read.keys().map(String::as_str)
    }

    /// Why the attempt may have read more, where a view was meant to learn that.
    pub fn unknown_reads(&self) -> Option<&str> {
        self.unknown_reads.as_deref()
    }

    pub fn set_unknown_reads(&mut self, why: &str) {
        self.unknown_reads = Some(why.to_owned());
    }
}

/// `None` if it is gone.
pub(crate) fn is_as_read(survey: &mut Survey, name: &str, then: &Fingerprint) -> Option<bool> {
    if then.stamp.is_empty() {
        return Some(size_and_time(survey.project(), name)?.1 == then.sha256);
    }
    survey.is_as(name, &[], then)
}
