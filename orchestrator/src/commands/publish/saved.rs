//! Writing the files under `[saved]` again. Whatever writes a board's tables starts this
//! afterwards.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{Parser, Subcommand};
use paper::tables::Written;
use system::path::normalised;
use system::{Lock, Result, exit, files, invalid, note, text};
use task_core::settings::Settings;

use super::selection::{Files, Selection};
use super::source::Source;
use super::{destination, plot, table};
use crate::app::{App, BoardChoice};
use crate::fanouts;

const PATIENCE: Duration = Duration::from_secs(60);

/// The only commands that the settings can have run.
#[derive(Parser)]
#[command(
    name = "orchestrator",
    no_binary_name = true,
    disable_help_subcommand = true,
    disable_help_flag = true
)]
pub(super) enum Saved {
    Table(Box<table::Args>),
    Plot(Box<plot::Args>),
}

impl Saved {
    pub(super) fn parse_entry(arguments: &[String]) -> Result<Self> {
        if !arguments
            .first()
            .is_some_and(|name| Self::has_subcommand(name))
        {
            return Err(invalid!(
                "its arguments must start with \"table\" or \"plot\""
            ));
        }
        Self::try_parse_from(arguments).map_err(|error| {
            let said = error.to_string();
            invalid!(
                "{}",
                text::line(
                    said.split("\n\n")
                        .next()
                        .unwrap_or_default()
                        .trim_start_matches("error: ")
                )
            )
        })
    }

    fn sources_and_board(&self) -> (&[String], &BoardChoice) {
        match self {
            Self::Table(args) => (&args.sources, &args.choice),
            Self::Plot(args) => (&args.sources, &args.choice),
        }
    }

    pub(super) fn select(&self, source: &Source, files: Files) -> Result<Selection> {
        Selection::of(source, self.sources_and_board().0, files)
    }

    pub(super) fn write(&self, source: &Source, output: &Path, files: Files) -> Result<Written> {
        let selection = self.select(source, files)?;
        match self {
            Self::Table(args) => args.write(source, &selection, Some(output)),
            Self::Plot(args) => args.write(source, &selection, Some(output)),
        }
    }
}

/// Each saved output with its sources.
pub fn sources(settings: &Settings) -> Vec<(String, Vec<String>)> {
    let own = |(path, arguments): (&String, &Vec<String>)| {
        let saved = Saved::parse_entry(arguments).ok();
        let sources = saved
            .as_ref()
            .map(Saved::sources_and_board)
            .filter(|(_, choice)| choice.fanout.is_none());
        (
            path.clone(),
            sources
                .map(|(sources, _)| sources.to_vec())
                .unwrap_or_default(),
        )
    };
    settings.saved.iter().map(own).collect()
}

/// Writes the main board's tables and saved outputs. Returns whether all could be written.
pub fn write_all(app: &App, board: &board_core::Board) -> Result<bool> {
    board.write_tables(PATIENCE)?;
    Ok(Args {
        choice: BoardChoice::default(),
    }
    .run(app)?
        == exit::OK)
}

/// The saved outputs of this board's tables, made afresh. One that cannot be made is left out.
pub fn made_from(source: &Source) -> Result<Vec<(String, Vec<u8>)>> {
    let make = |(path, arguments): (String, Vec<String>)| {
        let written = Saved::parse_entry(&arguments)
            .and_then(|saved| saved.write(source, path.as_ref(), Files::FromRoot))
            .ok()?;
        Some((path, written.bytes))
    };
    Ok(Settings::load(source.board.project())?
        .saved
        .into_iter()
        .filter_map(make)
        .collect())
}

/// Write the saved tables and figures that this board's results go into
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    choice: BoardChoice,
}

impl Args {
    /// Whether the entry is this board's to write. A fan-out also writes those whose table the main
    /// board lacks, or has older results for.
    fn is_own(&self, app: &App, source: &Source, saved: &Saved) -> Result<bool> {
        let (sources, choice) = saved.sources_and_board();
        let table = sources.first().map_or("", String::as_str);
        if saved
            .select(source, Files::FromRoot)
            .is_ok_and(|it| !it.is_table)
            || table.contains('#')
        {
            let is_last = choice.fanout.as_deref() == Some("last") && self.choice.fanout.is_some();
            return Ok(is_last || choice.fanout == self.choice.fanout);
        }
        let is_here = source.find(table).is_ok();
        Ok(
            match (choice.fanout.as_deref(), self.choice.fanout.as_deref()) {
                // With no fan-out that could have it, a missing table is a fault to report.
                (None, None) => source.is_newest(table) || fanouts::ids(&app.project)?.is_empty(),
                (None, Some(_)) => is_here && !Source::read(app.board(choice)?)?.is_newest(table),
                (Some("last"), Some(_)) => is_here,
                (wanted, own) => is_here && wanted == own,
            },
        )
    }

    fn refresh(&self, app: &App, source: &Source, path: &str, arguments: &[String]) -> Result<()> {
        let saved = Saved::parse_entry(arguments)?;
        if !self.is_own(app, source, &saved)? {
            return Ok(());
        }
        // This runs unconfined, so an agent must not be able to steer it elsewhere with a link.
        let named = PathBuf::from(normalised(&app.project.path(path).to_string_lossy()));
        let real = destination::real_path(&named)?;
        if real != named {
            return Err(invalid!(
                "its path leads through a link; if you mean that, save it as {}",
                real.display()
            ));
        }
        destination::check_free(source, &real)?;
        let written = saved.write(source, &real, Files::FromRoot)?;
        let is_new =
            files::optional(files::read(&real, u64::MAX))?.is_none_or(|old| old != written.bytes);
        destination::write(&app.project, &source.tasks, &real, &written.bytes)?;
        if is_new {
            for warning in written.warnings {
                note!("warning: {path}: {warning}");
            }
        }
        Ok(())
    }

    pub fn run(self, app: &App) -> Result<u8> {
        let board = app.board(&self.choice)?;
        // The board is read under the lock, so that a slow writer cannot put an older file over a
        // newer.
        let _turn = Lock::take(&board.folder().join(".tables/saved-lock"), PATIENCE)?;
        let source = Source::read(board)?.with_last_results();
        let mut code = exit::OK;
        for (path, arguments) in Settings::load(&app.project)?.saved {
            if let Err(error) = self.refresh(app, &source, &path, &arguments) {
                note!(
                    "warning: the saved output {path} is not up to date: {}",
                    text::line(&error.to_string())
                );
                code = exit::FAILED;
            }
        }
        Ok(code)
    }
}
