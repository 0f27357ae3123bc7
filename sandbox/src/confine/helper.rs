//! This program, started again to change its own namespaces or rights, which only a process with
//! one thread can do.

use std::ffi::OsString;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use system::os::Mount;
use system::{note, os};

use super::init;
use crate::process::Exit;

const FLAG: &str = "--dawnboard-helper";
/// As a shell has it, for a command that could not be run.
const NOT_RUN: i32 = 126;
const MOUNTS: [(&str, Mount); 4] = [
    ("writable", Mount::Writable),
    ("read-only", Mount::ReadOnly),
    ("hidden", Mount::Hidden),
    ("empty", Mount::Empty),
];

const JOBS: [(&str, Job); 3] = [
    ("namespaces", Job::Namespaces),
    ("landlock", Job::Landlock),
    ("limit-writes", Job::LimitWrites),
];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Job {
    /// Runs the command in namespaces of its own. With none, it serves commands over its stdin.
    Namespaces,
    Landlock,
    /// Landlock for files alone.
    LimitWrites,
}

pub(super) struct Helper {
    pub job: Job,
    pub network: bool,
    pub folder: PathBuf,
    /// Later ones lie over earlier ones.
    pub mounts: Vec<(Mount, PathBuf)>,
}

impl Helper {
    /// The words to put before a command. `program` is this program's path.
    pub(super) fn words(&self, program: &Path) -> Vec<OsString> {
        let network = if self.network { "online" } else { "offline" };
        let mut words: Vec<OsString> = vec![
            program.into(),
            FLAG.into(),
            network.into(),
            (&self.folder).into(),
        ];
        words.extend(
            JOBS.iter()
                .filter(|(_, job)| *job == self.job)
                .map(|(name, _)| name.into()),
        );
        for (how, path) in &self.mounts {
            let names = MOUNTS.iter().filter(|(_, mount)| mount == how);
            words.extend(names.flat_map(|(name, _)| [name.into(), path.into()]));
        }
        words.push("--".into());
        words
    }

    fn read(words: &mut impl Iterator<Item = OsString>) -> Option<Self> {
        let network = words.next()? == "online";
        let folder = words.next()?.into();
        let job = words.next()?;
        let job = JOBS.iter().find(|(name, _)| job == *name)?.1;
        let mut mounts = Vec::new();
        while let Some(word) = words.next().filter(|word| word != "--") {
            mounts.push((
                MOUNTS.iter().find(|(name, _)| word == *name)?.1,
                words.next()?.into(),
            ));
        }
        Some(Self {
            job,
            network,
            folder,
            mounts,
        })
    }

    fn run(&self, command: Option<Command>) -> io::Result<i32> {
        match (self.job, command) {
            (Job::Namespaces, command) => {
                os::confine(&self.mounts, self.network, &self.folder)?;
                let Some(mut command) = command else {
                    return init::serve().and(Ok(0));
                };
                Ok(match init::wait_for(command.spawn()?.id())? {
                    Exit::Code(code) => code,
                    Exit::Signal(signal) => 128 + signal,
                    Exit::TimedOut(_) => NOT_RUN,
                })
            }
            (job, command) => {
                os::landlock(&self.mounts, self.network, job == Job::Landlock)?;
                Err(command
                    .ok_or(io::ErrorKind::InvalidInput)?
                    .current_dir(&self.folder)
                    .exec())
            }
        }
    }
}

pub fn help_if_asked() {
    let mut words = std::env::args_os().skip(1);
    if words.next().is_none_or(|word| word != FLAG) {
        return;
    }
    let helper = Helper::read(&mut words).ok_or(io::Error::from(io::ErrorKind::InvalidInput));
    let mut command = words.next().map(Command::new);
    if let Some(command) = &mut command {
        command.args(words);
    }
    std::process::exit(
        helper
            .and_then(|helper| helper.run(command))
            .unwrap_or_else(|error| {
                note!("dawnboard: {error}");
                NOT_RUN
            }),
    );
}
