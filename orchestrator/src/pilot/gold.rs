//! The column of right answers: keeping it from the model, and holding the results against it.

use std::collections::HashMap;
use std::path::Path;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use system::{Project, Result, TaskId, files, invalid, key, text};
use task_core::{ResultSchema, State, Task};

use super::agreement::{Agreement, Pair};

const FILE: &str = "gold.json";
/// How R, pandas and Excel save an empty cell.
const EMPTY: [&str; 4] = ["na", "nan", "n/a", "#n/a"];

#[derive(Serialize, Deserialize)]
pub struct Gold {
    field: String,
    column: String,
    /// The cells that are not empty.
    cells: IndexMap<TaskId, Value>,
}

/// One spelling for `1.0` and `1`, for any case, and for a list in any order.
fn plain(value: &Value, like: &Value) -> String {
    let words = text::of_value(value).trim().to_lowercase();
    match like {
        Value::Array(_) => {
            let items = key::list(value.clone()).unwrap_or_else(|_| vec![words]);
            let items = items
                .iter()
                .map(|item| plain(&item.as_str().into(), &Value::Null));
            text::join(std::collections::BTreeSet::from_iter(items), "; ")
        }
        Value::Bool(_) if ["1", "1.0", "y", "yes", "t", "是"].contains(&&*words) => {
            "true".to_owned()
        }
        Value::Bool(_) if ["0", "0.0", "n", "no", "f", "否"].contains(&&*words) => {
            "false".to_owned()
        }
        Value::Number(_) => words
            .parse::<f64>()
            .map_or(words, |number| number.to_string()),
        // A code such as `01` is not `1`, but a spreadsheet's `1.0` is.
        _ => words
            .strip_suffix(".0")
            .filter(|whole| whole.parse::<i64>().is_ok())
            .unwrap_or(&words)
            .to_owned(),
    }
}

impl Gold {
    /// Takes the column's cells, and refuses tasks that would show them to a model.
    pub fn take<'a>(
        project: &Project,
        field: &str,
        column: &str,
        tasks: impl Iterator<Item = &'a mut Task>,
    ) -> Result<Self> {
        let wanted = key::canonical(column);
        let mut gold = Self {
            field: field.trim().to_owned(),
            column: column.trim().to_owned(),
            cells: IndexMap::new(),
        };
        let mut others = Vec::new();
        for task in tasks {
            let keys = || task.spec.keys.keys();
            let Some(own) = keys()
                .find(|own| key::canonical(key::name(own)) == wanted)
                .cloned()
            else {
                others = keys().map(|own| key::name(own).to_owned()).collect();
                continue;
            };
            let schema = ResultSchema::of(project, task)?;
            let is_quoted = schema
                .as_ref()
                .is_some_and(|it| task.quoted_details(it).any(|(key, _)| *key == own));
            if task.spec.may_have_agent() && (task.mentions(&own) || is_quoted) {
                return Err(invalid!(
                    "--gold: the task uses {{{{{column}}}}}, so the model would see the right answers"
                ));
            }
            let fields = Vec::from_iter(schema.iter().flat_map(|schema| schema.fields()));
            match fields
                .iter()
                .find(|name| key::canonical(name) == key::canonical(field))
            {
                Some(name) => gold.field.clone_from(name),
                None if fields.is_empty() => {}
                None => {
                    return Err(invalid!(
                        "--gold: the result has no field `{field}`, but {}",
                        text::join(fields, ", ")
                    ));
                }
            }
            // An agent is told all of its task's keys.
            let is_told = task.spec.may_have_agent() && !task.is_single_call();
            let cell = if is_told {
                task.spec.keys.shift_remove(&own)
            } else {
                task.spec.keys.get(&own).cloned()
            };
            gold.cells.extend(
                cell.filter(|cell| !key::is_empty(cell))
                    .map(|cell| (task.id.clone(), cell)),
            );
        }
        match (gold.cells.is_empty(), others.is_empty()) {
            (false, _) => Ok(gold),
            (true, true) => Err(invalid!("--gold: no row has a value in `{column}`")),
            (true, false) => Err(invalid!(
                "--gold: there is no column `{column}`; the file has {}",
                text::list_first(others, 20)
            )),
        }
    }

    /// `folder` is the fan-out's.
    pub fn save(&self, folder: &Path) -> Result<()> {
        files::replace_json(&folder.join(FILE), self)
    }

    pub fn load(folder: &Path) -> Option<Self> {
        files::read_json(&folder.join(FILE))
    }

    pub fn coded(&self) -> usize {
        self.cells.len()
    }

    pub fn agreement(&self, tasks: &[Task]) -> Option<Agreement> {
        let by_id = HashMap::<_, _>::from_iter(tasks.iter().map(|task| (&task.id, &task.progress)));
        let result = |id| {
            by_id
                .get(id)?
                .result
                .as_ref()?
                .get(&self.field)
                .filter(|value| !value.is_null())
        };
        // A label is shown as the results spell it.
        let mut spellings = HashMap::new();
        for value in self
            .cells
            .keys()
            .filter_map(result)
            .filter(|value| value.is_string())
        {
            spellings
                .entry(plain(value, value))
                .or_insert_with(|| text::of_value(value).into_owned());
        }
        let spelt = |plain: String| spellings.get(&plain).cloned().unwrap_or(plain);
        let mut without_result = 0;
        let mut pairs = Vec::new();
        for (id, cell) in &self.cells {
            let words = plain(cell, &Value::Null);
            match result(id) {
                _ if EMPTY.contains(&&*words) && !spellings.contains_key(&words) => {}
                Some(value) => pairs.push(Pair {
                    id: id.to_string(),
                    gold: spelt(plain(cell, value)),
                    result: spelt(plain(value, value)),
                }),
                None => {
                    without_result += usize::from(
                        by_id
                            .get(id)
                            .is_some_and(|it| matches!(it.state, State::Done | State::Blocked)),
                    )
                }
            }
        }
        Agreement::of(&self.field, &self.column, pairs, without_result)
    }
}
