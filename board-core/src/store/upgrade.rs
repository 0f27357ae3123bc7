//! Reading a task that format 1 stored. Histories are never rewritten, so their old lines always
//! pass through here.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};
use system::key::{canonical, is_empty};
use system::{Fields, Result, TaskId, files};
use task_core::{Format, Spec, Task, fields};

/// Format 1 kept these fields among the user's keys, and took one for the user's own if it was a
/// placeholder. It had no such field as the last.
const AMONG_KEYS: [&str; 10] = [
    "strict_shell",
    "work_dir",
    "estimates_from",
    "main_term",
    "answer_choices",
    "result_schema",
    "solve_once",
    "private_view",
    "may_change",
    "needs_review",
];
/// The fields in which a placeholder had that effect.
const TEMPLATES: [&str; 8] = [
    "title",
    "description",
    "run",
    "check",
    "table",
    "inputs",
    "outputs",
    "uses",
];

pub(crate) fn is_old(stored: &Fields) -> bool {
    stored
        .get("dawnboard")
        .is_some_and(|own| own["format"] != Format::CURRENT.0)
}

/// A stored task of any format.
pub(crate) fn read(stored: Fields, id: Option<&TaskId>) -> Result<Task> {
    if is_old(&stored) {
        upgrade(stored, id)
    } else {
        fields::read(stored, id)
    }
}

/// The value with each `{{name}}` made `{{my_name}}`.
fn renamed(value: &Value, name: &str) -> Value {
    match value {
        Value::Array(items) => items.iter().map(|item| renamed(item, name)).collect(),
        Value::String(text) => {
            let mut pieces = text.split("{{");
            let mut all = pieces.next().unwrap_or_default().to_owned();
            for piece in pieces {
                all += &match piece.split_once("}}") {
                    Some((key, rest)) if canonical(key) == name && !all.ends_with('\\') => {
                        format!("{{{{my_{name}}}}}{rest}")
                    }
                    _ => format!("{{{{{piece}"),
                };
            }
            all.into()
        }
        other => other.clone(),
    }
}

fn upgrade(old: Fields, id: Option<&TaskId>) -> Result<Task> {
    let as_written = |name: &str| {
        old.iter()
            .find(|(key, _)| canonical(key) == name)
            .map(|(_, value)| value)
    };
    let is_placeholder = |name: &str| {
        TEMPLATES
            .iter()
            .filter_map(|field| old.get(*field))
            .any(|value| renamed(value, name) != *value)
    };
    let is_field_too = |name: &str| {
        let has_estimation =
            as_written("estimates_from").is_some() && !is_placeholder("estimates_from");
        name == "main_term"
            && has_estimation
            && as_written(name).is_some_and(|value| !is_empty(value))
    };
    let mut own = AMONG_KEYS.to_vec();
    own.retain(|name| {
        as_written(name).is_some()
            && (is_placeholder(name) || *name == "needs_review")
            && !is_field_too(name)
    });

    let mut new = Fields::new();
    let mut lifted = Fields::new();
    for (key, value) in &old {
        let name = canonical(key);
        let is_lifted = AMONG_KEYS.contains(&name.as_str());
        let has_placeholders =
            TEMPLATES.contains(&key.as_str()) || (is_lifted && !own.contains(&name.as_str()));
        let names = if has_placeholders { &own[..] } else { &[] };
        let new_key = match (is_lifted, own.contains(&name.as_str())) {
            (false, _) => key.clone(),
            (true, false) => name,
            (true, true) => format!("my_{name}"),
        };
        new.insert(
            new_key,
            names
                .iter()
                .fold(value.clone(), |value, name| renamed(&value, name)),
        );
        lifted.extend(is_lifted.then(|| (key.clone(), value.clone())));
    }
    let mut task = fields::read(new, id)?;
    let mut before = fields::read(
        old.clone()
            .into_iter()
            .filter(|(key, _)| !lifted.contains_key(key)),
        id,
    )?
    .spec;
    before.keys.extend(lifted);
    upgrade_record(&mut task, &before, &old["dawnboard"]["record"]["basis"]);
    Ok(task)
}

fn old_text_digest(spec: &Spec) -> String {
    let words = if spec.run.is_some() {
        spec.description.as_deref()
    } else {
        Some(spec.instruction())
    };
    let gates = (&spec.report, &spec.unverified, &spec.check, &spec.outputs);
    let keys = BTreeMap::from_iter(&spec.keys);
    files::digest(files::to_json(&(
        words,
        &spec.run,
        &spec.blocked_by,
        &spec.inputs,
        gates,
        keys,
    )))
}

/// Takes the digests of the task's text again, but only where the old ones still hold.
fn upgrade_record(task: &mut Task, before: &Spec, old_basis: &Value) {
    let Some(mut basis) = task.progress.meta.record.basis.take() else {
        return;
    };
    let has_no_commands = task.is_single_call() || task.is_decision();
    let meta = &mut task.progress.meta;
    meta.decisions = Deserialize::deserialize(&old_basis["answers"]).unwrap_or_default();
    meta.record.finding = Deserialize::deserialize(&old_basis["solve_once"]).unwrap_or_default();
    basis.update_digest();
    if basis.read_by_check.is_none() && !has_no_commands {
        basis
            .unknown_reads
            .get_or_insert_with(|| "it was done before reads were traced".to_owned());
    }
    if basis.text == old_text_digest(before) {
        basis.text = task.spec.text_digest();
    }
    if old_basis["wording"] == json!(null) {
        basis.wording = task.wording(&task.plan().unwrap_or_default());
    }
    task.progress.meta.record.basis = Some(basis);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn upgraded(mut old: Value) -> Value {
        old["dawnboard"] = json!({});
        let task = read(
            serde_json::from_value(old).unwrap(),
            Some(&"a".parse().unwrap()),
        )
        .unwrap();
        assert_eq!(
            read(serde_json::from_value(json!(task)).unwrap(), None).unwrap(),
            task
        );
        json!(task.spec)
    }

    #[test]
    fn a_field_is_lifted_out_of_the_keys_and_a_users_own_key_of_its_name_is_renamed() {
        let old = json!({"run": r"ls {{Work Dir}} \{{work_dir}}", "Work Dir": "x", "Private View": "yes", "may_change": "a,b", "needs_review": "Ann"});
        let new = json!({"owner_pool": "*", "blocked_by": [], "run": r"ls {{my_work_dir}} \{{work_dir}}",
            "private_view": true, "may_change": ["a", "b"], "my_work_dir": "x", "my_needs_review": "Ann"});
        assert_eq!(upgraded(old), new);
        let both = upgraded(
            json!({"run": "fit {{main_term}}", "main_term": "x", "estimates_from": "output"}),
        );
        assert_eq!(
            json!([both["run"], both["main_term"]]),
            json!(["fit {{main_term}}", "x"])
        );
    }
}
