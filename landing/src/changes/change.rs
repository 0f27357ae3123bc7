//! One path's change.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::state::FileState;

/// How a change is made in the project.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Way {
    /// The name is given to another file, at once.
    #[default]
    Rename,
    /// The file is written over, so that its other names and the programs that have it open see
    /// that.
    InPlace,
    /// Bytes are added to whatever the file holds by then. Only those bytes are kept.
    Append,
    /// Only its mode or its time is set.
    Attributes,
}

/// A path that changes its kind, as from a file to a folder, is two changes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Change {
    /// From the project's root.
    #[serde(with = "any_name")]
    pub path: PathBuf,
    pub old: Option<FileState>,
    pub new: Option<FileState>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub way: Way,
    /// Only its time differs.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_touch: bool,
    /// It was written whole without being read, so it has nothing of the old file in it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_whole: bool,
    /// It was written so, and is none of the task's outputs.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_by_product: bool,
    /// It was not made.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_left_out: bool,
    /// Of the new content, where that is small text or git's index.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) digest: Option<String>,
    pub(super) slot: usize,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Change {
    pub fn new(path: &Path, old: Option<FileState>, new: Option<FileState>) -> Self {
        Self {
            path: path.to_owned(),
            old,
            new,
            ..Self::default()
        }
    }

    pub fn is_of_folder(&self) -> bool {
        self.old.or(self.new).is_some_and(|state| state.is_folder())
    }

    /// Whether it brings a new file, or bytes to add, with it.
    pub fn has_content(&self) -> bool {
        self.new.is_some() && !self.is_of_folder() && self.way != Way::Attributes
    }

    /// How many bytes it adds, if it appends.
    pub(super) fn added_bytes(&self) -> u64 {
        self.new
            .map_or(0, |new| new.bytes)
            .saturating_sub(self.old.map_or(0, |old| old.bytes))
    }
}

/// A path as text, or as bytes where it is not UTF-8.
mod any_name {
    use std::ffi::OsString;
    use std::os::unix::ffi::OsStringExt;
    use std::path::{Path, PathBuf};

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    #[derive(Serialize, Deserialize)]
    #[serde(untagged)]
    enum Name {
        Text(String),
        Bytes(Vec<u8>),
    }

    pub(super) fn serialize<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
        let name = path.as_os_str().to_owned().into_string();
        name.map_or_else(|name| Name::Bytes(name.into_vec()), Name::Text)
            .serialize(serializer)
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<PathBuf, D::Error> {
        Ok(match Name::deserialize(deserializer)? {
            Name::Text(text) => text.into(),
            Name::Bytes(bytes) => OsString::from_vec(bytes).into(),
        })
    }
}
