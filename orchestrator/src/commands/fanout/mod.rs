//! A task list through the subagent pool. Each run keeps its tasks on a private board, so results,
//! tables and resuming work as they do for teammates.

mod full_output;
mod remembered;
mod rows_file;
mod selection;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::drive::{self, Driven, Plan};
use crate::progress::Progress;
use board_core::{Adding, Board};
use clap::{CommandFactory, Parser};
use full_output::FullOutput;
use model::{Model, ModelFlags};
use paper::Language;
use remembered::{Flags, ListedIn, Typed};
use rows_file::RowsFile;
use subagent::Runtime;
use system::{Project, Result, TaskId, exit, files, invalid, note, os, say, text};
use task_core::{BlockedKind, State, Task, Writer};
use teammate::{HaltFlag, TableWriter};

use crate::app::App;
use crate::commands::publish::destination::real_path;
use crate::lead::pool_width;
use crate::pilot::gold::Gold;
use crate::pilot::{methods, projection};
use crate::status::overview::{outcome_line, stuck_line};
use crate::status::solved_once;
use crate::warnings::{self, safeguards, slips};
use crate::{fanouts, input, screen};

/// Run a list of tasks now, one subagent process each, with no model spent on dispatch
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  orchestrator fanout specs.csv --jobs 4 --run 'python3 fit.py {{outcome}}' --set table=results.csv
  orchestrator fanout --each 'file=glob:src/*.py' --set 'title=Review {{file}}' --first 3
  orchestrator fanout reviews.csv --sample 200 --gold kind=coded -o labels.csv \\
    --set 'description=Classify: {{text}}' --set result_schema=kind.json --set tools=none
  orchestrator fanout --resume --max-cost 20

It prints id, state and summary for each task, tab-separated. The exit status is that of `wait`.")]
pub struct Args {
    #[command(flatten)]
    typed: Typed,
    /// JSON, JSON Lines, CSV, TSV or xlsx; - for stdin
    #[arg(required_unless_present_any = ["each", "resume"])]
    file: Option<PathBuf>,
    /// How many subagents run at once
    #[arg(long, short, default_value_t = 8, value_parser = clap::value_parser!(u16).range(1..))]
    jobs: u16,
    /// The command of every task that has none of its own
    #[arg(long, value_name = "COMMAND")]
    run: Option<String>,
    /// Run only the first N tasks, and what they wait for; --resume runs the rest
    #[arg(long, value_name = "N")]
    first: Option<std::num::NonZeroUsize>,
    /// Run only a random sample of N, and project the cost and time of the rest; --resume runs those
    #[arg(long, value_name = "N", conflicts_with = "first")]
    sample: Option<std::num::NonZeroUsize>,
    /// The seed of that sample
    #[arg(long, default_value_t = 1, value_name = "NUMBER")]
    seed: u64,
    /// Score a result's field against a column of right answers, which no model is sent
    #[arg(long, value_name = "FIELD=COLUMN", value_parser = input::key_value)]
    gold: Option<(String, String)>,
    /// Show the tasks that would run, and run nothing
    #[arg(long)]
    dry_run: bool,
    /// Call no model once the run has cost this much, in US dollars or at your own [prices]
    #[arg(long, value_name = "AMOUNT", value_parser = amount)]
    max_cost: Option<f64>,
    #[command(flatten)]
    halt: HaltFlag,
    /// Continue this file's last run, or with no file the last of all, with the flags that it had:
    /// only what is not done runs
    #[arg(long)]
    resume: bool,
    /// What to print for each task: one line at the end, or its whole output, in the list's order,
    /// as the tasks end
    #[arg(
        long,
        value_enum,
        default_value_t,
        value_name = "WHAT",
        conflicts_with = "json"
    )]
    output: Output,
    /// Print an array of tasks
    #[arg(long)]
    json: bool,
    /// Write the input's columns with the results beside them: .csv, .jsonl or .xlsx
    #[arg(short, long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    input: input::Options,
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
enum Output {
    #[default]
    Summary,
    Full,
}

/// Every flag that a run can be given.
#[derive(Parser)]
#[command(no_binary_name = true)]
struct CommandLine {
    #[command(flatten)]
    args: Args,
    #[command(flatten)]
    model: ModelFlags,
}

fn amount(text: &str) -> Result<f64> {
    text.parse()
        .ok()
        .filter(|amount: &f64| amount.is_finite() && *amount >= 0.0)
        .ok_or_else(|| invalid!("give a plain number, such as 20 or 0.5"))
}

