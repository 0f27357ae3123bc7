use std::path::Path;

use serde_json::Value;
use system::{Fields, Result, files, invalid, key, text};

const MAX_FRONT_BYTES: usize = 16 << 10;

/// Prose with optional YAML front matter: an identity or a subagent definition.
#[derive(Clone, Debug, Default)]
pub struct Document {
    pub front: Fields,
    pub body: String,
}

impl Document {
    pub fn read(path: &Path) -> Result<Option<Self>> {
        let parse = |text: String| {
            Self::parse(&text).map_err(|error| invalid!("{}: {error}", path.display()))
        };
        files::read_text(path)?.map(parse).transpose()
    }

    pub fn parse(text: &str) -> Result<Self> {
        let mut lines = text.trim_start().lines();
        if lines.next().map(str::trim) != Some("---") {
            return Ok(Self {
                front: Fields::new(),
                body: text.trim().to_owned(),
            });
        }
        let lines: Vec<&str> = lines.collect();
        let end = (lines.iter().position(|line| line.trim_end() == "---")).ok_or_else(|| {
            invalid!("the front matter is never closed; end it with a line of ---")
        })?;
        let yaml = lines[..end].join("\n");
        if yaml.len() > MAX_FRONT_BYTES {
            return Err(invalid!(
                "the front matter is longer than {MAX_FRONT_BYTES} bytes; move prose below it"
            ));
        }
        let front = match yaml_serde::from_str::<Option<Fields>>(&yaml) {
            Ok(front) => front.unwrap_or_default(),
            Err(error) => key_by_key(&lines[..end]).ok_or_else(|| {
                invalid!("the front matter is not YAML ({error}); write lines of `key: value`")
            })?,
        };
        let front = front
            .into_iter()
            .map(|(key, value)| (key.to_lowercase(), value))
            .collect();
        Ok(Self {
            front,
            body: lines[end + 1..].join("\n").trim().to_owned(),
        })
    }

    pub fn text(&self, key: &str) -> Option<String> {
        self.front
            .get(key)
            .map(|value| text::of_value(value).trim().to_owned())
            .filter(|text| !text.is_empty())
    }

    pub fn list(&self, key: &str) -> Result<Option<Vec<String>>> {
        let value = self.front.get(key).filter(|value| !value.is_null());
        value
            .map(|value| key::list(value.clone()).map_err(|error| invalid!("`{key}` {error}")))
            .transpose()
    }
}

/// Descriptions often hold an unquoted colon, which YAML refuses although the meaning is plain. So
/// each key is read on its own, as YAML where it is YAML and otherwise as text.
fn key_by_key(lines: &[&str]) -> Option<Fields> {
    let mut entries: Vec<(&str, String)> = Vec::new();
    for line in lines
        .iter()
        .filter(|line| !line.trim().is_empty() && !line.starts_with('#'))
    {
        let is_key = |key: &str| {
            key.chars()
                .all(|c| c.is_alphanumeric() || c == '_' || c == '-')
        };
        // An example in a description has lines such as `user: …`.
        let is_in_example = entries.last().is_some_and(|(_, text)| {
            text.matches("<example>").count() > text.matches("</example>").count()
        });
        match line
            .split_once([':', '：'])
            .filter(|(key, _)| is_key(key.trim_end()) && !is_in_example)
        {
            Some((key, value)) => entries.push((key.trim_end(), value.trim().to_owned())),
            None => {
                let goes_on = |(key, _): &&mut (&str, String)| {
                    *key == "description" || line.starts_with([' ', '\t', '-'])
                };
                entries.last_mut().filter(goes_on)?.1 += &format!("\n{}", line.replace('\t', "  "));
            }
        }
    }
    let read = |(key, value): (&str, String)| match yaml_serde::from_str::<Fields>(&format!(
        "{key}: {value}"
    )) {
        Ok(fields) if key != "description" || fields.get(key).is_some_and(Value::is_string) => {
            fields.into_iter().next()
        }
        // A list that is not closed must not pass for one item.
        _ if key != "description"
            && (value.starts_with(['[', '{', '"', '\'']) || value.contains('\n')) =>
        {
            None
        }
        _ => Some((key.to_owned(), value.into())),
    };
    entries.into_iter().map(read).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loose_line_does_not_spoil_the_lists_beside_it() {
        for tools in [
            "tools: [Read, Grep]",
            "tools:\n  - Read\n  - Grep",
            "tools:\n- Read\n- Grep",
            "tools：Read，Grep",
        ] {
            for description in [
                "Use when: reviewing",
                "[beta] Use when: \"new\"\nand only then",
            ] {
                let document = Document::parse(&format!(
                    "---\ndescription: {description}\n# why\n{tools}\n---"
                ))
                .unwrap();
                assert_eq!(document.text("description").unwrap(), description);
                assert_eq!(document.list("tools").unwrap().unwrap(), ["Read", "Grep"]);
            }
        }
    }

    #[test]
    fn a_list_that_is_not_closed_is_refused() {
        assert!(Document::parse("---\ntools: [Read, Grep\n---").is_err());
    }
}
