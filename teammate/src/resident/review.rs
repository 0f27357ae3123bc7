//! A teammate's look at the board as a whole: is there a deadlock, does a person need telling, is
//! it time to leave? That costs as much as the board is long, so reviews are spaced to take a small
//! share of the time.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use board_core::{Analysis, Board, Cause, Halt, OpenTask, Stuck, Team, View};
use jiff::Timestamp;
use serde_json::json;
use system::{Result, exit, text};
use task_core::{BlockedKind, State};

use crate::resident::console::Console;
use crate::resident::notify::{FINISHED, Notifier};
use crate::resident::profile::Profile;
use crate::runner::board_watcher::{BoardWatcher, GRACE_TO_APPEAR};
use crate::runner::table_writer::TableWriter;

/// A deadlock must last this long to count: files dropped in by hand arrive in any order.
const SETTLE: Duration = Duration::from_millis(300);
const SHORTEST_GAP: Duration = Duration::from_millis(20);
const GAP_FACTOR: u32 = 50;

/// The parts of a teammate that a review reads, and reports through.
pub(crate) struct Parts<'a> {
    pub profile: &'a Profile,
    pub team: &'a Team,
    pub watcher: &'a mut BoardWatcher,
    pub tables: &'a mut TableWriter,
    pub notifier: &'a mut Notifier,
    pub console: &'a mut Console,
    pub is_paused: bool,
}

struct Deadlock {
    since: Instant,
    is_named: bool,
}

pub(crate) struct Review {
    is_resident: bool,
    due: Option<Instant>,
    /// Whether this teammate has ended a task since the board was last at rest.
    has_worked: bool,
    earliest: Instant,
    /// By their descriptions.
    deadlocks: HashMap<String, Deadlock>,
    lacks_teammate_since: Option<Instant>,
    /// The last halt that this teammate has spoken of.
    named_halt: Option<Timestamp>,
}

impl Review {
    pub(crate) fn new(is_resident: bool) -> Self {
        let now = Instant::now();
        Self {
            is_resident,
            due: Some(now),
            has_worked: false,
            earliest: now,
            deadlocks: HashMap::new(),
            lacks_teammate_since: None,
            named_halt: None,
        }
    }

    pub(crate) fn due(&self) -> Option<Instant> {
        self.due
    }

    pub(crate) fn note_change(&mut self) {
        self.due = Some(self.earliest);
    }

    pub(crate) fn note_work(&mut self) {
        self.has_worked = true;
    }

    /// Returns the exit status, if this teammate is draining, idle and through.
    pub(crate) fn run_if_due(&mut self, mut parts: Parts, is_idle: bool) -> Result<Option<u8>> {
        let start = Instant::now();
        // An idle teammate's review comes after its try at claiming, so one at work leaves it that
        // chance.
        let lateness = if is_idle {
            Duration::ZERO
        } else {
            Duration::from_secs(1)
        };
        let may_leave = is_idle && !self.is_resident;
        let is_over = may_leave && parts.watcher.view.cards().len() == 0;
        if !is_over && self.due.is_none_or(|due| start < due + lateness) {
            return Ok(None);
        }
        let mut team = parts.team.members()?;
        // A draining teammate gives up on any pause, even one that would pass.
        if !self.is_resident
            && parts.is_paused
            && let Some(own) = team
                .iter_mut()
                .find(|member| member.name == *parts.profile.name())
            && let Some(presence) = &mut own.presence
        {
            presence.has_model = false;
        }
        let view = &parts.watcher.view;
        let analysis = view.analyse(Some(&team));
        self.earliest = start + (start.elapsed() * GAP_FACTOR).max(SHORTEST_GAP);

        let is_sure = self.name_deadlocks(&analysis, parts.console, parts.notifier);
        let is_settled = is_sure && !view.is_being_written() && !view.is_adding();
        let halt = view.holds().halt(view.cards(), &analysis);
        match &halt {
            // It must not catch tasks that are added another day.
            Some(halt) if halt.waiting == 0 && is_settled => parts.watcher.board.lift_halt()?,
            Some(halt) if halt.waiting > 0 => self.name_halt(halt, parts.console, parts.notifier),
            _ => {}
        }
        call_for_people(
            &parts.watcher.board,
            view,
            halt.as_ref(),
            &analysis,
            parts.notifier,
        );
        let awaits_resume =
            view.holds().is_paused() && view.cards().any(|task| task.state == State::Pending);
        if is_settled && analysis.moving.is_empty() && std::mem::take(&mut self.has_worked) {
            note_rest(&mut parts, &analysis)?;
        }
        // Another teammate's coming or going raises no event here, so one that is draining keeps
        // looking.
        self.due =
            (!is_settled || !self.is_resident).then(|| self.earliest.max(start + SETTLE / 3));
        Ok(if is_settled && may_leave && !awaits_resume {
            self.drained(&parts, &analysis)
        } else {
            None
        })
    }

    /// Names each deadlock once. False while one is too new to be sure of.
    fn name_deadlocks(
        &mut self,
        analysis: &Analysis,
        console: &Console,
        notifier: &mut Notifier,
    ) -> bool {
        let mut known = std::mem::take(&mut self.deadlocks);
        for group in analysis
            .groups()
            .iter()
            .filter(|group| group[0].code == exit::DEADLOCK)
        {
            let detail = &group[0].detail;
            let mut deadlock = known.remove(detail).unwrap_or(Deadlock {
                since: Instant::now(),
                is_named: false,
            });
            if !deadlock.is_named && deadlock.since.elapsed() >= SETTLE {
                let ids: Vec<_> = group.iter().take(100).map(|stuck| &stuck.id).collect();
                let message = match group[0].cause {
                    Cause::Cycle => format!("deadlock, {detail}"),
                    _ => format!("deadlock: {} {detail}", ids[0]),
                };
                console.say(&message);
                notifier.once(detail, "deadlock", || (message, json!({"tasks": ids})));
                deadlock.is_named = true;
            }
            self.deadlocks.insert(detail.clone(), deadlock);
        }
        for mended in known.keys() {
            notifier.rearm(mended);
        }
        self.deadlocks.values().all(|deadlock| deadlock.is_named)
    }

