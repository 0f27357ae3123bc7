//! The `finish` tool, by which an agent hands in its work, asks a question or declines.

use model::{Dialect, ToolSpec, strict_schema};
use results::field::{BETA, OBS, P, SE};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use system::{Fields, Result, invalid, text};
use task_core::{Pick, Status};

use super::gates::{Producer, Submission};
use crate::tools::{FINISH, arguments};

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    /// what you found or did, or your question
    summary: String,
    /// default done
    status: Option<String>,
    /// the fields asked for
    #[schemars(with = "Option<Fields>")]
    result: Option<Value>,
    /// which estimation is your answer, counting from 1, if there are several
    #[schemars(with = "Option<u32>")]
    estimation: Option<Value>,
}

/// Some vendors answer `{}` for an object that declares no properties, and others refuse a property
/// with no type.
fn property(field: &str) -> Value {
    let plain = [json!({"type": "number"}), json!({"type": "string"})];
    match field {
        BETA | SE | OBS => plain[0].clone(),
        P => json!({"anyOf": plain}),
        _ => {
            json!({"anyOf": [plain[0], plain[1], {"type": "boolean"}, {"type": "array", "items": {"anyOf": plain}}]})
        }
    }
}

/// `fields` are those that the result should have.
pub(super) fn spec(may_decline: bool, has_estimation: bool, fields: &[&String]) -> ToolSpec {
    let mut spec = ToolSpec::of::<Arguments>(FINISH, "End the task.");
    spec.schema["properties"]["status"]["enum"] =
        json!(["done", "blocked", "declined"][..if may_decline { 3 } else { 2 }]);
    for field in fields {
        let mut property = property(field);
        property["description"] = json!(field);
        spec.schema["properties"]["result"]["properties"][field.as_str()] = property;
    }
    if let Some(properties) = spec.schema["properties"].as_object_mut()
        && !has_estimation
    {
        properties.shift_remove("estimation");
    }
    spec
}

/// The prompt has the whole schema. This is as much of it as every vendor takes for a tool.
pub(super) fn ask_for_schema(spec: &mut ToolSpec, schema: &Value) {
    let mut result =
        strict_schema(schema, Dialect::Anthropic).unwrap_or_else(|| json!({"type": "object"}));
    // A program may have written some of the fields.
    if let Some(keywords) = result.as_object_mut() {
        keywords.retain(|keyword, _| keyword != "required" && keyword != "additionalProperties");
    }
    spec.schema["properties"]["result"] = result;
}

pub(super) enum Ended {
    Done(Submission),
    /// Blocked or declined, which no gate applies to.
    Left(Status, String),
}

pub(super) fn read(input: &Value, may_decline: bool) -> Result<Ended> {
    let Arguments {
        summary,
        status,
        result,
        estimation,
    } = arguments(input)?;
    let by = Producer::Model(estimation.and_then(|number| Pick::parse(&text::of_value(&number))));
    if summary.trim().is_empty() {
        return Err(invalid!("the summary is empty"));
    }
    // Smaller models send the object as a string.
    let result = result.map(|result| {
        result
            .as_str()
            .and_then(|text| serde_json::from_str(text).ok())
            .unwrap_or(result)
    });
    match (status.as_deref().unwrap_or("done"), result) {
        ("done", Some(Value::Object(result))) => Ok(Ended::Done(Submission {
            by,
            summary,
            reported: Some(result).filter(|result| !result.is_empty()),
        })),
        ("done", None) => Ok(Ended::Done(Submission {
            by,
            summary,
            reported: None,
        })),
        ("done", Some(_)) => Err(invalid!("`result` must be a JSON object")),
        ("blocked", _) => Ok(Ended::Left(Status::Blocked, summary)),
        ("declined", _) if may_decline => Ok(Ended::Left(Status::Declined, summary)),
        (other, _) => Err(invalid!("{other:?} is not a status that you can give")),
    }
}
