use board_core::{Audit, Board, Entry};
use paper::Language;
use serde_json::{Value, json};
use system::{Result, TaskId, exit, invalid, note, say, text};
use task_core::{State, Task};

use crate::commands::estimates;
use crate::screen;
use crate::status::overview::list_lines;
use crate::status::{changed_files, provenance};

/// List the tasks, in the order added
#[derive(clap::Args)]
#[command(after_help = "Example:\n  orchestrator task list --state blocked")]
pub struct List {
    /// Only those that are pending, in_progress, done or blocked
    #[arg(long, value_parser = |name: &str| name.parse::<State>().map_err(|_| invalid!("choose pending, in_progress, done or blocked")))]
    state: Option<State>,
    /// Print an array of tasks
    #[arg(long)]
    json: bool,
}

/// A task as `--json` gives it: resolved, and under `dawnboard.stale` what has changed since it was
/// done.
fn as_json(task: &Task, stale: Option<&Vec<String>>) -> Value {
    let mut shown = json!(task.shown());
    stale
        .into_iter()
        .for_each(|why| shown["dawnboard"]["stale"] = json!(why));
    shown
}

impl List {
    pub fn run(self, board: &Board) -> Result<u8> {
        let mut scan = board.scan()?;
        let stale = board.stale(&scan.tasks);
        scan.tasks
            .retain(|task| self.state.is_none_or(|state| task.progress.state == state));
        scan.problems
            .iter()
            .for_each(|problem| note!("warning: {}", text::line(&problem.detail)));
        if self.json {
            screen::print_json(
                &scan
                    .tasks
                    .iter()
                    .map(|task| as_json(task, stale.get(&task.id)))
                    .collect::<Vec<_>>(),
            );
        } else if scan.tasks.is_empty() {
            note!("no tasks");
        } else {
            say!("{}", list_lines(&scan.tasks, &stale).join("\n"));
        }
        Ok(exit::OK)
    }
}

/// Show one task: its fields, each value's source, and its history
#[derive(clap::Args)]
#[command(after_help = "Example:\n  orchestrator task show A4")]
pub struct Show {
    id: TaskId,
    /// Print the task as JSON, with `sources` and `history` under `dawnboard`
    #[arg(long)]
    json: bool,
}

fn field_lines(fields: &Value) -> Vec<String> {
    let line = |(key, value): (&String, &Value)| {
        let value = value.as_array().map_or_else(
            || text::of_value(value).into_owned(),
            |items| text::join(items.iter().map(text::of_value), ", "),
        );
        (!value.is_empty()).then(|| format!("{key}: {}", text::join(value.lines(), "\n    ")))
    };
    fields
        .as_object()
        .into_iter()
        .flatten()
        .filter_map(line)
        .collect()
}

fn spec_lines(task: &Task) -> Vec<String> {
    let mut spec = task.spec.clone();
    spec.description
        .take_if(|description| Some(&*description) == spec.title.as_ref());
    [vec![format!("id: {}", task.id)], field_lines(&json!(spec))].concat()
}

/// Prints tasks as they are given, with their placeholders filled in.
pub fn preview<'a>(tasks: impl IntoIterator<Item = &'a Task>, as_json: bool) {
    let shown = tasks.into_iter().map(Task::shown);
    if as_json {
        screen::print_json(&Vec::from_iter(shown));
    } else {
        for task in shown {
            say!("{}\n", spec_lines(&task).join("\n"));
        }
    }
}

fn event_json(entry: &Entry) -> Value {
    let mut event = json!({"at": entry.at, "event": entry.event, "by": entry.by});
    if let Some(progress) = entry.task.as_ref().map(|task| &task.progress) {
        let why = progress.reason.as_ref().or(progress
            .meta
            .last_failure
            .as_ref()
            .filter(|_| matches!(&*entry.event, "failed" | "recovered")));
        let why = why.or(progress
            .meta
            .declined
            .last()
            .map(|decline| &decline.reason)
            .filter(|_| entry.event == "declined"));
        (event["state"], event["attempts"], event["reason"]) =
            (json!(progress.state), json!(progress.attempts), json!(why));
        (event["summary"], event["result"]) = (json!(progress.summary), json!(progress.result));
    }
    event
}

