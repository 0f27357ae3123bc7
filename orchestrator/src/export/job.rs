//! One done task, as the things that must be done to repeat it.

use board_core::Board;
use subagent::Step;
use task_core::{Dependency, Result, Span, Spec, Task, WorkDir, text};

pub enum Action {
    /// The task's own command, or its check.
    Command {
        script: String,
        is_check: bool,
    },
    /// A command that an agent ran, or the task's own before an agent took over.
    Tried {
        script: String,
        succeeded: bool,
        seconds: Option<u64>,
    },
    Show(String),
    Write {
        path: String,
        content: String,
    },
    Edit {
        path: String,
        old: String,
        new: String,
    },
    /// A tool that no shell has, such as an MCP server's.
    Other(String),
}

impl Action {
    /// The package's script does everything from the project's root.
    fn start_in(&mut self, work_dir: &WorkDir) {
        match self {
            Self::Command { script, .. } | Self::Tried { script, .. } => *script = work_dir.enter(script),
            Self::Show(path) | Self::Write { path, .. } | Self::Edit { path, .. } if !path.starts_with('$') => {
                *path = work_dir.join(path);
            }
            _ => {}
        }
    }

    /// A file tool that failed did nothing.
    fn of(step: &Step, spec: &Spec) -> Option<Self> {
        let given = |key: &str| text::of_value(&step.input[key]).into_owned();
        let succeeded = step.succeeded;
        let seconds = given("timeout").parse::<Span>().ok().map(|span| span.0.as_secs() + 1).filter(|_| !succeeded);
        Some(match step.tool.as_str() {
            "run" => Self::Tried { script: spec.run.clone()?, succeeded, seconds: None },
            "bash" => Self::Tried { script: given("command"), succeeded, seconds },
            _ if !succeeded => return None,
            "read_file" => Self::Show(given("path")),
            "write_file" => Self::Write { path: given("path"), content: given("content") },
            "edit_file" => Self::Edit { path: given("path"), old: given("old_text"), new: given("new_text") },
            tool if tool.starts_with("mcp__") => Self::Other(tool.to_owned()),
            _ => return None,
        })
    }
}

pub struct Job<'a> {
    pub task: &'a Task,
    /// With its placeholders filled in.
    pub spec: Spec,
    pub actions: Vec<Action>,
    pub by_agent: bool,
    pub dependencies: Vec<Dependency>,
    /// The file that its estimates were read from.
    pub log: Option<String>,
}

impl<'a> Job<'a> {
    pub fn of(board: &Board, task: &'a Task) -> Result<Self> {
        let spec = task.resolve()?;
        let command = spec.run.clone().filter(|_| !task.progress.meta.record.agent_stepped_in);
        let by_agent = command.is_none();
        let mut actions = match command {
            Some(script) => vec![Action::Command { script, is_check: false }],
            None => subagent::recorded_steps(board.project(), task)?
                .iter()
                .filter_map(|step| Action::of(step, &spec))
                .collect(),
        };
        actions.extend(spec.check.clone().map(|script| Action::Command { script, is_check: true }));
        for action in &mut actions {
            action.start_in(&task.work_dir());
        }
        let log = task.options()?.estimates_from.and_then(|from| from.file);
        Ok(Self { task, spec, actions, by_agent, dependencies: board.dependencies(task), log })
    }

    pub fn outputs(&self) -> impl Iterator<Item = &String> {
        self.spec.outputs.iter().chain(self.log.iter().filter(|log| !self.spec.outputs.contains(log)))
    }

    /// As `$DAWNBOARD_ANSWER` had them.
    pub fn answers(&self) -> String {
        let decided = self.dependencies.iter().filter(|other| other.decision).map(|decision| &decision.summary);
        text::join(decided.chain(self.task.progress.meta.answers.last().map(|answer| &answer.answer)), "\n")
    }

    /// Why it cannot be repeated whole, if it cannot.
    pub fn gap(&self) -> Option<String> {
        let id = &self.task.id;
        let tool =
            self.actions.iter().find_map(|action| if let Action::Other(tool) = action { Some(tool) } else { None });
        let has_work = self.actions.iter().any(|action| !matches!(action, Action::Command { is_check: true, .. }));
        match tool {
            Some(tool) => Some(format!("{id} called {tool}, which run.sh cannot do")),
            None if !has_work => Some(format!("{id} has no recorded step to repeat, so only its answer is included")),
            None => None,
        }
    }
}
