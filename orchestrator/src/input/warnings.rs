//! What a list's reader did that the user may not have meant: each kind is said once, with its
//! places.

use system::{note, text};

const SHOWN: usize = 5;

#[derive(Default)]
pub(super) struct Warnings(Vec<Warning>);

struct Warning {
    text: String,
    rows: Vec<u64>,
    count: usize,
}

impl Warnings {
    /// `text` reads on from "row 4: ".
    pub fn add(&mut self, row: Option<u64>, text: &str) {
        let at = self
            .0
            .iter()
            .position(|known| known.text == text)
            .unwrap_or_else(|| {
                self.0.push(Warning {
                    text: text.to_owned(),
                    rows: Vec::new(),
                    count: 0,
                });
                self.0.len() - 1
            });
        let warning = &mut self.0[at];
        if let Some(row) = row.filter(|row| warning.rows.last() != Some(row)) {
            warning.count += 1;
            warning
                .rows
                .extend((warning.rows.len() < SHOWN).then_some(row));
        }
    }

    pub fn print(&self, file: &str) {
        for Warning { text, rows, count } in &self.0 {
            let rows = match (text::join(rows, ", "), *count) {
                (_, 0) => String::new(),
                (row, 1) => format!("row {row}: "),
                (rows, ..=SHOWN) => format!("rows {rows}: "),
                (rows, count) => format!("rows {rows} and {} more: ", count - SHOWN),
            };
            note!("warning: {file}: {rows}{text}");
        }
    }
}
