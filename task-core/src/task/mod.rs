//! A task is what a person wrote (`Spec`) and what became of it (`Progress`), stored as one flat JSON object.

mod answers;
mod options;
mod placeholders;
mod pool;
mod progress;
mod row;
mod work_dir;

use std::path::{Component, PathBuf};
use std::time::Duration;

pub(crate) use options::OPTION_FIELDS;
pub use options::{EstimatesFrom, Pick, TaskOptions};
pub use pool::Pool;
pub use progress::{Answer, BlockedKind, Decline, Meta, Progress, State};
use serde::{Deserialize, Serialize};
pub use work_dir::WorkDir;

use crate::error::Result;
use crate::key::Fields;
use crate::name::TaskId;
use crate::project::Project;
use crate::span::Span;
use crate::survey::Survey;
use crate::{files, invalid, key, template, text};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Fields")]
pub struct Task {
    pub id: TaskId,
    #[serde(flatten)]
    pub spec: Spec,
    #[serde(flatten)]
    pub progress: Progress,
}

/// The fields that a person writes, with their `{{key}}` placeholders as written.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Spec {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    pub owner_pool: Pool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub needs: Vec<String>,
    pub blocked_by: Vec<TaskId>,
    #[serde(skip_serializing_if = "is_default")]
    pub priority: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<String>,
    #[serde(rename = "on_failure", serialize_with = "as_agent", skip_serializing_if = "is_default")]
    pub agent_on_failure: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub report: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unverified: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub check: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub inputs: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub outputs: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub table: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub column: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tools: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token_limit: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_turns: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<Span>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_attempts: Option<u32>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub uses: Vec<String>,
    /// The user's own columns.
    #[serde(flatten)]
    pub extra: Fields,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

fn as_agent<S: serde::Serializer>(_: &bool, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str("agent")
}

/// One path may hold a comma, so a cell is a list only as a JSON array, or where each of its items names a CSV file.
fn table_list(cell: &str) -> Vec<String> {
    let is_csv = |path: &String| path.to_lowercase().ends_with(".csv");
    let is_list = |paths: &Vec<String>| cell.starts_with("[\"") || (paths.len() > 1 && paths.iter().all(is_csv));
    key::list(cell.into()).ok().filter(is_list).unwrap_or_else(|| vec![cell.to_owned()])
}

impl Spec {
    pub fn instruction(&self) -> &str {
        self.description.as_deref().or(self.title.as_deref()).unwrap_or_default()
    }

    pub fn time_limit(&self) -> Duration {
        self.timeout.unwrap_or(Span::seconds(if self.run.is_some() { 24 * 3600 } else { 4 * 3600 })).0
    }

    /// Covers what can change a result. Who runs the task, when, and where it is shown cannot.
    pub fn text_digest(&self) -> String {
        let words = if self.run.is_some() { self.description.as_deref() } else { Some(self.instruction()) };
        let extra: std::collections::BTreeMap<_, _> = self.extra.iter().collect();
        let gates = (&self.report, &self.unverified, &self.check, &self.outputs);
        files::digest(files::to_json(&(words, &self.run, &self.blocked_by, &self.inputs, gates, extra)))
    }

    /// Covers every field.
    pub fn digest(&self) -> String {
        files::digest(files::to_json(self))
    }
}

impl Task {
    /// A task whose whole content is this text, taken literally.
    pub fn from_text(id: TaskId, text: &str) -> Self {
        let spec = Spec { description: Some(template::escape(text)), ..Spec::default() };
        Self { id, spec, progress: Progress::default() }
    }

    /// Whether one of its fields has this key as a placeholder.
    pub(crate) fn mentions(&self, key: &str) -> bool {
        placeholders::mentions(self, key)
    }

    /// Whether this key of its own is used by no placeholder, and is no field either.
    pub fn ignores(&self, key: &str) -> bool {
        !self.mentions(key) && self.option_named(key).is_none()
    }

    pub fn is_decision(&self) -> bool {
        self.spec.owner_pool.is_user()
    }

    /// Whether taking it now would call a model from the start.
    pub fn needs_agent(&self) -> bool {
        self.spec.run.is_none() || (self.spec.agent_on_failure && self.progress.meta.paused_in.is_some())
    }

    /// Whether it is one request to a model, with no tools, for a result of a given schema.
    pub fn is_single_call(&self) -> bool {
        self.spec.run.is_none()
            && self.spec.tools.as_ref().is_some_and(Vec::is_empty)
            && self.options().is_ok_and(|options| options.result_schema.is_some())
    }

    /// Its own keys, less those that its title or description already holds.
    pub fn details(&self) -> impl Iterator<Item = (&String, &serde_json::Value)> {
        let is_said =
            |key: &str| self.spec.title.iter().chain(&self.spec.description).any(|words| template::uses(words, key));
        self.own_keys().filter(move |(key, _)| !is_said(key))
    }