    fn name_halt(&mut self, halt: &Halt, console: &Console, notifier: &mut Notifier) {
        if self.named_halt.replace(halt.since) == Some(halt.since) {
            return;
        }
        let message = format!(
            "With {} left, the work is {}",
            text::count(halt.waiting, "task"),
            halt.detail
        );
        // One that is draining says so as it leaves.
        if self.is_resident {
            console.say(&message);
        }
        let details = json!({"tasks": halt.tasks, "reason": halt.reason, "waiting": halt.waiting});
        notifier.once(&format!("halted {}", halt.since), "halted", || {
            (message, details)
        });
    }

    fn drained(&mut self, parts: &Parts, analysis: &Analysis) -> Option<u8> {
        let BoardWatcher { board, view, .. } = &*parts.watcher;
        let can_think = parts.profile.no_model().is_none() && !parts.is_paused;
        let is_coming = |task: &OpenTask| {
            // A claim that nobody holds is about to be recovered.
            let is_free = task.state == State::Pending || !board.is_held(&task.id);
            analysis.moving.contains(&task.id)
                && view.wants(task)
                && (can_think || !task.needs_agent)
                && is_free
        };
        let waits_for_another = |stuck: &Stuck| {
            stuck.cause == Cause::NoTeammate
                && view
                    .card(&stuck.id)
                    .is_some_and(|task| view.wants(task) && !task.waits_for.is_empty())
        };
        let lacks_teammate = analysis.stuck.iter().any(waits_for_another);
        let since = lacks_teammate.then(|| self.lacks_teammate_since.unwrap_or_else(Instant::now));
        self.lacks_teammate_since = since;
        if view.cards().any(is_coming)
            || since.is_some_and(|since| since.elapsed() < GRACE_TO_APPEAR)
        {
            return None;
        }
        let member = parts.team.member(parts.profile.name().clone());
        let is_mine = |id: &_| view.card(id).is_some_and(|task| member.fits(task));
        for group in analysis
            .groups()
            .iter()
            .filter(|group| group[0].code == exit::FAILED && !parts.is_paused)
        {
            let mine: Vec<_> = group.iter().filter(|stuck| is_mine(&stuck.id)).collect();
            if let Some(Stuck { id, detail, .. }) = mine.first() {
                parts.console.say(&format!(
                    "leaving {}, such as {id}: {detail}",
                    text::count(mine.len(), "task")
                ));
            }
        }
        Some(analysis.exit_code(is_mine))
    }
}

/// A decision is only worth a notice once what it waits for is done.
fn call_for_people(
    board: &Board,
    view: &View,
    halt: Option<&Halt>,
    analysis: &Analysis,
    notifier: &mut Notifier,
) {
    if !notifier.is_on() {
        return;
    }
    let needs_person = |open: &&OpenTask| {
        open.blocked_kind
            .is_some_and(|kind| kind != BlockedKind::Cancelled)
            && open.waits_for.is_empty()
    };
    for open in view.cards().filter(needs_person) {
        // A decision dropped in by hand is stored anew at first sight, which is no second event.
        let moment = if open.blocked_kind == Some(BlockedKind::Decision) {
            0
        } else {
            open.revision
        };
        let key = format!("{} {} {moment}", open.id, open.order);
        // Tasks that fail alike get one notice between them if they halt the board, so theirs wait
        // until that is known.
        if let Some(place) = view.holds().streak().position(|id| *id == open.id) {
            if halt.is_some_and(|halt| halt.waiting > 0) {
                notifier.mark_sent(&key);
            }
            if (place > 0 || view.holds().is_halted()) && !analysis.moving.is_empty() {
                continue;
            }
        }
        notifier.once(&key, "needs_person", || {
            let task = board.get(&open.id).ok().flatten();
            let title = task.as_ref().map(|task| task.label()).unwrap_or_default();
            let title = text::clip(&title, 500);
            let reason = task.and_then(|task| task.progress.reason).unwrap_or_default();
            let reason = text::clip(&reason, 2000);
            let details = json!({"task": open.id, "title": title, "blocked_kind": open.blocked_kind, "reason": reason});
            (format!("{} ({title}) needs you: {reason}", open.id), details)
        });
    }
}

/// Nothing moves any more: tidy up, and say so if that is because the work is finished.
fn note_rest(parts: &mut Parts, analysis: &Analysis) -> Result<()> {
    parts.watcher.view.shrink();
    let is_open = |stuck: &Stuck| stuck.code != exit::OK && stuck.cause != Cause::BlockedDependency;
    if parts.notifier.is_on() && !analysis.stuck.iter().any(is_open) {
        if let Err(error) = parts.tables.write() {
            parts.console.report(&error);
        }
        let states = parts
            .watcher
            .board
            .scan_as(|task| Some(task.progress.state))?
            .tasks;
        let [pending, _, blocked, done] =
            State::ALL.map(|state| states.iter().filter(|other| **other == state).count());
        let counts =
            json!({"pending": pending, "in_progress": 0, "done": done, "blocked": blocked});
        let message = format!(
            "All work is finished: {done} done, {blocked} blocked, {pending} waiting on those."
        );
        parts
            .notifier
            .once(FINISHED, FINISHED, || (message, json!({"counts": counts})));
    }
    Ok(())
}
