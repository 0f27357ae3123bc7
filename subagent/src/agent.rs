//! The agent loop: check the limits, ask the model, run its tools, repeat.

use std::collections::HashMap;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use task_core::{Error, Pause, Result, Usage, text};

use crate::conversation::Conversation;
use crate::events::{Event, Inbox, Observer};
use crate::message::{Call, Message, compact, describe};
use crate::model::{Ending, Fault, Model, Payer, Reply};
use crate::tools::{FINISH, Toolbox};

/// How often one call may fail, or a reply be cut, overflow or come empty, with no progress between.
const MAX_REPEATS: u32 = 5;
const MAX_SETBACKS: u32 = 4;

/// Why the loop ended.
#[derive(Debug)]
pub enum Stop {
    Said(String),
    /// The call is not answered yet: the caller accepts it, or sends the agent back.
    Finish(Call),
    Limit(String),
    Failed(String),
    Paused(Pause),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error.to_string())
    }
}

pub struct Agent<'a> {
    model: &'a Model,
    tools: &'a Toolbox,
    payer: Payer<'a>,
    observer: Observer<'a>,
    pub inbox: Option<&'a dyn Inbox>,
    pub max_turns: u32,
    pub token_limit: Option<u64>,
    pub usage: Usage,
    /// Tools whose calls raise no event, since they report their own progress.
    pub unannounced: &'a [&'a str],
    turns: u32,
    setbacks: u32,
    /// How many times the reply's room has been doubled; `None` once the provider has refused that.
    doublings: Option<u32>,
    /// The context's size at the last reply, and how many messages that covered.
    measured: (u64, usize),
    failures: HashMap<String, u32>,
}

impl<'a> Agent<'a> {
    /// `who` and `task` are what the spending is booked to.
    pub fn new(
        model: &'a Model,
        tools: &'a Toolbox,
        who: &'a str,
        task: Option<&'a str>,
        observer: Observer<'a>,
    ) -> Self {
        Self {
            model,
            tools,
            payer: Payer { who, task },
            observer,
            inbox: None,
            max_turns: 100,
            token_limit: None,
            usage: Usage::default(),
            unannounced: &[],
            turns: 0,
            setbacks: 0,
            doublings: Some(0),
            measured: (0, 0),
            failures: HashMap::new(),
        }
    }

    /// Safe to drop at any point, and to call again: the conversation is repaired first.
    pub async fn run(&mut self, conversation: &mut Conversation) -> Stop {
        if let Err(error) = conversation.close_open_calls() {
            return error.into();
        }
        loop {
            if let Err(stop) = self.turn(conversation).await {
                return stop;
            }
        }
    }

    async fn turn(&mut self, conversation: &mut Conversation) -> Result<(), Stop> {
        self.check_limits()?;
        if self.is_nearly_full(conversation) {
            self.compact(conversation).await?;
            self.check_limits()?;
        }
        if let Some(inbox) = self.inbox {
            inbox.deliver(&mut |mail| conversation.say(mail).and_then(|()| conversation.sync()))?;
        }
        let Reply { text, calls, raw, ending, usage } = match self.ask(conversation).await {
            Ok(reply) => reply,
            Err(fault) => return self.recover(conversation, fault),
        };
        self.turns += 1;
        match ending {
            Ending::Truncated => return self.after_truncation(conversation),
            Ending::ContextFull => {
                return self.recover(conversation, Fault::Overflow("the reply filled the context".into()));
            }
            Ending::Abnormal(why) => return Err(Stop::Failed(why)),
            Ending::Complete if text.trim().is_empty() && calls.is_empty() => {
                self.count_setback("the model keeps giving empty replies")?;
                return Ok(conversation.nudge("Your reply was empty. Go on, or say what you found.")?);
            }
            Ending::Complete | Ending::Continues => self.setbacks = 0,
        }
        conversation.push(Message::Assistant { text: text.clone(), calls: calls.clone(), raw })?;
        self.measured = (usage.tokens(), conversation.messages.len());
        match (calls.is_empty(), ending) {
            (true, Ending::Continues) => Ok(()),
            (true, _) => Err(Stop::Said(text.trim().to_owned())),
            (false, _) => self.run_calls(conversation, calls).await,
        }
    }

    fn check_limits(&self) -> Result<(), Stop> {
        match self.token_limit {
            Some(limit) if self.usage.tokens() >= limit => {
                Err(Stop::Limit(format!("reached the token limit of {limit}")))
            }
            _ if self.turns >= self.max_turns => {
                Err(Stop::Limit(format!("reached the limit of {} turns", self.max_turns)))
            }
            _ => Ok(()),
        }
    }

    async fn ask(&mut self, conversation: &Conversation) -> Result<Reply, Fault> {
        let left = self.token_limit.map_or(u64::MAX, |limit| limit.saturating_sub(self.usage.tokens()).max(16));
        let max_tokens = self.model.max_tokens(self.doublings.unwrap_or(0)).min(left);
        self.model
            .ask(&conversation.header, &conversation.messages, max_tokens, self.payer, &mut self.usage, self.observer)
            .await
    }

    fn count_setback(&mut self, what: &str) -> Result<(), Stop> {
        self.setbacks += 1;
        if self.setbacks >= MAX_SETBACKS { Err(Stop::Limit(what.to_owned())) } else { Ok(()) }
    }

