//! `orchestrator`: the command line, the main conversation, the subagent pool, import and reports.
#![allow(unreachable_pub, reason = "a program exports nothing")]

mod app;
mod cli;
mod commands;
mod drive;
mod export;
mod fanouts;
mod help;
mod input;
mod lead;
mod pilot;
mod progress;
mod review;
mod screen;
mod settings_file;
mod snapshot;
mod status;
mod team_control;
mod warnings;

use std::process::ExitCode;

use system::{exit, note, text};

fn main() -> ExitCode {
    let keys = subagent::start();
    let code = help::parse::<cli::Cli>().run(keys).unwrap_or_else(|error| {
        note!("orchestrator: {}", text::line(&error.to_string()));
        exit::USAGE
    });
    code.into()
}
