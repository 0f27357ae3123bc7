//! Reading a task from a JSON object, and telling a slip for a field from the user's own column.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};
use system::key::{canonical, is_empty, string};
use system::{Error, Fields, Result, TaskId, files, invalid};

pub use super::table_of_fields::{FIELDS, Field, Kind};
use super::{Progress, Spec, State, Task};

pub const WRITTEN_BY_PRODUCT: [&str; 12] = [
    "state",
    "owner",
    "attempts",
    "summary",
    "result",
    "usage",
    "created_at",
    "started_at",
    "finished_at",
    "reason",
    "blocked_kind",
    "dawnboard",
];
/// Other tools' names for the two fields whose loss does most harm.
const SYNONYMS: [(&str, &str); 5] = [
    ("pool", "owner_pool"),
    ("depends_on", "blocked_by"),
    ("depends", "blocked_by"),
    ("dependencies", "blocked_by"),
    ("blockers", "blocked_by"),
];

/// Other words for fields. A column with one of them may as well be a variable, if the task has the
/// field too.
const OTHER_NAMES: [(&str, &[&str]); 7] = [
    (
        "blocked_by",
        &[
            "deps",
            "dep",
            "after",
            "requires",
            "prerequisites",
            "wait_for",
            "依赖",
            "前置",
            "前置任务",
        ],
    ),
    ("run", &["command", "cmd", "命令"]),
    (
        "description",
        &[
            "prompt",
            "instruction",
            "instructions",
            "描述",
            "说明",
            "指令",
            "任务描述",
        ],
    ),
    ("title", &["标题", "任务", "任务名称"]),
    ("owner_pool", &["assignee", "assigned_to", "负责人"]),
    ("priority", &["优先级"]),
    ("check", &["test_command", "检查"]),
];

/// The field for which `key` is another word.
pub fn other_name(key: &str) -> Option<&'static str> {
    let key = canonical(key);
    OTHER_NAMES
        .iter()
        .find(|(_, names)| names.contains(&key.as_str()))
        .map(|(field, _)| *field)
}

/// The field that `key` names, however it is cased or spaced.
pub fn known(key: &str) -> Option<&'static str> {
    let key = canonical(key);
    FIELDS
        .iter()
        .map(|field| field.name)
        .chain(WRITTEN_BY_PRODUCT)
        .find(|field| *field == key)
}

/// The field that `key` is probably a slip for.
pub fn near_miss(key: &str) -> Option<&'static str> {
    let key = canonical(key);
    let is_near = |field: &&str| {
        let slips = if field.len() >= 9 {
            2
        } else {
            usize::from(field.len() >= 5)
        };
        key.len().abs_diff(field.len()) <= slips && strsim::osa_distance(&key, field) <= slips
    };
    SYNONYMS
        .iter()
        .find(|(other, _)| *other == key)
        .map(|(_, field)| *field)
        .or_else(|| FIELDS.iter().map(|field| field.name).find(is_near))
}

/// The first of the user's own columns that looks like a slip, or that plainly means a field which
/// the task lacks, unless a placeholder shows that it is meant.
pub fn suspect_column(task: &Task) -> Option<(&str, &'static str)> {
    let lacks = |name: &&str| task.spec.values().all(|(field, _)| field.name != *name);
    let meant = |key, value| {
        near_miss(key).or_else(|| other_name(key).filter(|name| !is_empty(value) && lacks(name)))
    };
    task.spec
        .keys
        .iter()
        .filter_map(|(key, value)| Some((key.as_str(), meant(key, value)?)))
        .find(|(key, _)| !task.mentions(key))
}

/// What a tool tells a model of these fields.
pub fn schema(names: &[&str]) -> Value {
    names
        .iter()
        .filter_map(|name| Some((*name, Field::named(name)?.schema())))
        .collect()
}

/// What the id of a task with none follows from. `spec` was read from `given`.
pub fn identity(spec: &Spec, given: &Fields) -> String {
    let is_as_typed =
        |key: &str| Field::named(&canonical(key)).is_some_and(|field| field.is_hashed_as_typed);
    let read = json!(spec);
    let values = read
        .as_object()
        .into_iter()
        .flatten()
        .chain(given.iter().filter(|(key, _)| is_as_typed(key)));
    files::digest(files::to_json(&BTreeMap::from_iter(
        values.map(|(key, value)| (canonical(key), value)),
    )))
}

/// A task as a person gives it: keys in any case, and none of the product's own fields.
/// `id` is used if the fields have none.
pub fn new_task(given: Fields, id: Option<&TaskId>) -> Result<Task> {
    let mut fields = Fields::new();
    for (key, value) in given {
        let field = known(&key);
        let is_new_state =
            |text: &str| matches!(canonical(text).parse(), Ok(State::Pending | State::Blocked));
        match field.filter(|field| WRITTEN_BY_PRODUCT.contains(field)) {
            None => {}
            Some(_) if is_empty(&value) => continue,
            Some("state") if value.as_str().is_some_and(is_new_state) => {}
            Some("state") => {
                return Err(invalid!(
                    "a new task's `state` is pending or blocked, not {value}; if the column is \
                     your own, rename it"
                ));
            }
            Some(_) => {
                return Err(invalid!(
                    "`{key}` is a field that Dawnboard writes; rename the column, say to `my_{}`",
                    canonical(&key)
                ));
            }
        }
        if fields
            .insert(field.map_or(key.clone(), str::to_owned), value)
            .is_some()
        {
            return Err(invalid!("`{}` is given twice; keep one", canonical(&key)));
        }
    }
    let mut task = read(fields, id)?;
    for decision in task.answers_used() {
        if !task.waits_for(&decision) {
            task.spec.blocked_by.push(decision);
        }
    }
    task.validate()?;
    task.plan_to_run()?;
    Ok(task)
}

