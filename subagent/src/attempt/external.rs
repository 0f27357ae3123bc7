//! Another agent as the worker: a program that takes the prompt on stdin and prints its summary.

use task_core::{Outcome, Result, Status, invalid, text};

use super::gates::{Handed, Producer};
use super::think::SEND_BACKS;
use super::{Work, prompt};
use crate::desk::{Author, Desk, Shell};
use crate::log::Product;

/// Runs the program once, and returns its stdout.
pub(super) async fn ask_program(desk: &Desk, program: &str, prompt: &str) -> Result<String> {
    desk.remark(&format!("$ {program}"))?;
    let ran = Shell { stdin: Some(prompt), keep_stdout: true, ..desk.shell(program, Author::PersonForAgent) }
        .run(desk)
        .await?;
    if !ran.succeeded() {
        return Err(invalid!("the teammate's command {}\n{}", ran.exit, ran.output.ending()));
    }
    Ok(text::lossy(&ran.stdout).trim().to_owned())
}

impl Work<'_> {
    pub(super) async fn delegate(&self, program: &str, failure: Option<&str>) -> Result<Outcome> {
        let task = format!(
            "{}\n\n# The task\n{}\n",
            prompt::system(self.desk, self.brief, prompt::EXTERNAL)?,
            self.first_message(failure, &[])
        );
        let (mut prompt, mut fault) = (task.clone(), String::new());
        for _ in 0..=SEND_BACKS {
            let summary = ask_program(self.desk, program, &prompt).await?;
            fault = match self.gates.pass(Handed { by: Producer::External, summary, reported: None }).await? {
                Ok(outcome) => return Ok(outcome),
                Err(fault) => fault,
            };
            prompt = format!("{task}\nYou have tried this once, and it is not done yet: {fault}\n");
        }
        Ok(Outcome::not_done(Status::Failed, format!("sent back {SEND_BACKS} times, and still {fault}")))
    }
}
