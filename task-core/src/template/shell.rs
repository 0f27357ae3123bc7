//! Puts values into a bash command as data.
//!
//! It follows just enough of bash's grammar to know which quotes are open at each placeholder, and
//! what the word is for. Wherever bash would run or evaluate the value, or this reader is unsure,
//! the placeholder is refused.

use std::borrow::Cow;

use system::{Error, Result, invalid};

use super::evaluable::{self, Simple};
use super::misuse::{HERE_STRING, misuse};
use super::pieces::{HOLE, Piece, pieces};

/// Linux allows one argument 128 KiB.
pub(super) const MAX_BYTES: usize = 120_000;
const MAX_DEPTH: usize = 50;

/// Fills in a bash command, with each value quoted as data.
pub(crate) fn fill_command<'a>(
    template: &str,
    value: impl Fn(&str) -> Result<Cow<'a, str>>,
) -> Result<String> {
    Ok(read(template, value)?.out)
}

/// The same, but refuses a value that bash could evaluate, unless it is no more than a program's
/// argument.
pub(crate) fn fill_command_to_run<'a>(
    template: &str,
    value: impl Fn(&str) -> Result<Cow<'a, str>>,
) -> Result<String> {
    let reader = read(template, value)?;
    evaluable::check(template, &reader.values, &reader.simple)?;
    Ok(reader.out)
}

fn read<'a>(template: &str, value: impl Fn(&str) -> Result<Cow<'a, str>>) -> Result<Reader> {
    let mut text = Vec::new();
    let mut values = Vec::new();
    let mut bytes = 0;
    for piece in pieces(template) {
        let content = match piece {
            Piece::Text(part) => Cow::from(part),
            Piece::Key(key) => value(key)?,
        };
        bytes += content.len();
        if content.contains(HOLE) || bytes > MAX_BYTES {
            return Err(invalid!(
                "holds a NUL or is longer than {MAX_BYTES} bytes; put the data in a file"
            ));
        }
        match piece {
            Piece::Text(_) => text.extend(content.chars()),
            Piece::Key(key) => {
                text.push(HOLE);
                values.push((key.to_string(), content.into_owned()));
            }
        }
    }
    if values.is_empty() {
        return Ok(Reader {
            out: text.into_iter().collect(),
            ..Reader::default()
        });
    }
    let mut reader = Reader {
        text,
        values,
        ..Reader::default()
    };
    reader.commands(false)?;
    Ok(reader)
}

/// What a command is made of, in order, as far as it can be read. An expansion stands in its word
/// as a bare `$`.
pub(crate) fn outline(command: &str) -> Vec<Part> {
    let mut reader = Reader {
        text: command.chars().filter(|c| *c != HOLE).collect(),
        ..Reader::default()
    };
    let _ = reader.commands(false);
    reader.parts
}

pub(crate) enum Part {
    /// A simple command's words.
    Command(Vec<String>),
    RedirectedFrom(String),
    RedirectedTo(String),
}

#[derive(Default)]
struct Reader {
    text: Vec<char>,
    /// Each placeholder's key and value.
    values: Vec<(String, String)>,
    at: usize,
    filled: usize,
    out: String,
    depth: usize,
    /// A `case` inside `$( )` has brackets that do not pair, so nothing after it can be trusted.
    unsure: bool,
    parts: Vec<Part>,
    simple: Vec<Simple>,
    /// How many substitutions are open.
    captures: usize,
}

impl Reader {
    fn peek(&self) -> Option<char> {
        self.text.get(self.at).copied()
    }

    fn copy(&mut self) {
        self.out.extend(self.peek());
        self.at += 1;
    }

    fn eat(&mut self, expected: &str) -> bool {
        let found = expected
            .chars()
            .enumerate()
            .all(|(ahead, c)| self.text.get(self.at + ahead) == Some(&c));
        if found {
            expected.chars().for_each(|_| self.copy());
        }
        found
    }

    fn refuse(&self, hole: usize, place: &str) -> Error {
        let key = self.values.get(hole).map_or("", |(key, _)| key);
        invalid!(
            "has {{{{{key}}}}} {place}, where it would not stay data; pass it as an ordinary \
             argument"
        )
    }

    /// Copies a character that cannot be a placeholder.
    fn copy_plain(&mut self, place: &str) -> Result<()> {
        if self.peek() == Some(HOLE) {
            return Err(self.refuse(self.filled, place));
        }
        self.copy();
        Ok(())
    }

