//! Mail: it wakes an idle teammate, and reaches a working one between turns.

use std::sync::{Arc, Mutex, MutexGuard};

use board_core::{Address, Mail};
use subagent::{Event, Inbox, MailReply};
use task_core::{Result, locked, text};

use crate::memory::{Memory, is_from_person, quote};
use crate::tools::TeamTools;
use crate::work::ReplyObserver;
use crate::worker::Worker;

/// How many times in a row a teammate answers other teammates, with no word or task from a person between.
const MAX_EXCHANGES: u32 = 10;

pub(crate) struct TeammateInbox(pub Arc<Mutex<Memory>>);

impl TeammateInbox {
    pub fn memory(&self) -> MutexGuard<'_, Memory> {
        locked(&self.0)
    }
}

impl Inbox for TeammateInbox {
    fn deliver(&self, save: &mut dyn FnMut(&str) -> Result<()>) -> Result<()> {
        let mut memory = self.memory();
        if memory.collect()? {
            save(&format!(
                "Mail has come. Heed it, reply with send_message if it asks something, and go on.\n{}",
                quote(&memory.unanswered)
            ))?;
            memory.note_answered(None, false)?;
        }
        Ok(())
    }
}

impl Worker {
    /// Deals with one batch of mail. False if there was none, or if it must wait for a pause to end.
    pub async fn answer_mail(&mut self) -> Result<bool> {
        let inbox = TeammateInbox(self.memory.clone());
        let Some(identity) = self.identity.clone() else { return Ok(false) };
        if !inbox.memory().collect()? {
            return Ok(false);
        }
        self.await_syncs(0).await?;
        let (mail, exchanges) = {
            let memory = inbox.memory();
            (memory.unanswered.clone(), memory.exchanges)
        };
        if let Some(why) = &self.no_model {
            let notice = format!("Your message is saved, but I cannot answer, because {why}");
            self.reply(mail.iter().filter(|mail| is_from_person(mail)), &notice)?;
            return inbox.memory().note_answered(None, false).map(|()| true);
        }
        if exchanges >= MAX_EXCHANGES && !mail.iter().any(is_from_person) {
            if exchanges == MAX_EXCHANGES {
                let notice = format!(
                    "I have answered teammates {MAX_EXCHANGES} times in a row, and stop until you write to me."
                );
                self.team.send(&Mail::new(self.address(), Address::User, &notice))?;
            }
            return inbox.memory().note_answered(None, exchanges == MAX_EXCHANGES).map(|()| true);
        }
        if !self.can_think()? {
            return Ok(false);
        }

        let (runtime, observer_state, stop) = (self.runtime.clone(), ReplyObserver::default(), self.stop.clone());
        let (team_tools, observer) =
            (TeamTools::new(&runtime, &self.watcher.board, self.address(), &identity, None), |event: Event| {
                observer_state.hear(event)
            });
        let recalled = inbox.memory().recall(self.room(&identity), true);
        let message = format!("Your memory, oldest first:\n{recalled}\n\nNew mail:\n{}", quote(&mail));
        let (brief, program) = (crate::brief(&self.name, &identity), identity.command.as_deref());
        let talk = MailReply { brief, message, observer: &observer, team_tools: team_tools.tools(), program };
        let reply =
            match self.attend(stop.run_until_cancelled(talk.run(&runtime)), &observer_state, &stop, || false).await {
                None => return Ok(true),
                Some(Err(pause)) => return self.pause(pause).map(|()| true),
                Some(Ok(reply)) => reply,
            };
        self.reply(mail.iter().filter(|mail| !mail.is_reply && !team_tools.has_written_to(&mail.from)), &reply)?;
        inbox.memory().note_answered(Some(reply), true).map(|()| true)
    }

    fn address(&self) -> Address {
        Address::Teammate(self.name.clone())
    }

    /// Sends one reply to each of the senders.
    fn reply<'a>(&self, mail: impl Iterator<Item = &'a Mail>, reply: &str) -> Result<()> {
        let mut senders = Vec::new();
        for sender in mail.map(|mail| &mail.from).filter(|_| !reply.trim().is_empty()) {
            if !senders.contains(&sender) {
                senders.push(sender);
                match self.team.send(&Mail {
                    is_reply: true,
                    ..Mail::new(self.address(), sender.clone(), &text::clip(reply, 16_000))
                }) {
                    // The sender has left the team.
                    Err(task_core::Error::Invalid(_)) => {}
                    sent => drop(sent?),
                }
            }
        }
        Ok(())
    }
}
