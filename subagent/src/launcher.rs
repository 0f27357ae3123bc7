//! Trying the project's launcher, which must run each command once and pass on how it ended.

use std::sync::Arc;
use std::time::Duration;

use sandbox::Exit;
use system::{Result, files};

use crate::runtime::Runtime;
use crate::session::{Author, Session, Shell};

/// A cluster's queue may take longer, which is no fault.
const PATIENCE: Duration = Duration::from_secs(60);
const STATUS: i32 = 7;

#[derive(Debug, PartialEq)]
pub enum Launches {
    Once,
    Several(usize),
    /// With the end of what the launcher printed.
    Never(String),
    /// It ran once, but its exit status did not come back.
    StatusLost,
    StillQueued,
}

/// Sends one command through the launcher. Each copy that runs leaves a file of its own in the
/// project.
pub async fn try_launcher(runtime: &Arc<Runtime>) -> Result<Launches> {
    let scope = runtime.scopes.open();
    let session = Session::in_scope(runtime, &scope, scope.scratch.shared.clone(), "check")?;
    let script =
        format!(r#"mktemp "${{DAWNBOARD_RESULT%/*}}/ran.XXXXXXXX" >/dev/null; exit {STATUS}"#);
    let ran = Shell {
        timeout: Some(PATIENCE),
        ..session.shell(&script, Author::Person)
    }
    .run(&session)
    .await;
    let copies = files::list(&scope.scratch.shared)
        .map(|names| names.filter(|name| name.starts_with("ran.")).count());
    drop(session);
    runtime.scopes.close(&scope).await;
    let ran = ran?;
    Ok(match (copies?, ran.exit) {
        (1, Exit::Code(STATUS)) => Launches::Once,
        (0 | 1, Exit::TimedOut(_)) => Launches::StillQueued,
        (0, _) => Launches::Never(ran.output.ending()),
        (1, _) => Launches::StatusLost,
        (copies, _) => Launches::Several(copies),
    })
}
