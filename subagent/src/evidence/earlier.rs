//! What a model made up in a task's earlier attempts. The files that it wrote then may still be
//! there, so it is worked out from each attempt's own folder, which neither a kill nor a retry
//! takes away.

use std::collections::BTreeSet;
use std::path::Path;

use system::{Result, files};
use task_core::Task;

use super::examine::Evidence;
use crate::log::{BEGUN_FILE, LOG_FILE, steps_in};

/// In the folder of an attempt that is over: the numbers that its model made up, which later
/// attempts must know.
pub const INVENTED_FILE: &str = "invented.json";

/// `folder` is the present attempt's.
pub(crate) fn typed_earlier(task: &Task, folder: &Path) -> Result<Vec<String>> {
    let mut all: BTreeSet<String> = task.progress.meta.record.echoed.iter().cloned().collect();
    // A lone subagent's neighbours are other tasks.
    if let Some(attempts) = folder
        .parent()
        .filter(|parent| parent.ends_with(task.id.as_str()) && task.progress.owner.is_some())
    {
        for earlier in files::list(attempts)?
            .map(|name| attempts.join(name))
            .filter(|earlier| earlier != folder)
        {
            all.extend(invented_in(&earlier)?);
        }
    }
    Ok(all.into_iter().collect())
}

fn invented_in(folder: &Path) -> Result<Vec<String>> {
    if let Some(known) = files::read_json(&folder.join(INVENTED_FILE)) {
        return Ok(known);
    }
    let mut steps = steps_in(folder)?;
    // A kill leaves the step that was under way here alone. If it did end, typing it twice changes
    // nothing.
    steps.extend(files::read_json(&folder.join(BEGUN_FILE)));
    if steps.is_empty() {
        return Ok(Vec::new());
    }
    let invented = Evidence {
        log: &folder.join(LOG_FILE),
        steps: &steps,
        typed_earlier: &[],
    }
    .invented()?;
    let _ = files::write(
        &folder.join(INVENTED_FILE),
        files::to_json(&invented).as_bytes(),
    );
    Ok(invented)
}
