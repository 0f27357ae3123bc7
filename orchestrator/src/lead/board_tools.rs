//! The main conversation's tools for filling the board, and for mending what it put there.

use std::sync::Arc;

use board_core::{Added, Board};
use futures_util::future::BoxFuture;
use model::ToolSpec;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use subagent::{Tool, arguments};
use system::{Fields, Result, TaskId, invalid, note, text};
use task_core::Task;
use teammate::tools::TeamTools;
use teammate::{TableWriter, remarks};

use crate::status::causes;
use crate::{input, team_control};

pub(super) const ADD: &str = "add_tasks";

pub(super) struct AddTasks {
    pub team: Arc<TeamTools>,
    pub board: Board,
    /// A teammate's own `add_tasks` describes the fields of a task.
    pub basic: ToolSpec,
}

#[derive(Deserialize, JsonSchema)]
struct AddArguments {
    #[serde(default)]
    #[schemars(skip)]
    tasks: Vec<Fields>,
    /// KEY=a,b or KEY=1..6 or KEY=glob:data/*.csv. Tasks are repeated for each combination, with
    /// {{KEY}} filled in, and quoted in commands
    #[serde(default)]
    each: Vec<String>,
    /// a CSV, xlsx or JSON file of tasks in the project; one item in `tasks` then gives defaults
    /// for its rows
    file: Option<String>,
    /// replace tasks that you added, by id; give each whole
    #[serde(default)]
    update: bool,
}

impl AddTasks {
    fn read(
        &self,
        AddArguments {
            mut tasks,
            each,
            file,
            ..
        }: AddArguments,
    ) -> Result<Vec<Task>> {
        // A model that fills in every field means nothing by an empty list.
        for task in &mut tasks {
            task.retain(|key, value| key != "tools" || *value != json!([]));
        }
        let project = self.board.project();
        let axes = each.iter().map(|axis| input::key_value(axis));
        let mut options = input::Options {
            each: axes.collect::<Result<_>>()?,
            ..input::Options::default()
        };
        if options
            .each
            .iter()
            .any(|(_, values)| values.starts_with('@'))
        {
            return Err(invalid!(
                "`each` reads no file; list the values, or use `file`"
            ));
        }
        let Some(file) = file.filter(|file| !file.is_empty()) else {
            return match (tasks.is_empty(), each.is_empty()) {
                (true, _) => Err(invalid!("give `tasks`")),
                (_, true) => TeamTools::read_tasks(tasks),
                (_, false) => options.expand(tasks, project),
            };
        };
        let path = project
            .path(&file)
            .canonicalize()
            .ok()
            .filter(|path| path.starts_with(project.root()) && path.is_file())
            .ok_or_else(|| invalid!("{file} is no file in the project"))?;
        if tasks.len() > 1 {
            return Err(invalid!(
                "beside `file`, `tasks` holds one item, the defaults; add other tasks in another \
                 call"
            ));
        }
        options.set = tasks
            .iter()
            .flatten()
            .map(|(key, value)| (key.clone(), text::of_value(value).into_owned()))
            .collect();
        options.read(Some(&path), project).map(input::List::tasks)
    }

    fn add(&self, given: AddArguments) -> Result<String> {
        let may_update = given.update;
        let as_parameters = |error: system::Error| {
            invalid!(
                "{}",
                error
                    .to_string()
                    .replace("--each", "`each`")
                    .replace("pass --keep-columns", "use it as a placeholder")
            )
        };
        let mut tasks = self.read(given).map_err(as_parameters)?;
        let dropped = self.board.dropped_fields(&tasks);
        let verdicts = self.team.put(&mut tasks, may_update)?;
        let ids = |kind: Added| {
            text::list_first(
                tasks
                    .iter()
                    .zip(&verdicts)
                    .filter(|(_, verdict)| **verdict == kind)
                    .map(|(task, _)| &task.id),
                50,
            )
        };
        let new = verdicts
            .iter()
            .filter(|verdict| **verdict == Added::New)
            .count();
        let mut lines = vec![format!(
            "Added {}. Ids: {}",
            text::count(new, "task"),
            ids(Added::New)
        )];
        for (kind, words) in [
            (Added::Updated, "Updated"),
            (Added::Unchanged, "Already on the board"),
        ] {
            let ids = ids(kind);
            lines.extend((!ids.is_empty()).then(|| {
                format!("{words}: {ids}. One that has ended runs again only after retry_tasks.")
            }));
        }
        for remark in remarks::decisions(&self.board, &tasks) {
            note!("{remark}");
        }
        lines.extend(dropped.map(|dropped| format!("Note: {dropped}.")));
        lines.extend(remarks::after_adding(&self.board, &tasks, false));
        lines.extend(
            team_control::hold_warning(&self.board)
                .map(|warning| format!("Tell the user: {warning}.")),
        );
        Ok(lines.join("\n"))
    }
}

impl Tool for AddTasks {
    fn spec(&self) -> ToolSpec {
        let mut spec = ToolSpec::of::<AddArguments>(ADD, &self.basic.description);
        let mut properties = self.basic.schema["properties"]
            .as_object()
            .cloned()
            .unwrap_or_default();
        properties.extend(
            spec.schema["properties"]
                .as_object()
                .cloned()
                .unwrap_or_default(),
        );
        spec.schema["properties"] = json!(properties);
        spec
    }

    fn call<'a>(&'a self, input: &'a Value, _: usize) -> BoxFuture<'a, Result<String>> {
        Box::pin(async move { self.add(arguments(input)?) })
    }
}

pub(super) struct RetryTasks {
    pub team: Arc<TeamTools>,
    pub board: Board,
}

#[derive(Deserialize, JsonSchema)]
struct RetryArguments {
    /// tasks that you added, and that failed or are done
    #[schemars(with = "Vec<String>")]
    ids: Vec<TaskId>,
    /// also all that failed for the same cause
    #[serde(default)]
    alike: bool,
}

impl RetryTasks {
    fn retry(&self, RetryArguments { ids, alike }: RetryArguments) -> Result<String> {
        let ids = if alike {
            causes::with_alike(&self.board, &ids)?
        } else {
            ids
        };
        let tasks: Vec<Task> = ids
            .iter()
            .map(|id| self.board.require(id))
            .collect::<Result<_>>()?;
        for task in &tasks {
            self.team.require_own(task)?;
            if self.board.is_running(task) {
                return Err(invalid!(
                    "{} is running; call wait_for_tasks first",
                    task.id
                ));
            }
        }
        for task in &tasks {
            self.board.retry(&task.id)?;
        }
        TableWriter::new(&self.board).write()?;
        let remarks = remarks::after_adding(&self.board, &tasks, false);
        Ok(text::join(
            [format!("Pending again: {}", text::list_first(&ids, 50))]
                .into_iter()
                .chain(remarks),
            "\n",
        ))
    }
}

impl Tool for RetryTasks {
    fn spec(&self) -> ToolSpec {
        ToolSpec::of::<RetryArguments>(
            "retry_tasks",
            "Have tasks on the board run again, once you have mended the cause.",
        )
    }

    fn call<'a>(&'a self, input: &'a Value, _: usize) -> BoxFuture<'a, Result<String>> {
        Box::pin(async move { self.retry(arguments(input)?) })
    }
}
