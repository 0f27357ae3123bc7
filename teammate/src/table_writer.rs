//! When to write the tables. A write reads the whole board, so they are spaced to take a fixed share of the time.

use std::time::{Duration, Instant};

use board_core::Board;
use task_core::{Result, Task};

const SHORTEST_GAP: Duration = Duration::from_millis(500);
/// The gap, as a multiple of the time that the last write took.
const GAP_FACTOR: u32 = 40;
const PATIENCE: Duration = Duration::from_secs(30);

pub struct TableWriter {
    board: Board,
    gap: Duration,
    due: Option<Instant>,
}

impl TableWriter {
    pub fn new(board: &Board) -> Self {
        Self { board: board.clone(), gap: SHORTEST_GAP, due: None }
    }

    pub fn note_change(&mut self, task: &Task) {
        if task.spec.table.is_some() {
            self.due.get_or_insert_with(|| Instant::now() + self.gap);
        }
    }

    pub fn due(&self) -> Option<Instant> {
        self.due
    }

    pub fn write_if_due(&mut self) -> Result<()> {
        if self.due.is_none_or(|due| Instant::now() < due) {
            return Ok(());
        }
        // Another writer may have read the board before this change, and one that is stopped must not stop this one.
        if self.board.is_writing_tables() {
            self.due = Some(Instant::now() + self.gap);
            return Ok(());
        }
        self.write_within(SHORTEST_GAP).map(drop)
    }

    /// Makes every table current, and returns their paths.
    pub fn write(&mut self) -> Result<Vec<String>> {
        self.write_within(PATIENCE)
    }

    fn write_within(&mut self, patience: Duration) -> Result<Vec<String>> {
        let start = Instant::now();
        let written = self.board.write_tables(patience);
        task_core::os::trim_memory();
        self.gap = (start.elapsed() * GAP_FACTOR).clamp(SHORTEST_GAP, Duration::from_secs(60));
        self.due = written.is_err().then(|| Instant::now() + self.gap.max(Duration::from_secs(10)));
        written
    }
}