    fn recover(&mut self, conversation: &mut Conversation, fault: Fault) -> Result<(), Stop> {
        match fault {
            Fault::Overflow(why) => {
                let what = format!("the task does not fit the model's context ({why}); shorten it or the rules");
                self.count_setback(&what)?;
                if conversation.messages.len() <= 1 {
                    return Err(Stop::Limit(what));
                }
                // The real size is unknown, so each try keeps half as much as the last.
                let max_bytes =
                    self.model.room().min(compact::estimate_tokens(&conversation.messages) as usize) >> self.setbacks;
                let notes = compact::digest(&conversation.messages, max_bytes.max(600));
                self.restart(conversation, &notes)
            }
            Fault::Rejected(_) if self.doublings.is_some_and(|times| times > 0) => {
                self.doublings = None;
                Ok(())
            }
            Fault::Rejected(why) | Fault::Transient { why, .. } => Err(Stop::Failed(why)),
            Fault::Pause(pause) => Err(Stop::Paused(pause)),
        }
    }

    /// A cut reply is dropped whole: its last call may be partial, and sending that back would wedge some servers.
    fn after_truncation(&mut self, conversation: &mut Conversation) -> Result<(), Stop> {
        self.check_limits()?;
        // Some servers report a full context this way too.
        if self.setbacks == MAX_SETBACKS - 2 && conversation.messages.len() > 4 {
            return self.recover(conversation, Fault::Overflow("replies keep being cut".into()));
        }
        self.count_setback("the model's replies keep being cut off; raise max_tokens under [model]")?;
        self.doublings = self.doublings.map(|times| times + 1);
        (self.observer)(Event::Notice("the reply was cut off; asking again"));
        Ok(conversation
            .nudge("Your reply was cut off at the length limit, so none of it was run. Take a smaller step.")?)
    }

    fn is_nearly_full(&self, conversation: &Conversation) -> bool {
        let (tokens, covered) = self.measured;
        let size =
            tokens.saturating_add(compact::estimate_tokens(conversation.messages.get(covered..).unwrap_or_default()));
        let has_replies = conversation.messages.iter().any(|message| matches!(message, Message::Assistant { .. }));
        has_replies && size > self.model.context_tokens() / 4 * 3
    }

    async fn compact(&mut self, conversation: &mut Conversation) -> Result<(), Stop> {
        let (max_bytes, observer) = (self.model.room(), std::mem::replace(&mut self.observer, &|_| {}));
        // The request stays out of the transcript, so that a pause here resumes the work and not the notes.
        conversation.messages.push(Message::User { text: compact::ASK_FOR_NOTES.to_owned(), pinned: false });
        let reply = self.ask(conversation).await;
        conversation.messages.pop();
        self.observer = observer;
        let notes = match reply {
            Ok(reply) if reply.calls.is_empty() && !reply.text.trim().is_empty() => {
                text::ends(&reply.text, max_bytes).into_owned()
            }
            Err(Fault::Pause(pause)) => return Err(Stop::Paused(pause)),
            _ => compact::digest(&conversation.messages, max_bytes),
        };
        self.restart(conversation, &notes)
    }

    fn restart(&mut self, conversation: &mut Conversation, notes: &str) -> Result<(), Stop> {
        (self.observer)(Event::Notice("the context is full; going on from notes"));
        self.measured = (0, 0);
        Ok(conversation.restart(notes, self.model.room())?)
    }

    /// Calls run in order, except that those of a concurrent tool all run at once, beside the others.
    async fn run_calls(&mut self, conversation: &mut Conversation, mut calls: Vec<Call>) -> Result<(), Stop> {
        let is_finish = |call: &Call| call.name == FINISH && self.tools.offers_finish();
        let finish = calls.iter().rposition(is_finish).map(|at| calls.remove(at));
        let (tools, observer, max_bytes) = (self.tools, self.observer, self.model.max_bytes_for(calls.len()));
        let unannounced = self.unannounced;
        // A fair lock: the calls that take it get it in the order in which they are first polled.
        let one_at_a_time = tokio::sync::Mutex::new(());
        let run = async |call: Call| {
            let _turn = if tools.is_concurrent(&call.name) { None } else { Some(one_at_a_time.lock().await) };
            if !unannounced.contains(&call.name.as_str()) {
                observer(Event::Call(&describe(&call)));
            }
            let result = tools.call(&call, max_bytes).await;
            (call, result)
        };
        let mut running: FuturesUnordered<_> = calls.into_iter().map(run).collect();
        let (mut failed, mut any_succeeded) = (std::collections::HashSet::new(), false);
        while let Some((call, result)) = running.next().await {
            any_succeeded |= result.is_ok();
            failed.extend(result.is_err().then(|| format!("{} {}", call.name, call.input)));
            conversation.answer(&call, result)?;
        }
        match finish {
            Some(call) if failed.is_empty() => return Err(Stop::Finish(call)),
            Some(call) => conversation.answer(&call, Err("Not finished: another call in this turn failed.".into()))?,
            None => {}
        }
        self.failures.retain(|call, _| !any_succeeded || failed.contains(call));
        for call in failed {
            let times = self.failures.entry(call.clone()).or_default();
            *times += 1;
            if *times >= MAX_REPEATS {
                return Err(Stop::Failed(format!(
                    "repeated one failing call {times} times: {}",
                    text::clip(&call, 200)
                )));
            }
        }
        Ok(())
    }
}
