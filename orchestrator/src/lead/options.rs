use system::Span;

#[derive(Clone, Copy, Default, clap::Args)]
#[command(about = None, long_about = None)]
pub struct Options {
    /// Continue the last conversation
    #[arg(long)]
    pub resume: bool,
    /// How many subagents run at once [default: 8]
    #[arg(long, short, value_parser = clap::value_parser!(u16).range(1..))]
    pub jobs: Option<u16>,
    /// The time that one subagent may take [default: 4h]
    #[arg(long, value_name = "DURATION")]
    pub timeout: Option<Span>,
    /// Ask before each command, edit, subagent and change to the board
    #[arg(long)]
    pub ask: bool,
    #[arg(skip)]
    pub is_at_prompt: bool,
}

impl Options {
    pub fn is_given(&self) -> bool {
        self.resume || self.ask || self.jobs.is_some() || self.timeout.is_some()
    }
}
