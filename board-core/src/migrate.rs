//! Bringing a board of format 1 to format 2, once. Each task's file is replaced whole and says
//! which format it has, so this can be repeated after a crash.

use std::fs;

use results::{Citation, Survey};
use serde::Deserialize;
use serde_json::Value;
use system::files::Stamp;
use system::{Context, Fields, Result, TaskId, files, invalid, os};
use task_core::{State, Task, own_files};

use crate::store::board::{self, Board};
use crate::store::{fault, locked_task, upgrade};
use crate::team::Team;

/// Format 1 kept this in an attempt's folder.
#[derive(Deserialize)]
struct Citations {
    estimation: Option<usize>,
    lines: Vec<Cited>,
}

#[derive(Deserialize)]
struct Cited {
    path: String,
    #[serde(flatten)]
    citation: Citation,
}

fn still_at_work() -> system::Error {
    invalid!(
        "an older release is still at work on this board; let it end, or run `orchestrator team \
         stop`"
    )
}

impl Board {
    pub(crate) fn migrate(&self) -> Result<()> {
        let has_team = self.folder == self.project.path(".tasks");
        if has_team
            && Team::of(&self.project)
                .members()?
                .iter()
                .any(|member| member.presence.is_some())
        {
            return Err(still_at_work());
        }
        let _turn = self.take_turn()?;
        if !self.is_old()? {
            return Ok(());
        }
        let mut survey = Survey::new(&self.project, false);
        for (state, id) in self.list()?.tasks {
            let _held = self.pin(&id)?.ok_or_else(still_at_work)?;
            self.migrate_task(state, &id, &mut survey)?;
            fault::point("migrated", "task");
        }
        os::sync_all(&self.folder).at("sync", &self.folder)?;
        self.write_version()
    }

    /// A file that cannot be read, or that a person has written, stays as it is.
    fn migrate_task(&self, state: State, id: &TaskId, survey: &mut Survey) -> Result<()> {
        let path = self.path(state, id);
        let Some(old) = files::read_json::<Fields>(&path).filter(upgrade::is_old) else {
            return Ok(());
        };
        let Ok(mut task) = board::parse(files::to_json(&old).as_bytes(), id) else {
            return Ok(());
        };
        if task.progress.state == State::Done {
            self.take_citations(&mut task);
            if old["dawnboard"]["record"]["basis"]["wording"] == Value::Null {
                self.retake_inputs(&mut task, survey);
            }
        }
        let draft = self.folder.join(format!(".tmp/{}", id.key()));
        files::write(
            &draft,
            &locked_task::render(&*self.with_small_basis(&task)?)?,
        )?;
        fs::rename(&draft, &path).at("write", &path)
    }

    fn take_citations(&self, task: &mut Task) {
        let meta = &mut task.progress.meta;
        let file = meta
            .folder
            .as_ref()
            .map(|folder| self.project.path(folder).join("citations.json"));
        if let Some(Citations { estimation, lines }) = file.and_then(|file| files::read_json(&file))
        {
            meta.record.provenance.estimation = estimation;
            meta.record.provenance.citations = lines
                .into_iter()
                .map(|line| (line.path, line.citation))
                .collect();
        }
    }

    /// A basis with no wording hashed its folders in another way. An input that has changed keeps
    /// its old hash.
    fn retake_inputs(&self, task: &mut Task, survey: &mut Survey) {
        let own = own_files(&self.project, task, &task.plan().unwrap_or_default());
        for (name, then) in task
            .progress
            .meta
            .record
            .basis
            .iter_mut()
            .flat_map(|basis| &mut basis.inputs)
        {
            let path = self.project.path(name);
            let holds = Stamp::of_tree(&path).as_ref() == Some(&then.stamp)
                || files::sha256(&path).is_ok_and(|now| now == then.sha256);
            if holds && let Ok(Some(now)) = survey.fingerprint(name, &own) {
                *then = now;
            }
        }
    }
}
