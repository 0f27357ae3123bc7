//! Waiting until no more progress is possible. It costs no model call, and next to nothing else.

use std::time::{Duration, Instant};

use board_core::{Analysis, Board, Cause, Taker, Team};
use task_core::{Result, State, exit};
use teammate::{BoardWatcher, GRACE_TO_APPEAR, TableWriter};

/// Teammates come, go and pause with no event on the board.
const LOOK_AT_TEAM: Duration = Duration::from_millis(250);
/// A deadlock must last this long to count: files dropped in by hand arrive in any order.
const SETTLE: Duration = Duration::from_millis(300);

/// Returns the exit status of `wait`, with the tables current. `on_progress` gets how many tasks still move,
/// and how many of those are running.
pub async fn until_rest(
    board: &Board,
    timeout: Option<Duration>,
    mut on_progress: impl FnMut(usize, usize) + Send,
) -> Result<u8> {
    let (team, deadline) = (Team::of(board.project()), timeout.map(|timeout| Instant::now() + timeout));
    let mut watcher = BoardWatcher::open(board, Taker::Nobody, &[], Duration::from_secs(30))?;
    let mut still_since = None;
    let code = loop {
        watcher.look()?;
        watcher.repair()?;
        let start = Instant::now();
        let (view, analysis) = (&watcher.view, watcher.view.analyse(Some(&team.members()?)));
        on_progress(analysis.moving.len(), view.cards().filter(|card| card.state == State::InProgress).count());
        let is_still = analysis.moving.is_empty() && !view.needs_repair() && !view.is_being_written();
        still_since = is_still.then(|| still_since.unwrap_or(start));
        // The view was read task by task, so it counts only if nothing has changed meanwhile.
        if still_since.is_some_and(|since| since.elapsed() >= patience(&analysis)) && !watcher.view.update()? {
            break analysis.exit_code(|_| true);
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
    Ok(code)
}

fn patience(analysis: &Analysis) -> Duration {
    match analysis.stuck.iter().any(|stuck| stuck.cause == Cause::NoTeammate) {
        true => GRACE_TO_APPEAR,
        false if analysis.is_deadlocked() => SETTLE,
        false => Duration::ZERO,
    }
}