impl Show {
    pub fn run(self, board: &Board) -> Result<u8> {
        let project = board.project();
        let task = board.require(&self.id)?;
        let chain = board.with_sources(vec![task.clone()])?;
        let mut audit = Audit::of(board, &chain, false);
        // Only the whole board tells a by-product, and reading that may take long.
        if audit.changed_outputs.contains_key(&task.id) {
            audit = Audit::among(board, &chain, &board.scan()?.tasks, false);
        }
        let stale = audit.stale.remove(&task.id);
        let changed_outputs = audit.changed_outputs.remove(&task.id);
        let origins = provenance::origins(project, &task);
        let mut history = board.history(&task.id)?;
        // An outcome that the task's file does not show yet may not be durable.
        if task.progress.state == State::InProgress {
            let claimed = history.iter().rposition(|entry| entry.event == "claimed");
            history
                .extract_if(claimed.map_or(history.len(), |at| at + 1).., |entry| {
                    entry.task.is_some()
                })
                .for_each(drop);
        }
        let history: Vec<Value> = history.iter().map(event_json).collect();
        let changes = changed_files::of(project, &task);
        let found = task.found(project);
        if self.json {
            let mut shown = as_json(&task, stale.as_ref());
            if !found.estimations.is_empty() {
                shown["dawnboard"]["estimations"] = json!(estimates::as_json(&found));
            }
            (shown["dawnboard"]["sources"], shown["dawnboard"]["history"]) =
                (json!(origins), json!(history));
            if let Some(changed) = changed_outputs {
                shown["dawnboard"]["changed_outputs"] = json!(changed);
            }
            if let Some(changes) = &changes {
                shown["dawnboard"]["files"] = changed_files::json(changes);
            }
            screen::print_json(&shown);
            return Ok(exit::OK);
        }
        let progress = &task.progress;
        let meta = &task.progress.meta;
        let answers = meta
            .answers
            .iter()
            .map(|answer| &answer.answer)
            .collect::<Vec<_>>();
        let declined = meta
            .declined
            .iter()
            .map(|decline| format!("{} ({})", decline.by, decline.reason))
            .collect::<Vec<_>>();
        let mut lines = spec_lines(&task.shown());
        lines.extend(field_lines(&json!({
            "state": progress.state, "blocked_kind": progress.blocked_kind, "reason": progress.reason, "stale": stale, "changed outputs": changed_outputs,
            "owner": progress.owner, "attempts": progress.attempts, "took": progress.seconds().map(screen::duration),
            "usage": progress.usage.map(|usage| usage.to_string()), "added by": meta.added_by, "answers": answers,
            "declined by": declined, "an agent stepped in": meta.record.agent_stepped_in.then_some("yes"),
            "logs": meta.folder.as_ref().filter(|folder| project.path(folder).exists()), "summary": progress.summary,
        })));
        lines.extend(changes.map(|changes| changed_files::line(&changes, 20)));
        if let Some(basis) = &meta.record.basis {
            let read = text::list_first(basis.read.keys().map(|name| text::line(name)), 20);
            let listed = basis
                .looks
                .iter()
                .filter(|(_, look)| matches!(look, results::Look::Listing(_)));
            let listed = text::list_first(listed.map(|(name, _)| text::line(name)), 20);
            lines.extend(field_lines(
                &json!({"also read": read, "listed": listed, "reads not all known": basis.unknown_reads}),
            ));
        }
        let origins = origins.iter().map(|origin| {
            vec![
                text::line(&origin.path),
                screen::fit(&origin.value, 60),
                origin.words(Language::En),
            ]
        });
        let events = history.iter().map(|event| {
            let at = event["at"]
                .as_str()
                .and_then(|at| at.parse().ok())
                .map(screen::local_time)
                .unwrap_or_default();
            let detail = [&event["reason"], &event["result"]]
                .into_iter()
                .find(|detail| !detail.is_null())
                .unwrap_or(&event["summary"]);
            vec![
                at,
                text::of_value(&event["event"]).into_owned(),
                text::line(&text::of_value(&event["by"])),
                screen::fit(&text::of_value(detail), 200),
            ]
        });
        for (title, rows) in [
            ("result:", origins.collect::<Vec<_>>()),
            ("estimations:", estimates::outline(&found)),
            ("history:", events.collect()),
        ] {
            lines.extend((!rows.is_empty()).then(|| title.to_owned()));
            lines.extend(screen::align(&rows, 4).iter().map(|row| format!("  {row}")));
        }
        say!("{}", lines.join("\n"));
        Ok(exit::OK)
    }
}
