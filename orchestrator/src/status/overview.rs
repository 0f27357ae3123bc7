//! The state of a board at one look: what `status` prints, and what `report`, `watch` and `check`
//! start from.

use std::collections::{BTreeMap, HashMap, HashSet};

use board_core::{Analysis, Audit, Board, Halt, Holds, OpenTask, Problem, Scan, Stuck, Team};
use model::Spending;
use serde::Serialize;
use serde_json::{Value, json};
use system::{Project, Result, TaskId, text};
use task_core::settings::Settings;
use task_core::{BlockedKind, State, Task};

use crate::app::BoardChoice;
use crate::status::causes;
use crate::status::causes::Group;
use crate::status::roster::Teammate;
use crate::warnings::{blank_columns, safeguards};
use crate::{fanouts, screen};

/// How many lines of one kind the text shows; `--json` has them all.
const MOST_LINES: usize = 20;

#[derive(Clone, Copy, Default, Serialize)]
pub struct Counts {
    pub pending: usize,
    pub in_progress: usize,
    pub done: usize,
    pub blocked: usize,
}

impl std::fmt::Display for Counts {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "{} done, {} in progress, {} pending, {} blocked",
            self.done, self.in_progress, self.pending, self.blocked
        )
    }
}

pub struct Overview {
    pub project: Project,
    pub choice: BoardChoice,
    pub tasks: Vec<Task>,
    pub problems: Vec<Problem>,
    pub counts: Counts,
    pub analysis: Analysis,
    pub holds: Holds,
    pub halt: Option<Halt>,
    pub teammates: Vec<Teammate>,
    /// In progress by name, but their owners are dead.
    pub orphaned: Vec<TaskId>,
    pub stale: BTreeMap<TaskId, Vec<String>>,
    pub changed_outputs: BTreeMap<TaskId, Vec<String>>,
    pub spending: Spending,
    pub groups: Vec<board_core::GroupSummary>,
    pub warnings: Vec<String>,
}

/// The unfinished tasks, each with what it still waits for.
pub fn open_tasks(tasks: &[Task]) -> Vec<OpenTask> {
    let mut cards: Vec<OpenTask> = tasks
        .iter()
        .filter(|task| task.progress.state != State::Done)
        .map(OpenTask::from)
        .collect();
    if cards.iter().any(|card| !card.waits_for.is_empty()) {
        let done: HashSet<&TaskId> = tasks
            .iter()
            .filter(|task| task.progress.state == State::Done)
            .map(|task| &task.id)
            .collect();
        cards
            .iter_mut()
            .for_each(|card| card.waits_for.retain(|id| !done.contains(id)));
    }
    cards
}

/// For tasks that are held up by one thing.
pub fn stuck_line(group: &[&Stuck]) -> String {
    let ids = text::list_first(group.iter().map(|stuck| &stuck.id), 5);
    format!("{ids}: {}", group[0].detail)
}

/// A line for each task, with what has changed.
pub fn change_lines(changed: &BTreeMap<TaskId, Vec<String>>) -> Vec<String> {
    changed
        .iter()
        .map(|(id, what)| format!("{id}: {}", what.join(", ")))
        .collect()
}

