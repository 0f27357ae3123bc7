//! Keeping a view of the board current, sleeping until it may have changed, and claiming from it.

use std::collections::HashSet;
use std::path::Path;
use std::time::{Duration, Instant};

use board_core::{Board, Claim, GroupSays, OpenTask, Taker, View};
use jiff::Timestamp;
use subagent::{Runtime, refused_tasks};
use system::{Result, Tag, TaskId};
use task_core::{Slots, Task};
use tokio::net::unix::pipe::Receiver;

/// How long a teammate that is needed and not yet alive gets to appear.
pub const GRACE_TO_APPEAR: Duration = Duration::from_secs(5);
/// A death frees a lock but raises no event, so claims are looked at this often while there are
/// any.
const REPAIR_EVERY: Duration = Duration::from_millis(250);
/// Likewise for a slot, and for a task that another process holds for a moment.
const RETRY_EVERY: Duration = Duration::from_millis(50);
/// Where the system gives no file events.
const BLIND_POLL: Duration = Duration::from_millis(500);

#[expect(clippy::large_enum_variant, reason = "matched at once, never stored")]
pub enum ClaimResult {
    Claimed(Claim, Slots),
    /// Nothing now. If something may come with no event, this is when to try again.
    Nothing(Option<Instant>),
}

pub struct BoardWatcher {
    pub board: Board,
    pub view: View,
    only: Option<HashSet<TaskId>>,
    poll: Duration,
    rescanned: Instant,
    repaired: Option<Instant>,
}

impl BoardWatcher {
    pub fn open(board: &Board, taker: Taker, others: &[&Path], poll: Duration) -> Result<Self> {
        let view = View::open(board, taker, others)?;
        let poll = if view.events().is_some() {
            poll
        } else {
            poll.min(BLIND_POLL)
        };
        Ok(Self {
            board: board.clone(),
            view,
            only: None,
            poll,
            rescanned: Instant::now(),
            repaired: None,
        })
    }

    /// Claims no other task from now on.
    pub fn keep_to(&mut self, ids: HashSet<TaskId>) {
        self.only = Some(ids);
    }

    /// Adds to those that it keeps to.
    pub fn allow(&mut self, ids: Vec<TaskId>) {
        if let Some(only) = &mut self.only {
            only.extend(ids);
        }
    }

    pub fn may_claim(&self, id: &TaskId) -> bool {
        self.only.as_ref().is_none_or(|only| only.contains(id))
    }

    /// Brings the view up to date. True if the board may have changed.
    pub fn look(&mut self) -> Result<bool> {
        let changed = self.view.update()?;
        if self.rescanned.elapsed() < self.poll {
            return Ok(changed);
        }
        self.view.rescan()?;
        self.view.shrink();
        self.rescanned = Instant::now();
        Ok(true)
    }

    /// Recovers dead owners' claims, if it is time to look for them.
    pub fn repair(&mut self) -> Result<Vec<Task>> {
        if !self.view.needs_repair()
            || self
                .repaired
                .is_some_and(|last| last.elapsed() < REPAIR_EVERY)
        {
            return Ok(Vec::new());
        }
        self.repaired = Some(Instant::now());
        self.view.repair()
    }

    /// Sleeps until a file event, the next poll or repair, or `until`.
    pub async fn wait(&self, until: Option<Instant>) {
        let repair = self.view.needs_repair().then(|| {
            self.repaired
                .map_or_else(Instant::now, |last| last + REPAIR_EVERY)
        });
        let until = until
            .into_iter()
            .chain(repair)
            .fold(self.rescanned + self.poll, Instant::min);
        // Registered for this wait only, so that a busy process is not woken by every rename on the
        // board.
        let events = self.view.events().and_then(|events| {
            Receiver::from_owned_fd_unchecked(events.try_clone_to_owned().ok()?).ok()
        });
        match events {
            Some(events) => drop(tokio::time::timeout_at(until.into(), events.readable()).await),
            None => tokio::time::sleep_until(until.min(Instant::now() + BLIND_POLL).into()).await,
        }
    }

