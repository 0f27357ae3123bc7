//! `clean`: giving back the disk that old attempts, abandoned views and undo data take.

use std::path::{Path, PathBuf};
use std::time::Duration;

use board_core::Board;
use itertools::Itertools;
use landing::{Changes, Landing, Stage};
use serde::Serialize;
use serde_json::json;
use subagent::{INVENTED_FILE, RUNNING_FILE, Toolbox, protection};
use system::{Lock, Project, Result, Span, exit, files, invalid, note, say, text};
use task_core::{State, Task};

use crate::app::App;
use crate::{fanouts, screen};

/// Remove old attempts, abandoned views and undo data; the evidence of a current result always
/// stays
#[derive(clap::Args)]
#[command(after_help = "Example:\n  orchestrator clean --dry-run")]
pub struct Args {
    /// Only list what would go
    #[arg(long)]
    dry_run: bool,
    /// Keep undo and diff data, and the files of failed attempts, until they are this old, such as
    /// 2d; 0 keeps none
    #[arg(long, value_name = "DURATION", default_value = "7d", value_parser = age)]
    older_than: Duration,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

fn age(text: &str) -> Result<Duration> {
    let is_zero = text.trim_end_matches(['s', 'm', 'h', 'd']) == "0";
    match text.parse::<f64>() {
        _ if is_zero => Ok(Duration::ZERO),
        // Elsewhere a bare number is seconds, but here it is likely meant as days, and what goes is
        // gone.
        Ok(_) => Err(invalid!("give it a unit, as in {text}d or {text}h")),
        Err(_) => text.parse().map(|Span(age)| age),
    }
}

#[derive(Serialize)]
struct Removal {
    what: &'static str,
    path: String,
    bytes: u64,
}

struct Cleaner<'a> {
    args: &'a Args,
    project: &'a Project,
    removed: Vec<Removal>,
    /// What would go if it were older.
    young_bytes: u64,
}

fn size(path: &Path) -> u64 {
    let Ok(about) = path.symlink_metadata() else {
        return 0;
    };
    if about.is_dir() {
        entries(path).iter().map(|inner| size(inner)).sum()
    } else {
        about.len()
    }
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let found = std::fs::read_dir(folder).into_iter().flatten().flatten();
    found.map(|entry| entry.path()).sorted().collect()
}

fn amount(bytes: u64) -> String {
    match bytes {
        0..1000 => format!("{bytes} B"),
        1000..1_000_000 => format!("{} kB", bytes / 1000),
        _ => format!("{:.1} MB", bytes as f64 / 1e6),
    }
}

