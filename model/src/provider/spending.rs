//! The project's ledger: one line for each model call, from every process. The budget is a sum over
//! its latest lines.

use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use system::{Project, Result, Span, files, locked};
use task_core::settings::Budget;
use task_core::{LiveSettings, Pause, PauseKind, Task, Usage};

#[derive(Clone, Copy)]
pub struct Payer<'a> {
    pub who: &'a str,
    pub task: Option<&'a str>,
    /// Where the conversation is kept.
    pub folder: &'a Path,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    at: Timestamp,
    who: String,
    task: Option<String>,
    /// The attempt's folder, since an id does not say which board its task is on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    folder: Option<PathBuf>,
    model: String,
    usage: Usage,
}

fn ledger(project: &Project) -> PathBuf {
    project.runs().join("spending.jsonl")
}

fn pause(detail: String) -> Option<Pause> {
    Some(Pause {
        kind: PauseKind::Budget,
        detail,
    })
}

pub(super) fn record(project: &Project, payer: Payer, model: &str, usage: Usage) -> Result<()> {
    if usage.is_zero() {
        return Ok(());
    }
    let path = ledger(project);
    let entry = Entry {
        at: Timestamp::now(),
        who: payer.who.to_owned(),
        task: payer.task.map(str::to_owned),
        folder: payer.task.map(|_| project.relative(payer.folder).into()),
        model: model.to_owned(),
        usage,
    };
    files::retry_if_disk_full(|| files::append_to(&path, &entry))
}

/// Whether a model has answered any of the project's processes within the hour.
pub(super) fn is_recent(project: &Project) -> bool {
    let modified = files::modified(&ledger(project));
    modified.is_ok_and(|time| time.elapsed().unwrap_or_default() < Duration::from_secs(3600))
}

/// What the project has spent, in all and by each teammate, the subagents and the main
/// conversation.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Spending {
    pub total: Usage,
    pub by: BTreeMap<String, Usage>,
    /// By the folder of each attempt, with the time of its first call.
    #[serde(skip)]
    attempts: BTreeMap<PathBuf, (Timestamp, Usage)>,
    #[serde(skip)]
    offset: u64,
}

impl Spending {
    pub fn read(project: &Project) -> Result<Self> {
        let mut spending = Self::default();
        spending.update(project).map(|()| spending)
    }

    /// Adds the calls made since the last read.
    pub fn update(&mut self, project: &Project) -> Result<()> {
        for (entry, end) in files::lines_from::<Entry>(&ledger(project), self.offset)? {
            self.total += entry.usage;
            *self.by.entry(entry.who).or_default() += entry.usage;
            if let Some(folder) = entry.folder {
                self.attempts
                    .entry(folder)
                    .or_insert((entry.at, Usage::default()))
                    .1 += entry.usage;
            }
            self.offset = end;
        }
        Ok(())
    }

    /// What a task has cost. Its own record lacks any attempt that was killed, or is still running.
    pub fn of_task(&self, task: &Task) -> Usage {
        let progress = &task.progress;
        let mut booked = Usage::default();
        if let Some(logs) = progress
            .meta
            .folder
            .as_ref()
            .and_then(|folder| Path::new(folder).parent())
        {
            let attempts = self
                .attempts
                .range(logs.to_owned()..)
                .take_while(|(folder, _)| folder.starts_with(logs));
            // An earlier one was of a task with this id that has been removed.
            for (_, (_, usage)) in attempts.filter(|(_, (at, _))| progress.created_at <= Some(*at))
            {
                booked += *usage;
            }
        }
        progress
            .usage
            .filter(|recorded| recorded.tokens() >= booked.tokens())
            .unwrap_or(booked)
    }

    /// Why no model may be called now, if the budget is spent.
    pub fn pause(project: &Project, budget: &Budget) -> Option<Pause> {
        Window::default().check(project, budget)
    }
}

