//! What whoever adds tasks should hear at once: how each decision is settled, and what will never
//! start.

use board_core::{Board, OpenTask, Team};
use itertools::Itertools;
use system::{TaskId, text};
use task_core::{BlockedKind, Task};

const MOST: usize = 10;

/// The command that settles a blocked task; with choices, one for each. `flag` names the board.
pub fn answer_commands(task: &Task, flag: &str) -> Vec<String> {
    let start = format!(
        "orchestrator task answer{flag} {}",
        text::shell_word(task.id.as_str())
    );
    let choices = if task.is_decision() {
        task.shown().spec.answer_choices
    } else {
        Vec::new()
    };
    if choices.is_empty() {
        return vec![format!("{start} \"...\"")];
    }
    choices
        .iter()
        .map(|choice| {
            format!(
                "{start} {}",
                text::shell_word(choice).trim_start_matches("-- ")
            )
        })
        .collect()
}

/// One remark for each open decision that these tasks are, or wait for.
pub fn decisions(board: &Board, tasks: &[Task]) -> Vec<String> {
    let own = tasks
        .iter()
        .filter(|task| task.is_decision())
        .map(|task| &task.id);
    let given: std::collections::HashSet<&TaskId> = tasks.iter().map(|task| &task.id).collect();
    let awaited = tasks
        .iter()
        .flat_map(|task| &task.spec.blocked_by)
        .filter(|id| !given.contains(id))
        .take(1000);
    let open: Vec<Task> = own
        .chain(awaited.unique())
        .filter_map(|id| board.get(id).ok()?)
        .filter(|task| task.progress.blocked_kind == Some(BlockedKind::Decision))
        .take(MOST)
        .collect();
    if open.is_empty() {
        return Vec::new();
    }
    let all = board.scan_as(|task| {
        Some((task.id, task.spec.blocked_by)).filter(|(_, waits)| !waits.is_empty())
    });
    let all = all.map(|scan| scan.tasks).unwrap_or_default();
    let remark = |decision: &Task| {
        let waiting = text::list_first(
            all.iter()
                .filter(|(_, waits)| waits.contains(&decision.id))
                .map(|(id, _)| id),
            MOST,
        );
        let waiting = if waiting.is_empty() {
            "Nothing waits for it".to_owned()
        } else {
            format!("Waiting for it: {waiting}")
        };
        let commands = text::join(answer_commands(decision, "").into_iter().take(MOST), "\n  ");
        format!(
            "{} is a decision. {waiting}. Only a person can settle it, with:\n  {commands}",
            decision.id
        )
    };
    open.iter().map(remark).collect()
}

/// Those of the tasks that no teammate fits; with `must_run`, no running one.
pub fn unclaimable(board: &Board, tasks: &[Task], must_run: bool) -> Option<String> {
    let mut members = Team::of(board.project()).members().ok()?;
    members.retain(|member| !must_run || member.presence.is_some());
    let lacking = tasks
        .iter()
        .filter(|task| !task.is_decision())
        .filter(|task| {
            let open = OpenTask::from(*task);
            !members.iter().any(|member| member.fits(&open))
        });
    Some(text::list_first(lacking.map(|task| &task.id), MOST)).filter(|ids| !ids.is_empty())
}

/// All of it, in words for a model. Only the main conversation can start a teammate.
pub fn after_adding(board: &Board, tasks: &[Task], is_teammate: bool) -> Vec<String> {
    let cure = if is_teammate {
        "say so in your summary"
    } else {
        "call spawn_agent with a name in that pool, and the skills that are needed"
    };
    let idle = unclaimable(board, tasks, true)
        .map(|ids| format!("No running teammate can claim {ids}; {cure}."));
    let missing = Some(text::list_first(board.missing_dependencies(tasks), MOST))
        .filter(|ids| !ids.is_empty())
        .map(|ids| format!("Not on the board, but waited for: {ids}."));
    missing
        .into_iter()
        .chain(idle)
        .chain(decisions(board, tasks))
        .collect()
}
