//! A typed task with no tools: one request for structured output, and another only to mend a bad
//! answer. It starts no process unless it has a check, so thousands can run inside one worker.

use std::sync::Arc;

use model::{Event, Form, Observer, compact, schema_in_words};
use results::{Source, Survey};
use sandbox::TimeLimit;
use serde_json::Value;
use system::{Fields, Result, files, invalid, text};
use task_core::{Background, Blame, Outcome, Plan, ResultSchema, Status, Task};
use tokio_util::sync::CancellationToken;

use super::gates::run_check;
use super::rules::result_fault;
use super::think::{SEND_BACKS, cut_short, never_mended};
use super::verdict::Shortfall;
use super::{folder_for, prompt, session_for, within_limits};
use crate::agent::{Agent, Stop};
use crate::conversation::{Conversation, TRANSCRIPT_FILE};
use crate::evidence::not_given;
use crate::runtime::Runtime;
use crate::session::Author;
use crate::tools::Toolbox;

const SYSTEM: &str = "Reply in JSON.";
/// More than any model's context holds.
const MAX_INPUT_BYTES: usize = 8 << 20;

pub(super) struct SingleCall<'a> {
    pub runtime: &'a Arc<Runtime>,
    pub task: &'a Task,
    pub assignment: &'a task_core::Assignment,
    pub observer: Observer<'a>,
}

/// What an answer is held to.
struct Question<'a> {
    spec: &'a Plan,
    schema: &'a ResultSchema,
    text: &'a str,
    folder: &'a str,
}

/// A server that is not held to a schema may put the object in a code block.
fn read_object(reply: &str) -> Result<Fields, Shortfall> {
    let fenced = reply
        .strip_prefix("```")
        .and_then(|rest| rest.strip_suffix("```"));
    match serde_json::from_str(
        fenced.map_or(reply, |code| code.trim_start_matches(char::is_alphabetic)),
    ) {
        Ok(Value::Object(result)) => Ok(result),
        Ok(_) => Err(Shortfall::UnreadableResult(
            "the reply is JSON, but not an object".to_owned(),
        )),
        Err(error) => Err(Shortfall::UnreadableResult(format!(
            "the reply is not one JSON object ({error})"
        ))),
    }
}

/// Another attempt would fare no better.
fn unread(why: String) -> Outcome {
    let mut outcome = Outcome::not_done(Status::Failed, why);
    outcome.record.blame = Some(Blame::Task);
    outcome
}

fn too_long(context: u64) -> Outcome {
    unread(format!(
        "it is longer than the model's context of {context} tokens; shorten it, or raise the server's context and `context_tokens` under [model]"
    ))
}

/// Whether a server says that it read just what a context holds, and the text surely has more.
fn was_cut(text: &str, read: u64, context: u64) -> bool {
    let sizes = (11..21).map(|power| 1 << power).chain([context]);
    compact::least_tokens(text) > read
        && sizes
            .into_iter()
            .any(|size| read.abs_diff(size) <= size / 200)
}

