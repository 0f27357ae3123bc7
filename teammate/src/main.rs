use std::process::ExitCode;

use clap::Parser;
use system::{exit, note, text};

fn main() -> ExitCode {
    let keys = subagent::start();
    let code = teammate::run(teammate::Cli::parse(), keys).unwrap_or_else(|error| {
        note!("teammate: {}", text::line(&error.to_string()));
        exit::USAGE
    });
    code.into()
}