impl Overview {
    pub fn take(board: &Board, choice: &BoardChoice) -> Result<Self> {
        let (
            project,
            Scan {
                mut tasks,
                problems,
            },
        ) = (board.project(), board.scan()?);
        board.fetch_dependencies(&mut tasks);
        let is_team = choice.fanout.is_none();
        let members = if is_team {
            Team::of(project).members()?
        } else {
            Vec::new()
        };
        let mut counts = Counts::default();
        let mut running = Vec::new();
        let mut orphaned = Vec::new();
        for task in &tasks {
            *match task.progress.state {
                State::Pending => &mut counts.pending,
                State::InProgress => &mut counts.in_progress,
                State::Done => &mut counts.done,
                State::Blocked => &mut counts.blocked,
            } += 1;
            // Read again, since a task that has just finished is unlocked too.
            let is_unchanged = || {
                board
                    .get(&task.id)
                    .is_ok_and(|now| now.is_some_and(|now| now.progress == task.progress))
            };
            match task.progress.state {
                State::InProgress if !board.is_held(&task.id) && is_unchanged() => {
                    orphaned.push(task.id.clone())
                }
                State::InProgress => running.push(task),
                _ => {}
            }
        }
        let mut cards = open_tasks(&tasks);
        cards
            .iter_mut()
            .filter(|card| orphaned.contains(&card.id))
            .for_each(|card| card.state = State::Pending);
        let holds = board.holds();
        let analysis = holds.analyse(
            cards.iter().collect(),
            &problems,
            is_team.then_some(&members),
        );
        let halt = holds.halt(&cards, &analysis);
        let held = match &halt {
            _ if holds.is_paused() && counts.pending == 0 => {
                Some("the team is paused; `orchestrator team resume` goes on")
            }
            None if holds.is_halted() => Some(
                "several tasks in a row failed or asked alike; agents' tasks wait for one to \
                 succeed",
            ),
            _ => None,
        };

        let spending = Spending::read(project)?;
        let settings = Settings::load(project);
        let budget = settings
            .as_ref()
            .ok()
            .and_then(|settings| Spending::pause(project, &settings.budget))
            .map(|pause| pause.detail);
        let idle_fanout = (!is_team && !analysis.moving.is_empty())
            .then(|| fanouts::advice_if_idle(board))
            .flatten();
        let warnings = [
            settings.err().map(|error| error.to_string()),
            budget,
            board.disk_warning(),
            idle_fanout,
        ]
        .into_iter()
        .flatten()
        .chain(held.map(str::to_owned))
        .chain(safeguards::weak_sandbox(project, &tasks))
        .chain(blank_columns::warnings(&tasks))
        .collect();
        let teammates = members
            .iter()
            .map(|member| Teammate::of(member, &running, &spending, holds.is_paused()))
            .collect();
        let audit = Audit::of(board, &tasks, false);
        Ok(Self {
            groups: board.groups(&tasks),
            project: project.clone(),
            choice: choice.clone(),
            tasks,
            problems,
            counts,
            analysis,
            holds,
            halt: halt.filter(|halt| halt.waiting > 0),
            teammates,
            orphaned,
            stale: audit.stale.into_iter().collect(),
            changed_outputs: audit.changed_outputs.into_iter().collect(),
            spending,
            warnings,
        })
    }

    pub fn blocked(&self, kinds: &[BlockedKind]) -> Vec<&Task> {
        self.tasks
            .iter()
            .filter(|task| {
                task.progress
                    .blocked_kind
                    .is_some_and(|kind| kinds.contains(&kind))
            })
            .collect()
    }

    /// A task's state in one word.
    pub fn word(&self, task: &Task) -> String {
        if self.stale.contains_key(&task.id) {
            "stale".to_owned()
        } else {
            task.progress.word()
        }
    }

