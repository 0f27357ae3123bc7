//! What keeps a bad attempt from harming the project: the sandbox, and private views.

use subagent::{Runtime, protection};
use system::text;
use task_core::settings::Settings;
use task_core::{State, Task};

use super::{Findings, Level};
use crate::warnings::safeguards;

pub(super) fn examine(
    runtime: &Runtime,
    tasks: &[Task],
    needs_model: bool,
    findings: &mut Findings,
) {
    let project = &runtime.project;
    let settings = Settings::load(project).unwrap_or_default();
    match (
        runtime.sandbox_state(),
        protection::sandbox_weakness(&settings),
    ) {
        (Err(error), _) => findings.add(Level::Problem, "sandbox", error),
        (_, Some(weakness)) => findings.add(
            if needs_model {
                Level::Warning
            } else {
                Level::Ok
            },
            "sandbox",
            weakness,
        ),
        (_, None) => {
            let name = protection::sandbox_name().unwrap_or_default();
            findings.add(
                Level::Ok,
                "sandbox",
                format!("agents' commands are confined, by {name}"),
            );
        }
    }
    if !safeguards::wants_views(&settings, tasks) {
        return findings.add(
            Level::Ok,
            "views",
            "they are switched off, so tasks write straight into the project",
        );
    }
    findings.add_each(
        Level::Warning,
        "views",
        safeguards::outside_views(project, tasks),
    );
    if sandbox::view_obstacle(project, &settings).is_some() {
        let is_limited = |task: &&Task| {
            task.progress.state == State::Pending && !task.spec.may_change.is_empty()
        };
        let limited = text::list_first(tasks.iter().filter(is_limited).map(|task| &task.id), 5);
        if !limited.is_empty() {
            findings.add(
                Level::Problem,
                "views",
                format!("{limited} would fail, since `may_change` needs a private view"),
            );
        }
        return;
    }
    match protection::describe_views(project, &settings) {
        Ok((kind, limits)) => {
            findings.add(Level::Ok, "views", format!("each is {kind}"));
            findings.add_each(Level::Warning, "views", limits);
        }
        Err(error) => findings.add(Level::Problem, "views", error),
    }
    for (words, _) in protection::servers_and_views(project, &settings)
        .into_iter()
        .filter(|(_, is_outside)| !is_outside)
    {
        findings.add(Level::Ok, "views", words);
    }
}
