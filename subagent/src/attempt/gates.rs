//! Done means done: the report's fields, evidence for its numbers, fresh outputs, and the task's own check.

use std::collections::BTreeMap;

use serde_json::Value;
use task_core::files::{self, Stamp};
use task_core::{Fields, Outcome, Result, Source, Spec, Status, Task, fields, locked, text};

use super::verdict::{Refusal, Shortfall, Verdict};
use crate::evidence::Evidence;
use crate::log::{LOG_FILE, StepOutput};
use crate::session::{Author, Session, Shell};

const MAX_RESULT_BYTES: u64 = 512 << 10;
const PAUSED_FILE: &str = "paused.json";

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
    /// Each output as it was before the attempt.
    before: BTreeMap<String, Option<String>>,
    /// The task was edited while it was paused.
    pub text_has_changed: bool,
}

/// What an attempt leaves at a pause for the one that continues it, so that the work so far still counts.
#[derive(serde::Serialize, serde::Deserialize)]
struct Paused {
    text: String,
    before: BTreeMap<String, Option<String>>,
    result: Option<Fields>,
}

impl<'a> Gates<'a> {
    pub(crate) fn new(session: &'a Session, task: &'a Task, spec: &'a Spec, is_resumed: bool) -> Result<Self> {
        let now = |name: &String| (name.clone(), Stamp::of_tree(&session.runtime.project.path(name)));
        let mut before: BTreeMap<_, _> = spec.outputs.iter().map(now).collect();
        let paused: Option<Paused> = is_resumed.then(|| files::read_json(&session.folder.join(PAUSED_FILE))).flatten();
        let text_has_changed = paused.as_ref().is_some_and(|paused| paused.text != task.spec.text_digest());
        if let Some(paused) = paused.filter(|_| !text_has_changed) {
            before.extend(paused.before);
            if let Some(result) = paused.result {
                files::write(&session.result_path, files::to_json(&result).as_bytes())?;
            }
        }
        Ok(Self { session, task, spec, before, text_has_changed })
    }

    pub(crate) fn save(&self) -> Result<()> {
        let result = read_result(self.session).unwrap_or_default();
        let paused = Paused { text: self.task.spec.text_digest(), before: self.before.clone(), result };
        files::replace(&self.session.folder.join(PAUSED_FILE), files::to_json(&paused).as_bytes())
    }

    pub(crate) async fn pass(&self, submission: Submission) -> Result<Verdict> {
        let Submission { by, summary, reported } = submission;
        let written = match read_result(self.session) {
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
        if faults.is_empty() {
            faults.extend(self.run_check(outcome.result.as_ref()).await?);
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
        match Stamp::of_tree(&self.session.runtime.project.path(name)) {
            None => Some(Shortfall::MissingOutput(name.to_owned())),
            now if self.before.get(name) == Some(&now) => Some(Shortfall::OldOutput(name.to_owned())),
            _ => None,
        }
    }

    /// The check reads a copy of the result, so that a model's numbers never come to stand in a program's file.
    async fn run_check(&self, result: Option<&Fields>) -> Result<Option<Shortfall>> {
        let Some(check) = &self.spec.check else { return Ok(None) };
        let (session, copy) = (self.session, self.session.scratch_file("checked"));
        files::write(&copy, files::to_json(&result.cloned().unwrap_or_default()).as_bytes())?;
        session.remark(&format!("[check] {check}"))?;
        let ran = Shell { result: &copy, ..session.shell(check, Author::of(self.task)) }.run(session).await?;
        let failure = format!("the check `{}` {}\n{}", text::clip(check, 200), ran.exit, ran.output.ending());
        Ok((!ran.succeeded()).then(|| Shortfall::CheckFailed(failure.trim_end().to_owned())))
    }
}

/// The object in `$DAWNBOARD_RESULT`, if anything was written there.
pub(super) fn read_result(session: &Session) -> Result<Option<Fields>, String> {
    let bytes =
        files::optional(files::read(&session.result_path, MAX_RESULT_BYTES)).map_err(|error| error.to_string())?;
    let Some(bytes) = bytes.filter(|bytes| !bytes.trim_ascii().is_empty()) else { return Ok(None) };
    match serde_json::from_str(&text::decode(&bytes).unwrap_or_default()) {
        Ok(Value::Object(result)) => Ok(Some(result)),
        Ok(_) => Err("$DAWNBOARD_RESULT holds JSON, but not an object".to_owned()),
        Err(error) => Err(format!("$DAWNBOARD_RESULT is not JSON ({error}); NaN and Infinity must be written as null")),
    }
}
