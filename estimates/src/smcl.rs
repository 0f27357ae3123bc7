//! Stata's markup language, turned into the text that a plain log would hold.

use std::borrow::Cow;

/// Stata's widest line. Padding stops there, so a short line cannot ask for a huge one.
const WIDEST: usize = 255;
const DEFAULT_WIDTH: usize = 78;

/// One line without its SMCL markup. Braces that are not SMCL, such as JSON's, stay.
pub fn plain_line(line: &str) -> Cow<'_, str> {
    if memchr::memchr(b'{', line.as_bytes()).is_none() {
        return Cow::Borrowed(line);
    }
    let mut plain = Plain {
        text: String::with_capacity(line.len()),
        width: 0,
        open: Vec::new(),
    };
    let mut has_markup = false;
    let mut rest = line;
    while let Some(at) = rest.bytes().position(|byte| matches!(byte, b'{' | b'}')) {
        plain.push(&rest[..at]);
        let is_closing = rest.as_bytes()[at] == b'}';
        rest = &rest[at + 1..];
        if is_closing {
            plain.close();
        } else if let Some(after) = plain.directive(rest) {
            has_markup = true;
            rest = after;
        } else {
            plain.push("{");
            plain.open.push(Group::Literal);
        }
    }
    plain.push(rest);
    if has_markup {
        Cow::Owned(plain.text)
    } else {
        Cow::Borrowed(line)
    }
}

/// The same for text copied from Stata's window, whose lines are drawn with box characters.
pub(crate) fn as_shown(text: &str) -> Cow<'_, str> {
    if text.is_ascii() || !text.contains(['─', '│']) {
        return plain_line(text);
    }
    let ascii = |c| match c {
        '─' | '┬' | '┴' => '-',
        '│' => '|',
        '┼' => '+',
        other => other,
    };
    text.chars().map(ascii).collect()
}

struct Plain {
    text: String,
    /// In characters.
    width: usize,
    open: Vec<Group>,
}

enum Group {
    Literal,
    Styled,
    /// `halves` of the padding go before the text, which starts at byte `start` and in `column`.
    Aligned {
        start: usize,
        column: usize,
        width: usize,
        halves: usize,
    },
}

impl Plain {
    fn push(&mut self, text: &str) {
        self.text.push_str(text);
        self.width += text.bytes().filter(|byte| byte & 0xC0 != 0x80).count();
    }

    fn pad(&mut self, with: char, count: usize) {
        let count = count.min(WIDEST.saturating_sub(self.width).max(1));
        self.text.extend(std::iter::repeat_n(with, count));
        self.width += count;
    }

    fn close(&mut self) {
        match self.open.pop() {
            None | Some(Group::Literal) => self.push("}"),
            Some(Group::Styled) => {}
            Some(Group::Aligned {
                start,
                column,
                width,
                halves,
            }) => {
                let padding = (column + width).min(WIDEST).saturating_sub(self.width);
                let before = padding * halves / 2;
                if before > 0 {
                    self.text.insert_str(start, &" ".repeat(before));
                    self.width += before;
                }
                self.pad(' ', padding - before);
            }
        }
    }

    /// Carries out the directive that `text` starts with, and returns what follows it.
    fn directive<'a>(&mut self, text: &'a str) -> Option<&'a str> {
        let end = directive_end(text)?;
        let space = text
            .bytes()
            .take(end)
            .position(|byte| byte == b' ')
            .unwrap_or(end);
        let name = &text[..space];
        let argument = text[space..end].trim_ascii();
        if text.as_bytes()[end] == b':' {
            self.open_group(name, argument)?;
        } else {
            self.print(name, argument)?;
        }
        Some(&text[end + 1..])
    }

    fn open_group(&mut self, name: &str, argument: &str) -> Option<()> {
        let aligned = |halves| {
            let width = argument.parse().unwrap_or(0).min(WIDEST);
            Group::Aligned {
                start: self.text.len(),
                column: self.width,
                width,
                halves,
            }
        };
        let group = match name {
            "lalign" => aligned(0),
            "center" | "centre" | "rcenter" | "rcentre" => aligned(1),
            "ralign" | "right" => aligned(2),
            "bind" | "title" | "ul" if argument.is_empty() => Group::Styled,
            _ if is_style(name) && argument.is_empty() => Group::Styled,
            _ if is_link(name) && !argument.is_empty() => Group::Styled,
            _ => return None,
        };
        self.open.push(group);
        Some(())
    }

    fn print(&mut self, name: &str, argument: &str) -> Option<()> {
        match (name, argument) {
            ("col", _) => self.pad(
                ' ',
                argument
                    .parse::<usize>()
                    .ok()?
                    .saturating_sub(self.width + 1),
            ),
            ("space", _) => self.pad(' ', argument.parse().ok()?),
            ("hline" | ".-", "") => self.pad('-', DEFAULT_WIDTH.saturating_sub(self.width)),
            ("hline", _) => self.pad('-', argument.parse().ok()?),
            ("c" | "char", _) => self.pad(character(argument)?, 1),
            ("tab", "") => self.pad(' ', 8 - self.width % 8),
            (
                "smcl" | "p_end" | "break" | "reset" | "asis" | "..." | "pstd" | "phang" | "pmore"
                | "p2colreset",
                "",
            ) => {}
            ("ul", "on" | "off") => {}
            ("*", _) if !argument.is_empty() => {}
            ("p" | "p2colset", _)
                if argument
                    .bytes()
                    .all(|byte| byte.is_ascii_digit() || byte == b' ') => {}
            (_, "") if is_style(name) => {}
            _ if is_link(name) && !argument.is_empty() => self.push(argument.trim_matches('"')),
            _ => return None,
        }
        Some(())
    }
}

/// Stops at the next opening brace, so no part of a line is searched twice.
fn directive_end(text: &str) -> Option<usize> {
    let mut is_quoted = false;
    for (at, byte) in text.bytes().enumerate() {
        match byte {
            b'{' => return None,
            b'"' => is_quoted = !is_quoted,
            b':' | b'}' if !is_quoted => return Some(at),
            _ => {}
        }
    }
    None
}

fn is_style(name: &str) -> bool {
    matches!(
        name,
        "txt" | "res" | "com" | "err" | "inp" | "cmd" | "text" | "result" | "error" | "input"
    ) || matches!(name, "sf" | "bf" | "it" | "hi" | "hilite")
}

fn is_link(name: &str) -> bool {
    matches!(
        name,
        "help" | "helpb" | "search" | "stata" | "browse" | "view" | "net" | "dialog" | "opt"
    ) || matches!(name, "manhelp" | "manlink" | "mansection")
}

fn character(code: &str) -> Option<char> {
    Some(match code {
        "|" | "LT" | "RT" => '|',
        "-" | "TT" | "BT" => '-',
        "+" | "TLC" | "TRC" | "BLC" | "BRC" => '+',
        "-(" => '{',
        ")-" => '}',
        "S|" => '$',
        "'g" => '`',
        _ => code
            .parse::<u8>()
            .ok()
            .filter(|byte| (b' '..=b'~').contains(byte))?
            .into(),
    })
}
