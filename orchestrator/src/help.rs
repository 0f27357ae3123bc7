//! `--help`, with the commands grouped by what the user wants to do. Clap itself has one heading for them all.

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{Command, Parser};

const GROUPS: [(&str, &[&str]); 6] = [
    ("Get work done now", &["build", "fanout", "run", "undo"]),
    (
        "Set up the night",
        &["init", "configure", "task", "check", "team"],
    ),
    (
        "Follow the work",
        &["status", "watch", "wait", "send", "inbox"],
    ),
    (
        "Read and check the results",
        &["report", "verify", "estimates", "snapshot", "changes"],
    ),
    (
        "Put them in the paper",
        &["table", "plot", "audit", "export"],
    ),
    ("Look after the project", &["clean", "mcp", "completions"]),
];

/// The flags that `-h` shows of a command that has many. `--help` shows them all.
const COMMON: [(&str, &[&str]); 4] = [
    (
        "fanout",
        &["run", "set", "each", "jobs", "resume", "first", "out"],
    ),
    (
        "add",
        &[
            "id",
            "title",
            "description",
            "run",
            "blocked-by",
            "table",
            "check",
            "set",
            "each",
            "update",
            "save",
        ],
    ),
    (
        "table",
        &["output", "save", "keep", "label", "digits", "stars", "lang"],
    ),
    ("plot", &["output", "save", "kind", "keep", "label", "lang"]),
];
/// They are taken by every command, and matter to few.
const MODEL_FLAGS: [&str; 3] = ["provider", "model", "base-url"];

fn with_short_help(command: Command) -> Command {
    let common = COMMON
        .iter()
        .find(|(name, _)| *name == command.get_name())
        .map(|(_, flags)| *flags);
    let is_rare = |long: &str| {
        common.map_or(MODEL_FLAGS.contains(&long), |common| {
            !common.contains(&long)
        })
    };
    let command = command.mut_args(|flag| {
        let is_rare = flag.get_long().is_some_and(is_rare);
        flag.hide_short_help(is_rare)
    });
    command.mut_subcommands(with_short_help)
}

fn grouped(program: Command) -> Command {
    let styles = program.get_styles();
    let heading = styles.get_header();
    let literal = styles.get_literal();
    let width = program
        .get_subcommands()
        .map(|command| command.get_name().len())
        .max()
        .unwrap_or(0);
    let mut listing = String::new();
    for (title, names) in GROUPS {
        listing += &format!("{heading}{title}:{heading:#}\n");
        for command in names
            .iter()
            .filter_map(|name| program.find_subcommand(name))
        {
            let about = command
                .get_about()
                .map(ToString::to_string)
                .unwrap_or_default();
            let about =
                textwrap::fill(&about, 96 - width).replace('\n', &format!("\n    {:width$}", ""));
            listing += &format!(
                "  {literal}{:width$}{literal:#}  {about}\n",
                command.get_name()
            );
        }
        listing += "\n";
    }
    program
        .help_template(format!(
            "{{about-with-newline}}\n{{usage-heading}} \
             {{usage}}\n\n{listing}{{all-args}}{{after-help}}"
        ))
        .override_usage("orchestrator [OPTIONS] [COMMAND]")
        .mut_subcommands(|command| command.hide(true))
}

/// Suggests `team start` for `start`, since clap looks for a like name at one level only.
fn with_nested_suggestion(mut error: clap::Error, program: &Command) -> clap::Error {
    let Some(ContextValue::String(typed)) = error.get(ContextKind::InvalidSubcommand) else {
        return error;
    };
    let meant: Vec<String> = program
        .get_subcommands()
        .filter(|parent| parent.find_subcommand(typed).is_some())
        .map(|parent| format!("{} {typed}", parent.get_name()))
        .collect();
    if !meant.is_empty() {
        error.insert(
            ContextKind::SuggestedSubcommand,
            ContextValue::Strings(meant),
        );
    }
    error
}

/// Parses the command line. The groups are laid out only if help is asked for.
pub fn parse<Cli: Parser>() -> Cli {
    Cli::try_parse().unwrap_or_else(|error| match error.kind() {
        ErrorKind::DisplayHelp => grouped(with_short_help(Cli::command()))
            .try_get_matches()
            .err()
            .unwrap_or(error)
            .exit(),
        ErrorKind::InvalidSubcommand => with_nested_suggestion(error, &Cli::command()).exit(),
        _ => error.exit(),
    })
}

/// The commands that the groups would keep out of sight.
#[cfg(test)]
pub fn ungrouped(program: &Command) -> Vec<&str> {
    program
        .get_subcommands()
        .filter(|command| !command.is_hide_set())
        .map(Command::get_name)
        .filter(|name| !GROUPS.iter().any(|(_, names)| names.contains(name)))
        .collect()
}
