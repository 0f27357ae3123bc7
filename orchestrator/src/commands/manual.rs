//! Shell completions and man pages, for all three programs.

use std::path::PathBuf;

use system::{Context, Result, exit, files, text};

/// Print a completion script for your shell
#[derive(clap::Args)]
#[command(after_help = "Example:\n  orchestrator completions bash > \
                        ~/.local/share/bash-completion/completions/orchestrator")]
pub struct Completions {
    shell: clap_complete::Shell,
    /// The program to complete
    #[arg(long, default_value = "orchestrator", value_parser = ["orchestrator", "subagent", "teammate"])]
    program: String,
}

impl Completions {
    pub fn run(self, programs: [clap::Command; 3]) -> Result<u8> {
        for mut command in programs
            .into_iter()
            .filter(|command| command.get_name() == self.program)
        {
            let mut script = Vec::new();
            clap_complete::generate(self.shell, &mut command, &self.program, &mut script);
            text::print(&String::from_utf8_lossy(&script));
        }
        Ok(exit::OK)
    }
}

/// Write the man pages into a folder
#[derive(clap::Args)]
#[command(after_help = "Example:\n  orchestrator man ~/.local/share/man/man1")]
pub struct Man {
    folder: PathBuf,
}

impl Man {
    pub fn run(self, programs: [clap::Command; 3]) -> Result<u8> {
        files::make_folder(&self.folder)?;
        programs.into_iter().try_for_each(|command| {
            clap_mangen::generate_to(command, &self.folder).at("write", &self.folder)
        })?;
        Ok(exit::OK)
    }
}
