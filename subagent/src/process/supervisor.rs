//! Tags what a worker starts, and ends what is left of it.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use task_core::{Context, Project, Result, Tag, invalid, locked, note, os};
use tokio::process::{Child, Command};

use super::guard;
use super::scratch::Scratch;

/// Between SIGTERM and SIGKILL. A launcher needs longer, to cancel its job on another machine.
const GRACE: Duration = Duration::from_secs(1);
const LAUNCHER_GRACE: Duration = Duration::from_secs(10);

/// How a child is asked to end, before it is killed.
#[derive(Clone, Copy)]
pub(crate) enum StopMethod {
    Group,
    Launcher,
    /// Only what is inside, since bubblewrap's death would kill that at once.
    Sandbox,
}

#[derive(Default)]
struct Children {
    guard: Option<std::process::Child>,
    /// The first process started since the last sweep, and when.
    first: Option<(u32, Instant)>,
    /// Children whose waiters were dropped, each with its descendants at that moment.
    ending: Vec<(Child, StopMethod, os::Family)>,
    /// Sandboxes not seen to exit when told. Nothing outlives one that does, so that needs no search.
    sandboxes: usize,
    /// Idle sandboxes that were told to exit.
    retired: Vec<Child>,
}

pub(crate) struct Supervisor {
    pub tag: Tag,
    pub scratch: Scratch,
    project: Project,
    /// The value of the tag's variable for children: the tags above this worker, then its own.
    tags: String,
    is_marked: bool,
    /// An orchestrator watches this process, and has a guard of its own.
    is_watched: bool,
    children: Mutex<Children>,
    serial: AtomicU32,
}

impl Supervisor {
    pub fn new(project: &Project, given: Option<Tag>) -> Self {
        let tag = given.unwrap_or_else(Tag::random);
        let tags = std::env::var(Tag::VARIABLE).map_or_else(|_| tag.to_string(), |above| format!("{above} {tag}"));
        if given.is_some() {
            os::end_with_parent();
        }
        let (is_marked, is_watched) = (os::set_mark(Some(tag.number())), given.is_some());
        let (scratch, children, serial) = (Scratch::of(project, tag), Mutex::default(), AtomicU32::new(1));
        Self { tag, scratch, project: project.clone(), tags, is_marked, is_watched, children, serial }
    }

    /// A number that this process has not given out before.
    pub fn serial(&self) -> u32 {
        self.serial.fetch_add(1, Ordering::Relaxed)
    }

    /// A tag for a subagent. Numbers come round again in a long run, so one that is still carried is passed over.
    pub fn child_tag(&self) -> Tag {
        loop {
            let serial = self.serial();
            let tag = self.tag.child(serial as u16);
            if serial <= u16::MAX.into() || !os::pids().into_iter().any(|pid| tag.marks(pid)) {
                return tag;
            }
        }
    }

    /// Starts a command in the project, in its own process group. `also` is a further tag for it.
    pub fn spawn(&self, command: Command, also: Option<Tag>) -> Result<Child> {
        let child = self.start(command, also)?;
        locked(&self.children).first.get_or_insert((child.id().unwrap_or(0), Instant::now()));
        Ok(child)
    }

    pub fn spawn_sandbox(&self, command: Command) -> Result<Child> {
        self.start(command, None).inspect(|_| locked(&self.children).sandboxes += 1)
    }

    pub fn retire(&self, sandbox: Child) {
        let Children { retired, sandboxes, .. } = &mut *locked(&self.children);
        // The main conversation is swept only at its end.
        retired.retain_mut(|earlier| {
            let status = earlier.try_wait().ok().flatten();
            *sandboxes = sandboxes.saturating_sub(status.is_some_and(|status| status.success()).into());
            status.is_none()
        });
        retired.push(sandbox);
    }

