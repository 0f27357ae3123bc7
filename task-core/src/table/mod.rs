//! A table is a view of the board, one column a task. It is always written whole, from the tasks'
//! own files.

mod column;

use std::collections::BTreeMap;

pub use column::Column;
use indexmap::IndexMap;
use itertools::Itertools;
use jiff::Timestamp;
use results::field::{P_MAX, STATISTIC, TERMS};
use serde_json::Value;
use system::{TaskId, text};

use crate::task::Task;

const OWN_ROWS: [&str; 4] = ["title", "id", "state", "stars"];
const NO_TERM_ROWS: [&str; 4] = ["term", "line", P_MAX, STATISTIC];
/// The p-values below which a coefficient gets one, two and three stars.
const STAR_LEVELS: [f64; 3] = [0.1, 0.05, 0.01];

#[derive(Clone, Debug)]
pub struct Table {
    pub path: String,
    /// A place that no task takes stays empty.
    pub columns: Vec<Option<Column>>,
}

impl Table {
    /// Every table that the tasks name.
    pub fn all(tasks: &[Task]) -> Vec<Self> {
        let mut by_path: BTreeMap<String, Vec<Column>> = BTreeMap::new();
        for task in tasks {
            for path in task.tables() {
                by_path.entry(path).or_default().push(task.into());
            }
        }
        by_path
            .into_iter()
            .map(|(path, columns)| Self {
                path,
                columns: arrange(columns),
            })
            .collect()
    }

    pub fn mark_stale(&mut self, is_stale: impl Fn(&TaskId) -> bool) {
        for column in self.columns.iter_mut().flatten() {
            column.is_stale = is_stale(&column.id);
        }
    }

    /// When one of its tasks last moved.
    pub fn changed_at(&self) -> Option<Timestamp> {
        self.columns
            .iter()
            .flatten()
            .filter_map(|column| column.changed_at)
            .max()
    }

    /// The result fields: those asked for in `report`, then the rest as they come.
    pub fn fields(&self) -> Vec<&str> {
        let columns = || self.columns.iter().flatten();
        columns()
            .flat_map(|column| &column.report)
            .chain(columns().flat_map(|column| column.result.keys()))
            .map(String::as_str)
            .unique()
            .collect()
    }

    /// The rows of the CSV, each led by its name.
    pub fn rows(&self) -> Vec<Vec<String>> {
        let row = |name: &str, cell: &dyn Fn(&Column) -> String| {
            let cells = self
                .columns
                .iter()
                .map(|column| column.as_ref().map(cell).unwrap_or_default());
            [name.to_owned()]
                .into_iter()
                .chain(cells)
                .collect::<Vec<_>>()
        };
        let mut rows = vec![
            row("title", &|c| c.title.clone()),
            row("id", &|c| c.id.to_string()),
            row("state", &|c| {
                if c.is_stale {
                    "stale".to_owned()
                } else {
                    c.state.to_string()
                }
            }),
        ];
        let fields = self.fields();
        let columns = || self.columns.iter().flatten();
        for field in fields.iter().copied().filter(|field| *field != P_MAX) {
            let is_listed =
                |column: &Column| field == TERMS && column.result.term_objects().is_some();
            let raw = |column: &Column| {
                column
                    .result
                    .get(field)
                    .filter(|_| !is_listed(column))
                    .map(cell_text)
            };
            if !columns().any(is_listed) || columns().any(|column| raw(column).is_some()) {
                let name = if OWN_ROWS.contains(&field) {
                    format!("result.{field}")
                } else {
                    field.to_owned()
                };
                rows.push(row(&name, &|column| raw(column).unwrap_or_default()));
            }
        }
        if fields.contains(&"p") {
            rows.push(row("stars", &|column| {
                column.result.flat_term().stars(&STAR_LEVELS)
            }));
        }
        rows.extend(self.term_rows());
        rows
    }

    /// A row such as `se[union]` for each value of each term, with a term's rows together.
    fn term_rows(&self) -> Vec<Vec<String>> {
        let mut by_term: IndexMap<String, IndexMap<String, Vec<String>>> = IndexMap::new();
        for (at, column) in self.columns.iter().enumerate() {
            for (term, fields) in column
                .iter()
                .flat_map(|column| column.result.listed_terms())
            {
                let name = term.name.clone().unwrap_or_default();
                let values = fields
                    .iter()
                    .filter(|(key, _)| !NO_TERM_ROWS.contains(&key.as_str()))
                    .map(|(key, value)| (key.as_str(), cell_text(value)));
                let stars = fields
                    .contains_key("p")
                    .then(|| ("stars", term.stars(&STAR_LEVELS)));
                let rows = by_term.entry(name.clone()).or_default();
                for (key, value) in values.chain(stars) {
                    let empty = || vec![String::new(); self.columns.len()];
                    rows.entry(format!("{key}[{name}]")).or_insert_with(empty)[at] = value;
                }
            }
        }
        by_term
            .into_values()
            .flatten()
            .map(|(label, cells)| [vec![label], cells].concat())
            .collect()
    }

