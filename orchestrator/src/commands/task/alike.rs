//! `task answer --alike`: one answer for all the tasks that ask a question, or are about to.

use board_core::{Board, OpenTask};
use system::{Result, TaskId, invalid, note, text};
use task_core::{Answer, BlockedKind, Task};

/// The tasks that a halt has kept from asking the same question are given the answer, or each would
/// pay to ask it. Returns those that did ask.
pub fn answer_ahead(board: &Board, id: &TaskId, answer: &str) -> Result<Vec<TaskId>> {
    let named = board.require(id)?;
    if answer.trim().is_empty() {
        return Err(invalid!("the answer is empty; say what you decided"));
    }
    let tasks = board.scan()?.tasks;
    let group = board_core::by_cause(&tasks)
        .into_iter()
        .find(|group| group.iter().any(|task| task.id == named.id));
    let Some(group) = group else {
        return Ok(vec![named.id]);
    };
    let holds = board.holds();
    let is_cause = group
        .iter()
        .any(|task| holds.streak().any(|other| *other == task.id));
    if holds.is_halted() && is_cause && named.progress.blocked_kind == Some(BlockedKind::Question) {
        // Where one wording made them all, a task with another is about something else.
        let is_of_kind = |task: &Task| wording(task) == wording(&named);
        let is_one_kind = group.iter().all(|task| is_of_kind(task));
        let waiting: Vec<_> = tasks
            .iter()
            .filter(|task| holds.halts(&OpenTask::from(*task)))
            .filter(|task| !is_one_kind || is_of_kind(task))
            .map(|task| &task.id)
            .collect();
        let answer = Answer {
            question: named.progress.reason.clone().unwrap_or_default(),
            answer: answer.to_owned(),
        };
        note!(
            "{} that had not asked yet got the answer too",
            text::count(board.answer_ahead(&waiting, &answer)?, "task")
        );
    }
    Ok(group.iter().map(|task| task.id.clone()).collect())
}

/// With its placeholders as they were written.
fn wording(task: &Task) -> (&str, Option<&str>) {
    (task.spec.instruction(), task.spec.run.as_deref())
}
