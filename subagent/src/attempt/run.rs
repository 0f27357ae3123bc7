//! A `run` task: one command, and no model.

use std::time::Duration;

use results::Ending;
use results::field::{P_MAX, TERMS};
use serde_json::json;
use system::{Result, files, text};
use task_core::{Outcome, Status};

use super::Work;
use super::gates::{Producer, Submission};
use super::verdict::{Shortfall, Verdict};
use crate::estimation::Lack;
use crate::session::{Author, Shell};

impl Work<'_> {
    pub(super) async fn run(&self, command: &str) -> Result<Outcome> {
        let author = Author::of(self.task);
        self.run_shell(
            self.session.task_shell(command, author),
            author == Author::Person,
        )
        .await
    }

    /// A group's command is a model's, so it is confined. Its numbers rest on its agreeing with
    /// other agents.
    pub(super) async fn run_shared(&self, command: &str, timeout: Duration) -> Result<Outcome> {
        self.run_shell(
            Shell {
                timeout: Some(timeout),
                ..self.session.task_shell(command, Author::Model)
            },
            true,
        )
        .await
    }

    /// Unless it `is_trusted`, its numbers need evidence.
    async fn run_shell(&self, shell: Shell<'_>, is_trusted: bool) -> Result<Outcome> {
        let session = self.session;
        let author = shell.author;
        let command = shell.script;
        let shell = Shell {
            keep_stdout: true,
            ..shell
        };
        // What a person's command prints is evidence if an agent takes over; what a model's prints
        // may be its own typing.
        let ran = match (author, self.spec.on_failure.is_some()) {
            (Author::Model, _) => {
                session
                    .recording("bash", &json!({"command": command}), shell.run(session))
                    .await?
            }
            (_, true) => {
                session
                    .recording("run", &json!({}), shell.run(session))
                    .await?
            }
            _ => shell.run(session).await?,
        };
        let stdout = text::lossy(&ran.stdout);
        let last_line = stdout
            .trim_end()
            .rsplit('\n')
            .next()
            .unwrap_or_default()
            .trim()
            .trim_start_matches('\u{feff}');
        let summary = text::clip(last_line, 1000).into_owned();
        let failed = |why: String| {
            let reason = format!("{why}\n{}", ran.output.ending())
                .trim_end()
                .to_owned();
            Outcome {
                summary: summary.clone(),
                ..Outcome::not_done(Status::Failed, reason)
            }
        };
        let by = if is_trusted {
            Producer::Program(ran.output.lines())
        } else {
            Producer::Model(None)
        };
        let mut submission = Submission {
            by,
            summary: summary.clone(),
            reported: None,
        };
        if !ran.succeeded() {
            return Ok(match self.gates.copy_estimation(&submission, false) {
                Ok(Err(stata @ Shortfall::Estimation(Lack::Stata(_))))
                    if ran.stata_failure.is_none() =>
                {
                    Outcome::not_done(Status::Failed, stata.to_string())
                }
                _ => Outcome {
                    summary,
                    ..Outcome::not_done(Status::Failed, ran.failure("the command"))
                },
            });
        }
        let has_other_result = || session.result_path.exists() || self.spec.estimation.is_some();
        match Ending::of(&stdout) {
            Ending::Result(result) => {
                // The last line of indented JSON says nothing.
                if !last_line.starts_with('{') {
                    submission.summary.clear();
                }
                submission.reported = Some(result);
            }
            Ending::Unreadable(why)
                if (self.spec.table.is_some() || !self.spec.report.is_empty())
                    && !has_other_result() =>
            {
                return Ok(failed(why));
            }
            Ending::Text | Ending::Unreadable(_) if self.has_estimation() => {
                submission.summary.clear()
            }
            Ending::Text | Ending::Unreadable(_) => {}
        }
        Ok(match self.gates.pass(submission).await? {
            Verdict::Passed(mut outcome) => {
                if let Some(mut result) = outcome.result.clone()
                    && outcome.summary.is_empty()
                {
                    result.retain(|field, value| {
                        !value.is_null()
                            && field != P_MAX
                            && (field != TERMS || self.spec.main_term.is_none())
                    });
                    outcome.summary = text::clip(&files::to_json(&result), 1000).into_owned();
                }
                outcome
            }
            Verdict::Refused(refusal)
                if refusal.lacks_fields() && self.spec.estimation.is_none() =>
            {
                failed(format!(
                    "{refusal}; write a JSON object to $DAWNBOARD_RESULT, or print one as the \
                     last line"
                ))
            }
            Verdict::Refused(refusal) => Outcome::not_done(Status::Failed, refusal.to_string()),
        })
    }
}
