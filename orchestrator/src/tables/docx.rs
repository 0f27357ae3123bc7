//! A Word document with one three-line table: a rule above, one under the header, and one below.

use std::io::{Cursor, Write};

use task_core::{Result, invalid};
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use super::markup::xml;
use super::{Cell, Layout};

const PROLOGUE: &str = r#"<?xml version="1.0" encoding="UTF-8" standalone="yes"?>"#;
const CONTENT_TYPES: &str = r#"<Types xmlns="http://schemas.openxmlformats.org/package/2006/content-types"><Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/><Default Extension="xml" ContentType="application/xml"/><Override PartName="/word/document.xml" ContentType="application/vnd.openxmlformats-officedocument.wordprocessingml.document.main+xml"/></Types>"#;
const RELATIONSHIPS: &str = r#"<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships"><Relationship Id="rId1" Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/officeDocument" Target="word/document.xml"/></Relationships>"#;
const PAGE: &str = r#"<w:sectPr><w:pgSz w:w="11906" w:h="16838"/><w:pgMar w:top="1440" w:right="1134" w:bottom="1440" w:left="1134" w:header="720" w:footer="720" w:gutter="0"/></w:sectPr>"#;
/// Between the page's margins, in twentieths of a point.
const TEXT_WIDTH: usize = 9638;
/// Word refuses a table with more.
const MAX_COLUMNS: usize = 63;

fn run(words: &str, is_raised: bool) -> String {
    let font = r#"<w:rFonts w:ascii="Times New Roman" w:hAnsi="Times New Roman" w:eastAsia="宋体"/><w:sz w:val="19"/>"#;
    let raised = if is_raised { r#"<w:vertAlign w:val="superscript"/>"# } else { "" };
    format!(r#"<w:r><w:rPr>{font}{raised}</w:rPr><w:t xml:space="preserve">{}</w:t></w:r>"#, xml(words))
}

fn rule(side: &str, eighths: u8) -> String {
    format!(r#"<w:{side} w:val="single" w:sz="{eighths}" w:space="0" w:color="000000"/>"#)
}

fn document(layout: &Layout) -> String {
    let columns = layout.rows[0].len();
    let width = (TEXT_WIDTH / columns).min(2400);
    let row = |(down, row): (usize, &Vec<Cell>)| {
        let under = if down + 1 == layout.header_rows {
            format!("<w:tcBorders>{}</w:tcBorders>", rule("bottom", 6))
        } else {
            String::new()
        };
        let cell = |(across, cell): (usize, &Cell)| {
            let runs = if cell.stars.is_empty() {
                run(&cell.plain(), false)
            } else {
                run(&cell.text, false) + &run(&cell.stars, true)
            };
            let side = if across == 0 { "left" } else { "center" };
            let style = format!(r#"<w:pPr><w:spacing w:before="30" w:after="30"/><w:jc w:val="{side}"/></w:pPr>"#);
            format!(
                r#"<w:tc><w:tcPr><w:tcW w:w="{width}" w:type="dxa"/>{under}</w:tcPr><w:p>{style}{runs}</w:p></w:tc>"#
            )
        };
        let repeats = if down < layout.header_rows { "<w:trPr><w:tblHeader/></w:trPr>" } else { "" };
        format!("<w:tr>{repeats}{}</w:tr>", row.iter().enumerate().map(cell).collect::<String>())
    };
    let borders = format!("<w:tblBorders>{}{}</w:tblBorders>", rule("top", 12), rule("bottom", 12));
    let grid = format!(r#"<w:gridCol w:w="{width}"/>"#).repeat(columns);
    let (rows, note) = (
        layout.rows.iter().enumerate().map(row).collect::<String>(),
        run(layout.note.as_deref().unwrap_or_default(), false),
    );
    format!(
        r#"<w:document xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"><w:body><w:tbl><w:tblPr><w:tblW w:w="{}" w:type="dxa"/>{borders}</w:tblPr><w:tblGrid>{grid}</w:tblGrid>{rows}</w:tbl><w:p>{note}</w:p>{PAGE}</w:body></w:document>"#,
        width * columns
    )
}

pub fn write(layout: &Layout) -> Result<Vec<u8>> {
    if layout.rows[0].len() > MAX_COLUMNS {
        return Err(invalid!("Word allows a table {MAX_COLUMNS} columns; try --transpose"));
    }
    let build = || -> zip::result::ZipResult<Vec<u8>> {
        let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
        for (name, content) in [
            ("[Content_Types].xml", CONTENT_TYPES),
            ("_rels/.rels", RELATIONSHIPS),
            ("word/document.xml", &document(layout)),
        ] {
            archive.start_file(name, SimpleFileOptions::default())?;
            write!(archive, "{PROLOGUE}{content}")?;
        }
        Ok(archive.finish()?.into_inner())
    };
    build().map_err(|error| invalid!("cannot make the document: {error}"))
}
