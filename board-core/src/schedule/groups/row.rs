//! A task as its `solve_once` group sees it: which group that is, and how the task differs from the
//! others there.

use std::collections::{BTreeMap, HashSet};

use serde_json::Value;
use system::{files, key, text};
use task_core::Task;

/// A longer value is kept as its start and a digest.
const VALUE_BYTES: usize = 60;
/// Leads the name of a field of the task, as against one of its own keys.
pub(super) const FIELD: char = '.';

/// By key. One that is absent is empty.
pub(super) type Values = BTreeMap<String, String>;

#[derive(Debug, PartialEq)]
pub(crate) struct Row {
    pub name: String,
    /// The same for tasks of one name that are worded alike, and ask for the same result.
    pub group: String,
    pub values: Values,
    /// The command knows nothing of an answer from the user, and cannot take up an agent's work.
    pub needs_agent: bool,
}

fn shortened(value: &str) -> String {
    if value.len() <= VALUE_BYTES {
        value.to_owned()
    } else {
        text::clip(value, VALUE_BYTES).into_owned() + &files::digest(value)
    }
}

/// The words of a text that its task's keys and id do not explain. No key would tell a command of a
/// difference in those.
fn unexplained(task: &Task, text: &str, is_in_word: fn(char) -> bool) -> String {
    let mut text = text.to_owned();
    if text.contains("{{") {
        return text;
    }
    let keys = task.spec.keys.values().map(text::of_value);
    let values = Vec::from_iter(keys.chain([task.id.as_str().into()]));
    // Chinese has no spaces to find its words by.
    for value in values.iter().filter(|value| !value.is_ascii()) {
        text = text.replace(&**value, " ");
    }
    let words = |text: &str| -> Vec<String> {
        text.split(|c| !is_in_word(c))
            .filter(|word| !word.is_empty())
            .map(str::to_owned)
            .collect()
    };
    let explained: HashSet<String> = values.iter().flat_map(|value| words(value)).collect();
    // A number at the start only counts the tasks.
    let text = text.trim_start_matches(|c: char| c.is_ascii_digit() || "(. ".contains(c));
    text::join(
        words(text).iter().filter(|word| !explained.contains(*word)),
        " ",
    )
}

impl Row {
    /// `None` for a task that is in no group, or that no agent with a shell would do.
    pub(crate) fn of(task: &Task) -> Option<Self> {
        let spec = &task.spec;
        let has_shell = spec
            .tools
            .as_ref()
            .is_none_or(|tools| tools.iter().any(|tool| tool == "bash"));
        if spec.run.is_some() || task.is_decision() || !has_shell {
            return None;
        }
        let name = task
            .fill(spec.solve_once.as_ref()?)
            .ok()
            .map(|name| name.trim().to_owned())
            .filter(|name| !name.is_empty())?;
        let keys = spec
            .keys
            .iter()
            .map(|(key, value)| (key::canonical(key), text::of_value(value).into_owned()));
        // A command cannot see the fields, so where they differ it has to be shown that this does
        // not matter.
        let fields = spec.values().filter(|(field, _)| {
            (field.affects_result && field.name != "report") || field.name == "title"
        });
        let fields = fields.map(|(field, value)| {
            let mut value = match &value {
                Value::Array(items) => text::join(items.iter().map(text::of_value), "\n"),
                single => text::of_value(single).into_owned(),
            };
            if field.name == "title" && spec.description.is_some() {
                // Beside an instruction, a title's numbers only count the tasks.
                value = unexplained(task, &value, char::is_alphabetic);
            } else if ["title", "description"].contains(&field.name) {
                value = unexplained(task, &value, char::is_alphanumeric);
            }
            (format!("{FIELD}{}", field.name), value)
        });
        let values = keys
            .chain(fields)
            .filter(|(_, value)| !value.trim().is_empty())
            .map(|(key, value)| (key, shortened(&value)));
        let meta = &task.progress.meta;
        Some(Self {
            group: files::digest(files::to_json(&(
                &name,
                unexplained(task, spec.instruction(), char::is_alphabetic),
                &spec.report,
                &spec.tools,
            ))),
            name,
            values: values.collect(),
            needs_agent: meta.paused_in.is_some()
                || meta.proposal.is_some()
                || !meta.answers.is_empty(),
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn group(description: &str, y: &str) -> String {
        let task = json!({"id": "a", "description": description, "y": y, "solve_once": "all"});
        Row::of(&serde_json::from_value(task).unwrap())
            .unwrap()
            .group
    }

    #[test]
    fn tasks_are_grouped_if_their_keys_explain_how_their_words_differ() {
        assert_eq!(
            group("Regress {{y}} on x", "wage"),
            group("Regress {{y}} on x", "x")
        );
        assert_eq!(
            group("1. Regress log_wage on x", "log_wage"),
            group("2. Regress hours on x", "hours")
        );
        assert_eq!(
            group("把工资对年龄回归", "工资"),
            group("把工时对年龄回归", "工时")
        );
        assert_ne!(
            group("Regress wage on x", "wage"),
            group("Regress hours on x, clustered", "hours")
        );
        assert_ne!(
            group("Regress {{y}} in 1980", "wage"),
            group("Regress {{y}} in 1981", "wage")
        );
    }

    #[test]
    fn a_command_a_task_with_no_shell_and_one_that_says_no_are_in_no_group() {
        for (key, value) in [
            ("run", "true"),
            ("tools", "read_file"),
            ("solve_once", "No"),
        ] {
            let mut task = json!({"id": "a", "title": "t", "solve_once": "all"});
            task[key] = value.into();
            assert_eq!(
                Row::of(&serde_json::from_value(task).unwrap()),
                None,
                "{key}"
            );
        }
    }
}
