//! A teammate's look at the board as a whole: is there a deadlock, does a person need telling, is it time to leave?
//! That costs as much as the board is long, so reviews are spaced to take a small share of the time.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use board_core::{Analysis, Cause, OpenTask};
use serde_json::json;
use task_core::{BlockedKind, Result, State, exit, text};

use crate::board_watcher::GRACE_TO_APPEAR;
use crate::worker::Worker;

pub(crate) const FINISHED: &str = "finished";
/// A deadlock must last this long to count: files dropped in by hand arrive in any order.
const SETTLE: Duration = Duration::from_millis(300);
const SHORTEST_GAP: Duration = Duration::from_millis(20);
const GAP_FACTOR: u32 = 50;

pub(crate) struct Review {
    pub due: Option<Instant>,
    /// Whether this teammate has ended a task since the board was last at rest.
    pub has_worked: bool,
    earliest: Instant,
    /// Each deadlock's description, since when it has been seen, and whether it has been named.
    deadlocks: Vec<(String, Instant, bool)>,
    lacks_teammate_since: Option<Instant>,
}

impl Review {
    pub fn new() -> Self {
        let now = Instant::now();
        Self { due: Some(now), has_worked: false, earliest: now, deadlocks: Vec::new(), lacks_teammate_since: None }
    }

    pub fn note_change(&mut self) {
        self.due = Some(self.earliest);
    }
}

impl Worker {
    /// Returns the exit status, if this teammate is draining, idle and through.
    pub fn review_if_due(&mut self, is_idle: bool) -> Result<Option<u8>> {
        let start = Instant::now();
        // An idle teammate's review comes after its try at claiming, so one at work leaves it that chance.
        let lateness = if is_idle { Duration::ZERO } else { Duration::from_secs(1) };
        let is_over = is_idle && !self.is_resident && self.watcher.view.cards().len() == 0;
        if !is_over && self.review.due.is_none_or(|due| start < due + lateness) {
            return Ok(None);
        }
        let mut team = self.team.members()?;
        // A draining teammate gives up on any pause, even one that would pass.
        let gives_up = !self.is_resident && self.pause.pause.is_some();
        let own = team.iter_mut().find(|member| member.name == self.name).and_then(|member| member.presence.as_mut());
        own.into_iter().for_each(|presence| presence.has_model &= !gives_up);
        let analysis = self.watcher.view.analyse(Some(&team));
        self.review.earliest = start + (start.elapsed() * GAP_FACTOR).max(SHORTEST_GAP);

        let is_settled =
            self.name_deadlocks(&analysis) && !self.watcher.view.is_being_written() && !self.watcher.view.is_adding();
        self.call_for_people();
        if is_settled && analysis.moving.is_empty() {
            self.note_rest(&analysis)?;
        }
        // Another teammate's coming or going raises no event here, so one that is draining keeps looking.
        self.review.due = (!is_settled || !self.is_resident).then(|| self.review.earliest.max(start + SETTLE / 3));
        Ok(if is_settled && is_idle && !self.is_resident { self.drained(&analysis) } else { None })
    }

    /// Names each deadlock once. False while one is too new to be sure of.
    fn name_deadlocks(&mut self, analysis: &Analysis) -> bool {
        let groups = analysis.groups();
        let groups: Vec<_> = groups.iter().filter(|group| group[0].code == exit::DEADLOCK).collect();
        let (now, mut known) = (
            groups.iter().map(|group| &group[0].detail).collect::<HashSet<_>>(),
            std::mem::take(&mut self.review.deadlocks),
        );
        known
            .extract_if(.., |(detail, ..)| !now.contains(detail))
            .for_each(|(detail, ..)| self.notifier.rearm(&detail));
        for group in groups {
            let detail = &group[0].detail;
            let (since, was_named) =
                known.iter().find(|seen| seen.0 == *detail).map_or((Instant::now(), false), |seen| (seen.1, seen.2));
            let is_sure = since.elapsed() >= SETTLE;
            if is_sure && !was_named {
                let ids: Vec<_> = group.iter().take(100).map(|stuck| &stuck.id).collect();
                let message = match group[0].cause {
                    Cause::Cycle => format!("deadlock, {detail}"),
                    _ => format!("deadlock: {} {detail}", ids[0]),
                };
                self.say(&message);
                self.notifier.once(detail, "deadlock", || (message, json!({"tasks": ids})));
            }
            self.review.deadlocks.push((detail.clone(), since, is_sure));
        }
        self.review.deadlocks.iter().all(|(_, _, is_sure)| *is_sure)
    }