    pub fn groups(&self, kinds: &[BlockedKind]) -> Vec<Group<'_>> {
        causes::groups(&self.blocked(kinds), &self.choice)
    }

    pub fn causes_json(&self) -> Vec<Value> {
        self.groups(&[BlockedKind::Failed, BlockedKind::Question])
            .iter()
            .map(Group::json)
            .collect()
    }

    pub fn json(&self) -> impl Serialize {
        #[derive(Serialize)]
        struct Status<'a> {
            counts: Counts,
            deadlock: bool,
            stuck: &'a [Stuck],
            teammates: &'a [Teammate],
            blocked: Vec<Value>,
            causes: Vec<Value>,
            halt: Option<&'a Halt>,
            paused: bool,
            orphaned: &'a [TaskId],
            stale: &'a BTreeMap<TaskId, Vec<String>>,
            changed_outputs: &'a BTreeMap<TaskId, Vec<String>>,
            problems: &'a [Problem],
            spending: &'a Spending,
            warnings: &'a [String],
        }
        let blocked = self.tasks.iter().filter(|task| task.progress.state == State::Blocked).map(|task| {
            json!({"id": task.id, "title": task.label(), "blocked_kind": task.progress.blocked_kind, "reason": task.progress.reason})
        });
        Status {
            counts: self.counts,
            deadlock: self.analysis.is_deadlocked(),
            stuck: &self.analysis.stuck,
            teammates: &self.teammates,
            blocked: blocked.collect(),
            causes: self.causes_json(),
            halt: self.halt.as_ref(),
            paused: self.holds.is_paused(),
            orphaned: &self.orphaned,
            stale: &self.stale,
            changed_outputs: &self.changed_outputs,
            problems: &self.problems,
            spending: &self.spending,
            warnings: &self.warnings,
        }
    }

    pub fn stuck_lines(&self) -> Vec<String> {
        self.analysis
            .groups()
            .iter()
            .map(|group| stuck_line(group))
            .collect()
    }

    pub fn text(&self) -> String {
        let mut lines = vec![format!("Tasks: {}", self.counts)];
        if self.tasks.is_empty() && self.problems.is_empty() {
            lines.push(
                "The board is empty. Add tasks with `orchestrator task add FILE`.".to_owned(),
            );
        }
        let mut section = |title: &str, items: Vec<String>| {
            lines.extend((!items.is_empty()).then(|| format!("{title}:")));
            lines.extend(
                items
                    .iter()
                    .take(MOST_LINES)
                    .map(|item| format!("  {}", item.replace('\n', " "))),
            );
            lines.extend((items.len() > MOST_LINES).then(|| {
                format!(
                    "  and {} more; --json has them all",
                    items.len() - MOST_LINES
                )
            }));
        };
        let blocked = |kinds: &[BlockedKind]| {
            let line = |group: &Group| {
                let task = group.first();
                let why = if task.is_decision() {
                    task.label()
                } else {
                    task.progress.reason.clone().unwrap_or_default()
                };
                let others = match group.other_wordings()[..] {
                    [] => String::new(),
                    ref others => format!(
                        " Also put as: {}",
                        text::list_first(others.iter().map(|words| screen::fit(words, 100)), 2)
                    ),
                };
                let example = group
                    .example()
                    .map(|id| format!(", as in {id}"))
                    .unwrap_or_default();
                format!(
                    "{} ({}{example}): {}{others}  ->  {}",
                    group.ids(),
                    task.progress.word(),
                    screen::fit(&why, 200),
                    group.remedy()
                )
            };
            self.groups(kinds).iter().map(line).collect()
        };
        section("Teammates", Teammate::lines(&self.teammates));
        section("Waiting for you", blocked(&BlockedKind::WAITING));
        section(
            "Failed or cancelled",
            blocked(&[BlockedKind::Failed, BlockedKind::Cancelled]),
        );
        section(
            if self.analysis.is_deadlocked() {
                "Stuck (deadlock)"
            } else {
                "Stuck"
            },
            self.stuck_lines(),
        );
        section(
            "Owner is dead, and the next teammate recovers",
            self.orphaned.iter().map(TaskId::to_string).collect(),
        );
        section(
            "Stale (`orchestrator task retry --stale` runs them again)",
            change_lines(&self.stale),
        );
        section(
            "Outputs changed since (`orchestrator task retry ID` writes them again)",
            change_lines(&self.changed_outputs),
        );
        section(
            "Files to look at",
            self.problems
                .iter()
                .map(|problem| problem.detail.clone())
                .collect(),
        );
        section("Warnings", self.warnings.clone());
        lines.extend(
            (!self.spending.total.is_zero())
                .then(|| format!("Spent in this project: {}", self.spending.total)),
        );
        lines.join("\n")
    }
}

/// What stands for a task in a list: its label, or its command if it has none.
pub fn caption(task: &Task) -> String {
    if task.spec.instruction().is_empty() {
        task.shown().spec.run.unwrap_or_default()
    } else {
        task.label()
    }
}

/// Its id, state and summary, tab-separated.
pub fn outcome_line(task: &Task) -> String {
    let said = task
        .progress
        .reason
        .as_ref()
        .or(task.progress.summary.as_ref());
    format!(
        "{}\t{}\t{}",
        task.id,
        task.progress.state,
        text::line(said.map_or("", String::as_str))
    )
}

pub fn list_lines(tasks: &[Task], stale: &HashMap<TaskId, Vec<String>>) -> Vec<String> {
    let row = |task: &Task| {
        let mark = match (task.progress.blocked_kind, stale.contains_key(&task.id)) {
            (Some(kind), _) => format!(" ({kind})"),
            (None, is_stale) => if is_stale { " (stale)" } else { "" }.to_owned(),
        };
        let owner = task
            .progress
            .owner
            .clone()
            .unwrap_or_else(|| "-".to_owned());
        vec![
            task.id.to_string(),
            format!("{}{mark}", task.progress.state),
            text::line(&owner),
            screen::fit(&caption(task), 80),
        ]
    };
    screen::align(&tasks.iter().map(row).collect::<Vec<_>>(), 4)
}
