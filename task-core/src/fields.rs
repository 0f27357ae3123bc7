//! Reading a task from a JSON object. A spreadsheet gives only text, so numbers and lists are accepted as text too.

use std::str::FromStr;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::error::{Error, Result};
use crate::key::{Fields, string};
pub use crate::key::{canonical, is_empty, list};
use crate::name::TaskId;
use crate::task::{OPTION_FIELDS, Pool, Progress, Spec, State, Task};
use crate::{files, invalid, text};

#[rustfmt::skip]
pub const WRITTEN_BY_PEOPLE: [&str; 22] = [
    "id", "title", "description", "owner_pool", "needs", "blocked_by", "priority", "run", "on_failure", "report",
    "unverified", "check", "inputs", "outputs", "table", "column", "tools", "token_limit", "max_turns", "timeout",
    "max_attempts", "uses",
];
#[rustfmt::skip]
const WRITTEN_BY_PRODUCT: [&str; 12] = [
    "state", "owner", "attempts", "summary", "result", "usage", "created_at", "started_at", "finished_at", "reason",
    "blocked_kind", "dawnboard",
];
/// Other tools' names for the two fields whose loss does most harm.
const SYNONYMS: [(&str, &str); 5] = [
    ("pool", "owner_pool"),
    ("depends_on", "blocked_by"),
    ("depends", "blocked_by"),
    ("dependencies", "blocked_by"),
    ("blockers", "blocked_by"),
];

/// Other words for fields. A column with one of them may as well be a variable, if the task has the field too.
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

/// The field for which `key` is another word.
pub fn other_name(key: &str) -> Option<&'static str> {
    let key = canonical(key);
    OTHER_NAMES.iter().find(|(_, names)| names.contains(&key.as_str())).map(|(field, _)| *field)
}

/// Whether a field of a regression's result says how it was read, and not what was found.
pub(crate) fn is_bookkeeping(field: &str) -> bool {
    ["program", "command", "scale", "r2_kind", "p_max", "line"].contains(&field)
}

/// A result as a model is shown it. A regression's loses what would only cost tokens.
pub fn abridged(result: &Fields) -> String {
    let mut result = result.clone();
    if let Some(Value::Array(terms)) = result.get_mut("terms") {
        for term in terms.iter_mut().filter_map(Value::as_object_mut).filter(|term| term.contains_key("beta")) {
            term.retain(|key, _| ["term", "beta", "se", "p"].contains(&key.as_str()));
        }
        result.retain(|field, value| {
            !value.is_null() && (!is_bookkeeping(field) || (field == "scale" && value != "coef"))
        });
        // Last, so that a cut spares the rest.
        let terms = result.shift_remove("terms");
        result.extend(terms.map(|terms| ("terms".to_owned(), terms)));
    }
    files::to_json(&result)
}

/// The field that `key` names, however it is cased or spaced.
pub fn known(key: &str) -> Option<&'static str> {
    let key = canonical(key);
    WRITTEN_BY_PEOPLE.into_iter().chain(WRITTEN_BY_PRODUCT).find(|field| *field == key)
}

/// Whether `key` names a field that came after the first release. It is the user's own wherever it is a placeholder.
pub fn is_optional(key: &str) -> bool {
    OPTION_FIELDS.contains(&canonical(key).as_str())
}

/// The field that `key` is probably a slip for.
pub fn near_miss(key: &str) -> Option<&'static str> {
    let key = canonical(key);
    let is_near = |field: &&str| {
        let slips = if field.len() >= 9 { 2 } else { usize::from(field.len() >= 5) };
        key.len().abs_diff(field.len()) <= slips && strsim::osa_distance(&key, field) <= slips
    };
    let synonym = SYNONYMS.iter().find(|(other, _)| *other == key).map(|(_, field)| *field);
    synonym.or_else(|| WRITTEN_BY_PEOPLE.into_iter().find(is_near))
}

/// The first of the user's own columns that looks like a slip, or that plainly means a field which the task lacks,
/// unless a placeholder shows that it is meant.
pub fn suspect_column(task: &Task) -> Option<(&str, &'static str)> {
    let lacks = |field: &&str| json!(task.spec).get(field) == json!(Spec::default()).get(field);
    let meant = |key, value| near_miss(key).or_else(|| other_name(key).filter(|_| !is_empty(value)).filter(lacks));
    let suspects = task.spec.extra.iter().filter_map(|(key, value)| Some((key.as_str(), meant(key, value)?)));
    suspects.into_iter().find(|(key, _)| !task.mentions(key))
}

