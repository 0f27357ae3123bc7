//! A table's tasks with their estimates: what a table or a figure is made from.

use std::collections::{HashMap, HashSet};

use results::Term;
use results::field::{BETA, SE};
use serde_json::Value;
use system::{Result, TaskId, invalid, text};
use task_core::{Column, State, Table, Task};

use super::names::Name;

#[derive(Clone, Debug)]
pub struct Estimate {
    pub name: Name,
    pub term: Term,
}

/// One task of a table.
pub struct Entry<'a> {
    pub task: &'a Task,
    pub column: &'a Column,
    pub estimates: Vec<Estimate>,
    pub is_stale: bool,
}

impl<'a> Entry<'a> {
    pub fn new(task: &'a Task, column: &'a Column, is_stale: bool) -> Self {
        let mut entry = Self {
            task,
            column,
            estimates: Vec::new(),
            is_stale,
        };
        let terms = if entry.is_done() {
            column.result.terms()
        } else {
            Vec::new()
        };
        let mut keys = HashSet::new();
        for term in terms {
            let mut name = Name::new(term.name.as_deref().unwrap_or(BETA));
            // Two spellings in one result are two terms.
            while !keys.insert(name.key.clone()) {
                name.key.push('+');
            }
            entry.estimates.push(Estimate { name, term });
        }
        entry
    }

    pub fn is_done(&self) -> bool {
        self.column.state == State::Done
    }

    /// A field of the result, with a list's items between commas.
    pub fn text(&self, field: &str) -> String {
        match self.column.result.get(field).unwrap_or(&Value::Null) {
            Value::Array(items) if items.iter().all(Value::is_string) => {
                text::join(items.iter().map(text::of_value), ", ")
            }
            other => text::of_value(other).into_owned(),
        }
    }

    pub fn absorbed(&self) -> Vec<Name> {
        match self.column.result.get("absorbed") {
            Some(Value::Array(names)) => names
                .iter()
                .map(|name| Name::new(&text::of_value(name)))
                .collect(),
            Some(Value::String(names)) => names
                .split([' ', ','])
                .filter(|name| !name.is_empty())
                .map(Name::new)
                .collect(),
            _ => Vec::new(),
        }
    }

    pub fn estimate(&self, name: &Name) -> Option<&Estimate> {
        self.estimates
            .iter()
            .find(|estimate| estimate.name.key == name.key)
    }

    /// The one that the result picks with `term` or `beta`, or else the only one that is not the
    /// constant.
    pub fn main_estimate(&self) -> Option<&Estimate> {
        let flat = self.column.result.flat_term();
        let named = flat
            .name
            .as_deref()
            .and_then(|name| self.estimate(&Name::new(name)));
        let copied = || {
            self.estimates
                .iter()
                .find(|estimate| flat.beta.is_some() && estimate.term.beta == flat.beta)
        };
        let mut others = self
            .estimates
            .iter()
            .filter(|estimate| !estimate.name.is_constant());
        named
            .or_else(copied)
            .or_else(|| others.next().filter(|_| others.next().is_none()))
    }

    /// A template filled from the task's own keys; empty if the task lacks one of them.
    pub fn fill(&self, template: &str) -> String {
        self.task.fill(template).unwrap_or_default()
    }
}

pub struct Results<'a> {
    pub table: &'a Table,
    /// One for each of the table's places.
    pub entries: Vec<Option<Entry<'a>>>,
}

impl<'a> Results<'a> {
    /// `tasks` are those that the table was made from.
    pub fn new(table: &'a Table, tasks: &'a [Task], is_stale: impl Fn(&TaskId) -> bool) -> Self {
        let by_id: HashMap<&TaskId, &Task> = tasks.iter().map(|task| (&task.id, task)).collect();
        let entry = |column: &'a Column| {
            Some(Entry::new(
                by_id.get(&column.id)?,
                column,
                is_stale(&column.id),
            ))
        };
        Self {
            table,
            entries: table
                .columns
                .iter()
                .map(|column| column.as_ref().and_then(entry))
                .collect(),
        }
    }

    pub fn present(&self) -> impl Iterator<Item = &Entry<'a>> + Clone {
        self.entries.iter().flatten()
    }

    pub fn estimates(&self) -> impl Iterator<Item = &Estimate> + Clone {
        self.present().flat_map(|entry| &entry.estimates)
    }

    /// The first few ids of the tasks that are meant.
    pub fn ids(&self, is_meant: impl Fn(&Entry) -> bool) -> String {
        text::list_first(
            self.present()
                .filter(|entry| is_meant(entry))
                .map(|entry| &entry.column.id),
            10,
        )
    }

    /// Until then, a name that no result has may yet come.
    pub fn is_complete(&self) -> bool {
        self.present().all(Entry::is_done)
    }

    pub fn has_named_terms(&self) -> bool {
        self.estimates()
            .any(|estimate| estimate.term.name.is_some())
    }

    pub fn is_regression(&self) -> bool {
        let fields = self.table.fields();
        self.has_named_terms() || (fields.contains(&BETA) && fields.contains(&SE))
    }

    /// Every term once. A new one goes before the next known one of its own result, so a regressor
    /// that takes another's place stays above the controls. The constant is last.
    pub fn term_names(&self) -> Vec<Name> {
        let mut names: Vec<&Name> = Vec::new();
        let mut known = HashSet::new();
        for entry in self.present() {
            let mut new = Vec::new();
            for name in entry
                .estimates
                .iter()
                .map(|estimate| &estimate.name)
                .filter(|name| !name.is_constant())
            {
                if known.insert(&name.key) {
                    new.push(name);
                } else if !new.is_empty() {
                    let at = names
                        .iter()
                        .position(|other| other.key == name.key)
                        .unwrap_or(names.len());
                    names.splice(at..at, new.drain(..));
                }
            }
            names.extend(new);
        }
        names.extend(
            self.estimates()
                .map(|estimate| &estimate.name)
                .find(|name| name.is_constant()),
        );
        names.into_iter().cloned().collect()
    }

    /// Refuses a template that no task can fill.
    pub fn check_template(&self, flag: &str, template: &str) -> Result<()> {
        match self
            .present()
            .map(|entry| entry.task.fill(template))
            .reduce(Result::or)
        {
            Some(Err(error)) => Err(invalid!("{flag} {error}")),
            _ => Ok(()),
        }
    }
}
