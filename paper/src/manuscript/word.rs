//! A draft in Word. Text that is marked as deleted is no part of it.

use std::io::{Cursor, Read};

use estimates::{Grid, Row};
use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};
use system::{Result, invalid};

use super::{Block, MAX_BYTES, Manuscript, Paragraph};

fn value(tag: &BytesStart, name: &str) -> String {
    let attribute = tag.try_get_attribute(name).ok().flatten();
    attribute
        .map(|attribute| attribute.value.into_owned())
        .unwrap_or_default()
}

#[derive(Default)]
struct Body {
    text: String,
    is_heading: bool,
    is_in_text: bool,
    is_raised: bool,
    paragraphs: usize,
    tables: usize,
    /// How many tables it is inside. Those within the first are only its cells' text.
    depth: usize,
    grid: Grid,
    span: usize,
    /// A table that waits for the paragraph after it, which may be its notes.
    closed: Option<Grid>,
}

impl Body {
    fn start(&mut self, tag: &BytesStart) {
        match tag.name().as_ref() {
            "w:t" | "m:t" => self.is_in_text = true,
            "w:r" => self.is_raised = false,
            "w:vertAlign" => self.is_raised = value(tag, "w:val") == "superscript",
            "w:br" | "w:tab" => self.text.push(' '),
            "w:noBreakHyphen" => self.text.push('-'),
            "w:sym" if value(tag, "w:char").ends_with("2D") => self.text.push('-'),
            "w:pStyle" => {
                self.is_heading = value(tag, "w:val").to_lowercase().starts_with("heading")
            }
            "w:tbl" => self.depth += 1,
            _ if self.depth != 1 => {}
            "w:tr" => self.grid.rows.push(Row::default()),
            "w:tc" => self.span = 1,
            "w:gridSpan" => self.span = value(tag, "w:val").parse().unwrap_or(1),
            "w:top" if let Some(row) = self.grid.rows.last_mut() => {
                row.has_rule_above |= value(tag, "w:val") == "single"
            }
            _ => {}
        }
    }

    fn add(&mut self, words: &str) {
        if self.is_in_text {
            self.text
                .extend((self.is_raised && !words.starts_with('*')).then_some('^'));
            self.text.push_str(words);
        }
    }

    fn flush_table(&mut self, name: &str, draft: &mut Manuscript) {
        if let Some(grid) = self.closed.take() {
            self.tables += 1;
            draft.add_table(grid, None, |row| {
                format!("{name}, table {}, row {row}", self.tables)
            });
        }
    }

    fn end(&mut self, tag: &str, name: &str, draft: &mut Manuscript) {
        match (tag, self.depth) {
            ("w:t" | "m:t", _) => self.is_in_text = false,
            ("w:p", 0) if self.text.trim().is_empty() => {}
            ("w:p", 0) => {
                let text = std::mem::take(&mut self.text);
                if let Some(grid) = self
                    .closed
                    .as_mut()
                    .filter(|_| super::number_in(&text).is_none())
                {
                    grid.notes.clone_from(&text);
                }
                self.flush_table(name, draft);
                // The paragraph shows those notes, and has its own numbers checked.
                if let Some(Block::Table(table)) = draft.blocks.last_mut() {
                    table.shows_notes = false;
                }
                self.paragraphs += 1;
                let mut paragraph = Paragraph {
                    is_heading: std::mem::take(&mut self.is_heading),
                    ..Paragraph::default()
                };
                paragraph.push(&text, || format!("{name}, paragraph {}", self.paragraphs));
                draft.add_paragraph(paragraph);
            }
            ("w:p", _) => self.text.push(' '),
            ("w:tc", 1) => {
                let line = self.grid.rows.len() as u64;
                let text = std::mem::take(&mut self.text);
                self.grid
                    .rows
                    .last_mut()
                    .into_iter()
                    .for_each(|row| row.push(&text, line, self.span));
            }
            ("w:tbl", 1) => {
                self.flush_table(name, draft);
                self.closed = Some(std::mem::take(&mut self.grid));
                self.depth = 0;
            }
            ("w:tbl", _) => self.depth = self.depth.saturating_sub(1),
            _ => {}
        }
    }
}

fn read_part(xml: &str, name: &str, draft: &mut Manuscript) -> quick_xml::Result<()> {
    let mut reader = Reader::from_str(xml);
    reader.config_mut().expand_empty_elements = true;
    let mut body = Body::default();
    loop {
        match reader.read_event()? {
            Event::Start(tag)
                if matches!(tag.name().as_ref(), "w:del" | "w:moveFrom" | "mc:Fallback") =>
            {
                reader.read_to_end(tag.name())?;
            }
            Event::Start(tag) => body.start(&tag),
            Event::End(tag) => body.end(tag.name().as_ref(), name, draft),
            Event::Text(words) => body.add(&words),
            Event::GeneralRef(entity) => body
                .add(&quick_xml::escape::unescape(&format!("&{};", &*entity)).unwrap_or_default()),
            Event::Eof => break,
            _ => {}
        }
    }
    body.flush_table(name, draft);
    Ok(())
}

pub(super) fn read(bytes: &[u8], name: &str, draft: &mut Manuscript) -> Result<()> {
    let spoilt = |error: &dyn std::fmt::Display| {
        invalid!("{name} is no Word file that can be read: {error}")
    };
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).map_err(|error| spoilt(&error))?;
    for (part, place) in [
        ("document", ""),
        ("footnotes", ", footnotes"),
        ("endnotes", ", endnotes"),
    ] {
        let mut xml = String::new();
        match archive.by_name(&format!("word/{part}.xml")) {
            Ok(file) => file
                .take(MAX_BYTES)
                .read_to_string(&mut xml)
                .map_err(|error| spoilt(&error))?,
            Err(error) if part == "document" => return Err(spoilt(&error)),
            Err(_) => continue,
        };
        read_part(&xml, &format!("{name}{place}"), draft).map_err(|error| spoilt(&error))?;
    }
    Ok(())
}
