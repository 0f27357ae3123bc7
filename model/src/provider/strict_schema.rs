//! A JSON Schema in the subset that vendors take. What the subset cannot say is told in a
//! description, and the answer is checked against the whole schema in any case.

use serde_json::{Value, json};
use system::{Fields, text};

/// OpenAI's limits, which also end a schema that refers to itself.
const MOST_DEPTH: usize = 10;
const MOST_PARTS: usize = 5000;
const BOUNDS: [&str; 6] = [
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "minItems",
    "maxItems",
];
const TOLD: [&str; 6] = [
    "minLength",
    "maxLength",
    "pattern",
    "format",
    "multipleOf",
    "uniqueItems",
];
const UNSUPPORTED: [&str; 6] = [
    "allOf",
    "not",
    "if",
    "patternProperties",
    "prefixItems",
    "dependentSchemas",
];

#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    /// Fields may be optional, and nothing has bounds.
    Anthropic,
    /// Every field is required, so an optional one may be null.
    OpenAi,
}

/// `None` if the subset cannot describe such a result.
pub fn strict_schema(schema: &Value, dialect: Dialect) -> Option<Value> {
    Rewriter {
        root: schema,
        dialect,
        parts: 0,
    }
    .rewrite(schema, 0)
    .filter(|strict| strict["type"] == "object")
}

fn type_of(value: &Value) -> Option<&'static str> {
    Some(match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        _ => return None,
    })
}

/// Vendors want a type even where a list of choices leaves no doubt.
fn implied_type(schema: &Fields) -> Option<Value> {
    if let Some(choices) = schema.get("enum") {
        let mut types = choices
            .as_array()?
            .iter()
            .map(type_of)
            .collect::<Option<Vec<_>>>()?;
        types.sort_unstable();
        types.dedup();
        return Some(if let [only] = types[..] {
            json!(only)
        } else {
            json!(types)
        });
    }
    let signs = [
        ("properties", "object"),
        ("items", "array"),
        ("x-quotes", "string"),
        ("minimum", "number"),
    ];
    signs
        .into_iter()
        .find(|(key, _)| schema.contains_key(*key))
        .map(|(_, kind)| json!(kind))
}

fn or_null(mut strict: Value) -> Value {
    if strict.get("enum").is_some()
        || ["string", "number", "integer", "boolean"]
            .iter()
            .all(|kind| strict["type"] != *kind)
    {
        return json!({"anyOf": [strict, {"type": "null"}]});
    }
    strict["type"] = json!([strict["type"], "null"]);
    strict
}

struct Rewriter<'a> {
    root: &'a Value,
    dialect: Dialect,
    parts: usize,
}

