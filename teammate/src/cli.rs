use std::path::PathBuf;

use subagent::ModelFlags;
use task_core::{Name, Span};

/// Claim tasks from the board and work through them, until stopped
#[derive(clap::Parser)]
#[command(
    name = "teammate",
    version,
    after_help = "\
Examples:
  teammate runner-1 --identity 'Runs regressions, and changes no specification.'
  teammate runner-1 --drain

Exit status with --drain: 0 done, 1 some work failed or is paused, 2 bad usage or settings, 3 deadlock."
)]
pub struct Cli {
    /// Its identity is .team/NAME/identity.md
    pub(crate) name: Name,
    /// Write identity.md with this text, if it is missing
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub(crate) identity: Option<String>,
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
