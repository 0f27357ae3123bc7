//! Comparing the files that a rerun has written with those that the project has.

use std::collections::BTreeSet;
use std::path::PathBuf;

use itertools::Itertools;
use results::{Survey, output_difference};
use system::path::{from_name, normalised};
use task_core::Plan;

use super::backup;
use crate::attempt::start::output_files;
use crate::session::Session;

/// With more, a list would hide the first.
const MOST_NAMED: usize = 5;

/// `learned` are the outputs that the task does not declare.
pub(super) fn differences(session: &Session, plan: &Plan, learned: &[&str]) -> Vec<String> {
    let project = &session.runtime.project;
    let mut survey = Survey::new(project, false);
    let mut all = BTreeSet::from_iter(learned.iter().map(|name| project.path(from_name(name))));
    for name in &plan.outputs {
        let now = output_files(session, name);
        // One that is not written at all has been named already.
        if !now.is_empty() {
            let then = survey.expand(&normalised(name)).unwrap_or_default();
            all.extend(
                then.iter()
                    .flat_map(|top| Survey::files_under(top).unwrap_or_default())
                    .chain(now),
            );
        }
    }
    let difference = |path: &PathBuf| {
        let name = project.relative(path);
        let now = session.path(path).ok()?;
        let original = backup::original(project, &session.folder, path);
        let then = if original.exists() { &original } else { path };
        let how = match (then.exists(), now.exists()) {
            (true, true) => output_difference(&name, then, &now)?,
            (_, false) => "is not written".to_owned(),
            (false, true) => "is new".to_owned(),
        };
        Some(format!("the output {name} {how}"))
    };
    let mut found = Vec::from_iter(
        all.iter()
            .unique_by(|path| {
                session
                    .path(path)
                    .ok()?
                    .canonicalize()
                    .ok()
                    .or(Some(path.into()))
            })
            .filter_map(difference),
    );
    if found.len() > MOST_NAMED {
        let more = found.split_off(MOST_NAMED).len();
        found.push(format!("{more} more outputs differ"));
    }
    found
}
