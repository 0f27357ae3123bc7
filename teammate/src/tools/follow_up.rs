//! A task that an agent adds gets no right, and no allowance, that the agent's own task lacks.

use system::path::{covers, normalised};
use system::{Result, invalid};
use task_core::Task;

fn least<T: Ord + Copy>(own: Option<T>, parents: Option<T>) -> Option<T> {
    own.into_iter().chain(parents).min()
}

/// Refuses what only a person may switch off.
pub fn require_guards(task: &Task) -> Result<()> {
    if task.spec.private_view == Some(false) {
        return Err(invalid!("only the user may set `private_view` to false"));
    }
    if task.spec.needs_review == Some(false) {
        return Err(invalid!(
            "only the user may set `needs_review` to false; leave it out"
        ));
    }
    Ok(())
}

pub(crate) fn inherit(parent: &Task, task: &mut Task) -> Result<()> {
    let from = &parent.spec;
    let spec = &mut task.spec;
    if let Some(allowed) = &from.tools {
        spec.tools
            .get_or_insert_with(|| allowed.clone())
            .retain(|tool| allowed.contains(tool));
    }
    spec.token_limit = least(spec.token_limit, from.token_limit);
    spec.max_turns = least(spec.max_turns, from.max_turns);
    spec.max_attempts = least(spec.max_attempts, from.max_attempts);
    spec.timeout = least(
        spec.timeout.map(|span| span.0),
        from.timeout.map(|span| span.0),
    )
    .map(system::Span);
    let slots = parent
        .slot_names()
        .into_iter()
        .filter(|slot| !spec.uses.contains(slot))
        .collect::<Vec<_>>();
    spec.uses.extend(slots);
    spec.private_view = from
        .private_view
        .filter(|is_on| *is_on)
        .or(spec.private_view);
    spec.needs_review = from
        .needs_review
        .filter(|is_on| *is_on)
        .or(spec.needs_review);
    spec.strict_shell = from
        .strict_shell
        .filter(|is_on| *is_on)
        .or(spec.strict_shell);
    if from.may_change.is_empty() {
        Ok(())
    } else {
        limit_changes(parent, task)
    }
}

fn limit_changes(parent: &Task, task: &mut Task) -> Result<()> {
    let own = task.plan()?;
    let parents = parent.plan()?;
    let allowed = &parents.may_change;
    let is_allowed = |name: &String| {
        let name = normalised(name);
        allowed
            .iter()
            .chain(&parents.outputs)
            .any(|given| *given == name || covers(given.as_ref(), name.as_ref()))
    };
    let tables: Vec<String> = task
        .tables()
        .into_iter()
        .filter(|table| !parent.tables().contains(table))
        .collect();
    if let Some(name) = own
        .files_to_write()
        .chain(&own.may_change)
        .chain(&tables)
        .find(|name| !is_allowed(name))
    {
        return Err(invalid!(
            "your task may change only {}, so its follow-up may not change {name}",
            allowed.join(", ")
        ));
    }
    if own.may_change.is_empty() {
        let up = "../".repeat(task.work_dir().path().iter().count());
        task.spec.may_change = allowed.iter().map(|name| format!("{up}{name}")).collect();
    }
    Ok(())
}
