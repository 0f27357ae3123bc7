use board_core::{Adding, Board};
use subagent::protection::write_in_place_of_stub;
use system::{Result, exit, note, say};

use crate::app::App;
use crate::input;

macro_rules! embed {
    ($folder:literal: $($name:literal),*) => { &[$(($name, include_bytes!(concat!("../../", $folder, "/", $name)))),*] };
}

type Files = &'static [(&'static str, &'static [u8])];
const STARTER: Files =
    embed!("starter": "dawnboard.toml", "AGENTS.md", "tasks.csv", ".team/runner-1/identity.md");
const EXAMPLE: Files = embed!("wage-panel":
    "dawnboard.toml", "AGENTS.md", "README.md", "LICENSE-data.md", "wage_panel.csv", "expected.csv", "estimate.py",
    "tasks.csv", "decision.json", "paper/draft.tex", ".team/runner-1/identity.md", ".team/runner-2/identity.md"
);

/// Write a small starting project in this folder; no existing file is changed
#[derive(clap::Args)]
#[command(after_help = "Example:\n  orchestrator -C wages init --example")]
pub struct Args {
    /// Write the wage-panel example instead, with its board filled
    #[arg(long)]
    example: bool,
}

impl Args {
    pub fn run(self, app: &App) -> Result<u8> {
        let project = &app.project;
        let content = if self.example { EXAMPLE } else { STARTER };
        let clashes = |(name, bytes): &&(&str, &[u8])| {
            std::fs::read(project.path(name))
                .is_ok_and(|there| !there.is_empty() && there != *bytes)
        };
        // The example would run whatever it found under its own names.
        if let Some((name, _)) = content.iter().filter(|_| self.example).find(clashes) {
            return Err(system::invalid!(
                "{name} is already here; give the example a folder of its own: orchestrator -C \
                 DIR init --example"
            ));
        }
        for (name, bytes) in content {
            if write_in_place_of_stub(project, name, bytes)? {
                say!("{name}");
            } else {
                note!("kept {name}, which is already here");
            }
        }
        if !self.example {
            note!("Next: edit tasks.csv, then `orchestrator build`");
            return Ok(exit::OK);
        }
        let read = |name: &str| {
            input::Options::default()
                .read(Some(&project.path(name)), project)
                .map(input::List::tasks)
        };
        Board::open(project)?.add(
            &[read("tasks.csv")?, read("decision.json")?].concat(),
            Adding::default(),
        )?;
        note!("Next, in that folder: `orchestrator build && orchestrator audit paper/draft.tex`");
        Ok(exit::OK)
    }
}
