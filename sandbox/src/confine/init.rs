//! The first process of a sandbox: it starts each command that its worker asks for, and afterwards
//! kills all that the command left. Being first in its namespace, it is out of reach of the
//! commands' signals.

use std::ffi::OsString;
use std::io;
use std::io::{BufRead, BufReader, IoSlice, IoSliceMut, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::Command;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use rustix::io::retry_on_intr;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags,
};
use rustix::process::{WaitOptions, setsid, wait};
use serde::{Deserialize, Serialize};
use system::{files, os};

use crate::process::Exit;

pub(crate) const FLAG: &str = "--dawnboard-init";
/// How long what a command left may take to end by itself, as the `tee` of `exec > >(tee log)`
/// does.
const LINGER: Duration = Duration::from_millis(250);

/// A command's stdin, stdout and stderr.
pub type Streams = [OwnedFd; 3];
/// How the command ended, or why it did not start.
pub(super) type Answer = Result<Exit, String>;

/// One command. On the socket it is a byte that carries the streams, then this as a line; an
/// [`Answer`] comes back.
#[derive(Serialize, Deserialize)]
pub struct CommandRequest {
    pub shell: OsString,
    pub script: String,
    pub is_strict: bool,
    pub variables: Vec<(String, OsString)>,
}

impl CommandRequest {
    /// `before` are the words of any programs that start the shell, such as a launcher.
    pub fn command(&self, before: &[OsString], [stdin, stdout, stderr]: Streams) -> Command {
        let mut words = before.iter().chain([&self.shell]);
        let mut command = Command::new(words.next().unwrap_or(&self.shell));
        command.args(words).args(if self.is_strict {
            &["-e", "-o", "pipefail"][..]
        } else {
            &[]
        });
        command
            .args(["-c", "--", &self.script])
            .envs(self.variables.iter().cloned());
        command.stdin(stdin).stdout(stdout).stderr(stderr);
        command
    }
}

pub(crate) fn send_streams(socket: impl AsFd, streams: &Streams) -> io::Result<()> {
    let streams = streams.each_ref().map(AsFd::as_fd);
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
    let mut parcel = SendAncillaryBuffer::new(&mut space);
    parcel.push(SendAncillaryMessage::ScmRights(&streams));
    Ok(rustix::net::sendmsg(
        socket,
        &[IoSlice::new(b" ")],
        &mut parcel,
        SendFlags::empty(),
    )
    .map(drop)?)
}

/// `None` once the worker has hung up.
fn receive_streams(socket: &UnixStream) -> io::Result<Option<Streams>> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
    let mut parcel = RecvAncillaryBuffer::new(&mut space);
    retry_on_intr(|| {
        rustix::net::recvmsg(
            socket,
            &mut [IoSliceMut::new(&mut [0])],
            &mut parcel,
            RecvFlags::empty(),
        )
    })?;
    let Some(RecvAncillaryMessage::ScmRights(streams)) = parcel.drain().next() else {
        return Ok(None);
    };
    // A copy closes on exec, so the command gets each stream only once.
    Ok(streams
        .map(|stream| stream.try_clone())
        .collect::<io::Result<Vec<_>>>()?
        .try_into()
        .ok())
}

pub fn init_if_asked() {
    // Anywhere but first in a namespace, `end_the_rest` would kill the user's own processes.
    if std::process::id() == 1 && std::env::args_os().nth(1).is_some_and(|word| word == FLAG) {
        std::process::exit(serve().is_err().into());
    }
}

/// Only for the first process of a namespace.
pub(super) fn serve() -> io::Result<()> {
    os::forbid_inspection()?;
    // Keeps a command's `kill 0` from the process above. A group for each command would not do: its
    // leader's `setsid` forks.
    setsid()?;
    let socket = &UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let say = |line: String| { socket }.write_all((line + "\n").as_bytes());
    say(String::new())?;
    while let Some(streams) = receive_streams(socket)? {
        let mut line = String::new();
        BufReader::new(socket).read_line(&mut line)?;
        let answer: Answer =
            run(&serde_json::from_str(&line)?, streams).map_err(|error| error.to_string());
        end_the_rest();
        say(files::to_json(&answer))?;
    }
    Ok(())
}

fn run(request: &CommandRequest, streams: Streams) -> io::Result<Exit> {
    let shell = request.command(&[], streams).spawn()?.id();
    wait_for(shell)
}

/// Orphans become this process's children, and are reaped on the way.
pub(super) fn wait_for(shell: u32) -> io::Result<Exit> {
    loop {
        if let Some((pid, status)) = retry_on_intr(|| wait(WaitOptions::empty()))?
            && pid.as_raw_pid().cast_unsigned() == shell
        {
            return Ok(Exit::of(status.exit_status(), status.terminating_signal()));
        }
    }
}

/// Returns once this process has no child, and so is alone in its namespace.
fn end_the_rest() {
    let start = Instant::now();
    while let Ok(reaped) = wait(WaitOptions::NOHANG) {
        if start.elapsed() > LINGER {
            let _ = kill(nix::unistd::Pid::from_raw(-1), Signal::SIGKILL);
        }
        if reaped.is_none() {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}
