//! A task is what a person wrote (`Spec`) and what became of it (`Progress`), stored as one flat
//! JSON object.

mod answers;
pub mod fields;
mod placeholders;
mod plan;
mod pool;
mod progress;
pub(crate) mod spec;
mod table_of_fields;
mod work_dir;

use itertools::Itertools;
pub use plan::{EstimatesFrom, Pick, Plan};
pub use pool::Pool;
pub use progress::{Answer, BlockedKind, Decline, Format, Meta, Progress, Proposal, State};
use results::Product;
use serde::{Deserialize, Serialize};
pub use spec::Spec;
use system::path::normalised;
use system::{Fields, Result, TaskId, invalid, key, text};
pub use work_dir::WorkDir;

use crate::outcome::Record;
use crate::template;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Fields")]
pub struct Task {
    pub id: TaskId,
    #[serde(flatten)]
    pub spec: Spec,
    #[serde(flatten)]
    pub progress: Progress,
}

/// One path may hold a comma, so a cell is a list only as a JSON array, or where each of its items
/// names a CSV file.
fn table_list(cell: &str) -> Vec<String> {
    let is_csv = |path: &String| path.to_lowercase().ends_with(".csv");
    let is_list = |paths: &Vec<String>| {
        cell.starts_with("[\"") || (paths.len() > 1 && paths.iter().all(is_csv))
    };
    key::list(cell.into())
        .ok()
        .filter(is_list)
        .unwrap_or_else(|| vec![cell.to_owned()])
}

impl Task {
    /// A task whose whole content is this text, taken literally.
    pub fn from_text(id: TaskId, text: &str) -> Self {
        let spec = Spec {
            description: Some(template::escape(text)),
            ..Spec::default()
        };
        Self {
            id,
            spec,
            progress: Progress::default(),
        }
    }

    pub fn is_decision(&self) -> bool {
        self.spec.owner_pool.is_user()
    }

    /// Whether taking it now would call a model from the start.
    pub fn needs_agent(&self) -> bool {
        let meta = &self.progress.meta;
        let has_begun = meta.paused_in.is_some() || meta.proposal.is_some();
        self.spec.run.is_none() || (self.spec.on_failure.is_some() && has_begun)
    }

    pub fn awaits_review(&self) -> bool {
        self.progress.blocked_kind == Some(BlockedKind::Review)
    }

    /// Whether its attempt only lands changes that a person has accepted.
    pub fn is_accepted(&self) -> bool {
        self.progress
            .meta
            .proposal
            .as_ref()
            .is_some_and(|it| it.is_accepted)
    }

    /// Whether it is one request to a model, with no tools, for a result of a given schema.
    pub fn is_single_call(&self) -> bool {
        self.spec.run.is_none()
            && self.spec.tools.as_ref().is_some_and(Vec::is_empty)
            && self.spec.result_schema.is_some()
    }

    /// Whether its title or description holds this key.
    pub(crate) fn says(&self, key: &str) -> bool {
        let mut words = self.spec.title.iter().chain(&self.spec.description);
        words.any(|words| template::uses(words, key))
    }

    /// Its own keys, less those that its title or description already holds.
    pub fn details(&self) -> impl Iterator<Item = (&String, &serde_json::Value)> {
        self.spec.keys.iter().filter(|(key, _)| !self.says(key))
    }

    /// Its `uses`, filled in.
    pub fn slot_names(&self) -> Vec<String> {
        self.spec
            .uses
            .iter()
            .map(|name| self.fill(name).unwrap_or_else(|_| name.clone()))
            .filter(|name| !name.is_empty())
            .collect()
    }

    /// The task as it is shown: resolved, with title and description standing in for each other.
    pub fn shown(&self) -> Self {
        let mut spec = self
            .plan()
            .map_or_else(|_| self.spec.clone(), Plan::into_spec);
        spec.title = Some(self.label());
        spec.description = spec.description.or_else(|| spec.title.clone());
        Self {
            id: self.id.clone(),
            spec,
            progress: self.progress.clone(),
        }
    }

    pub fn label(&self) -> String {
        let fill = |text: &String| self.fill(text).unwrap_or_else(|_| text.clone());
        match (&self.spec.title, &self.spec.description) {
            (Some(title), _) => fill(title),
            (None, Some(description)) => {
                text::clip(&text::line(&fill(description)), 200).into_owned()
            }
            (None, None) => self.id.to_string(),
        }
    }

    /// The first of its [`tables`](Self::tables).
    pub fn table(&self) -> Option<String> {
        self.tables().into_iter().next()
    }

    /// The paths of its tables, resolved and in one spelling. A decision has no result, so a
    /// default table is not for it.
    pub fn tables(&self) -> Vec<String> {
        let written = match &self.spec.table {
            Some(cell) if !self.is_decision() => table_list(cell),
            _ => Vec::new(),
        };
        let filled = written.iter().filter_map(|path| self.fill(path).ok());
        filled.map(|path| normalised(&path)).unique().collect()
    }

    /// The record of its result, if it is done.
    pub(crate) fn done_record(&self) -> Option<&Record> {
        (self.progress.state == State::Done).then_some(&self.progress.meta.record)
    }

    /// Empty unless it is done.
    pub fn product(&self) -> Product {
        Product::new(
            self.progress.result.clone().unwrap_or_default(),
            self.progress.meta.record.provenance.clone(),
        )
    }

    /// Whether it has printed or written any, which a saved table may show.
    pub fn has_estimations(&self) -> bool {
        self.progress.meta.record.provenance.found.is_some()
    }

    /// Every estimation and descriptive table that its result's attempt printed or wrote.
    pub fn found(&self, project: &system::Project) -> results::Found {
        let name = self
            .done_record()
            .and_then(|record| record.provenance.found.as_ref());
        name.and_then(|name| results::Found::load(project, name))
            .unwrap_or_default()
    }

    /// Refuses a task that could never be done as written.
    pub fn validate(&self) -> Result<()> {
        let spec = &self.spec;
        if spec.instruction().is_empty() && spec.run.is_none() {
            return Err(invalid!(
                "the task is empty; give it a `title`, a `description` or a `run` command"
            ));
        }
        if spec.column.is_some() && spec.table.is_none() {
            return Err(invalid!(
                "`column` is a place in a `table`; name the table, or rename your own column"
            ));
        }
        if spec.max_attempts.is_some_and(|most| most > 1_000_000)
            || spec.column.is_some_and(|place| place > 1_000_000)
        {
            return Err(invalid!("`column` and `max_attempts` go up to 1000000"));
        }
        answers::check(self)?;
        if spec.private_view == Some(false) && !spec.may_change.is_empty() {
            return Err(invalid!(
                "`may_change` needs a private view, which `private_view` turns off; drop one of \
                 them"
            ));
        }
        let is_plain = spec.templates().all(|text| template::is_plain(text));
        if is_plain {
            Ok(())
        } else {
            self.plan().map(drop)
        }
    }
}
