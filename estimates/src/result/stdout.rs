//! The result that ends a program's output.

use serde_json::{Map, Value};

use super::error::BadResult;
use super::lenient::string_length;
use super::normalise::parse;

/// The JSON that ends `stdout`, on one line or many, as [`parse`] reads it.
///
/// `None` if the output ends in anything else, and an error only if its end is plainly meant as a result.
pub fn at_end(stdout: &str) -> Option<Result<Map<String, Value>, BadResult>> {
    let stdout = stdout.trim_start_matches('\u{feff}').trim_end();
    let last_line = stdout.rsplit('\n').next()?;
    // R's `print` numbers a string, and quotes it unless told not to.
    if let Some(printed) = last_line.strip_prefix("[1] ") {
        return read(
            serde_json::from_str::<String>(printed)
                .as_deref()
                .unwrap_or(printed),
        );
    }
    read(&stdout[start(stdout)?..])
}

fn read(text: &str) -> Option<Result<Map<String, Value>, BadResult>> {
    let text = text.trim_start();
    let inside = text
        .strip_prefix('[')
        .unwrap_or(text)
        .trim_start()
        .strip_prefix('{')?
        .trim_start();
    if inside.starts_with('"') {
        return Some(parse(text));
    }
    // A printed Python or JavaScript object counts if it can be read, but may as well be there for
    // debugging.
    parse(text).ok().filter(|result| !result.is_empty()).map(Ok)
}

/// Where the value that the text ends in starts. No string spans lines, so brackets can be counted
/// line by line.
fn start(text: &str) -> Option<usize> {
    let mut lines = text.rsplit('\n').peekable();
    let mut offset = text.len() + 1;
    let mut unopened = 0;
    let mut inner = None;
    while let Some(line) = lines.next() {
        offset -= line.len() + 1;
        unopened += closed_less_opened(line);
        let trimmed = line.trim();
        if unopened > 0 {
            continue;
        }
        // Output that breaks off can end in a whole inner object, which must not pass for the
        // result.
        let is_inner = lines.peek().is_some_and(|above| {
            let above = above.trim();
            above.starts_with(['"', '{', '[', '}', ']']) && above.ends_with([',', '[', '{', ':'])
        });
        if trimmed.starts_with(['{', '[']) {
            inner = Some(offset);
            if !is_inner {
                break;
            }
        } else if !(is_inner && trimmed.starts_with(['"', '}', ']'])) {
            break;
        }
    }
    inner
}

fn closed_less_opened(line: &str) -> i64 {
    let mut count = 0;
    let mut rest = line;
    while let Some(at) = rest.find(['"', '\'', '{', '[', '}', ']']) {
        rest = &rest[at..];
        let mut length = 1;
        match rest.as_bytes()[0] {
            b'{' | b'[' => count -= 1,
            b'}' | b']' => count += 1,
            _ => length = string_length(rest).unwrap_or(rest.len()),
        }
        rest = &rest[length..];
    }
    count
}
