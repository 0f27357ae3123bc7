use std::path::PathBuf;

use board_core::{Added, Adding, Board, Team};
use serde_json::json;
use system::key::canonical;
use system::{Fields, Result, exit, files, invalid, note, say, text};
use task_core::{State, Task};
use teammate::{TableWriter, remarks};

use super::flags::Flags;
use super::members::Members;
use super::row_ids::RowIds;
use crate::app::App;
use crate::commands::build::entries::{self, Entry};
use crate::warnings::{self, slips};
use crate::{input, settings_file, team_control};
use task_core::settings::Settings;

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
    /// Make the board follow the list: update, put the tasks in its order, and remove those that
    /// have left it
    #[arg(long)]
    sync: bool,
    /// Also keep it under [[tasks]] in dawnboard.toml, from which `build` works
    #[arg(long, conflicts_with = "dry_run")]
    save: bool,
    /// Print the tasks as JSON, in place of their ids
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    input: input::Options,
    #[command(flatten)]
    flags: Flags,
}

/// What is to be added, and what is remembered of the list that it came from.
struct Given {
    tasks: Vec<Task>,
    row_ids: Option<RowIds>,
    members: Option<Members>,
}

impl Args {
    fn is_one_task(&self) -> bool {
        self.file.is_none() && self.input.each.is_empty()
    }

    fn read(&self, board: &Board) -> Result<Given> {
        if self.file.is_none() && self.input.set.is_empty() {
            return Err(invalid!(
                "the task is empty; give a file, or --title or --run"
            ));
        }
        if self.is_one_task() {
            let mut row = self.input.row(self.kept_fields(board)?)?;
            if row.is_derived && !self.save {
                row.task.id = format!("t-{:.8}", files::digest(files::unique_name())).parse()?;
            }
            return Ok(Given {
                tasks: vec![row.task],
                row_ids: None,
                members: None,
            });
        }
        let list = self.input.read(self.file.as_deref(), board.project())?;
        // Every clone must give the same ids, whatever was added there before.
        if self.save {
            return Ok(Given {
                tasks: list.tasks(),
                row_ids: None,
                members: None,
            });
        }
        // A killed adder's rows must be on the board before they can be recognised.
        board
            .finish_adding()
            .or_else(|error| if self.dry_run { Ok(false) } else { Err(error) })?;
        let members =
            (!list.is_piped).then(|| Members::of(board, &list, &self.input, self.file.is_some()));
        let (tasks, row_ids) = RowIds::recognise(board, list, &self.input.set);
        Ok(Given {
            tasks,
            row_ids,
            members,
        })
    }

    /// An update of one task changes only what it names.
    fn kept_fields(&self, board: &Board) -> Result<Fields> {
        let given = |name: &str| {
            self.input
                .set
                .iter()
                .rfind(|(key, _)| canonical(key) == canonical(name))
        };
        let old = match given("id") {
            Some((_, id)) if self.update => board.get(&id.trim().parse()?)?,
            _ => None,
        };
        let mut kept: Fields = old
            .and_then(|old| serde_json::from_value(json!(old.spec)).ok())
            .unwrap_or_default();
        kept.retain(|name, _| given(name).is_none());
        Ok(kept)
    }

    /// The settings change only if the board takes the tasks.
    fn save(
        &self,
        board: &Board,
        tasks: &[Task],
        add: impl FnOnce() -> Result<Vec<Added>>,
    ) -> Result<Vec<Added>> {
        let ids = Vec::from_iter(tasks.iter().map(|task| &task.id));
        let mut options = self.input.clone();
        if self.is_one_task() {
            options.set.retain(|(key, _)| canonical(key) != "id");
            options.set.push(("id".to_owned(), ids[0].to_string()));
            // An update of a task that was not saved yet names only some of its fields.
            let is_saved = Settings::load(board.project())?
                .tasks
                .iter()
                .any(|entry| entry.get("id").is_some_and(|id| id == ids[0].as_str()));
            let kept = self
                .kept_fields(board)?
                .into_iter()
                .filter(|(_, value)| !is_saved && !system::key::is_empty(value) && value != "*");
            options
                .set
                .extend(kept.map(|(name, value)| (name, text::of_value(&value).into_owned())));
        }
        let mut added = Vec::new();
        settings_file::edit(board.project(), |document| {
            Entry {
                file: self.file.as_deref(),
                options: &options,
            }
            .save(board.project(), &ids, document)?;
            added = add()?;
            Ok(())
        })?;
        entries::note_members(board, &ids)?;
        Ok(added)
    }

