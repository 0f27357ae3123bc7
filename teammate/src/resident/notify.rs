//! The user's `notify` command. Creating a marker file decides which of many teammates runs it for
//! one event.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use subagent::Runtime;
use system::{files, note, os};
use task_core::model_scripts::ModelScripts;

pub(crate) const PAUSED: &str = "paused";
pub(crate) const FINISHED: &str = "finished";
const TIME_LIMIT: Duration = Duration::from_secs(30);

type Notice = (String, Value);

pub struct Notifier {
    runtime: Arc<Runtime>,
    /// Commands run in order on a thread of their own, so a slow one holds up no task.
    thread: Option<(mpsc::Sender<Notice>, JoinHandle<()>)>,
}

impl Notifier {
    pub fn new(runtime: &Arc<Runtime>) -> Self {
        Self {
            runtime: runtime.clone(),
            thread: None,
        }
    }

    pub(crate) fn is_on(&self) -> bool {
        self.runtime.settings().notify.is_some()
    }

    fn marker(&self, key: &str) -> PathBuf {
        self.runtime
            .project
            .runs()
            .join(format!("notified/{}", files::digest(key)))
    }

    /// False if some process has done so before.
    pub(crate) fn mark_sent(&self, key: &str) -> bool {
        files::open(
            &self.marker(key),
            std::fs::File::options().write(true).create_new(true),
        )
        .is_ok()
    }

    /// Sends the event, unless some process has sent the one with this key. `message` is for a
    /// person to read.
    pub fn once(&mut self, key: &str, event: &str, describe: impl FnOnce() -> (String, Value)) {
        let Some(command) = self.runtime.settings().notify.clone() else {
            return;
        };
        if !self.mark_sent(key) {
            return;
        }
        let project = &self.runtime.project;
        if let Err(error) = ModelScripts::refuse_in(project, project.root(), &command) {
            return note!("the notify command failed: {error}");
        }
        let (root, (message, details)) = (project.root().to_owned(), describe());
        let mut whole = json!({"event": event, "message": message, "project": root.to_string_lossy(), "at": jiff::Timestamp::now()});
        for (key, value) in details.as_object().into_iter().flatten() {
            whole[key] = value.clone();
        }
        let (notices, _) = self.thread.get_or_insert_with(|| {
            let (sender, notices) = mpsc::channel::<Notice>();
            let run_each = move || {
                for failure in notices
                    .into_iter()
                    .filter_map(|(command, event)| run(&root, &command, &event).err())
                {
                    note!("the notify command failed: {failure}; check `notify` in dawnboard.toml");
                }
            };
            (sender, std::thread::spawn(run_each))
        });
        let _ = notices.send((command, whole));
    }

    /// The state behind `key` has passed, so it is news if it comes again.
    pub(crate) fn rearm(&self, key: &str) {
        if self.is_on() {
            let _ = std::fs::remove_file(self.marker(key));
        }
    }
}

impl Drop for Notifier {
    fn drop(&mut self) {
        if let Some((notices, thread)) = self.thread.take() {
            drop(notices);
            let _ = thread.join();
        }
    }
}

fn run(root: &Path, script: &str, event: &Value) -> std::io::Result<()> {
    let mut command = Command::new("bash");
    command
        .args(["-c", "--", script])
        .current_dir(root)
        .stdin(Stdio::piped())
        .stdout(Stdio::null());
    // Untagged, so that the sweep after a task does not cut a notice short.
    os::detach(&mut command);
    let mut child = command.spawn()?;
    let start = Instant::now();
    if let Some(mut stdin) = child.stdin.take() {
        // An event is far smaller than a pipe, so this cannot block. A command need not read it.
        let _ = writeln!(stdin, "{event}");
    }
    while start.elapsed() < TIME_LIMIT {
        match child.try_wait()? {
            Some(status) if status.success() => return Ok(()),
            Some(status) => return Err(std::io::Error::other(status.to_string())),
            None => std::thread::sleep(Duration::from_millis(10)),
        }
    }
    os::Family::of(child.id()).kill();
    child.wait().and(Err(std::io::Error::other("it timed out")))
}
