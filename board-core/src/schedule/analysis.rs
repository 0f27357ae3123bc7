//! Why nothing moves: a pure function over a snapshot of the unfinished tasks and the team.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use indexmap::IndexMap;
use serde::Serialize;
use system::{TaskId, exit, text};
use task_core::{BlockedKind, State};

use crate::schedule::open_task::OpenTask;
use crate::schedule::order;
use crate::store::scan::Problem;
use crate::team::Member;

/// In rising order of gravity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    WaitingForUser,
    NoTeammate,
    BlockedDependency,
    MissingDependency,
    Cycle,
}

/// A pending task that will not start as things stand. Tasks held up by one thing share its
/// `detail`.
#[derive(Clone, Debug, Serialize)]
pub struct Stuck {
    pub id: TaskId,
    pub cause: Cause,
    pub detail: String,
    /// What this task adds to the exit status of `wait`.
    #[serde(skip)]
    pub code: u8,
}

#[derive(Clone, Debug, Default)]
pub struct Analysis {
    /// In the order added.
    pub stuck: Vec<Stuck>,
    /// Running, ready, or bound to become ready through the work of live teammates.
    pub moving: HashSet<TaskId>,
    /// Failed, or asking a question.
    pub troubled: Vec<TaskId>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Obstacle {
    code: u8,
    cause: Cause,
    detail: String,
}

/// Why some ready tasks may not start, and which.
type Hold<'a> = (&'a str, &'a dyn Fn(&OpenTask) -> bool);

fn obstacle(code: u8, cause: Cause, detail: String) -> Rc<Obstacle> {
    Rc::new(Obstacle {
        code,
        cause,
        detail,
    })
}

impl Analysis {
    /// `tasks` are all the unfinished tasks. `team` is `None` where anybody may take any task.
    pub fn of(tasks: Vec<&OpenTask>, problems: &[Problem], team: Option<&[Member]>) -> Self {
        Self::with_hold(tasks, problems, team, None)
    }

    pub(crate) fn with_hold(
        mut tasks: Vec<&OpenTask>,
        problems: &[Problem],
        team: Option<&[Member]>,
        hold: Option<Hold>,
    ) -> Self {
        let hold = hold.map(|(why, holds)| {
            (
                obstacle(exit::FAILED, Cause::WaitingForUser, why.to_owned()),
                holds,
            )
        });
        let held = |task| {
            hold.as_ref()
                .filter(|(_, holds)| holds(task))
                .map(|(obstacle, _)| obstacle.clone())
        };
        tasks.sort_by_key(|task| (task.order, &task.id));
        let index: HashMap<&TaskId, usize> = tasks
            .iter()
            .enumerate()
            .map(|(at, task)| (&task.id, at))
            .collect();
        let waits = |at: usize| {
            if tasks[at].state == State::Pending {
                tasks[at].waits_for.as_slice()
            } else {
                &[]
            }
        };
        let edges: Vec<Vec<usize>> = (0..tasks.len())
            .map(|at| {
                waits(at)
                    .iter()
                    .filter_map(|id| index.get(id).copied())
                    .collect()
            })
            .collect();
        let order = order::topological(&edges, |_| ());

        let (cycles, held_by) = order::cycles(&edges, &order);
        let name = |cycle: &Vec<usize>| {
            format!(
                "cycle: {}; remove one of these links",
                order::path(cycle, |at| &tasks[at].id)
            )
        };
        let cycles: Vec<_> = cycles
            .iter()
            .map(|cycle| obstacle(exit::DEADLOCK, Cause::Cycle, name(cycle)))
            .collect();
        let mut obstacles: Vec<_> = held_by
            .iter()
            .map(|cycle| cycle.map(|nth| cycles[nth].clone()))
            .collect();
        for at in order {
            let task = tasks[at];
            let of_dependency = |id: &TaskId| match index.get(id) {
                Some(&dependency) => obstacles[dependency].clone(),
                None => Some(absent(id, problems)),
            };
            obstacles[at] = match task.state {
                State::Blocked => Some(blocked(task)),
                State::Pending => waits(at)
                    .iter()
                    .filter_map(of_dependency)
                    .max()
                    .or_else(|| held(task))
                    .or_else(|| untaken(task, team?)),
                State::InProgress | State::Done => None,
            };
        }

        let mut analysis = Self::default();
        for (task, obstacle) in tasks.into_iter().zip(obstacles) {
            let id = task.id.clone();
            match (obstacle.as_deref(), task.state) {
                (None, _) => drop(analysis.moving.insert(id)),
                (
                    Some(Obstacle {
                        code,
                        cause,
                        detail,
                    }),
                    State::Pending,
                ) => {
                    analysis.stuck.push(Stuck {
                        id,
                        cause: *cause,
                        detail: detail.clone(),
                        code: *code,
                    });
                }
                (Some(obstacle), _) if obstacle.code != exit::OK => analysis.troubled.push(id),
                _ => {}
            }
        }
        analysis
    }

