//! The agent loop: check the limits, ask the model, run its tools, repeat.

mod prose;
mod repeats;
mod slip;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use model::{
    Call, Ending, Event, Fault, Form, Inbox, Message, Model, Observer, Payer, Refusal, Reply,
    Suspect, compact, describe,
};
use repeats::Repeats;
use slip::Slip;
use system::{Error, Project, Result, text};
use task_core::{Assignment, Blame, Pause, PauseKind, Spec, Usage};

use crate::conversation::Conversation;
use crate::refusals::Row;
use crate::tools::{FINISH, Toolbox};

/// How often a reply may be cut, overflow or hold nothing of use, with no progress between.
const MAX_SETBACKS: u32 = 4;
/// Far more than a task takes that is getting anywhere. It counts the whole prompt of every
/// request.
const DEFAULT_TOKEN_LIMIT: u64 = 3_000_000;
const DEFAULT_MAX_TURNS: u32 = 100;
const HARMLESS: &str = "Reply with the word OK, and call no tool.";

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
    who: &'a str,
    task: Option<&'a str>,
    observer: Observer<'a>,
    pub inbox: Option<&'a dyn Inbox>,
    pub max_turns: u32,
    pub token_limit: Option<u64>,
    pub usage: Usage,
    /// How much of its first request the server says that it read.
    pub(crate) first_prompt_tokens: Option<u64>,
    /// Set once a refusal has stopped it.
    pub(crate) blame: Option<Blame>,
    /// Tools whose calls raise no event, since they report their own progress.
    pub unannounced: &'a [&'a str],
    /// For a task on a board, whose refusal can be compared with the others'.
    refusals: Option<Row<'a>>,
    turns: u32,
    setbacks: u32,
    /// How many times the reply's room has been doubled; `None` once the provider has refused that.
    doublings: Option<u32>,
    /// The context's size at the last reply, and how many messages that covered.
    measured: (u64, usize),
    repeats: Repeats,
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
            who,
            task,
            observer,
            inbox: None,
            max_turns: DEFAULT_MAX_TURNS,
            token_limit: None,
            usage: Usage::default(),
            first_prompt_tokens: None,
            unannounced: &[],
            refusals: None,
            blame: None,
            turns: 0,
            setbacks: 0,
            doublings: Some(0),
            measured: (0, 0),
            repeats: Repeats::default(),
        }
    }

    /// For an assignment, within its task's limits.
    pub(crate) fn for_task(
        project: &Project,
        model: &'a Model,
        tools: &'a Toolbox,
        assignment: &'a Assignment,
        spec: &Spec,
        observer: Observer<'a>,
    ) -> Self {
        let Assignment { task, role, .. } = assignment;
        Self {
            refusals: Row::new(project, model, task),
            token_limit: spec.token_limit,
            max_turns: spec.max_turns.unwrap_or(DEFAULT_MAX_TURNS),
            ..Self::new(model, tools, &role.who, Some(task.id.as_str()), observer)
        }
    }

    /// Safe to drop at any point, and to call again: the conversation is repaired first.
    pub async fn run(&mut self, conversation: &mut Conversation) -> Stop {
        if let Err(error) = conversation.close_open_calls() {
            return error.into();
        }
        loop {
            if let Err(stop) = self.turn(conversation).await {
                if let (Stop::Said(_) | Stop::Finish(_), Some(row)) = (&stop, &self.refusals) {
                    row.end();
                }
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
        let Reply {
            text,
            calls,
            raw,
            ending,
            usage,
        } = match self
            .ask(conversation, &conversation.messages, self.observer)
            .await
        {
            Ok(reply) => reply,
            Err(Fault::Overflow(why)) => return self.after_overflow(conversation, &why),
            Err(Fault::Refused(refusal)) => return self.after_refusal(conversation, refusal).await,
            Err(Fault::Transient { why, .. }) => return Err(Stop::Failed(why)),
            Err(Fault::Pause(pause)) => return Err(Stop::Paused(pause)),
        };
        self.turns += 1;
        self.first_prompt_tokens
            .get_or_insert(usage.prompt_tokens());
        match ending {
            Ending::Truncated => return self.after_truncation(conversation),
            Ending::ContextFull => {
                return self.after_overflow(conversation, "the reply filled the context");
            }
            Ending::Again => {
                return self.count_setback("the provider could not hold the reply to its schema");
            }
            Ending::Abnormal(why) => return Err(Stop::Failed(why)),
            Ending::Malformed => return self.send_back(conversation, Slip::MalformedCall),
            Ending::Complete if text.trim().is_empty() && calls.is_empty() => {
                return self.send_back(conversation, Slip::NoAnswer);
            }
            Ending::Complete | Ending::Continues => {}
        }
        let text = prose::without_thinking(&text).to_owned();
        conversation.push(Message::Assistant {
            text: text.clone(),
            calls: calls.clone(),
            raw,
        })?;
        self.measured = (usage.tokens(), conversation.messages.len());
        let is_last = calls.is_empty() && ending == Ending::Complete;
        // A typed answer may look like a call, and its caller judges it.
        if is_last
            && conversation.header.answer.is_none()
            && let Some(slip) = Slip::of(&text, conversation, self.tools.offers_finish())
        {
            return self.send_back(conversation, slip);
        }
        self.setbacks = 0;
        if is_last {
            Err(Stop::Said(text))
        } else {
            self.run_calls(conversation, calls).await
        }
    }

    fn check_limits(&self) -> Result<(), Stop> {
        match self.token_limit {
            Some(limit) if self.usage.tokens() >= limit => {
                Err(Stop::Limit(format!("reached the token limit of {limit}")))
            }
            None if self.usage.tokens() >= DEFAULT_TOKEN_LIMIT => Err(Stop::Limit(format!(
                "reached the default token limit of {DEFAULT_TOKEN_LIMIT}; a task's `token_limit` \
                 allows more"
            ))),
            _ if self.turns >= self.max_turns => Err(Stop::Limit(format!(
                "reached the limit of {} turns",
                self.max_turns
            ))),
            _ => Ok(()),
        }
    }

    async fn ask(
        &mut self,
        conversation: &Conversation,
        messages: &[Message],
        observer: Observer<'_>,
    ) -> Result<Reply, Fault> {
        let left = self.token_limit.map_or(u64::MAX, |limit| {
            limit.saturating_sub(self.usage.tokens()).max(16)
        });
        let max_tokens = self.model.max_tokens(self.doublings.unwrap_or(0)).min(left);
        let payer = Payer {
            who: self.who,
            task: self.task,
            folder: conversation.folder(),
        };
        self.model
            .ask(
                &conversation.header,
                messages,
                max_tokens,
                payer,
                &mut self.usage,
                observer,
            )
            .await
    }

    fn count_setback(&mut self, what: &str) -> Result<(), Stop> {
        self.setbacks += 1;
        if self.setbacks >= MAX_SETBACKS {
            Err(Stop::Limit(what.to_owned()))
        } else {
            Ok(())
        }
    }

    fn send_back(&mut self, conversation: &mut Conversation, slip: Slip) -> Result<(), Stop> {
        self.count_setback(slip.reason())?;
        (self.observer)(Event::Notice(
            "the reply held no answer and no usable call; asking again",
        ));
        Ok(conversation.nudge(slip.advice(self.tools.offers_finish()))?)
    }

    fn after_overflow(&mut self, conversation: &mut Conversation, why: &str) -> Result<(), Stop> {
        let what =
            format!("the task does not fit the model's context ({why}); shorten it or the rules");
        self.count_setback(&what)?;
        if conversation.messages.len() <= 1 {
            return Err(Stop::Limit(what));
        }
        // The real size is unknown, so each try keeps half as much as the last.
        let max_bytes = self
            .model
            .room()
            .min(compact::estimate_tokens(&conversation.messages) as usize)
            >> self.setbacks;
        let notes = compact::digest(&conversation.messages, max_bytes.max(600));
        self.restart(conversation, &notes)
    }

    async fn after_refusal(
        &mut self,
        conversation: &mut Conversation,
        refusal: Refusal,
    ) -> Result<(), Stop> {
        if refusal.suspect == Suspect::Request && self.doublings.is_some_and(|times| times > 0) {
            self.doublings = None;
            return Ok(());
        }
        // Many servers take no structured output, and each says so in its own words.
        if let Some(answer) = conversation
            .header
            .answer
            .as_mut()
            .filter(|answer| answer.form != Form::Words)
            && refusal.suspect == Suspect::Request
        {
            answer.form = Form::Words;
            return Ok(conversation.restart("", self.model.room())?);
        }
        let (blame, reason) = match &self.refusals {
            Some(row) => {
                let history = [Message::User {
                    text: HARMLESS.to_owned(),
                    pinned: false,
                }];
                let payer = Payer {
                    who: self.who,
                    task: self.task,
                    folder: conversation.folder(),
                };
                let max_tokens = self.model.max_tokens(0);
                let harmless = self.model.ask(
                    &conversation.header,
                    &history,
                    max_tokens,
                    payer,
                    &mut self.usage,
                    &|_| {},
                );
                let is_refused = async {
                    match harmless.await {
                        Err(Fault::Pause(pause)) => Err(Stop::Paused(pause)),
                        reply => Ok(matches!(reply, Err(Fault::Refused(_)))),
                    }
                };
                row.judge(refusal, is_refused).await?
            }
            None if refusal.suspect == Suspect::Access => (Blame::Account, refusal.why),
            None => (Blame::Conversation, refusal.why),
        };
        self.blame = Some(blame);
        Err(match blame {
            Blame::Unknown | Blame::Account => Stop::Paused(Pause {
                kind: PauseKind::Setup,
                detail: reason,
            }),
            Blame::Conversation | Blame::Task => Stop::Failed(reason),
        })
    }

    /// A cut reply is dropped whole: its last call may be partial, and sending that back would
    /// wedge some servers.
    fn after_truncation(&mut self, conversation: &mut Conversation) -> Result<(), Stop> {
        self.check_limits()?;
        // Some servers report a full context this way too.
        if self.setbacks == MAX_SETBACKS - 2 && conversation.messages.len() > 4 {
            return self.after_overflow(conversation, "replies keep being cut");
        }
        self.count_setback(
            "the model's replies keep being cut off; raise max_tokens under [model]",
        )?;
        self.doublings = self.doublings.map(|times| times + 1);
        (self.observer)(Event::Notice("the reply was cut off; asking again"));
        Ok(conversation.nudge(
            "Your reply was cut off at the length limit, so none of it was run. Take a smaller \
             step.",
        )?)
    }

    fn is_nearly_full(&self, conversation: &Conversation) -> bool {
        let (tokens, covered) = self.measured;
        let size = tokens.saturating_add(compact::estimate_tokens(
            conversation.messages.get(covered..).unwrap_or_default(),
        ));
        let has_replies = conversation
            .messages
            .iter()
            .any(|message| matches!(message, Message::Assistant { .. }));
        has_replies && size > self.model.context_tokens() / 4 * 3
    }

    async fn compact(&mut self, conversation: &mut Conversation) -> Result<(), Stop> {
        let max_bytes = self.model.room();
        // The request stays out of the conversation, so that after a pause or an interruption the
        // work goes on, and not the notes.
        let mut messages = conversation.messages.clone();
        messages.push(Message::User {
            text: compact::ASK_FOR_NOTES.to_owned(),
            pinned: false,
        });
        let reply = self.ask(conversation, &messages, &|_| {}).await;
        let notes = match reply {
            Ok(reply)
                if reply.calls.is_empty() && !prose::without_thinking(&reply.text).is_empty() =>
            {
                text::ends(prose::without_thinking(&reply.text), max_bytes).into_owned()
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

    /// Calls start in order. Each waits for those before it to end, except for those of a
    /// concurrent tool.
    async fn run_calls(
        &mut self,
        conversation: &mut Conversation,
        mut calls: Vec<Call>,
    ) -> Result<(), Stop> {
        let is_finish = |call: &Call| call.name == FINISH && self.tools.offers_finish();
        let finish = calls.iter().rposition(is_finish).map(|at| calls.remove(at));
        let tools = self.tools;
        let observer = self.observer;
        let max_bytes = self.model.max_bytes_for(calls.len());
        let unannounced = self.unannounced;
        // A fair lock: the calls that take it get it in the order in which they are first polled.
        let one_at_a_time = tokio::sync::Mutex::new(());
        let run = async |call: Call| {
            let _turn =
                Some(one_at_a_time.lock().await).filter(|_| !tools.is_concurrent(&call.name));
            if !unannounced.contains(&call.name.as_str()) {
                observer(Event::Call(&describe(&call)));
            }
            let result = tools.call(&call, max_bytes).await;
            (call, result)
        };
        // A call after one that comes last may use what that wrote.
        let last = calls.iter().position(|call| tools.comes_last(&call.name));
        let mut later = calls.split_off(last.unwrap_or(calls.len()));
        calls.extend(later.extract_if(.., |call| tools.is_concurrent(&call.name)));
        for calls in [calls, later] {
            let mut running: FuturesUnordered<_> = calls.into_iter().map(&run).collect();
            while let Some((call, result)) = running.next().await {
                self.repeats.note(&call, &result);
                conversation.answer(&call, result)?;
            }
        }
        let has_failed = self.repeats.has_failed_this_turn();
        let stuck = self.repeats.end_turn();
        match finish {
            Some(call) if !has_failed => return Err(Stop::Finish(call)),
            Some(call) => conversation.answer(
                &call,
                Err("Not finished: another call in this turn failed.".into()),
            )?,
            None => {}
        }
        stuck.map_or(Ok(()), |why| Err(Stop::Failed(why)))
    }
}
