//! Running one shell command: its own process group, empty stdin, a deadline, and output that is bounded as it arrives.

use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::LazyLock;
use std::time::Duration;

use task_core::{Context, Result, Span};
use tokio::net::unix::pipe;
use tokio::process::{Child, Command};

use super::{Supervisor, on_path, sandbox};
use crate::Desk;
use crate::desk::Product;
use crate::log::{Capture, Output, Tail};
use crate::runtime::AGENT_VARIABLE;

static BASH: LazyLock<PathBuf> = LazyLock::new(|| on_path("bash").unwrap_or_else(|| "/bin/bash".into()));
/// Enough for a last line that holds a whole result.
const STDOUT_BYTES: usize = 1 << 20;

/// Who wrote a command, which decides whether it is confined.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Author {
    Person,
    Model,
    /// A person's command that starts another agent, which needs its own files and has its own sandbox.
    PersonForAgent,
}

pub(crate) struct Shell<'a> {
    pub script: &'a str,
    pub author: Author,
    pub stdin: Option<&'a str>,
    pub timeout: Option<Duration>,
    /// The value of `$DAWNBOARD_RESULT`.
    pub result: &'a Path,
    /// Keeps stdout apart from stderr. Their order in the log is then only as they were read.
    pub keep_stdout: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Exit {
    Code(i32),
    Signal(i32),
    TimedOut(Duration),
}

impl std::fmt::Display for Exit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Code(code) => write!(f, "exited with status {code}"),
            Self::Signal(signal) => write!(f, "was killed by signal {signal}"),
            Self::TimedOut(limit) => write!(f, "timed out after {} and was killed", Span(*limit)),
        }
    }
}

pub(crate) struct Ran {
    pub exit: Exit,
    pub output: Output,
    /// The end of stdout, if it was kept apart.
    pub stdout: Vec<u8>,
}

impl Product for Ran {
    fn succeeded(&self) -> bool {
        self.exit == Exit::Code(0)
    }
}

/// Hands the child to the supervisor if the wait for it is dropped, as on a cancel.
struct Running<'a>(Option<Child>, &'a Supervisor);

impl Drop for Running<'_> {
    fn drop(&mut self) {
        if let Some(child) = self.0.take() {
            self.1.abandon(child);
        }
    }
}

