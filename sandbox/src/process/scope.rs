//! What one attempt owns: a tag for its processes, and its scratch folders. Closing a scope ends
//! those processes and removes those folders, and touches nothing of another's.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use system::{Project, Result, Tag, locked, note, os};
use tokio::process::{Child, Command};

use super::scratch::Scratch;
use super::stop;
use super::stop::{GRACE, StopMethod};
use super::supervisor::Supervisor;

#[derive(Default)]
struct Children {
    /// The first process started since the last sweep, and when.
    first: Option<(u32, Instant)>,
    /// Children whose waiters were dropped, each with its descendants at that moment.
    ending: Vec<(Child, StopMethod, os::Family)>,
    /// Sandboxes not seen to exit when told. Nothing outlives one that does, so that needs no
    /// search.
    sandboxes: usize,
    /// Idle sandboxes that were told to exit.
    retired: Vec<Child>,
}

pub struct Scope {
    pub scratch: Scratch,
    tag: Tag,
    /// It holds a server that outlives tasks, so a worker's sweep passes over it.
    is_lasting: bool,
    supervisor: Arc<Supervisor>,
    children: Mutex<Children>,
}

impl Scope {
    pub fn spawn(&self, command: Command) -> Result<Child> {
        let child = self.supervisor.spawn(command, self.tag)?;
        locked(&self.children)
            .first
            .get_or_insert((child.id().unwrap_or(0), Instant::now()));
        Ok(child)
    }

    pub(crate) fn spawn_sandbox(&self, command: Command) -> Result<Child> {
        self.supervisor
            .spawn(command, self.tag)
            .inspect(|_| locked(&self.children).sandboxes += 1)
    }

    pub(crate) fn retire(&self, sandbox: Child) {
        let Children {
            retired, sandboxes, ..
        } = &mut *locked(&self.children);
        // The main conversation is swept only at its end.
        retired.retain_mut(|earlier| {
            let status = earlier.try_wait().ok().flatten();
            *sandboxes =
                sandboxes.saturating_sub(status.is_some_and(|status| status.success()).into());
            status.is_none()
        });
        retired.push(sandbox);
    }

    /// For a child whose waiter was dropped: the next sweep ends it.
    pub fn abandon(&self, child: Child, method: StopMethod) {
        let Some(family) = child.id().map(os::Family::of) else {
            return;
        };
        locked(&self.children).ending.push((child, method, family));
    }

    async fn end_abandoned(&self) {
        let ending = std::mem::take(&mut locked(&self.children).ending);
        for (mut child, method, family) in ending {
            stop::end(&mut child, method).await;
            family.kill();
        }
    }

    /// Ends whatever is still running.
    pub async fn sweep(&self) {
        self.end_abandoned().await;
        let has_sandboxes = self.has_sandboxes_left().await;
        let first = locked(&self.children).first.take();
        if (has_sandboxes || first.is_some_and(|first| self.may_have_leftovers(first)))
            && !self.tag.purge()
        {
            note!(
                "a process that a task started does not die, and may be stuck on a disk; waiting \
                 for it"
            );
            while !self.tag.purge() {}
        }
    }

    async fn has_sandboxes_left(&self) -> bool {
        let retired = std::mem::take(&mut locked(&self.children).retired);
        let mut exited = 0;
        for mut sandbox in retired {
            let status = tokio::time::timeout(GRACE, sandbox.wait()).await;
            exited += usize::from(matches!(status, Ok(Ok(status)) if status.success()));
        }
        std::mem::take(&mut locked(&self.children).sandboxes) > exited
    }