    /// Claims the best ready task whose slots are free. `last`, and the tasks that a provider has
    /// just refused, are passed over while there is any other.
    pub fn claim(
        &mut self,
        runtime: &Runtime,
        owner: &str,
        tag: Tag,
        with_agent: bool,
        last: Option<&TaskId>,
    ) -> Result<ClaimResult> {
        let mut passed = HashSet::<TaskId>::new();
        let mut full = HashSet::<String>::new();
        let mut retry = None::<Instant>;
        let mut postponed = if with_agent && self.view.has_ready_for_agent() {
            refused_tasks(&runtime.project)
        } else {
            HashSet::new()
        };
        postponed.extend(last.cloned());
        let mut waiting = HashSet::<String>::new();
        loop {
            let mut retry_in =
                |wait: Duration| retry = retry.into_iter().chain([Instant::now() + wait]).min();
            let mut is_open = |task: &&OpenTask| {
                let backing_off = task.not_before.and_then(|time| {
                    Duration::try_from(time.duration_since(Timestamp::now())).ok()
                });
                backing_off.map(&mut retry_in).is_none()
                    && !passed.contains(&task.id)
                    && !task.uses.iter().any(|name| full.contains(name))
                    && task.group().is_none_or(|group| !waiting.contains(group))
            };
            let mut open = self
                .view
                .ready(with_agent)
                .filter(|task| self.may_claim(&task.id))
                .filter(&mut is_open);
            let Some(mut task) = open.next() else {
                return Ok(ClaimResult::Nothing(retry));
            };
            let rank = |task: &&OpenTask| (postponed.contains(&task.id), Some(&task.id) == last);
            while postponed.contains(&task.id)
                && let Some(other) = open.next()
            {
                task = std::cmp::min_by_key(task, other, rank);
            }
            drop(open);
            let turn = match self.view.ask_group(task, |other| {
                !postponed.contains(&other.id) && self.may_claim(&other.id) && is_open(other)
            })? {
                GroupSays::Take(turn) => Some(*turn),
                GroupSays::Wait(group) => {
                    waiting.insert(group);
                    retry_in(RETRY_EVERY);
                    continue;
                }
                _ => None,
            };
            let task = turn
                .as_ref()
                .and_then(|turn| self.view.card(turn.id()))
                .unwrap_or(task);
            let id = task.id.clone();
            let uses = task.uses.clone();
            let take = |names: &[String]| match names {
                [] => Ok(Some(Slots::default())),
                _ => Slots::try_take(&runtime.project, &runtime.settings(), names, tag),
            };
            let Some(slots) = take(&uses)? else {
                // By name, since thousands of tasks may each pair one full slot with another of
                // their own.
                for name in &uses {
                    if uses.len() == 1 || take(std::slice::from_ref(name))?.is_none() {
                        full.insert(name.clone());
                    }
                }
                passed.insert(id);
                retry_in(RETRY_EVERY);
                continue;
            };
            let is_wanted = |now: &OpenTask| {
                self.view.wants(now) && now.uses == uses && (with_agent || !now.needs_agent)
            };
            let claimed = self.board.claim(&id, owner, tag, is_wanted);
            self.view.refresh(id.clone());
            match claimed {
                Ok(Some(mut claim)) => {
                    turn.map_or(Ok(()), |turn| claim.join(turn))?;
                    return Ok(ClaimResult::Claimed(claim, slots));
                }
                Err(error) if self.view.card(&id).is_some() => return Err(error),
                Ok(None) if self.board.is_updating() => {
                    return Ok(ClaimResult::Nothing(Some(Instant::now() + RETRY_EVERY)));
                }
                // Lost to another, or spoilt by hand, which the view reports.
                Ok(None) | Err(_) => retry_in(RETRY_EVERY),
            }
            passed.insert(id);
        }
    }
}
