//! Trying each distinct `check` before any work is done, in a view that is thrown away.

use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;
use subagent::{Runtime, check_again};
use system::text;
use task_core::{Plan, State, Task};
use tokio_util::sync::CancellationToken;

use super::{Findings, Level};

const PATIENCE: Duration = Duration::from_secs(60);
/// A grid's checks differ only in their values, so a few speak for all.
const MOST_OF_ONE_WORDING: usize = 50;
/// What shells and interpreters say of a command that they cannot start.
const CANNOT_START: [&str; 7] = [
    "status 126",
    "status 127",
    "command not found",
    "syntax error near",
    "unexpected EOF while looking",
    "can't open file",
    ": No module named",
];

fn cannot_start(failure: &str) -> bool {
    let says_so = |line: &str| {
        CANNOT_START.iter().any(|words| line.contains(words))
            && !line.contains("ModuleNotFoundError")
    };
    failure.lines().any(says_so)
}

/// Whether the work may yet make what its check lacks.
fn may_come(plan: &Plan, failure: &str) -> bool {
    let said = failure.split_once('\n').map_or("", |(_, said)| said);
    let is_of_file = said.contains("No such file") || said.contains("can't open file");
    is_of_file
        && (!plan.blocked_by.is_empty()
            || plan
                .outputs
                .iter()
                .chain(&plan.may_change)
                .any(|name| said.contains(name.as_str())))
}

pub(super) async fn examine(runtime: &Arc<Runtime>, tasks: &[Task], findings: &mut Findings) {
    let mut by_wording: IndexMap<&String, IndexMap<_, (Plan, Vec<&Task>)>> = IndexMap::new();
    for task in tasks
        .iter()
        .filter(|task| task.progress.state == State::Pending)
    {
        // One that needs a decision's answer cannot be filled in yet.
        if let (Some(wording), Ok(()), Ok(plan)) =
            (&task.spec.check, task.require_answers(), task.plan_to_run())
        {
            let key = (plan.check.clone(), plan.work_dir.clone());
            by_wording
                .entry(wording)
                .or_default()
                .entry(key)
                .or_insert((plan, Vec::new()))
                .1
                .push(task);
        }
    }
    if !by_wording.is_empty()
        && let Some(why) = sandbox::view_obstacle(&runtime.project, &runtime.settings())
    {
        findings.add(
            Level::Warning,
            "checks",
            format!("none was tried, since {why}"),
        );
        return;
    }
    for (wording, distinct) in by_wording {
        let mut verdicts: IndexMap<&str, (Level, String, Vec<&Task>)> = IndexMap::new();
        let untried = distinct.len().saturating_sub(MOST_OF_ONE_WORDING);
        for (plan, own) in distinct.into_values().take(MOST_OF_ONE_WORDING) {
            let cancel = CancellationToken::new();
            let mut tried = Box::pin(check_again(runtime, own[0], &[], &cancel));
            let failures = tokio::select! {
                failures = &mut tried => failures,
                () = tokio::time::sleep(PATIENCE) => {
                    cancel.cancel();
                    tried.await
                }
            };
            let is_slow = cancel.is_cancelled();
            let failure = failures.map_or_else(|error| Some(error.to_string()), |all| all?.pop());
            let (level, verdict, detail) = match failure {
                _ if is_slow => (Level::Warning, "did not end within a minute", String::new()),
                None => (
                    Level::Warning,
                    "passes before any work is done, so it cannot show that the work was done",
                    String::new(),
                ),
                Some(why) if cannot_start(&why) && !may_come(&plan, &why) => (
                    Level::Problem,
                    "cannot run",
                    format!(": {}", text::cause(&why)),
                ),
                Some(_) => (
                    Level::Ok,
                    "runs, and fails until the work is done",
                    String::new(),
                ),
            };
            verdicts
                .entry(verdict)
                .or_insert((level, detail, Vec::new()))
                .2
                .extend(own);
            if is_slow {
                break;
            }
        }
        for (verdict, (level, detail, tasks)) in verdicts {
            let ids = text::list_first(tasks.iter().map(|task| &task.id), 3);
            findings.add(
                level,
                "checks",
                format!("`{}` ({ids}) {verdict}{detail}", text::clip(wording, 100)),
            );
        }
        if untried > 0 {
            findings.add(
                Level::Ok,
                "checks",
                format!(
                    "{untried} more like `{}` were not tried",
                    text::clip(wording, 100)
                ),
            );
        }
    }
}
