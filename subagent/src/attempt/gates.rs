//! Done means done: the report's fields, evidence for its numbers, fresh outputs, and the task's
//! own check.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use results::field::{P_MAX, TERMS};
use results::{Copied, Source, read_result};
use sandbox::Reader;
use serde_json::Value;
use system::{Fields, Result, locked, text};
use task_core::{Outcome, Pick, Plan, Record, Status, Task};

use super::bounds::Bounds;
use super::rules::{output_fault, own_fields, result_fault};
use super::start::{Start, output_stamp};
use super::verdict::{Refusal, Shortfall, Verdict};
use crate::estimation;
use crate::estimation::Printer;
use crate::estimation::keep::{self, Maker};
use crate::evidence::{Evidence, typed_earlier};
use crate::log::LOG_FILE;
use crate::session::{Author, Session, Shell};

/// Who produced the result, which decides whether its numbers need evidence.
#[derive(Clone, PartialEq)]
pub(super) enum Producer {
    /// With the lines that it printed, unless they were too many to keep.
    Program(Option<Range<u64>>),
    /// With the estimation that it names as its answer.
    Model(Option<Pick>),
    /// Another agent, whose tool calls are not visible.
    External,
}

/// What is handed in at the end of the work.
pub(super) struct Submission {
    pub by: Producer,
    pub summary: String,
    /// From `finish`, or the end of a command's stdout. The result file beats it.
    pub reported: Option<Fields>,
}

pub(super) struct Gates<'a> {
    session: &'a Session,
    task: &'a Task,
    spec: &'a Plan,
    start: &'a Start,
    pub bounds: Bounds<'a>,
    /// Who made the submission that passed.
    passed: std::sync::Mutex<Option<Producer>>,
}

impl<'a> Gates<'a> {
    pub(super) fn new(
        session: &'a Session,
        task: &'a Task,
        spec: &'a Plan,
        start: &'a Start,
    ) -> Self {
        Self {
            session,
            task,
            spec,
            start,
            bounds: Bounds::new(session, spec),
            passed: Default::default(),
        }
    }

    pub(super) async fn pass(&self, submission: Submission) -> Result<Verdict> {
        let refuse = |shortfall| Ok(Verdict::Refused(Refusal(vec![shortfall])));
        let written = match read_result(&self.session.result_path) {
            Ok(written) => written,
            Err(why) => return refuse(Shortfall::UnreadableResult(why)),
        };
        let by_program = written.as_ref().or(submission
            .reported
            .as_ref()
            .filter(|_| !matches!(submission.by, Producer::Model(_))));
        let copied = match self.copy_estimation(
            &submission,
            by_program.is_some_and(|result| result.contains_key(TERMS)),
        )? {
            Ok(copied) => copied,
            Err(shortfall) => return refuse(shortfall),
        };
        let Submission {
            by,
            summary,
            reported,
        } = submission;
        let by_model = matches!(by, Producer::Model(_));
        let asked: Vec<&String> = self.asked_for().collect();
        let result = own_fields(
            written.clone(),
            reported,
            copied.as_ref().map(|copied| &copied.fields),
            by_model,
            &asked,
        );
        let mut outcome = Outcome {
            status: Status::Done,
            summary,
            result,
            ..Outcome::default()
        };

        let mut faults =
            Vec::from_iter(self.schema_fault(outcome.result.as_mut(), copied.as_ref())?);
        if by_model && let Some(result) = &mut outcome.result {
            faults.extend(self.find_evidence(
                result,
                &written.unwrap_or_default(),
                &mut outcome.record.provenance.sources,
            )?);
        }
        if let Some(copied) = &copied {
            outcome.result = Some(
                copied
                    .fields
                    .clone()
                    .into_iter()
                    .chain(outcome.result.into_iter().flatten())
                    .collect(),
            );
            outcome.summary = text::join(
                [&outcome.summary]
                    .into_iter()
                    .chain(&copied.remark)
                    .filter(|part| !part.is_empty()),
                "\n",
            );
        } else if let Some((name, result)) =
            self.spec.main_term.as_ref().zip(outcome.result.as_mut())
        {
            faults.extend(
                results::fill_main_term(result, name)
                    .err()
                    .map(|why| Shortfall::Estimation(estimation::Lack::Other(why))),
            );
        }
        if let Some(result) = outcome.result.as_ref()
            && by == Producer::External
        {
            outcome.record.provenance.sources = result
                .keys()
                .map(|field| (field.clone(), Source::External))
                .collect();
        }
        faults.splice(
            ..0,
            result_fault(&self.spec.report, outcome.result.as_ref()),
        );
        faults.extend(
            self.spec
                .outputs
                .iter()
                .filter_map(|name| self.output_fault(name)),
        );
        faults.extend(self.bounds.shortfalls()?);
        if let Some(check) = self.spec.check.as_ref()
            && faults.is_empty()
        {
            let failure = run_check(
                self.session,
                check,
                Author::of(self.task),
                outcome.result.as_ref(),
            )
            .await?;
            faults.extend(failure.map(Shortfall::CheckFailed));
        }
        if !faults.is_empty() {
            return Ok(Verdict::Refused(Refusal(faults)));
        }
        if let Some(copied) = copied {
            locked(&self.session.log).sync()?;
            let sources = outcome.record.provenance.sources;
            outcome.record.provenance = results::Provenance {
                sources,
                ..copied.provenance
            };
        }
        *locked(&self.passed) = Some(by);
        Ok(Verdict::Passed(outcome))
    }

