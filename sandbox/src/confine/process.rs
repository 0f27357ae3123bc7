//! A sandbox that stays up for one command after another, since it takes longer to start than a
//! shell.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::process::Stdio;

use system::{Context, Project, Result, files, os};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::process::{Child, Command};

use super::backend::Backend;
use super::init;
use super::init::{Answer, CommandRequest, Streams};
use super::layout::Layout;
use super::mount_stubs::MountStubs;
use crate::process::Scope;

/// What a session keeps between its confined commands.
#[derive(Default)]
pub struct Confinement {
    /// One for each command that may still be running.
    mount_stubs: Vec<MountStubs>,
    idle: Option<SandboxProcess>,
}

impl Confinement {
    /// Fills in the protected paths that are missing, for one command.
    pub fn fill_stubs(&mut self, project: &Project) -> Result<()> {
        self.mount_stubs.push_mut(MountStubs::hold(project)?).fill()
    }

    /// Takes back a sandbox whose command has ended with all that it started, so that its stubs can
    /// go.
    pub fn rest(&mut self, sandbox: Option<SandboxProcess>) {
        self.idle = sandbox;
        self.mount_stubs.pop();
    }

    /// The idle sandbox if it is as good as a new one, else a new one. `enter` makes that start in
    /// the session's view.
    pub fn sandbox(
        &mut self,
        layout: Layout,
        scope: &Scope,
        enter: impl FnOnce(&mut std::process::Command),
    ) -> Result<SandboxProcess> {
        if let Some(sandbox) = self.idle.take_if(|sandbox| sandbox.is_as_new(&layout)) {
            return Ok(sandbox);
        }
        self.close(scope);
        SandboxProcess::start(scope, layout, enter)
    }

    pub fn close(&mut self, scope: &Scope) {
        if let Some(sandbox) = self.idle.take() {
            scope.retire(sandbox.child);
        }
    }
}

pub struct SandboxProcess {
    /// Whatever ends it ends everything inside.
    pub child: Child,
    pub socket: SandboxSocket,
}

/// The worker's end of the socket to a sandbox's first process. Dropping it makes an idle sandbox
/// exit.
pub struct SandboxSocket {
    stream: BufReader<UnixStream>,
    layout: Layout,
    has_greeted: bool,
}

impl SandboxProcess {
    fn start(
        scope: &Scope,
        layout: Layout,
        enter: impl FnOnce(&mut std::process::Command),
    ) -> Result<Self> {
        let pair = || {
            let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
            ours.set_nonblocking(true)?;
            io::Result::Ok((
                UnixStream::from_std(ours)?,
                OwnedFd::from(theirs),
                os::own_executable()?,
            ))
        };
        let (ours, theirs, program) = pair().at("start", "a sandbox".as_ref())?;
        let words = layout.words(&program, &["--as-pid-1"]);
        let mut command = Command::new(&words[0]);
        command
            .args(&words[1..])
            .stdin(theirs)
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        if layout.backend == Backend::Bubblewrap {
            // This program goes in as an open file, because an upgrade may have replaced the one at
            // its path.
            command
                .args(["/proc/self/fd/1", init::FLAG])
                .stdout(File::open(&program).at("start", &program)?);
        }
        enter(command.as_std_mut());
        let child = scope.spawn_sandbox(command)?;
        Ok(Self {
            child,
            socket: SandboxSocket {
                stream: BufReader::new(ours),
                layout,
                has_greeted: false,
            },
        })
    }

    /// Whether a sandbox made now would be the same as this one.
    fn is_as_new(&mut self, now: &Layout) -> bool {
        self.socket.layout == *now && matches!(self.child.try_wait(), Ok(None))
    }
}

impl SandboxSocket {
    async fn read_line(&mut self) -> io::Result<String> {
        let mut line = String::new();
        match self.stream.read_line(&mut line).await? {
            0 => Err(io::ErrorKind::UnexpectedEof.into()),
            _ => Ok(line),
        }
    }

    /// After an error the command has not started, and never will.
    pub async fn request(&mut self, request: &CommandRequest, streams: &Streams) -> io::Result<()> {
        if !std::mem::replace(&mut self.has_greeted, true) {
            self.read_line().await?;
        }
        init::send_streams(self.stream.get_ref(), streams)?;
        self.stream
            .write_all((files::to_json(request) + "\n").as_bytes())
            .await
    }

    /// Comes once the command and all that it started are gone. `None` if the sandbox died.
    pub async fn answer(&mut self) -> Option<Answer> {
        serde_json::from_str(&self.read_line().await.ok()?).ok()
    }
}
