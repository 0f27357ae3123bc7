//! Whether the evidence that was recorded is still there.

use estimates::scan;
use results::Source;
use system::{Project, Result};
use task_core::Task;

use super::lines::{for_each_range, statements};
use crate::log::LOG_FILE;

/// Checks that each number which a model reported still stands at its recorded line. Returns what
/// does not.
pub fn recheck(project: &Project, task: &Task) -> Result<Vec<String>> {
    let meta = &task.progress.meta;
    let mut open: Vec<(&String, u64, &String)> = meta
        .record
        .provenance
        .sources
        .iter()
        .filter(|_| task.progress.result.is_some())
        .filter_map(|(path, source)| match source {
            Source::Log { line, text } => Some((path, *line, text)),
            _ => None,
        })
        .collect();
    let log = format!("{}/{LOG_FILE}", meta.folder.as_deref().unwrap_or_default());
    open.sort_by_key(|(_, line, _)| *line);
    let mut lost = Vec::new();
    let mut unread = open.as_slice();
    for_each_range(
        &project.path(&log),
        (!open.is_empty()).then_some(1..u64::MAX).into_iter(),
        |_, whole| {
            let raw: Vec<&str> = whole.lines().collect();
            for (lines, stated) in statements(whole, 1) {
                let (here, later) =
                    unread.split_at(unread.partition_point(|(_, line, _)| line <= lines.end()));
                unread = later;
                for found @ (_, line, text) in here {
                    // A line that was recorded with no others joined to it counts as it stands.
                    let own = raw
                        .get((*line as usize).wrapping_sub(1))
                        .copied()
                        .unwrap_or_default();
                    let has = |line: &str| {
                        scan(line)
                            .iter()
                            .any(|number| Ok(number.value) == text.parse())
                    };
                    if !(has(own)
                        || own.contains(&text.replace('.', ",")) && text.contains('.')
                        || (lines.contains(line) && has(&stated)))
                    {
                        lost.push(*found);
                    }
                }
            }
        },
    )?;
    lost.extend(unread);
    Ok(lost
        .iter()
        .map(|(path, line, text)| format!("{path} = {text} is not at {log}:{line}"))
        .collect())
}
