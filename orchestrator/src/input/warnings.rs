//! What a list's reader did that the user may not have meant: each kind is said once, with its
//! places.

use indexmap::IndexMap;
use system::{note, text};

const SHOWN: usize = 5;

#[derive(Default)]
pub(super) struct Warnings(IndexMap<String, Places>);

#[derive(Default)]
struct Places {
    rows: Vec<u64>,
    count: usize,
}

impl Warnings {
    /// `text` reads on from "row 4: ".
    pub fn add(&mut self, row: u64, text: &str) {
        let Places { rows, count } = self.0.entry(text.to_owned()).or_default();
        if rows.last() != Some(&row) {
            *count += 1;
            rows.extend((rows.len() < SHOWN).then_some(row));
        }
    }

    pub fn print(&self, file: &str) {
        for (text, Places { rows, count }) in &self.0 {
            let rows = match (text::join(rows, ", "), *count) {
                (row, 1) => format!("row {row}: "),
                (rows, ..=SHOWN) => format!("rows {rows}: "),
                (rows, count) => format!("rows {rows} and {} more: ", count - SHOWN),
            };
            note!("warning: {file}: {rows}{text}");
        }
    }
}