    /// Leaves the open quote, if any, writes the value in single quotes, and goes back in.
    fn hole(&mut self, quote: &str, word: &mut String) -> Result<()> {
        if self.unsure {
            return Err(self.refuse(self.filled, "after a `case` inside $( )"));
        }
        let value = self.values[self.filled].1.replace('\'', r"'\''");
        self.out.push_str(&if quote == "'" {
            value
        } else {
            format!("{quote}'{value}'{quote}")
        });
        (self.at, self.filled) = (self.at + 1, self.filled + 1);
        word.push(HOLE);
        Ok(())
    }

    /// Reads commands up to the end, or to the bracket that closes a substitution.
    fn commands(&mut self, nested: bool) -> Result<()> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(invalid!(
                "nests more than {MAX_DEPTH} commands; put it in a script"
            ));
        }
        let mut words = Vec::<String>::new();
        let mut documents = Vec::new();
        let mut holes = Vec::new();
        while let Some(c) = self.peek() {
            if c == '<' || c == '>' {
                // The number of a file descriptor is no word.
                words
                    .pop_if(|word| word.parse::<u8>().is_ok() && self.out.ends_with(word.as_str()));
            }
            let first_hole = self.filled;
            let words_before = words.len();
            let in_test = words
                .iter()
                .rfind(|word| *word == "[[" || *word == "]]")
                .is_some_and(|word| word == "[[");
            if c == ' ' || c == '\t' || (in_test && "&|<>()\n".contains(c)) {
                self.copy();
            } else if self.eat("\\\n") {
            } else if c == '#' {
                self.comment();
            } else if self.eat("((") {
                self.opaque('(', ')', 2, "in arithmetic")?;
            } else if self.eat("<(") || self.eat(">(") {
                self.substitution()?;
            } else if c == '<' || c == '>' || (c == '&' && self.text.get(self.at + 1) == Some(&'>'))
            {
                documents.extend(self.redirection(&mut words)?);
            } else if ";&|\n()".contains(c) {
                let is_array = c == '(' && self.out.ends_with('=');
                self.end_command(std::mem::take(&mut words), std::mem::take(&mut holes))?;
                self.copy();
                match c {
                    ')' if nested => break,
                    '(' if is_array => self.array()?,
                    '(' => self.commands(true)?,
                    '\n' => documents
                        .drain(..)
                        .try_for_each(|end| self.document(&end))?,
                    _ => {}
                }
            } else {
                words.push(self.word()?);
                self.unsure |= nested && words.last().is_some_and(|word| word == "case");
            }
            if words.len() > words_before {
                holes.extend((first_hole..self.filled).map(|hole| (words_before, hole)));
            }
        }
        self.depth -= 1;
        self.end_command(words, holes)
    }

    fn substitution(&mut self) -> Result<()> {
        self.captures += 1;
        self.commands(true)?;
        self.captures -= 1;
        Ok(())
    }

    /// The items of `name=( … )`, which are data unless they give a subscript.
    fn array(&mut self) -> Result<()> {
        let first_hole = self.filled;
        while let Some(c) = self.peek().filter(|c| *c != ')') {
            let hole = self.filled;
            if c == '#' {
                self.comment();
            } else if " \t\n;&|<>(".contains(c) {
                self.copy();
            } else if self.word()?.contains(HOLE) && c == '[' {
                return Err(self.refuse(hole, "in a subscript"));
            }
        }
        self.copy();
        self.simple.push(Simple::assigning(first_hole..self.filled));
        Ok(())
    }

    fn comment(&mut self) {
        while let Some(c) = self.peek().filter(|c| *c != '\n') {
            // The value is left out, since a line end in it would end the comment.
            if c == HOLE {
                (self.at, self.filled) = (self.at + 1, self.filled + 1)
            } else {
                self.copy()
            }
        }
    }

    /// Reads an operator and its target. For a here-document, returns the line that ends it.
    fn redirection(&mut self, words: &mut Vec<String>) -> Result<Option<(String, bool)>> {
        let operators = [
            "<<<", "<<-", "<<", "&>>", "&>", ">>", ">&", "<&", ">|", "<>", "<", ">",
        ];
        let operator = operators
            .into_iter()
            .find(|operator| self.eat(operator))
            .unwrap_or_default();
        while self.eat(" ") || self.eat("\t") {}
        let hole = self.filled;
        let target = self.word()?;
        // Bash expands the word after `>&` a second time.
        if target.contains(HOLE) && matches!(operator, "<<" | "<<-" | ">&" | "<&") {
            return Err(self.refuse(hole, &format!("after {operator}")));
        }
        match operator {
            "<" => self.parts.push(Part::RedirectedFrom(target.clone())),
            ">" | ">>" | ">|" | "&>" | "&>>" | "<>" => {
                self.parts.push(Part::RedirectedTo(target.clone()))
            }
            _ => {}
        }
        words.extend((operator == HERE_STRING).then(|| format!("{HERE_STRING}{target}")));
        Ok(matches!(operator, "<<" | "<<-").then_some((target, operator == "<<-")))
    }

    fn document(&mut self, (end, strip_tabs): &(String, bool)) -> Result<()> {
        while self.peek().is_some() {
            let start = self.out.len();
            while self.peek().is_some_and(|c| c != '\n') {
                self.copy_plain("in a here-document")?;
            }
            let line = &self.out[start..];
            let ended = end
                == if *strip_tabs {
                    line.trim_start_matches('\t')
                } else {
                    line
                };
            self.unsure |= line.ends_with('\\');
            self.copy();
            if ended {
                break;
            }
        }
        Ok(())
    }

    /// Reads one word, and returns it without its quotes.
    fn word(&mut self) -> Result<String> {
        let mut word = String::new();
        let mut quote = "";
        while let Some(c) = self.peek() {
            match (quote, c) {
                (_, HOLE) => self.hole(quote, &mut word)?,
                ("", ' ' | '\t' | '\n' | ';' | '&' | '|' | '<' | '>' | '(' | ')') => break,
                ("", '\'' | '"') | ("'", '\'') | ("\"", '"') => {
                    quote = if !quote.is_empty() {
                        ""
                    } else if c == '"' {
                        "\""
                    } else {
                        "'"
                    };
                    self.copy();
                }
                ("" | "\"", '\\') => {
                    self.copy();
                    word.extend(self.peek().filter(|c| *c != '\n'));
                    self.copy_plain("after a backslash")?;
                }
                ("" | "\"", '`') => {
                    self.copy();
                    self.opaque('`', '`', 1, "in backticks")?;
                    word.push('$');
                }
                ("" | "\"", '$') => {
                    let before = self.filled;
                    self.dollar(quote)?;
                    word.push(if self.filled > before { HOLE } else { '$' });
                }
                _ => {
                    word.push(c);
                    self.copy();
                }
            }
        }
        Ok(word)
    }

    fn dollar(&mut self, quote: &str) -> Result<()> {
        self.copy();
        if self.eat("((") {
            self.opaque('(', ')', 2, "in arithmetic")
        } else if self.eat("(") {
            self.substitution()
        } else if self.eat("[") {
            self.opaque('[', ']', 1, "in arithmetic")
        } else if self.eat("{") {
            self.opaque('{', '}', 1, "inside ${ }")
        } else if quote.is_empty() && self.eat("'") {
            self.opaque('\'', '\'', 1, "inside $' '")
        } else if quote.is_empty() && self.peek() == Some(HOLE) {
            self.copy_plain("after a $")
        } else {
            self.eat("$");
            Ok(())
        }
    }

    /// Copies up to the matching `close`; no placeholder may stand on the way.
    fn opaque(&mut self, open: char, close: char, mut depth: usize, place: &str) -> Result<()> {
        // Only ${ } and $' ' run no command.
        self.simple
            .extend((!matches!(open, '{' | '\'')).then(Simple::unread));
        let mut quote = None;
        while let Some(c) = self.peek().filter(|_| depth > 0) {
            self.copy_plain(place)?;
            match (c, quote) {
                ('\\', None | Some('"')) => self.copy_plain(place)?,
                (_, Some(opened)) => quote = quote.filter(|_| c != opened),
                _ if c == close => depth -= 1,
                _ if c == open => depth += 1,
                ('\'' | '"', None) if open != close => quote = Some(c),
                _ => {}
            }
        }
        Ok(())
    }

    /// Refuses a simple command that would run or evaluate one of its placeholders, whatever the
    /// value.
    fn end_command(&mut self, words: Vec<String>, holes: Vec<(usize, usize)>) -> Result<()> {
        if let Some((word, place)) = misuse(&words) {
            return Err(self.refuse(
                holes
                    .iter()
                    .find(|hole| hole.0 == word)
                    .map_or(0, |hole| hole.1),
                place,
            ));
        }
        let is_piped = self.peek() == Some('|') && self.text.get(self.at + 1) != Some(&'|');
        let is_captured = self.captures > 0;
        self.simple.push(Simple {
            words: words.clone(),
            holes,
            is_piped,
            is_captured,
        });
        self.parts
            .extend((!words.is_empty()).then_some(Part::Command(words)));
        Ok(())
    }
}
