//! A line of text to show, and how much room it takes in print.

use std::str::FromStr;

use system::{Error, Result, invalid, text};
use unicode_width::UnicodeWidthChar;

use super::tex_text;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Words {
    /// On one line, and safe in a terminal and in XML.
    pub plain: String,
    /// What LaTeX gets in place of the escaped text.
    pub tex: Option<String>,
}

impl Words {
    /// Text that stays text. Whatever comes from a task or a result is made so.
    pub fn new(words: &str) -> Self {
        Self {
            plain: text::line(words).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}"),
            tex: None,
        }
    }

    pub fn to_tex(&self) -> String {
        self.tex
            .clone()
            .unwrap_or_else(|| tex_text::escape(&self.plain))
    }

    pub fn join(parts: &[Self], separator: &str) -> Self {
        let has_tex = parts.iter().any(|part| part.tex.is_some());
        Self {
            plain: text::join(parts.iter().map(|part| &part.plain), separator),
            tex: has_tex
                .then(|| text::join(parts.iter().map(Self::to_tex), &tex_text::escape(separator))),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.plain.is_empty() && self.tex.is_none()
    }
}

/// Reads what a person gave as an option, where `tex:` before it passes LaTeX through.
impl FromStr for Words {
    type Err = Error;

    fn from_str(given: &str) -> Result<Self> {
        let Some(source) = given.strip_prefix("tex:").map(text::line) else {
            return Ok(Self::new(given));
        };
        if !tex_text::is_closed(&source) {
            return Err(invalid!(
                "its LaTeX has an open $ or brace, or a bare % or &; put it in single quotes"
            ));
        }
        Ok(Self {
            plain: Self::new(&estimates::formats::tex::plain(&source)).plain,
            tex: Some(source),
        })
    }
}

/// About how wide the text is in a book face, in ems. The reader's font is not known here.
pub fn ems(words: &str) -> f64 {
    let width = |c: char| match c {
        ' ' | 'i' | 'j' | 'l' | 'f' | '.' | ',' | ':' | ';' | '\'' | '!' | '|' | '[' | ']' => 0.3,
        't' | 'r' | 's' | 'I' | '(' | ')' | '-' => 0.39,
        'm' | 'w' | 'M' | 'W' | '%' | '@' => 0.85,
        '0'..='9' => 0.5,
        'a'..='z' | '_' | '*' => 0.52,
        _ => [0.0, 0.75, 1.0][c.width().unwrap_or(0).min(2)],
    };
    words.chars().map(width).sum()
}

/// The pieces between which a line may break, each with the space that follows it.
pub fn pieces(words: &str) -> Vec<&str> {
    let is_wide = |c: char| c.width() == Some(2);
    let mut pieces = Vec::new();
    let mut start = 0;
    for ((_, before), (at, after)) in words.char_indices().zip(words.char_indices().skip(1)) {
        let is_joined =
            after == ' ' || "，。、；：）！？,.)".contains(after) || "（(".contains(before);
        if (before == ' ' && after != ' ') || ((is_wide(before) || is_wide(after)) && !is_joined) {
            pieces.push(&words[start..at]);
            start = at;
        }
    }
    pieces.push(&words[start..]);
    pieces
}

/// Lines of at most `room` ems. A word is broken only if it is longer than a line.
pub fn wrap(words: &str, room: f64) -> Vec<String> {
    let fits = |line: &str, more: &str| ems(line) + ems(more.trim_end()) <= room + 1e-6;
    let mut lines = Vec::new();
    let mut line = String::new();
    for piece in pieces(words) {
        let bits: Vec<&str> = if fits("", piece) {
            vec![piece]
        } else {
            piece.split_inclusive(|_| true).collect()
        };
        for bit in bits {
            if !line.is_empty() && bit != " " && !fits(&line, bit) {
                lines.push(std::mem::take(&mut line));
            }
            line.push_str(bit);
        }
    }
    lines.push(line);
    lines.iter().map(|line| line.trim().to_owned()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_marked_text_is_latex() {
        assert_eq!(
            "$R^2$".parse::<Words>().unwrap().to_tex(),
            r"\$R\textasciicircum{}2\$"
        );
        let marked: Words = "tex:$R^2$".parse().unwrap();
        assert_eq!(
            (marked.to_tex().as_str(), marked.plain.as_str()),
            ("$R^2$", "R²")
        );
        assert_eq!(
            Words::join(&[marked, Words::new("a_b")], " × ").to_tex(),
            r"$R^2$ $\times$ a\_b"
        );
        assert_eq!(Words::new(r"tex:\input{x}").tex, None);
        assert!("tex:^2$".parse::<Words>().is_err());
    }

    #[test]
    fn lines_break_between_words_and_never_before_a_comma() {
        assert_eq!(wrap("Castle doctrine law", 7.0), ["Castle doctrine", "law"]);
        assert_eq!(wrap("工会，溢价", 2.0), ["工", "会，", "溢价"]);
        assert_eq!(wrap("0000000", 2.0), ["0000", "000"]);
    }
}
