//! Task ids and teammate names. Each is safe as part of a file name, so neither can leave its
//! folder.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::{invalid, text};

/// Leaves room for a state, an extension and a time stamp within a file name's 255 bytes.
const MAX_BYTES: usize = 200;

fn check(what: &str, value: &str) -> Result<()> {
    let fault = if value.is_empty() {
        "is empty".to_owned()
    } else if value.len().max(value.to_lowercase().len()) > MAX_BYTES {
        format!("is longer than {MAX_BYTES} bytes")
    } else if value.starts_with('.') {
        "starts with a dot".to_owned()
    } else if value.trim() != value {
        "starts or ends with a space".to_owned()
    } else if let Some(bad) = value
        .chars()
        .find(|&c| matches!(c, '/' | '\\' | '\n' | '\t') || text::is_unsafe(c))
    {
        format!("contains {bad:?}")
    } else {
        return Ok(());
    };
    Err(invalid!(
        "the {what} {:?} {fault}; choose one that can be part of a file name",
        text::clip(value, 60)
    ))
}

macro_rules! validated_string {
    ($type:ident) => {
        impl $type {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl FromStr for $type {
            type Err = Error;
            fn from_str(value: &str) -> Result<Self> {
                value.to_owned().try_into()
            }
        }

        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct TaskId(String);
validated_string!(TaskId);

impl TaskId {
    /// Ids are unique ignoring case; two ids with one key are the same task.
    pub fn key(&self) -> String {
        self.0.to_lowercase()
    }
}

impl TryFrom<String> for TaskId {
    type Error = Error;
    fn try_from(value: String) -> Result<Self> {
        check("id", &value)?;
        Ok(Self(value))
    }
}

/// A teammate's name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Name(String);
validated_string!(Name);

impl TryFrom<String> for Name {
    type Error = Error;
    fn try_from(value: String) -> Result<Self> {
        check("name", &value)?;
        if ["user", "all", "orchestrator"]
            .iter()
            .any(|reserved| value.eq_ignore_ascii_case(reserved))
        {
            return Err(invalid!(
                "the name {value:?} is reserved as an address for mail; choose another"
            ));
        }
        if value.starts_with('-') || value.contains(['*', '?', '[', ']', '{', '}', ',']) {
            return Err(invalid!(
                "the name {value:?} reads as a flag or a pattern; use letters, digits, - and _"
            ));
        }
        Ok(Self(value))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_cannot_leave_their_folder_or_drive_a_terminal() {
        for bad in [
            "",
            "..",
            "../x",
            "a/b",
            "a\\b",
            ".log",
            " a",
            "a\0",
            "a\nb",
            "\u{1b}[2J",
            &"长".repeat(70),
        ] {
            assert!(bad.parse::<TaskId>().is_err(), "{bad:?}");
        }
        for good in ["tk-01", "表 1", "007", "a.b", "done-1"] {
            assert_eq!(good.parse::<TaskId>().unwrap().as_str(), good);
        }
    }

    #[test]
    fn addresses_are_not_names() {
        for bad in ["user", "User", "all", "orchestrator", "runner-*", "../a"] {
            assert!(bad.parse::<Name>().is_err(), "{bad:?}");
        }
    }
}
