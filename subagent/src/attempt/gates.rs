//! Done means done: the report's fields, evidence for its numbers, fresh outputs, and the task's own check.

use std::collections::BTreeMap;

use task_core::{Fields, Outcome, Result, Source, Spec, Status, Task, fields, files, locked, text};

use super::start::{Start, output_stamp};
use super::verdict::{Refusal, Shortfall, Verdict};
use crate::evidence::Evidence;
use crate::log::{LOG_FILE, StepOutput};
use crate::result::{MAX_RESULT_BYTES, read_result};
use crate::session::{Author, Session, Shell};

/// Who produced the result, which decides whether its numbers need evidence.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Producer {
    Program,
    Model,
    External,
}

/// What is handed in at the end of the work.
pub(super) struct Submission {
    pub by: Producer,
    pub summary: String,
    /// From `finish`, or the last line of a command's stdout. The result file beats it.
    pub reported: Option<Fields>,
}

pub(super) struct Gates<'a> {
    session: &'a Session,
    task: &'a Task,
    spec: &'a Spec,
    start: &'a Start,
}

impl<'a> Gates<'a> {
    pub(super) fn new(session: &'a Session, task: &'a Task, spec: &'a Spec, start: &'a Start) -> Self {
        Self { session, task, spec, start }
    }

    pub(crate) async fn pass(&self, submission: Submission) -> Result<Verdict> {
        let Submission { by, summary, reported } = submission;
        let written = match read_result(&self.session.result_path) {
            Ok(written) => written,
            Err(why) => return Ok(Verdict::Refused(Refusal(vec![Shortfall::UnreadableResult(why)]))),
        };
        let result = match (written.clone(), reported) {
            (Some(mut result), Some(reported)) => {
                let is_asked =
                    |field: &String| self.spec.report.contains(field) || self.spec.unverified.contains(field);
                let lacking: Fields =
                    reported.into_iter().filter(|(field, _)| is_asked(field) && !result.contains_key(field)).collect();
                result.extend(lacking);
                Some(result)
            }
            (written, reported) => written.or(reported),
        };
        let mut outcome = Outcome { status: Status::Done, summary, result, ..Outcome::default() };
        let mut faults = Vec::from_iter(self.missing_fields(outcome.result.as_ref()));
        match (&outcome.result, by) {
            (Some(result), _) if files::to_json(result).len() as u64 > MAX_RESULT_BYTES => {
                faults.push(Shortfall::ResultTooLarge { limit: MAX_RESULT_BYTES });
            }
            (Some(result), Producer::External) => {
                outcome.record.sources = result.keys().map(|field| (field.clone(), Source::External)).collect();
            }
            (Some(result), Producer::Model) => {
                faults.extend(self.find_evidence(result, &written.unwrap_or_default(), &mut outcome.record.sources)?);
            }
            _ => {}
        }
        faults.extend(self.spec.outputs.iter().filter_map(|name| self.output_fault(name)));
        if let Some(check) = self.spec.check.as_ref().filter(|_| faults.is_empty()) {
            let failure = run_check(self.session, check, Author::of(self.task), outcome.result.as_ref()).await?;
            faults.extend(failure.map(Shortfall::CheckFailed));
        }
        Ok(if faults.is_empty() { Verdict::Passed(outcome) } else { Verdict::Refused(Refusal(faults)) })
    }

    fn missing_fields(&self, result: Option<&Fields>) -> Option<Shortfall> {
        let is_missing = |field: &&String| result.and_then(|result| result.get(*field)).is_none_or(fields::is_empty);
        let missing: Vec<String> = self.spec.report.iter().filter(is_missing).cloned().collect();
        (!missing.is_empty()).then_some(Shortfall::MissingFields(missing))
    }

    pub(crate) fn with_evidence<T>(&self, examine: impl FnOnce(&Evidence) -> T) -> T {
        let (log, steps) = (self.session.folder.join(LOG_FILE), locked(&self.session.steps));
        examine(&Evidence { log: &log, steps: &steps, typed_earlier: &self.task.progress.meta.record.echoed })
    }

    fn find_evidence(
        &self,
        result: &Fields,
        written: &Fields,
        sources: &mut BTreeMap<String, Source>,
    ) -> Result<Option<Shortfall>> {
        let findings = self.with_evidence(|evidence| evidence.examine(self.spec, result, written))?;
        locked(&self.session.log).sync()?;
        *sources = findings.sources;
        Ok((!findings.unsupported.is_empty()).then_some(Shortfall::NoEvidence(findings.unsupported)))
    }

    fn output_fault(&self, name: &str) -> Option<Shortfall> {
        match output_stamp(&self.session.runtime.project, name) {
            None => Some(Shortfall::MissingOutput(name.to_owned())),
            now if self.start.outputs.get(name) == Some(&now) => Some(Shortfall::OldOutput(name.to_owned())),
            _ => None,
        }
    }
}

/// Runs a task's check, and says how it failed if it did. It reads a copy of the result, so that a model's numbers never
/// come to stand in a program's file.
pub(crate) async fn run_check(
    session: &Session,
    check: &str,
    author: Author,
    result: Option<&Fields>,
) -> Result<Option<String>> {
    let copy = session.scratch_file("checked");
    files::patiently(|| files::write(&copy, files::to_json(&result.cloned().unwrap_or_default()).as_bytes()))?;
    session.remark(&format!("[check] {check}"))?;
    let ran = Shell { result: &copy, ..session.task_shell(check, author) }.run(session).await?;
    let failure = format!("the check `{}` {}\n{}", text::clip(check, 200), ran.exit, ran.output.ending());
    Ok((!ran.succeeded()).then(|| failure.trim_end().to_owned()))
}
