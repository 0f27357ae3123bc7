use std::path::PathBuf;

use clap::CommandFactory;
use model::{Keys, ModelFlags};
use system::{Project, Result, invalid};

use crate::app::App;
use crate::commands::*;
use crate::lead;

/// Hand tasks to AI agents overnight, and trust the results in the morning
///
/// With no command, it opens the main conversation.
#[derive(clap::Parser)]
#[command(
    name = "orchestrator",
    version,
    after_help = "\
Examples:
  orchestrator init --example && orchestrator build && orchestrator audit paper/draft.tex
  orchestrator fanout tasks.csv --set run='python3 fit.py {{outcome}}'

Exit status: 0 success, 1 some work failed, 2 bad usage, input or settings, 3 deadlock."
)]
pub struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    /// The project's folder [default: the nearest upwards with .tasks/ or dawnboard.toml]
    #[arg(short = 'C', value_name = "DIR", global = true)]
    project: Option<PathBuf>,
    #[command(flatten)]
    conversation: lead::Options,
    #[command(flatten)]
    model: ModelFlags,
}

#[derive(clap::Subcommand)]
enum Command {
    Audit(audit::Args),
    Build(build::Args),
    Snapshot(changes::Snapshot),
    Changes(changes::Changes),
    Run(run::Args),
    Fanout(fanout::Args),
    Task(task::Args),
    Team(team::Args),
    Send(mail::Send),
    Inbox(mail::Inbox),
    Status(status::Args),
    Wait(wait::Args),
    /// Show the board live, with keys to answer, review, retry and cancel
    #[command(after_help = "Example:\n  orchestrator watch")]
    Watch(crate::app::BoardChoice),
    Configure(crate::commands::configure::Args),
    Check(check::Args),
    Verify(verify::Args),
    Estimates(crate::commands::estimates::Args),
    Table(publish::table::Args),
    Plot(publish::plot::Args),
    Report(report::Args),
    Export(export::Args),
    Undo(undo::Args),
    Clean(clean::Args),
    Init(init::Args),
    /// Serve the main conversation's tools to an MCP client, over stdio
    #[command(after_help = "Example:\n  claude mcp add dawnboard -- orchestrator mcp")]
    Mcp,
    Completions(manual::Completions),
    #[command(hide = true)]
    Man(manual::Man),
    #[command(hide = true)]
    WriteSaved(publish::saved::Args),
}

impl Cli {
    pub fn run(self, keys: Keys) -> Result<u8> {
        let Self {
            command,
            mut project,
            conversation,
            model,
        } = self;
        if let Some(Command::Init(_)) = command {
            match &project {
                Some(folder) => system::files::make_folder(folder)?,
                // `init` never takes a parent folder for the project.
                None => project = Some(".".into()),
            }
        }
        let app = App::new(Project::find(project.as_deref())?, keys, model);
        match command {
            None => run::interactive(&app, conversation),
            Some(Command::Run(args)) => args.run(&app, conversation),
            Some(_) if conversation.is_given() => Err(invalid!(
                "put --resume, --jobs, --timeout and --ask after the command's name"
            )),
            Some(Command::Audit(args)) => args.run(&app),
            Some(Command::Build(args)) => args.run(&app),
            Some(Command::Snapshot(args)) => args.run(&app),
            Some(Command::Changes(args)) => args.run(&app),
            Some(Command::Fanout(args)) => args.run(&app),
            Some(Command::Task(args)) => args.run(&app),
            Some(Command::Team(args)) => args.run(&app),
            Some(Command::Send(args)) => args.run(&app),
            Some(Command::Inbox(args)) => args.run(&app),
            Some(Command::Status(args)) => args.run(&app),
            Some(Command::Wait(args)) => args.run(&app),
            Some(Command::Watch(choice)) => crate::status::watch::run(&app, &choice),
            Some(Command::Configure(args)) => args.run(&app),
            Some(Command::Check(args)) => args.run(&app),
            Some(Command::Verify(args)) => args.run(&app),
            Some(Command::Estimates(args)) => args.run(&app),
            Some(Command::Table(args)) => args.run(&app, Self::command),
            Some(Command::Plot(args)) => args.run(&app, Self::command),
            Some(Command::WriteSaved(args)) => args.run(&app),
            Some(Command::Report(args)) => args.run(&app),
            Some(Command::Export(args)) => args.run(&app),
            Some(Command::Undo(args)) => args.run(&app),
            Some(Command::Clean(args)) => args.run(&app),
            Some(Command::Mcp) => mcp::run(&app),
            Some(Command::Completions(args)) => args.run(programs()),
            Some(Command::Man(args)) => args.run(programs()),
            Some(Command::Init(args)) => args.run(&app),
        }
    }
}

fn programs() -> [clap::Command; 3] {
    [
        Cli::command(),
        subagent::Cli::command(),
        teammate::Cli::command(),
    ]
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_command_is_in_a_group_of_the_help() {
        assert_eq!(crate::help::ungrouped(&super::programs()[0]), [""; 0]);
    }
}
