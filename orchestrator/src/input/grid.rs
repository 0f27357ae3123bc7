//! The cross product of `--each` and a list's rows, and the fields that are filled in as a task is
//! added.

use std::collections::HashMap;

use itertools::Itertools;
use serde_json::{Value, json};
use system::{Error, Fields, Result, TaskId, files, invalid, key, text};
use task_core::{Spec, Task, fields};

use super::axis::{Axis, Choice};
use super::record::{MAX_TASKS, Record, Take};

fn field<'a>(row: &'a Fields, name: &str) -> Option<(&'a String, &'a Value)> {
    row.iter()
        .find(|(key, value)| key::canonical(key) == key::canonical(name) && !key::is_empty(value))
}

fn text_of(row: &Fields, name: &str) -> Option<String> {
    field(row, name).map(|(_, value)| text::of_value(value).trim().to_owned())
}

fn put(row: &mut Fields, name: &str, value: Value) {
    let key = row
        .keys()
        .find(|key| key::canonical(key) == key::canonical(name))
        .cloned();
    row.insert(key.unwrap_or_else(|| name.to_owned()), value);
}

/// Fills the placeholders of the fields that the board itself reads, and so cannot keep as
/// templates.
pub(super) fn fill_in(row: &mut Fields) -> Result<()> {
    let template = |row: &Fields, name| text_of(row, name).filter(|text| text.contains("{{"));
    if ["id", "column", "blocked_by"]
        .into_iter()
        .all(|name| template(row, name).is_none())
    {
        return Ok(());
    }
    let mut spec = Spec {
        title: text_of(row, "title"),
        keys: row.clone(),
        ..Spec::default()
    };
    spec.keys.retain(|key, _| {
        !matches!(
            fields::known(key),
            Some("id" | "title" | "column" | "blocked_by")
        )
    });
    let mut keys = Task {
        id: "new".parse()?,
        spec,
        progress: Default::default(),
    };
    // A value may be a path, and an id may not.
    let fill = |keys: &Task, name: &str, text: &str| {
        keys.fill(text)
            .map(|filled| filled.replace('/', "_"))
            .map_err(|error| invalid!("`{name}` {error}"))
    };
    for name in ["id", "column"] {
        if let Some(text) = template(row, name) {
            put(row, name, fill(&keys, name, &text)?.into());
        }
        keys.id = text_of(row, "id")
            .and_then(|id| id.parse().ok())
            .unwrap_or(keys.id);
    }
    if let Some((_, ids)) = field(row, "blocked_by")
        && template(row, "blocked_by").is_some()
    {
        let filled: Result<Vec<String>> = key::list(ids.clone())?
            .iter()
            .map(|id| fill(&keys, "blocked_by", id))
            .collect();
        put(row, "blocked_by", json!(filled?));
    }
    Ok(())
}

pub(super) struct Grid(pub Vec<Axis>);

impl Grid {
    fn size(&self) -> u128 {
        self.0.iter().fold(1, |size, axis| {
            size.saturating_mul(axis.choices.len() as u128)
        })
    }

    /// The last axis changes fastest.
    fn cells(&self) -> impl Iterator<Item = Vec<&Choice>> {
        self.0
            .iter()
            .map(|axis| &axis.choices)
            .multi_cartesian_product()
    }

    /// A decision is asked once, unless it speaks of the grid.
    fn repeats(&self, row: &Fields) -> bool {
        let is_decision =
            text_of(row, "owner_pool").is_some_and(|pool| pool.eq_ignore_ascii_case("user"));
        let words = || {
            key::canonical(&files::to_json(row))
                .replace("{{_", "{{")
                .replace("_}}", "}}")
        };
        !is_decision
            || self
                .0
                .iter()
                .any(|axis| words().contains(&format!("{{{{{}}}}}", key::canonical(&axis.key))))
    }

    /// Whether so many rows stay within the limit on tasks.
    pub fn fits(&self, rows: usize) -> bool {
        self.size().saturating_mul(rows as u128) <= MAX_TASKS as u128
    }

    pub fn too_large(&self, rows: Option<usize>) -> Error {
        let factors = text::join(
            rows.into_iter()
                .chain(self.0.iter().map(|axis| axis.choices.len())),
            " × ",
        );
        let count = self.size().saturating_mul(rows.unwrap_or(1) as u128);
        invalid!("--each makes {factors} = {count} tasks, and the limit is {MAX_TASKS}")
    }

    /// Each row once for each cell. `is_listed` says that the rows are a file's, which are told
    /// apart by their ids.
    pub fn expand(&self, records: Vec<Record>, is_listed: bool, take: Take) -> Result<()> {
        let plain_id = |row: &Fields| text_of(row, "id").filter(|id| !id.contains("{{"));
        let siblings: HashMap<String, String> = records
            .iter()
            .filter(|record| self.repeats(&record.fields))
            .filter_map(|record| plain_id(&record.fields))
            .map(|id| (id.to_lowercase(), id))
            .collect();
        for record in records {
            if !self.repeats(&record.fields) {
                take(record)?;
                continue;
            }
            if let Some(Axis { key, .. }) = self
                .0
                .iter()
                .find(|axis| field(&record.fields, &axis.key).is_some())
            {
                return Err(invalid!(
                    "{}: `{key}` is given by --each too; keep one of them",
                    record.place
                ));
            }
            for cell in self.cells() {
                let suffix = text::join(cell.iter().map(|choice| &choice.name), "-");
                let mut row = record.fields.clone();
                for (axis, choice) in self.0.iter().zip(&cell) {
                    put(&mut row, &axis.key, choice.value.as_str().into());
                }
                // A row that waits for another of its file waits for that one's task in the same
                // cell.
                if let Some((_, ids)) = field(&row, "blocked_by") {
                    let own = |id: String| {
                        siblings
                            .get(&id.to_lowercase())
                            .map_or(id, |id| format!("{id}-{suffix}"))
                    };
                    let ids: Vec<String> = key::list(ids.clone())?.into_iter().map(own).collect();
                    put(&mut row, "blocked_by", json!(ids));
                }
                match plain_id(&record.fields) {
                    Some(id) => put(&mut row, "id", format!("{id}-{suffix}").into()),
                    None if !is_listed && field(&row, "id").is_none() => {
                        put(&mut row, "id", shortened(&suffix).into())
                    }
                    None => {}
                }
                let values = self.0.iter().zip(&cell).map(|(axis, choice)| {
                    format!("{}={}", axis.key, text::clip(&choice.value, 60))
                });
                let place = format!("{} with {}", record.place, text::join(values, ", "));
                take(Record {
                    place,
                    fields: row,
                    suffix: Some(shortened(&suffix)),
                })?;
            }
        }
        Ok(())
    }
}

/// Many axes can make a name that is too long for an id.
fn shortened(name: &str) -> String {
    if format!("t-000000000000-000-{name}")
        .parse::<TaskId>()
        .is_ok()
    {
        return name.to_owned();
    }
    format!(
        "{}_{:.8}",
        &name[..name.floor_char_boundary(100)],
        files::digest(name)
    )
}
