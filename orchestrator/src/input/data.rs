//! Where the command line gives the work, a file holds data, and its columns may have any names.

use serde_json::Value;
use system::{Fields, key};
use task_core::fields;

/// What `--set` says of a file's columns.
#[derive(Clone, Default)]
pub(super) struct Data {
    /// The keys that it gives.
    given: Vec<String>,
    /// Those that its placeholders use.
    used: Vec<String>,
    /// Whether it makes each row one request to a model.
    pub is_labelled: bool,
}

impl Data {
    pub fn new(set: &[(String, String)]) -> Self {
        let used = set
            .iter()
            .flat_map(|(_, value)| value.split("{{").skip(1))
            .filter_map(|rest| rest.split_once("}}"));
        let mut data = Self {
            given: set.iter().map(|(key, _)| key::canonical(key)).collect(),
            used: used.map(|(key, _)| key::canonical(key)).collect(),
            is_labelled: false,
        };
        let has_no_tools = set.iter().any(|(key, value)| {
            key::canonical(key) == "tools" && value.to_lowercase().contains("none")
        });
        data.is_labelled =
            data.gives(&["description", "title"]) && data.gives(&["result_schema"]) && has_no_tools;
        data
    }

    pub fn uses(&self, key: &str) -> bool {
        self.used.contains(&key::canonical(key))
    }

    pub fn gives(&self, fields: &[&str]) -> bool {
        self.given.iter().any(|key| fields.contains(&key.as_str()))
    }

    pub fn gives_any(&self) -> bool {
        !self.given.is_empty()
    }

    pub fn gives_work(&self) -> bool {
        self.gives(&["run", "description", "title"])
    }

    /// Whether a column with a field's name is the user's own, whatever it holds.
    pub fn owns(&self, column: &str) -> bool {
        match fields::known(column).filter(|_| self.gives_work()) {
            None | Some("id") => false,
            Some("inputs") => self.is_labelled && self.uses("inputs"),
            Some(field) if self.gives(&[field]) && self.uses(field) => true,
            Some("state") => self.is_labelled || self.uses("state"),
            Some(field) => {
                fields::WRITTEN_BY_PRODUCT.contains(&field)
                    || (self.is_labelled && !field.contains('_'))
            }
        }
    }

    /// Also a value that an export has under such a name, and that the field could not have.
    fn is_data(&self, column: &str, value: &Value) -> bool {
        let is_unfit = |field| match field {
            "state" => !["pending", "blocked"]
                .contains(&key::canonical(&system::text::of_value(value)).as_str()),
            "priority" => system::text::of_value(value).trim().parse::<f64>().is_err(),
            _ => false,
        };
        self.owns(column)
            || (self.gives_work()
                && !key::is_empty(value)
                && fields::known(column).is_some_and(is_unfit))
    }

    /// Gives the user's own columns keys that no field has.
    pub fn set_apart(&self, row: &mut Fields) {
        if row
            .iter()
            .any(|(column, value)| self.is_data(column, value))
        {
            let apart = |(column, value): (String, Value)| {
                let prefix = if self.is_data(&column, &value) {
                    key::COLUMN
                } else {
                    ""
                };
                (format!("{prefix}{column}"), value)
            };
            *row = std::mem::take(row).into_iter().map(apart).collect();
        }
    }

    /// The column that would take the place of the instruction that `--set` gives.
    pub fn rival<'a>(&self, row: &'a Fields) -> Option<&'a String> {
        let is_rival = |(column, value): &(&String, &Value)| {
            fields::known(column) == Some("description") && !key::is_empty(value)
        };
        row.iter()
            .find(is_rival)
            .map(|(column, _)| column)
            .filter(|_| self.gives(&["description"]))
    }
}
