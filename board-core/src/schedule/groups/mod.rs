//! Solving once: which task of a group is to be claimed next, and for which part.
//!
//! Nothing is planned ahead. Each part goes to a task that is ready now, and the others wait only
//! while an agent is at work, so no failure or question can leave a group stuck. A group's file
//! notes who was given a part; what came of it is read from that task, whose outcome is the commit
//! point.

mod proof;
mod row;
mod summary;

use std::path::PathBuf;
use std::sync::Arc;

use proof::{Next, Proof, Seen};
pub(crate) use row::Row;
pub use summary::GroupSummary;
use system::{Lock, Result, TaskId, files};
use task_core::solve_once::Part;
use task_core::{State, Task};

use crate::store::board::Board;

const PROOF_FILE: &str = "proof.json";
/// How many values of each key the first agent is shown.
const MOST_SHOWN: usize = 8;

/// A task's id, with its place in a group.
pub(crate) type Member<'a> = (&'a TaskId, &'a Arc<Row>);

/// The right to hand out one part. Nobody else gives a part in the group while this lives.
pub struct Turn {
    id: TaskId,
    row: Arc<Row>,
    part: Part,
    proof: Proof,
    folder: PathBuf,
    _lock: Lock,
}

/// What a task's group says to claiming it.
pub enum GroupSays {
    /// It has no say.
    Nothing,
    /// None of the group's tasks may start now. With a name for the group.
    Wait(String),
    /// Claim the turn's task, which may be another, and then
    /// [`join`](crate::transitions::claim::Claim::join).
    Take(Box<Turn>),
}

impl Turn {
    pub fn id(&self) -> &TaskId {
        &self.id
    }

    /// Gives the claimed task its part, unless it has just been edited.
    pub(crate) fn give(mut self, assignment: &mut task_core::Assignment) -> Result<()> {
        if Row::of(&assignment.task).as_ref() == Some(&self.row) {
            self.proof.begin(&self.id, &self.row, &self.part);
            save(&self.folder, &self.proof)?;
            assignment.part = Some(self.part);
        }
        Ok(())
    }
}

fn save(folder: &std::path::Path, proof: &Proof) -> Result<()> {
    files::retry_if_disk_full(|| {
        files::replace(
            &folder.join(PROOF_FILE),
            files::to_pretty_json(proof).as_bytes(),
        )
    })
}

impl Board {
    fn group_folder(&self, row: &Row) -> PathBuf {
        self.logs.with_file_name("solve-once").join(&row.group)
    }

    /// Brings a proof up to date with the tasks that were out, and with any mismatch.
    fn settle(&self, proof: &mut Proof) {
        for id in proof.working.keys().cloned().collect::<Vec<_>>() {
            let task = self.get(&id).ok().flatten();
            if task
                .as_ref()
                .is_none_or(|task| task.progress.state != State::InProgress)
            {
                proof.learn(&id, task.as_ref().and_then(Task::finding));
            }
        }
        if let Some(how) = proof
            .command
            .as_ref()
            .and_then(|command| command.mismatch(&self.project))
        {
            proof.end(how);
        }
    }

    /// A person may mend an accepted command's script, which is then proved again.
    fn heed_scripts(&self, proof: &mut Proof) {
        let Some(mut command) = proof.command.clone().filter(|_| proof.ended.is_none()) else {
            return;
        };
        let Some(script) = command.changed_script(&self.project).cloned() else {
            return;
        };
        if proof.is_accepted() {
            command.adopt_scripts(&self.project);
            proof.start_proof_again(command);
        } else {
            proof.end(format!(
                "its script {script} was changed before it could be proved"
            ));
        }
    }

    /// `first` would be claimed if it were in no group. `unfinished` and `ready` give the group's tasks that are not done,
    /// and those of them that could be claimed in its place.
    pub(crate) fn ask_group<'a, U: Iterator<Item = Member<'a>>>(
        &self,
        first: Member<'a>,
        unfinished: impl Fn() -> U,
        ready: impl Iterator<Item = Member<'a>>,
    ) -> Result<GroupSays> {
        let (mut id, mut row) = first;
        let folder = self.group_folder(row);
        if !folder.exists() && unfinished().nth(1).is_none() {
            return Ok(GroupSays::Nothing);
        }
        let Some(lock) = Lock::try_take(&folder.join("lock"))? else {
            return Ok(GroupSays::Wait(row.group.clone()));
        };
        let stored: Proof = files::read_json(&folder.join(PROOF_FILE)).unwrap_or_default();
        let mut proof = stored.clone();
        self.settle(&mut proof);
        self.heed_scripts(&mut proof);
        // Running that task again is how a person, or a change in the data, asks for a new command.
        if proof.author.as_ref() == Some(id) {
            proof = proof.afresh();
        }
        if proof != stored {
            save(&folder, &proof)?;
        }
        let part = match (proof.next(row), proof.command.clone()) {
            (Next::Wait, _) => return Ok(GroupSays::Wait(row.group.clone())),
            (Next::Solve, _) => {
                let seen = Seen::in_rows(unfinished().map(|(_, row)| &row.values));
                let keys = seen
                    .values()
                    .filter(|(key, _)| !key.starts_with(row::FIELD));
                let shown = |(key, values): (&str, &std::collections::BTreeSet<&str>)| {
                    (
                        key.to_owned(),
                        values
                            .iter()
                            .take(MOST_SHOWN)
                            .map(|value| (*value).to_owned())
                            .collect(),
                    )
                };
                Part::Solve {
                    folder: self.project.relative(&folder.join(files::unique_name())),
                    keys: keys.map(shown).collect(),
                    earlier_scripts: proof.earlier_scripts.clone(),
                }
            }
            (Next::CheckAny, Some(command)) => {
                let seen = proof.checked();
                // Ties are spread over the list, whose neighbours are the most alike.
                let worth =
                    |(id, row): &Member| (seen.novelty(&row.values), files::digest(id.as_str()));
                (id, row) = ready
                    .filter(|(id, _)| proof.author.as_ref() != Some(id))
                    .max_by_key(worth)
                    .unwrap_or(first);
                Part::Check(command)
            }
            (Next::CheckThis, Some(command)) => Part::Check(command),
            (Next::Replay, Some(command)) => Part::Replay(command),
            (Next::Alone, _) | (_, None) => return Ok(GroupSays::Nothing),
        };
        Ok(GroupSays::Take(Box::new(Turn {
            id: id.clone(),
            row: row.clone(),
            part,
            proof,
            folder,
            _lock: lock,
        })))
    }
}
