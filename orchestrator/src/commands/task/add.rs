use std::path::PathBuf;

use board_core::{Added, Adding, Board, Team};
use serde::Serialize;
use serde_json::json;
use task_core::{Fields, Result, State, Task, exit, files, invalid, note, say, text};
use teammate::{TableWriter, remarks};

use super::members::Members;
use super::row_ids::RowIds;
use crate::{input, screen, slips, team_control};

/// Add the tasks of a file, whole or not at all, or one task from flags; prints the ids
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  orchestrator task add specs.xlsx --set run='python3 fit.py {{outcome}}' --set table=results.csv
  orchestrator task add --each y=lwage,hours --each seed=1..3 --run 'Rscript fit.R {{y}} {{seed}}'
  orchestrator task add --title 'Keep the main measure?' --owner-pool user --answer-choices yes,no")]
pub struct Args {
    /// JSON, JSON Lines, CSV, TSV or xlsx; - for stdin
    file: Option<PathBuf>,
    /// Show the resolved tasks, and add nothing
    #[arg(long)]
    dry_run: bool,
    /// Apply changes to tasks that are already on the board
    #[arg(long)]
    update: bool,
    /// Make the board follow the list: update, put the tasks in its order, and remove those that have left it
    #[arg(long)]
    sync: bool,
    /// Print the tasks as JSON, in place of their ids
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    input: input::Options,
    #[command(flatten)]
    flags: Flags,
}

#[derive(clap::Args, Serialize)]
#[command(next_help_heading = "One task from flags (with a file, defaults as --set gives)", about = None, long_about = None)]
struct Flags {
    /// Its id [default: a new one]
    #[arg(long)]
    id: Option<String>,
    /// A label
    #[arg(long, allow_hyphen_values = true)]
    title: Option<String>,
    /// The instruction for the agent
    #[arg(long, allow_hyphen_values = true)]
    description: Option<String>,
    /// A command to run, in place of an agent
    #[arg(long)]
    run: Option<String>,
    /// `agent` lets an agent take over if the command fails
    #[arg(long)]
    on_failure: Option<String>,
    /// A glob over teammates' names, or `user` for a decision
    #[arg(long, alias = "pool")]
    owner_pool: Vec<String>,
    /// The only answers that settle a decision
    #[arg(long)]
    answer_choices: Vec<String>,
    /// Skills that the teammate must have
    #[arg(long)]
    needs: Vec<String>,
    /// Ids that must be done first
    #[arg(long)]
    blocked_by: Vec<String>,
    /// Higher runs first
    #[arg(long, allow_negative_numbers = true)]
    priority: Option<String>,
    /// Fields that the result must have
    #[arg(long)]
    report: Vec<String>,
    /// The file that it writes its regression table to, or `output`; end it in #2 or #last to pick one of several
    #[arg(long, value_name = "FILE")]
    estimates_from: Option<String>,
    /// The term whose estimate fills beta, se and p
    #[arg(long, value_name = "TERM")]
    main_term: Option<String>,
    /// A JSON Schema that the result must follow, or a file that holds one
    #[arg(long, value_name = "SCHEMA")]
    result_schema: Option<String>,
    /// Result fields that are judgments, and need no evidence
    #[arg(long)]
    unverified: Vec<String>,
    /// A command that must exit 0 before the task is done
    #[arg(long)]
    check: Option<String>,
    /// The folder that it works in, from which its inputs and outputs start too
    #[arg(long, value_name = "DIR")]
    work_dir: Option<String>,
    /// Files, folders or globs that it reads
    #[arg(long, alias = "input")]
    inputs: Vec<String>,
    /// Files that it must leave behind
    #[arg(long, alias = "output")]
    outputs: Vec<String>,
    /// The CSV in which it is a column; may be repeated
    #[arg(long)]
    table: Vec<String>,
    /// Its place in the table, from 1
    #[arg(long)]
    column: Option<String>,
    /// The only tools that its agent may call, or `none`
    #[arg(long)]
    tools: Vec<String>,
    /// The tokens that one attempt may spend
    #[arg(long)]
    token_limit: Option<String>,
    /// The model calls that one attempt may make
    #[arg(long)]
    max_turns: Option<String>,
    /// The time that one attempt may take, such as 90s, 5m or 2h
    #[arg(long)]
    timeout: Option<String>,
    /// How often it may be tried
    #[arg(long)]
    max_attempts: Option<String>,
    /// Fail its commands when any line or any part of a pipe fails [default: as the settings say]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    strict_shell: Option<String>,
    /// Work in a private view, whose changes land only if it passes [default: as the settings say]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    private_view: Option<String>,
    /// The only paths and globs that it may change, besides its outputs
    #[arg(long)]
    may_change: Vec<String>,
    /// Slots to hold while it runs
    #[arg(long)]
    uses: Vec<String>,
}

impl Flags {
    fn pairs(&self) -> Vec<(String, String)> {
        let flags = json!(self);
        let as_text = |value: &serde_json::Value| match value.as_array() {
            Some(items) => text::join(items.iter().map(text::of_value), ","),
            None => text::of_value(value).into_owned(),
        };
        let pairs = flags.as_object().into_iter().flatten().map(|(key, value)| (key.clone(), as_text(value)));
        // A path may hold a comma.
        let pairs = pairs.map(|(key, value)| {
            if key == "table" && self.table.len() > 1 { (key, files::to_json(&self.table)) } else { (key, value) }
        });
        pairs.filter(|(_, value)| !value.is_empty()).collect()
    }
}

