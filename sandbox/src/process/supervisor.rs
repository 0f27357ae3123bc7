//! Starts a worker's processes, each with the worker's tag and one of its own, under a guard.

use std::sync::Mutex;

use system::{Context, Project, Result, Tag, invalid, locked, os};
use tokio::process::{Child, Command};

use super::guard;

pub struct Supervisor {
    pub tag: Tag,
    pub project: Project,
    /// The value of the tag's variable for children: the tags above this worker, then its own.
    tags: String,
    pub is_marked: bool,
    /// An orchestrator watches this process, and has a guard of its own.
    pub is_watched: bool,
    guard: Mutex<Option<std::process::Child>>,
}

impl Supervisor {
    pub fn new(project: &Project, given: Option<Tag>) -> Self {
        let tag = given.unwrap_or_else(Tag::random);
        if given.is_some() {
            os::end_with_parent();
        }
        Self {
            tag,
            project: project.clone(),
            tags: std::env::var(Tag::VARIABLE)
                .map_or_else(|_| tag.to_string(), |above| format!("{above} {tag}")),
            is_marked: os::set_mark(Some(tag.number())),
            is_watched: given.is_some(),
            guard: Mutex::default(),
        }
    }

    /// Starts a command in the project, in its own process group. `tag` is the worker's, or a child
    /// of that.
    pub fn spawn(&self, mut command: Command, tag: Tag) -> Result<Child> {
        let mut guard = locked(&self.guard);
        if !self.is_watched
            && guard
                .as_mut()
                .is_none_or(|guard| !matches!(guard.try_wait(), Ok(None)))
        {
            let started = guard::spawn(&self.project, self.tag);
            *guard =
                Some(started.map_err(|error| invalid!("cannot start the guard process: {error}"))?);
        }
        command.env(
            Tag::VARIABLE,
            if tag == self.tag {
                self.tags.clone()
            } else {
                format!("{} {tag}", self.tags)
            },
        );
        if command.as_std().get_current_dir().is_none() {
            command.current_dir(self.project.root());
        }
        os::isolate(command.as_std_mut());
        // The child inherits the mark. Setting it between fork and exec would cost the quicker
        // `posix_spawn`.
        os::set_mark(Some(tag.number()));
        let child = command.spawn();
        os::set_mark(Some(self.tag.number()));
        child.at("start", command.as_std().get_program().as_ref())
    }

    pub fn close(&self) {
        if let Some(mut guard) = locked(&self.guard).take() {
            self.tag.purge();
            let _ = guard.kill();
            let _ = guard.wait();
        }
    }
}
