//! JSON and JSON Lines: any sequence of objects, or of arrays of objects.

use serde::de::{Deserializer as _, MapAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Deserializer, Value};
use task_core::{Fields, Result, invalid};

use super::Record;

const MAX_DEPTH: usize = 32;

pub(super) fn read(text: &str) -> Result<Vec<Record>> {
    let not_json = |error: serde_json::Error| invalid!("it is not valid JSON: {error}; mend it there");
    let (mut records, mut line, mut counted) = (Vec::new(), 1, 0);
    for whole in Deserializer::from_str(text).into_iter::<&RawValue>() {
        let whole = whole.map_err(not_json)?;
        let whole = match pairs(whole).as_deref() {
            Ok([(key, list)]) if key == "tasks" && list.get().starts_with('[') => *list,
            _ => whole,
        };
        let items = if whole.get().starts_with('[') {
            serde_json::from_str(whole.get()).map_err(not_json)?
        } else {
            vec![whole]
        };
        for item in items {
            // Each item borrows from `text`, which gives its place.
            let start = item.get().as_ptr() as usize - text.as_ptr() as usize;
            line += text[counted..start].matches('\n').count();
            counted = start;
            let place = format!("task {} (line {line})", records.len() + 1);
            let fields = object(item).map_err(|error| invalid!("{place}: {error}"))?;
            records.push(Record::new(place, fields));
        }
    }
    Ok(records)
}

/// An object's members in order, with any repeated key kept.
fn pairs(raw: &RawValue) -> serde_json::Result<Vec<(String, &RawValue)>> {
    struct Pairs;
    impl<'de> Visitor<'de> for Pairs {
        type Value = Vec<(String, &'de RawValue)>;
        fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
            f.write_str("an object")
        }
        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
            std::iter::from_fn(|| map.next_entry().transpose()).collect()
        }
    }
    Deserializer::from_str(raw.get()).deserialize_map(Pairs)
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(items) => 1 + items.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

/// A number keeps its text: `1e5` and `1.10` would otherwise come out as 100000.0 and 1.1.
fn as_written(raw: &RawValue) -> serde_json::Result<Value> {
    let value: Value = serde_json::from_str(raw.get())?;
    Ok(match value {
        Value::Number(number) if number.to_string() != raw.get() => raw.get().into(),
        Value::Array(items) if items.iter().any(Value::is_number) && depth(&items.as_slice().into()) == 1 => {
            serde_json::from_str::<Vec<&RawValue>>(raw.get())?.into_iter().map(as_written).collect::<Result<_, _>>()?
        }
        other => other,
    })
}

fn object(raw: &RawValue) -> Result<Fields> {
    let mut fields = Fields::new();
    for (key, raw) in pairs(raw).map_err(|_| invalid!("a task is a JSON object, such as {{\"title\": \"…\"}}"))? {
        let value = as_written(raw).map_err(|error| invalid!("`{key}` cannot be read: {error}"))?;
        if depth(&value) > MAX_DEPTH {
            return Err(invalid!("`{key}` nests deeper than {MAX_DEPTH} levels; put such data in a file"));
        }
        if fields.insert(key.clone(), value).is_some() {
            return Err(invalid!("`{key}` is given twice; keep one"));
        }
    }
    Ok(fields)
}
