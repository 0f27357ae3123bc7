//! HTML's tables, and the XML that outreg2 writes for Excel.

use html5gum::{DefaultEmitter, StartTag, Token, Tokenizer};

use crate::table::grid::{Grid, LineIndex, Row, one_line};

fn attribute(tag: &StartTag<usize>, name: &str) -> Option<String> {
    let value = tag.attributes.get(name.as_bytes())?;
    Some(String::from_utf8_lossy(value).into_owned())
}

fn count(tag: &StartTag<usize>, name: &str) -> Option<usize> {
    attribute(tag, name)?.trim().parse().ok()
}

#[derive(Default)]
struct Table {
    grid: Grid,
    /// The text, line and width of the cell that is open.
    cell: Option<(String, u64, usize)>,
    /// The columns that a cell from above reaches into, with the row at which it ends.
    tall: Vec<(usize, usize)>,
    has_rule: bool,
    is_in_caption: bool,
}

impl Table {
    fn close_cell(&mut self) {
        if let Some(((text, line, span), row)) = self.cell.take().zip(self.grid.rows.last_mut()) {
            row.push(&text, line, span);
        }
    }

    fn open_cell(&mut self, tag: &StartTag<usize>, line: u64) {
        self.close_cell();
        let height = self.grid.rows.len();
        let Some(row) = self.grid.rows.last_mut() else {
            return;
        };
        let index = count(tag, "ss:index").unwrap_or(0).min(200);
        while row.cells.len() + 1 < index
            || self
                .tall
                .iter()
                .any(|(at, end)| *at == row.cells.len() && height < *end)
        {
            row.push("", line, 1);
        }
        let merged = count(tag, "ss:mergeacross").map(|more| more.saturating_add(1));
        let span = count(tag, "colspan").or(merged).unwrap_or(1).min(200);
        if let Some(rows) = count(tag, "rowspan").filter(|rows| *rows > 1) {
            let columns = row.cells.len()..row.cells.len() + span;
            self.tall
                .extend(columns.map(|at| (at, height.saturating_add(rows))));
        }
        if row.cells.is_empty()
            && let Some(style) = attribute(tag, "style")
        {
            row.has_rule_above |= style.contains("border-top");
            self.has_rule |= style.contains("border-bottom");
        }
        self.cell = Some((String::new(), line, span));
    }

    fn start(&mut self, tag: &StartTag<usize>, line: u64) {
        match &tag.name[..] {
            b"tr" | b"row" => {
                self.close_cell();
                let has_rule_above = std::mem::take(&mut self.has_rule);
                self.grid.rows.push(Row {
                    cells: Vec::new(),
                    has_rule_above,
                });
            }
            b"td" | b"th" | b"cell" => self.open_cell(tag, line),
            b"tbody" => self.has_rule = true,
            b"caption" => self.is_in_caption = true,
            b"br" | b"p" => self.add(" "),
            // A raised digit must not join the number before it.
            b"sup" => self.add("^"),
            _ => {}
        }
    }

    fn add(&mut self, text: &str) {
        match &mut self.cell {
            _ if self.is_in_caption => self.grid.caption.push_str(text),
            Some((cell, ..)) => {
                if text.starts_with('*') && cell.ends_with('^') {
                    cell.pop();
                }
                cell.push_str(text);
            }
            None => {}
        }
    }
}

pub(super) fn grids(text: &str) -> Vec<Grid> {
    let start = ["<table", "<Table", "<TABLE"]
        .iter()
        .filter_map(|tag| text.find(tag))
        .min();
    let Some(start) = start else {
        return Vec::new();
    };
    let lines = LineIndex::of(text);
    let mut grids = Vec::new();
    let mut open: Vec<Table> = Vec::new();
    let emitter = DefaultEmitter::<usize>::new_with_span();
    for token in Tokenizer::new_with_emitter(&text[start..], emitter).flatten() {
        match (token, open.last_mut()) {
            (Token::StartTag(tag), _) if &tag.name[..] == b"table" => open.push(Table::default()),
            (Token::StartTag(tag), Some(table)) => {
                table.start(&tag, lines.line(start + tag.span.start))
            }
            (Token::String(words), Some(table)) => table.add(&String::from_utf8_lossy(&words)),
            (Token::EndTag(tag), Some(table)) => match &tag.name[..] {
                b"td" | b"th" | b"cell" => table.close_cell(),
                b"caption" => table.is_in_caption = false,
                b"table" => {
                    table.close_cell();
                    table.grid.caption = one_line(&table.grid.caption);
                    grids.extend(open.pop().map(|table| table.grid));
                }
                _ => {}
            },
            _ => {}
        }
    }
    grids
}
