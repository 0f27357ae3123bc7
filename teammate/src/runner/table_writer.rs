//! When to write the tables. A write reads the whole board, so they are spaced to take a fixed
//! share of the time.
//!
//! Saved outputs follow each write. `orchestrator` makes them, in a process of its own, so that a
//! teammate neither waits for a figure nor holds the fonts in its memory.

use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant, SystemTime};

use board_core::Board;
use system::{Context, Error, Result, note};
use task_core::Task;
use task_core::settings::Settings;

const SHORTEST_GAP: Duration = Duration::from_millis(500);
/// The gap, as a multiple of the time that the last write took.
const GAP_FACTOR: u32 = 40;
const PATIENCE: Duration = Duration::from_secs(30);

pub struct TableWriter {
    board: Board,
    gap: Duration,
    due: Option<Instant>,
    /// The process that is writing the saved outputs, and when to look whether it has ended.
    saving: Option<(Child, Instant)>,
}

impl TableWriter {
    pub fn new(board: &Board) -> Self {
        Self {
            board: board.clone(),
            gap: SHORTEST_GAP,
            due: None,
            saving: None,
        }
    }

    pub fn note_change(&mut self, task: &Task) {
        if task.spec.table.is_some() || task.has_estimations() {
            self.due.get_or_insert_with(|| Instant::now() + self.gap);
        }
    }

    /// When to call [`write_if_due`](Self::write_if_due) next. None means that every file is
    /// current.
    pub fn due(&self) -> Option<Instant> {
        self.due
            .into_iter()
            .chain(self.saving.as_ref().map(|(_, look)| *look))
            .min()
    }

    pub fn write_if_due(&mut self) -> Result<()> {
        if self.due().is_none_or(|due| Instant::now() < due) {
            return Ok(());
        }
        self.saving.take_if(|(child, look)| {
            *look = Instant::now() + SHORTEST_GAP;
            !matches!(child.try_wait(), Ok(None))
        });
        if self.due.is_none_or(|due| Instant::now() < due) {
            return Ok(());
        }
        // Another writer may have read the board before this change, and one that is stopped must
        // not stop this one.
        if self.saving.is_some() || self.board.is_writing_tables() {
            self.due = Some(Instant::now() + self.gap);
            return Ok(());
        }
        self.write_within(SHORTEST_GAP).map(drop)
    }

    /// Makes every table and saved output current, and returns the tables' paths.
    pub fn write(&mut self) -> Result<Vec<String>> {
        self.finish_saving();
        let written = self.write_within(PATIENCE);
        self.finish_saving();
        written
    }

    /// The same for a task that may read them, which starts even if one cannot be written.
    pub(super) async fn write_ahead(board: &Board) {
        let mut writer = Self::new(board);
        let write = move || {
            let start = SystemTime::now();
            match writer.write() {
                Ok(_) => writer.board.note_tables_current(start),
                Err(error) => note!("warning: {error}"),
            }
        };
        let _ = tokio::task::spawn_blocking(write).await;
    }

    fn write_within(&mut self, patience: Duration) -> Result<Vec<String>> {
        let start = Instant::now();
        let written = self.board.write_tables(patience);
        system::os::trim_memory();
        self.gap = (start.elapsed() * GAP_FACTOR).clamp(SHORTEST_GAP, Duration::from_secs(60));
        self.due = written
            .is_err()
            .then(|| Instant::now() + self.gap.max(Duration::from_secs(10)));
        // Where the disk refused a table it would refuse these too.
        if !matches!(written, Err(Error::Io { .. }))
            && let Err(error) = self.start_saving()
        {
            note!("warning: the saved outputs are not up to date: {error}");
        }
        written
    }

    fn start_saving(&mut self) -> Result<()> {
        let project = self.board.project();
        if !self.board.folder().exists() || Settings::load(project)?.saved.is_empty() {
            return Ok(());
        }
        let program = sandbox::sibling("orchestrator")?;
        let mut command = Command::new(&program);
        command
            .args(["-C", ".", "write-saved"])
            .current_dir(project.root())
            .stdin(Stdio::null())
            .stdout(Stdio::null());
        if let Some(id) = self.board.fanout() {
            command.arg("--fanout").arg(id);
        }
        self.saving = Some((
            command.spawn().at("start", &program)?,
            Instant::now() + SHORTEST_GAP,
        ));
        Ok(())
    }

    /// The process reports its own failures, and none of them is a reason to stop work.
    fn finish_saving(&mut self) {
        if let Some((mut child, _)) = self.saving.take() {
            let _ = child.wait();
        }
    }
}
