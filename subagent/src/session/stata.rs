//! Stata exits with 0 after any error, so its log says whether a do-file ran to its end.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use estimates::Failure;
use sandbox::Paths;
use system::os::Caller;
use system::{files, text};
use task_core::scripts_run_by;

const MAX_LOG_BYTES: u64 = 2 << 30;

/// What one command did with Stata.
#[derive(Default)]
pub(super) struct StataRun {
    has_started: bool,
    /// Those that started it.
    processes: Vec<u32>,
    /// The first that each process wrote. In batch mode that has all that the do-file's own logs
    /// have.
    logs: Vec<(u32, PathBuf)>,
    /// From a log that the command then moved, removed or wrote over.
    lost: Option<(PathBuf, Failure)>,
}

fn is_stata(program: &Path) -> bool {
    let name = system::path::file_name(program).to_lowercase();
    let is_program = program
        .extension()
        .is_none_or(|ending| ending == "exe" || ending == "so");
    is_program
        && ["stata", "xstata", "libstata"]
            .iter()
            .any(|start| name.starts_with(start))
}

fn has_ending(path: &Path, endings: &[&str]) -> bool {
    path.extension().is_some_and(|own| {
        endings
            .iter()
            .any(|ending| own.eq_ignore_ascii_case(ending))
    })
}

fn fatal_failure(log: &[u8]) -> Option<Failure> {
    // Nearly every log is spared the reading.
    memchr::memmem::find(&log[log.len().saturating_sub(4096)..], b"r(")?;
    estimates::read(&text::lossy(log)).fatal_failure
}

impl StataRun {
    pub(super) fn note_open(&mut self, path: &Path, writes: bool, caller: Caller) {
        if is_stata(path) {
            self.has_started = true;
            self.processes.push(caller.thread);
        }
        let is_first = || self.logs.iter().all(|(thread, _)| *thread != caller.thread);
        if !self.has_started || !writes || !has_ending(path, &["log", "smcl"]) || !is_first() {
            return;
        }
        self.note_loss(path, caller);
        let is_copy = caller
            .words()
            .first()
            .is_some_and(|program| Path::new(program).ends_with("cp"));
        let is_statas = || {
            self.processes
                .iter()
                .any(|id| *id == caller.thread || Some(*id) == caller.parent())
        };
        if !is_copy || is_statas() {
            self.logs.push((caller.thread, path.to_owned()));
        }
    }

    /// Reads a log for the last time, as the caller sees it.
    pub(super) fn note_loss(&mut self, path: &Path, caller: Caller) {
        if self.lost.is_none() && self.logs.iter().any(|(_, log)| log == path) {
            let seen = format!("/proc/{}/root{}", caller.thread, path.display());
            let failure = files::read(seen.as_ref(), MAX_LOG_BYTES)
                .ok()
                .and_then(|log| fatal_failure(&log));
            self.lost = failure.map(|failure| (path.to_owned(), failure));
        }
    }

    /// For a command that was not traced, or whose Stata is Windows' own. The log is named after
    /// the do-file, and lies in the folder that Stata started in.
    pub(super) fn note_command(&mut self, command: &str, folder: &Path) {
        if !self.logs.is_empty() || !command.to_lowercase().contains("stata") {
            return;
        }
        let scripts = scripts_run_by(command);
        self.has_started |= scripts.iter().any(|program| is_stata(program));
        for script in scripts.iter().filter(|script| has_ending(script, &["do"])) {
            let starts = script.ancestors().skip(1).map(|start| {
                folder
                    .join(start)
                    .join(script.file_name().unwrap_or_default())
            });
            self.logs.extend(
                starts.flat_map(|path| {
                    ["log", "smcl"].map(|ending| (0, path.with_extension(ending)))
                }),
            );
        }
    }

    /// How it failed, in words. `output` is the end of what the command printed.
    pub(super) fn failure(
        &self,
        paths: &Paths,
        since: SystemTime,
        output: &[u8],
    ) -> Option<String> {
        if !self.has_started {
            return None;
        }
        let in_log = |(_, log): &(u32, PathBuf)| {
            let real = paths.resolve(log).ok()?;
            let located = paths.locate(&real);
            files::modified(&located)
                .ok()
                .filter(|time| *time >= since)?;
            Some((
                real,
                fatal_failure(&files::read(&located, MAX_LOG_BYTES).ok()?)?,
            ))
        };
        let (place, failure) = match self
            .lost
            .clone()
            .or_else(|| self.logs.iter().find_map(in_log))
        {
            Some((log, failure)) => {
                let name = log.strip_prefix(&paths.root).unwrap_or(&log).display();
                (format!(" at line {} of {name}", failure.line), failure)
            }
            None => (String::new(), fatal_failure(output)?),
        };
        Some(format!(
            "Stata stopped with r({});{place}:\n{}",
            failure.code,
            failure.lines_before.trim_end()
        ))
    }
}
