//! A task that an agent adds gets no right, and no allowance, that the agent's own task lacks.

use std::path::Path;

use serde_json::json;
use task_core::{Result, Survey, Task, fields, invalid};

/// Sets a field that may be spelt in any case among the task's keys.
fn set(task: &mut Task, field: &str, value: serde_json::Value) {
    task.spec.extra.retain(|key, _| fields::canonical(key) != field);
    task.spec.extra.insert(field.to_owned(), value);
}

fn least<T: Ord + Copy>(own: Option<T>, parents: Option<T>) -> Option<T> {
    own.into_iter().chain(parents).min()
}

/// Refuses what only a person may switch off.
pub(crate) fn require_guards(task: &Task) -> Result<()> {
    if task.options()?.private_view == Some(false) {
        return Err(invalid!("only the user may set `private_view` to false"));
    }
    Ok(())
}

pub(crate) fn inherit(parent: &Task, task: &mut Task) -> Result<()> {
    let (from, spec) = (&parent.spec, &mut task.spec);
    if let Some(allowed) = &from.tools {
        spec.tools.get_or_insert_with(|| allowed.clone()).retain(|tool| allowed.contains(tool));
    }
    spec.token_limit = least(spec.token_limit, from.token_limit);
    spec.max_turns = least(spec.max_turns, from.max_turns);
    spec.max_attempts = least(spec.max_attempts, from.max_attempts);
    spec.timeout = least(spec.timeout.map(|span| span.0), from.timeout.map(|span| span.0)).map(task_core::Span);
    let slots = parent.slot_names().into_iter().filter(|slot| !spec.uses.contains(slot)).collect::<Vec<_>>();
    spec.uses.extend(slots);
    let guards = parent.options()?;
    for (field, is_on) in [("private_view", guards.private_view), ("strict_shell", guards.strict_shell)] {
        if is_on == Some(true) {
            set(task, field, json!(true));
        }
    }
    if guards.may_change.is_empty() { Ok(()) } else { limit_changes(parent, &guards.may_change, task) }
}

/// `allowed` are the parent's paths and globs, from the project's root.
fn limit_changes(parent: &Task, allowed: &[String], task: &mut Task) -> Result<()> {
    let (own, spec, parents_outputs) = (task.options()?, task.resolve()?, parent.resolve()?.outputs);
    let is_allowed = |name: &String| {
        let name = Task::table_key(name);
        allowed
            .iter()
            .chain(&parents_outputs)
            .any(|given| *given == name || Survey::covers(given.as_ref(), name.as_ref()))
    };
    let tables: Vec<String> = task.tables().into_iter().filter(|table| !parent.tables().contains(table)).collect();
    if let Some(name) = own.files_to_write(&spec).chain(&own.may_change).chain(&tables).find(|name| !is_allowed(name)) {
        return Err(invalid!(
            "your task may change only {}, so its follow-up may not change {name}",
            allowed.join(", ")
        ));
    }
    if own.may_change.is_empty() {
        let up = "../".repeat(Path::new(task.work_dir().path()).iter().count());
        set(task, "may_change", json!(Vec::from_iter(allowed.iter().map(|name| format!("{up}{name}")))));
    }
    if task.options()?.may_change.is_empty() {
        return Err(invalid!("`may_change` is a field, so it cannot be a placeholder"));
    }
    Ok(())
}
