use std::path::Path;

use serde_json::Value;

use crate::error::Result;
use crate::key::Fields;
use crate::{files, invalid, key, text};

const MAX_FRONT_BYTES: usize = 16 << 10;

/// Prose with optional YAML front matter: an identity or a subagent definition.
#[derive(Clone, Debug, Default)]
pub struct Document {
    pub front: Fields,
    pub body: String,
}

impl Document {
    pub fn read(path: &Path) -> Result<Option<Self>> {
        let parse = |text: String| Self::parse(&text).map_err(|error| invalid!("{}: {error}", path.display()));
        files::read_text(path)?.map(parse).transpose()
    }

    pub fn parse(text: &str) -> Result<Self> {
        let mut lines = text.trim_start().lines();
        if lines.next().map(str::trim) != Some("---") {
            return Ok(Self { front: Fields::new(), body: text.trim().to_owned() });
        }
        let lines: Vec<&str> = lines.collect();
        let end = (lines.iter().position(|line| line.trim_end() == "---"))
            .ok_or_else(|| invalid!("the front matter is never closed; end it with a line of ---"))?;
        let yaml = lines[..end].join("\n");
        if yaml.len() > MAX_FRONT_BYTES {
            return Err(invalid!("the front matter is longer than {MAX_FRONT_BYTES} bytes; move prose below it"));
        }
        let front = match yaml_serde::from_str::<Option<Fields>>(&yaml) {
            Ok(front) => front.unwrap_or_default(),
            Err(error) => plain_pairs(&lines[..end])
                .ok_or_else(|| invalid!("the front matter is not YAML ({error}); write lines of `key: value`"))?,
        };
        let front = front.into_iter().map(|(key, value)| (key.to_lowercase(), value)).collect();
        Ok(Self { front, body: lines[end + 1..].join("\n").trim().to_owned() })
    }

    pub fn text(&self, key: &str) -> Option<String> {
        self.front.get(key).map(|value| text::of_value(value).trim().to_owned()).filter(|text| !text.is_empty())
    }

    pub fn list(&self, key: &str) -> Result<Option<Vec<String>>> {
        let value = self.front.get(key).filter(|value| !value.is_null());
        value.map(|value| key::list(value.clone()).map_err(|error| invalid!("`{key}` {error}"))).transpose()
    }
}

/// Descriptions often hold an unquoted colon, which YAML refuses although the meaning is plain.
fn plain_pairs(lines: &[&str]) -> Option<Fields> {
    let pair = |line: &&str| {
        let (key, value) = line.split_once(':')?;
        let plain = key.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '-');
        (plain && !value.trim().starts_with(['[', '{', '"', '\''])).then(|| (key.to_owned(), Value::from(value.trim())))
    };
    lines.iter().filter(|line| !line.trim().is_empty()).map(pair).collect()
}
