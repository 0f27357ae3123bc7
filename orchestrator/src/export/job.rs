//! One done task, as the things that must be done to repeat it.

use std::collections::HashSet;

use board_core::Board;
use results::Source;
use subagent::Step;
use system::{Result, Span, text};
use task_core::{Dependency, Spec, Task, WorkDir};

/// The rights that a command had.
#[derive(Clone, Copy, PartialEq)]
pub enum Rights {
    Users,
    Confined,
    /// It was confined, and tried to write where it could not.
    Refused,
}

pub enum Action {
    /// The task's own command, or its check.
    Command {
        script: String,
        is_check: bool,
        rights: Rights,
    },
    /// A command that an agent ran, or the task's own before an agent took over.
    Tried {
        script: String,
        succeeded: bool,
        seconds: Option<u64>,
        rights: Rights,
        /// The files that the work needs it to read. `None` if it was not traced.
        needs: Option<Vec<String>>,
        /// Whether it only looked around, so that nothing rests on it.
        is_idle: bool,
    },
    /// A file that an agent read a number of its result in.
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

/// Of a step that was not traced, only its failure or its output tells.
fn was_refused(step: &Step, log: &[&[u8]]) -> bool {
    if let Some(files) = &step.files {
        return files.was_refused;
    }
    let mut lines = step
        .lines
        .clone()
        .filter_map(|line| log.get(line as usize - 1))
        .map(|line| text::lossy(line));
    !step.succeeded
        || lines.any(|line| {
            line.contains("Read-only file system") || line.contains("Permission denied")
        })
}

impl Action {
    pub fn rights(&self) -> Rights {
        match self {
            Self::Command { rights, .. } | Self::Tried { rights, .. } => *rights,
            _ => Rights::Users,
        }
    }

    /// The package's script does everything from the project's root.
    fn start_in(&mut self, work_dir: &WorkDir) {
        match self {
            Self::Command { script, .. } | Self::Tried { script, .. } => {
                *script = work_dir.enter(script)
            }
            Self::Show(path) | Self::Write { path, .. } | Self::Edit { path, .. }
                if !path.starts_with('$') =>
            {
                *path = work_dir.join(path);
            }
            _ => {}
        }
    }

    /// A file tool that failed did nothing. `log` has the attempt's lines, and `evidence` the
    /// numbers of those that the result rests on.
    fn of(
        step: &Step,
        spec: &Spec,
        own_rights: Rights,
        log: &[&[u8]],
        evidence: &[u64],
    ) -> Option<Self> {
        let given = |key: &str| text::of_value(&step.input[key]).into_owned();
        let succeeded = step.succeeded;
        let seconds = given("timeout")
            .parse::<Span>()
            .ok()
            .map(|span| span.0.as_secs() + 1)
            .filter(|_| !succeeded);
        let is_evidence = evidence.iter().any(|line| step.lines.contains(line));
        Some(match step.tool.as_str() {
            "run" => Self::Tried {
                script: spec.run.clone()?,
                succeeded,
                seconds: None,
                rights: own_rights,
                needs: None,
                is_idle: false,
            },
            "bash" => {
                let matters =
                    is_evidence || step.files.as_ref().is_none_or(|files| files.has_written);
                let needs = step.files.as_ref().map(|files| {
                    Vec::from_iter(
                        files
                            .used
                            .iter()
                            .chain(files.shown.iter().filter(|_| matters))
                            .cloned(),
                    )
                });
                let is_idle = !matters && needs.as_ref().is_some_and(Vec::is_empty);
                let rights = if was_refused(step, log) {
                    Rights::Refused
                } else {
                    Rights::Confined
                };
                Self::Tried {
                    script: given("command"),
                    succeeded,
                    seconds,
                    rights,
                    needs,
                    is_idle,
                }
            }
            _ if !succeeded => return None,
            "read_file" if is_evidence => Self::Show(given("path")),
            "write_file" => Self::Write {
                path: given("path"),
                content: given("content"),
            },
            "edit_file" => Self::Edit {
                path: given("path"),
                old: given("old_text"),
                new: given("new_text"),
            },
            tool if tool.starts_with("mcp__") => Self::Other(tool.to_owned()),
            _ => return None,
        })
    }
}

pub struct Job<'a> {
    pub task: &'a Task,
    /// With its placeholders filled in.
    pub spec: task_core::Plan,
    pub actions: Vec<Action>,
    pub by_agent: bool,
    pub dependencies: Vec<Dependency>,
    /// The file that its estimates were read from.
    pub log: Option<String>,
    /// The outputs in the project that it does not declare.
    pub learned: Vec<String>,
    /// That file, and the others in which it printed estimations.
    pub logs: Vec<String>,
    /// The rows of those, and of the ones in its output.
    pub rows: Vec<String>,
}

