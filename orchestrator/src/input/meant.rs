//! Columns that are no field, but look meant as one.

use task_core::fields;

/// A question about the first of the keys that is a slip for a field, or another word for one.
pub(super) fn question<'a>(keys: impl IntoIterator<Item = &'a String>) -> Option<String> {
    let mut own = keys.into_iter().filter(|key| fields::known(key).is_none());
    own.find_map(|key| {
        Some(format!(
            "`{key}` meant to be `{}`?",
            fields::near_miss(key).or_else(|| fields::other_name(key))?
        ))
    })
}
