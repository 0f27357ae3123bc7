use board_core::Board;
use task_core::{Name, Result, exit, invalid, note, say};

use crate::app::App;
use crate::roster::Teammate;
use crate::screen;
use crate::team_control::{list, start, stop};

/// Start, stop and list teammates
#[derive(clap::Args)]
#[command(after_help = "Example:\n  orchestrator team start")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Start teammates that outlive this terminal; with no name, all
    #[command(after_help = "Example:\n  orchestrator team start runner-1 runner-2")]
    Start { names: Vec<Name> },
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
            if names.is_empty() { team.names() } else { Ok(names) }
        };
        match self.action {
            Action::Start { names } => {
                let (names, runtime) = (chosen(names)?, app.runtime()?);
                if names.is_empty() {
                    return Err(invalid!(
                        "there is no teammate yet; write .team/NAME/identity.md, or run `orchestrator init`"
                    ));
                }
                let mut code = exit::OK;
                for name in &names {
                    match start(&runtime, name) {
                        Ok(started) => {
                            started.warnings.iter().for_each(|warning| note!("{warning}"));
                            say!("{name} {}", started.state);
                        }
                        Err(error) => {
                            note!("orchestrator: {error}");
                            code = exit::USAGE;
                        }
                    }
                }
                Ok(code)
            }
            Action::Stop { names } => app.require_person("stop teammates").and_then(|()| stop(&team, chosen(names)?)),
            Action::List { json: true } => {
                list(&Board::open(&app.project)?).map(|team| screen::print_json(&team)).and(Ok(exit::OK))
            }
            Action::List { json: false } => {
                Teammate::lines(&list(&Board::open(&app.project)?)?).iter().for_each(|line| say!("{line}"));
                Ok(exit::OK)
            }
        }
    }
}