/// What is to be added, and what is remembered of the list that it came from.
struct Given {
    tasks: Vec<Task>,
    row_ids: Option<RowIds>,
    members: Option<Members>,
}

impl Args {
    fn read(&self, board: &Board) -> Result<Given> {
        if self.file.is_none() && self.input.set.is_empty() {
            return Err(invalid!("the task is empty; give a file, or --title or --run"));
        }
        if self.file.is_none() && self.input.each.is_empty() {
            let mut row = self.input.row(Fields::new())?;
            if row.is_derived {
                row.task.id = format!("t-{:.8}", files::digest(files::unique_name())).parse()?;
            }
            return Ok(Given { tasks: vec![row.task], row_ids: None, members: None });
        }
        let list = self.input.read(self.file.as_deref(), board.project())?;
        // A killed adder's rows must be on the board before they can be recognised.
        board.finish_adding().or_else(|error| if self.dry_run { Ok(false) } else { Err(error) })?;
        let members = (!list.is_piped).then(|| Members::of(board, &list, &self.input, self.file.is_some()));
        let (tasks, row_ids) = RowIds::recognise(board, list, &self.input.set);
        Ok(Given { tasks, row_ids, members })
    }

    fn print(&self, tasks: &[Task], added: &[Added], removed: &[Task]) {
        if self.json {
            screen::print_json(&tasks.iter().map(Task::shown).collect::<Vec<_>>());
        } else if self.dry_run {
            for task in tasks {
                say!("{}\n", super::show::spec_lines(&task.shown()).join("\n"));
            }
        } else {
            say!("{}", text::join(tasks.iter().map(|task| &task.id), "\n"));
        }
        let count = |kind: Added| added.iter().filter(|added| **added == kind).count();
        let (new, updated, same) = (count(Added::New), count(Added::Updated), count(Added::Unchanged));
        let [add, update, remove] =
            if self.dry_run { ["would add", "update", "remove"] } else { ["added", "updated", "removed"] };
        let gone = screen::list_first(removed.iter().map(|task| &task.id), 10);
        let rest = [
            (updated > 0).then(|| format!(", {update} {updated}")),
            (!gone.is_empty()).then(|| format!(", {remove} {gone}")),
            (same > 0).then(|| format!("; {same} already on the board")),
        ];
        note!("{add} {}{}", text::count(new, "task"), text::join(rest.into_iter().flatten(), ""));
    }

    pub fn run(mut self, board: &Board) -> Result<u8> {
        self.input.set.extend(self.flags.pairs());
        let Given { mut tasks, row_ids, members } = self.read(board)?;
        if subagent::is_under_agent() {
            if let Err(error) = board.create().and_then(|()| files::open_to_append(&board.folder().join(".add.lock"))) {
                return Err(invalid!(
                    "{error}; an agent's shell cannot change the board, so use the add_tasks tool if you have it"
                ));
            }
            if self.update || self.sync {
                return Err(invalid!("only a person may change tasks, and this was run by an agent; ask the user"));
            }
            for task in &mut tasks {
                task.progress.meta.added_by = Some("an agent".to_owned());
            }
        }
        let removed = match &members {
            Some(members) if self.sync => members.gone(board, &tasks)?,
            None if self.sync => return Err(invalid!("--sync follows a file or a grid; save the tasks in a file")),
            _ => Vec::new(),
        };
        let add = || match self.sync {
            true => board.sync(&tasks, &removed, self.dry_run),
            false => board.add(&tasks, Adding { update: self.update, dry_run: self.dry_run, allow_cycles: false }),
        };
        let added = match row_ids.filter(|_| !self.dry_run) {
            Some(row_ids) => board.create().and_then(|()| row_ids.save_before(add))?,
            None => add()?,
        };
        self.print(&tasks, &added, &removed);
        if !self.dry_run {
            members.map_or(Ok(()), |members| members.save(&tasks, self.sync))?;
            if self.sync {
                TableWriter::new(board).write()?;
            }
        }
        let missing = board.missing_dependencies(&tasks);
        if !missing.is_empty() {
            note!(
                "warning: `blocked_by` names {}, not on the board; what waits for that is deadlocked until you add it",
                screen::list_first(missing, 10)
            );
        }
        if !self.dry_run && board.folder().parent() == Some(board.project().root()) {
            // With no team yet, `team start` and `check` say what to do.
            let has_team = !Team::of(board.project()).names()?.is_empty();
            if let Some(ids) = remarks::unclaimable(board, &tasks, false).filter(|_| has_team) {
                note!(
                    "warning: no teammate has the pool and skills for {ids}; start one with `teammate NAME --identity TEXT`"
                );
            }
            if let Some(warning) = team_control::hold_warning(board) {
                note!("warning: {warning}");
            }
            let mut updated = tasks.iter().zip(&added).filter(|(_, added)| **added == Added::Updated);
            if updated
                .any(|(task, _)| matches!(board.get(&task.id), Ok(Some(old)) if old.progress.state == State::Done))
            {
                note!("what was done does not run again by itself; `orchestrator task retry --stale` does that");
            }
            for remark in remarks::decisions(board, &tasks) {
                note!("{remark}");
            }
        }
        let changed = tasks.iter().zip(&added).filter(|(_, added)| **added != Added::Unchanged).map(|(task, _)| task);
        let slips = slips::warnings(changed).into_iter().map(|(_, warning)| warning);
        for warning in slips.chain(board.disk_warning()) {
            note!("warning: {warning}");
        }
        Ok(exit::OK)
    }
}
