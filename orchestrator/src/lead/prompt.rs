//! The interactive prompt.

use std::sync::Mutex;

use board_core::Board;
use model::Event;
use nix::sys::termios::{SetArg, tcgetattr, tcsetattr};
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::{CompletionType, Config, Editor};
use sandbox::Signals;
use system::{Result, invalid, locked, note, say, text};

use super::completion::Completion;
use super::reply_view::ReplyView;
use super::{Lead, opening, reply_view, slash};
use crate::app::App;

/// How much of a resumed conversation is shown again.
const EARLIER_MESSAGES: usize = 10;

fn show_earlier(lead: &Lead) {
    let all: Vec<(bool, &str)> = lead.conversation.words().collect();
    for (is_request, words) in &all[all.len().saturating_sub(EARLIER_MESSAGES)..] {
        if *is_request {
            say!("> {}", text::clip(words, 2000));
        } else {
            reply_view::show(words);
        }
    }
}

/// Reads requests until the user leaves.
pub async fn prompt(app: &App, lead: &mut Lead) -> Result<()> {
    let broken = |error: ReadlineError| {
        invalid!("cannot read from the terminal: {error}; use `orchestrator run PROMPT`")
    };
    let board = Board::open(&app.project)?;
    let config = Config::builder()
        .completion_type(CompletionType::List)
        .build();
    let mut editor = Editor::<Completion, FileHistory>::with_config(config).map_err(broken)?;
    editor.set_helper(Some(Completion(board.clone())));
    let history = app.project.runs().join("history");
    let _ = editor.load_history(&history);
    let resumed = if lead.conversation.is_empty() {
        ""
    } else {
        " Continuing the last conversation."
    };
    note!(
        "Dawnboard, with {}.{resumed} /help lists the commands.",
        lead.model.id()
    );
    show_earlier(lead);
    note!(
        "{}",
        opening::board_line(&board)?.replace("waiting for the user", "waiting for your /answer")
    );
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
        let _ = editor
            .add_history_entry(lead.runtime.keys.mask(&line))
            .and_then(|_| editor.append_history(&history));
        let line = line.trim();
        let (name, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        // A request may begin with a path, which has a second slash or more words after it.
        let is_command = name
            .strip_prefix('/')
            .is_some_and(|name| !name.contains('/'))
            && (rest.is_empty() || name == "/answer");
        if ["/quit", "/exit", "exit", "quit", "退出"].contains(&line.to_lowercase().as_str()) {
            return Ok(());
        } else if is_command {
            let answer = if name == "/undo" {
                lead.undo()
            } else {
                slash::run(app, name, rest.trim(), &lead.usage)
            };
            answer.map_or_else(|error| note!("{error}"), |answer| say!("{answer}"));
        } else if !turn(lead, line).await {
            return Ok(());
        } else if let Some((files, _)) = lead.journal.latest()? {
            note!("· changed {files}; /undo takes that back");
        }
    }
}

/// Streams one answer. False if the program was told to end meanwhile.
async fn turn(lead: &mut Lead, request: &str) -> bool {
    let view = Mutex::new(ReplyView::default());
    let end_line = || locked(&view).end();
    let observer = |event: Event| match event {
        Event::Text(piece) => locked(&view).push(piece),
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
