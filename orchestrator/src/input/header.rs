//! Which row of a sheet is its header.

use itertools::Itertools;
use system::{Result, invalid, key, text};
use task_core::fields;

use super::data::Data;
use super::meant;
use super::record::{MAX_COLUMNS, too_many_columns};
use super::warnings::Warnings;

/// How far down the header may stand.
pub(super) const SAMPLE_ROWS: usize = 30;

/// A row that is not empty, with its number as an editor or a spreadsheet shows it.
pub(super) struct Line {
    pub number: u64,
    pub cells: Vec<String>,
}

impl Line {
    pub fn filled(&self) -> impl Iterator<Item = &str> {
        self.cells
            .iter()
            .map(|cell| cell.trim())
            .filter(|cell| !cell.is_empty())
    }

    pub fn width(&self) -> usize {
        self.filled().count()
    }
}

/// What `--set` says of the header.
pub(super) struct Expected {
    pub data: Data,
}

/// Where the header is, and how surely: by how many of its cells are known, then by how many it
/// has.
pub(super) struct Found {
    pub at: usize,
    pub names: usize,
    pub width: usize,
}

impl Expected {
    pub fn new(set: &[(String, String)]) -> Self {
        Self {
            data: Data::new(set),
        }
    }

    /// How many cells name a field, or a key that `--set` uses.
    fn names(&self, line: &Line) -> usize {
        let is_field = |cell: &str| fields::Field::named(&key::canonical(cell)).is_some();
        line.filled()
            .filter(|cell| cell.len() < 200 && (is_field(cell) || self.data.uses(cell)))
            .count()
    }

    pub fn find(&self, sample: &[Line]) -> Option<Found> {
        let most_names = sample.iter().map(|line| self.names(line)).max()?;
        let widest = sample.iter().map(Line::width).max()?;
        // A title such as "Table" is a field's name too, so a row counts only if no other does much
        // better.
        let named = sample
            .iter()
            .position(|line| 2 * self.names(line) > most_names);
        let at = named
            .map(|named| self.own_header_above(&sample[..=named]).unwrap_or(named))
            .or_else(|| sample.iter().position(|line| line.width() == widest))?;
        Some(Found {
            at,
            names: self.names(&sample[at]),
            width: sample[at].width(),
        })
    }

    /// Where `--set` gives the work, the columns may all be the user's own, and a cell that says
    /// `id` a mere value.
    fn own_header_above(&self, lines: &[Line]) -> Option<usize> {
        let (named, above) = lines.split_last()?;
        if self.names(named) > 1
            || named.filled().any(|cell| self.data.uses(cell))
            || !self.data.gives_work()
        {
            return None;
        }
        let is_header = |line: &Line| {
            line.width() >= named.width() && !line.filled().any(|cell| cell.contains(' '))
        };
        // One cell just above a list of one column is its title.
        above
            .iter()
            .position(is_header)
            .filter(|at| named.width() > 1 || at + 1 < above.len())
    }

    /// Refuses a header that cannot be the right one, and warns of one that may not be.
    pub fn check(&self, sample: &[Line], found: &Found, warnings: &mut Warnings) -> Result<()> {
        let header = &sample[found.at];
        let above = &sample[..found.at];
        if found.names == 0 && !self.data.gives_any() {
            let slip = meant::question(&header.cells)
                .map(|question| format!(" (is {question})"))
                .unwrap_or_default();
            return Err(invalid!(
                "no row is a header{slip}; the first should name fields such as id, title and run"
            ));
        }
        let is_task = |line: &&Line| {
            line.width() >= found.width.max(if self.names(line) > 0 { 2 } else { 3 })
        };
        if let Some(task) = above.iter().find(is_task) {
            return Err(invalid!(
                "row {} looks like a task, but stands above the header in row {}; move or delete \
                 it",
                task.number,
                header.number
            ));
        }
        if header.cells.len() > MAX_COLUMNS {
            return Err(too_many_columns());
        }
        if let Some(key) = header
            .filled()
            .duplicates_by(|key| key::canonical(key))
            .next()
        {
            return Err(invalid!(
                "row {}: the column `{key}` is there twice; keep one",
                header.number
            ));
        }
        let may_be_data = found.width == 1
            || self.data.gives(&["run"])
            || header.filled().any(|cell| cell.parse::<f64>().is_ok());
        if found.names == 0 && may_be_data {
            let cells = text::join(header.filled(), ", ");
            let advice = "if it is a task, add a header, or give the lines as --each KEY=@FILE";
            warnings.add(
                header.number,
                &format!(
                    "{:?} is taken as the header; {advice}",
                    text::clip(&cells, 60)
                ),
            );
        }
        let as_wide: Vec<_> = above
            .iter()
            .filter(|line| line.width() >= found.width)
            .collect();
        for line in as_wide.iter().filter(|_| as_wide.len() > 1) {
            warnings.add(
                line.number,
                &format!("left out, as the header is in row {}", header.number),
            );
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_that_is_a_fields_name_makes_no_header() {
        for (rows, set, at) in [
            ("outcome,cluster lwage,year exper,id", "description=Fit", 0),
            ("variable lwage id", "description=Fit", 0),
            ("稳健性检验 id a", "description=Fit", 1),
            ("Table,draft id,y a,lwage", "run=fit {{y}}", 1),
            ("draft,2 title,y a,lwage", "table=t.csv", 1),
        ] {
            let line = |row: &str| Line {
                number: 1,
                cells: row.split(',').map(str::to_owned).collect(),
            };
            let (key, value) = set.split_once('=').unwrap();
            let found = Expected::new(&[(key.into(), value.into())])
                .find(&rows.split(' ').map(line).collect::<Vec<_>>());
            assert_eq!(found.unwrap().at, at, "{rows}");
        }
    }
}
