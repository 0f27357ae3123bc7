//! Storing a map of paths as a list, since a name need not be text.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub(crate) fn serialize<T: Serialize, S: Serializer>(
    map: &BTreeMap<PathBuf, T>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(map.iter().map(|(path, value)| (path.as_os_str(), value)))
}

pub(crate) fn deserialize<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<BTreeMap<PathBuf, T>, D::Error> {
    let pairs = Vec::<(OsString, T)>::deserialize(deserializer)?;
    Ok(pairs
        .into_iter()
        .map(|(path, value)| (path.into(), value))
        .collect())
}