    /// Where one of its inputs or outputs lies, from the project's root.
    pub(crate) fn place(&self, name: &str) -> String {
        self.work_dir().place(&placeholders::with_home(name))
    }

    /// The spec with every `{{key}}` filled in. In `run` and `check` the values are quoted as data.
    pub fn resolve(&self) -> Result<Spec> {
        placeholders::resolve(self)
    }

    /// Its `uses`, filled in.
    pub fn slot_names(&self) -> Vec<String> {
        let names = self.spec.uses.iter().map(|name| self.fill(name).unwrap_or_else(|_| name.clone()));
        names.filter(|name| !name.is_empty()).collect()
    }

    /// The same for a task that is about to run: a value is refused if bash could evaluate it where it stands.
    pub fn resolve_to_run(&self) -> Result<Spec> {
        self.check_values()?;
        self.resolve()
    }

    pub(crate) fn check_values(&self) -> Result<()> {
        placeholders::check_values(self)
    }

    /// The text with each `{{key}}` filled in from this task. An error reads on from the name of what held the text.
    pub fn fill(&self, template: &str) -> Result<String> {
        placeholders::fill(template, self)
    }

    pub(crate) fn fill_command(&self, template: &str) -> Result<String> {
        placeholders::fill_command(template, self)
    }

    /// The task as it is shown: resolved, with title and description standing in for each other.
    pub fn shown(&self) -> Self {
        let mut spec = self.resolve().unwrap_or_else(|_| self.spec.clone());
        spec.title = Some(self.label());
        spec.description = spec.description.or_else(|| spec.title.clone());
        Self { id: self.id.clone(), spec, progress: self.progress.clone() }
    }

    pub fn label(&self) -> String {
        let fill = |text: &String| placeholders::fill(text, self).unwrap_or_else(|_| text.clone());
        match (&self.spec.title, &self.spec.description) {
            (Some(title), _) => fill(title),
            (None, Some(description)) => text::clip(&text::line(&fill(description)), 200).into_owned(),
            (None, None) => self.id.to_string(),
        }
    }

    /// The first of its [`tables`](Self::tables).
    pub fn table(&self) -> Option<String> {
        self.tables().into_iter().next()
    }

    /// The paths of its tables, resolved and in one spelling. A decision has no result, so a default table is not for it.
    pub fn tables(&self) -> Vec<String> {
        let mut tables = Vec::new();
        for written in self.spec.table.iter().filter(|_| !self.is_decision()).flat_map(|cell| table_list(cell)) {
            let path = placeholders::fill(&written, self).ok().map(|path| Self::table_key(&path));
            tables.extend(path.filter(|path| !tables.contains(path)));
        }
        tables
    }

    pub fn table_key(path: &str) -> String {
        let mut key = PathBuf::new();
        for part in files::expand_home(path).components() {
            match part {
                Component::CurDir => {}
                Component::ParentDir if key.file_name().is_some() => drop(key.pop()),
                part => key.push(part),
            }
        }
        key.to_string_lossy().into_owned()
    }

    /// Whether its commands run with `errexit` and `pipefail`. `by_default` is the project's setting.
    pub fn is_strict(&self, by_default: bool) -> bool {
        self.options().ok().and_then(|options| options.strict_shell).unwrap_or(by_default)
    }

    /// Whether its `inputs` cover this path from the project's root, or its commands name it or were seen to read it.
    pub fn reads(&self, project: &Project, name: &str) -> bool {
        let inputs = self.resolve().map(|spec| spec.inputs).unwrap_or_default();
        let basis = self.progress.meta.record.basis.as_ref();
        inputs.iter().any(|input| Survey::covers(Self::table_key(input).as_ref(), name.as_ref()))
            || basis.is_some_and(|basis| basis.named_files().any(|file| file == name))
            || self.named_paths(project).iter().any(|file| file == name)
    }

    /// Refuses a task that could never be done as written.
    pub fn validate(&self) -> Result<()> {
        let spec = &self.spec;
        if spec.instruction().is_empty() && spec.run.is_none() {
            return Err(invalid!("the task is empty; give it a `title`, a `description` or a `run` command"));
        }
        if spec.column.is_some() && spec.table.is_none() {
            return Err(invalid!("`column` is a place in a `table`; name the table, or rename your own column"));
        }
        if spec.max_attempts.is_some_and(|most| most > 1_000_000) || spec.column.is_some_and(|place| place > 1_000_000)
        {
            return Err(invalid!("`column` and `max_attempts` go up to 1000000"));
        }
        answers::check(self)?;
        placeholders::check(self)
    }
}