    fn start(&self, mut command: Command, also: Option<Tag>) -> Result<Child> {
        let mut children = locked(&self.children);
        if !self.is_watched && children.guard.as_mut().is_none_or(|guard| !matches!(guard.try_wait(), Ok(None))) {
            let guard = guard::spawn(&self.project, self.tag);
            children.guard = Some(guard.map_err(|error| invalid!("cannot start the guard process: {error}"))?);
        }
        command.env(Tag::VARIABLE, also.map_or_else(|| self.tags.clone(), |tag| format!("{} {tag}", self.tags)));
        os::isolate(command.current_dir(self.project.root()).as_std_mut());
        command.spawn().at("start", command.as_std().get_program().as_ref())
    }

    /// Sends SIGTERM to the child's group. The id is safe to use, since the child has not been reaped.
    pub fn ask_to_end(child: &Child) {
        if let Some(pid) = child.id() {
            let _ = killpg(Pid::from_raw(pid as i32), Signal::SIGTERM);
        }
    }

    /// For a child whose waiter was dropped: the next sweep ends it.
    pub fn abandon(&self, child: Child, method: StopMethod) {
        let Some(family) = child.id().map(os::Family::of) else { return };
        locked(&self.children).ending.push((child, method, family));
    }

    /// Ends one child, with all that it started, and leaves the worker's other processes alone.
    pub async fn end(child: &mut Child, method: StopMethod) {
        let Some(pid) = child.id() else { return };
        let family = os::Family::of(pid);
        match method {
            StopMethod::Sandbox => family.ask_to_end(pid),
            StopMethod::Group | StopMethod::Launcher => Self::ask_to_end(child),
        }
        let grace = if matches!(method, StopMethod::Launcher) { LAUNCHER_GRACE } else { GRACE };
        let _ = tokio::time::timeout(grace, child.wait()).await;
        if child.id().is_some() {
            os::Family::of(pid).kill();
            let _ = killpg(Pid::from_raw(pid as i32), Signal::SIGKILL);
        }
        family.kill();
    }

    pub async fn end_abandoned(&self) {
        let ending = std::mem::take(&mut locked(&self.children).ending);
        for (mut child, method, family) in ending {
            Self::end(&mut child, method).await;
            family.kill();
        }
    }

    pub async fn sweep(&self, spared: &[u32]) {
        self.end_abandoned().await;
        let (has_sandboxes, first) = (self.has_sandboxes_left().await, locked(&self.children).first.take());
        if (has_sandboxes || first.is_some_and(|first| self.may_have_leftovers(first)) || !spared.is_empty())
            && !self.tag.purge_except(spared)
        {
            note!("a process that a task started does not die, and may be stuck on a disk; waiting for it");
            while !self.tag.purge_except(spared) {}
        }
    }

    async fn has_sandboxes_left(&self) -> bool {
        let (retired, mut exited) = (std::mem::take(&mut locked(&self.children).retired), 0);
        for mut sandbox in retired {
            let status = tokio::time::timeout(GRACE, sandbox.wait()).await;
            exited += usize::from(matches!(status, Ok(Ok(status)) if status.success()));
        }
        std::mem::take(&mut locked(&self.children).sandboxes) > exited
    }

    /// After a quick task only the few ids given out since can be its processes, so `/proc` need not be listed.
    fn may_have_leftovers(&self, (first, started): (u32, Instant)) -> bool {
        let is_ours = |pid: u32| pid != std::process::id() && self.tag.is_carried_by(pid);
        let mut next = first;
        while self.is_marked && started.elapsed() < Duration::from_secs(1) {
            match os::last_pid() {
                Some(last) if last + 1 == next => return false,
                Some(last) if (next..first + 64).contains(&last) => {
                    if (next..=last).any(is_ours) {
                        return true;
                    }
                    next = last + 1;
                }
                _ => break,
            }
        }
        // In a wide pool, reading every environment would cost more than the tasks. The orchestrator does it once.
        !(self.is_watched && self.is_marked)
            || os::pids().into_iter().any(|pid| pid != std::process::id() && self.tag.marks(pid))
    }

    pub fn close(&self) {
        self.scratch.remove();
        if let Some(mut guard) = locked(&self.children).guard.take() {
            self.tag.purge();
            let _ = (guard.kill(), guard.wait());
        }
    }
}