/// A task as a person gives it: keys in any case, and none of the product's own fields.
/// `id` is used if the fields have none.
pub fn new_task(given: Fields, id: Option<&TaskId>) -> Result<Task> {
    let mut fields = Fields::new();
    for (key, value) in given {
        let field = known(&key);
        let is_new_state = |text: &str| matches!(State::named(&canonical(text)), Some(State::Pending | State::Blocked));
        if field == Some("state") && !is_empty(&value) && !value.as_str().is_some_and(is_new_state) {
            return Err(invalid!(
                "a new task's `state` is pending or blocked, not {value}; if the column is your own, rename it"
            ));
        }
        if field.is_some_and(|field| field != "state" && WRITTEN_BY_PRODUCT.contains(&field)) && !is_empty(&value) {
            return Err(invalid!(
                "`{key}` is a field that Dawnboard writes; rename the column, say to `my_{}`",
                canonical(&key)
            ));
        }
        if field.is_some_and(|field| WRITTEN_BY_PRODUCT.contains(&field)) && is_empty(&value) {
            continue;
        }
        if fields.insert(field.map_or(key.clone(), str::to_owned), value).is_some() {
            return Err(invalid!("`{}` is given twice; keep one", canonical(&key)));
        }
    }
    let mut task = read(fields, id)?;
    for decision in task.answers_used() {
        if !task.spec.blocked_by.iter().any(|other| other.key() == decision.key()) {
            task.spec.blocked_by.push(decision);
        }
    }
    task.validate()?;
    task.check_values()?;
    task.options()?;
    Ok(task)
}

/// A stored task. `id` is used if the fields have none.
pub fn read(fields: impl IntoIterator<Item = (String, Value)>, id: Option<&TaskId>) -> Result<Task> {
    let (mut spec, mut progress, mut own_id) = (Spec::default(), Progress::default(), None);
    for (key, value) in fields {
        let is_field = WRITTEN_BY_PEOPLE.contains(&key.as_str()) || WRITTEN_BY_PRODUCT.contains(&key.as_str());
        if !is_field {
            spec.extra.insert(key, value);
        } else if !is_empty(&value) || key == "summary" {
            set(&key, value, &mut own_id, &mut spec, &mut progress).map_err(|error| invalid!("`{key}` {error}"))?;
        }
    }
    let id = own_id.or_else(|| id.cloned()).ok_or_else(|| invalid!("the task has no `id`"))?;
    Ok(Task { id, spec, progress })
}

fn set(key: &str, value: Value, id: &mut Option<TaskId>, spec: &mut Spec, progress: &mut Progress) -> Result<()> {
    match key {
        "id" => *id = Some(parse(string(value)?.trim())?),
        "title" => spec.title = Some(string(value)?),
        "description" => spec.description = Some(string(value)?),
        "owner_pool" => spec.owner_pool = Pool::new(list(value)?)?,
        "needs" => spec.needs = list(value)?,
        "blocked_by" => spec.blocked_by = list(value)?.iter().map(|id| parse(id)).collect::<Result<_>>()?,
        "priority" => spec.priority = integer(&value).ok_or_else(|| invalid!("must be a whole number, not {value}"))?,
        "run" => spec.run = Some(string(value)?.replace("\r\n", "\n")),
        "on_failure" if canonical(&text::of_value(&value)) == "agent" => spec.agent_on_failure = true,
        "on_failure" => return Err(invalid!("can only be \"agent\", not {value}")),
        "report" => spec.report = list(value)?,
        "unverified" => spec.unverified = list(value)?,
        "check" => spec.check = Some(string(value)?.replace("\r\n", "\n")),
        "inputs" => spec.inputs = list(value)?,
        "outputs" => spec.outputs = list(value)?,
        "table" if value.is_array() => spec.table = Some(files::to_json(&list(value)?)),
        "table" => spec.table = Some(string(value)?.trim().to_owned()),
        "column" => spec.column = Some(positive(&value)?),
        "tools" if list(value.clone()).is_ok_and(|names| canonical(&names.concat()) == "none") => {
            spec.tools = Some(Vec::new())
        }
        "tools" => spec.tools = Some(list(value)?),
        "token_limit" => spec.token_limit = Some(positive(&value)?),
        "max_turns" => spec.max_turns = Some(positive(&value)?),
        "timeout" => spec.timeout = Some(parse(&string(value)?)?),
        "max_attempts" => spec.max_attempts = Some(positive(&value)?),
        "uses" => spec.uses = list(value)?,
        "state" => progress.state = stored(canonical(&string(value)?).into())?,
        "owner" => progress.owner = stored(value)?,
        "attempts" => progress.attempts = stored(value)?,
        "summary" => progress.summary = stored(value)?,
        "result" => progress.result = stored(value)?,
        "usage" => progress.usage = stored(value)?,
        "created_at" => progress.created_at = stored(value)?,
        "started_at" => progress.started_at = stored(value)?,
        "finished_at" => progress.finished_at = stored(value)?,
        "reason" => progress.reason = stored(value)?,
        "blocked_kind" => progress.blocked_kind = stored(value)?,
        _ => progress.meta = stored(value)?,
    }
    Ok(())
}