    fn print(&self, tasks: &[Task], added: &[Added], removed: &[Task]) {
        if self.json || self.dry_run {
            super::preview(tasks, self.json);
        } else {
            say!("{}", text::join(tasks.iter().map(|task| &task.id), "\n"));
        }
        let count = |kind: Added| added.iter().filter(|added| **added == kind).count();
        let new = count(Added::New);
        let updated = count(Added::Updated);
        let same = count(Added::Unchanged);
        let [add, update, remove] = if self.dry_run {
            ["would add", "update", "remove"]
        } else {
            ["added", "updated", "removed"]
        };
        let gone = text::list_first(removed.iter().map(|task| &task.id), 10);
        let rest = [
            (updated > 0).then(|| format!(", {update} {updated}")),
            (!gone.is_empty()).then(|| format!(", {remove} {gone}")),
            (same > 0).then(|| format!("; {same} already on the board")),
        ];
        note!(
            "{add} {}{}",
            text::count(new, "task"),
            text::join(rest.into_iter().flatten(), "")
        );
    }

    pub fn run(mut self, app: &App, board: &Board) -> Result<u8> {
        if self.save {
            app.require_person("save a task")?;
            if board.folder().parent() != Some(board.project().root()) || self.sync {
                return Err(invalid!(
                    "--save goes with neither --fanout nor --sync; `build` follows what is saved"
                ));
            }
        }
        // In an update of one task, an empty value takes the field away.
        let may_be_empty = self.is_one_task() && self.update;
        self.input.set.extend(
            self.flags
                .0
                .drain(..)
                .filter(|(_, value)| may_be_empty || !value.is_empty()),
        );
        let Given {
            mut tasks,
            row_ids,
            members,
        } = self.read(board)?;
        if subagent::is_under_agent() {
            if let Err(error) = board
                .create()
                .and_then(|()| files::open_to_append(&board.folder().join(".add.lock")))
            {
                return Err(invalid!(
                    "{error}; an agent's shell cannot change the board, so use the add_tasks tool \
                     if you have it"
                ));
            }
            if self.update || self.sync {
                return Err(invalid!(
                    "only a person may change tasks, and this was run by an agent; ask the user"
                ));
            }
            for task in &mut tasks {
                task.progress.meta.added_by = Some("an agent".to_owned());
            }
        }
        let removed = match &members {
            Some(members) if self.sync => members.gone(board, &tasks)?,
            None if self.sync => {
                return Err(invalid!(
                    "--sync follows a file or a grid; save the tasks in a file"
                ));
            }
            _ => Vec::new(),
        };
        if (self.update || self.sync) && !self.save {
            let saved = entries::members(board);
            if let Some(task) = tasks
                .iter()
                .chain(&removed)
                .find(|task| saved.contains(&task.id))
            {
                return Err(invalid!(
                    "{} is kept in {}, so `build` would take this back; add --save, or edit that file",
                    task.id,
                    system::Project::SETTINGS
                ));
            }
        }
        let dropped = if self.update || self.sync {
            board.dropped_fields(&tasks)
        } else {
            None
        };
        let add = || match self.sync {
            true => board.sync(&tasks, &removed, self.dry_run),
            false => board.add(
                &tasks,
                Adding {
                    update: self.update,
                    dry_run: self.dry_run,
                    allow_cycles: false,
                },
            ),
        };
        let added = match row_ids.filter(|_| !self.dry_run) {
            Some(row_ids) => board.create().and_then(|()| row_ids.save_before(add))?,
            None if self.save => self.save(board, &tasks, add)?,
            None => add()?,
        };
        self.print(&tasks, &added, &removed);
        if let Some(dropped) = dropped {
            note!("{dropped}");
        }
        if !self.dry_run {
            members.map_or(Ok(()), |members| members.save(&tasks, self.sync))?;
            if self.sync {
                TableWriter::new(board).write()?;
            }
        }
        let missing = board.missing_dependencies(&tasks);
        if !missing.is_empty() {
            note!(
                "warning: `blocked_by` names {}, not on the board; what waits for that is \
                 deadlocked until you add it",
                text::list_first(missing, 10)
            );
        }
        if !self.dry_run && board.folder().parent() == Some(board.project().root()) {
            // With no team yet, `team start` and `check` say what to do.
            let has_team = !Team::of(board.project()).names()?.is_empty();
            if let Some(ids) = remarks::unclaimable(board, &tasks, false)
                && has_team
            {
                note!(
                    "warning: no teammate has the pool and skills for {ids}; start one with \
                     `teammate NAME --identity TEXT`"
                );
            }
            warnings::print(team_control::hold_warning(board));
            let mut updated = tasks
                .iter()
                .zip(&added)
                .filter(|(_, added)| **added == Added::Updated);
            if updated
                .any(|(task, _)| matches!(board.get(&task.id), Ok(Some(old)) if old.progress.state == State::Done))
            {
                note!("what was done does not run again by itself; `orchestrator build` does that");
            }
            for remark in remarks::decisions(board, &tasks) {
                note!("{remark}");
            }
        }
        let changed = tasks
            .iter()
            .zip(&added)
            .filter(|(_, added)| **added != Added::Unchanged)
            .map(|(task, _)| task);
        let slips = slips::warnings(changed)
            .into_iter()
            .map(|(_, warning)| warning);
        warnings::print(slips.chain(board.disk_warning()));
        Ok(exit::OK)
    }
}
