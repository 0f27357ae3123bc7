//! JSON and JSON Lines: any sequence of objects, or of arrays of objects.

use serde::Deserialize;
use serde::de::{Deserializer as _, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Deserializer, Value};
use system::{Fields, Result, invalid};

use super::record::{MAX_TASKS, MAX_WRITTEN_BYTES, Record, Take, too_large, too_many_tasks};

const MAX_DEPTH: usize = 32;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Wrapped<'a> {
    #[serde(borrow)]
    tasks: &'a RawValue,
}

pub(super) fn read(text: &str, take: Take) -> Result<()> {
    let mut line = 1;
    let mut counted = 0;
    for (nth, item) in (1..).zip(items(text)?) {
        // Each item borrows from `text`, which gives its place.
        let start = item.get().as_ptr() as usize - text.as_ptr() as usize;
        line += text[counted..start].matches('\n').count();
        counted = start;
        let place = format!("task {nth} (line {line})");
        let fields = if item.get().len() > MAX_WRITTEN_BYTES {
            Err(too_large())
        } else {
            object(item)
        };
        let fields = fields.map_err(|error| invalid!("{place}: {error}"))?;
        take(Record::new(place, fields))?;
    }
    Ok(())
}

/// A data file is often one object, which need not be read to its end to be refused.
fn starts_with_huge_task(text: &str) -> bool {
    let start = text
        .trim_start()
        .strip_prefix('{')
        .is_some_and(|members| !members.trim_start().starts_with("\"tasks\""));
    let window = &text[..text.floor_char_boundary(MAX_WRITTEN_BYTES)];
    start
        && window.len() < text.len()
        && serde_json::from_str::<&RawValue>(window).is_err_and(|error| error.is_eof())
}

/// The text of each task, all counted before any is built.
fn items(text: &str) -> Result<Vec<&RawValue>> {
    struct Items<'a, 'de>(&'a mut Vec<&'de RawValue>);
    impl<'de> Visitor<'de> for Items<'_, 'de> {
        type Value = ();
        fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
            f.write_str("an array")
        }
        fn visit_seq<A: SeqAccess<'de>>(self, mut array: A) -> Result<(), A::Error> {
            while self.0.len() <= MAX_TASKS
                && let Some(item) = array.next_element()?
            {
                self.0.push(item);
            }
            Ok(())
        }
    }
    let not_json =
        |error: serde_json::Error| invalid!("it is not valid JSON: {error}; mend it there");
    if starts_with_huge_task(text) {
        return Err(invalid!("task 1 (line 1): {}", too_large()));
    }
    let mut items = Vec::new();
    for whole in Deserializer::from_str(text).into_iter::<&RawValue>() {
        let whole = whole.map_err(not_json)?;
        let wrapped = whole
            .get()
            .starts_with('{')
            .then(|| serde_json::from_str::<Wrapped>(whole.get()).ok());
        let list = wrapped
            .flatten()
            .map_or(whole, |wrapped| wrapped.tasks)
            .get();
        let read = if list.starts_with('[') {
            Deserializer::from_str(list).deserialize_seq(Items(&mut items))
        } else {
            items.push(whole);
            Ok(())
        };
        if items.len() > MAX_TASKS {
            return Err(too_many_tasks());
        }
        read.map_err(not_json)?;
    }
    Ok(items)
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
        Value::Array(items)
            if items.iter().any(Value::is_number) && items.iter().all(|item| depth(item) == 0) =>
        {
            drop(items);
            serde_json::from_str::<Vec<&RawValue>>(raw.get())?
                .into_iter()
                .map(as_written)
                .collect::<Result<_, _>>()?
        }
        other => other,
    })
}

fn object(raw: &RawValue) -> Result<Fields> {
    let mut fields = Fields::new();
    for (key, raw) in
        pairs(raw).map_err(|_| invalid!("a task is a JSON object, such as {{\"title\": \"…\"}}"))?
    {
        let value = as_written(raw).map_err(|error| invalid!("`{key}` cannot be read: {error}"))?;
        if depth(&value) > MAX_DEPTH {
            return Err(invalid!(
                "`{key}` nests deeper than {MAX_DEPTH} levels; put such data in a file"
            ));
        }
        if fields.insert(key.clone(), value).is_some() {
            return Err(invalid!("`{key}` is given twice; keep one"));
        }
    }
    Ok(fields)
}
