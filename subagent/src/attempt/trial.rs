//! Trying a group's command on a task that an agent has just done, and leaving the agent's outputs
//! as they were.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use results::{Agreement, Product, agreement};
use sandbox::{Reader, TimeLimit};
use system::files::Stamp;
use system::{Context, Result, files, text};
use task_core::solve_once::SharedCommand;
use task_core::{Outcome, Status};

use super::Work;
use super::gates::Gates;
use super::start::{Carried, Start};

pub(super) enum Trial {
    Agreed,
    /// As in "beta = 0.08 and the command got 0.11".
    Disagreed(String),
    /// There was nothing to compare, for this reason.
    Failed(String),
}

/// A file that the agent wrote, and a copy of it.
struct Kept {
    path: PathBuf,
    stamp: Option<Stamp>,
    copy: PathBuf,
}

impl Kept {
    fn is_same(&self) -> Result<bool> {
        Ok(files::sha256(&self.path).ok() == Some(files::sha256(&self.copy)?))
    }

    fn restore(&self) -> Result<()> {
        if Stamp::of(&self.path) != self.stamp {
            self.path.parent().map_or(Ok(()), files::make_folder)?;
            fs::copy(&self.copy, &self.path).at("restore", &self.path)?;
        }
        Ok(())
    }
}

impl Work<'_> {
    fn keep_outputs(&self, since: SystemTime) -> Result<Vec<Kept>> {
        let mut kept = Vec::new();
        for name in self.start.outputs.keys() {
            for path in files::walk(&self.session.path(name)?)? {
                if files::modified(&path).is_ok_and(|time| time >= since) {
                    let copy = self.session.scratch_file("kept");
                    fs::copy(&path, &copy).at("copy", &path)?;
                    kept.push(Kept {
                        stamp: Stamp::of(&path),
                        path,
                        copy,
                    });
                }
            }
        }
        Ok(kept)
    }

    /// Replays it with a log and a result file of its own, so that nothing of the agent's can pass
    /// for the command's.
    async fn replay_apart(&self, command: &SharedCommand) -> Result<Outcome> {
        let session = Arc::new(
            self.session
                .beside(&format!("command-{}", files::unique_name()))?,
        );
        let start = Start::take(&session, self.assignment, self.spec, &Carried::Nothing)?;
        let work = Work {
            session: &session,
            gates: Gates::new(&session, self.task, self.spec, &start),
            start: &start,
            time_limit: TimeLimit::new(self.time_limit.left()),
            finding: Default::default(),
            ..*self
        };
        work.replay(command).await
    }

    /// `agent` is what the agent has handed in, in work that began at `since`.
    pub(super) async fn try_command(
        &self,
        command: &SharedCommand,
        agent: &Outcome,
        since: SystemTime,
    ) -> Result<Trial> {
        let kept = self.keep_outputs(since)?;
        // The agent's result does not rest on what the command reads.
        let view = self.session.view();
        let set_reader = |reader| view.as_ref().map(|view| view.set_reader(reader));
        set_reader(Reader::Check);
        let trial = self
            .replay_apart(command)
            .await
            .and_then(|replayed| self.judge_trial(agent, &replayed, &kept));
        set_reader(Reader::Work);
        kept.iter().try_for_each(Kept::restore).and(trial)
    }

    fn judge_trial(&self, agent: &Outcome, replayed: &Outcome, kept: &[Kept]) -> Result<Trial> {
        if replayed.status != Status::Done {
            return Ok(Trial::Failed(text::ends(replayed.why(), 1500).into_owned()));
        }
        // A schema may name its fields through `$ref` or `anyOf`, so every field that passed it
        // counts.
        let is_indirect = self
            .start
            .schema
            .as_ref()
            .is_some_and(|schema| schema.fields().next().is_none());
        let typed = agent
            .result
            .iter()
            .flat_map(|result| result.keys())
            .filter(|_| is_indirect);
        let asked: Vec<&String> = self.gates.asked_for().chain(typed).collect();
        let found = Product::new(
            agent.result.clone().unwrap_or_default(),
            agent.record.provenance.clone(),
        );
        Ok(
            match agreement(&found, &replayed.result.clone().unwrap_or_default(), &asked) {
                Agreement::Same => Trial::Agreed,
                Agreement::Differs(how) => Trial::Disagreed(how),
                Agreement::NothingToCompare if kept.is_empty() => Trial::Failed(
                    "there is no result or output to compare; give the tasks `report` or `outputs`"
                        .to_owned(),
                ),
                // Two agents would never write the same log or figure, so files are compared only
                // where they are the result.
                Agreement::NothingToCompare => {
                    for file in kept {
                        if !file.is_same()? {
                            let name = file
                                .path
                                .strip_prefix(&self.session.paths().top)
                                .unwrap_or(&file.path)
                                .display();
                            return Ok(Trial::Disagreed(format!(
                                "one {name} and the command got another"
                            )));
                        }
                    }
                    Trial::Agreed
                }
            },
        )
    }
}
