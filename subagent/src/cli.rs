use std::path::PathBuf;

use model::ModelFlags;

/// Do one task with an agent: the task on stdin, the summary on stdout
#[derive(clap::Parser)]
#[command(
    name = "subagent",
    version,
    after_help = "\
Examples:
  echo 'Count the rows of data.csv' | subagent --tools bash
  echo '{\"run\": \"python3 fit.py\", \"report\": [\"obs\"]}' | subagent --json

Exit status: 0 done, 1 anything else, 2 bad usage, input or settings."
)]
pub struct Cli {
    /// Read one task object, and print one line of JSON
    #[arg(long)]
    pub json: bool,
    /// The only tools that the agent may call, besides finish
    #[arg(long, value_delimiter = ',', value_name = "A,B")]
    pub tools: Option<Vec<String>>,
    /// Make no further model call once this many tokens are spent
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    pub token_limit: Option<u64>,
    /// The project's folder
    #[arg(short = 'C', value_name = "DIR")]
    pub project: Option<PathBuf>,
    #[command(flatten)]
    pub model: ModelFlags,
}