impl Shell<'_> {
    fn command(&self, desk: &Desk) -> Result<Command> {
        let runtime = &desk.runtime;
        let wants_sandbox = self.author == Author::Model || desk.settings.sandbox.confine_run;
        let is_confined = wants_sandbox && runtime.confines()?;
        let mut words: Vec<std::ffi::OsString> = desk.settings.launcher.iter().map(Into::into).collect();
        if is_confined {
            desk.hold_placeholders()?;
            words.extend(sandbox::arguments(&desk.rights()?, desk.settings.sandbox.network));
        }
        words.extend([BASH.as_os_str().to_owned(), "-c".into(), "--".into(), self.script.into()]);
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).envs(desk.variables.iter().map(|(name, value)| (name, value)));
        command.env("DAWNBOARD_RESULT", self.result);
        if self.author != Author::Person {
            command.env(AGENT_VARIABLE, "1");
        }
        if is_confined || self.author == Author::Model {
            let scratch = &runtime.supervisor.scratch;
            scratch.make_temporary()?;
            command.env("TMPDIR", &scratch.temporary).env("STATATMP", &scratch.temporary);
        }
        Ok(command)
    }

    pub async fn run(&self, desk: &Desk) -> Result<Ran> {
        let (mut command, shell) = (self.command(desk)?, BASH.as_path());
        let (stdout, stdout_end) = Pipe::new().at("make a pipe for", shell)?;
        let (stderr, stderr_end) = match self.keep_stdout {
            true => Pipe::new(),
            false => stdout_end.try_clone().map(|end| (Pipe::closed(), end)),
        }
        .at("make a pipe for", shell)?;
        command.stdout(stdout_end).stderr(stderr_end).stdin(self.input().at("write the input of", shell)?);

        let supervisor = &desk.runtime.supervisor;
        let mut running = Running(None, supervisor);
        let child = running.0.insert(supervisor.spawn(command, None)?);
        let (mut capture, mut kept) = (Capture::new(desk), Tail::new(STDOUT_BYTES));
        let mut take = |is_stdout: bool, bytes: &[u8]| {
            if is_stdout && self.keep_stdout {
                kept.push(bytes);
            }
            capture.push(usize::from(is_stdout), bytes);
        };
        let (mut stdout, mut stderr) = (stdout, stderr);
        let mut deadline = std::pin::pin!(async {
            match self.timeout {
                Some(timeout) => tokio::time::sleep(timeout).await,
                None => std::future::pending().await,
            }
        });
        let exit = loop {
            tokio::select! {
                status = child.wait() => {
                    let status = status.at("wait for", shell)?;
                    break status.code().map_or_else(|| Exit::Signal(status.signal().unwrap_or(0)), Exit::Code);
                }
                () = &mut deadline => {
                    Supervisor::end(child, !desk.settings.launcher.is_empty()).await;
                    break Exit::TimedOut(self.timeout.unwrap_or_default());
                }
                () = stdout.readable() => stdout.drain(|bytes| take(true, bytes)),
                () = stderr.readable() => stderr.drain(|bytes| take(false, bytes)),
            }
            // A command that prints without pause must not keep timers and signals from their turn.
            tokio::task::coop::consume_budget().await;
        };
        // Only what is already there: a background process may hold the pipes open for ever.
        stdout.drain(|bytes| take(true, bytes));
        stderr.drain(|bytes| take(false, bytes));
        [stdout, stderr].into_iter().for_each(Pipe::discard_the_rest);
        Ok(Ran { exit, output: capture.finish()?, stdout: kept.into_bytes() })
    }

    /// A file and not a pipe, so that a program which never reads its input cannot block the worker.
    fn input(&self) -> std::io::Result<Stdio> {
        let Some(text) = self.stdin else { return Ok(Stdio::null()) };
        let mut file = tempfile::tempfile()?;
        file.write_all(text.as_bytes())?;
        std::io::Seek::rewind(&mut file)?;
        Ok(file.into())
    }
}

/// The reading end of a command's output; `None` once it is at its end.
struct Pipe(Option<pipe::Receiver>);

impl Pipe {
    fn new() -> std::io::Result<(Self, std::io::PipeWriter)> {
        let (reader, writer) = std::io::pipe()?;
        nix::fcntl::fcntl(&reader, nix::fcntl::F_SETFL(nix::fcntl::OFlag::O_NONBLOCK))?;
        Ok((Self(Some(pipe::Receiver::from_owned_fd_unchecked(reader.into())?)), writer))
    }

    fn closed() -> Self {
        Self(None)
    }

    async fn readable(&self) {
        match &self.0 {
            Some(pipe) => drop(pipe.readable().await),
            None => std::future::pending().await,
        }
    }

    /// Reads what is waiting, up to the most that a pipe can hold.
    fn drain(&mut self, mut take: impl FnMut(&[u8])) {
        let mut block = [0; 1 << 15];
        for _ in 0..32 {
            let Some(pipe) = &self.0 else { return };
            match nix::unistd::read(pipe, &mut block).map_err(std::io::Error::from) {
                Ok(length @ 1..) => take(&block[..length]),
                Err(error) if error.kind() == std::io::ErrorKind::WouldBlock => {
                    // Tells tokio that the pipe is empty. No event can come between, as this thread delivers them.
                    let _ = pipe.try_io(|| Err::<(), _>(error));
                    return;
                }
                _ => self.0 = None,
            }
        }
    }

    /// Keeps a background process, such as a server that an agent started, from dying of a closed pipe.
    fn discard_the_rest(mut self) {
        if self.0.is_some() {
            tokio::spawn(async move {
                while self.0.is_some() {
                    self.readable().await;
                    self.drain(|_| {});
                    tokio::task::yield_now().await;
                }
            });
        }
    }
}
