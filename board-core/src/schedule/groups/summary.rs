//! What came of solving once, for a report.

use std::collections::BTreeMap;

use serde::Serialize;
use system::{TaskId, files};
use task_core::{State, Task, Usage};

use super::PROOF_FILE;
use super::proof::Proof;
use super::row::Row;
use crate::store::board::Board;

#[derive(Debug, Default, Serialize)]
pub struct GroupSummary {
    pub name: String,
    pub tasks: usize,
    pub replayed: usize,
    pub by_agents: usize,
    /// The task whose agent was asked for the command. Running it again asks for a new one.
    pub first: Option<TaskId>,
    /// Where the command can be read, if one was handed over.
    pub command: Option<String>,
    /// Whether it has reproduced enough results to be replayed.
    pub accepted: bool,
    /// Why agents do the rest, if they do.
    pub stopped: Option<String>,
    /// What the replayed tasks would have cost, at the mean of the agents'.
    pub saved: Usage,
}

fn scaled(usage: Usage, factor: f64) -> Usage {
    let scale = |tokens: u64| (tokens as f64 * factor).round() as u64;
    Usage {
        input_tokens: scale(usage.input_tokens),
        output_tokens: scale(usage.output_tokens),
        cache_read_tokens: scale(usage.cache_read_tokens),
        cache_write_tokens: scale(usage.cache_write_tokens),
        cost: usage.cost.map(|cost| cost * factor),
    }
}

impl Board {
    /// The `solve_once` groups among these tasks, of which something is done. Tasks of one name
    /// that had no other worded like them count as one group.
    pub fn groups(&self, tasks: &[Task]) -> Vec<GroupSummary> {
        let mut groups: BTreeMap<_, Vec<&Task>> = BTreeMap::new();
        for (task, row) in tasks.iter().filter_map(|task| Some((task, Row::of(task)?))) {
            let file = Some(self.group_folder(&row).join(PROOF_FILE)).filter(|file| file.exists());
            groups.entry((row.name, file)).or_default().push(task);
        }
        let summarise =
            |((name, file), tasks): ((String, Option<std::path::PathBuf>), Vec<&Task>)| {
                let mut proof: Proof = file
                    .as_deref()
                    .and_then(files::read_json)
                    .unwrap_or_default();
                self.settle(&mut proof);
                if file.is_none() {
                    proof.end(
                        "no two unfinished tasks had the same wording, apart from their keys"
                            .to_owned(),
                    );
                }
                let done = tasks
                    .iter()
                    .filter(|task| task.progress.state == State::Done);
                let (replayed, by_agents): (Vec<&Task>, Vec<&Task>) =
                    done.partition(|task| task.replayed_by().is_some());
                let mut spent = Usage::default();
                for usage in by_agents.iter().filter_map(|task| task.progress.usage) {
                    spent += usage;
                }
                let is_trusted = |task: &&&Task| {
                    task.replayed_by()
                        .is_some_and(|command| command.mismatch(&self.project).is_none())
                };
                GroupSummary {
                    name,
                    tasks: tasks.len(),
                    replayed: replayed.len(),
                    by_agents: by_agents.len(),
                    command: proof.command.as_ref().map(|command| command.file()),
                    accepted: proof.is_accepted(),
                    saved: scaled(
                        spent,
                        replayed.iter().filter(is_trusted).count() as f64
                            / by_agents.len().max(1) as f64,
                    ),
                    first: proof.author,
                    stopped: proof.ended,
                }
            };
        groups
            .into_iter()
            .map(summarise)
            .filter(|group| group.replayed + group.by_agents > 0)
            .collect()
    }
}
