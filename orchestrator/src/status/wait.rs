//! Waiting until no more progress is possible. It costs no model call, and next to nothing else.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use board_core::{Board, Cause, Stuck, Taker, Team};
use system::{Result, TaskId, exit};
use task_core::State;
use teammate::{BoardWatcher, GRACE_TO_APPEAR, TableWriter};

/// Teammates come, go and pause with no event on the board.
const LOOK_AT_TEAM: Duration = Duration::from_millis(250);
/// A deadlock must last this long to count: files dropped in by hand arrive in any order.
const SETTLE: Duration = Duration::from_millis(300);

/// Returns the exit status of `wait`, with the tables current. `on_progress` gets how many tasks
/// still move, and how many of those are running. With `ids`, only those tasks count.
pub async fn until_rest(
    board: &Board,
    ids: &[TaskId],
    timeout: Option<Duration>,
    mut on_progress: impl FnMut(usize, usize) + Send,
) -> Result<u8> {
    let team = Team::of(board.project());
    let deadline = timeout.map(|timeout| Instant::now() + timeout);
    let mut watcher = BoardWatcher::open(board, Taker::Nobody, &[], Duration::from_secs(30))?;
    let ids: HashSet<&TaskId> = ids.iter().collect();
    let counts = |id: &TaskId| ids.is_empty() || ids.contains(id);
    let mut still_since = None;
    let code = loop {
        watcher.look()?;
        watcher.repair()?;
        let start = Instant::now();
        let view = &watcher.view;
        let analysis = watcher.view.analyse(Some(&team.members()?));
        let moving = analysis.moving.iter().filter(|id| counts(id)).count();
        on_progress(
            moving,
            view.cards()
                .filter(|card| card.state == State::InProgress && counts(&card.id))
                .count(),
        );
        let is_in_doubt = if ids.is_empty() {
            view.needs_repair()
        } else {
            view.is_adding()
        };
        let is_still = moving == 0 && !is_in_doubt && !view.is_being_written();
        still_since = is_still.then(|| still_since.unwrap_or(start));
        let stuck: Vec<&Stuck> = analysis
            .stuck
            .iter()
            .filter(|stuck| counts(&stuck.id))
            .collect();
        if let Some(still) = still_since
            .map(|since| since.elapsed())
            .filter(|still| *still >= patience(&stuck))
        {
            // The view was read task by task, so it counts only if nothing has changed meanwhile.
            // But other tasks may go on changing for hours, so for a few it is enough that they
            // have ended, or stay stuck.
            let is_beyond_doubt = !ids.is_empty() && (stuck.is_empty() || still >= SETTLE);
            if is_beyond_doubt || !watcher.view.update()? {
                break analysis.exit_code(counts);
            }
        }
        if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            break exit::TIMEOUT;
        }
        // Looking costs as much as the board is long, so it takes a small share of the time.
        let earliest = start + (start.elapsed() * 30).max(Duration::from_millis(10));
        let soonest = |time: Instant| deadline.map_or(time, |deadline| time.min(deadline));
        tokio::time::sleep_until(soonest(earliest).into()).await;
        watcher.wait(Some(soonest(start + LOOK_AT_TEAM))).await;
    };
    TableWriter::new(board).write()?;
    if code != exit::OK {
        return Ok(code);
    }
    let tasks = board
        .scan_as(|task| counts(&task.id).then_some(task))?
        .tasks;
    let stale = board.stale(&board.with_sources(tasks)?);
    Ok(if stale.keys().any(counts) {
        exit::FAILED
    } else {
        exit::OK
    })
}

fn patience(stuck: &[&Stuck]) -> Duration {
    let of = |stuck: &&Stuck| match stuck.cause {
        Cause::NoTeammate => GRACE_TO_APPEAR,
        _ if stuck.code == exit::DEADLOCK => SETTLE,
        _ => Duration::ZERO,
    };
    stuck.iter().map(of).max().unwrap_or_default()
}
