//! A task list through the subagent pool. Each run keeps its tasks on a private board, so results, tables and
//! resuming work as they do for teammates.

mod drive;

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use board_core::{Adding, Board};
use drive::drive;
use task_core::{BlockedKind, Result, State, Task, TaskId, files, note, say, text};
use teammate::TableWriter;

use crate::app::App;
use crate::lead::pool_width;
use crate::{fanouts, hidden_failures, input, screen};

/// Run a list of tasks now, one subagent process each, with no model spent on dispatch
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  orchestrator fanout specs.csv --jobs 4 --set run='python3 fit.py {{outcome}}' --set table=results.csv
  orchestrator fanout --each 'file=glob:src/*.py' --set 'title=Review {{file}}'

It prints id, state and summary for each task, tab-separated. The exit status is that of `wait`.")]
pub struct Args {
    /// JSON, JSON Lines, CSV, TSV or xlsx; - for stdin
    #[arg(required_unless_present = "each")]
    file: Option<PathBuf>,
    /// How many subagents run at once
    #[arg(long, short, default_value_t = 8, value_parser = clap::value_parser!(u16).range(1..))]
    jobs: u16,
    /// Continue this file's last run: only what is not done runs
    #[arg(long)]
    resume: bool,
    /// Print an array of tasks
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    input: input::Options,
}

impl Args {
    pub fn run(self, app: &App) -> Result<u8> {
        let (runtime, list) = (app.runtime()?, self.input.read(self.file.as_deref(), &app.project)?);
        let (source, tasks) = (list.source.clone(), list.tasks());
        subagent::sibling("subagent")?;
        // One file may be run with several sets of defaults, which give its rows other ids.
        let is_its_run = |id: &String| {
            let folder = fanouts::folder(&app.project, id);
            let has_one = |board: Board| tasks.iter().any(|task| matches!(board.get(&task.id), Ok(Some(_))));
            fanouts::source(&folder).as_ref() == Some(&source)
                && Board::open_private(&app.project, &folder).is_ok_and(has_one)
        };
        let earlier = if self.resume { fanouts::ids(&app.project)?.into_iter().find(is_its_run) } else { None };
        if self.resume && earlier.is_none() {
            note!("these tasks have no earlier run, so a new one starts");
        }
        let id = earlier.clone().unwrap_or_else(files::unique_name);
        let folder = fanouts::folder(&app.project, &id);
        let board = Board::open_private(&app.project, &folder)?;
        let is_left = |task: &&Task| {
            !board.get(&task.id).is_ok_and(|old| old.is_some_and(|old| old.progress.state == State::Done))
        };
        if tasks.iter().filter(is_left).any(|task| task.needs_agent() && !task.is_decision()) {
            runtime.model(None)?;
            runtime.confines()?;
        }
        let adding = Adding { update: true, dry_run: false, allow_cycles: true };
        if earlier.is_none() {
            board.add(&tasks, Adding { dry_run: true, ..adding })?;
        }
        let _running = fanouts::begin(&app.project, &id, &source)?;
        if earlier.is_some() {
            app.require_person("resume a fan-out").and_then(|()| reopen(&board, &tasks))?;
        }
        board.add(&tasks, adding)?;
        note!("fan-out {id}");
        if let Some(warning) = hidden_failures::warning(&app.project, &tasks) {
            note!("warning: {warning}");
        }
        board.disk_warning().iter().for_each(|warning| note!("warning: {warning}"));

        let code = subagent::block_on(async {
            let code = drive(&runtime, &board, pool_width(self.jobs), tasks.len()).await;
            runtime.close().await;
            code
        })?;
        let written = TableWriter::new(&board).write();
        self.print(&board, &tasks, &id)?;
        written.and(code)
    }

    fn print(&self, board: &Board, given: &[Task], run: &str) -> Result<()> {
        let all = board.scan()?.tasks;
        let by_id: HashMap<&TaskId, &Task> = all.iter().map(|task| (&task.id, task)).collect();
        let tasks = given.iter().filter_map(|task| by_id.get(&task.id));
        if self.json {
            screen::print_json(&tasks.map(|task| task.shown()).collect::<Vec<_>>());
        } else {
            let line = |task: &&Task| {
                let said = task.progress.reason.as_ref().or(task.progress.summary.as_ref());
                format!("{}\t{}\t{}", task.id, task.progress.state, text::line(said.map_or("", String::as_str)))
            };
            say!("{}", text::join(tasks.map(line), "\n"));
        }
        let stale = board_core::stale(board.project(), &all, false);
        if !stale.is_empty() {
            note!(
                "stale: {}; `orchestrator task retry --stale --fanout {run}`, then resume",
                screen::list_first(stale.keys(), 10)
            );
        }
        Ok(())
    }
}

/// Readies an earlier run: what failed is tried afresh, and what has left the file is not run.
fn reopen(board: &Board, tasks: &[Task]) -> Result<()> {
    let wanted: HashSet<&TaskId> = tasks.iter().map(|task| &task.id).collect();
    for old in board.scan()?.tasks {
        let old = if old.progress.state == State::InProgress { board.mend(&old.id)?.unwrap_or(old) } else { old };
        if !wanted.contains(&old.id) {
            board.remove(&old.id)?;
            note!("{} is no longer in the file, so it leaves this run", old.id);
        } else if matches!(old.progress.blocked_kind, Some(BlockedKind::Failed | BlockedKind::Cancelled)) {
            board.retry(&old.id)?;
        }
    }
    Ok(())
}
