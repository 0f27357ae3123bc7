//! Whether a command has found what an agent found. They may have used different programs, which round differently,
//! name terms differently and add different extras.

use estimates::result::{ESTIMATE_FIELDS, number};
use serde_json::Value;
use task_core::{Fields, Outcome, Source, text};

use crate::evidence::is_printed_as;

/// Two programs' arithmetic differs in the last digits.
const TOLERANCE: f64 = 1e-6;

#[derive(Debug, PartialEq)]
pub(super) enum Agreement {
    Same,
    /// As in "beta = 0.08 and the command got 0.11".
    Differs(String),
    NothingToCompare,
}

fn is_same(agent: &Value, command: &Value) -> bool {
    match (agent, command, number(agent).zip(number(command))) {
        (Value::Array(a), Value::Array(b), _) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_same(a, b)),
        (Value::Object(a), Value::Object(b), _) => a.iter().all(|(key, a)| b.get(key).is_some_and(|b| is_same(a, b))),
        (.., Some((a, b))) if a.is_bound || b.is_bound => {
            let (bound, other) = if a.is_bound { (a, b) } else { (b, a) };
            other.is_bound || other.value <= bound.value
        }
        (.., Some((a, b))) if a.value.fract() == 0.0 && b.value.fract() == 0.0 => a.value == b.value,
        (.., Some((a, b))) => {
            (a.value - b.value).abs() <= TOLERANCE * a.value.abs().max(b.value.abs())
                || is_printed_as(a.value, &b.text)
                || is_printed_as(b.value, &a.text)
        }
        _ => text::line(&text::of_value(agent)) == text::line(&text::of_value(command)),
    }
}

fn describe(what: &str, agent: &Value, command: Option<&Value>) -> Agreement {
    let shown = |value: &Value| text::clip(&text::of_value(value), 100).into_owned();
    let command = command.filter(|value| !value.is_null()).map_or_else(|| "nothing".to_owned(), shown);
    Agreement::Differs(format!("{what} = {} and the command got {command}", shown(agent)))
}

/// A term of the agent's that the command lacks, or has with other numbers. Where there is a main term, the others may
/// have been absorbed, so only those of one name count.
fn differing_term(agent: &[Value], command: &[Value], has_main_term: bool) -> Option<Agreement> {
    let is_alike = |a: &Value, b: &Value| ["beta", "se"].iter().all(|field| is_same(&a[field], &b[field]));
    agent.iter().find_map(|term| {
        let namesake = command.iter().find(|other| other["term"] == term["term"]);
        let is_found =
            command.iter().any(|other| is_alike(term, other) && namesake.is_none_or(|_| other["term"] == term["term"]));
        let field = if namesake.is_some_and(|other| is_same(&term["beta"], &other["beta"])) { "se" } else { "beta" };
        let what = format!("{field}[{}]", text::of_value(&term["term"]));
        (!is_found && (namesake.is_some() || !has_main_term))
            .then(|| describe(&what, &term[field], namesake.map(|other| &other[field])))
    })
}

fn terms(result: &Fields) -> Option<&[Value]> {
    let terms = result.get("terms")?.as_array()?;
    terms.iter().all(|term| term.get("term").is_some()).then_some(terms)
}

/// `asked` are the fields that the task names. Without any, the command must give each of the agent's numbers.
pub(super) fn compare(agent: &Outcome, command: &Fields, asked: &[&String]) -> Agreement {
    let Some(found) = &agent.result else { return Agreement::NothingToCompare };
    let (is_estimation, has_numbers) = (terms(found).is_some(), found.values().any(Value::is_number));
    let mut agreement = Agreement::NothingToCompare;
    for (field, value) in found.iter().filter(|(field, _)| *field != "p_max" && (*field != "terms" || !is_estimation)) {
        let other = command.get(field).filter(|other| !other.is_null());
        let is_figure = ESTIMATE_FIELDS.contains(&field.as_str()) || (!is_estimation && value.is_number());
        let is_needed = asked.contains(&field) || (asked.is_empty() && !is_estimation && (is_figure || !has_numbers));
        if !is_needed && (!is_figure || other.is_none() || value.is_null()) {
            continue;
        }
        // The log may have more digits than the model copied.
        let printed = match agent.record.sources.get(field) {
            Some(Source::Log { text, .. }) if value.is_number() => &Value::from(text.as_str()),
            _ => value,
        };
        if !is_same(printed, other.unwrap_or(&Value::Null)) {
            return describe(field, printed, other);
        }
        agreement = Agreement::Same;
    }
    match terms(found).filter(|terms| !terms.is_empty()) {
        Some(own) => differing_term(own, terms(command).unwrap_or_default(), found.contains_key("beta"))
            .unwrap_or(Agreement::Same),
        None => agreement,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn agreement(agent: Value, command: Value, asked: &[&str]) -> Agreement {
        let agent = Outcome { result: serde_json::from_value(agent).unwrap(), ..Outcome::default() };
        let asked: Vec<String> = asked.iter().map(|field| (*field).to_owned()).collect();
        compare(&agent, command.as_object().unwrap(), &asked.iter().collect::<Vec<_>>())
    }

    #[test]
    fn a_rounding_agrees_and_another_number_does_not() {
        let agrees = |agent: Value, command: Value| {
            agreement(json!({"x": agent}), json!({"x": command}), &["x"]) == Agreement::Same
        };
        for (agent, command) in
            [(json!(0.0801), json!(0.080_134)), (json!(4360), json!(4360.0)), (json!("< 0.001"), json!(3e-9))]
        {
            assert!(agrees(agent.clone(), command.clone()), "{agent} {command}");
        }
        for (agent, command) in [
            (json!(0.0801), json!(0.0802)),
            (json!(0.1), json!(0.14)),
            (json!(0.08), json!(-0.08)),
            (json!(12_000_000), json!(12_000_001)),
            (json!("< 0.001"), json!(0.01)),
            (json!("yes"), json!("no")),
            (json!([1, 2]), json!([1])),
        ] {
            assert!(!agrees(agent.clone(), command.clone()), "{agent} {command}");
        }
    }

    #[test]
    fn extras_may_differ_but_something_must_be_compared() {
        let agent = || json!({"beta": 0.25, "seconds": 3, "method": "lm"});
        assert_eq!(agreement(agent(), json!({"beta": 0.25, "method": "ols"}), &["beta"]), Agreement::Same);
        let lacks = Agreement::Differs("seconds = 3 and the command got nothing".to_owned());
        assert_eq!(agreement(agent(), json!({"beta": 0.25}), &[]), lacks);
        assert_eq!(agreement(json!(null), json!({"beta": 0.25}), &[]), Agreement::NothingToCompare);
    }

    #[test]
    fn terms_are_matched_by_name_or_else_by_their_numbers() {
        let result = |constant: &str, se: f64| json!({"terms": [{"term": "x", "beta": 0.25, "se": se, "line": 1}, {"term": constant, "beta": 1.5, "se": 0.5}]});
        assert_eq!(agreement(result("_cons", 0.125), result("(Intercept)", 0.125), &[]), Agreement::Same);
        let differs = Agreement::Differs("se[x] = 0.125 and the command got 0.131".to_owned());
        assert_eq!(agreement(result("_cons", 0.125), result("_cons", 0.131), &[]), differs);
        assert_ne!(agreement(result("_cons", 0.125), json!({"obs": 1}), &[]), Agreement::Same);
    }
}
