//! Text from people, models and commands: cutting it on characters, and printing it safely.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::Write;

use encoding_rs::{Encoding, UTF_8};
use itertools::Itertools;
use serde_json::Value;

/// What a person saved in `encoding`, unless a byte-order mark names another. The error is the
/// first line that is not.
pub fn decode<'a>(bytes: &'a [u8], encoding: &'static Encoding) -> Result<Cow<'a, str>, usize> {
    let (text, _, is_damaged) = encoding.decode(bytes);
    match text.find(|c| c == '\0' || (is_damaged && c == char::REPLACEMENT_CHARACTER)) {
        Some(at) => Err(text[..at].matches('\n').count() + 1),
        None => Ok(text),
    }
}

/// What a program printed. A byte that is not UTF-8 harms only itself.
pub fn lossy(bytes: &[u8]) -> Cow<'_, str> {
    UTF_8.decode(bytes).0
}

/// Control characters and direction overrides, which can drive a terminal or disguise a line.
pub(crate) fn is_unsafe(c: char) -> bool {
    (c.is_control() && !matches!(c, '\n' | '\t'))
        || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Spells unsafe characters as `\u001b`, which is also valid inside a JSON string.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let mut safe = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        if is_unsafe(c) {
            safe.push_str(&format!("\\u{:04x}", c as u32))
        } else {
            safe.push(c)
        }
    }
    safe.into()
}

/// One line: each run of white space becomes a space.
pub fn line(text: &str) -> String {
    printable(&text.split_whitespace().join(" ")).into_owned()
}

/// At most `bytes` of the start, with an ellipsis where it was cut.
pub fn clip(text: &str, bytes: usize) -> Cow<'_, str> {
    if text.len() <= bytes {
        text.into()
    } else {
        format!("{}…", &text[..text.floor_char_boundary(bytes)]).into()
    }
}

/// At most `bytes` from the two ends, since commands state their setup first and their result last.
pub fn ends(text: &str, bytes: usize) -> Cow<'_, str> {
    if text.len() <= bytes {
        return text.into();
    }
    let head = text.floor_char_boundary(bytes / 3);
    let tail = text.ceil_char_boundary(text.len() - (bytes - bytes / 3));
    format!(
        "{}\n[… {} bytes cut …]\n{}",
        &text[..head],
        tail - head,
        &text[tail..]
    )
    .into()
}

/// Whether a line of output starts to tell of an error, as R, Python and most programs word that.
pub fn is_error_line(line: &str) -> bool {
    let line = line.trim_start();
    let heading = line
        .split_once(':')
        .map_or("", |(heading, _)| heading)
        .to_lowercase();
    ["Error", "ERROR", "错误"]
        .iter()
        .any(|start| line.starts_with(start))
        || ["error", "exception", "fatal"]
            .iter()
            .any(|end| heading.ends_with(end) && !heading.contains(' '))
}

/// A failure's first line and its error. Where no line reads like one, the last usually has the
/// cause.
pub fn cause(failure: &str) -> String {
    let is_telling = |line: &&str| {
        !line.is_empty()
            && !["Execution halted", "停止执行", "Calls: "]
                .iter()
                .any(|end| line.starts_with(end))
    };
    let lines = Vec::from_iter(failure.lines().map(str::trim).filter(is_telling));
    let Some((first, rest)) = lines.split_first() else {
        return String::new();
    };
    let error = &rest[rest
        .iter()
        .rposition(|line| is_error_line(line))
        .unwrap_or(rest.len().saturating_sub(1))..];
    // R puts a long message on the line after its call.
    let length = if error.first().is_some_and(|line| line.ends_with(':')) {
        2
    } else {
        1
    };
    let error = join(error.iter().take(length), " ");
    join(
        [*first, &error]
            .into_iter()
            .filter(|line| !line.is_empty())
            .map(|line| clip(line, 300)),
        " … ",
    )
}

/// A JSON value as a person would type it: strings bare, null empty.
pub fn of_value(value: &Value) -> Cow<'_, str> {
    match value {
        Value::String(text) => text.into(),
        Value::Null => "".into(),
        other => other.to_string().into(),
    }
}

pub fn join<T: Display>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    items.into_iter().join(separator)
}

/// The first few items, and how many more there are.
pub fn list_first<T: Display>(items: impl IntoIterator<Item = T>, most: usize) -> String {
    let mut items = items.into_iter();
    let shown = join(items.by_ref().take(most), ", ");
    match items.count() {
        0 => shown,
        more => format!("{shown} (+{more})"),
    }
}