fn stored<T: DeserializeOwned>(value: Value) -> Result<T> {
    T::deserialize(value).map_err(|error| invalid!("is a field that Dawnboard writes ({error}); rename your own"))
}

fn parse<T: FromStr<Err = Error>>(text: &str) -> Result<T> {
    text.parse().map_err(|error| invalid!("is wrong: {error}"))
}

/// Spreadsheets and pandas write 3 as `3.0` or `3E+00`, and Chinese keyboards as `３`.
fn integer(value: &Value) -> Option<i64> {
    let narrow = |c: char| if ('！'..='～').contains(&c) { char::from((c as u32 - 0xfee0) as u8) } else { c };
    let text: String = text::of_value(value).trim().chars().map(narrow).collect();
    let text = text.replace('\u{2212}', "-");
    // `1.000` may mean a thousand.
    let is_ambiguous = text.ends_with(".000");
    let as_float =
        || text.parse::<f64>().ok().filter(|number| number.fract() == 0.0 && number.abs() < 1e15 && !is_ambiguous);
    text.parse().ok().or_else(|| as_float().map(|number| number as i64))
}

fn positive<T: TryFrom<i64>>(value: &Value) -> Result<T> {
    let number = integer(value).filter(|number| *number > 0).and_then(|number| number.try_into().ok());
    number.ok_or_else(|| invalid!("must be a whole number from 1, in plain digits, not {value}"))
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
    fn text_from_cells_becomes_numbers_and_lists() {
        let task =
            task(json!({"ID": 7, "Title": "t", "Blocked By": "a，b; c", "priority": "２E+00", "report": "['x', 'y']",
            "owner_pool": "r-{1,2}", "code": "007", "timeout": ""}));
        let expected = json!({"id": "7", "title": "t", "owner_pool": "r-{1,2}", "blocked_by": ["a", "b", "c"], "priority": 2,
            "report": ["x", "y"], "code": "007", "state": "pending", "attempts": 0, "dawnboard": {"order": 0, "revision": 0}});
        assert_eq!(serde_json::to_value(task.unwrap()).unwrap(), expected);
    }

    #[test]
    fn a_column_that_collides_is_refused_with_a_hint() {
        for (key, value) in [("state", "Ohio"), ("state", "done"), ("Owner", "me"), ("result", "x")] {
            let error = task(json!({"id": "a", "title": "t", key: value})).unwrap_err();
            assert!(error.to_string().contains("rename"), "{error}");
        }
    }

    #[test]
    fn another_word_for_a_field_is_suspect_only_if_nothing_else_explains_it() {
        let field_meant = |given| suspect_column(&task(given).unwrap()).map(|(_, field)| field);
        assert_eq!(field_meant(json!({"id": "a", "title": "t", "Deps": "b"})), Some("blocked_by"));
        assert_eq!(field_meant(json!({"id": "a", "title": "t", "负责人": "user"})), Some("owner_pool"));
        assert_eq!(
            field_meant(json!({"id": "a", "run": "fit {{after}}", "after": "1", "command": "reg", "依赖": ""})),
            None
        );
    }

    #[test]
    fn slips_are_told_from_the_users_own_columns() {
        for (slip, field) in [("blockedby", "blocked_by"), ("owner_pol", "owner_pool"), ("ownerPool", "owner_pool")] {
            assert_eq!(near_miss(slip), Some(field));
        }
        for own in ["outcome", "regressor", "controls", "subset", "user", "label", "file", "年份"] {
            assert_eq!(near_miss(own), None, "{own}");
        }
    }
}
