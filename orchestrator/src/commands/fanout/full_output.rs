//! `--output full`: each task's whole output, as soon as it and all the tasks before it have ended.

use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::io::{BufRead, BufReader, IsTerminal, Write};
use std::path::Path;

use board_core::Board;
use subagent::{LOG_FILE, STDOUT_FILE};
use system::{Context, Result, TaskId, files, say, text};
use task_core::{State, Task};

pub(super) struct FullOutput {
    board: Board,
    unprinted: VecDeque<TaskId>,
}

impl FullOutput {
    pub(super) fn new(board: &Board, tasks: &[Task]) -> Self {
        Self {
            board: board.clone(),
            unprinted: tasks.iter().map(|task| task.id.clone()).collect(),
        }
    }

    /// Once the run `is_over`, a task that has not ended is passed over.
    pub(super) fn print_ended(&mut self, is_over: bool) -> Result<()> {
        while let Some(id) = self.unprinted.front() {
            match self.board.get(id)? {
                Some(task) if matches!(task.progress.state, State::Done | State::Blocked) => {
                    self.print(&task)?
                }
                Some(_) if !is_over => break,
                _ => {}
            }
            self.unprinted.pop_front();
        }
        Ok(())
    }

    fn print(&self, task: &Task) -> Result<()> {
        let progress = &task.progress;
        let meta = &task.progress.meta;
        let in_folder = |name| {
            meta.folder
                .as_ref()
                .map(|folder| self.board.project().path(folder).join(name))
        };
        let is_command = task.spec.run.is_some() && !meta.record.agent_stepped_in;
        let stdout =
            in_folder(STDOUT_FILE).filter(|path| !meta.record.agent_stepped_in && path.exists());
        // A command that ran before the flag was given has only its log.
        if let Some(path) =
            stdout.or_else(|| in_folder(LOG_FILE).filter(|path| is_command && path.exists()))
        {
            return copy(&path);
        }
        if !is_command && progress.state == State::Done {
            let summary = progress
                .summary
                .clone()
                .filter(|summary| !summary.is_empty());
            let result = progress
                .result
                .as_ref()
                .map(files::to_json)
                .filter(|result| Some(result) != summary.as_ref());
            for part in summary.into_iter().chain(result) {
                say!("{}", part.trim_end());
            }
        }
        Ok(())
    }
}

/// A pipe or a file gets the bytes as they are. A terminal gets them with its escapes disarmed.
fn copy(path: &Path) -> Result<()> {
    let mut reader = BufReader::new(File::open(path).at("read", path)?);
    if io::stdout().is_terminal() {
        for line in reader.split(b'\n') {
            say!(
                "{}",
                text::lossy(&line.at("read", path)?).trim_end_matches('\r')
            );
        }
        return Ok(());
    }
    let mut stdout = io::stdout().lock();
    match io::copy(&mut reader, &mut stdout).and_then(|_| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        copied => copied.at("print", path),
    }
}
