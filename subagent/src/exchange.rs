//! Both ends of `subagent --json`: one task object in, one line out.

use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::time::Duration;

use model::CostLimit;
use sandbox::{Found, Scratch, TimeLimit, sibling};
use serde::{Deserialize, Serialize};
use serde_json::json;
use system::{Fields, Result, Span, Tag, files, invalid, text};
use task_core::{Assignment, Outcome, Status, Task, fields};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio_util::sync::CancellationToken;

use crate::runtime::Runtime;

/// Rises when the three programs can no longer work with an older one of themselves.
pub const PROTOCOL: u32 = 1;
/// Leads a line on a subagent's stderr that is only progress. Any other line is for a person to
/// see.
const PROGRESS: &str = "· ";
/// How long a subagent gets to end by itself, after its deadline or a cancel.
const GRACE: Duration = Duration::from_secs(3);

/// What an orchestrator sends, as `dawnboard.assignment`.
#[derive(Serialize, Deserialize)]
pub struct Request {
    protocol: u32,
    pub assignment: Assignment,
    pub tag: Tag,
    #[serde(default)]
    cost_limit: Option<CostLimit>,
    #[serde(default)]
    keeps_stdout: bool,
    /// The orchestrator's finding, so that a wide pool neither repeats the test nor the warning.
    confinement: Option<Found>,
}

#[derive(Serialize, Deserialize)]
struct Line {
    protocol: u32,
    #[serde(flatten)]
    outcome: Outcome,
}

pub enum Input {
    /// From a person or a script.
    Task(Box<Task>),
    Request(Box<Request>),
}

/// The subagent's end: reads the task object.
pub fn read_input(input: &str) -> Result<Input> {
    let mut given: Fields = serde_json::from_str(input)
        .map_err(|error| invalid!("stdin is not one JSON object: {error}"))?;
    let Some(request) = given.get("dawnboard").and_then(|own| own.get("assignment")) else {
        // A task printed by `task show --json` is welcome too; what became of it before is left
        // behind.
        if given.contains_key("dawnboard") {
            given =
                serde_json::from_value(json!(fields::read(given, None)?.spec)).unwrap_or_default();
        }
        return Ok(Input::Task(
            fields::new_task(given, Some(&"task".parse()?))?.into(),
        ));
    };
    let request = Request::deserialize(request)
        .ok()
        .filter(|request| request.protocol == PROTOCOL);
    request
        .map(|request| Input::Request(request.into()))
        .ok_or_else(|| invalid!("{}", mismatch("orchestrator")))
}

impl Request {
    pub fn apply(&self, runtime: &Runtime) {
        runtime.meter.set_limit(self.cost_limit.clone());
        if self.keeps_stdout {
            runtime.keep_stdout();
        }
        if let Some(found) = &self.confinement {
            found.adopt();
        }
    }
}

pub fn mismatch(other: &str) -> String {
    format!("`{other}` is from another release of Dawnboard; install all three programs together")
}

pub fn reply_line(outcome: Outcome) -> String {
    files::to_json(&Line {
        protocol: PROTOCOL,
        outcome,
    })
}

pub fn progress_line(what: &str) -> String {
    format!("{PROGRESS}{}", text::line(what))
}

/// How a subagent's process ended.
#[expect(clippy::large_enum_variant, reason = "matched at once, never stored")]
pub enum Exit {
    Answered(Outcome),
    Died { how: String },
}

/// The orchestrator's end: one subagent process for one attempt.
pub struct Delegation<'a> {
    pub assignment: &'a Assignment,
    /// From [`Delegation::new_tag`].
    pub tag: Tag,
    pub cancel: &'a CancellationToken,
    /// Gets each line of the subagent's stderr, and whether it is only progress.
    pub on_line: &'a (dyn Fn(&str, bool) + Send + Sync),
}