    /// Stores every estimation that the work which passed has printed or written.
    pub(super) fn keep_estimations(&self, record: &mut Record) -> Result<()> {
        let learned = record.basis.iter().flat_map(|basis| basis.written.keys());
        let tables = self.task.tables();
        let written = BTreeSet::from_iter(
            learned
                .chain(self.spec.files_to_write())
                .filter(|name| !tables.contains(name)),
        );
        let gather = |maker: &Maker| keep::gather(self.session, maker, written.iter().copied());
        let found = match locked(&self.passed).clone() {
            Some(Producer::Program(lines)) => gather(&Maker::Command(lines))?,
            Some(Producer::Model(_)) => {
                self.with_evidence(|evidence| gather(&Maker::Agent(evidence)))?
            }
            Some(Producer::External) | None => return Ok(()),
        };
        if !found.is_empty() {
            record.provenance.found = Some(found.store(&self.session.runtime.project)?);
        }
        Ok(())
    }

    /// What code reads of the task's estimation, if it has one. `has_terms` says that a program has
    /// listed its terms.
    pub(super) fn copy_estimation(
        &self,
        submission: &Submission,
        has_terms: bool,
    ) -> Result<Result<Option<Copied>, Shortfall>> {
        let Some(from) = estimation::wanted(self.spec, has_terms) else {
            return Ok(Ok(None));
        };
        if let Some(shortfall) = from.file.as_ref().and_then(|file| self.output_fault(file)) {
            return Ok(Err(shortfall));
        }
        let read = |printer: &Printer| {
            estimation::read(
                self.session,
                self.spec,
                &from,
                self.spec.main_term.as_deref(),
                printer,
                self.start.pin.as_ref(),
            )
        };
        let copied = match &submission.by {
            Producer::Program(lines) => read(&Printer::Command(lines.clone())),
            Producer::External => read(&Printer::Command(Some(1..u64::MAX))),
            Producer::Model(pick) => self.with_evidence(|evidence| {
                read(&Printer::Agent {
                    evidence,
                    reported: submission.reported.as_ref().unwrap_or(&Fields::new()),
                    pick: pick.clone(),
                })
            }),
        };
        Ok(copied?.map(Some).map_err(Shortfall::Estimation))
    }

    /// The fields that the task names for its result.
    pub(super) fn asked_for(&self) -> impl Iterator<Item = &String> {
        let typed = self.start.schema.iter().flat_map(|schema| schema.fields());
        self.spec
            .report
            .iter()
            .chain(&self.spec.unverified)
            .chain(typed)
    }

