//! Whether a command has found what an agent found. They may have used different programs, which
//! round differently, name terms differently and add different extras.

use estimates::result::ESTIMATE_FIELDS;
use serde_json::Value;
use system::{Fields, text};

use super::Tolerance;
use crate::field::{BETA, P_MAX, SE, TERMS};
use crate::product::Product;

#[derive(Debug, PartialEq)]
pub enum Agreement {
    Same,
    /// As in "beta = 0.08 and the command got 0.11".
    Differs(String),
    NothingToCompare,
}

fn is_same(agent: &Value, command: &Value) -> bool {
    Tolerance::OtherProgram.is_same(agent, command)
}

fn describe(what: &str, agent: &Value, command: Option<&Value>) -> Agreement {
    let shown = |value: &Value| text::clip(&text::of_value(value), 100).into_owned();
    let command = command
        .filter(|value| !value.is_null())
        .map_or_else(|| "nothing".to_owned(), shown);
    Agreement::Differs(format!(
        "{what} = {} and the command got {command}",
        shown(agent)
    ))
}

/// A term of the agent's that the command lacks, or has with other numbers. Where there is a main
/// term, the others may have been absorbed, so only those of one name count.
fn differing_term(agent: &[Value], command: &[Value], has_main_term: bool) -> Option<Agreement> {
    let is_alike =
        |a: &Value, b: &Value| [BETA, SE].iter().all(|field| is_same(&a[field], &b[field]));
    agent.iter().find_map(|term| {
        let namesake = command.iter().find(|other| other["term"] == term["term"]);
        let is_found = command.iter().any(|other| {
            is_alike(term, other) && namesake.is_none_or(|_| other["term"] == term["term"])
        });
        let field = if namesake.is_some_and(|other| is_same(&term[BETA], &other[BETA])) {
            SE
        } else {
            BETA
        };
        let what = format!("{field}[{}]", text::of_value(&term["term"]));
        (!is_found && (namesake.is_some() || !has_main_term))
            .then(|| describe(&what, &term[field], namesake.map(|other| &other[field])))
    })
}

fn terms(result: &Fields) -> Option<&[Value]> {
    let terms = result.get(TERMS)?.as_array()?;
    terms
        .iter()
        .all(|term| term.get("term").is_some())
        .then_some(terms)
}

/// `asked` are the fields that the task names. Without any, the command must give each of the agent's numbers.
pub fn agreement(found: &Product, command: &Fields, asked: &[&String]) -> Agreement {
    let is_estimation = terms(found).is_some();
    let has_numbers = found.values().any(Value::is_number);
    let mut agreement = Agreement::NothingToCompare;
    for (field, value) in found
        .iter()
        .filter(|(field, _)| *field != P_MAX && (*field != TERMS || !is_estimation))
    {
        let other = command.get(field).filter(|other| !other.is_null());
        let is_figure =
            ESTIMATE_FIELDS.contains(&field.as_str()) || (!is_estimation && value.is_number());
        let is_needed = asked.contains(&field)
            || (asked.is_empty() && !is_estimation && (is_figure || !has_numbers));
        if !is_needed && (!is_figure || other.is_none() || value.is_null()) {
            continue;
        }
        // The log may have more digits than the model copied.
        let printed = match found.printed(field) {
            Some(text) if value.is_number() => &Value::from(text),
            _ => value,
        };
        if !is_same(printed, other.unwrap_or(&Value::Null)) {
            return describe(field, printed, other);
        }
        agreement = Agreement::Same;
    }
    match terms(found).filter(|terms| !terms.is_empty()) {
        Some(own) => differing_term(
            own,
            terms(command).unwrap_or_default(),
            found.contains_key(BETA),
        )
        .unwrap_or(Agreement::Same),
        None => agreement,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn agreement(agent: Value, command: Value, asked: &[&str]) -> Agreement {
        let agent = Product::new(
            serde_json::from_value(agent).unwrap_or_default(),
            Default::default(),
        );
        let asked: Vec<String> = asked.iter().map(|field| (*field).to_owned()).collect();
        super::agreement(
            &agent,
            command.as_object().unwrap(),
            &asked.iter().collect::<Vec<_>>(),
        )
    }

    #[test]
    fn a_rounding_agrees_and_another_number_does_not() {
        let agrees = |agent: Value, command: Value| {
            agreement(json!({"x": agent}), json!({"x": command}), &["x"]) == Agreement::Same
        };
        for (agent, command) in [
            (json!(0.0801), json!(0.080_134)),
            (json!(4360), json!(4360.0)),
            (json!("< 0.001"), json!(3e-9)),
        ] {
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
        assert_eq!(
            agreement(agent(), json!({"beta": 0.25, "method": "ols"}), &["beta"]),
            Agreement::Same
        );
        let lacks = Agreement::Differs("seconds = 3 and the command got nothing".to_owned());
        assert_eq!(agreement(agent(), json!({"beta": 0.25}), &[]), lacks);
        assert_eq!(
            agreement(json!(null), json!({"beta": 0.25}), &[]),
            Agreement::NothingToCompare
        );
    }

    #[test]
    fn terms_are_matched_by_name_or_else_by_their_numbers() {
        let result = |constant: &str, se: f64| json!({"terms": [{"term": "x", "beta": 0.25, "se": se, "line": 1}, {"term": constant, "beta": 1.5, "se": 0.5}]});
        assert_eq!(
            agreement(result("_cons", 0.125), result("(Intercept)", 0.125), &[]),
            Agreement::Same
        );
        let differs = Agreement::Differs("se[x] = 0.125 and the command got 0.131".to_owned());
        assert_eq!(
            agreement(result("_cons", 0.125), result("_cons", 0.131), &[]),
            differs
        );
        assert_ne!(
            agreement(result("_cons", 0.125), json!({"obs": 1}), &[]),
            Agreement::Same
        );
    }
}
