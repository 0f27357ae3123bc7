use board_core::Board;
use system::{Name, Result, exit, invalid, note, say, text};
use teammate::HaltFlag;

use crate::app::App;
use crate::status::roster::Teammate;
use crate::team_control::{hold_warning, list, start, stop};
use crate::{screen, warnings};

/// Start, pause, stop and list teammates
#[derive(clap::Args)]
#[command(after_help = "Example:\n  orchestrator team start")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Start teammates that outlive this terminal; with no name, all
    #[command(after_help = "Example:\n  orchestrator team start runner-1 runner-2 --jobs 4")]
    Start {
        names: Vec<Name>,
        /// How many tasks each works on at once
        #[arg(long, short, default_value_t = 1, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
        jobs: u16,
        #[command(flatten)]
        halt: HaltFlag,
    },
    /// Let running tasks finish, and start no other until `team resume`
    #[command(after_help = "Example:\n  orchestrator team pause && orchestrator wait")]
    Pause,
    /// Go on after `team pause`, or after a halt
    #[command(after_help = "Example:\n  orchestrator team resume")]
    Resume,
    /// Stop teammates, handing their tasks back; with no name, all
    #[command(after_help = "Example:\n  orchestrator team stop runner-1")]
    Stop { names: Vec<Name> },
    /// Show each teammate and what it is doing
    #[command(after_help = "Example:\n  orchestrator team list --json")]
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
}

impl Args {
    pub fn run(self, app: &App) -> Result<u8> {
        let team = app.team();
        let chosen = |names: Vec<Name>| {
            names.iter().try_for_each(|name| team.require(name))?;
            if names.is_empty() {
                team.names()
            } else {
                Ok(names)
            }
        };
        match self.action {
            Action::Start { names, jobs, halt } => {
                let names = chosen(names)?;
                let runtime = app.runtime()?;
                if names.is_empty() {
                    return Err(invalid!(
                        "there is no teammate yet; write .team/NAME/identity.md, or run \
                         `orchestrator init`"
                    ));
                }
                let mut flags = Vec::from_iter((jobs > 1).then(|| format!("--jobs={jobs}")));
                flags.extend(
                    (halt.halt_after != HaltFlag::USUAL)
                        .then(|| format!("--halt-after={}", halt.halt_after)),
                );
                let mut code = exit::OK;
                let mut said = std::collections::HashSet::new();
                for name in &names {
                    match start(&runtime, name, &flags) {
                        Ok(started) => {
                            for warning in started
                                .warnings
                                .into_iter()
                                .filter(|warning| said.insert(warning.clone()))
                            {
                                note!("{warning}");
                            }
                            say!("{name} {}", started.state);
                        }
                        Err(error) => {
                            note!("orchestrator: {error}");
                            code = exit::USAGE;
                        }
                    }
                }
                warnings::print(hold_warning(&Board::open(&app.project)?));
                Ok(code)
            }
            Action::Pause => app
                .require_person("pause the team")
                .and_then(|()| pause(&Board::open(&app.project)?)),
            Action::Resume => app
                .require_person("resume the team")
                .and_then(|()| resume(&Board::open(&app.project)?)),
            Action::Stop { names } => app
                .require_person("stop teammates")
                .and_then(|()| stop(&team, chosen(names)?)),
            Action::List { json: true } => list(&Board::open(&app.project)?)
                .map(|team| screen::print_json(&team))
                .and(Ok(exit::OK)),
            Action::List { json: false } => {
                Teammate::lines(&list(&Board::open(&app.project)?)?)
                    .iter()
                    .for_each(|line| say!("{line}"));
                Ok(exit::OK)
            }
        }
    }
}

fn pause(board: &Board) -> Result<u8> {
    board.pause()?;
    match list(board)?
        .iter()
        .map(|teammate| teammate.tasks.len())
        .sum()
    {
        0 => say!("paused"),
        running => say!(
            "paused, with {} still running",
            text::count(running, "task")
        ),
    }
    Ok(exit::OK)
}

fn resume(board: &Board) -> Result<u8> {
    let was_held = hold_warning(board).is_some();
    board.resume()?;
    say!(
        "{}",
        if was_held {
            "resumed"
        } else {
            "the team was not paused"
        }
    );
    if list(board)?.iter().all(|teammate| teammate.pid.is_none()) {
        note!("no teammate is running; `orchestrator team start` starts them");
    }
    Ok(exit::OK)
}
