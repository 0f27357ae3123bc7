//! Numbered lines, forwards and backwards from a place in the text.

#[derive(Clone, Copy)]
pub(super) struct Line<'a> {
    /// Without its line ending.
    pub(super) text: &'a str,
    pub(super) number: u64,
}

/// A place between two lines. As an iterator it gives the lines after it.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    text: &'a str,
    offset: usize,
    /// Of the next line.
    number: u64,
}

impl<'a> Cursor<'a> {
    pub(super) fn new(text: &'a str) -> Cursor<'a> {
        Cursor {
            text,
            offset: 0,
            number: 1,
        }
    }

    /// The same place, from which nothing before it can be reached.
    pub(super) fn without_earlier_lines(self) -> Cursor<'a> {
        Cursor {
            text: self.rest(),
            offset: 0,
            number: self.number,
        }
    }

    pub(super) fn rest(&self) -> &'a str {
        &self.text[self.offset..]
    }

    /// The number of the line before this place.
    pub(super) fn last_line(&self) -> u64 {
        self.number - 1
    }

    /// Whether the line before this place ended the text with no line ending, and so may have been
    /// cut.
    pub(super) fn follows_open_line(&self) -> bool {
        self.rest().is_empty() && !self.text.ends_with('\n')
    }

    pub(super) fn peek(mut self) -> Option<Line<'a>> {
        self.next()
    }

    /// Moves past the next line if it passes the test.
    pub(super) fn next_if(&mut self, test: impl FnOnce(&str) -> bool) -> Option<Line<'a>> {
        let mut after = *self;
        let line = after.next().filter(|line| test(line.text))?;
        *self = after;
        Some(line)
    }

    pub(super) fn previous(&mut self) -> Option<Line<'a>> {
        let before = self.text[..self.offset].strip_suffix('\n')?;
        self.offset = memchr::memrchr(b'\n', before.as_bytes()).map_or(0, |at| at + 1);
        self.number -= 1;
        Some(Line {
            text: before[self.offset..].trim_end_matches('\r'),
            number: self.number,
        })
    }

    /// The lines before this place, nearest first.
    pub(super) fn above(mut self) -> impl Iterator<Item = Line<'a>> {
        std::iter::from_fn(move || self.previous())
    }

    /// Moves past the lines that pass the test, and the blank lines among them, and returns the
    /// former.
    pub(super) fn footer(&mut self, belongs: impl Fn(&str) -> bool) -> Vec<Line<'a>> {
        let mut lines = Vec::new();
        loop {
            let mut ahead = *self;
            match ahead.by_ref().take(3).find(|line| !is_blank(line.text)) {
                Some(line) if belongs(line.text) => lines.push(line),
                _ => return lines,
            }
            *self = ahead;
        }
    }
}

impl<'a> Iterator for Cursor<'a> {
    type Item = Line<'a>;

    fn next(&mut self) -> Option<Line<'a>> {
        let rest = Some(self.rest()).filter(|rest| !rest.is_empty())?;
        let end = memchr::memchr(b'\n', rest.as_bytes());
        self.offset += end.map_or(rest.len(), |end| end + 1);
        self.number += 1;
        Some(Line {
            text: rest[..end.unwrap_or(rest.len())].trim_end_matches('\r'),
            number: self.number - 1,
        })
    }
}

pub(super) fn is_blank(text: &str) -> bool {
    text.trim_ascii_end().is_empty()
}

pub(super) fn is_rule_of(byte: u8, text: &str) -> bool {
    let text = text.trim_ascii();
    text.len() >= 8 && text.bytes().all(|other| other == byte)
}

/// Whether the text starts with one of these, after any indentation.
pub(super) fn starts_with_any(text: &str, starts: &[&str]) -> bool {
    let text = text.trim_ascii_start();
    starts
        .iter()
        .any(|start| start.as_bytes().first() == text.as_bytes().first() && text.starts_with(start))
}
