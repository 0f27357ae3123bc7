//! A task's `result_schema`: what a result must look like, which of its values are judgments, and
//! which are quotes.

mod keywords;
mod mend;
mod quote;
pub(crate) mod row;

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex};

use jsonschema::Validator;
use keywords::{CHOICE, QUOTES, RATING, SCORE};
use serde_json::Value;
use system::{Fields, Project, Result, files, invalid, locked, text};

use crate::task::Task;

/// More would only bury the first.
const MOST_FAULTS: usize = 10;
const MOST_KEPT: usize = 100;

pub struct ResultSchema {
    json: Value,
    /// Of the schema with its judgments marked, so that the validator says where they lie in a
    /// result.
    validator: Validator,
    /// The task's keys that it quotes.
    quoted: Vec<String>,
}

/// A value of a result that the schema marks as a judgment or a quote.
struct Marked<'a> {
    /// As in `themes[0].score`.
    path: String,
    value: &'a Value,
    quotes: Option<String>,
}

/// The place that a JSON pointer names, as results' paths are written.
fn path_of(pointer: &str, result: &Value) -> String {
    let mut path = String::new();
    let mut within = result;
    for part in pointer
        .split('/')
        .skip(1)
        .map(|part| part.replace("~1", "/").replace("~0", "~"))
    {
        within = match part.parse::<usize>().ok().filter(|_| within.is_array()) {
            Some(nth) => {
                path += &format!("[{nth}]");
                &within[nth]
            }
            None => {
                path += &format!("{}{part}", if path.is_empty() { "" } else { "." });
                &within[&part]
            }
        };
    }
    path
}

fn add_leaves<'a>(marked: Marked<'a>, leaves: &mut Vec<Marked<'a>>) {
    let Marked {
        path,
        value,
        quotes,
    } = &marked;
    let inner: Vec<(String, &Value)> = match value {
        Value::Array(items) => items
            .iter()
            .enumerate()
            .map(|(nth, item)| (format!("{path}[{nth}]"), item))
            .collect(),
        Value::Object(items) => items
            .iter()
            .map(|(key, item)| (format!("{path}.{key}"), item))
            .collect(),
        _ => return leaves.push(marked),
    };
    for (path, value) in inner {
        add_leaves(
            Marked {
                path,
                value,
                quotes: quotes.clone(),
            },
            leaves,
        );
    }
}

impl ResultSchema {
    /// `None` for a task that has none. An error says what is wrong with the schema, or with the task for it.
    pub fn of(project: &Project, task: &Task) -> Result<Option<Arc<Self>>> {
        if task.spec.result_schema.is_none() {
            return Ok(None);
        }
        let plan = task.plan()?;
        let source = match plan.schema_file() {
            Some(file) => files::read_text(&project.path(file))?.ok_or_else(|| {
                invalid!(
                    "`result_schema` names {file}, which is not in the project; give a file, or \
                     the JSON itself"
                )
            })?,
            None => plan.result_schema.clone().unwrap_or_default(),
        };
        let place = plan
            .schema_file()
            .map(|file| format!(" ({file})"))
            .unwrap_or_default();
        let schema =
            Self::remembered(source).map_err(|error| invalid!("`result_schema`{place} {error}"))?;
        if let Some(key) = schema
            .quoted
            .iter()
            .find(|key| quote::value_of(task, key).is_none())
        {
            let keys = text::join(task.spec.keys.iter().map(|(key, _)| key), ", ");
            return Err(invalid!(
                "`result_schema`{place} quotes `{key}`, but the task's keys are: {keys}"
            ));
        }
        if task.is_single_call() && (!task.spec.outputs.is_empty() || plan.estimates_from.is_some())
        {
            return Err(invalid!(
                "with no tools it can write no `outputs` and print no estimates; give it tools"
            ));
        }
        Ok(Some(schema))
    }

    /// Thousands of rows share one schema, which is compiled once.
    fn remembered(source: String) -> Result<Arc<Self>> {
        static COMPILED: LazyLock<Mutex<HashMap<String, Arc<ResultSchema>>>> =
            LazyLock::new(Mutex::default);
        let mut compiled = locked(&COMPILED);
        if let Some(schema) = compiled.get(&source) {
            return Ok(schema.clone());
        }
        if compiled.len() >= MOST_KEPT {
            compiled.clear();
        }
        let schema = Arc::new(Self::compile(&source)?);
        compiled.insert(source, schema.clone());
        Ok(schema)
    }

