//! What an agent should know of the tasks around its own.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use system::{TaskId, text};

use crate::task::Task;

const MOST_FIELDS: usize = 20;
const MOST_BYTES: usize = 4000;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Background {
    /// Those that the other columns of its tables have, or are to have.
    pub table_fields: Vec<String>,
    /// For each task that it waited for: its command, or its instruction, with its own keys.
    pub methods: BTreeMap<TaskId, String>,
}

fn method(task: &Task) -> Option<String> {
    let spec = task.plan().ok()?;
    let keys = task
        .spec
        .keys
        .iter()
        .filter(|(key, _)| !task.mentions(key))
        .map(|(key, value)| format!("{key}: {}", text::of_value(value)));
    let command = spec
        .run
        .as_ref()
        .map(|command| format!("Its command: {command}"));
    let kind = if task.is_decision() {
        "The question"
    } else {
        "Its instruction"
    };
    let words = spec
        .description
        .clone()
        .filter(|words| *words != task.label())
        .map(|words| format!("{kind}: {words}"));
    let method = text::join(words.into_iter().chain(command).chain(keys), "\n");
    (!method.is_empty()).then(|| text::clip(&method, MOST_BYTES).into_owned())
}

/// Those that its result has, or is to have.
fn result_fields(task: &Task) -> impl Iterator<Item = &String> {
    let result = task.progress.result.iter().flatten();
    let given =
        result.filter(|(field, value)| !value.is_null() && !results::field::is_bookkeeping(field));
    task.spec.report.iter().chain(given.map(|(field, _)| field))
}

impl Background {
    /// `columns` are other tasks in its tables.
    pub fn new(dependencies: &[Task], columns: &[Task]) -> Self {
        let fields = columns.iter().flat_map(result_fields).unique();
        Self {
            table_fields: fields.take(MOST_FIELDS).cloned().collect(),
            methods: dependencies
                .iter()
                .filter_map(|task| Some((task.id.clone(), method(task)?)))
                .collect(),
        }
    }
}
