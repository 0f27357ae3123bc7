//! `--ask`: a call that changes anything waits for the user's word.

use std::io::IsTerminal;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use model::ToolSpec;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::termios::{FlushArg, tcflush};
use serde_json::Value;
use subagent::{Tool, Toolbox};
use system::{Result, files, invalid, note, text};
use tokio::sync::Mutex;

struct Approved {
    tool: Box<dyn Tool>,
    /// One question at a time.
    turn: Arc<Mutex<()>>,
}

pub(super) fn require(tools: &mut Toolbox) {
    let turn = Arc::new(Mutex::new(()));
    tools.wrap(|tool| {
        if tool.is_read_only() {
            tool
        } else {
            Box::new(Approved {
                tool,
                turn: turn.clone(),
            })
        }
    });
}

/// Waits without blocking, so that Ctrl-C leaves no reader behind to take the next request.
async fn read_line() -> String {
    let stdin = std::io::stdin();
    let is_ready = || {
        poll(
            &mut [PollFd::new(stdin.as_fd(), PollFlags::POLLIN)],
            PollTimeout::ZERO,
        ) != Ok(0)
    };
    while stdin.is_terminal() && !is_ready() {
        tokio::time::sleep(Duration::from_millis(30)).await;
    }
    let mut line = String::new();
    let _ = stdin.read_line(&mut line);
    line.trim().to_owned()
}

/// All of it, since what is not shown cannot be approved.
fn describe(name: &str, input: &Value) -> String {
    let line = |(key, value): (&String, &Value)| {
        let is_nested = value
            .as_array()
            .is_some_and(|items| items.iter().any(Value::is_object));
        let value = if is_nested {
            files::to_pretty_json(value)
        } else {
            text::of_value(value).into_owned()
        };
        format!("\n  {key}: {}", value.replace('\n', "\n    "))
    };
    name.to_owned()
        + &input
            .as_object()
            .into_iter()
            .flatten()
            .map(line)
            .collect::<String>()
}

/// Shows `what`, and fails unless the user says yes to the question.
pub(super) async fn ask(what: &str, question: &str) -> Result<()> {
    // What was typed before the question is no answer to it.
    let _ = tcflush(std::io::stdin(), FlushArg::TCIFLUSH);
    note!("{what}");
    text::eprint(&format!("{question} [y/N, or say what to do instead] "));
    let answer = read_line().await;
    match answer.to_lowercase().as_str() {
        "y" | "yes" | "是" | "好" => Ok(()),
        "" | "n" | "no" | "否" => Err(invalid!(
            "The user declined this call. Do not try it another way; ask what they want."
        )),
        _ => Err(invalid!("The user declined this call, and said: {answer}")),
    }
}

impl Tool for Approved {
    fn spec(&self) -> ToolSpec {
        self.tool.spec()
    }

    fn is_concurrent(&self) -> bool {
        self.tool.is_concurrent()
    }

    fn comes_last(&self) -> bool {
        self.tool.comes_last()
    }

    fn call<'a>(&'a self, input: &'a Value, max_bytes: usize) -> BoxFuture<'a, Result<String>> {
        Box::pin(async move {
            let turn = self.turn.lock().await;
            ask(&describe(&self.tool.spec().name, input), "Allow this?").await?;
            drop(turn);
            self.tool.call(input, max_bytes).await
        })
    }
}