    /// A decision is only worth a notice once what it waits for is done.
    fn call_for_people(&mut self) {
        if !self.notifier.is_on() {
            return;
        }
        let needs_person = |card: &&OpenTask| {
            card.blocked_kind.is_some_and(|kind| kind != BlockedKind::Cancelled) && card.waits_for.is_empty()
        };
        for card in self.watcher.view.cards().filter(needs_person) {
            // A decision dropped in by hand is stored anew at first sight, which is no second event.
            let moment = if card.blocked_kind == Some(BlockedKind::Decision) { 0 } else { card.revision };
            self.notifier.once(&format!("{} {} {moment}", card.id, card.order), "needs_person", || {
                let task = self.watcher.board.get(&card.id).ok().flatten();
                let (title, reason) =
                    task.map(|task| (task.label(), task.progress.reason.unwrap_or_default())).unwrap_or_default();
                let (title, reason) = (text::clip(&title, 500), text::clip(&reason, 2000));
                let details =
                    json!({"task": card.id, "title": title, "blocked_kind": card.blocked_kind, "reason": reason});
                (format!("{} ({title}) needs you: {reason}", card.id), details)
            });
        }
    }

    /// Nothing moves any more: tidy up, and say so if that is because the work is finished.
    fn note_rest(&mut self, analysis: &Analysis) -> Result<()> {
        if !std::mem::take(&mut self.review.has_worked) {
            return Ok(());
        }
        self.watcher.view.shrink();
        let is_open = |stuck: &board_core::Stuck| stuck.code != exit::OK && stuck.cause != Cause::BlockedDependency;
        if self.notifier.is_on() && !analysis.stuck.iter().any(is_open) {
            if let Err(error) = self.tables.write() {
                self.report(&error);
            }
            let states = self.watcher.board.scan_as(|task| Some(task.progress.state))?.tasks;
            let [pending, _, blocked, done] =
                State::ALL.map(|state| states.iter().filter(|other| **other == state).count());
            let counts = json!({"pending": pending, "in_progress": 0, "done": done, "blocked": blocked});
            let message = format!("All work is finished: {done} done, {blocked} blocked, {pending} waiting on those.");
            self.notifier.once(FINISHED, FINISHED, || (message, json!({"counts": counts})));
        }
        Ok(())
    }

    fn drained(&mut self, analysis: &Analysis) -> Option<u8> {
        let view = &self.watcher.view;
        let can_think = self.no_model.is_none() && self.pause.pause.is_none();
        let is_coming = |card: &OpenTask| {
            // A claim that nobody holds is about to be recovered.
            let is_free = card.state == State::Pending || !self.watcher.board.is_held(&card.id);
            analysis.moving.contains(&card.id) && view.wants(card) && (can_think || !card.needs_agent) && is_free
        };
        let waits_for_another = |stuck: &board_core::Stuck| {
            stuck.cause == Cause::NoTeammate
                && view.card(&stuck.id).is_some_and(|card| view.wants(card) && !card.waits_for.is_empty())
        };
        let since = analysis
            .stuck
            .iter()
            .any(waits_for_another)
            .then(|| self.review.lacks_teammate_since.unwrap_or_else(Instant::now));
        self.review.lacks_teammate_since = since;
        if view.cards().any(is_coming) || since.is_some_and(|since| since.elapsed() < GRACE_TO_APPEAR) {
            return None;
        }
        let member = self.team.member(self.name.clone());
        let is_mine = |id: &_| view.card(id).is_some_and(|card| member.fits(card));
        for group in
            analysis.groups().iter().filter(|group| group[0].code == exit::FAILED && self.pause.pause.is_none())
        {
            let mine: Vec<_> = group.iter().filter(|stuck| is_mine(&stuck.id)).collect();
            mine.first().into_iter().for_each(|stuck| {
                self.say(&format!(
                    "leaving {}, such as {}: {}",
                    text::count(mine.len(), "task"),
                    stuck.id,
                    stuck.detail
                ))
            });
        }
        Some(analysis.exit_code(is_mine))
    }
}
