//! Done tasks that give their table nothing to show, which would otherwise pass unremarked.

use estimates::result::is_missing;
use results::field::BETA;
use serde_json::Value;
use system::text;
use task_core::{State, Task};

pub fn warnings<'a>(tasks: impl IntoIterator<Item = &'a Task>) -> Vec<String> {
    let mut blank = Vec::new();
    let mut unreadable = Vec::new();
    for task in tasks.into_iter().filter(|task| {
        task.progress.state == State::Done && task.spec.table.is_some() && !task.is_decision()
    }) {
        let result = task.progress.result.as_ref();
        let is_no_number = |beta: &Value| estimates::result::number(beta).is_none();
        if result
            .into_iter()
            .flatten()
            .all(|(field, value)| is_missing(field, value))
        {
            blank.push(&task.id);
        } else if result
            .and_then(|result| result.get(BETA))
            .is_some_and(is_no_number)
        {
            unreadable.push(&task.id);
        }
    }
    let advice = "no result, so its column is blank; print a JSON object at the end, or set \
                  `estimates_from`";
    let lines = [
        (blank, advice),
        (
            unreadable,
            "`beta` is missing or is no number, so its column has no estimate",
        ),
    ];
    lines
        .into_iter()
        .filter(|(ids, _)| !ids.is_empty())
        .map(|(ids, what)| format!("{}: {what}", text::list_first(ids, 10)))
        .collect()
}