    /// Of what code adds to a result, only the fields that the schema names are held to it.
    fn schema_fault(
        &self,
        result: Option<&mut Fields>,
        copied: Option<&Copied>,
    ) -> Result<Option<Shortfall>> {
        let Some(schema) = &self.start.schema else {
            return Ok(None);
        };
        let mut whole = Fields::new();
        if let Some(result) = result {
            schema.mend(result);
            whole.clone_from(result);
        }
        let is_named = |field: &String| schema.fields().any(|named| named == field);
        whole.retain(|field, _| field != P_MAX || is_named(field));
        for (field, value) in copied
            .iter()
            .flat_map(|copied| &copied.fields)
            .filter(|(field, _)| is_named(field))
        {
            whole.entry(field).or_insert_with(|| value.clone());
        }
        let faults = schema.faults(&self.session.runtime.project, self.task, &whole)?;
        Ok((!faults.is_empty()).then_some(Shortfall::OffSchema(faults)))
    }

    fn with_evidence<T>(&self, examine: impl FnOnce(&Evidence) -> Result<T>) -> Result<T> {
        let typed_earlier = typed_earlier(self.task, &self.session.folder)?;
        let steps = locked(&self.session.steps);
        examine(&Evidence {
            log: &self.session.folder.join(LOG_FILE),
            steps: &steps,
            typed_earlier: &typed_earlier,
        })
    }

    /// The numbers that the model has made up, in this attempt and before.
    pub(super) fn invented(&self) -> Result<Vec<String>> {
        self.with_evidence(|evidence| evidence.invented())
    }

    /// Also gives each coefficient the name that its row has.
    fn find_evidence(
        &self,
        result: &mut Fields,
        written: &Fields,
        sources: &mut BTreeMap<String, Source>,
    ) -> Result<Option<Shortfall>> {
        let mut spec = task_core::Spec::clone(self.spec);
        let judgments = self
            .start
            .schema
            .as_ref()
            .map(|schema| schema.judgments(result, true))
            .unwrap_or_default();
        spec.unverified.extend(judgments.iter().cloned());
        let findings = self.with_evidence(|evidence| evidence.examine(&spec, result, written))?;
        locked(&self.session.log).sync()?;
        *sources = findings.sources;
        // Beside numbers that have evidence, a judgment with no source would pass for a program's.
        for path in judgments {
            let field = path.split(['.', '[']).next().unwrap_or_default();
            if !written.contains_key(field) && !sources.contains_key(field) {
                sources.insert(path, Source::Model);
            }
        }
        let mut whole = Value::Object(std::mem::take(result));
        for (pointer, row) in findings.rows {
            sources.retain(|path, _| !pointer.is_empty() || !row.contains_key(path));
            if let Some(Value::Object(fields)) = whole.pointer_mut(&pointer) {
                fields.extend(row);
            }
        }
        *result = serde_json::from_value(whole).unwrap_or_default();
        Ok((!findings.unsupported.is_empty())
            .then_some(Shortfall::NoEvidence(findings.unsupported)))
    }

    fn output_fault(&self, name: &str) -> Option<Shortfall> {
        let here = self
            .session
            .work_dir
            .join(name.rsplit('/').next().unwrap_or(name));
        let is_here = || output_stamp(self.session, &here).is_some_and(|stamp| !stamp.is_empty());
        let before = self.start.outputs.get(name).cloned().flatten();
        match output_fault(name, before, output_stamp(self.session, name))? {
            Shortfall::MissingOutput(name) if name.ends_with(".log") && is_here() => {
                Some(Shortfall::LogElsewhere(name, here))
            }
            shortfall => Some(shortfall),
        }
    }
}

/// Runs a task's check, and says how it failed if it did. It reads a copy of the result, so that a
/// model's numbers never come to stand in a program's file.
pub(crate) async fn run_check(
    session: &Session,
    check: &str,
    author: Author,
    result: Option<&Fields>,
) -> Result<Option<String>> {
    let copy = session.scratch_json("checked", &result.cloned().unwrap_or_default())?;
    session.remark(&format!("[check] {check}"))?;
    let earlier = session.set_reader(Reader::Check);
    let ran = Shell {
        result: &copy,
        ..session.task_shell(check, author)
    }
    .run(session)
    .await?;
    session.set_reader(earlier);
    Ok((!ran.succeeded()).then(|| ran.failure(&format!("the check `{}`", text::clip(check, 200)))))
}
