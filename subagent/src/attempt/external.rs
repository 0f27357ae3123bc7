//! Another agent as the worker: a program that takes the prompt on stdin and prints its summary.

use system::{Result, invalid, text};
use task_core::Outcome;

use super::gates::{Producer, Submission};
use super::think::{SEND_BACKS, never_mended};
use super::verdict::Verdict;
use super::{Work, prompt};
use crate::session::{Author, Session, Shell};

/// Runs the program once, and returns its stdout.
pub(super) async fn ask_program(session: &Session, program: &str, prompt: &str) -> Result<String> {
    session.remark(&format!("$ {program}"))?;
    let prompt = session.runtime.redact(prompt);
    let ran = Shell {
        stdin: Some(&prompt),
        keep_stdout: true,
        ..session.shell(program, Author::PersonForAgent)
    }
    .run(session)
    .await?;
    if !ran.succeeded() {
        return Err(invalid!("{}", ran.failure("the teammate's command")));
    }
    Ok(text::lossy(&ran.stdout).trim().to_owned())
}

impl Work<'_> {
    pub(super) async fn delegate(&self, program: &str, failure: Option<&str>) -> Result<Outcome> {
        let task = format!(
            "{}\n\n# The task\n{}\n",
            prompt::system(self.session, &self.assignment.role, prompt::EXTERNAL)?,
            system::text::join(
                [self.first_message(failure, &[]).as_str()]
                    .into_iter()
                    .chain(self.news),
                "\n\n"
            )
        );
        let mut prompt = task.clone();
        let mut fault = String::new();
        for _ in 0..=SEND_BACKS {
            let summary = ask_program(self.session, program, &prompt).await?;
            fault = match self
                .gates
                .pass(Submission {
                    by: Producer::External,
                    summary,
                    reported: None,
                })
                .await?
            {
                Verdict::Passed(outcome) => return Ok(outcome),
                Verdict::Refused(refusal) => refusal.to_string(),
            };
            prompt = format!("{task}\nYou have tried this once, and it is not done yet: {fault}\n");
        }
        Ok(never_mended(&fault))
    }
}