impl Rewriter<'_> {
    fn rewrite(&mut self, schema: &Value, depth: usize) -> Option<Value> {
        self.parts += 1;
        let mut schema = schema.as_object()?.clone();
        if depth > MOST_DEPTH
            || self.parts > MOST_PARTS
            || UNSUPPORTED.iter().any(|key| schema.contains_key(*key))
        {
            return None;
        }
        if let Some(reference) = schema.shift_remove("$ref") {
            let mut target = self
                .root
                .pointer(reference.as_str()?.strip_prefix('#')?)?
                .as_object()?
                .clone();
            target.extend(schema);
            return self.rewrite(&target.into(), depth + 1);
        }
        if let Some(only) = schema.shift_remove("const") {
            schema.insert("enum".to_owned(), json!([only]));
        }
        let mut strict = match schema.get("anyOf").or(schema.get("oneOf")) {
            Some(_) if schema.contains_key("properties") => return None,
            Some(branches) => {
                let branches = branches
                    .as_array()?
                    .iter()
                    .map(|branch| self.rewrite(branch, depth + 1));
                json!({"anyOf": branches.collect::<Option<Vec<_>>>()?})
            }
            None => self.typed(&schema, depth)?,
        };
        // A title is what gives a code its meaning. Elsewhere it only repeats the field's name.
        let title = schema.get("title").filter(|_| schema.contains_key("enum"));
        let words = title.into_iter().chain(schema.get("description"));
        let mut told: Vec<String> = words.map(|words| text::of_value(words).into()).collect();
        for (key, value) in &schema {
            match key.as_str() {
                key if BOUNDS.contains(&key) && self.dialect == Dialect::OpenAi => {
                    strict[key] = value.clone()
                }
                key if BOUNDS.contains(&key) || TOLD.contains(&key) => {
                    told.push(format!("{key} {value}"))
                }
                "x-quotes" => told.push(format!("verbatim from the {}", text::of_value(value))),
                _ => {}
            }
        }
        if !told.is_empty() {
            strict["description"] = told.join("; ").into();
        }
        Some(strict)
    }

    fn typed(&mut self, schema: &Fields, depth: usize) -> Option<Value> {
        let kind = schema
            .get("type")
            .cloned()
            .or_else(|| implied_type(schema))?;
        let is = |name: &str| {
            kind == name
                || kind
                    .as_array()
                    .is_some_and(|kinds| kinds.contains(&name.into()))
        };
        let mut strict = json!({"type": kind});
        if let Some(choices) = schema.get("enum") {
            // Anthropic refuses an enum beside a list of types.
            if let Some(kinds) = kind
                .as_array()
                .filter(|_| self.dialect == Dialect::Anthropic)
            {
                let branch = |kind: &Value| {
                    let is_of_kind = |choice: &&Value| {
                        type_of(choice).is_some_and(|own| {
                            kind == own || (own == "number" && kind == "integer")
                        })
                    };
                    let own = Vec::from_iter(choices.as_array()?.iter().filter(is_of_kind));
                    let branch = if kind == "null" {
                        json!({"type": kind})
                    } else {
                        json!({"type": kind, "enum": own})
                    };
                    (!own.is_empty()).then_some(branch)
                };
                return Some(json!({"anyOf": Vec::from_iter(kinds.iter().filter_map(branch))}));
            }
            strict["enum"] = choices.clone();
        }
        if is("array") {
            strict["items"] = self.rewrite(schema.get("items")?, depth + 1)?;
        }
        if is("object") {
            let properties = schema.get("properties")?.as_object()?;
            let given = schema
                .get("required")
                .and_then(Value::as_array)
                .map_or(&[][..], Vec::as_slice);
            let is_open = schema
                .get("additionalProperties")
                .is_some_and(Value::is_object);
            if is_open
                || properties.is_empty()
                || given
                    .iter()
                    .any(|name| !properties.contains_key(&*text::of_value(name)))
            {
                return None;
            }
            let mut required = given.to_vec();
            let mut properties = Vec::from_iter(properties);
            // Claude may skip an optional field that stands before a required one.
            properties.sort_by_key(|(name, _)| {
                self.dialect == Dialect::Anthropic && !given.contains(&json!(name))
            });
            for (name, property) in properties {
                let mut property = self.rewrite(property, depth + 1)?;
                if self.dialect == Dialect::OpenAi && !given.contains(&json!(name)) {
                    property = or_null(property);
                    required.push(json!(name));
                }
                strict["properties"][name] = property;
            }
            strict["required"] = required.into();
            strict["additionalProperties"] = false.into();
        }
        Some(strict)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_vendor_gets_what_it_takes_and_is_told_the_rest() {
        let schema = json!({
            "$defs": {"score": {"type": "integer", "minimum": 1, "title": "Score"}},
            "properties": {"score": {"$ref": "#/$defs/score"}, "quote": {"x-quotes": "text"}},
            "required": ["score"],
        });
        let quote = json!({"type": "string", "description": "verbatim from the text"});
        let object = |score: Value, quote: &Value, required: Value| json!({"type": "object", "properties": {"score": score, "quote": quote}, "required": required, "additionalProperties": false});
        let told = json!({"type": "integer", "description": "minimum 1"});
        assert_eq!(
            strict_schema(&schema, Dialect::Anthropic),
            Some(object(told, &quote, json!(["score"])))
        );
        let bounded = json!({"type": "integer", "minimum": 1});
        let or_null = json!({"type": ["string", "null"], "description": "verbatim from the text"});
        assert_eq!(
            strict_schema(&schema, Dialect::OpenAi),
            Some(object(bounded, &or_null, json!(["score", "quote"])))
        );
    }

    #[test]
    fn a_result_that_the_subset_would_forbid_gets_no_strict_schema() {
        for property in [
            json!({"$ref": "#"}),
            json!({"type": "object"}),
            json!({}),
            json!({"allOf": [{"type": "string"}]}),
        ] {
            assert_eq!(
                strict_schema(&json!({"properties": {"a": property}}), Dialect::OpenAi),
                None,
                "{property}"
            );
        }
    }
}