impl Cleaner<'_> {
    fn remove(&mut self, what: &'static str, path: &Path) -> Result<()> {
        if path.exists() {
            self.removed.push(Removal {
                what,
                path: self.project.relative(path),
                bytes: size(path),
            });
            if self.args.dry_run {
                return Ok(());
            }
            if path.is_dir() {
                return files::remove_tree(path);
            }
            let _ = std::fs::remove_file(path);
        }
        Ok(())
    }

    fn is_old(&self, path: &Path) -> bool {
        let age = files::modified(path).map(|time| time.elapsed().unwrap_or_default());
        age.is_ok_and(|age| age >= self.args.older_than)
    }

    /// Removes the copies of files that an attempt keeps, once they are old.
    fn kept_files(&mut self, attempt: &Path) -> Result<()> {
        // An earlier run of the same attempt has a folder of its own inside.
        for run in entries(attempt)
            .into_iter()
            .filter(|inner| inner.is_dir())
            .chain([attempt.to_owned()])
        {
            let Some(changes) = Changes::load(&run).ok().flatten() else {
                continue;
            };
            if matches!(changes.stage, Stage::Landing | Stage::Undoing) {
                continue;
            }
            let kept = [
                ("undo data", changes.undo_data()),
                ("unlanded files", changes.kept_files()),
                ("diff data", changes.diff_data()),
            ];
            let is_old = self.is_old(&run.join(Changes::FOLDER));
            for (what, path) in kept {
                if entries(&path).is_empty() {
                    continue;
                }
                if is_old {
                    self.remove(what, &path)?;
                } else {
                    self.young_bytes += size(&path);
                }
            }
        }
        Ok(())
    }

    fn attempt(&mut self, attempt: &Path, task: Option<&Task>) -> Result<()> {
        let is = |folder: &Option<String>| {
            folder
                .as_ref()
                .is_some_and(|folder| self.project.path(folder) == attempt)
        };
        let is_over = match task.map(|task| &task.progress) {
            Some(progress) if is(&progress.meta.paused_in) => return Ok(()),
            Some(progress) if progress.meta.proposal.is_some() && is(&progress.meta.folder) => {
                return Ok(());
            }
            Some(progress) => progress.state == State::Done && !is(&progress.meta.folder),
            None => self.is_old(attempt),
        };
        let changes = Changes::load(attempt).ok().flatten();
        // Once a later attempt has passed, only what could still be undone is worth its room.
        let can_be_undone = changes.is_some_and(|changes| {
            matches!(changes.stage, Stage::Landing | Stage::Undoing)
                || (changes.stage == Stage::Landed && !self.is_old(attempt))
        });
        if !is_over || can_be_undone {
            return self.kept_files(attempt);
        }
        let invented = attempt.join(INVENTED_FILE);
        if files::read_json::<Vec<String>>(&invented).is_none_or(|numbers| numbers.is_empty()) {
            return self.remove("attempt", attempt);
        }
        entries(attempt)
            .iter()
            .filter(|inner| **inner != invented)
            .try_for_each(|inner| self.remove("attempt", inner))
    }

    fn board(&mut self, board: &Board, logs: &Path) -> Result<()> {
        for folder in entries(logs) {
            let Some(id) = folder
                .file_name()
                .and_then(|name| name.to_str()?.parse().ok())
            else {
                continue;
            };
            let Some(_pinned) = board.pin(&id)? else {
                continue;
            };
            // A task whose file cannot be read may have any result, and a dead owner's landing is
            // still to be recorded.
            let Ok(task) = board.get(&id) else { continue };
            if task
                .as_ref()
                .is_none_or(|task| task.progress.state != State::InProgress)
            {
                entries(&folder)
                    .iter()
                    .try_for_each(|attempt| self.attempt(attempt, task.as_ref()))?;
            }
        }
        Ok(())
    }

    fn all(&mut self) -> Result<()> {
        let project = self.project;
        let runs = self.project.runs();
        protection::abandoned_views(project)
            .iter()
            .try_for_each(|view| self.remove("view", view))?;
        self.board(&Board::open(project)?, &runs.join("tasks"))?;
        for folder in fanouts::ids(project)?
            .iter()
            .map(|id| fanouts::folder(project, id))
        {
            self.board(
                &Board::open_private(project, &folder)?,
                &folder.join("tasks"),
            )?;
        }
        // A lone subagent's result is on no board, so its log may be the evidence of one that is in
        // use.
        for attempt in entries(&runs.join("subagents")) {
            self.kept_files(&attempt)?;
        }
        for conversation in entries(&runs.join("main")) {
            entries(&conversation.join(Toolbox::CALLS))
                .iter()
                .try_for_each(|call| self.kept_files(call))?;
        }
        // The originals that a killed rerun left may be the only ones.
        for rerun in entries(&runs.join("verify")) {
            let is_needed =
                rerun.join("originals").exists() || Lock::is_held(&rerun.join(RUNNING_FILE));
            if rerun.is_dir() && self.is_old(&rerun) && !is_needed {
                self.remove("rerun", &rerun)?;
            }
        }
        Ok(())
    }
}

impl Args {
    pub fn run(self, app: &App) -> Result<u8> {
        if !self.dry_run {
            app.require_person("clean")?;
            Landing::mend(&app.project)?;
        }
        let mut cleaner = Cleaner {
            args: &self,
            project: &app.project,
            removed: Vec::new(),
            young_bytes: 0,
        };
        let ended = cleaner.all();
        let Cleaner {
            removed,
            young_bytes,
            ..
        } = cleaner;
        let bytes = removed.iter().map(|removal| removal.bytes).sum();
        if self.json {
            screen::print_json(
                &json!({"removed": removed, "bytes": bytes, "dry_run": self.dry_run}),
            );
        } else if !removed.is_empty() {
            let row = |removal: &Removal| {
                vec![
                    removal.what.to_owned(),
                    text::line(&removal.path),
                    amount(removal.bytes),
                ]
            };
            say!(
                "{}",
                screen::align(&removed.iter().map(row).collect::<Vec<_>>(), 2).join("\n")
            );
        }
        ended?;
        match (removed.is_empty(), self.dry_run) {
            (true, _) => note!("nothing to remove"),
            (false, true) => note!("would remove {}", amount(bytes)),
            (false, false) => note!("removed {}", amount(bytes)),
        }
        if young_bytes > 0 {
            note!(
                "kept {} of undo data, diffs and unlanded files newer than {}; --older-than 0 \
                 takes that too",
                amount(young_bytes),
                Span(self.older_than)
            );
        }
        Ok(exit::OK)
    }
}