/// Says what is left, and returns the exit status.
fn conclude(Driven { analysis, pause }: Driven) -> u8 {
    for group in analysis.groups() {
        note!("{}", stuck_line(&group));
    }
    if analysis.moving.is_empty() {
        return analysis.exit_code(|_| true);
    }
    let why = pause.map_or_else(|| "interrupted".to_owned(), |pause| pause.detail);
    note!(
        "orchestrator: {why}. {} left pending; run it again with --resume",
        text::count(analysis.moving.len(), "task")
    );
    analysis.exit_code(|_| true).max(exit::FAILED)
}

impl Args {
    pub fn run(mut self, app: &App) -> Result<u8> {
        let project = &app.project;
        let given = Flags::of(&CommandLine::command(), &self.typed, project);
        if !self.resume {
            return self.start(app, given);
        }
        let has_list = self.file.is_some() || !self.input.each.is_empty();
        let source = has_list
            .then(|| self.input.source(self.file.as_deref(), project))
            .transpose()?;
        let earlier = match given.earlier(project, source.as_deref())? {
            Some(earlier) => earlier,
            None if has_list => return self.start(app, given),
            None => {
                return Err(invalid!(
                    "no fan-out has left its flags to resume with; give its file"
                ));
            }
        };
        let file = match earlier.list {
            _ if has_list => self.file,
            ListedIn::File => Some(project.path(&earlier.source)),
            ListedIn::Grid => None,
            ListedIn::Pipe => {
                return Err(invalid!(
                    "the last fan-out read its tasks from a pipe; give them again"
                ));
            }
        };
        let flags = given.over(&earlier.flags);
        let typed = given.words(project);
        let words = flags.words(project);
        let recalled = words
            .iter()
            .filter(|word| !typed.contains(word))
            .map(|word| screen::fit(word, 60));
        if flags != given {
            note!("as before: {}", text::list_first(recalled, 12));
        }
        let CommandLine { mut args, model } =
            CommandLine::try_parse_from(&words).map_err(|error| {
                let why = error.to_string();
                invalid!(
                    "with the earlier run's flags, {}",
                    why.lines().next().unwrap_or_default()
                )
            })?;
        args.file = file;
        args.input.contents = self.input.contents.take();
        args.start(&app.with_flags(model), flags)
    }

