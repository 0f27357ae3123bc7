//! From the command line to a running teammate: whatever is wrong with the setup is refused before
//! any claim.

use board_core::{Board, Team};
use model::Keys;
use subagent::{Runtime, exchange};
use system::{Project, Result, invalid};

use crate::cli::Cli;
use crate::resident::worker::Worker;

/// Runs a teammate until it is stopped or, with `--drain`, has nothing more to do. Returns the exit
/// status.
pub fn run(cli: Cli, keys: Keys) -> Result<u8> {
    if cli
        .protocol
        .is_some_and(|protocol| protocol != exchange::PROTOCOL)
    {
        return Err(invalid!("{}", exchange::mismatch("orchestrator")));
    }
    let project = Project::find(cli.project.as_deref())?;
    let board = Board::open(&project)?;
    let team = Team::of(&project);
    let runtime = Runtime::new(project, keys, cli.model.clone(), None)?;
    runtime.require_sandbox()?;
    match &cli.identity {
        Some(identity) => drop(team.create(&cli.name, identity)?),
        None => team.require(&cli.name)?,
    }
    let identity = team.identity(&cli.name)?;
    subagent::check_tool_names(&identity.tools)?;
    if identity.command.is_none() {
        let _ = runtime.find_model(identity.model.as_deref())?;
    }
    let work = async { Worker::new(&cli, runtime, &board, team)?.run().await };
    subagent::block_on(async { tokio::task::LocalSet::new().run_until(work).await })?
}