impl<'a> Job<'a> {
    pub fn of(board: &Board, task: &'a Task, by_products: &HashSet<String>) -> Result<Self> {
        let spec = task.plan()?;
        let command = spec
            .run
            .clone()
            .filter(|_| !task.progress.meta.record.agent_stepped_in);
        let by_agent = command.is_none();
        let project = board.project();
        let meta = &task.progress.meta;
        let rights = match (
            meta.record.was_refused,
            meta.record.was_confined || meta.added_by.is_some(),
        ) {
            (true, _) => Rights::Refused,
            (_, true) => Rights::Confined,
            _ => Rights::Users,
        };
        let mut actions = Vec::from_iter(command.map(|script| Action::Command {
            script,
            is_check: false,
            rights,
        }));
        if let Some(folder) = meta.folder.as_ref()
            && by_agent
        {
            let log =
                std::fs::read(project.path(folder).join(subagent::LOG_FILE)).unwrap_or_default();
            let log: Vec<&[u8]> = log.split(|byte| *byte == b'\n').collect();
            let reported = meta
                .record
                .provenance
                .sources
                .values()
                .filter_map(Source::line);
            let evidence: Vec<u64> = meta
                .record
                .provenance
                .citations
                .values()
                .map(|it| it.line)
                .chain(reported)
                .collect();
            let steps = subagent::recorded_steps(project, task)?;
            actions.extend(
                steps
                    .iter()
                    .filter_map(|step| Action::of(step, &spec, rights, &log, &evidence)),
            );
        }
        actions.extend(spec.check.clone().map(|script| Action::Command {
            script,
            is_check: true,
            rights,
        }));
        for action in &mut actions {
            action.start_in(&task.work_dir());
        }
        let log = spec.log().cloned();
        let learned = task
            .learned_outputs(|name| by_products.contains(name))
            .map(|(name, _)| name.clone());
        let is_inside = |name: &String| !name.starts_with('/') && !name.starts_with("../");
        let found = task.found(project);
        let printed = Vec::from_iter(
            found
                .estimations
                .iter()
                .filter(|it| !it.is_written() && !by_agent),
        );
        let mut logs = Vec::new();
        let mut rows = Vec::new();
        for own in printed
            .chunk_by(|a, b| a.file == b.file)
            .filter(|own| !by_products.contains(&own[0].file))
        {
            let text = results::text_with_tables(&project.path(&own[0].file)).unwrap_or_default();
            let lines = Vec::from_iter(text.lines());
            let numbers = own.iter().flat_map(|it| {
                it.terms
                    .iter()
                    .map(|term| term.line)
                    .chain(it.obs.as_ref().map(|obs| obs.line))
            });
            rows.extend(
                std::collections::BTreeSet::from_iter(numbers)
                    .into_iter()
                    .filter_map(|line| Some(lines.get(line.checked_sub(1)? as usize)?.to_string())),
            );
            logs.extend((!own[0].file.starts_with(".runs/")).then(|| own[0].file.clone()));
        }
        logs.extend(log.clone().filter(|log| !logs.contains(log)));
        Ok(Self {
            logs,
            rows,
            learned: learned
                .filter(|name| is_inside(name) && log.as_ref() != Some(name))
                .collect(),
            task,
            spec,
            actions,
            by_agent,
            dependencies: board.dependencies(task),
            log,
        })
    }

    pub fn outputs(&self) -> impl Iterator<Item = &String> {
        self.spec
            .outputs
            .iter()
            .chain(
                self.log
                    .iter()
                    .filter(|log| !self.spec.outputs.contains(log)),
            )
            .chain(&self.learned)
    }

    /// As `$DAWNBOARD_ANSWER` had them.
    pub fn answers(&self) -> String {
        let decided = self
            .dependencies
            .iter()
            .filter(|other| other.decision)
            .map(|decision| &decision.summary);
        text::join(
            decided.chain(
                self.task
                    .progress
                    .meta
                    .answers
                    .last()
                    .map(|answer| &answer.answer),
            ),
            "\n",
        )
    }

    /// Why it cannot be repeated whole, if it cannot.
    pub fn gap(&self) -> Option<String> {
        let id = &self.task.id;
        let actions = || self.actions.iter();
        let tool = actions().find_map(|action| match action {
            Action::Other(tool) => Some(tool),
            _ => None,
        });
        let has_work =
            actions().any(|action| !matches!(action, Action::Command { is_check: true, .. }));
        if let Some(tool) = tool {
            Some(format!("{id} called {tool}, which run.sh cannot do"))
        } else if !has_work {
            Some(format!(
                "{id} has no recorded step to repeat, so only its answer is included"
            ))
        } else if actions().any(|action| action.rights() == Rights::Refused) {
            Some(format!(
                "{id} has a step that was refused a write, which run.sh repeats only where \
                 bubblewrap works"
            ))
        } else {
            None
        }
    }
}
