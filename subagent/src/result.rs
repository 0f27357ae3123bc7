//! The result that a program hands over.

use std::path::Path;

use serde_json::Value;
use task_core::{Fields, files, text};

pub(crate) const MAX_RESULT_BYTES: u64 = 512 << 10;

/// The object in `$DAWNBOARD_RESULT`, if anything was written there.
pub(crate) fn read_result(path: &Path) -> Result<Option<Fields>, String> {
    let bytes = files::optional(files::read(path, MAX_RESULT_BYTES)).map_err(|error| error.to_string())?;
    let Some(bytes) = bytes.filter(|bytes| !bytes.trim_ascii().is_empty()) else { return Ok(None) };
    match serde_json::from_str(&text::decode(&bytes).unwrap_or_default()) {
        Ok(Value::Object(result)) => Ok(Some(result)),
        Ok(_) => Err("$DAWNBOARD_RESULT holds JSON, but not an object".to_owned()),
        Err(error) => Err(format!("$DAWNBOARD_RESULT is not JSON ({error}); NaN and Infinity must be written as null")),
    }
}
