//! An agent's attempt: run the loop, and send the agent back until what it hands in passes the
//! gates.

use model::{Event, Inbox, compact};
use results::field::TERMS;
use system::{Result, text};
use task_core::{Outcome, Status};

use super::finish::Ended;
use super::gates::{Producer, Submission};
use super::verdict::Verdict;
use super::{Work, finish, plain_words, prompt};
use crate::agent::{Agent, Stop};
use crate::conversation::Conversation;
use crate::tools::{Subsets, Tool, Toolbox, check_tool_names};

/// How often an agent is sent back before the attempt fails.
pub(super) const SEND_BACKS: u32 = 3;

/// The outcome once it has been sent back that often.
pub(super) fn never_mended(fault: &str) -> Outcome {
    Outcome::not_done(
        Status::Failed,
        format!("sent back {SEND_BACKS} times, and still {fault}"),
    )
}

/// The outcome of a loop that ended with nothing to hand in.
pub(super) fn cut_short(stop: Stop) -> Outcome {
    match stop {
        Stop::Limit(why) => Outcome::not_done(Status::Limit, why),
        Stop::Failed(why) => Outcome::not_done(Status::Failed, why),
        Stop::Paused(pause) => Outcome {
            pause: Some(pause.clone()),
            ..Outcome::not_done(Status::Failed, pause.detail)
        },
        Stop::Said(_) | Stop::Finish(_) => {
            Outcome::not_done(Status::Failed, "the model gave no answer")
        }
    }
}

impl Work<'_> {
    pub(super) async fn think(
        &self,
        failure: Option<&str>,
        team_tools: Option<Vec<Box<dyn Tool>>>,
        inbox: Option<&dyn Inbox>,
    ) -> Result<Outcome> {
        let runtime = &self.session.runtime;
        let may_decline = team_tools.is_some();
        let model = runtime.model(self.assignment.role.model.as_deref())?;
        let subsets = Subsets::of(self.spec, &self.assignment.role);
        check_tool_names(&subsets.0)?;
        let system = prompt::system(
            self.session,
            &self.assignment.role,
            &format!(
                "{}{}",
                prompt::WORKER,
                if may_decline { prompt::TEAMMATE } else { "" }
            ),
        )?;
        let fellows = &self.assignment.background.table_fields;
        let fields = self
            .gates
            .asked_for()
            .chain(fellows.iter().filter(|field| *field != TERMS));
        let has_estimation = self.has_estimation();
        let mut finish = finish::spec(may_decline, has_estimation, &fields.collect::<Vec<_>>());
        if let Some(schema) = self.start.schema.as_ref()
            && !has_estimation
        {
            finish::ask_for_schema(&mut finish, schema.json());
        }
        let command_wanted = self.ask_for_command(&mut finish);
        let open = Toolbox::limited(
            self.session,
            team_tools.unwrap_or_default(),
            &subsets,
            Some(finish),
        );
        let tools = match self.within_limits(open).await {
            Ok(tools) => tools,
            Err(stopped) => return Ok(stopped),
        };
        for warning in &tools.warnings {
            (self.observer)(Event::Warning(warning));
        }

        let mut conversation = Conversation::open(
            &self.session.folder,
            &model,
            system + tools.instructions(),
            tools.specs(),
        )?;
        let opening = text::join(
            [&*self.first_message(failure, &tools.warnings)]
                .into_iter()
                .chain(command_wanted),
            "\n\n",
        );
        // After a pause the task may read differently, and the agent must then hear it again.
        if conversation.is_empty() || self.start.text_has_changed {
            conversation.say(&opening)?;
        }
        self.news
            .iter()
            .try_for_each(|news| conversation.reopen(news))?;
        let mut agent = Agent::for_task(
            &runtime.project,
            &model,
            &tools,
            self.assignment,
            self.spec,
            self.observer,
        );
        agent.inbox = inbox;

        let ended = self
            .within_limits(self.converse(&mut agent, &mut conversation, may_decline))
            .await
            .unwrap_or_else(Ok);
        let mut outcome =
            ended.unwrap_or_else(|error| Outcome::not_done(Status::Failed, error.to_string()));
        if outcome.summary.is_empty() && !agent.usage.is_zero() {
            outcome.summary = compact::partial_summary(&conversation.messages);
        }
        outcome.usage = agent.usage;
        outcome.record.blame = agent.blame;
        outcome.transcript = Some(runtime.project.relative(conversation.path()));
        tools.close().await;
        Ok(outcome)
    }

    async fn converse(
        &self,
        agent: &mut Agent<'_>,
        conversation: &mut Conversation,
        may_decline: bool,
    ) -> Result<Outcome> {
        let mut fault = String::new();
        let mut round = 0;
        let mut was_asked = false;
        // What it said before it was asked for its status.
        let mut said: Option<String> = None;
        while round <= SEND_BACKS {
            let (call, ended) = match (agent.run(conversation).await, said.take()) {
                (Stop::Said(second), Some(first)) if !plain_words::is_done(&first, &second) => {
                    (None, Ok(Ended::Left(Status::Blocked, first)))
                }
                // Having been asked once, it is taken at its word.
                (Stop::Said(words), None) if was_asked && !plain_words::is_done(&words, &words) => {
                    (None, Ok(Ended::Left(Status::Blocked, words)))
                }
                (Stop::Said(words), first) => {
                    let summary = first.unwrap_or(words);
                    (
                        None,
                        Ok(Ended::Done(Submission {
                            by: Producer::Model(None),
                            summary,
                            reported: None,
                        })),
                    )
                }
                (Stop::Finish(call), _) => {
                    (Some(call.clone()), finish::read(&call.input, may_decline))
                }
                (stop, _) => return Ok(cut_short(stop)),
            };
            fault = match ended {
                Ok(Ended::Done(submission)) => {
                    let words = submission.summary.clone();
                    // On a board other work goes ahead on its word, with nobody reading that.
                    let must_ask =
                        self.task.progress.owner.is_some() || !plain_words::is_done(&words, &words);
                    match self.gates.pass(submission).await? {
                        Verdict::Passed(_) if call.is_none() && must_ask && !was_asked => {
                            was_asked = true;
                            said = Some(words);
                            conversation.nudge(plain_words::QUESTION)?;
                            continue;
                        }
                        Verdict::Passed(outcome) => {
                            let command = call
                                .as_ref()
                                .and_then(|call| call.input["command"].as_str());
                            // A refused command costs the group its replays, but not this task its
                            // result.
                            match Box::pin(self.hand_over(command, &outcome)).await? {
                                Some(refusal) if round + 1 < SEND_BACKS => refusal,
                                _ => return Ok(outcome),
                            }
                        }
                        Verdict::Refused(refusal) => refusal.to_string(),
                    }
                }
                Ok(Ended::Left(status, words)) => {
                    return Ok(Outcome {
                        summary: words.clone(),
                        ..Outcome::not_done(status, words)
                    });
                }
                Err(error) => error.to_string(),
            };
            (self.observer)(Event::Notice(&format!("sent back: {fault}")));
            let words = format!("Not done yet: {fault}\nMend that, then call finish.");
            match call {
                Some(call) => conversation.answer(&call, Err(words))?,
                None => conversation.nudge(&words)?,
            }
            round += 1;
        }
        Ok(never_mended(&fault))
    }
}
