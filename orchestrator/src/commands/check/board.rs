//! What is wrong with the tasks themselves.

use board_core::{Board, Member, Presence, Scan};
use system::{exit, text};
use task_core::settings::Settings;
use task_core::{State, Task};

use super::{Findings, Level, paths};
use crate::status::overview::{open_tasks, stuck_line};
use crate::warnings::slips;

pub(super) fn examine(
    board: &Board,
    scan: &Scan,
    mut members: Vec<Member>,
    findings: &mut Findings,
) {
    let tasks = &scan.tasks;
    let pending: Vec<&Task> = tasks
        .iter()
        .filter(|task| task.progress.state == State::Pending)
        .collect();
    let level = if pending.is_empty() {
        Level::Warning
    } else {
        Level::Ok
    };
    findings.add(
        level,
        "board",
        format!(
            "{} pending, of {}",
            text::count(pending.len(), "task"),
            tasks.len()
        ),
    );
    findings.add_each(Level::Warning, "disk", board.disk_warning());
    if board.folder().exists() && tempfile::tempfile_in(board.folder()).is_err() {
        findings.add(
            Level::Problem,
            "disk",
            "the board's folder cannot be written; check its permissions and the free space",
        );
    }
    scan.problems
        .iter()
        .for_each(|problem| findings.add(Level::Problem, "files", &problem.detail));

    members
        .iter()
        .filter_map(|member| member.identity.as_ref().err())
        .for_each(|why| findings.add(Level::Problem, "team", why));
    let stopped = text::list_first(
        members
            .iter()
            .filter(|member| member.presence.is_none())
            .map(|member| &member.name),
        10,
    );
    if !stopped.is_empty() {
        findings.add(
            Level::Warning,
            "team",
            format!("not running: {stopped}; `orchestrator team start` starts them"),
        );
    }
    // The question is what could not run even with everybody started.
    for member in &mut members {
        member.presence.get_or_insert(Presence {
            pid: None,
            has_model: true,
            pause: None,
        });
    }
    let cards = open_tasks(tasks);
    for group in board
        .holds()
        .analyse(cards.iter().collect(), &scan.problems, Some(&members))
        .groups()
    {
        let level = if group[0].code == exit::OK {
            Level::Warning
        } else {
            Level::Problem
        };
        findings.add(level, "stuck", stuck_line(&group));
    }
    paths::examine(board.project(), tasks, findings);
    examine_slots(board, &pending, findings);
    for (kind, warning) in slips::warnings(pending) {
        findings.add(Level::Warning, kind, warning);
    }
}

fn examine_slots(board: &Board, pending: &[&Task], findings: &mut Findings) {
    let sized = Settings::load(board.project()).unwrap_or_default().slots;
    // A name with a placeholder is there to keep tasks apart, so one seat is what is meant.
    let is_unsized = |name: &&String| {
        !name.contains("{{")
            && !sized
                .keys()
                .any(|known| known.to_lowercase() == name.to_lowercase())
    };
    for name in pending
        .iter()
        .flat_map(|task| &task.spec.uses)
        .filter(is_unsized)
        .collect::<std::collections::BTreeSet<_>>()
    {
        findings.add(
            Level::Warning,
            "slots",
            format!("{name} has no size under [slots], so one task holds it at a time"),
        );
    }
}
