//! `orchestrator`: the command line, the main conversation, the subagent pool, import and reports.
#![allow(unreachable_pub, reason = "a program exports nothing")]

mod app;
mod blank_columns;
mod brackets;
mod causes;
mod changed_files;
mod cli;
mod commands;
mod export;
mod fanouts;
mod help;
mod input;
mod language;
mod lead;
mod overview;
mod plot;
mod progress;
mod provenance;
mod report;
mod roster;
mod safeguards;
mod screen;
mod slips;
mod solved_once;
mod tables;
mod team_control;
mod wait;
mod watch;

use std::process::ExitCode;

use task_core::{exit, note, text};

fn main() -> ExitCode {
    let keys = subagent::start();
    let code = help::parse::<cli::Cli>().run(keys).unwrap_or_else(|error| {
        note!("orchestrator: {}", text::line(&error.to_string()));
        exit::USAGE
    });
    code.into()
}
