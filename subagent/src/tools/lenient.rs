//! Reads a call's arguments as they were meant. Smaller models quote numbers, booleans and whole
//! lists. Only the wanted type tells a quoted number from text, so this is a deserializer and not a
//! pass over the JSON.

use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{Error as _, IntoDeserializer, Visitor};
use serde::{Deserializer, forward_to_deserialize_any};
use serde_json::{Error, Value};

/// The value that a text spells, if it is of the wanted kind. Any other stays as it is.
fn unquoted(value: Value, is_wanted: fn(&Value) -> bool) -> Value {
    let Some(text) = value.as_str().map(str::trim) else {
        return value;
    };
    let read = |text: &str| serde_json::from_str(text).ok().filter(is_wanted);
    // Python's spellings are `True` and `['a']`.
    read(text)
        .or_else(|| read(&text.replace('\'', "\"")))
        .or_else(|| read(&text.to_lowercase()))
        .unwrap_or(value)
}

fn number(value: Value) -> Value {
    let value = unquoted(value, Value::is_number);
    value
        .as_f64()
        .filter(|number| value.is_f64() && number.fract() == 0.0 && number.abs() < 1e15)
        .map_or(value, |number| (number as i64).into())
}

fn list(value: Value) -> Value {
    match unquoted(value, |inner| inner.is_array() || inner.is_object()) {
        Value::String(text) if !text.trim_start().starts_with(['[', '{']) => text
            .split(',')
            .map(str::trim)
            .filter(|item| !item.is_empty())
            .collect(),
        one @ Value::Object(_) => vec![one].into(),
        other => other,
    }
}

/// The same for a tool whose arguments are known only by their JSON schema.
pub(super) fn by_schema(value: Value, schema: &Value) -> Value {
    let types: Vec<&Value> = schema["anyOf"]
        .as_array()
        .into_iter()
        .flatten()
        .chain([schema])
        .map(|choice| &choice["type"])
        .flat_map(system::key::items)
        .collect();
    let allows = |name: &str| types.iter().any(|kind| *kind == name);
    let value = match value {
        value if !value.is_string() || allows("string") => value,
        value if allows("integer") || allows("number") => number(value),
        value if allows("boolean") => unquoted(value, Value::is_boolean),
        value if allows("array") => unquoted(value, Value::is_array),
        value if allows("object") => unquoted(value, Value::is_object),
        value => value,
    };
    match value {
        Value::Array(items) => items
            .into_iter()
            .map(|item| by_schema(item, &schema["items"]))
            .collect(),
        Value::Object(fields) => fields
            .into_iter()
            .map(|(key, value)| (key.clone(), by_schema(value, &schema["properties"][key])))
            .collect(),
        other => other,
    }
}

pub(super) struct Lenient {
    /// The argument's name, for errors.
    key: String,
    value: Value,
}

impl Lenient {
    pub(super) fn new(value: Value) -> Self {
        Self {
            key: String::new(),
            value,
        }
    }

    fn read<'de, V: Visitor<'de>>(
        self,
        mend: impl FnOnce(Value) -> Value,
        visitor: V,
    ) -> Result<V::Value, Error> {
        let Self { key, value } = self;
        match mend(value) {
            Value::Array(items) => {
                let items = items.into_iter().map(|value| Self {
                    key: key.clone(),
                    value,
                });
                SeqDeserializer::new(items).deserialize_any(visitor)
            }
            Value::Object(fields) => {
                let fields = fields
                    .into_iter()
                    .map(|(key, value)| (key.clone(), Self { key, value }));
                MapDeserializer::new(fields).deserialize_any(visitor)
            }
            plain => plain
                .deserialize_any(visitor)
                .map_err(|error| Error::custom(format!("`{key}`: {error}"))),
        }
    }
}

impl IntoDeserializer<'_, Error> for Lenient {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

macro_rules! mended_by {
    ($mend:expr => $($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            self.read($mend, visitor)
        }
    )*};
}

impl<'de> Deserializer<'de> for Lenient {
    type Error = Error;

    mended_by!(|value| value => deserialize_any);
    mended_by!(number => deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_f32 deserialize_f64);
    mended_by!(number => deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64);
    mended_by!(list => deserialize_seq);
    mended_by!(|value| unquoted(value, Value::is_boolean) => deserialize_bool);
    mended_by!(|value| unquoted(value, Value::is_object) => deserialize_map);
    mended_by!(|value| if value.is_number() { value.to_string().into() } else { value } => deserialize_string);

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.value.is_null() || self.value == "null" {
            visitor.visit_none()
        } else {
            visitor.visit_some(self)
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.deserialize_map(visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.value.deserialize_enum(name, variants, visitor)
    }

    forward_to_deserialize_any!(char str bytes byte_buf unit unit_struct tuple tuple_struct identifier ignored_any);
}

#[cfg(test)]
mod tests {
    use serde::{Deserialize, Serialize};
    use serde_json::json;
    use system::Fields;

    use super::*;

    #[derive(Default, Serialize, Deserialize)]
    #[serde(default)]
    struct Arguments {
        offset: Option<usize>,
        level: f64,
        all: bool,
        text: String,
        report: Vec<String>,
        tasks: Vec<Fields>,
    }

    fn read(key: &str, value: Value) -> Result<Value, String> {
        let read = Arguments::deserialize(Lenient::new(json!({key: value})));
        read.map(|arguments| json!(arguments)[key].clone())
            .map_err(|error| error.to_string())
    }

    #[test]
    fn a_quoted_value_is_read_as_its_fields_type() {
        for (key, given, meant) in [
            ("offset", json!(" 2"), json!(2)),
            ("offset", json!(2.0), json!(2)),
            ("offset", json!("null"), json!(null)),
            ("level", json!("0.95"), json!(0.95)),
            ("all", json!("True"), json!(true)),
            ("text", json!("[\"2\"]"), json!("[\"2\"]")),
            ("text", json!(7), json!("7")),
            ("report", json!("['N', 'se']"), json!(["N", "se"])),
            ("report", json!("mean, sd"), json!(["mean", "sd"])),
            ("tasks", json!(r#"[{"id": "007"}]"#), json!([{"id": "007"}])),
            ("tasks", json!({"id": "a"}), json!([{"id": "a"}])),
        ] {
            assert_eq!(read(key, given), Ok(meant));
        }
    }

    #[test]
    fn a_value_with_no_clear_meaning_is_named() {
        for (key, given) in [
            ("offset", "two"),
            ("offset", "2.5"),
            ("all", "maybe"),
            ("report", "[\"a\""),
        ] {
            assert!(
                read(key, given.into())
                    .unwrap_err()
                    .starts_with(&format!("`{key}`: invalid")),
                "{given}"
            );
        }
    }

    #[test]
    fn a_schema_says_what_to_unquote() {
        let optional = json!({"anyOf": [{"type": "integer"}, {"type": "null"}]});
        let list = json!({"type": "array", "items": {"type": "boolean"}});
        let schema = json!({"properties": {"n": optional, "id": {"type": ["string", "integer"]}, "on": list}});
        let given = json!({"n": "3", "id": "3", "on": "[\"true\"]", "other": "3"});
        assert_eq!(
            by_schema(given, &schema),
            json!({"n": 3, "id": "3", "on": [true], "other": "3"})
        );
    }
}
