use std::path::PathBuf;

use model::ModelFlags;
use system::{Name, Span};

/// Claim tasks from the board and work through them, until stopped
#[derive(clap::Parser)]
#[command(
    name = "teammate",
    version,
    after_help = "\
Examples:
  teammate runner-1 --identity 'Runs regressions, and changes no specification.'
  teammate runner-1 --jobs 8 --drain

Exit status with --drain: 0 done, 1 some work failed or is paused, 2 bad usage or settings, 3 deadlock."
)]
pub struct Cli {
    /// Its identity is .team/NAME/identity.md
    pub(crate) name: Name,
    /// Write identity.md with this text, if it is missing
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub(crate) identity: Option<String>,
    /// How many tasks it works on at once
    #[arg(long, short, default_value_t = 1, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    pub(crate) jobs: u16,
    #[command(flatten)]
    pub(crate) halt: HaltFlag,
    /// How often to look at the board in case a file event was missed
    #[arg(long, default_value = "30s", value_name = "DURATION")]
    pub(crate) poll: Span,
    /// Exit once nothing that it could take is ready, or can become ready
    #[arg(long)]
    pub(crate) drain: bool,
    /// The project's folder
    #[arg(short = 'C', value_name = "DIR")]
    pub(crate) project: Option<PathBuf>,
    /// The protocol of the orchestrator that starts it
    #[arg(long, hide = true)]
    pub(crate) protocol: Option<u32>,
    #[command(flatten)]
    pub(crate) model: ModelFlags,
}

/// For every command that starts workers.
#[derive(Clone, Copy, clap::Args)]
#[command(about = None, long_about = None)]
pub struct HaltFlag {
    /// Let the rest wait once this many tasks in a row have spent on a model and failed or asked
    /// alike; 0 for never
    #[arg(long, default_value_t = Self::USUAL, value_name = "N")]
    pub halt_after: usize,
}

impl HaltFlag {
    pub const USUAL: usize = 5;
}
