//! What keeps ready tasks from starting: the user's pause, or a halt after several tasks have
//! failed alike.
//!
//! Under a halt the tasks that caused it may still use their other attempts, and commands go on.
//! Only when none of the attempts that could disprove it is left does it become the user's
//! business.

use std::collections::HashSet;

use jiff::Timestamp;
use serde::Serialize;
use system::{Result, TaskId, files, text};
use task_core::State;

use crate::schedule::analysis::{Analysis, Cause};
use crate::schedule::gist::Gist;
use crate::schedule::open_task::OpenTask;
use crate::schedule::streak;
use crate::schedule::streak::Streak;
use crate::store::board::Board;
use crate::store::scan::Problem;
use crate::team::Member;

const PAUSED: &str = ".paused";

#[derive(Clone, Debug, Default)]
pub struct Holds {
    is_paused: bool,
    streak: Streak,
    /// The id of the fan-out whose board this is.
    fanout: Option<String>,
}

/// A halt that only a person can lift.
#[derive(Clone, Debug, Serialize)]
pub struct Halt {
    pub since: Timestamp,
    /// Those that failed or asked.
    pub tasks: Vec<TaskId>,
    /// The first one's.
    pub reason: String,
    /// How many others it keeps from starting.
    pub waiting: usize,
    /// What happened, and how to go on.
    pub detail: String,
}

impl Board {
    pub fn holds(&self) -> Holds {
        Holds {
            is_paused: self.folder.join(PAUSED).exists(),
            streak: Streak::read(self),
            fanout: self.fanout().map(|id| id.to_string_lossy().into_owned()),
        }
    }

    /// Lets running tasks finish, and no other start.
    pub fn pause(&self) -> Result<()> {
        self.create()?;
        files::write(&self.folder.join(PAUSED), b"")?;
        files::sync(&self.folder)
    }

    /// Ends a pause, and a halt.
    pub fn resume(&self) -> Result<()> {
        if files::remove(&self.folder.join(PAUSED))? {
            files::sync(&self.folder)?;
        }
        self.lift_halt()
    }
}

impl Holds {
    pub(crate) fn is_kept_in(file: &str) -> bool {
        file == PAUSED || file == streak::FILE
    }

    pub fn is_paused(&self) -> bool {
        self.is_paused
    }

    pub fn is_halted(&self) -> bool {
        self.streak.halted_at.is_some()
    }

    /// The tasks that have lately failed or asked alike, whether or not they are enough for a halt.
    pub fn streak(&self) -> impl Iterator<Item = &TaskId> {
        self.streak.failures.iter().map(|failure| &failure.task)
    }

    fn causes_halt(&self, id: &TaskId) -> bool {
        self.streak()
            .take(self.streak.halted_at.unwrap_or(0))
            .any(|other| other == id)
    }

    /// Whether a halt keeps this task from starting.
    pub fn halts(&self, task: &OpenTask) -> bool {
        self.is_halted()
            && task.may_spend
            && task.state == State::Pending
            && !self.causes_halt(&task.id)
    }

    /// [`Analysis::of`], with the tasks that are held back counted as stuck.
    pub fn analyse(
        &self,
        tasks: Vec<&OpenTask>,
        problems: &[Problem],
        team: Option<&[Member]>,
    ) -> Analysis {
        if self.is_paused {
            let detail = "the team is paused; `orchestrator team resume` goes on";
            return Analysis::with_hold(tasks, problems, team, Some((detail, &|_| true)));
        }
        let unheld = Analysis::of(tasks.clone(), problems, team);
        match self.halt(tasks.iter().copied(), &unheld) {
            Some(halt) => Analysis::with_hold(
                tasks,
                problems,
                team,
                Some((&halt.detail, &|task| self.halts(task))),
            ),
            None => unheld,
        }
    }

    /// The halt, once no attempt is left whose success would lift it.
    pub fn halt<'a>(
        &self,
        tasks: impl IntoIterator<Item = &'a OpenTask>,
        analysis: &Analysis,
    ) -> Option<Halt> {
        let length = self.streak.halted_at?;
        let cannot_start: HashSet<&TaskId> = analysis
            .stuck
            .iter()
            .filter(|stuck| stuck.cause >= Cause::BlockedDependency)
            .map(|stuck| &stuck.id)
            .collect();
        let mut waiting = 0;
        for task in tasks {
            let is_running = task.may_spend && task.state == State::InProgress;
            if is_running
                || (self.causes_halt(&task.id)
                    && (self.is_paused || analysis.moving.contains(&task.id)))
            {
                return None;
            }
            waiting += usize::from(self.halts(task) && !cannot_start.contains(&task.id));
        }
        let first = self.streak.failures.first()?;
        Some(Halt {
            since: first.at,
            tasks: self.streak().cloned().collect(),
            reason: first.reason.clone(),
            waiting,
            detail: self.describe(first, length),
        })
    }

    fn describe(&self, first: &streak::Failure, length: usize) -> String {
        let why = text::line(&text::cause(&first.reason));
        let id = text::shell_word(first.task.as_str());
        let flag = self
            .fanout
            .as_ref()
            .map(|id| format!(" --fanout {id}"))
            .unwrap_or_default();
        let (what, cure) = match (&first.gist, &self.fanout) {
            (Gist::Question(_), _) => (
                "asked",
                format!("answer with `orchestrator task answer{flag} --alike {id} TEXT`"),
            ),
            (Gist::Failure(_), None) => (
                "failed",
                format!("mend the cause, then `orchestrator task retry --alike {id}`"),
            ),
            (Gist::Failure(_), Some(_)) => (
                "failed",
                "mend the cause, then run it again with --resume".to_owned(),
            ),
        };
        format!(
            "halted, since {} in a row {what} alike; {cure}. The first: {why}",
            text::count(length, "task")
        )
    }
}
