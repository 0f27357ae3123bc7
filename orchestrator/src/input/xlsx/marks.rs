//! What a sheet's XML says beyond its values: hidden rows, and which cells are formulas.

use std::collections::{HashMap, HashSet};
use std::io::{BufReader, Cursor};

use quick_xml::events::{BytesStart, Event};

pub(super) type Archive<'a> = zip::ZipArchive<Cursor<&'a [u8]>>;
type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Rows and columns count from 0.
#[derive(Default)]
pub(super) struct Marks {
    pub hidden_rows: HashSet<u32>,
    pub formulas: HashSet<(u32, u32)>,
    /// The program that wrote it left the formulas for Excel to work out, and stored 0 for each.
    pub is_uncalculated: bool,
    pub filled_rows: usize,
}

fn attribute(element: &BytesStart, name: &str) -> Option<String> {
    let found = element
        .attributes()
        .flatten()
        .find(|attribute| attribute.key.local_name().as_ref() == name)?;
    found
        .normalized_value(quick_xml::XmlVersion::default())
        .ok()
        .map(Into::into)
}

fn is_set(element: &BytesStart, name: &str) -> bool {
    attribute(element, name).is_some_and(|value| value == "1" || value == "true")
}

/// Visits each element of the part whose name ends so.
fn elements(
    archive: &mut Archive,
    end: &str,
    mut visit: impl FnMut(&str, &BytesStart),
) -> Result<()> {
    let end = end.trim_start_matches(['/', '.']).to_lowercase();
    let is_it = |at: &usize| {
        archive
            .name_for_index(*at)
            .and_then(|name| name.ok())
            .is_some_and(|name| name.replace('\\', "/").to_lowercase().ends_with(&end))
    };
    let part = (0..archive.len())
        .find(is_it)
        .ok_or_else(|| format!("it has no {end}"))?;
    let mut reader = quick_xml::Reader::from_reader(BufReader::new(archive.by_index(part)?));
    let mut buffer = Vec::new();
    loop {
        match reader.read_event_into(&mut buffer)? {
            Event::Start(element) | Event::Empty(element) => {
                visit(element.local_name().as_ref(), &element)
            }
            Event::Eof => return Ok(()),
            _ => {}
        }
        buffer.clear();
    }
}

impl Marks {
    pub fn read(archive: &mut Archive, sheet: &str) -> Result<Self> {
        let mut marks = Self::default();
        let mut id = None;
        let mut parts = HashMap::new();
        elements(archive, "workbook.xml", |tag, element| match tag {
            "calcPr" => marks.is_uncalculated = is_set(element, "fullCalcOnLoad"),
            "sheet" if attribute(element, "name").is_some_and(|name| name == sheet) => {
                id = attribute(element, "id")
            }
            _ => {}
        })?;
        elements(archive, "workbook.xml.rels", |_, link| {
            parts.insert(attribute(link, "Id"), attribute(link, "Target"));
        })?;
        let part = parts.remove(&id).flatten().ok_or("its sheet has no part")?;
        // Both count from 1 here, and a writer may leave either out.
        let mut row = 0u32;
        let mut column = 0u32;
        let mut last_filled = 0;
        elements(archive, &part, |tag, element| match tag {
            "row" => {
                (row, column) = (
                    attribute(element, "r")
                        .and_then(|r| r.parse().ok())
                        .unwrap_or(row.saturating_add(1)),
                    0,
                );
                marks
                    .hidden_rows
                    .extend(is_set(element, "hidden").then_some(row.saturating_sub(1)));
            }
            "c" => {
                column = attribute(element, "r")
                    .map_or(column.saturating_add(1), |name| column_of(&name))
            }
            "f" => drop(
                marks
                    .formulas
                    .insert((row.saturating_sub(1), column.saturating_sub(1))),
            ),
            "v" | "is" if last_filled != row => {
                (marks.filled_rows, last_filled) = (marks.filled_rows + 1, row)
            }
            _ => {}
        })?;
        Ok(marks)
    }
}

/// 28 for `AB7`.
fn column_of(cell: &str) -> u32 {
    cell.bytes()
        .take(3)
        .take_while(u8::is_ascii_alphabetic)
        .fold(0, |column, letter| {
            column * 26 + u32::from(letter.to_ascii_uppercase() - b'A') + 1
        })
}
