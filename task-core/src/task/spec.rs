//! The fields that a person writes, with their `{{key}}` placeholders as written.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use system::{Fields, Span, TaskId, files};

use super::pool::Pool;
use super::table_of_fields::{FIELDS, Field};

/// Each field has a row in [`FIELDS`], which says what it means and how it is read.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Spec {
    #[serde(skip_serializing_if = "is_default")]
    pub title: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub description: Option<String>,
    pub owner_pool: Pool,
    #[serde(skip_serializing_if = "is_default")]
    pub needs: Vec<String>,
    pub blocked_by: Vec<TaskId>,
    #[serde(skip_serializing_if = "is_default")]
    pub priority: i64,
    #[serde(skip_serializing_if = "is_default")]
    pub run: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub on_failure: Option<OnFailure>,
    #[serde(skip_serializing_if = "is_default")]
    pub report: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub unverified: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub check: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub inputs: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub outputs: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub table: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub column: Option<u32>,
    #[serde(skip_serializing_if = "is_default")]
    pub tools: Option<Vec<String>>,
    #[serde(skip_serializing_if = "is_default")]
    pub token_limit: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    pub max_turns: Option<u32>,
    #[serde(skip_serializing_if = "is_default")]
    pub timeout: Option<Span>,
    #[serde(skip_serializing_if = "is_default")]
    pub max_attempts: Option<u32>,
    #[serde(skip_serializing_if = "is_default")]
    pub uses: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub strict_shell: Option<bool>,
    #[serde(skip_serializing_if = "is_default")]
    pub work_dir: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub estimates_from: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub main_term: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub answer_choices: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub result_schema: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub solve_once: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub private_view: Option<bool>,
    #[serde(skip_serializing_if = "is_default")]
    pub may_change: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub needs_review: Option<bool>,
    /// The user's own columns.
    #[serde(flatten, skip_deserializing)]
    pub keys: Fields,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OnFailure {
    Agent,
}

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Spec {
    pub fn instruction(&self) -> &str {
        self.description
            .as_deref()
            .or(self.title.as_deref())
            .unwrap_or_default()
    }

    pub fn time_limit(&self) -> Duration {
        self.timeout
            .unwrap_or(Span::seconds(if self.run.is_some() {
                24 * 3600
            } else {
                4 * 3600
            }))
            .0
    }

    /// Whether an agent may come to work on it, from the start or once its command has failed.
    pub fn may_have_agent(&self) -> bool {
        self.run.is_none() || self.on_failure.is_some()
    }

    /// The file that holds its schema, unless that is given as JSON. A path may start with a
    /// placeholder, as no JSON does.
    pub fn schema_file(&self) -> Option<&String> {
        let is_json = |text: &str| text.starts_with(['{', '[']) && !text.starts_with("{{");
        self.result_schema
            .as_ref()
            .filter(|schema| !is_json(schema.trim_start()))
    }

    /// The texts in which placeholders are filled in.
    pub(crate) fn templates(&self) -> impl Iterator<Item = &String> {
        let single = [
            &self.title,
            &self.description,
            &self.run,
            &self.check,
            &self.table,
            &self.work_dir,
            &self.estimates_from,
            &self.main_term,
            &self.solve_once,
        ];
        let lists = [
            &self.inputs,
            &self.outputs,
            &self.uses,
            &self.answer_choices,
            &self.may_change,
        ];
        single
            .into_iter()
            .flatten()
            .chain(self.schema_file())
            .chain(lists.into_iter().flatten())
    }

    /// The fields that it sets, with their values.
    pub fn values(&self) -> impl Iterator<Item = (&'static Field, Value)> {
        let mut own = json!(self);
        let default = json!(Self::default());
        FIELDS.iter().filter_map(move |field| {
            let value = own.get_mut(field.name)?.take();
            (default.get(field.name) != Some(&value)).then_some((field, value))
        })
    }

    /// Covers what can change a result. Who runs the task, when, and where it is shown cannot.
    pub fn text_digest(&self) -> String {
        let is_instruction = self.run.is_none() && self.description.is_none();
        let fields: BTreeMap<&str, Value> = self
            .values()
            .filter(|(field, _)| field.affects_result || (field.name == "title" && is_instruction))
            .map(|(field, value)| (field.name, value))
            .collect();
        files::digest(files::to_json(&(fields, BTreeMap::from_iter(&self.keys))))
    }

    /// Covers every field.
    pub fn digest(&self) -> String {
        files::digest(files::to_json(self))
    }
}
