//! One task as a table sees it.

use std::collections::HashMap;

use serde_json::Value;
use task_core::{Fields, Source, State, Task, TaskId, text};

use super::term::Term;

#[derive(Clone, Debug)]
pub struct Column {
    pub id: TaskId,
    pub title: String,
    pub state: State,
    /// The state, or for a blocked task its kind.
    pub word: String,
    /// Empty unless the task is done.
    pub result: Fields,
    /// For numbers that a model rounded, by their paths: the number as the program printed it.
    printed: Vec<(String, f64)>,
    pub(super) report: Vec<String>,
    pub(super) place: Option<u32>,
    pub(super) order: i64,
    pub(super) by_agent: bool,
}

impl From<&Task> for Column {
    fn from(task: &Task) -> Self {
        let progress = &task.progress;
        let printed = progress.meta.record.sources.iter().filter_map(|(path, source)| match source {
            Source::Log { text, .. } => Some((path.clone(), text.parse().ok()?)),
            _ => None,
        });
        Self {
            id: task.id.clone(),
            title: task.label(),
            state: progress.state,
            word: progress.word(),
            result: progress.result.clone().unwrap_or_default(),
            printed: printed.collect(),
            report: task.spec.report.clone(),
            place: task.spec.column,
            order: progress.meta.order,
            by_agent: progress.meta.added_by.is_some(),
        }
    }
}

impl Column {
    /// The task's column in each of its tables.
    pub(super) fn of(task: &Task) -> Vec<(String, Self)> {
        task.tables().into_iter().map(|table| (table, Self::from(task))).collect()
    }

    /// A field as a number, at the best precision known, so that nothing is rounded twice.
    pub fn number(&self, field: &str) -> Option<f64> {
        self.number_in(&self.result, "", field)
    }

    /// The same for the fields of an object whose paths start with `prefix`.
    fn number_in(&self, fields: &Fields, prefix: &str, field: &str) -> Option<f64> {
        let value = fields.get(field)?;
        let printed = self.printed.iter().find(|(path, _)| path.strip_prefix(prefix) == Some(field));
        let printed = printed.filter(|_| value.is_number()).map(|(_, number)| *number);
        printed.or(value.as_f64()).or_else(|| value.as_str()?.trim().parse().ok()).filter(|number| number.is_finite())
    }

    /// The coefficients that the result lists under `terms`.
    pub fn terms(&self) -> Vec<Term> {
        self.listed_terms().into_iter().map(|(term, _)| term).collect()
    }

    /// The coefficient in the result's own `beta`, `se` and `p`, any of which may be absent.
    pub fn flat_term(&self) -> Term {
        Term::read(&self.result, |field| self.number(field))
    }

    /// `terms` may also be a field of the user's that means something else.
    fn term_objects(&self) -> Option<Vec<&Fields>> {
        let is_named = |fields: &&Fields| fields.get("term").is_some_and(|name| name.is_string() || name.is_number());
        self.result.get("terms")?.as_array()?.iter().map(|item: &Value| item.as_object().filter(is_named)).collect()
    }

    pub(super) fn has_terms(&self) -> bool {
        self.term_objects().is_some()
    }

    pub(super) fn listed_terms(&self) -> Vec<(Term, &Fields)> {
        let mut counts = HashMap::new();
        let mut terms = Vec::new();
        for (nth, fields) in self.term_objects().into_iter().flatten().enumerate() {
            let prefix = format!("terms[{nth}].");
            let mut term = Term::read(fields, |field| self.number_in(fields, &prefix, field));
            // A model with several equations repeats its names, and none may hide another.
            let name = text::of_value(&fields["term"]);
            let count = *counts.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1);
            term.name = Some(if count == 1 { name.into_owned() } else { format!("{name} ({count})") });
            terms.push((term, fields));
        }
        terms
    }
}
