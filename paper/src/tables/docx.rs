//! A Word document with a three-line table: a rule above, one under the header, and one below.

use std::io::{Cursor, Write};
use std::ops::Range;

use maud::{Markup, html};
use system::{Result, invalid};
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use super::fit;
use super::fit::Part;
use super::layout::{Cell, Kind, Layout};

const PROLOGUE: &str = r#"<?xml version="1.0" encoding="UTF-8" standalone="yes"?>"#;
const CONTENT_TYPES: &str = r#"<Types xmlns="http://schemas.openxmlformats.org/package/2006/content-types"><Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/><Default Extension="xml" ContentType="application/xml"/><Override PartName="/word/document.xml" ContentType="application/vnd.openxmlformats-officedocument.wordprocessingml.document.main+xml"/></Types>"#;
const RELATIONSHIPS: &str = r#"<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships"><Relationship Id="rId1" Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/officeDocument" Target="word/document.xml"/></Relationships>"#;
/// A4 and its margin, in twentieths of a point, as are all lengths here.
const PAPER: (i64, i64) = (11906, 16838);
const MARGIN: i64 = 1134;
/// The sizes of type between which a table is fitted.
const LARGEST: f64 = 200.0;
const SMALLEST: f64 = 170.0;
/// Word refuses a table with more than 63 columns, which no part of this many ems can have.
const WIDEST: f64 = 74.0;
/// A table no longer than this is kept on one page.
const SHORT_ROWS: usize = 40;

fn run(words: &str, size: f64, emphasis: Markup, is_raised: bool) -> Markup {
    html! {
        w:r {
            w:rPr {
                w:rFonts w:ascii="Times New Roman" w:hAnsi="Times New Roman" w:eastAsia="宋体" {}
                (emphasis)
                w:sz w:val=((size / 10.0) as u32) {}
                @if is_raised { w:vertAlign w:val="superscript" {} }
            }
            w:t xml:space="preserve" { (words) }
        }
    }
}

fn rule(eighths: u8, is_above: bool) -> Markup {
    html! {
        @if is_above { w:top w:val="single" w:sz=(eighths) w:space="0" w:color="000000" {} }
        @else { w:bottom w:val="single" w:sz=(eighths) w:space="0" w:color="000000" {} }
    }
}

struct Table<'a> {
    part: &'a Part,
    size: f64,
    widths: Vec<i64>,
}

impl<'a> Table<'a> {
    fn new(part: &'a Part, line: f64) -> Self {
        let size = ((line / part.width()).min(LARGEST) / 10.0).floor().max(1.0) * 10.0;
        // Spare room goes to the columns, up to a point: a narrow table that fills the line is hard
        // to read across.
        let em = (line / part.width()).min(size * 1.25);
        Self {
            part,
            size,
            widths: part
                .widths
                .iter()
                .map(|width| ((width + 2.0 * part.padding) * em) as i64)
                .collect(),
        }
    }

    fn cell(&self, down: usize, span: &Range<usize>, cell: &Cell) -> Markup {
        let layout = &self.part.layout;
        let row = &layout.rows[down];
        let is_group = row.kind == Kind::Group && !cell.words.is_empty();
        let starts_body = down == layout.header_and_body().0.len();
        let is_kept = layout.rows.len() <= SHORT_ROWS
            || row.kind == Kind::Panel
            || layout.has_room_below(down);
        // Moving the paragraph by half of what hangs out leaves the digits in the middle.
        let (left, right) = fit::overhang(cell);
        let shift = ((right * 0.76 - left * 0.72) * self.size / 2.0) as i64;
        let emphasis = html! { @if row.kind == Kind::Panel { w:i {} } };
        html! {
            w:tc {
                w:tcPr {
                    w:tcW w:w=(self.widths[span.clone()].iter().sum::<i64>()) w:type="dxa" {}
                    @if span.len() > 1 { w:gridSpan w:val=(span.len()) {} }
                    @if span.start == 0 && layout.has_room_below(down) { w:vMerge w:val="restart" {} }
                    @if span.start == 0 && down > 0 && layout.has_room_below(down - 1) { w:vMerge {} }
                    @if starts_body || row.has_rule_above { w:tcBorders { (rule(if starts_body { 6 } else { 4 }, true)) } }
                    @if is_group { w:vAlign w:val="bottom" {} }
                }
                w:p {
                    w:pPr {
                        @if is_kept { w:keepNext {} }
                        // The paragraph's rule, unlike the cell's, leaves a gap between two groups.
                        @if is_group { w:pBdr { (rule(4, false)) } }
                        w:spacing w:before=(if row.kind == Kind::Below { 0 } else { 30 }) w:after="20" {}
                        @if is_group { w:ind w:left="60" w:right="60" {} }
                        @else if shift != 0 { w:ind w:left=(shift) w:right=(-shift) {} }
                        w:jc w:val=(if span.start < layout.label_columns { "left" } else { "center" }) {}
                        // Or else an empty cell is as high as the document's own type.
                        w:rPr { w:sz w:val=((self.size / 10.0) as u32) {} }
                    }
                    @if !cell.words.is_empty() { (run(&cell.typeset(), self.size, emphasis, false)) }
                    @if !cell.stars.is_empty() { (run(&cell.stars, self.size, html! {}, true)) }
                }
            }
        }
    }

