//! The tables in RTF, which esttab writes for Word, and outreg2 under the name `.doc`.

use crate::table::grid::{Grid, Row, one_line};

/// Groups that hold no text of the page.
const HIDDEN: &[&str] = &[
    "fonttbl",
    "colortbl",
    "stylesheet",
    "info",
    "footer",
    "header",
    "pict",
    "*",
];

#[derive(Default)]
struct Reader {
    grids: Vec<Grid>,
    text: String,
    row: Row,
    line: u64,
    /// The right edge of each cell of this row.
    edges: Vec<i32>,
    /// Each row of the open table, with its edges.
    rows: Vec<(Row, Vec<i32>)>,
    /// The last paragraph before the open table.
    caption: String,
    is_in_row: bool,
    has_rule: bool,
    /// The code page that the file declares for its `\'hh` bytes.
    code_page: Option<u16>,
    /// Such bytes that have yet to become text, since a character may take several.
    bytes: Vec<u8>,
    /// How many characters follow each `\u`, for readers that do not know it.
    stand_ins: Option<i32>,
    to_skip: i32,
}

impl Reader {
    fn is_stand_in(&mut self) -> bool {
        self.to_skip = (self.to_skip - 1).max(-1);
        self.to_skip >= 0
    }

    fn decode_bytes(&mut self) {
        if self.bytes.is_empty() {
            return;
        }
        let encoding = self
            .code_page
            .and_then(codepage::to_encoding)
            .unwrap_or(encoding_rs::WINDOWS_1252);
        self.text += &encoding.decode_without_bom_handling(&self.bytes).0;
        self.bytes.clear();
    }

    fn close_table(&mut self) {
        let all = self
            .rows
            .iter()
            .map(|(_, edges)| edges)
            .max_by_key(|edges| edges.len());
        let Some(all) = all.cloned() else { return };
        let spanned = |(row, edges): (Row, Vec<i32>)| {
            let mut wide = Row {
                cells: Vec::new(),
                ..row
            };
            for (at, cell) in row.cells.iter().enumerate() {
                let edge = edges.get(at).filter(|_| edges.len() < all.len());
                let end = edge.map_or(0, |edge| all.partition_point(|other| other <= edge));
                wide.push(&cell.text, cell.line, end.saturating_sub(wide.cells.len()));
            }
            wide
        };
        let rows = self.rows.drain(..).map(spanned).collect();
        self.grids.push(Grid {
            rows,
            caption: std::mem::take(&mut self.caption),
            ..Grid::default()
        });
    }

    fn end_paragraph(&mut self) {
        let words = one_line(&std::mem::take(&mut self.text));
        if words.is_empty() {
            return;
        }
        self.close_table();
        if let Some(last) = self.grids.last_mut() {
            last.notes += &format!("{words}\n");
        }
        self.caption = words;
    }

    fn control(&mut self, word: &str, number: Option<i32>) {
        if word == "'" {
            if !self.is_stand_in() {
                self.bytes.extend(number.map(|byte| byte as u8));
            }
            return;
        }
        self.decode_bytes();
        self.to_skip = if word == "u" {
            self.stand_ins.unwrap_or(1)
        } else {
            0
        };
        match word {
            "ansicpg" => self.code_page = number.map(|page| page as u16),
            "uc" => self.stand_ins = number,
            "trowd" => {
                self.edges.clear();
                self.is_in_row = true;
            }
            "intbl" => self.is_in_row = true,
            "cellx" => self.edges.extend(number),
            "clbrdrt" => self.row.has_rule_above = true,
            "clbrdrb" => self.has_rule = true,
            "cell" => self.row.push(&std::mem::take(&mut self.text), self.line, 1),
            "row" => {
                let next = Row {
                    cells: Vec::new(),
                    has_rule_above: std::mem::take(&mut self.has_rule),
                };
                self.rows
                    .push((std::mem::replace(&mut self.row, next), self.edges.clone()));
                self.is_in_row = false;
            }
            "par" if !self.is_in_row => self.end_paragraph(),
            "par" | "line" | "tab" | "~" => self.text.push(' '),
            "super" => self.text.push('^'),
            "endash" | "emdash" | "_" => self.text.push('-'),
            "\\" | "{" | "}" => self.text.push_str(word),
            // The number is a signed 16-bit one.
            "u" => self
                .text
                .extend(number.and_then(|code| char::from_u32(u32::from(code as u16)))),
            _ => {}
        }
    }
}

/// The control word after a backslash, its number, and the rest.
fn control(text: &str) -> (&str, Option<i32>, &str) {
    let letters = text.bytes().take_while(u8::is_ascii_alphabetic).count();
    if letters == 0 {
        let (symbol, rest) = text.split_at(text.chars().next().map_or(0, char::len_utf8));
        return match rest.split_at_checked(2).filter(|_| symbol == "'") {
            Some((byte, rest)) => (symbol, i32::from_str_radix(byte, 16).ok(), rest),
            None => (symbol, None, rest),
        };
    }
    let (word, rest) = text.split_at(letters);
    let sign = usize::from(rest.starts_with('-'));
    let digits = rest[sign..].bytes().take_while(u8::is_ascii_digit).count();
    let (number, rest) = rest.split_at(if digits > 0 { sign + digits } else { 0 });
    let rest = rest.strip_prefix(' ').unwrap_or(rest);
    (word, number.parse().ok(), rest)
}

pub(super) fn grids(text: &str) -> Vec<Grid> {
    let mut reader = Reader {
        line: 1,
        ..Reader::default()
    };
    let mut depth = 0usize;
    let mut hidden_from = None;
    let mut rest = text;
    while let Some(c) = rest.chars().next() {
        rest = &rest[c.len_utf8()..];
        match c {
            '\n' => reader.line += 1,
            '\r' => {}
            '{' => depth += 1,
            '}' => {
                hidden_from.take_if(|from| *from >= depth);
                depth = depth.saturating_sub(1);
            }
            '\\' => {
                let (word, number, after) = control(rest);
                if HIDDEN.contains(&word) {
                    hidden_from.get_or_insert(depth);
                } else if hidden_from.is_none() {
                    reader.control(word, number);
                }
                rest = after;
            }
            _ if hidden_from.is_some() || reader.is_stand_in() => {}
            _ => {
                reader.decode_bytes();
                if c == '*' && reader.text.ends_with('^') {
                    reader.text.pop();
                }
                reader.text.push(c);
            }
        }
    }
    reader.decode_bytes();
    reader.end_paragraph();
    reader.close_table();
    reader.grids
}
