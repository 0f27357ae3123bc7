use std::sync::Arc;

use jiff::Timestamp;
use system::{TaskId, locked};
use task_core::{BlockedKind, Decline, Pool, State, Task};

use crate::schedule::groups::Row;
use crate::team::Member;

/// As much of an unfinished task as scheduling needs. A worker keeps one for each, so it is small.
#[derive(Clone, Debug)]
pub struct OpenTask {
    pub id: TaskId,
    pub state: State,
    pub blocked_kind: Option<BlockedKind>,
    pub blocked_by: Vec<TaskId>,
    /// The part of `blocked_by` that is not done.
    pub waits_for: Vec<TaskId>,
    pub uses: Vec<String>,
    pub needs_agent: bool,
    pub not_before: Option<Timestamp>,
    /// With `id` and `order`, this names one moment in one task's life.
    pub revision: u64,
    pub order: i64,
    /// Whether a model may be called for it, if only after its command has failed.
    pub(crate) may_spend: bool,
    pub(crate) pool: Pool,
    pub(crate) needs: Vec<String>,
    pub(crate) priority: i64,
    /// Its place in a `solve_once` group.
    pub(crate) row: Option<Arc<Row>>,
    /// Those who declined the task as it now reads.
    pub(crate) declined: Vec<Decline>,
}

impl From<&Task> for OpenTask {
    fn from(task: &Task) -> Self {
        let spec = &task.spec;
        let meta = &task.progress.meta;
        Self {
            id: task.id.clone(),
            state: task.progress.state,
            blocked_kind: task.progress.blocked_kind,
            blocked_by: spec.blocked_by.clone(),
            waits_for: spec.blocked_by.clone(),
            uses: task.slot_names(),
            needs_agent: task.needs_agent(),
            may_spend: spec.may_have_agent(),
            not_before: meta.not_before,
            pool: spec.owner_pool.clone(),
            needs: spec.needs.clone(),
            priority: spec.priority,
            row: Row::of(task).map(Arc::new),
            order: meta.order,
            revision: meta.revision,
            declined: meta
                .declined
                .iter()
                .filter(|decline| decline.task == spec.digest())
                .cloned()
                .collect(),
        }
    }
}

impl OpenTask {
    /// The name that [`GroupSays::Wait`](crate::schedule::groups::GroupSays::Wait) gives its
    /// `solve_once` group.
    pub fn group(&self) -> Option<&str> {
        self.row.as_ref().map(|row| row.group.as_str())
    }
}

impl Member {
    /// Whether pool and skills match. No model is asked.
    pub fn fits(&self, task: &OpenTask) -> bool {
        let Ok(identity) = &self.identity else {
            return false;
        };
        let mut pools = locked(&self.pools);
        let admitted = match pools.get(&task.pool) {
            Some(known) => *known,
            None => *pools
                .entry(task.pool.clone())
                .or_insert(task.pool.admits(&self.name)),
        };
        let has = |need: &String| {
            identity
                .skills
                .iter()
                .any(|skill| skill.to_lowercase() == need.to_lowercase())
        };
        admitted && task.needs.iter().all(has)
    }

    pub(crate) fn decline_of<'a>(&self, task: &'a OpenTask) -> Option<&'a Decline> {
        let identity = self.identity.as_ref().ok()?;
        task.declined
            .iter()
            .find(|decline| decline.by == self.name && decline.identity == identity.digest)
    }
}