    fn start(mut self, app: &App, flags: Flags) -> Result<u8> {
        self.input
            .set
            .extend(self.run.take().map(|command| ("run".to_owned(), command)));
        self.input.keeps_cells = self.out.is_some();
        let runtime = app.runtime()?;
        let mut list = self.input.read(self.file.as_deref(), &app.project)?;
        self.input.contents = None;
        let tasks = list.rows.iter_mut().map(|row| &mut row.task);
        let gold = self
            .gold
            .as_ref()
            .map(|(field, column)| Gold::take(&app.project, field, column, tasks))
            .transpose()?;
        let rows_file = self
            .out
            .as_ref()
            .map(|path| RowsFile::new(&app.project, path, &mut list))
            .transpose()?;
        let listed_in = match self.file {
            _ if list.is_piped => ListedIn::Pipe,
            Some(_) => ListedIn::File,
            None => ListedIn::Grid,
        };
        let source = list.source.clone();
        let listed = list.tasks();
        let drawn = self
            .sample
            .map(|count| selection::sample(listed.len(), count.get(), self.seed));
        let places = drawn.or(self
            .first
            .map(|count| (0..count.get().min(listed.len())).collect()));
        let first = places.map(|places| selection::with_dependencies(&listed, &places));
        let tasks = first.as_ref().unwrap_or(&listed);
        sandbox::sibling("subagent")?;
        // One file may be run with several sets of defaults, which give its rows other ids.
        let is_its_run = |id: &String| {
            let folder = fanouts::folder(&app.project, id);
            let has_one = |board: Board| {
                listed
                    .iter()
                    .any(|task| matches!(board.get(&task.id), Ok(Some(_))))
            };
            fanouts::source(&folder).as_ref() == Some(&source)
                && Board::open_private(&app.project, &folder).is_ok_and(has_one)
        };
        let earlier = if self.resume {
            fanouts::ids(&app.project)?.into_iter().find(is_its_run)
        } else {
            None
        };
        if self.resume && earlier.is_none() {
            note!("these tasks have no earlier run, so a new one starts");
        }
        let id = earlier.clone().unwrap_or_else(files::unique_name);
        let folder = fanouts::folder(&app.project, &id);
        let board = Board::open_private(&app.project, &folder)?;
        let is_left = |task: &&Task| {
            !board
                .get(&task.id)
                .is_ok_and(|old| old.is_some_and(|old| old.progress.state == State::Done))
        };
        let left: Vec<&Task> = tasks.iter().filter(is_left).collect();
        let adding = Adding {
            update: true,
            dry_run: false,
            allow_cycles: true,
        };
        // On an empty board, so that a list that is refused leaves an earlier run as it was.
        let empty = fanouts::board(&app.project, &files::unique_name())?;
        empty.add(
            tasks,
            Adding {
                dry_run: true,
                ..adding
            },
        )?;
        if self.dry_run {
            selection::show(&left, self.json);
            return Ok(exit::OK);
        }
        self.prepare(&runtime, &folder, &left)?;
        let _running = fanouts::begin(&app.project, &id, &source)?;
        if earlier.is_some() {
            app.require_person("resume a fan-out")
                .and_then(|()| reopen(&board, &listed, tasks))?;
        }
        flags.save(&folder, &source, listed_in)?;
        gold.iter().try_for_each(|gold| gold.save(&folder))?;
        if left
            .iter()
            .any(|task| task.needs_agent() && !task.is_decision())
        {
            methods::note_call(
                &folder,
                &runtime.model(None)?,
                left.len(),
                self.sample.map(|_| self.seed),
            )?;
        }
        let began = jiff::Timestamp::now();
        board.add(tasks, adding)?;
        note!("fan-out {id}");
        for (_, warning) in slips::warnings(tasks) {
            note!("warning: {warning}");
        }
        warnings::print(board.disk_warning());
        warnings::print(safeguards::outside_views(&app.project, tasks));

        let mut output = (self.output == Output::Full).then(|| FullOutput::new(&board, tasks));
        let progress = Progress::new();
        let mut on_end = |task: Task, outcome: &task_core::Outcome| {
            if outcome.pause.is_none() {
                progress.line(&drive::describe(&task, outcome));
            }
            output.as_mut().map_or(Ok(()), |output| {
                progress.aside(|| output.print_ended(false))
            })?;
            Ok(Vec::new())
        };
        let total = tasks.len();
        let only = first
            .as_ref()
            .map(|first| first.iter().map(|task| task.id.clone()).collect());
        // The board has the tasks now, and reading them back at the end would otherwise double the
        // memory.
        let (ids, all): (Vec<TaskId>, usize) = (
            tasks.iter().map(|task| task.id.clone()).collect(),
            listed.len(),
        );
        drop((first, listed));
        os::trim_memory();
        runtime.warn();
        let driven = subagent::block_on(async {
            let plan = Plan {
                jobs: pool_width(self.jobs),
                total,
                halt_after: self.halt.halt_after,
                only,
                is_build: false,
                progress: &progress,
                stop: &sandbox::Signals::token(),
                on_end: &mut on_end,
            };
            let driven = drive::drive(&runtime, &board, plan).await;
            runtime.close().await;
            driven
        })?;
        drop(progress);
        let code = driven.map(conclude);
        let written = TableWriter::new(&board).write();
        let printed = output.map_or(Ok(()), |mut output| output.print_ended(true));
        let ended = board.scan()?.tasks;
        let has_stale = self.print(&board, &ended, &ids, &id, rows_file)?;
        self.print_quality(&app.project, &folder, &ended, gold.as_ref())?;
        let rest = all
            - ended
                .iter()
                .filter(|task| {
                    task.progress.state == State::Done || task.progress.started_at >= Some(began)
                })
                .count()
                .min(all);
        if self.sample.is_some() && rest > 0 {
            let drawn = HashSet::<&TaskId>::from_iter(&ids);
            let sample = Vec::from_iter(ended.iter().filter(|task| drawn.contains(&task.id)));
            let spending = model::Spending::read(&app.project)?;
            projection::describe(&sample, &spending, rest, pool_width(self.jobs), began)
                .iter()
                .for_each(|words| note!("{words}"));
        }
        if ids.len() < all {
            let flag = if self.sample.is_some() {
                "--sample"
            } else {
                "--first"
            };
            note!(
                "that was {} of {all} tasks; run it again with --resume, and no {flag}, for the rest",
                ids.len()
            );
        }
        written.and(printed).and(code).map(|code| {
            if has_stale {
                code.max(exit::FAILED)
            } else {
                code
            }
        })
    }

