//! CSV and TSV: the encoding, the separator, and quotes that do not pair.

use std::borrow::Cow;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, GBK};
use task_core::{Result, invalid, text};

use super::sheet::{self, Line, SAMPLE_ROWS};
use super::{Options, Record};

/// Of two that fit equally, the later wins: with one column, a comma in a command is then no separator.
const SEPARATORS: [u8; 3] = [b';', b',', b'\t'];

pub(super) fn decode<'a>(bytes: &'a [u8], named: Option<&str>) -> Result<Cow<'a, str>> {
    if let Some(name) = named {
        let encoding = Encoding::for_label(name.as_bytes())
            .ok_or_else(|| invalid!("unknown encoding {name:?}; try big5 or windows-1252"))?;
        let (text, _, is_damaged) = encoding.decode(bytes);
        return if is_damaged { Err(invalid!("it is not in {name}; save it as UTF-8")) } else { Ok(text) };
    }
    let text = text::decode(bytes).filter(|text| !text.contains('\0'));
    let is_unicode = str::from_utf8(bytes).is_ok() || Encoding::for_bom(bytes).is_some() || bytes.contains(&0);
    // Western text can pass for rare Chinese characters, but not for common ones, whose two bytes are both high.
    let is_common = || bytes.split(u8::is_ascii).all(|run| run.len() % 2 == 0 && run.iter().all(|byte| *byte >= 0xa1));
    let guess = || {
        let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
        detector.feed(&bytes[..bytes.len().min(1 << 20)], bytes.len() <= 1 << 20);
        detector.guess(None, Utf8Detection::Deny)
    };
    match text {
        Some(text) if is_unicode || is_common() || guess() == GBK => Ok(text),
        _ if is_unicode => Err(invalid!("it is not text; give JSON, JSON Lines, CSV, TSV or xlsx")),
        _ => Err(invalid!(
            "it is not UTF-8, UTF-16 or GBK; save it as UTF-8, or pass --encoding (it looks like {})",
            guess().name()
        )),
    }
}

fn lines(text: &str, separator: u8) -> impl Iterator<Item = Line> {
    let reader =
        csv::ReaderBuilder::new().has_headers(false).flexible(true).delimiter(separator).from_reader(text.as_bytes());
    let (mut number, mut counted) = (1, 0);
    let line = move |record: csv::StringRecord| {
        // The reader's own position is that before any blank lines.
        let from = record.position().map_or(counted, |position| position.byte() as usize);
        let start = text.len() - text[from..].trim_start_matches(['\r', '\n']).len();
        number += text[std::mem::replace(&mut counted, start)..start].matches('\n').count() as u64;
        Line { number, cells: record.iter().map(str::to_owned).collect() }
    };
    reader.into_records().flatten().map(line).filter(|line| line.width() > 0)
}

pub(super) fn read(text: &str, options: &Options) -> Result<Vec<Record>> {
    let text = if text.contains('\n') { Cow::from(text) } else { text.replace('\r', "\n").into() };
    // Excel's own hint, on a line of its own.
    let hinted = text.lines().next().and_then(|line| match line.trim_matches('"').strip_prefix("sep=")?.as_bytes() {
        [separator] => Some(*separator),
        _ => None,
    });
    let fit = |separator: &u8| {
        sheet::find_header(&lines(&text, *separator).take(SAMPLE_ROWS).collect::<Vec<_>>(), options)
            .map(|found| found.1)
    };
    let separator = hinted.or(SEPARATORS.into_iter().max_by_key(fit)).unwrap_or(b',');
    let lines: Vec<Line> = lines(&text, separator).skip(usize::from(hinted.is_some())).collect();
    let Some((at, (_, width))) = sheet::find_header(&lines, options) else { return Ok(Vec::new()) };
    check_quotes(&text, separator, lines[at].number)?;
    if let Some(note) = lines[at..].iter().find(|line| line.cells.len() == 1 && width > 1) {
        return Err(invalid!(
            "row {} has one cell, but the header has {width}; delete it if it is a note, or add the separators",
            note.number
        ));
    }
    sheet::records(lines, options)
}

/// The reader forgives a stray quote by dropping it, or by swallowing the rows after it. Neither may pass unseen.
fn check_quotes(text: &str, separator: u8, header: u64) -> Result<()> {
    let (mut bytes, mut line, mut opened, mut at_start) = (text.bytes().peekable(), 1, None, true);
    while let Some(byte) = bytes.next() {
        let ends_cell = |byte: &u8| matches!(*byte, b'\r' | b'\n') || *byte == separator;
        match (byte, opened) {
            (b'"', None) if at_start => opened = Some(line),
            (b'"', Some(_)) if bytes.next_if_eq(&b'"').is_some() => {}
            (b'"', Some(_)) if line < header || bytes.peek().is_none_or(ends_cell) => opened = None,
            (b'"', Some(_)) => break,
            _ => {}
        }
        (line, at_start) = (line + u64::from(byte == b'\n'), ends_cell(&byte));
    }
    opened.map_or(Ok(()), |row| Err(invalid!("row {row}: a cell opens a quote that does not close at its end; quote the whole cell, and double the quotes inside")))
}
