//! A table's tasks with their estimates: what a table or a figure is made from.

use std::collections::{HashMap, HashSet};
use std::sync::OnceLock;

use itertools::Itertools;
use results::field::{BETA, SE};
use results::{Interval, Term};
use serde_json::Value;
use system::{Result, TaskId, invalid, text};
use task_core::{Column, State, Table, Task};

use super::layout::Shown;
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
    pub(crate) estimates: Vec<Estimate>,
    pub is_stale: bool,
    /// Each estimate's place, by its key.
    places: HashMap<String, usize>,
    intervals: OnceLock<Vec<Option<Interval>>>,
}

impl<'a> Entry<'a> {
    pub fn new(task: &'a Task, column: &'a Column, is_stale: bool) -> Self {
        let mut entry = Self {
            task,
            column,
            estimates: Vec::new(),
            is_stale,
            places: HashMap::new(),
            intervals: OnceLock::new(),
        };
        let terms = if entry.is_done() {
            column.result.terms()
        } else {
            Vec::new()
        };
        let names = HashSet::<String>::from_iter(terms.iter().filter_map(|term| term.name.clone()));
        for term in terms {
            let mut name = match &term.repeated {
                Some((name, equation)) if !equation.is_empty() => {
                    Name::new(name).in_equation(equation.clone())
                }
                Some((name, _)) => Name::new(name),
                None => Name::new(term.name.as_deref().unwrap_or(BETA)),
            };
            // fixest puts this before the name of an instrumented variable.
            if let Some(own) = name
                .written
                .strip_prefix("fit_")
                .filter(|own| !names.contains(*own))
                && entry.text("program") != "stata"
            {
                name.key = Name::new(own).key;
            }
            // Two of one name in a result are two terms.
            let mut count = 1;
            let own = name.clone();
            while entry.places.contains_key(&name.key) {
                count += 1;
                name = own.clone().in_equation(format!("({count})"));
            }
            entry.places.insert(name.key.clone(), entry.estimates.len());
            entry.estimates.push(Estimate { name, term });
        }
        entry
    }

    fn keep_only(&mut self, kept: Option<Estimate>) {
        self.places = HashMap::from_iter(kept.iter().map(|it| (it.name.key.clone(), 0)));
        self.estimates = Vec::from_iter(kept);
        self.intervals = OnceLock::new();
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

    /// The value at this path of its result.
    pub(crate) fn shown(&self, path: String) -> Shown {
        Shown {
            task: self.column.id.clone(),
            path,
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
        let at = [&name.key]
            .into_iter()
            .chain(&name.also)
            .find_map(|key| self.places.get(key))?;
        self.estimates.get(*at)
    }

    pub fn interval(&self, estimate: &Estimate) -> Option<Interval> {
        let all = || {
            self.column
                .result
                .intervals(&Vec::from_iter(self.estimates.iter().map(|it| &it.term)))
        };
        self.intervals.get_or_init(all)[*self.places.get(&estimate.name.key)?]
    }

    /// Whether it is a column of a table that a script wrote, with the digits that its author chose.
    pub fn is_written(&self) -> bool {
        self.text("program") == "table" && self.text("command").is_empty()
    }

    /// Whether its result would show an absorbed effect, if the model had one.
    pub fn tells_its_effects(&self) -> bool {
        let without = [
            "regress",
            "logit",
            "logistic",
            "probit",
            "poisson",
            "tobit",
            "ivregress",
            "ivreg2",
            "lm",
            "glm",
            "ols",
            "wls",
            "feols",
            "fepois",
            "feglm",
            "fenegbin",
            "femlm",
        ];
        self.column.result.contains_key("absorbed")
            || without.contains(&self.text("command").as_str())
    }

    /// The one that the result picks with `term` or `beta`, or else the only one that is not the
    /// constant.
    pub fn main_estimate(&self) -> Option<&Estimate> {
        let flat = self.column.result.flat_term();
        let named = flat.name.as_deref().and_then(|name| {
            let written = || self.estimates.iter().find(|it| it.name.written == name);
            self.estimate(&Name::new(name)).or_else(written)
        });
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

    /// Every effect that any result absorbs, once.
    pub(super) fn absorbed(&self) -> impl Iterator<Item = Name> {
        self.present()
            .flat_map(Entry::absorbed)
            .unique_by(|name| name.key.clone())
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

    /// Leaves each task one estimate, all in one row. That has their name if they share one, and is
    /// `beta` if not.
    pub fn keep_main_estimates(&mut self) {
        for entry in self.entries.iter_mut().flatten() {
            let first = entry.estimates.iter().find(|it| !it.name.is_constant());
            entry.keep_only(entry.main_estimate().or(first).cloned());
        }
        if self.term_names().len() > 1 {
            for entry in self.entries.iter_mut().flatten() {
                let renamed = entry.estimates.pop().map(|estimate| Estimate {
                    name: Name::new(BETA),
                    ..estimate
                });
                entry.keep_only(renamed);
            }
        }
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
            let mut before: HashMap<&String, Vec<&Name>> = HashMap::new();
            let own = entry.estimates.iter().map(|estimate| &estimate.name);
            for name in own.filter(|name| !name.is_constant()) {
                if known.insert(&name.key) {
                    new.push(name);
                } else if !new.is_empty() {
                    before.insert(&name.key, std::mem::take(&mut new));
                }
            }
            if !before.is_empty() {
                for name in std::mem::take(&mut names) {
                    names.extend(before.remove(&name.key).into_iter().flatten().chain([name]));
                }
            }
            names.extend(new);
        }
        names.extend(
            self.estimates()
                .map(|estimate| &estimate.name)
                .find(|name| name.is_constant()),
        );
        let unfitted = self
            .estimates()
            .map(|it| &it.name)
            .filter(|name| !name.written.starts_with("fit_"));
        let unfitted = HashMap::<&String, &Name>::from_iter(unfitted.map(|name| (&name.key, name)));
        let usual = |name: &Name| {
            let other = unfitted
                .get(&name.key)
                .filter(|_| name.written.starts_with("fit_"));
            Name::clone(other.unwrap_or(&name))
        };
        names.into_iter().map(usual).collect()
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
