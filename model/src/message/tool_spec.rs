//! How a tool is described to a model.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    pub schema: Value,
}

impl ToolSpec {
    pub fn new(name: &str, description: &str, properties: Value, required: &[&str]) -> Self {
        let mut schema = json!({"type": "object", "properties": properties});
        if !required.is_empty() {
            schema["required"] = json!(required);
        }
        Self {
            name: name.to_owned(),
            description: description.to_owned(),
            schema,
        }
    }

    /// A tool whose arguments are read as `T`. The fields' doc comments are what the model is told
    /// of them.
    pub fn of<T: JsonSchema>(name: &str, description: &str) -> Self {
        let settings = SchemaSettings::default().with(|settings| settings.inline_subschemas = true);
        let mut schema = settings
            .with_transform(RecursiveTransform(trim))
            .into_generator()
            .into_root_schema_for::<T>();
        schema.remove("description");
        Self {
            name: name.to_owned(),
            description: description.to_owned(),
            schema: schema.into(),
        }
    }
}

/// Takes out what costs tokens in every request, or what some vendor refuses. An optional field is
/// one not required.
fn trim(schema: &mut Schema) {
    let Some(schema) = schema.as_object_mut() else {
        return;
    };
    schema.retain(|key, _| {
        !["$schema", "title", "format", "minimum", "default"].contains(&key.as_str())
    });
    if let Some(Value::Array(types)) = schema.get("type") {
        schema["type"] = types[0].clone();
    }
    if let Some(Value::Array(choices)) = schema.get_mut("enum") {
        choices.retain(|choice| !choice.is_null());
    }
    if schema.get("additionalProperties") == Some(&Value::Bool(true)) {
        schema.shift_remove("additionalProperties");
    }
}
