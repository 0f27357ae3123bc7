use board_core::{Address, Mail};
use system::{Result, exit, note, say, text};

use crate::app::App;
use crate::screen;

/// Send a message to a teammate, to `orchestrator` or to `all`
#[derive(clap::Args)]
#[command(after_help = "Example:\n  orchestrator send runner-2 'What did you find in C4?'")]
pub struct Send {
    #[arg(value_name = "NAME")]
    to: Address,
    #[arg(allow_hyphen_values = true)]
    text: String,
}

impl Send {
    pub fn run(self, app: &App) -> Result<u8> {
        app.require_person("write as the user")?;
        let team = app.team();
        for reader in team.send(&Mail::new(Address::User, self.to, &self.text))? {
            match &reader {
                Address::Teammate(name) if !team.is_alive(name) => {
                    note!("sent to {name}, who reads it once started")
                }
                _ => note!("sent to {reader}; replies show in `orchestrator inbox`"),
            }
        }
        Ok(exit::OK)
    }
}

/// Show the mail that teammates have sent you
#[derive(clap::Args)]
#[command(after_help = "Example:\n  orchestrator inbox --new")]
pub struct Inbox {
    /// Only what has come since you last looked
    #[arg(long)]
    new: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Inbox {
    pub fn run(self, app: &App) -> Result<u8> {
        let mailbox = app.team().mailbox(&Address::User);
        let seen = mailbox.acknowledged();
        let all = mailbox.read_from(if self.new { seen } else { 0 }, usize::MAX)?;
        if self.json {
            screen::print_json(&all.iter().map(|(mail, _)| mail).collect::<Vec<_>>());
        } else if all.is_empty() {
            note!("no {}mail", if self.new { "new " } else { "" });
        } else {
            for (mail, end) in &all {
                let time = screen::local_time(mail.at);
                let mark = if *end > seen { " (new)" } else { "" };
                say!(
                    "{time} {}{mark}: {}",
                    mail.from,
                    text::join(mail.text.lines(), "\n    ")
                );
            }
        }
        all.last()
            .filter(|(_, end)| *end != seen)
            .map_or(Ok(()), |(_, end)| mailbox.acknowledge(*end))?;
        Ok(exit::OK)
    }
}
