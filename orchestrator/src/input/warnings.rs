//! What a list's reader did that the user may not have meant: each kind is said once, with its
//! places.

use indexmap::{IndexMap, IndexSet};
use system::{note, text};

const SHOWN: usize = 5;

#[derive(Default)]
pub(super) struct Warnings(IndexMap<String, IndexSet<u64>>);

impl Warnings {
    /// `text` reads on from "row 4: ".
    pub fn add(&mut self, row: u64, text: &str) {
        self.0.entry(text.to_owned()).or_default().insert(row);
    }

    pub fn print(&self, file: &str) {
        for (text, rows) in &self.0 {
            note!("warning: {file}: {}: {text}", places(rows));
        }
    }
}

fn places(rows: &IndexSet<u64>) -> String {
    let shown = text::join(rows.iter().take(SHOWN), ", ");
    match rows.len() {
        1 => format!("row {shown}"),
        ..=SHOWN => format!("rows {shown}"),
        count => format!("rows {shown} and {} more", count - SHOWN),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_counts_once_however_often_it_is_warned_of() {
        let mut warnings = Warnings::default();
        for row in (1..=7).flat_map(|row| [row, row]) {
            warnings.add(row, "odd");
        }
        assert_eq!(places(&warnings.0["odd"]), "rows 1, 2, 3, 4, 5 and 2 more");
    }
}