    /// UTF-8 with a byte-order mark, which is what makes Excel read Chinese.
    pub fn csv(rows: &[Vec<String>]) -> Vec<u8> {
        let mut writer = csv::WriterBuilder::new()
            .flexible(true)
            .from_writer(b"\xef\xbb\xbf".to_vec());
        for row in rows {
            writer
                .write_record(row.iter().map(|cell| inert(cell)))
                .expect("a vector takes any write");
        }
        writer.into_inner().expect("a vector takes any write")
    }

    /// Gives a cell that [`Table::csv`] wrote its own text again.
    pub fn as_it_was(cell: &mut serde_json::Value) {
        if let Some(own) = cell
            .as_str()
            .and_then(|cell| cell.strip_prefix('\'').filter(|own| inert(own) == cell))
        {
            *cell = own.into();
        }
    }
}

/// Keeps a spreadsheet from reading text as a formula. A negative number stays a number.
fn inert(cell: &str) -> String {
    let is_number = cell.parse::<f64>().is_ok_and(f64::is_finite);
    // Text that looks as if it had been made inert gets a mark too, so that reading can tell the two.
    let bare = cell.trim_start_matches('\'');
    let is_formula =
        bare.starts_with(['\t', '\r']) || bare.trim_start().starts_with(['=', '+', '-', '@']);
    if is_formula && !is_number {
        format!("'{cell}")
    } else {
        cell.to_owned()
    }
}

/// Tasks with a `column` get it. The rest, and a second claimant dropped in by hand, fill the free
/// places in order.
fn arrange(mut columns: Vec<Column>) -> Vec<Option<Column>> {
    columns.sort_by_key(|column| column.order);
    let mut places = Vec::<Option<Column>>::new();
    let mut unplaced = Vec::new();
    for column in columns {
        let wanted = column.place.map(|place| place.min(1_000_000) as usize);
        places.resize(places.len().max(wanted.unwrap_or(0)), None);
        match wanted.map(|place| &mut places[place - 1]) {
            Some(free @ None) => *free = Some(column),
            _ => unplaced.push(column),
        }
    }
    let mut unplaced = unplaced.into_iter();
    places
        .iter_mut()
        .filter(|place| place.is_none())
        .for_each(|place| *place = unplaced.next());
    places.extend(unplaced.map(Some));
    places
}

fn cell_text(value: &Value) -> String {
    text::of_value(value).into_owned()
}

#[cfg(test)]
mod tests {
    use results::field::BETA;
    use serde_json::json;

    use super::*;

    fn tables(tasks: Value) -> Vec<Table> {
        Table::all(&serde_json::from_value::<Vec<Task>>(tasks).unwrap())
    }

    #[test]
    fn a_task_stands_in_each_of_its_tables_at_its_column() {
        let all =
            tables(json!([{"id": "a", "run": ":", "table": "one.csv, two.csv", "column": 2}]));
        assert_eq!(
            all.iter().map(|table| &table.path).collect::<Vec<_>>(),
            ["one.csv", "two.csv"]
        );
        for table in all {
            assert_eq!(table.rows()[1], ["id", "", "a"]);
        }
    }

    #[test]
    fn each_term_has_raw_rows_and_a_bound_on_p_has_none() {
        let task = |id, result| json!({"id": id, "run": ":", "table": "t", "state": "done", "result": result});
        let x = json!({"term": "x", BETA: 0.25, "p": 0.05, "p_max": 0.055, "line": 9});
        let all = tables(json!([
            task("a", json!({"terms": [x], "p": 0.01, "p_max": 0.015})),
            task(
                "b",
                json!({"terms": [{"term": "z", BETA: 1}, {"term": "x", "se": 2}, {"term": "z", BETA: 3}]})
            ),
        ]));
        let expected = [
            ["p", "0.01", ""],
            ["stars", "**", ""],
            ["beta[x]", "0.25", ""],
            ["p[x]", "0.05", ""],
            ["stars[x]", "*", ""],
            ["se[x]", "", "2"],
            ["beta[z]", "", "1"],
            ["beta[z (2)]", "", "3"],
        ];
        assert_eq!(all[0].rows()[3..], expected);
    }

    #[test]
    fn a_field_that_is_only_called_terms_stays_a_row() {
        let result = json!({"terms": ["net 30"]});
        let all = tables(
            json!([{"id": "a", "run": ":", "table": "t", "state": "done", "result": result}]),
        );
        assert_eq!(all[0].rows()[3..], [["terms", r#"["net 30"]"#]]);
    }
}