    /// After a quick task only the few ids given out since can be its processes, so `/proc` need
    /// not be listed.
    fn may_have_leftovers(&self, (first, started): (u32, Instant)) -> bool {
        let Supervisor {
            is_marked,
            is_watched,
            ..
        } = *self.supervisor;
        let is_ours = |pid: u32| pid != std::process::id() && self.tag.is_carried_by(pid);
        let mut next = first;
        while is_marked && started.elapsed() < Duration::from_secs(1) {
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
        // In a wide pool, reading every environment would cost more than the tasks. The
        // orchestrator does it once.
        !(is_watched && is_marked)
            || os::pids()
                .into_iter()
                .any(|pid| pid != std::process::id() && self.tag.marks(pid))
    }
}

/// A worker's open scopes. It keeps each until it is closed, so that one whose work was dropped is
/// still swept.
pub struct Scopes {
    pub supervisor: Arc<Supervisor>,
    open: Mutex<Vec<Arc<Scope>>>,
    /// Tags for the next scopes, which have the folders that earlier ones left empty. Making and
    /// removing two folders takes a disk longer than a quick command runs.
    spare: Mutex<Vec<Tag>>,
    serial: AtomicU32,
}

impl Scopes {
    pub fn new(project: &Project, given: Option<Tag>) -> Self {
        let supervisor = Arc::new(Supervisor::new(project, given));
        Self {
            supervisor,
            open: Mutex::default(),
            spare: Mutex::default(),
            serial: AtomicU32::new(1),
        }
    }

    /// A tag for a scope or a subagent. Numbers come round again in a long run, so one still in use
    /// is passed over.
    pub fn child_tag(&self) -> Tag {
        loop {
            let serial = self.serial.fetch_add(1, Ordering::Relaxed);
            let tag = self.supervisor.tag.child(serial as u16);
            let is_in_use = || {
                locked(&self.open).iter().any(|scope| scope.tag == tag)
                    || locked(&self.spare).contains(&tag)
                    || os::pids().into_iter().any(|pid| tag.marks(pid))
            };
            if serial <= u16::MAX.into() || !is_in_use() {
                return tag;
            }
        }
    }

    pub fn open(&self) -> Arc<Scope> {
        // A subagent makes one attempt, and the tag that it was given is already a child's.
        let known = if self.supervisor.is_watched {
            Some(self.supervisor.tag)
        } else {
            locked(&self.spare).pop()
        };
        self.add(known.unwrap_or_else(|| self.child_tag()), false)
    }

    /// A scope that outlives tasks. A subagent has none.
    pub fn open_lasting(&self) -> Option<Arc<Scope>> {
        (!self.supervisor.is_watched).then(|| self.add(self.child_tag(), true))
    }

    fn add(&self, tag: Tag, is_lasting: bool) -> Arc<Scope> {
        let supervisor = self.supervisor.clone();
        let scratch = Scratch::of(&supervisor.project, tag);
        let scope = Arc::new(Scope {
            scratch,
            tag,
            is_lasting,
            supervisor,
            children: Mutex::default(),
        });
        locked(&self.open).push(scope.clone());
        scope
    }

    /// Closes this scope, and any that has lost its owner.
    pub async fn close(&self, scope: &Arc<Scope>) {
        self.close_where(|other| Arc::ptr_eq(other, scope) || Arc::strong_count(other) == 1)
            .await;
    }

    pub async fn close_all(&self) {
        self.close_where(|_| true).await;
        self.remove_spare();
        self.supervisor.close();
    }

    fn clear_away(&self, scratch: &Scratch) {
        let next = (!self.supervisor.is_watched && scratch.is_unused()).then(|| self.child_tag());
        match next.filter(|tag| {
            scratch
                .rename_to(&Scratch::of(&self.supervisor.project, *tag))
                .is_ok()
        }) {
            Some(tag) => locked(&self.spare).push(tag),
            None => scratch.remove(),
        }
    }

    fn remove_spare(&self) {
        for tag in std::mem::take(&mut *locked(&self.spare)) {
            Scratch::of(&self.supervisor.project, tag).remove();
        }
    }

    async fn close_where(&self, is_chosen: impl Fn(&Arc<Scope>) -> bool) {
        let chosen: Vec<_> = locked(&self.open)
            .iter()
            .filter(|scope| is_chosen(scope))
            .cloned()
            .collect();
        for scope in chosen {
            scope.sweep().await;
            self.clear_away(&scope.scratch);
            locked(&self.open).retain(|other| !Arc::ptr_eq(other, &scope));
        }
    }

    pub async fn sweep(&self) {
        self.close_where(|scope| Arc::strong_count(scope) == 1)
            .await;
        self.remove_spare();
        let open = locked(&self.open).clone();
        for scope in open.iter().filter(|scope| !scope.is_lasting) {
            scope.sweep().await;
        }
    }

    pub async fn end_abandoned(&self) {
        let open = locked(&self.open).clone();
        for scope in open {
            scope.end_abandoned().await;
        }
    }
}