impl SingleCall<'_> {
    pub(super) async fn run(&self, cancel: &CancellationToken) -> Result<Outcome> {
        let Self {
            runtime,
            task,
            assignment,
            observer,
        } = *self;
        let project = &runtime.project;
        task.require_answers()?;
        let spec = task.plan()?;
        let schema = ResultSchema::of(project, task)?
            .ok_or_else(|| invalid!("the task has no `result_schema`"))?;
        task.require_row_is_sent(project)?;
        let mut basis = task.take_basis(
            project,
            &spec,
            &assignment.dependencies,
            &assignment.inherited,
            None,
        )?;
        let text = self.message(&spec, &schema)?;
        if let Some(keys) = task.empty_row(&schema).filter(|_| spec.inputs.is_empty()) {
            return Ok(unread(format!(
                "its {keys} is empty, so there is nothing to read"
            )));
        }
        let folder = folder_for(task);
        let path = project.path(&folder);
        // Making folders is the dearest thing that a row does on the worker's one thread. A failure
        // shows again below.
        let transcript = path.join(TRANSCRIPT_FILE);
        let _ = tokio::task::spawn_blocking(move || files::open_to_append(&transcript)).await;

        let model = runtime.model(assignment.role.model.as_deref())?;
        let context = model.context_tokens();
        if model.cuts_silently() && compact::least_tokens(&text) > context {
            return Ok(too_long(context));
        }
        let tools = Toolbox::default();
        let answer = model.typed_answer(schema.json());
        let first_form = answer.form;
        let mut conversation =
            Conversation::open_for(&path, &model, SYSTEM.to_owned(), Vec::new(), Some(answer))?;
        // After a pause the task may read differently, and nothing that was said before is worth
        // keeping.
        if !conversation.is_empty() {
            conversation.messages.clear();
            conversation.restart("", model.room())?;
        }
        conversation.say(&text)?;
        let mut agent = Agent::for_task(project, &model, &tools, assignment, &spec, observer);

        let question = Question {
            spec: &spec,
            schema: &schema,
            text: &text,
            folder: &folder,
        };
        let asked = self.ask(&question, &mut agent, &mut conversation);
        let ended = within_limits(cancel, &TimeLimit::new(spec.time_limit()), &spec, asked)
            .await
            .unwrap_or_else(Ok);
        let mut outcome =
            ended.unwrap_or_else(|error| Outcome::not_done(Status::Failed, error.to_string()));
        if let Some(read) = agent
            .first_prompt_tokens
            .filter(|read| was_cut(&text, *read, context))
        {
            outcome = too_long(read);
        }
        outcome.usage = agent.usage;
        outcome.record.blame = outcome.record.blame.or(agent.blame);
        outcome.transcript = Some(project.relative(conversation.path()));
        if outcome.status == Status::Done {
            if first_form != Form::Words
                && conversation
                    .header
                    .answer
                    .is_some_and(|answer| answer.form == Form::Words)
            {
                model.note_only_in_words(schema.json());
            }
            task.seal(
                &mut basis,
                project,
                &Default::default(),
                Some((std::time::SystemTime::now(), &[])),
            );
            outcome.record.basis = Some(basis);
        }
        Ok(outcome)
    }

    /// The task's own words, and the text of its inputs, which the model has no other way to read.
    fn message(&self, spec: &Plan, schema: &ResultSchema) -> Result<String> {
        let mut parts = prompt::own_words(spec);
        parts.push(prompt::details(self.task.quoted_details(schema)));
        if !spec.inputs.is_empty() {
            parts.extend(self.inputs(spec)?);
        }
        parts.push(prompt::dependencies(
            &self.assignment.dependencies,
            &Background::default(),
        ));
        parts.push(prompt::answers(self.task));
        parts.retain(|part| !part.is_empty());
        Ok(parts.join("\n\n"))
    }

    /// They are read under the same rules as an agent's `read_file`.
    fn inputs(&self, spec: &Plan) -> Result<Vec<String>> {
        let project = &self.runtime.project;
        let rights = self.runtime.rights()?;
        let mut parts = Vec::new();
        let mut bytes = 0;
        let mut is_empty = true;
        for input in &spec.inputs {
            for top in Survey::new(project, false).expand(input)? {
                for file in Survey::files_under(&top)? {
                    let content = files::read_text(&rights.allow_read(&file)?)?.unwrap_or_default();
                    bytes += content.len();
                    is_empty &= content.trim().is_empty();
                    if bytes > MAX_INPUT_BYTES {
                        return Err(invalid!(
                            "its `inputs` are over {MAX_INPUT_BYTES} bytes, too much for one \
                             request; give it tools"
                        ));
                    }
                    parts.push(format!(
                        "The file {}:\n{}",
                        project.relative(&file),
                        content
                    ));
                }
            }
        }
        if is_empty {
            return Err(invalid!(
                "its `inputs` are empty, so there is nothing to read"
            ));
        }
        Ok(parts)
    }

    async fn ask(
        &self,
        question: &Question<'_>,
        agent: &mut Agent<'_>,
        conversation: &mut Conversation,
    ) -> Result<Outcome> {
        let mut fault = String::new();
        for nth in 0..=SEND_BACKS {
            let reply = match agent.run(conversation).await {
                Stop::Said(reply) => reply,
                stop => return Ok(cut_short(stop)),
            };
            let shortfall = match self.judge(question, &reply).await? {
                Ok(result) => {
                    let summary = text::clip(&files::to_json(&result), 1000).into_owned();
                    let mut outcome = Outcome {
                        status: Status::Done,
                        summary,
                        ..Outcome::default()
                    };
                    outcome.record.provenance.sources = result
                        .keys()
                        .map(|field| (field.clone(), Source::Model))
                        .collect();
                    return Ok(Outcome {
                        result: Some(result),
                        ..outcome
                    });
                }
                Err(shortfall) => shortfall,
            };
            fault = shortfall.to_string();
            (self.observer)(Event::Notice(&format!("sent back: {fault}")));
            // Some servers take a schema and then ignore it.
            let is_unseen = conversation
                .header
                .answer
                .as_ref()
                .is_some_and(|answer| answer.form == Form::Native);
            let is_off = matches!(
                shortfall,
                Shortfall::UnreadableResult(_) | Shortfall::OffSchema(_)
            );
            let schema = if nth == 0 && is_unseen && is_off {
                format!(" Follow {}", schema_in_words(question.schema.json()))
            } else {
                String::new()
            };
            conversation.nudge(&format!(
                "Not accepted: {fault}\nReply again with the whole object.{schema}"
            ))?;
        }
        Ok(never_mended(&fault))
    }

    /// The gates that apply where there are no tools.
    async fn judge(
        &self,
        question: &Question<'_>,
        reply: &str,
    ) -> Result<Result<Fields, Shortfall>> {
        let Question {
            spec,
            schema,
            text,
            folder,
        } = *question;
        let mut result = match read_object(reply) {
            Ok(result) => result,
            Err(shortfall) => return Ok(Err(shortfall)),
        };
        schema.mend(&mut result);
        let faults = schema.faults(&self.runtime.project, self.task, &result)?;
        if !faults.is_empty() {
            return Ok(Err(Shortfall::OffSchema(faults)));
        }
        if let Some(shortfall) = result_fault(&spec.report, Some(&result)) {
            return Ok(Err(shortfall));
        }
        let unsupported = not_given(
            &result,
            &[schema.judgments(&result, false), spec.unverified.clone()].concat(),
            text,
        );
        if !unsupported.is_empty() {
            return Ok(Err(Shortfall::NotGiven(unsupported)));
        }
        let failure = match &spec.check {
            Some(check) => Box::pin(self.check(check, folder, &result)).await?,
            None => None,
        };
        Ok(failure.map_or(Ok(result), |why| Err(Shortfall::CheckFailed(why))))
    }

    async fn check(&self, check: &str, folder: &str, result: &Fields) -> Result<Option<String>> {
        let scope = self.runtime.scopes.open();
        let checked = async {
            let session = session_for(
                self.runtime,
                &scope,
                self.task,
                folder,
                &self.assignment.dependencies,
            )?;
            run_check(&session, check, Author::of(self.task), Some(result)).await
        };
        let failure = checked.await;
        self.runtime.scopes.close(&scope).await;
        failure
    }
}
