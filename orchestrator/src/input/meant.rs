//! Columns that are no field, but look meant as one. Each may as well be a variable, so none is refused.

use serde_json::json;
use task_core::{Spec, Task, fields};

#[rustfmt::skip]
const OTHER_NAMES: [(&str, &[&str]); 7] = [
    ("blocked_by", &["deps", "dep", "after", "requires", "prerequisites", "wait_for", "依赖", "前置", "前置任务"]),
    ("run", &["command", "cmd", "命令"]),
    ("description", &["prompt", "instruction", "instructions", "描述", "说明", "指令", "任务描述"]),
    ("title", &["标题", "任务", "任务名称"]),
    ("owner_pool", &["assignee", "assigned_to", "负责人"]),
    ("priority", &["优先级"]),
    ("check", &["test_command", "检查"]),
];

fn other_name(key: &str) -> Option<&'static str> {
    let key = fields::canonical(key);
    OTHER_NAMES.iter().find(|(_, names)| names.contains(&key.as_str())).map(|(field, _)| *field)
}

/// A question about the first of the keys that is a slip for a field, or another word for one.
pub(super) fn question<'a>(keys: impl IntoIterator<Item = &'a String>) -> Option<String> {
    let mut own = keys.into_iter().filter(|key| fields::known(key).is_none());
    own.find_map(|key| Some(format!("`{key}` meant to be `{}`?", fields::near_miss(key).or_else(|| other_name(key))?)))
}

/// A warning for each key that has a value, does nothing, and is another word for a field that the task lacks.
pub(super) fn unused(task: &Task) -> impl Iterator<Item = String> {
    task.spec.extra.iter().filter_map(|(key, value)| {
        let field = other_name(key).filter(|_| !fields::is_empty(value) && task.ignores(key))?;
        (json!(task.spec).get(field) == json!(Spec::default()).get(field)).then(|| {
            format!("the column `{key}` is not used; rename it `{field}` if you meant that, or pass --keep-columns")
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_column_is_pointed_out_only_if_nothing_else_explains_it() {
        let warned = |task| unused(&serde_json::from_value(task).unwrap()).count();
        assert_eq!(warned(json!({"id": "a", "title": "t", "Deps": "b", "命令": "make", "负责人": "user"})), 3);
        assert_eq!(warned(json!({"id": "a", "run": "fit {{after}}", "after": "1", "command": "reg", "依赖": ""})), 0);
    }
}