impl Delegation<'_> {
    pub fn new_tag(runtime: &Runtime) -> Tag {
        runtime.scopes.child_tag()
    }

    /// However it ends, nothing that it started is left.
    pub async fn run(self, runtime: &Runtime) -> Result<Exit> {
        let Self {
            assignment,
            tag,
            cancel,
            on_line,
        } = self;
        let request = Request {
            protocol: PROTOCOL,
            assignment: assignment.clone(),
            tag,
            cost_limit: runtime.meter.limit(),
            keeps_stdout: runtime.keeps_stdout(),
            confinement: Found::so_far().cloned(),
        };
        let request = json!({"dawnboard": {"assignment": request}});
        let mut command = tokio::process::Command::new(sibling("subagent")?);
        command.arg("--json").arg("-C").arg(runtime.project.root());
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        runtime.flags.pass_to(command.as_std_mut());
        runtime.keys.pass_to(command.as_std_mut());
        // If this future is dropped, or the subagent dies, the purge ends whatever is left of it.
        let mut leftovers = Leftovers {
            runtime,
            tag: Some(tag),
        };
        let mut child = runtime.scopes.supervisor.spawn(command, tag)?;
        let (Some(mut stdin), Some(mut stdout), Some(stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(invalid!("the subagent has no pipes"));
        };

        let mut printed = Vec::new();
        let mut last_words = String::new();
        let converse = async {
            // Tokio would put off even a write that fits until the whole of a wide pool has been
            // started.
            let request = request.to_string();
            let sent = nix::unistd::write(&stdin, request.as_bytes()).unwrap_or(0);
            let _ = stdin.write_all(&request.as_bytes()[sent..]).await;
            drop(stdin);
            let listen = async {
                let mut lines = BufReader::new(stderr).lines();
                while let Ok(Some(line)) = lines.next_line().await {
                    on_line(
                        line.strip_prefix(PROGRESS).unwrap_or(&line),
                        line.starts_with(PROGRESS),
                    );
                    last_words = if line.starts_with(PROGRESS) {
                        String::new()
                    } else {
                        format!(": {line}")
                    };
                }
            };
            let _ = tokio::join!(stdout.read_to_end(&mut printed), listen);
        };
        let limit = assignment.task.spec.time_limit();
        let grace = if runtime.settings().launcher.is_empty() {
            GRACE
        } else {
            5 * GRACE
        };
        let give_up = async {
            let scratch = Scratch::of(&runtime.project, tag);
            let mut renewal = None;
            loop {
                let time_limit = TimeLimit::new(limit);
                tokio::select! {
                    () = cancel.cancelled() => sandbox::ask_to_end(&child),
                    () = time_limit.passed() => {}
                }
                TimeLimit::new(grace).passed().await;
                if cancel.is_cancelled()
                    || std::mem::replace(&mut renewal, scratch.renewal()) == renewal
                {
                    return;
                }
            }
        };
        tokio::select! {
            () = converse => {}
            () = give_up => return Ok(Exit::Answered(if cancel.is_cancelled() {
                Outcome::not_done(Status::Cancelled, "cancelled")
            } else {
                let why = format!("timed out after {}; the subagent hung, and was killed", Span(limit));
                Outcome::not_done(Status::Timeout, why)
            })),
        }
        let ended = child.wait().await;
        let was_killed = ended.as_ref().is_ok_and(|status| status.signal().is_some());
        let status = ended.map_or_else(|error| error.to_string(), |status| status.to_string());
        match serde_json::from_slice::<Line>(&printed) {
            Ok(line) if line.protocol != PROTOCOL => Err(invalid!("{}", mismatch("subagent"))),
            // A signal from elsewhere is the subagent's death, not the user's wish.
            Ok(line) if line.outcome.status == Status::Cancelled && !cancel.is_cancelled() => {
                Ok(Exit::Died {
                    how: "the subagent was killed by a signal".to_owned(),
                })
            }
            Ok(line) => {
                leftovers.tag = None;
                Ok(Exit::Answered(line.outcome))
            }
            Err(_) if cancel.is_cancelled() => Ok(Exit::Answered(Outcome::not_done(
                Status::Cancelled,
                "cancelled",
            ))),
            Err(_) if was_killed => Ok(Exit::Died {
                how: format!("the subagent was killed ({status})"),
            }),
            Err(_) => Ok(Exit::Died {
                how: format!("the subagent died ({status}){last_words}"),
            }),
        }
    }
}

struct Leftovers<'a> {
    runtime: &'a Runtime,
    tag: Option<Tag>,
}

impl Drop for Leftovers<'_> {
    fn drop(&mut self) {
        if let Some(tag) = self.tag {
            while !tag.purge() {}
            Scratch::of(&self.runtime.project, tag).remove();
            sandbox::tidy(&self.runtime.project);
        }
    }
}
