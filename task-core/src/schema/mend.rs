//! Departures from a schema that leave no doubt about what was meant.

use jsonschema::error::ValidationErrorKind as Kind;
use jsonschema::{ValidationError, Validator};
use serde_json::{Value, json};

/// A place in the result, with its right value. `None` takes the field away.
type Mending = (String, Option<Value>);

fn in_other_case(given: &Value, choices: &[Value]) -> Option<Value> {
    let given = given.as_str()?.to_lowercase();
    let mut alike = choices
        .iter()
        .filter(|choice| choice.as_str().is_some_and(|it| it.to_lowercase() == given));
    alike.next().filter(|_| alike.next().is_none()).cloned()
}

fn mendings(error: &ValidationError) -> Option<Vec<Mending>> {
    let given = error.instance();
    let at = |value| Some(vec![(error.instance_path().as_str().to_owned(), value)]);
    match error.kind() {
        // A vendor's strict mode makes a model write null for a field that it would leave out.
        _ if given.is_null() => at(None),
        Kind::Enum { options } => at(Some(in_other_case(given, options.as_array()?)?)),
        Kind::Constant { expected_value } => at(Some(in_other_case(
            given,
            std::slice::from_ref(expected_value),
        )?)),
        // R wraps every value in a list, so a program's list of one is read as its item.
        Kind::Type { .. }
            if !given.is_object() && error.to_string().ends_with("type \"array\"") =>
        {
            at(Some(json!([given])))
        }
        Kind::AnyOf { context } | Kind::OneOfNotValid { context } => {
            context.iter().find_map(|branch| {
                branch
                    .iter()
                    .map(mendings)
                    .collect::<Option<Vec<_>>>()
                    .map(|all| all.concat())
            })
        }
        _ => None,
    }
}

pub(super) fn mend(validator: &Validator, whole: &mut Value) {
    let all = Vec::from_iter(
        validator
            .iter_errors(whole)
            .filter_map(|error| mendings(&error))
            .flatten(),
    );
    for (pointer, right) in all {
        match (right, pointer.rsplit_once('/')) {
            (Some(right), _) => whole
                .pointer_mut(&pointer)
                .into_iter()
                .for_each(|value| *value = right.clone()),
            (None, Some((parent, key)))
                if let Some(Value::Object(fields)) = whole.pointer_mut(parent) =>
            {
                fields.shift_remove(&key.replace("~1", "/").replace("~0", "~"));
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_has_one_meaning_is_mended() {
        let firm = json!({"type": "object", "properties": {"ticker": {"type": "string"}}});
        for (schema, given, mended) in [
            (
                json!({"anyOf": [firm, {"type": "null"}]}),
                json!({"ticker": null}),
                json!({}),
            ),
            (
                json!({"enum": ["Bug report"]}),
                json!("bug Report"),
                json!("Bug report"),
            ),
            (json!({"enum": ["US", "us"]}), json!("Us"), json!("Us")),
            (
                json!({"oneOf": [{"const": "a"}, {"const": "b"}]}),
                json!("B"),
                json!("b"),
            ),
            (json!({"type": "array"}), json!(1980), json!([1980])),
            (json!({"type": "integer"}), json!("1980"), json!("1980")),
        ] {
            let validator =
                jsonschema::validator_for(&json!({"properties": {"x": schema}})).unwrap();
            let mut whole = json!({"x": given});
            mend(&validator, &mut whole);
            assert_eq!(whole["x"], mended);
        }
    }
}