    /// Refuses what the tasks that are `left` could not run with, and sets the run's terms.
    fn prepare(&self, runtime: &Arc<Runtime>, folder: &Path, left: &[&Task]) -> Result<()> {
        let work = || left.iter().filter(|task| !task.is_decision());
        if work().any(|task| task.needs_agent()) {
            let model = runtime.model(None)?;
            let schema = work()
                .next()
                .and_then(|task| task_core::ResultSchema::of(&runtime.project, task).ok()?);
            let words = schema.map(|schema| {
                schema
                    .json()
                    .to_string()
                    .to_lowercase()
                    .replace(['-', '_'], " ")
            });
            let asks_for_thoughts = |words: String| {
                ["step by step", "chain of thought"]
                    .iter()
                    .any(|it| words.contains(it))
            };
            if model.id().contains("claude") && words.is_some_and(asks_for_thoughts) {
                note!(
                    "warning: Claude may refuse, and still charge for, a field that asks for its reasoning step by step; ask for a short reason"
                );
            }
        }
        if work().any(|task| task.needs_agent() && !task.is_single_call()) {
            runtime.confines()?;
        }
        if let Some(most) = self.max_cost {
            let may_spend = work().any(|task| task.needs_agent() || task.spec.on_failure.is_some());
            let model = runtime.model(None).ok().filter(|_| may_spend);
            if let Some(id) = model
                .as_ref()
                .filter(|model| !model.has_price())
                .map(Model::id)
            {
                return Err(invalid!(
                    "--max-cost needs the price of {id}; add [prices.\"{id}\"] to dawnboard.toml"
                ));
            }
            runtime.limit_cost(folder, most);
        }
        if self.output == Output::Full {
            runtime.keep_stdout();
        }
        Ok(())
    }

    /// Says how the results agree with the gold column, and writes beside `-o` how they were made.
    fn print_quality(
        &self,
        project: &Project,
        folder: &Path,
        tasks: &[Task],
        gold: Option<&Gold>,
    ) -> Result<()> {
        let agreement = gold.and_then(|gold| gold.agreement(tasks));
        match (&agreement, gold) {
            (Some(agreement), _) => note!("{}", agreement.lines().join("\n")),
            (None, Some(gold)) => note!(
                "nothing was scored: none of the {} has that field in its result",
                text::count(gold.coded(), "coded row")
            ),
            (None, None) => {}
        }
        if let Some((out, methods)) =
            self.out
                .as_ref()
                .zip(methods::of(project, folder, tasks, agreement.as_ref()))
        {
            let path = real_path(&out.with_extension("methods.json"))?;
            let kept = Writer::new(project)
                .write(&path, (files::to_pretty_json(&methods) + "\n").as_bytes())?;
            kept.iter().for_each(|kept| note!("{kept}"));
            note!(
                "wrote the model, instruction, schema and date to {}",
                project.relative(&path)
            );
        }
        Ok(())
    }

    /// Returns whether one of the `given` is stale.
    fn print(
        &self,
        board: &Board,
        all: &[Task],
        given: &[TaskId],
        run: &str,
        rows_file: Option<RowsFile>,
    ) -> Result<bool> {
        let by_id: HashMap<&TaskId, &Task> = all.iter().map(|task| (&task.id, task)).collect();
        let tasks = given.iter().filter_map(|id| by_id.get(id));
        if self.json {
            screen::print_json(&tasks.map(|task| task.shown()).collect::<Vec<_>>());
        } else if self.output == Output::Summary {
            say!("{}", text::join(tasks.map(|task| outcome_line(task)), "\n"));
        }
        for group in board.groups(all) {
            let command = group
                .command
                .as_ref()
                .map(|file| format!(" The command is in {file}"))
                .unwrap_or_default();
            note!(
                "solve_once {}{command}",
                solved_once::describe(&group, Language::En)
            );
        }
        let stale = board.stale(all);
        if !stale.is_empty() {
            note!(
                "stale: {}; `orchestrator task retry --stale --fanout {run}`, then resume",
                text::list_first(stale.keys(), 10)
            );
        }
        rows_file.map_or(Ok(()), |file| file.write(board.project(), all, &stale))?;
        Ok(given.iter().any(|id| stale.contains_key(id)))
    }
}

/// Readies an earlier run: what failed among the `chosen` is tried afresh, and what has left the
/// file is not run.
fn reopen(board: &Board, listed: &[Task], chosen: &[Task]) -> Result<()> {
    let [wanted, chosen] =
        [listed, chosen].map(|tasks| tasks.iter().map(|task| &task.id).collect::<HashSet<_>>());
    board.lift_halt()?;
    for old in board.scan()?.tasks {
        let old = if old.progress.state == State::InProgress {
            board.mend(&old.id)?.unwrap_or(old)
        } else {
            old
        };
        if !wanted.contains(&old.id) {
            board.remove(&old.id)?;
            note!("{} is no longer in the file, so it leaves this run", old.id);
        } else if chosen.contains(&old.id)
            && matches!(
                old.progress.blocked_kind,
                Some(BlockedKind::Failed | BlockedKind::Cancelled)
            )
        {
            board.retry(&old.id)?;
        }
    }
    Ok(())
}
