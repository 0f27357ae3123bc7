//! Running one shell command: its own process group, empty stdin, a deadline, and output that is bounded as it arrives.

use std::ffi::OsString;
use std::fs::File;
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

use task_core::{Context, Result, Task, files, invalid, locked, os};
use tokio::process::Child;

use super::Session;
use crate::log::{Capture, Output, StdoutFile, StepOutput, Tail};
use crate::process;
use crate::process::{AGENT_VARIABLE, Exit, Pipe, Scope, StopMethod, on_path};
use crate::sandbox::{
    Backend, CommandRequest, Found, Layout, Place, SandboxProcess, Streams, hide_from_new_repository,
};
use crate::time_limit::TimeLimit;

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

impl Author {
    /// A task that an agent added has commands that a model wrote.
    pub(crate) fn of(task: &Task) -> Self {
        if task.progress.meta.added_by.is_some() { Self::Model } else { Self::Person }
    }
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
    /// Runs it with `errexit` and `pipefail`.
    pub is_strict: bool,
}

pub(crate) struct Ran {
    pub exit: Exit,
    pub output: Output,
    /// The end of stdout, if it was kept apart.
    pub stdout: Vec<u8>,
}

impl StepOutput for Ran {
    fn succeeded(&self) -> bool {
        self.exit == Exit::Code(0)
    }
}

/// Hands the child to its scope if the wait for it is dropped, as on a cancel.
struct Running<'a>(Option<(Child, StopMethod)>, &'a Scope);

impl Drop for Running<'_> {
    fn drop(&mut self) {
        if let Some((child, method)) = self.0.take() {
            self.1.abandon(child, method);
        }
    }
}

async fn exit_of(child: &mut Child) -> Result<Exit> {
    child.wait().await.map(|status| Exit::of(status.code(), status.signal())).at("wait for", &BASH)
}

