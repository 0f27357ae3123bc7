//! The prompt's own commands, which call no model.

use board_core::Board;
use model::Spending;
use system::{Result, invalid, text};
use task_core::{BlockedKind, Usage};
use teammate::TableWriter;

use crate::app::{App, BoardChoice};
use crate::status::overview::{Overview, list_lines};
use crate::status::roster::Teammate;
use crate::team_control;

pub(super) const COMMANDS: [(&str, &str); 8] = [
    ("/status", "the board, and why anything is stuck"),
    ("/tasks", "every task"),
    (
        "/answer",
        "ID TEXT settles a decision or a question; alone, it lists them",
    ),
    ("/undo", "put back the files that the last request changed"),
    ("/team", "the teammates"),
    ("/cost", "what has been spent"),
    ("/help", "this"),
    (
        "/quit",
        "leave, as `exit` does; `orchestrator --resume` continues",
    ),
];

/// `given` is an id and then the answer. An id may hold spaces, so those that wait are tried first.
fn answer(app: &App, board: &Board, given: &str) -> Result<String> {
    let waiting = board
        .scan_as(|task| {
            matches!(
                task.progress.blocked_kind,
                Some(BlockedKind::Decision | BlockedKind::Question)
            )
            .then_some(task)
        })?
        .tasks;
    if given.is_empty() {
        let line = |task: &task_core::Task| {
            let choices = task.plan().unwrap_or_default().answer_choices.join(" | ");
            let question = task
                .progress
                .reason
                .clone()
                .filter(|_| !task.is_decision())
                .unwrap_or_else(|| task.label());
            format!(
                "{}\n  /answer {} {}",
                text::line(&question),
                task.id,
                if choices.is_empty() { "TEXT" } else { &choices }
            )
        };
        return Ok(if waiting.is_empty() {
            "Nothing waits for you.".to_owned()
        } else {
            text::join(waiting.iter().map(line), "\n")
        });
    }
    app.require_person("answer a task")?;
    let known = waiting.iter().map(|task| task.id.as_str()).filter(|id| {
        given
            .strip_prefix(id)
            .is_some_and(|rest| rest.starts_with(char::is_whitespace))
    });
    let id = known
        .max_by_key(|id| id.len())
        .or(given.split_whitespace().next())
        .unwrap_or_default();
    let words = given[id.len()..].trim();
    if words.is_empty() {
        return Err(invalid!("write /answer {id} and then your answer"));
    }
    // It may have been pasted from a command for the shell.
    let unquoted = ['"', '\''].iter().find_map(|quote| {
        words
            .strip_prefix(*quote)?
            .strip_suffix(*quote)
            .filter(|inner| !inner.contains(*quote))
    });
    let task = board.answer(&id.parse()?, unquoted.unwrap_or(words))?;
    TableWriter::new(board).write()?;
    Ok(format!("Answered {}.", task.id))
}

/// `usage` is what this conversation has spent.
pub(super) fn run(app: &App, name: &str, rest: &str, usage: &Usage) -> Result<String> {
    let board = Board::open(&app.project)?;
    let or = |lines: Vec<String>, none: &str| {
        if lines.is_empty() {
            none.to_owned()
        } else {
            lines.join("\n")
        }
    };
    Ok(match name {
        "/help" => {
            let keys = "Say what you want done. Tab completes. Ctrl-C cancels a turn and its \
                        subagents; Ctrl-D quits, and teammates go on.";
            keys.to_owned()
                + &COMMANDS
                    .iter()
                    .map(|(name, about)| format!("\n{name:<9}{about}"))
                    .collect::<String>()
        }
        "/status" => Overview::take(&board, &BoardChoice::default())?.text(),
        "/tasks" => {
            let tasks = board.scan()?.tasks;
            or(list_lines(&tasks, &board.stale(&tasks)), "No tasks.")
        }
        "/answer" => answer(app, &board, rest)?,
        "/team" => or(
            Teammate::lines(&team_control::list(&board)?),
            "No teammates.",
        ),
        "/cost" => {
            let spending = Spending::read(&app.project)?;
            let each = spending
                .by
                .iter()
                .map(|(who, usage)| format!("\n  {who}: {usage}"))
                .collect::<String>();
            format!(
                "This conversation: {usage}\nThe project: {}{each}",
                spending.total
            )
        }
        _ => format!("There is no {name}; /help lists the commands."),
    })
}
