//! The result that a program hands over, read as programs really write it.

use std::path::Path;

use estimates::result::{ESTIMATE_FIELDS, number};
use serde_json::Value;
use system::{Fields, files, text};

use crate::field::{P_MAX, TERMS};

pub const MAX_RESULT_BYTES: u64 = 512 << 10;

/// The object in `$DAWNBOARD_RESULT`, if anything was written there.
pub fn read_result(path: &Path) -> Result<Option<Fields>, String> {
    let bytes =
        files::optional(files::read(path, MAX_RESULT_BYTES)).map_err(|error| error.to_string())?;
    let Some(bytes) = bytes.filter(|bytes| !bytes.trim_ascii().is_empty()) else {
        return Ok(None);
    };
    let result = estimates::result::parse(&text::lossy(&bytes)).map_err(|error| error.to_string());
    result
        .and_then(with_numbers)
        .map(Some)
        .map_err(|why| format!("$DAWNBOARD_RESULT cannot be read: {why}"))
}

/// How a command's stdout ends.
pub enum Ending {
    Text,
    Result(Fields),
    /// It is plainly meant as a result.
    Unreadable(String),
}

impl Ending {
    pub fn of(stdout: &str) -> Self {
        match estimates::result::at_end(stdout).map(|read| {
            read.map_err(|error| error.to_string())
                .and_then(with_numbers)
        }) {
            None => Self::Text,
            Some(Ok(result)) => Self::Result(result),
            Some(Err(why)) => Self::Unreadable(format!(
                "the result at the end of the output cannot be read: {why}"
            )),
        }
    }
}

/// Makes numbers of estimates that were written as text in a way that no table could read.
fn with_numbers(mut result: Fields) -> Result<Fields, String> {
    read_numbers(&mut result)?;
    for term in result
        .get_mut(TERMS)
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
    {
        term.as_object_mut().map_or(Ok(()), read_numbers)?;
    }
    Ok(result)
}

fn read_numbers(fields: &mut Fields) -> Result<(), String> {
    for field in ESTIMATE_FIELDS {
        let Some(Value::String(text)) = fields.get(field) else {
            continue;
        };
        let is_unclear = |slack: f64| field != "obs" && text.contains(',') && slack == 0.0;
        let is_digits = text
            .trim()
            .chars()
            .all(|c| c.is_ascii_digit() || matches!(c, ',' | '-'));
        match number(&fields[field]) {
            _ if text.trim().parse::<f64>().is_ok() => {}
            Some(bound) if bound.is_bound && field == "p" => {
                drop(fields.insert(P_MAX.to_owned(), bound.value.into()))
            }
            Some(read) if !read.is_bound && !is_unclear(read.slack) => fields[field] = read.json(),
            _ if is_digits && text.contains(',') => {
                return Err(format!(
                    "the comma in {field} = {text:?} may mark decimals or thousands; write a \
                     plain number"
                ));
            }
            _ => {}
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(result: Value) -> Result<Value, String> {
        with_numbers(serde_json::from_value(result).unwrap()).map(Value::Object)
    }

    #[test]
    fn estimates_written_as_text_become_numbers_unless_that_is_a_guess() {
        let given = json!({"beta": "-5,344172", "se": "0,559", "p": "< 0.001", "obs": "4,360", "code": "0,5"});
        let expected = json!({"beta": -5.344172, "se": 0.559, "p": "< 0.001", "obs": 4360, "code": "0,5", "p_max": 0.001});
        assert_eq!(read(given), Ok(expected));
        for unclear in ["5,344", "-5,344"] {
            assert!(
                read(json!({"terms": [{"beta": unclear}]}))
                    .unwrap_err()
                    .contains("decimals or thousands")
            );
        }
    }
}