/// A stored task. `id` is used if the fields have none.
pub fn read(given: impl IntoIterator<Item = (String, Value)>, id: Option<&TaskId>) -> Result<Task> {
    let [mut fields, mut progress, mut keys] = <[Fields; 3]>::default();
    for (key, value) in given {
        let (place, read) = match Field::named(&key) {
            None if !WRITTEN_BY_PRODUCT.contains(&key.as_str()) => (&mut keys, Ok(value)),
            _ if is_empty(&value) && key != "summary" => continue,
            Some(field) => (&mut fields, field.kind.read(value)),
            None if key == "state" => (
                &mut progress,
                string(value).map(|state| canonical(&state).into()),
            ),
            None => (&mut progress, Ok(value)),
        };
        let value = read.map_err(|error| invalid!("`{key}` {error}"))?;
        place.insert(key, value);
    }
    let own_id = fields.get("id").and_then(|id| id.as_str()?.parse().ok());
    let id = own_id
        .or_else(|| id.cloned())
        .ok_or_else(|| invalid!("the task has no `id`"))?;
    let spec =
        Spec::deserialize(fields).map_err(|error| invalid!("a number is too large: {error}"))?;
    let progress = Progress::deserialize(&progress).map_err(|error| {
        let is_at_fault =
            |(key, value): &(&String, &Value)| Progress::deserialize(json!({*key: value})).is_err();
        let key = progress
            .iter()
            .find(is_at_fault)
            .map_or("dawnboard", |(key, _)| key);
        invalid!("`{key}` is a field that Dawnboard writes ({error}); rename your own")
    })?;
    Ok(Task {
        id,
        spec: Spec { keys, ..spec },
        progress,
    })
}

impl TryFrom<Fields> for Task {
    type Error = Error;
    fn try_from(fields: Fields) -> Result<Self> {
        read(fields, None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn task(value: Value) -> Result<Task> {
        new_task(serde_json::from_value(value).unwrap(), None)
    }

    #[test]
    fn each_row_of_the_table_is_a_field_of_the_spec() {
        for field in &FIELDS[1..] {
            let value = if field.kind == Kind::Agent {
                "agent"
            } else {
                "1"
            };
            let task = read(
                [(field.name.to_owned(), json!(value))],
                Some(&"a".parse().unwrap()),
            )
            .unwrap();
            assert_eq!(
                Vec::from_iter(task.spec.values().map(|(field, _)| field.name)),
                [field.name]
            );
        }
    }

    #[test]
    fn text_from_cells_becomes_numbers_and_lists() {
        let task = task(
            json!({"ID": 7, "Title": "t", "Blocked By": "a，b; c", "priority": "２E+00", "report": "['x', 'y']",
            "owner_pool": "r-{1,2}", "code": "007", "timeout": ""}),
        );
        let expected = json!({"id": "7", "title": "t", "owner_pool": "r-{1,2}", "blocked_by": ["a", "b", "c"], "priority": 2,
            "report": ["x", "y"], "code": "007", "state": "pending", "attempts": 0, "dawnboard": {"format": 2, "order": 0, "revision": 0}});
        assert_eq!(serde_json::to_value(task.unwrap()).unwrap(), expected);
    }

    #[test]
    fn a_column_that_collides_is_refused_with_a_hint() {
        for (key, value) in [
            ("state", "Ohio"),
            ("state", "done"),
            ("Owner", "me"),
            ("result", "x"),
        ] {
            let error = task(json!({"id": "a", "title": "t", key: value})).unwrap_err();
            assert!(error.to_string().contains("rename"), "{error}");
        }
    }

    #[test]
    fn another_word_for_a_field_is_suspect_only_if_nothing_else_explains_it() {
        let field_meant = |given| suspect_column(&task(given).unwrap()).map(|(_, field)| field);
        assert_eq!(
            field_meant(json!({"id": "a", "title": "t", "Deps": "b"})),
            Some("blocked_by")
        );
        assert_eq!(
            field_meant(json!({"id": "a", "title": "t", "负责人": "user"})),
            Some("owner_pool")
        );
        assert_eq!(
            field_meant(
                json!({"id": "a", "run": "fit {{after}}", "after": "1", "command": "reg", "依赖": ""})
            ),
            None
        );
    }

    #[test]
    fn slips_are_told_from_the_users_own_columns() {
        for (slip, field) in [
            ("blockedby", "blocked_by"),
            ("owner_pol", "owner_pool"),
            ("ownerPool", "owner_pool"),
            ("may_chnage", "may_change"),
        ] {
            assert_eq!(near_miss(slip), Some(field));
        }
        for own in [
            "outcome",
            "regressor",
            "controls",
            "subset",
            "user",
            "label",
            "file",
            "年份",
        ] {
            assert_eq!(near_miss(own), None, "{own}");
        }
    }
}
