//! `{{key}}` placeholders. Values are put in once and never scanned again.

pub(crate) mod command;
mod evaluable;
mod misuse;
mod pieces;
mod shell;

use std::borrow::Cow;

pub(crate) use misuse::command_at;
use pieces::{HOLE, Piece, pieces};
pub(crate) use shell::{Part, fill_command, fill_command_to_run, outline};
use system::key::canonical;
use system::{Result, invalid};

/// Stops a few placeholders with large values from multiplying into gigabytes.
const MAX_FILLED_BYTES: usize = 4 << 20;

pub(crate) fn escape(text: &str) -> String {
    text.replace("{{", "\\{{")
}

pub(crate) fn keys(template: &str) -> impl Iterator<Item = &str> {
    pieces(template)
        .into_iter()
        .filter_map(|piece| match piece {
            Piece::Key(key) => Some(key),
            Piece::Text(_) => None,
        })
}

pub(crate) fn uses(template: &str, key: &str) -> bool {
    let key = canonical(system::key::name(key));
    keys(template).any(|used| canonical(used) == key)
}

pub(crate) fn fill<'a>(
    template: &str,
    value: impl Fn(&str) -> Result<Cow<'a, str>>,
) -> Result<String> {
    let mut filled = String::new();
    for piece in pieces(template) {
        match piece {
            Piece::Text(text) => filled.push_str(text),
            Piece::Key(key) => filled.push_str(&value(key)?),
        }
        if filled.len() > MAX_FILLED_BYTES {
            return Err(invalid!(
                "is longer than {MAX_FILLED_BYTES} bytes once filled in; put the data in a file"
            ));
        }
    }
    Ok(filled)
}

/// Whether filling it in can neither change it nor fail.
pub(crate) fn is_plain(template: &str) -> bool {
    !template.contains("{{") && !template.contains(HOLE) && template.len() < shell::MAX_BYTES
}
