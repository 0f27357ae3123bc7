//! A `run` task: one command, and no model.

use serde_json::json;
use task_core::{Fields, Outcome, Result, Status, files, text};

use super::Work;
use super::gates::{Producer, Submission};
use super::verdict::Verdict;
use crate::log::StepOutput;
use crate::session::{Author, Ran, Shell};

/// The last line of stdout, and the object that it holds if it is one.
pub(crate) fn last_line(ran: &Ran) -> (String, Option<Fields>) {
    let line = text::lossy(ran.stdout.trim_ascii_end().rsplit(|byte| *byte == b'\n').next().unwrap_or_default());
    let line = line.trim().trim_start_matches('\u{feff}');
    (line.to_owned(), line.starts_with('{').then(|| serde_json::from_str(line).ok()).flatten())
}

impl Work<'_> {
    pub(super) async fn run(&self, command: &str) -> Result<Outcome> {
        let (session, author) = (self.session, Author::of(self.task));
        let shell = Shell { keep_stdout: true, ..session.task_shell(command, author) };
        // What a person's command prints is evidence if an agent takes over; what a model's prints may be its own typing.
        let ran = match (author, self.spec.agent_on_failure) {
            (Author::Model, _) => session.recording("bash", &json!({"command": command}), shell.run(session)).await?,
            (_, true) => session.recording("run", &json!({}), shell.run(session)).await?,
            _ => shell.run(session).await?,
        };
        let (line, reported) = last_line(&ran);
        let failed = |why: String| {
            let reason = format!("{why}\n{}", ran.output.ending()).trim_end().to_owned();
            Outcome { summary: text::clip(&line, 1000).into_owned(), ..Outcome::not_done(Status::Failed, reason) }
        };
        if !ran.succeeded() {
            return Ok(failed(format!("the command {}", ran.exit)));
        }
        let by = if author == Author::Model { Producer::Model } else { Producer::Program };
        let submission = Submission { by, summary: text::clip(&line, 1000).into_owned(), reported };
        Ok(match self.gates.pass(submission).await? {
            Verdict::Passed(mut outcome) => {
                if let Some(result) = outcome.result.as_ref().filter(|_| outcome.summary.is_empty()) {
                    outcome.summary = text::clip(&files::to_json(result), 1000).into_owned();
                }
                outcome
            }
            Verdict::Refused(refusal) if refusal.lacks_fields() => {
                failed(format!("{refusal}; write a JSON object to $DAWNBOARD_RESULT, or print one as the last line"))
            }
            Verdict::Refused(refusal) => Outcome::not_done(Status::Failed, refusal.to_string()),
        })
    }
}
