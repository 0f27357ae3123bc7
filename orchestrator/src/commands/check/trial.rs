//! One task, done for real as its teammate would do it, and what that says about the rest.

use std::sync::Arc;

use board_core::{Board, Member, OpenTask};
use sandbox::Signals;
use serde::Serialize;
use subagent::Runtime;
use system::{Result, TaskId, note};
use task_core::{Slots, State, Status, Task, Usage};
use teammate::{Executor, Runner, TableWriter};

use super::{Findings, Level};
use crate::screen;
use crate::status::overview::open_tasks;

#[derive(Serialize)]
pub(super) struct Projection {
    task: TaskId,
    seconds: f64,
    usage: Usage,
    /// Pending tasks of the same kind: an agent's, or a command.
    remaining: usize,
    projected_seconds: f64,
    projected_tokens: u64,
    projected_cost: Option<f64>,
}

pub(super) async fn run(
    runtime: &Arc<Runtime>,
    board: &Board,
    tasks: &[Task],
    members: &[Member],
    findings: &mut Findings,
) -> Result<Option<Projection>> {
    if !findings.is_clear() {
        findings.add(Level::Warning, "trial", "not run; mend the problems first");
        return Ok(None);
    }
    let mut pending: Vec<OpenTask> = open_tasks(tasks)
        .into_iter()
        .filter(|card| card.state == State::Pending)
        .collect();
    // An agent's task says the most about the cost.
    pending.sort_by_key(|card| !card.needs_agent);
    for card in pending.iter().filter(|card| card.waits_for.is_empty()) {
        let Some((name, identity)) = members.iter().find_map(|member| {
            Some((
                &member.name,
                member
                    .identity
                    .as_ref()
                    .ok()
                    .filter(|_| member.fits(card))?,
            ))
        }) else {
            continue;
        };
        let Some(_slots) = Slots::try_take(
            &runtime.project,
            &runtime.settings(),
            &card.uses,
            runtime.tag(),
        )?
        else {
            continue;
        };
        let Some(mut claim) = board.claim(&card.id, name.as_str(), runtime.tag(), |now| {
            now.uses == card.uses
        })?
        else {
            continue;
        };
        note!("trying {} as {name}", card.id);
        claim.assignment.role = teammate::role(name, identity);
        let runner = Runner {
            runtime: runtime.clone(),
            board: board.clone(),
            halt_after: 0,
        };
        let (task, outcome) = runner
            .run(
                claim,
                Executor::InProcess(identity.command.as_deref()),
                (),
                &Signals::token(),
            )
            .await?;
        TableWriter::new(board).write()?;
        if outcome.status != Status::Done {
            findings.add(
                Level::Problem,
                "trial",
                format!("{} ended {}: {}", card.id, outcome.status, outcome.why()),
            );
            return Ok(None);
        }

        let alike: Vec<&OpenTask> = pending
            .iter()
            .filter(|other| other.id != card.id && other.needs_agent == card.needs_agent)
            .collect();
        let workers = members
            .iter()
            .filter(|member| alike.iter().any(|other| member.fits(other)))
            .count();
        let workers = card
            .uses
            .iter()
            .filter(|slot| alike.iter().any(|other| other.uses.contains(slot)))
            .map(|slot| runtime.settings().slot_size(slot) as usize)
            .fold(workers, usize::min)
            .max(1);
        let seconds = task.progress.seconds().unwrap_or(0.0);
        let usage = outcome.usage;
        let remaining = alike.len();
        let projected_seconds = seconds * remaining.div_ceil(workers) as f64;
        let projected_tokens = usage.tokens().saturating_mul(remaining as u64);
        let projected_cost = usage.cost.map(|cost| cost * remaining as f64);
        let cost = projected_cost
            .map(|cost| format!(", cost {cost:.4}"))
            .unwrap_or_default();
        let took = screen::duration(seconds);
        let rest = screen::duration(projected_seconds);
        let words = format!(
            "{} is done, in {took} and {usage}. If the other {remaining} are like it, {workers} \
             at a time: {rest} and {projected_tokens} tokens{cost}",
            card.id
        );
        findings.add(Level::Ok, "trial", words);
        let budget = &runtime.settings().budget;
        if budget.tokens.is_some_and(|most| projected_tokens > most)
            || budget
                .cost
                .zip(projected_cost)
                .is_some_and(|(most, cost)| cost > most)
        {
            findings.add(
                Level::Warning,
                "budget",
                "that is more than [budget] allows, so the team would pause part way",
            );
        }
        return Ok(Some(Projection {
            task: card.id.clone(),
            seconds,
            usage,
            remaining,
            projected_seconds,
            projected_tokens,
            projected_cost,
        }));
    }
    findings.add(Level::Warning, "trial", "no task is ready to try");
    Ok(None)
}