    fn width(&self) -> i64 {
        self.widths.iter().sum()
    }

    fn markup(&self) -> Markup {
        html! {
            w:tbl {
                w:tblPr {
                    w:tblW w:w=(self.width()) w:type="dxa" {}
                    w:jc w:val="center" {}
                    w:tblBorders { (rule(12, true)) (rule(12, false)) }
                    w:tblLayout w:type="fixed" {}
                    w:tblCellMar { w:left w:w="10" w:type="dxa" {} w:right w:w="10" w:type="dxa" {} }
                }
                w:tblGrid { @for width in &self.widths { w:gridCol w:w=(width) {} } }
                @for (down, row) in self.part.layout.rows.iter().enumerate() {
                    w:tr {
                        w:trPr { w:cantSplit {} @if row.is_header() { w:tblHeader {} } }
                        @for (span, cell) in row.spans() { (self.cell(down, &span, cell)) }
                    }
                }
            }
        }
    }
}

fn document(layout: &Layout) -> Markup {
    let upright_line = (PAPER.0 - 2 * MARGIN) as f64;
    let parts = fit::parts(layout, upright_line / LARGEST, WIDEST);
    let is_sideways = parts
        .iter()
        .any(|part| part.width() * SMALLEST > upright_line);
    let (width, height) = if is_sideways {
        (PAPER.1, PAPER.0)
    } else {
        PAPER
    };
    let line = width - 2 * MARGIN;
    let tables: Vec<Table> = parts
        .iter()
        .map(|part| Table::new(part, line as f64))
        .collect();
    let indent = (line - tables.last().map_or(line, Table::width).max(line * 3 / 5)) / 2;
    let caption = layout.caption.as_ref().map_or("", |caption| &caption.plain);
    html! {
        w:document xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main" {
            w:body {
                @for (nth, table) in tables.iter().enumerate() {
                    @if nth > 0 || !caption.is_empty() {
                        @let words = format!("{caption} {}", if nth > 0 { layout.continued } else { "" });
                        w:p {
                            w:pPr {
                                w:keepNext {}
                                w:spacing w:before=(if nth > 0 { 360 } else { 0 }) w:after="100" {}
                                w:jc w:val="center" {}
                            }
                            (run(words.trim(), LARGEST + 10.0, html! { w:b {} }, false))
                        }
                    }
                    (table.markup())
                }
                @for note in &layout.notes {
                    w:p {
                        w:pPr { w:spacing w:before="50" w:after="0" {} w:ind w:left=(indent) w:right=(indent) {} }
                        (run(&note.plain, SMALLEST, html! {}, false))
                    }
                }
                // A document cannot end in a table.
                @if layout.notes.is_empty() { w:p {} }
                w:sectPr {
                    w:pgSz w:w=(width) w:h=(height) w:orient=[is_sideways.then_some("landscape")] {}
                    w:pgMar w:top=(MARGIN) w:right=(MARGIN) w:bottom=(MARGIN) w:left=(MARGIN) w:header="720"
                        w:footer="720" w:gutter="0" {}
                }
            }
        }
    }
}

pub(super) fn write(layout: &Layout) -> Result<Vec<u8>> {
    let build = || -> zip::result::ZipResult<Vec<u8>> {
        let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
        for (name, content) in [
            ("[Content_Types].xml", CONTENT_TYPES),
            ("_rels/.rels", RELATIONSHIPS),
            ("word/document.xml", &document(layout).0),
        ] {
            archive.start_file(name, SimpleFileOptions::default())?;
            write!(archive, "{PROLOGUE}{content}")?;
        }
        Ok(archive.finish()?.into_inner())
    };
    build().map_err(|error| invalid!("cannot make the document: {error}"))
}
