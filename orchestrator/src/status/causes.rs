//! Blocked tasks as `status` and `report` show them: one entry, and one command, for all that share
//! a cause.

use board_core::Board;
use itertools::Itertools;
use serde_json::{Value, json};
use system::{Result, TaskId, text};
use task_core::{BlockedKind, Task};
use teammate::remarks;

use crate::app::BoardChoice;

pub struct Group<'a> {
    /// Never empty.
    tasks: Vec<&'a Task>,
    choice: &'a BoardChoice,
}

/// Decisions and reviews first, then the largest groups, then what was cancelled.
pub fn groups<'a>(blocked: &[&'a Task], choice: &'a BoardChoice) -> Vec<Group<'a>> {
    let alone = |kind| {
        blocked
            .iter()
            .filter(move |task| task.progress.blocked_kind == Some(kind))
            .map(|task| vec![*task])
    };
    let reviews = Vec::from_iter(blocked.iter().copied().filter(|task| task.awaits_review()));
    alone(BlockedKind::Decision)
        .chain(Some(reviews).filter(|tasks| !tasks.is_empty()))
        .chain(board_core::by_cause(blocked.iter().copied()))
        .chain(alone(BlockedKind::Cancelled))
        .map(|tasks| Group { tasks, choice })
        .collect()
}

/// Each of these tasks, and those that share its cause.
pub fn with_alike(board: &Board, ids: &[TaskId]) -> Result<Vec<TaskId>> {
    let ids = ids
        .iter()
        .map(|id| Ok(board.require(id)?.id))
        .collect::<Result<Vec<_>>>()?;
    let tasks = board.scan()?.tasks;
    let groups = board_core::by_cause(&tasks)
        .into_iter()
        .filter(|group| group.iter().any(|task| ids.contains(&task.id)));
    Ok(groups
        .flatten()
        .map(|task| &task.id)
        .chain(&ids)
        .unique()
        .cloned()
        .collect())
}

/// The command that moves one blocked task on.
pub fn remedy(task: &Task, choice: &BoardChoice) -> String {
    let flag = choice.flag();
    let id = text::shell_word(task.id.as_str());
    match task.progress.blocked_kind {
        Some(BlockedKind::Decision | BlockedKind::Question) => {
            remarks::answer_commands(task, &flag).join("  # or: ")
        }
        Some(BlockedKind::Review) => format!(
            "orchestrator task diff{flag} {id}  # then: orchestrator task accept{flag} {id}"
        ),
        _ => format!("orchestrator task retry{flag} {id}"),
    }
}

impl Group<'_> {
    /// It speaks for the group.
    pub fn first(&self) -> &Task {
        self.tasks[0]
    }

    pub fn ids(&self) -> String {
        text::list_first(self.tasks.iter().map(|task| &task.id), 3)
    }

    /// The task whose error is shown, where the others' differ in their values.
    pub fn example(&self) -> Option<&TaskId> {
        let last_words =
            |task: &Task| text::cause(task.progress.reason.as_deref().unwrap_or_default());
        let first = self.first();
        let shown = last_words(self.first());
        let has_own_words = matches!(
            first.progress.blocked_kind,
            Some(BlockedKind::Failed | BlockedKind::Review)
        );
        (has_own_words && self.tasks.iter().any(|task| last_words(task) != shown))
            .then_some(&first.id)
    }

    /// The other ways in which the question was put. Whoever answers them all should know that
    /// there are some.
    pub fn other_wordings(&self) -> Vec<&str> {
        let asked = self
            .tasks
            .iter()
            .filter(|task| task.progress.blocked_kind == Some(BlockedKind::Question));
        asked
            .filter_map(|task| task.progress.reason.as_deref())
            .unique()
            .skip(1)
            .collect()
    }

    pub fn remedy(&self) -> String {
        let flag = self.choice.flag();
        let id = text::shell_word(self.first().id.as_str());
        match self.first().progress.blocked_kind {
            _ if self.tasks.len() == 1 => remedy(self.first(), self.choice),
            Some(BlockedKind::Review) => format!(
                "orchestrator task diff{flag}  # then: orchestrator task accept{flag} --all"
            ),
            Some(BlockedKind::Question) => {
                format!("orchestrator task answer{flag} --alike {id} \"...\"")
            }
            _ => format!("orchestrator task retry{flag} --alike {id}"),
        }
    }

    pub fn json(&self) -> Value {
        let progress = &self.first().progress;
        let ids: Vec<_> = self.tasks.iter().map(|task| &task.id).collect();
        json!({"blocked_kind": progress.blocked_kind, "reason": progress.reason, "tasks": ids, "command": self.remedy()})
    }
}
