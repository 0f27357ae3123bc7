//! The numbers that a task must give again.

use results::Source;
use results::field::{P_MAX, TERM, TERMS};
use serde_json::Value;
use system::text;
use task_core::Task;

/// What code works out beside an estimation's numbers, and no program prints.
const DERIVED: [&str; 2] = [P_MAX, "line"];

fn collect(path: String, value: &Value, is_term: bool, found: &mut Vec<(String, f64)>) {
    match value {
        Value::Array(items) => {
            for (nth, item) in items.iter().enumerate() {
                collect(
                    format!("{path}[{nth}]"),
                    item,
                    item.get("term").is_some(),
                    found,
                );
            }
        }
        Value::Object(fields) => {
            for (key, item) in fields
                .iter()
                .filter(|(key, _)| !(is_term && DERIVED.contains(&key.as_str())))
            {
                collect(format!("{path}.{key}"), item, false, found);
            }
        }
        leaf => found.extend(
            text::of_value(leaf)
                .trim()
                .parse()
                .ok()
                .filter(|number: &f64| number.is_finite())
                .map(|number| (path, number)),
        ),
    }
}

/// Each by its path in the result, and as its program printed it. A model's own judgments are left
/// out.
pub fn expected(task: &Task) -> Vec<(String, f64)> {
    let sources = &task.progress.meta.record.provenance.sources;
    let mut found = Vec::new();
    for (field, value) in task.progress.result.iter().flatten() {
        let is_judgment = matches!(sources.get(field), Some(Source::Model | Source::External))
            || task.spec.unverified.contains(field);
        if !is_judgment && field != P_MAX {
            collect(field.clone(), value, false, &mut found);
        }
    }
    found.retain(|(path, _)| sources.get(path) != Some(&Source::Model));
    for (path, source) in sources {
        if let Source::Log { text, .. } = source
            && let Ok(printed) = text.parse()
        {
            match found.iter_mut().find(|(other, _)| other == path) {
                Some((_, number)) => *number = printed,
                None => found.push((path.clone(), printed)),
            }
        }
    }
    found
}

/// The names under which a program's JSON has the number at this path: its term, or its keys and
/// its places in lists. A number that was read in a log has none.
pub fn names(task: &Task, path: &str) -> Vec<String> {
    let provenance = &task.progress.meta.record.provenance;
    let parts = Vec::from_iter(path.split(['.', '[', ']']).filter(|part| !part.is_empty()));
    let result = task.progress.result.as_ref();
    let term = || {
        result?
            .get(TERMS)?
            .get(parts.get(1)?.parse::<usize>().ok()?)?
            .get(TERM)
    };
    match parts[..] {
        _ if provenance.sources.contains_key(path) || provenance.citations.contains_key(path) => {
            Vec::new()
        }
        [TERMS, ..] if provenance.estimation.is_some() => Vec::new(),
        [TERMS, .., field] if let Some(term) = term() => {
            vec![text::of_value(term).into_owned(), field.to_owned()]
        }
        _ if result.is_some_and(|result| result.contains_key(path)) => vec![path.to_owned()],
        _ => parts.into_iter().map(str::to_owned).collect(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_rounded_number_is_expected_as_printed_and_a_judgment_not_at_all() {
        let result = json!({"mean": 0.08, "score": 7, "p_max": 0.1, "name": "a1", "terms": [{"term": "x", "se": "0.5", "line": 9}]});
        let sources = json!({"mean": {"from": "log", "line": 1, "text": ".0800019"}, "score": {"from": "model"}});
        let task = json!({"id": "a", "title": "t", "result": result, "dawnboard": {"record": {"sources": sources}}});
        let found = expected(&serde_json::from_value(task).unwrap());
        assert_eq!(
            found,
            [
                ("mean".to_owned(), 0.0800019),
                ("terms[0].se".to_owned(), 0.5)
            ]
        );
    }
}
