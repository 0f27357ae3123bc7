//! Ending one child with all that it started: SIGTERM, a short wait, then SIGKILL.

use std::time::Duration;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use system::os;
use tokio::process::Child;

/// Between SIGTERM and SIGKILL. A launcher needs longer, to cancel its job on another machine.
pub(super) const GRACE: Duration = Duration::from_secs(1);
const LAUNCHER_GRACE: Duration = Duration::from_secs(10);

/// How a child is asked to end, before it is killed.
#[derive(Clone, Copy)]
pub enum StopMethod {
    Group,
    Launcher,
    /// Only what is inside, since bubblewrap's death would kill that at once.
    Sandbox,
}

/// Sends SIGTERM to the child's group. The id is safe to use, since the child has not been reaped.
pub fn ask_to_end(child: &Child) {
    if let Some(pid) = child.id() {
        let _ = killpg(Pid::from_raw(pid as i32), Signal::SIGTERM);
    }
}

/// Ends one child, with all that it started, and leaves the worker's other processes alone.
pub async fn end(child: &mut Child, method: StopMethod) {
    let Some(pid) = child.id() else { return };
    let family = os::Family::of(pid);
    match method {
        StopMethod::Sandbox => family.ask_to_end(pid),
        StopMethod::Group | StopMethod::Launcher => ask_to_end(child),
    }
    let grace = if matches!(method, StopMethod::Launcher) {
        LAUNCHER_GRACE
    } else {
        GRACE
    };
    let _ = tokio::time::timeout(grace, child.wait()).await;
    if child.id().is_some() {
        os::Family::of(pid).kill();
        let _ = killpg(Pid::from_raw(pid as i32), Signal::SIGKILL);
    }
    family.kill();
}