    pub fn is_deadlocked(&self) -> bool {
        self.stuck.iter().any(|stuck| stuck.code == exit::DEADLOCK)
    }

    /// The exit status for those tasks that are `mine`, once none of them moves.
    pub fn exit_code(&self, mine: impl Fn(&TaskId) -> bool) -> u8 {
        self.stuck
            .iter()
            .filter(|stuck| mine(&stuck.id))
            .map(|stuck| stuck.code)
            .chain(
                self.troubled
                    .iter()
                    .filter(|id| mine(id))
                    .map(|_| exit::FAILED),
            )
            .max()
            .unwrap_or(exit::OK)
    }

    /// The stuck tasks, gathered by what holds them up.
    pub fn groups(&self) -> Vec<Vec<&Stuck>> {
        let mut groups = IndexMap::<&str, Vec<&Stuck>>::new();
        for stuck in &self.stuck {
            groups.entry(&stuck.detail).or_default().push(stuck);
        }
        groups.into_values().collect()
    }
}

fn absent(id: &TaskId, problems: &[Problem]) -> Rc<Obstacle> {
    match problems
        .iter()
        .find(|problem| problem.id.as_ref() == Some(id))
    {
        Some(problem) => obstacle(
            exit::FAILED,
            Cause::BlockedDependency,
            format!("waits for {}", problem.detail),
        ),
        None => {
            let detail =
                format!("waits for {id}, which is not on the board; add it, or mend `blocked_by`");
            obstacle(exit::DEADLOCK, Cause::MissingDependency, detail)
        }
    }
}

fn blocked(task: &OpenTask) -> Rc<Obstacle> {
    let id = &task.id;
    let (code, cause, what) = match task.blocked_kind {
        Some(BlockedKind::Decision) => (
            exit::OK,
            Cause::WaitingForUser,
            "is your decision; answer it",
        ),
        Some(BlockedKind::Review) => (
            exit::OK,
            Cause::WaitingForUser,
            "waits for your review; accept it",
        ),
        Some(BlockedKind::Cancelled) => (
            exit::OK,
            Cause::BlockedDependency,
            "was cancelled; retry it",
        ),
        Some(BlockedKind::Failed) => (exit::FAILED, Cause::BlockedDependency, "failed; retry it"),
        Some(BlockedKind::Question) | None => (
            exit::FAILED,
            Cause::BlockedDependency,
            "is blocked on a question; answer it",
        ),
    };
    obstacle(code, cause, format!("waits for {id}, which {what}"))
}

/// Why no live teammate will take the task, if none will.
fn untaken(task: &OpenTask, team: &[Member]) -> Option<Rc<Obstacle>> {
    let fitting = || team.iter().filter(|member| member.fits(task));
    let willing = || fitting().filter(|member| member.decline_of(task).is_none());
    let live = || willing().filter_map(|member| Some((member, member.presence.as_ref()?)));
    if live().any(|(_, presence)| !task.needs_agent || presence.can_think()) {
        return None;
    }
    if let Some((member, pause)) =
        live().find_map(|(member, presence)| Some((member, presence.pause.as_ref()?)))
    {
        return Some(obstacle(
            exit::FAILED,
            Cause::WaitingForUser,
            format!("{} is paused: {}", member.name, pause.detail),
        ));
    }
    let detail = if let Some((member, _)) = live().next() {
        format!(
            "needs a model, and {} has none; set one, then restart the teammate",
            member.name
        )
    } else if let Some(member) = willing().next() {
        format!(
            "{} fits but is not running; start it with `orchestrator team start`",
            member.name
        )
    } else if fitting().next().is_some() {
        let reasons = fitting().filter_map(|member| member.decline_of(task));
        let reasons = text::join(
            reasons.map(|decline| format!("{} ({})", decline.by, decline.reason)),
            ", ",
        );
        format!("declined by {reasons}; reword the task or an identity")
    } else {
        let skills = if task.needs.is_empty() {
            String::new()
        } else {
            format!(" with the skills {}", task.needs.join(", "))
        };
        format!(
            "no teammate is in the pool {}{skills}; start one with `teammate NAME --identity TEXT`",
            task.pool
        )
    };
    Some(obstacle(exit::FAILED, Cause::NoTeammate, detail))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use serde_json::json;
    use task_core::Task;

    use super::*;
    use crate::team::{Identity, Presence};

    /// Tasks 0..8 may exist; a dependency on any other is missing.
    fn board() -> impl Strategy<Value = Vec<OpenTask>> {
        let state = prop_oneof![6 => Just("pending"), 1 => Just("in_progress"), 1 => Just("blocked"), 2 => Just("done")];
        let pool = prop_oneof![5 => Just("*"), 1 => Just("nobody")];
        prop::collection::vec((state, pool, prop::collection::vec(0..9usize, 0..3)), 1..9).prop_map(|tasks| {
            let task = |(id, (state, pool, waits))| {
                let task = json!({"id": id, "title": "t", "state": state, "owner_pool": pool, "blocked_by": waits});
                OpenTask::from(&serde_json::from_value::<Task>(task).unwrap())
            };
            tasks.into_iter().enumerate().map(task).collect()
        })
    }

    /// Plays the night through, and returns what gets done. With `help`, people also do all that
    /// they can.
    fn simulate(tasks: &[OpenTask], help: bool) -> HashSet<TaskId> {
        let mut done = HashSet::new();
        for task in std::iter::repeat_n(tasks, tasks.len()).flatten() {
            let finishes = match task.state {
                State::Done | State::InProgress => true,
                State::Blocked => help,
                State::Pending => {
                    task.blocked_by.iter().all(|id| done.contains(id))
                        && (help || task.pool.to_string() == "*")
                }
            };
            if finishes {
                done.insert(task.id.clone());
            }
        }
        done
    }

    proptest! {
            #![proptest_config(Config { cases: 2000, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

            #[test]
            fn the_analysis_agrees_with_a_simulation(all in board()) {
                let is_done = |id: &TaskId| all.iter().any(|task| task.id == *id && task.state == State::Done);
                let mut open: Vec<OpenTask> = all.iter().filter(|task| task.state != State::Done).cloned().collect();
                open.iter_mut().for_each(|task| task.waits_for.retain(|id| !is_done(id)));
                let presence = Presence { pid: None, has_model: true, pause: None };
                let team = [Member::new("worker".parse().unwrap(), Ok(Identity::default()), Some(presence))];
                let analysis = Analysis::of(open.iter().collect(), &[], Some(&team));

                let alone = simulate(&all, false);
    let helped = simulate(&all, true);
                for task in &open {
                    let stuck = analysis.stuck.iter().find(|stuck| stuck.id == task.id);
                    prop_assert_eq!(analysis.moving.contains(&task.id), alone.contains(&task.id));
                    prop_assert_eq!(stuck.is_some(), task.state == State::Pending && !alone.contains(&task.id));
                    prop_assert_eq!(stuck.is_some_and(|stuck| stuck.cause >= Cause::MissingDependency), !helped.contains(&task.id));
                    if let Some(path) = stuck.and_then(|stuck| stuck.detail.strip_prefix("cycle: ")?.split(';').next()) {
                        let path: Vec<&str> = path.split(" -> ").collect();
                        prop_assert_eq!(path.first(), path.last());
                        for link in path.windows(2) {
                            prop_assert!(all[link[0].parse::<usize>().unwrap()].blocked_by.iter().any(|id| id.as_str() == link[1]));
                        }
                    }
                }
                prop_assert_eq!(analysis.is_deadlocked(), helped.len() < all.len());
            }
        }
}
