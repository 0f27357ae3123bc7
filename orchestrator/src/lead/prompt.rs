//! The interactive prompt.

use std::sync::atomic::{AtomicBool, Ordering};

use nix::sys::termios::{SetArg, tcgetattr, tcsetattr};
use rustyline::DefaultEditor;
use rustyline::error::ReadlineError;
use subagent::{Event, Signals, Spending};
use task_core::{Result, invalid, note, say, text};

use super::Lead;
use crate::app::{App, BoardChoice};
use crate::overview::{Overview, list_lines};
use crate::roster::Teammate;
use crate::team_control;

const HELP: &str = "\
Say what you want done. Ctrl-C cancels a turn and its subagents; Ctrl-D quits, and teammates go on.
/status  the board, and why anything is stuck
/tasks   every task
/team    the teammates
/cost    what has been spent
/help    this
/quit    leave; `orchestrator --resume` continues";

/// Reads requests until the user leaves.
pub async fn prompt(app: &App, lead: &mut Lead) -> Result<()> {
    let broken =
        |error: ReadlineError| invalid!("cannot read from the terminal: {error}; use `orchestrator run PROMPT`");
    let (mut editor, history) = (DefaultEditor::new().map_err(broken)?, app.project.runs().join("history"));
    let _ = editor.load_history(&history);
    let resumed = if lead.conversation.is_empty() { "" } else { " Continuing the last conversation." };
    note!("Dawnboard, with {}.{resumed} /help lists the commands.", lead.model.id());
    let terminal = tcgetattr(std::io::stdin()).ok();
    loop {
        let mut signals = Signals::catch();
        let read = tokio::task::spawn_blocking(move || (editor.readline("> "), editor));
        let told_to_end = async { while signals.next().await {} };
        let line;
        (line, editor) = tokio::select! {
            Ok(read) = read => read,
            () = told_to_end => {
                // The editor is left behind on its thread, with the terminal still raw.
                terminal.iter().for_each(|modes| _ = tcsetattr(std::io::stdin(), SetArg::TCSANOW, modes));
                return Ok(());
            }
        };
        let line = match line {
            Ok(line) if line.trim().is_empty() => continue,
            Ok(line) => line,
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Eof) => return Ok(()),
            Err(error) => return Err(broken(error)),
        };
        let _ = editor.add_history_entry(lead.runtime.keys.mask(&line)).and_then(|_| editor.append_history(&history));
        // A request may begin with a path, which has a second slash.
        match line.trim().strip_prefix('/').filter(|name| !name.contains(['/', ' '])) {
            Some("quit" | "exit") => return Ok(()),
            Some(name) => command(app, lead, name).map_or_else(|error| note!("{error}"), |answer| say!("{answer}")),
            None if turn(lead, line.trim()).await => {}
            None => return Ok(()),
        }
    }
}

/// Streams one answer. False if the program was told to end meanwhile.
async fn turn(lead: &mut Lead, request: &str) -> bool {
    let is_mid_line = AtomicBool::new(false);
    let end_line = || {
        if is_mid_line.swap(false, Ordering::Relaxed) {
            text::print("\n");
        }
    };
    let observer = |event: Event| match event {
        Event::Text("") => {}
        Event::Text(piece) => {
            text::print(piece);
            is_mid_line.store(!piece.ends_with('\n'), Ordering::Relaxed);
        }
        Event::Replied => end_line(),
        Event::Call(what) | Event::Notice(what) | Event::Warning(what) => {
            end_line();
            note!("· {what}");
        }
    };
    let mut signals = Signals::catch();
    let is_ctrl_c = tokio::select! {
        answer = lead.ask(request, &observer) => {
            end_line();
            answer.err().iter().for_each(|why| note!("{why}"));
            return true;
        }
        is_ctrl_c = signals.next() => is_ctrl_c,
    };
    lead.runtime.end_abandoned().await;
    note!("\ncancelled");
    is_ctrl_c
}

fn command(app: &App, lead: &Lead, name: &str) -> Result<String> {
    let board = app.board(&BoardChoice::default())?;
    let or = |lines: Vec<String>, none: &str| if lines.is_empty() { none.to_owned() } else { lines.join("\n") };
    Ok(match name {
        "help" => HELP.to_owned(),
        "status" => Overview::take(&board, &BoardChoice::default())?.text(),
        "tasks" => {
            let tasks = board.scan()?.tasks;
            or(list_lines(&tasks, &board_core::stale(&app.project, &tasks, false)), "No tasks.")
        }
        "team" => or(Teammate::lines(&team_control::list(&board)?), "No teammates."),
        "cost" => {
            let spending = Spending::read(&app.project)?;
            let each = spending.by.iter().map(|(who, usage)| format!("\n  {who}: {usage}")).collect::<String>();
            format!("This conversation: {}\nThe project: {}{each}", lead.usage, spending.total)
        }
        _ => format!("There is no /{name}; /help lists the commands."),
    })
}