/// "1 task", "2 tasks".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Writes to stdout. A reader that has gone away is no error: the work and the exit status still
/// count.
pub fn print(text: &str) {
    let mut out = std::io::stdout().lock();
    if let Err(error) = out
        .write_all(printable(text).as_bytes())
        .and_then(|()| out.flush())
        && error.kind() != std::io::ErrorKind::BrokenPipe
    {
        eprint(&format!("cannot write to stdout: {error}\n"));
        std::process::exit(crate::exit::USAGE.into());
    }
}

/// Whether stdout's reader has gone away, so that a command which only prints may stop.
pub fn is_stdout_closed() -> bool {
    use nix::poll::{PollFd, PollFlags, poll};
    let stdout = std::io::stdout();
    let mut asked = [PollFd::new(
        std::os::fd::AsFd::as_fd(&stdout),
        PollFlags::empty(),
    )];
    poll(&mut asked, 0u8).is_ok_and(|ready| ready > 0)
}

pub fn eprint(text: &str) {
    // There is nowhere left to report a failure of stderr.
    let _ = std::io::stderr().write_all(printable(text).as_bytes());
}

/// Prints a line of results on stdout, with terminal escapes made harmless.
#[macro_export]
macro_rules! say {
    ($($argument:tt)*) => { $crate::text::print(&(format!($($argument)*) + "\n")) };
}

/// Prints a line of progress or diagnosis on stderr, with terminal escapes made harmless.
#[macro_export]
macro_rules! note {
    ($($argument:tt)*) => { $crate::text::eprint(&(format!($($argument)*) + "\n")) };
}

/// A word for a suggested command, safe to paste into a shell.
pub fn shell_word(word: &str) -> String {
    let is_plain = word
        .chars()
        .all(|c| c.is_alphanumeric() || "_-./".contains(c));
    let quoted = match shlex::try_quote(word) {
        Ok(quoted) if !is_plain => quoted.into_owned(),
        _ => word.replace('\0', ""),
    };
    if word.starts_with('-') {
        format!("-- {quoted}")
    } else {
        quoted
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_encoding_is_guessed_but_a_byte_order_mark_decides() {
        let gbk = encoding_rs::GBK.encode("id\n工资").0;
        assert_eq!(decode(&gbk, UTF_8), Err(2));
        assert_eq!(decode(&gbk, encoding_rs::GBK).unwrap(), "id\n工资");
        let utf16: Vec<u8> = "\u{feff}标题"
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect();
        assert_eq!(decode(&utf16, UTF_8).unwrap(), "标题");
        assert_eq!(lossy(b"\xff poblaci\xc3\xb3n"), "\u{fffd} población");
    }

    #[test]
    fn a_failures_cause_is_its_error_and_not_the_warning_after_it() {
        let r = "it failed\nError in file(x) :\n  cannot open\nIn addition: Warning message:\nno file\nExecution halted";
        assert_eq!(cause(r), "it failed … Error in file(x) : cannot open");
        assert_eq!(
            cause("it failed\nKeyError: 'x'\nclosing the log"),
            "it failed … KeyError: 'x'"
        );
        assert_eq!(
            cause("it failed\nStandard error: 0.1\nno data"),
            "it failed … no data"
        );
    }

    #[test]
    fn a_suggested_word_can_be_pasted() {
        assert_eq!(
            ["表1", "it's", "-a"].map(shell_word),
            ["表1", "\"it's\"", "-- -a"]
        );
    }

    #[test]
    fn chinese_is_cut_on_characters_at_every_width() {
        let text = "耐心资本😀回归".repeat(3);
        for bytes in 0..text.len() {
            assert!(text.starts_with(clip(&text, bytes).trim_end_matches('…')));
            assert!(ends(&text, bytes).contains("bytes cut"));
        }
    }

    #[test]
    fn escapes_are_spelled_out_and_json_survives() {
        assert_eq!(
            printable("a\u{1b}[2J\u{9b}b\r\nc"),
            "a\\u001b[2J\\u009bb\nc"
        );
        let value = Value::from("x\u{9b}\u{202e}\u{7f}");
        assert_eq!(
            serde_json::from_str::<Value>(&printable(&value.to_string())).unwrap(),
            value
        );
    }
}
