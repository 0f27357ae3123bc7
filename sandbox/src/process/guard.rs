//! The guard: a second process that holds a pipe from its worker, and kills what the worker started
//! when it closes. It is what ends orphans promptly after a SIGKILL. Preventing overlap does not
//! rest on it; the board's purge does that.

use std::io::Read;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use system::{Project, Tag, os};

use super::scratch::Scratch;

const NAME: &str = "dawnboard-guard";

pub(super) fn spawn(project: &Project, tag: Tag) -> std::io::Result<Child> {
    let mut command = Command::new(os::own_executable()?);
    command
        .arg0(NAME)
        .arg(tag.to_string())
        .arg(project.root())
        .current_dir("/");
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    // Untagged and in its own session, so that what kills the worker's group or purges its tag
    // spares it.
    os::detach(&mut command);
    command.spawn()
}

/// `tidy` clears away what else a dead worker may have left in its project.
pub fn guard_if_asked(tidy: fn(&Project)) {
    let mut arguments = std::env::args_os();
    if arguments.next().is_none_or(|name| name != NAME) {
        return;
    }
    let tag = arguments
        .next()
        .and_then(|tag| tag.to_str()?.parse::<Tag>().ok());
    let _ = std::io::stdin().read_to_end(&mut Vec::new());
    if let Some(tag) = tag {
        tag.purge();
        if let Some(Ok(project)) = arguments
            .next()
            .map(|root| Project::find(Some(Path::new(&root))))
        {
            Scratch::remove_family(&project, tag);
            tidy(&project);
        }
    }
    std::process::exit(0);
}
