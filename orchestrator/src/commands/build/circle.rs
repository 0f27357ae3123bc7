//! A circle none of whose tasks has ever passed, since each fails for want of another's file.

use landing::Changes;
use results::Look;
use system::{Project, text};
use task_core::{BlockedKind, Task};

/// In words. Only what those tasks began to write tells whose the files are.
pub(super) fn unstarted_circle(project: &Project, tasks: &[Task]) -> Option<String> {
    let failed = Vec::from_iter(
        tasks
            .iter()
            .filter(|task| task.progress.blocked_kind == Some(BlockedKind::Failed)),
    );
    let begun = Vec::from_iter(
        failed
            .iter()
            .map(|task| Changes::of(project, task).ok().flatten()),
    );
    let lacks = |at: usize| {
        let looks = failed[at]
            .progress
            .meta
            .record
            .basis
            .iter()
            .flat_map(|basis| &basis.looks);
        looks
            .filter(|(_, look)| **look == Look::Absent)
            .find_map(|(name, _)| {
                let has_begun =
                    |changes: &Changes| changes.list.iter().any(|change| change.path == *name);
                let writer = (0..failed.len())
                    .find(|other| *other != at && begun[*other].as_ref().is_some_and(has_begun))?;
                Some((name, writer))
            })
    };
    let next = Vec::from_iter((0..failed.len()).map(lacks));
    (0..failed.len()).find_map(|start| {
        let mut steps = Vec::new();
        let mut at = start;
        while steps.is_empty() || at != start {
            let (name, writer) = next[at].filter(|_| steps.len() < failed.len())?;
            steps.push(format!(
                "{} needs {name} from {}",
                failed[at].id, failed[writer].id
            ));
            at = writer;
        }
        Some(text::join(steps, ", and "))
    })
}