/// The most that the attempts under one folder may cost. It notes how far it has read the ledger,
/// so a subagent that is handed a copy need not start from the top.
#[derive(Clone, Serialize, Deserialize)]
pub struct CostLimit {
    /// From the project's root.
    folder: PathBuf,
    most: f64,
    spent: f64,
    offset: u64,
}

impl CostLimit {
    pub fn new(folder: PathBuf, most: f64) -> Self {
        Self {
            folder,
            most,
            spent: 0.0,
            offset: 0,
        }
    }

    fn check(&mut self, project: &Project) -> Option<Pause> {
        let entries = match files::lines_from::<Entry>(&ledger(project), self.offset) {
            Ok(entries) => entries,
            Err(error) => return pause(format!("--max-cost cannot be checked: {error}")),
        };
        for (entry, end) in entries {
            if entry
                .folder
                .is_some_and(|folder| folder.starts_with(&self.folder))
            {
                self.spent += entry.usage.cost.unwrap_or(0.0);
            }
            self.offset = end;
        }
        let Self { spent, most, .. } = *self;
        if spent < most {
            None
        } else {
            pause(format!(
                "this run has cost {spent:.4}, so raise its --max-cost of {most}"
            ))
        }
    }
}

/// Holds a process's calls to the budget, as the settings give it now.
pub struct Meter {
    project: Project,
    settings: Arc<LiveSettings>,
    window: Mutex<Window>,
    limit: Mutex<Option<CostLimit>>,
}

impl Meter {
    pub fn new(project: &Project, settings: &Arc<LiveSettings>) -> Self {
        Self {
            project: project.clone(),
            settings: settings.clone(),
            window: Mutex::default(),
            limit: Mutex::default(),
        }
    }

    pub fn set_limit(&self, limit: Option<CostLimit>) {
        *locked(&self.limit) = limit;
    }

    /// With what has been spent until now.
    pub fn limit(&self) -> Option<CostLimit> {
        let mut limit = locked(&self.limit);
        limit.as_mut()?.check(&self.project);
        limit.clone()
    }

    /// Why no model may be called now, if the budget is spent.
    pub fn pause(&self) -> Option<Pause> {
        let budget = locked(&self.window).check(&self.project, &self.settings.get().budget);
        budget.or_else(|| locked(&self.limit).as_mut()?.check(&self.project))
    }
}

/// Follows the ledger, keeping the calls that are inside the budget's window.
#[derive(Default)]
struct Window {
    offset: u64,
    window: Option<Span>,
    calls: VecDeque<(Timestamp, Usage)>,
}

impl Window {
    fn check(&mut self, project: &Project, budget: &Budget) -> Option<Pause> {
        if budget.tokens.is_none() && budget.cost.is_none() {
            return None;
        }
        let path = ledger(project);
        if self.window != Some(budget.window)
            || path.metadata().map_or(0, |about| about.len()) < self.offset
        {
            *self = Self {
                window: Some(budget.window),
                ..Self::default()
            };
        }
        let start = Timestamp::now()
            .checked_sub(budget.window.0)
            .unwrap_or(Timestamp::MIN);
        match files::lines_from::<Entry>(&path, self.offset) {
            Ok(entries) => entries.for_each(|(entry, end)| {
                self.calls
                    .extend(Some((entry.at, entry.usage)).filter(|_| entry.at > start));
                self.offset = end;
            }),
            Err(error) => return pause(format!("the budget cannot be checked: {error}")),
        }
        self.calls.retain(|(at, _)| *at > start);
        let mut spent = Usage::default();
        self.calls.iter().for_each(|(_, usage)| spent += *usage);
        let over = match (budget.tokens, budget.cost, spent.cost.unwrap_or(0.0)) {
            (Some(limit), ..) if spent.tokens() >= limit => {
                format!("{} of {limit} tokens", spent.tokens())
            }
            (_, Some(limit), cost) if cost >= limit => format!("a cost of {cost:.4} of {limit}"),
            _ => return None,
        };
        let window = budget.window;
        pause(format!(
            "the budget is spent ({over} in the last {window}); raise [budget] in dawnboard.toml, \
             or wait"
        ))
    }
}
