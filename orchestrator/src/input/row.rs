//! From records to tasks: defaults, derived ids, and the checks that hold whatever the format.

use std::collections::{HashMap, HashSet};

use serde_json::Value;
use system::{Fields, Result, TaskId, invalid, key, note};
use task_core::{Task, fields};

use super::data::Data;
use super::grid::Grid;
use super::record::{MAX_TASK_BYTES, MAX_TASKS, Record, Take};
use super::{grid, meant, record};

pub struct Row {
    pub task: Task,
    /// The file gave no id, so it is derived from the task.
    pub is_derived: bool,
    /// What such an id follows from.
    identity: String,
    /// Its cell of a grid, as part of an id.
    pub suffix: Option<String>,
    /// What it has in the file's columns and the grid's.
    pub cells: Fields,
}

#[derive(Default)]
pub(super) struct RowMaker {
    /// The first for a key wins.
    pub defaults: Vec<(String, String)>,
    /// Whether a column may look like a slip for a field.
    pub allows_slips: bool,
    pub keeps_cells: bool,
    pub data: Data,
}

impl RowMaker {
    /// Makes a task of each record as `give` hands it over. A grid needs them all first.
    pub(super) fn rows(
        &self,
        grid: &Grid,
        is_listed: bool,
        give: impl FnOnce(Take) -> Result<()>,
    ) -> Result<Vec<Row>> {
        let (mut rows, mut occurrences, mut places) =
            (Vec::new(), HashMap::<String, u32>::new(), HashMap::new());
        let mut columns: HashSet<String> = grid.0.iter().map(|axis| axis.key.clone()).collect();
        let mut add = |Record {
                           place,
                           fields,
                           suffix,
                       },
                       columns: &HashSet<String>| {
            let cells = fields
                .iter()
                .filter(|(key, _)| self.keeps_cells && columns.contains(*key))
                .map(|(key, value)| (key::name(key).to_owned(), value.clone()))
                .collect();
            let mut row = self
                .task(fields)
                .map_err(|error| invalid!("{place}: {error}"))?;
            if row.is_derived {
                let digest = std::mem::take(&mut row.identity);
                let nth = occurrences
                    .entry(digest.clone())
                    .and_modify(|nth| *nth += 1)
                    .or_insert(1);
                let parts = [(*nth > 1).then(|| nth.to_string()), suffix.clone()]
                    .into_iter()
                    .flatten();
                row.task.id = parts
                    .fold(format!("t-{digest:.12}"), |id, part| format!("{id}-{part}"))
                    .parse()?;
            }
            if let Some(first) = places.insert(row.task.id.key(), place.clone()) {
                return Err(invalid!(
                    "{place}: the id {} is also in {first} (ids ignore case); give each task its \
                     own",
                    row.task.id
                ));
            }
            rows.push(Row {
                suffix,
                cells,
                ..row
            });
            Ok(())
        };
        let mut held = Vec::new();
        let mut count = 0;
        let (mut rival, mut overruled) = (None, 0);
        give(&mut |mut record| {
            self.data.set_apart(&mut record.fields);
            if let Some(column) = self.data.rival(&record.fields) {
                overruled += 1;
                rival.get_or_insert_with(|| column.clone());
            }
            columns.extend(record.fields.keys().filter(|_| self.keeps_cells).cloned());
            self.set_defaults(&mut record.fields);
            count += 1;
            match count {
                _ if count > MAX_TASKS => return Err(record::too_many_tasks()),
                _ if grid.0.is_empty() => add(record, &columns)?,
                _ => held.extend(grid.fits(count).then_some(record)),
            }
            Ok(())
        })?;
        if count == 0 {
            return Err(invalid!("it holds 0 tasks; give from 1 to {MAX_TASKS}"));
        }
        match rival {
            Some(column) if overruled == count => {
                return Err(invalid!(
                    "its column `{column}` would take the place of --set description in every row; if it is data, put \
                     {{{{{column}}}}} in the instruction, or rename it"
                ));
            }
            Some(column) => note!(
                "warning: {overruled} of {count} rows have a `{column}` of their own, in place of --set description"
            ),
            None => {}
        }
        if !grid.fits(count) {
            return Err(grid.too_large(is_listed.then_some(count)));
        }
        grid.expand(held, is_listed, &mut |record| add(record, &columns))?;
        Ok(rows)
    }

    pub(super) fn row(&self, mut given: Fields) -> Result<Row> {
        self.set_defaults(&mut given);
        self.task(given)
    }

    fn set_defaults(&self, given: &mut Fields) {
        for (key, default) in &self.defaults {
            match given
                .iter_mut()
                .find(|(name, _)| key::canonical(name) == key::canonical(key))
            {
                Some((_, value)) if key::is_empty(value) => *value = default.as_str().into(),
                Some(_) => {}
                None => drop(given.insert(key.clone(), default.as_str().into())),
            }
        }
    }

    fn task(&self, mut given: Fields) -> Result<Row> {
        grid::fill_in(&mut given)?;
        let size = |value: &Value| {
            value
                .as_str()
                .map_or_else(|| value.to_string().len(), str::len)
        };
        if given.values().map(size).sum::<usize>() > MAX_TASK_BYTES {
            return Err(record::too_large());
        }
        let has = |field| {
            given
                .iter()
                .any(|(key, value)| fields::known(key) == Some(field) && !key::is_empty(value))
        };
        let is_derived = !has("id");
        let stand_in: TaskId = "new".parse()?;
        let mut task = fields::new_task(given.clone(), Some(&stand_in)).map_err(|error| {
            // A slip is the likelier cause of an empty task than the emptiness itself.
            match meant::question(given.keys()) {
                Some(question) if !has("title") && !has("description") && !has("run") => {
                    invalid!("{error}. Is {question}")
                }
                _ => error,
            }
        })?;
        if let Some((key, field)) = fields::suspect_column(&task).filter(|_| !self.data.is_labelled)
        {
            if !self.allows_slips {
                return Err(invalid!(
                    "`{key}` is not a field; did you mean `{field}`? If the column is your own, \
                     pass --keep-columns"
                ));
            }
            task.progress.meta.kept_columns = true;
        }
        subagent::check_tool_names(&task.spec.tools)?;
        let identity = if is_derived {
            fields::identity(&task.spec, &given)
        } else {
            String::new()
        };
        Ok(Row {
            task,
            is_derived,
            identity,
            suffix: None,
            cells: Fields::new(),
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn row(maker: &RowMaker, fields: Value) -> Result<Row> {
        maker.row(serde_json::from_value(fields).unwrap())
    }

    #[test]
    fn a_default_fills_only_what_is_absent_or_empty() {
        let set = [("run", "fit"), ("Title", "default"), ("y", "wage")]
            .map(|(key, value)| (key.into(), value.into()));
        let maker = RowMaker {
            defaults: set.into(),
            ..RowMaker::default()
        };
        let spec = row(&maker, json!({"title": "own", "Y": " "}))
            .unwrap()
            .task
            .spec;
        assert_eq!(
            json!([spec.run, spec.title, spec.keys]),
            json!(["fit", "own", {"Y": "wage"}])
        );
    }

    #[test]
    fn an_empty_task_is_blamed_on_a_slip_but_another_fault_is_not() {
        let fault = |fields| row(&RowMaker::default(), fields).err().unwrap().to_string();
        assert!(fault(json!({"titel": "t"})).ends_with("Is `titel` meant to be `title`?"));
        assert!(!fault(json!({"titel": "t", "run": ":", "column": 1})).contains("titel"));
    }
}
