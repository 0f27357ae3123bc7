//! The fields that came after the first release. They are stored among the user's own keys, and read through here.

use serde_json::Value;

use super::Task;
use crate::error::Result;
use crate::key::{canonical, is_empty};
use crate::{invalid, text};

const OPTION_FIELDS: &[&str] = &["strict_shell"];

/// With their placeholders filled in.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct TaskOptions {
    /// Whether its commands fail when any line or any part of a pipe does. Without it, the settings decide.
    pub strict_shell: Option<bool>,
}

fn boolean(value: &Value) -> Result<bool> {
    match text::of_value(value).trim().to_lowercase().as_str() {
        "true" | "yes" | "y" | "on" | "1" | "1.0" | "是" => Ok(true),
        "false" | "no" | "n" | "off" | "0" | "0.0" | "否" => Ok(false),
        _ => Err(invalid!("must be true or false, not {value}")),
    }
}

impl Task {
    /// The field that one of its keys names. A key that the task uses as a placeholder is the user's own.
    fn option_named(&self, key: &str) -> Option<&'static str> {
        let key = canonical(key);
        OPTION_FIELDS.iter().copied().find(|field| *field == key && !self.mentions(field))
    }

    /// The user's own keys, with their values.
    pub fn own_keys(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.spec.extra.iter().filter(|(key, _)| self.option_named(key).is_none())
    }

    pub fn options(&self) -> Result<TaskOptions> {
        let mut options = TaskOptions::default();
        for (key, value) in self.spec.extra.iter().filter(|(_, value)| !is_empty(value)) {
            if let Some(field) = self.option_named(key) {
                self.set_option(&mut options, field, value).map_err(|error| invalid!("`{field}` {error}"))?;
            }
        }
        Ok(options)
    }

    fn set_option(&self, options: &mut TaskOptions, field: &str, value: &Value) -> Result<()> {
        if field == "strict_shell" {
            options.strict_shell = Some(boolean(value)?);
        }
        Ok(())
    }
}