    fn compile(source: &str) -> Result<Self> {
        let json: Value =
            serde_json::from_str(source).map_err(|error| invalid!("is not JSON: {error}"))?;
        let has_fields = ["properties", "$ref", "allOf", "anyOf", "oneOf"]
            .iter()
            .any(|key| json.get(key).is_some());
        if !has_fields || json.get("type").is_some_and(|kind| kind != "object") {
            return Err(invalid!(
                r#"must describe an object, as in {{"type": "object", "properties": {{"label": {{"enum": ["yes", "no"]}}}}}}"#
            ));
        }
        let mut marked = json.clone();
        let mut quoted = Vec::new();
        keywords::mark(&mut marked, &mut quoted)?;
        let validator = jsonschema::options()
            .should_validate_formats(true)
            .build(&marked)
            .map_err(|error| {
                let place = match error.instance_path().as_str() {
                    "" => String::new(),
                    pointer => format!(" at {pointer}"),
                };
                invalid!(
                    "is no valid JSON Schema{place}: {}",
                    text::clip(&error.to_string(), 300)
                )
            })?;
        Ok(Self {
            json,
            validator,
            quoted,
        })
    }

    /// The task's keys that it quotes.
    pub(crate) fn quoted(&self) -> &[String] {
        &self.quoted
    }

    /// As it was written.
    pub fn json(&self) -> &Value {
        &self.json
    }

    /// The fields that it names, in its order.
    pub fn fields(&self) -> impl Iterator<Item = &String> {
        self.json["properties"]
            .as_object()
            .into_iter()
            .flat_map(Fields::keys)
    }

    /// Puts right what says the right thing in another form.
    pub fn mend(&self, result: &mut Fields) {
        let mut whole = Value::Object(std::mem::take(result));
        mend::mend(&self.validator, &mut whole);
        if let Value::Object(fields) = whole {
            *result = fields;
        }
    }

    /// How the result departs from the schema, or misquotes the task. Each is a sentence for
    /// whoever can mend it.
    pub fn faults(&self, project: &Project, task: &Task, result: &Fields) -> Result<Vec<String>> {
        let whole = Value::Object(result.clone());
        let describe = |error: jsonschema::ValidationError| {
            let path = path_of(error.instance_path().as_str(), &whole);
            let why = error.to_string();
            format!(
                "{path}{}{}",
                if path.is_empty() { "" } else { ": " },
                text::ends(&why, 300)
            )
        };
        let mut faults: Vec<String> = self
            .validator
            .iter_errors(&whole)
            .take(MOST_FAULTS)
            .map(describe)
            .collect();
        if faults.is_empty() && result.is_empty() {
            faults.push("it has none of the fields".to_owned());
        }
        let marked = if self.quoted.is_empty() {
            Vec::new()
        } else {
            self.marked(&whole, false)
        };
        for key in &self.quoted {
            let source = quote::Source::of(project, task, key)?;
            let quotes = marked
                .iter()
                .filter(|leaf| leaf.quotes.as_ref() == Some(key) && !leaf.value.is_null());
            for Marked { path, value, .. } in
                quotes.filter(|leaf| !source.holds(&text::of_value(leaf.value)))
            {
                let value = text::clip(&value.to_string(), 200).into_owned();
                faults.push(format!(
                    "{path}: {value} is not a word-for-word quote of `{key}`"
                ));
            }
        }
        faults.truncate(MOST_FAULTS);
        Ok(faults)
    }

    /// The paths of the values that need no evidence: choices from a list, quotes, and scores with
    /// two bounds. Where a program `could_compute` a score, it is a judgment only on a short scale
    /// of whole numbers.
    pub fn judgments(&self, result: &Fields, could_compute: bool) -> Vec<String> {
        let whole = Value::Object(result.clone());
        let leaves = self.marked(&whole, could_compute);
        leaves.into_iter().map(|leaf| leaf.path).collect()
    }