impl Shell<'_> {
    fn request(&self, session: &Session, is_confined: bool) -> Result<CommandRequest> {
        let mut variables: Vec<(&str, OsString)> = vec![("DAWNBOARD_RESULT", self.result.into())];
        variables.extend(session.variables.iter().map(|(name, value)| (*name, value.into())));
        if self.author != Author::Person {
            variables.push((AGENT_VARIABLE, "1".into()));
        }
        // A launcher's other machine lacks the folder, so a person's command keeps the one that it has there.
        if is_confined || self.author == Author::Model || session.settings.launcher.is_empty() {
            let scratch = &session.scope.scratch;
            files::patiently(|| scratch.make_temporary())?;
            variables.extend(["TMPDIR", "STATATMP"].map(|name| (name, scratch.temporary.clone().into())));
        }
        if std::env::var_os("WSL_DISTRO_NAME").is_some() {
            let own = std::env::var("WSLENV").unwrap_or_default();
            variables
                .push(("WSLENV", super::wsl::shared_variables(&own, variables.iter().map(|(name, _)| *name)).into()));
        }
        let variables = variables.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
        Ok(CommandRequest {
            shell: BASH.clone().into(),
            script: session.work_dir.enter(self.script),
            is_strict: self.is_strict,
            variables,
        })
    }

    /// What confines the command, if anything does.
    fn backend(&self, session: &Session) -> Result<Option<Backend>> {
        let backend = if session.is_offline {
            Found::here().backend
        } else if self.author == Author::Model || session.settings.sandbox.confine_run {
            session.runtime.backend()?
        } else {
            None
        };
        Ok(if session.settings.launcher.is_empty() { backend } else { backend.map(Backend::behind_launcher) })
    }

    /// Starts the command and waits for its end. Meanwhile `running` holds the process whose death would end it.
    async fn execute(&self, session: &Session, streams: Streams, running: &mut Running<'_>) -> Result<Exit> {
        let project = &session.runtime.project;
        let backend = self.backend(session)?;
        let mut request = self.request(session, backend.is_some())?;
        let mut before: Vec<OsString> = session.settings.launcher.iter().map(Into::into).collect();
        let is_launched = !before.is_empty();
        let view = session.view();
        let enter = |command: &mut Command| {
            if let Some(view) = &view {
                view.enter(command, project.root(), backend.is_some());
            }
        };
        // A view needs no stubs, since what is made there is refused later.
        if view.is_none() && backend.is_some_and(|backend| backend != Backend::Landlock) {
            locked(&session.confinement).fill_stubs(project)?;
            request.variables.extend(hide_from_new_repository(project, &session.scope.scratch.shared.join("ignored"))?);
        }
        let layout = |backend: Backend| Ok(Layout::new(backend, &session.rights()?));
        // A launcher may go to another machine, which no socket reaches.
        let sandbox = backend.filter(|backend| !is_launched && *backend != Backend::Landlock).and_then(|backend| {
            layout(backend).and_then(|layout| locked(&session.confinement).sandbox(layout, &session.scope, enter)).ok()
        });
        if let Some(SandboxProcess { child, mut socket }) = sandbox {
            let (child, _) = running.0.insert((child, StopMethod::Sandbox));
            if socket.request(&request, &streams).await.is_ok() {
                drop(streams);
                let Some(answer) = socket.answer().await else { return exit_of(child).await };
                locked(&session.confinement).rest(running.0.take().map(|(child, _)| SandboxProcess { child, socket }));
                return answer.map_err(|why| invalid!("cannot start {}: {why}", BASH.display()));
            }
        }
        // Where a sandbox did not stay up, one for this command alone either works, or says why not in the output.
        if let Some(backend) = backend {
            let program = if is_launched { std::env::current_exe() } else { os::own_executable() };
            before.extend(layout(backend)?.words(&program.at("start", &BASH)?, &[]));
        } else if let Some(view) = &view {
            before.extend(view.words(project.root())?);
        }
        let method = match &view {
            _ if is_launched => StopMethod::Launcher,
            Some(view) if view.paths.place == Place::Bound => StopMethod::Sandbox,
            _ => StopMethod::Group,
        };
        let mut command = request.command(&before, streams);
        enter(&mut command);
        let child = session.scope.spawn(command.into())?;
        exit_of(&mut running.0.insert((child, method)).0).await
    }

    pub(crate) async fn run(&self, session: &Session) -> Result<Ran> {
        let shell = BASH.as_path();
        let (mut stdout, stdout_end) = Pipe::new().at("make a pipe for", shell)?;
        let (mut stderr, stderr_end) = match self.keep_stdout {
            true => Pipe::new(),
            false => stdout_end.try_clone().map(|end| (Pipe::closed(), end)),
        }
        .at("make a pipe for", shell)?;
        let streams = [self.input().at("write the input of", shell)?.into(), stdout_end.into(), stderr_end.into()];

        let mut running = Running(None, &session.scope);
        let (mut capture, mut kept) = (Capture::new(&session.log, &session.runtime.keys), Tail::new(STDOUT_BYTES));
        let is_kept_whole = self.keep_stdout && session.runtime.keeps_stdout();
        let mut whole = is_kept_whole.then(|| StdoutFile::new(&session.folder, &session.runtime.keys)).transpose()?;
        let mut take = |is_stdout: bool, bytes: &[u8]| {
            if is_stdout && self.keep_stdout {
                kept.push(bytes);
            }
            if let Some(whole) = whole.as_mut().filter(|_| is_stdout) {
                whole.push(bytes);
            }
            capture.push(usize::from(is_stdout), bytes);
        };
        let work = async {
            let mut ended = std::pin::pin!(self.execute(session, streams, &mut running));
            loop {
                tokio::select! {
                    exit = &mut ended => return exit,
                    () = stdout.readable() => stdout.drain(|bytes| take(true, bytes)),
                    () = stderr.readable() => stderr.drain(|bytes| take(false, bytes)),
                }
                // A command that prints without pause must not keep timers and signals from their turn.
                tokio::task::coop::consume_budget().await;
            }
        };
        let exit = match self.timeout {
            Some(limit) => TimeLimit::new(limit).run(work).await.unwrap_or(Ok(Exit::TimedOut(limit)))?,
            None => work.await?,
        };
        if let (Exit::TimedOut(_), Some((child, method))) = (exit, &mut running.0) {
            process::end(child, *method).await;
        }
        // Only what is already there: a background process may hold the pipes open for ever.
        stdout.drain(|bytes| take(true, bytes));
        stderr.drain(|bytes| take(false, bytes));
        whole.map_or(Ok(()), StdoutFile::finish)?;
        Ok(Ran { exit, output: capture.finish()?, stdout: kept.into_bytes() })
    }

    /// A file and not a pipe, so that a program which never reads its input cannot block the worker.
    fn input(&self) -> std::io::Result<File> {
        let Some(text) = self.stdin else { return File::open("/dev/null") };
        let mut file = tempfile::tempfile()?;
        file.write_all(text.as_bytes())?;
        std::io::Seek::rewind(&mut file)?;
        Ok(file)
    }
}
