//! The project's ledger: one line for each model call, from every process. The budget is a sum over its latest lines.

use std::collections::{BTreeMap, VecDeque};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use task_core::settings::Budget;
use task_core::{Pause, PauseKind, Project, Result, Span, Usage, files, locked};

use crate::live_settings::LiveSettings;

#[derive(Clone, Copy)]
pub(crate) struct Payer<'a> {
    pub who: &'a str,
    pub task: Option<&'a str>,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    at: Timestamp,
    who: String,
    task: Option<String>,
    model: String,
    usage: Usage,
}

fn ledger(project: &Project) -> PathBuf {
    project.runs().join("spending.jsonl")
}

pub(super) fn record(project: &Project, payer: Payer, model: &str, usage: Usage) -> Result<()> {
    if usage.is_zero() {
        return Ok(());
    }
    let (who, task, path) = (payer.who.to_owned(), payer.task.map(str::to_owned), ledger(project));
    let entry = Entry { at: Timestamp::now(), who, task, model: model.to_owned(), usage };
    files::patiently(|| files::append(&files::open_to_append(&path)?, &path, &entry))
}

/// What the project has spent, in all and by each teammate, the subagents and the main conversation.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Spending {
    pub total: Usage,
    pub by: BTreeMap<String, Usage>,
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
            self.offset = end;
        }
        Ok(())
    }

    /// Why no model may be called now, if the budget is spent.
    pub fn pause(project: &Project, budget: &Budget) -> Option<Pause> {
        Window::default().check(project, budget)
    }
}

/// Holds a process's calls to the budget, as the settings give it now.
pub(crate) struct Meter {
    project: Project,
    settings: Arc<LiveSettings>,
    window: Mutex<Window>,
}

impl Meter {
    pub(crate) fn new(project: &Project, settings: &Arc<LiveSettings>) -> Self {
        Self { project: project.clone(), settings: settings.clone(), window: Mutex::default() }
    }

    /// Why no model may be called now, if the budget is spent.
    pub(crate) fn pause(&self) -> Option<Pause> {
        locked(&self.window).check(&self.project, &self.settings.get().budget)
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
        let (path, pause) = (ledger(project), |detail| Some(Pause { kind: PauseKind::Budget, detail }));
        if self.window != Some(budget.window) || path.metadata().map_or(0, |about| about.len()) < self.offset {
            *self = Self { window: Some(budget.window), ..Self::default() };
        }
        let start = Timestamp::now().checked_sub(budget.window.0).unwrap_or(Timestamp::MIN);
        match files::lines_from::<Entry>(&path, self.offset) {
            Ok(entries) => entries.for_each(|(entry, end)| {
                self.calls.extend(Some((entry.at, entry.usage)).filter(|_| entry.at > start));
                self.offset = end;
            }),
            Err(error) => return pause(format!("the budget cannot be checked: {error}")),
        }
        self.calls.retain(|(at, _)| *at > start);
        let mut spent = Usage::default();
        self.calls.iter().for_each(|(_, usage)| spent += *usage);
        let over = match (budget.tokens, budget.cost, spent.cost.unwrap_or(0.0)) {
            (Some(limit), ..) if spent.tokens() >= limit => format!("{} of {limit} tokens", spent.tokens()),
            (_, Some(limit), cost) if cost >= limit => format!("a cost of {cost:.4} of {limit}"),
            _ => return None,
        };
        let window = budget.window;
        pause(format!("the budget is spent ({over} in the last {window}); raise [budget] in dawnboard.toml, or wait"))
    }
}
