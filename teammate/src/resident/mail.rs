//! Answering mail between tasks.

use std::sync::Arc;

use board_core::{Address, Board, Mail, Team};
use itertools::Itertools;
use model::Observer;
use subagent::{MailReply, Runtime};
use system::{Result, text};
use task_core::Pause;

use crate::resident::inbox::TeammateInbox;
use crate::resident::memory::{is_from_person, quote};
use crate::resident::profile::{Profile, role};
use crate::tools::TeamTools;

/// How many times in a row a teammate answers other teammates, with no word or task from a person
/// between.
const MAX_EXCHANGES: u32 = 10;

#[derive(Debug, PartialEq)]
enum Response<'a> {
    /// There is no model, for this reason.
    CannotAnswer(&'a str),
    /// Teammates have talked long enough. The user hears of that once.
    Silence {
        tells_user: bool,
    },
    Answer,
}

fn choose<'a>(mail: &[Mail], exchanges: u32, no_model: Option<&'a str>) -> Response<'a> {
    match no_model {
        Some(why) => Response::CannotAnswer(why),
        None if exchanges >= MAX_EXCHANGES && !mail.iter().any(is_from_person) => {
            Response::Silence {
                tells_user: exchanges == MAX_EXCHANGES,
            }
        }
        None => Response::Answer,
    }
}

/// The mail that waits for one answer.
pub(crate) struct Batch {
    mail: Vec<Mail>,
    inbox: TeammateInbox,
    profile: Profile,
    team: Team,
}

impl Batch {
    pub(crate) fn collect(
        inbox: &TeammateInbox,
        profile: &Profile,
        team: &Team,
    ) -> Result<Option<Self>> {
        let mut memory = inbox.memory();
        let has_mail = profile.identity().is_some() && memory.collect()?;
        memory.is_being_answered |= has_mail;
        Ok(has_mail.then(|| Self {
            mail: memory.unanswered.clone(),
            inbox: inbox.clone(),
            profile: profile.clone(),
            team: team.clone(),
        }))
    }

    /// Deals with mail that the model is not to answer. False if it is.
    pub(crate) fn settle_without_model(&self) -> Result<bool> {
        let exchanges = self.inbox.memory().exchanges;
        let counts = match choose(&self.mail, exchanges, self.profile.no_model()) {
            Response::Answer => return Ok(false),
            Response::CannotAnswer(why) => {
                self.reply(
                    is_from_person,
                    &format!("Your message is saved, but I cannot answer, because {why}"),
                )?;
                false
            }
            Response::Silence { tells_user: false } => false,
            Response::Silence { tells_user: true } => {
                let notice = format!(
                    "I have answered teammates {MAX_EXCHANGES} times in a row, and stop until you \
                     write to me."
                );
                self.team
                    .send(&Mail::new(self.profile.address(), Address::User, &notice))?;
                true
            }
        };
        self.inbox
            .memory()
            .note_answered(None, counts)
            .and(Ok(true))
    }

    /// Has the model answer. If it meets a pause, that is returned, and the mail still waits.
    pub(crate) async fn answer(
        &self,
        runtime: &Arc<Runtime>,
        board: &Board,
        observer: Observer<'_>,
    ) -> Result<Option<Pause>> {
        let identity = self.profile.identity().cloned().unwrap_or_default();
        let tools = TeamTools::new(runtime, board, self.profile.address(), &identity, None);
        let recalled = self
            .inbox
            .memory()
            .recall(self.profile.memory_bytes(runtime), true);
        let reply = MailReply {
            role: role(self.profile.name(), &identity),
            message: format!(
                "Your memory, oldest first:\n{recalled}\n\nNew mail:\n{}",
                quote(&self.mail)
            ),
            observer,
            team_tools: tools.tools(),
            program: identity.command.as_deref(),
        };
        let reply = match reply.run(runtime).await {
            Ok(reply) => reply,
            Err(pause) => return Ok(Some(pause)),
        };
        self.reply(
            |mail| !mail.is_reply && !tools.has_written_to(&mail.from),
            &reply,
        )?;
        self.inbox
            .memory()
            .note_answered(Some(reply), true)
            .and(Ok(None))
    }

    /// Sends one reply to each sender of the chosen mail.
    fn reply(&self, is_chosen: impl Fn(&Mail) -> bool, reply: &str) -> Result<()> {
        let chosen = self
            .mail
            .iter()
            .filter(|mail| is_chosen(mail) && !reply.trim().is_empty());
        for from in chosen.map(|mail| &mail.from).unique() {
            let mail = Mail::new(
                self.profile.address(),
                from.clone(),
                &text::clip(reply, 16_000),
            );
            match self.team.send(&Mail {
                is_reply: true,
                ..mail
            }) {
                // An invalid address means that the sender has left the team.
                Ok(_) | Err(system::Error::Invalid(_)) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        self.inbox.memory().is_being_answered = false;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn teammates_cannot_talk_for_ever_but_a_person_is_always_answered() {
        let from = |sender: &str| Mail::new(sender.parse().unwrap(), Address::All, "hello");
        let peer = [from("peer")];
        assert_eq!(choose(&peer, MAX_EXCHANGES - 1, None), Response::Answer);
        assert_eq!(
            choose(&peer, MAX_EXCHANGES, None),
            Response::Silence { tells_user: true }
        );
        assert_eq!(
            choose(&peer, MAX_EXCHANGES + 1, None),
            Response::Silence { tells_user: false }
        );
        assert_eq!(
            choose(&[from("peer"), from("user")], MAX_EXCHANGES + 1, None),
            Response::Answer
        );
        assert_eq!(
            choose(&[from("user")], 0, Some("no key")),
            Response::CannotAnswer("no key")
        );
    }
}