    fn marked<'a>(&self, result: &'a Value, could_compute: bool) -> Vec<Marked<'a>> {
        let evaluation = self.validator.evaluate(result);
        let mut leaves = Vec::new();
        for entry in evaluation.iter_annotations() {
            let notes = entry.annotations.value();
            let pointer = entry.instance_location.as_str();
            // What `properties` notes of itself is a list, and what a schema does not know is an
            // object.
            let quotes = notes[QUOTES].as_str().map(str::to_owned);
            let field = pointer
                .rsplit('/')
                .find(|part| part.parse::<usize>().is_err())
                .unwrap_or_default();
            let is_score = notes[if could_compute { RATING } else { SCORE }] == true;
            let is_judgment = notes[CHOICE] == true
                || (is_score && !estimates::result::ESTIMATE_FIELDS.contains(&field));
            if let Some(value) = result.pointer(pointer)
                && (quotes.is_some() || is_judgment)
            {
                add_leaves(
                    Marked {
                        path: path_of(pointer, result),
                        value,
                        quotes,
                    },
                    &mut leaves,
                );
            }
        }
        leaves
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const TEXT: &str = "The “fit” was unable\nto converge. 模型没有收敛。";

    fn load(schema: Value) -> Result<(Arc<ResultSchema>, Project, Task)> {
        let task = json!({"id": "a", "title": "t", "text": TEXT, "result_schema": schema});
        let project = Project::find(Some(".".as_ref()))?;
        let task = serde_json::from_value(task).unwrap();
        Ok((ResultSchema::of(&project, &task)?.unwrap(), project, task))
    }

    fn fields(value: Value) -> Fields {
        serde_json::from_value(value).unwrap()
    }

    #[test]
    fn a_schema_that_would_check_nothing_or_cannot_be_used_is_refused() {
        let with = |property: Value| json!({"properties": {"a": property}});
        for (schema, cause) in [
            (json!("{\"type\": "), "is not JSON"),
            (
                json!("missing.json"),
                "names missing.json, which is not in the project",
            ),
            (json!({"label": {"enum": ["a"]}}), "must describe an object"),
            (
                json!({"type": "array", "properties": {}}),
                "must describe an object",
            ),
            (
                with(json!({"type": "text"})),
                "is no valid JSON Schema at /properties/a/type",
            ),
            (
                with(json!({"enums": ["a"]})),
                "has `enums`, which is no keyword; did you mean `enum`?",
            ),
            (
                with(json!({"x_quotes": "text"})),
                "did you mean `x-quotes`?",
            ),
            (
                with(json!({"x-quotes": true})),
                "`x-quotes` takes the name of a key",
            ),
            (
                with(json!({"x-quotes": "body"})),
                "quotes `body`, but the task's keys are: text",
            ),
            (
                with(json!({"$ref": "http://127.0.0.1:9/a.json"})),
                "is no valid JSON Schema",
            ),
        ] {
            let error = load(schema).err().unwrap().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }

    #[test]
    fn a_quote_is_whole_words_of_the_key_however_it_is_spaced() {
        let (schema, project, task) =
            load(json!({"properties": {"q": {"x-quotes": "Text"}}})).unwrap();
        let holds = |quote: &Value| {
            schema
                .faults(&project, &task, &fields(json!({"q": quote})))
                .unwrap()
                .is_empty()
        };
        for quote in [
            json!("unable to converge"),
            json!("The \"fit\""),
            json!("没有收敛"),
            json!(["was", "to"]),
            json!(null),
        ] {
            assert!(holds(&quote), "{quote}");
        }
        for quote in [
            json!("able to converge"),
            json!("was to"),
            json!(""),
            json!("."),
            json!(["was", "is"]),
            json!(7),
        ] {
            assert!(!holds(&quote), "{quote}");
        }
    }

    #[test]
    fn judgments_are_found_through_references_and_only_in_the_branch_that_fits() {
        let score = json!({"type": "number", "minimum": 0, "maximum": 1});
        let (schema, ..) = load(json!({
            "$defs": {"theme": {"properties": {"score": score, "count": {"type": "integer", "minimum": 0}}}, "unit": score},
            "properties": {
                "themes": {"items": {"$ref": "#/$defs/theme"}}, "year": {"enum": [1980]}, "p": score,
                "either": {"anyOf": [score, {"type": "integer"}]}, "se": {"items": {"$ref": "#/$defs/unit"}},
            },
        }))
        .unwrap();
        let result = json!({"themes": [{"score": 0.5, "count": 3}], "year": 1980, "p": 0.04, "either": 7, "se": [0.1]});
        let mut judgments = schema.judgments(&fields(result.clone()), false);
        judgments.sort();
        assert_eq!(judgments, ["themes[0].score", "year"]);
        assert_eq!(schema.judgments(&fields(result), true), ["year"]);
    }

    #[test]
    fn only_a_null_that_the_schema_refuses_is_dropped() {
        let (schema, ..) =
            load(json!({"properties": {"a": {"type": "string"}, "b": {"type": "null"}}})).unwrap();
        let mut result = fields(json!({"a": null, "b": null}));
        schema.mend(&mut result);
        assert_eq!(result, fields(json!({"b": null})));
    }
}
