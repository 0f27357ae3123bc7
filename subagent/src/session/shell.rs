//! Running one shell command with the rights of whoever wrote it, a deadline, and output that is
//! bounded as it arrives.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::time::{Duration, SystemTime};

use sandbox::{Backend, Exit, Found, Pipe, Revealed, TimeLimit, tracing_obstacle};
use system::{Context, Result, locked, os, text};
use task_core::model_scripts::how_to_accept;

use super::authorship::Suspects;
use super::launch::{Author, BASH, Launch, Running};
use super::sentry::{Duty, Heard, Sentry};
use super::{Session, hints};
use crate::log::{Capture, Output, StdoutFile, Step, StepFiles, StepOutput, Tail, last_lines};

/// Enough for a last line that holds a whole result.
const STDOUT_BYTES: usize = 1 << 20;
/// Far more than is shown, so that no secret is cut in two before it is masked.
const STDERR_BYTES: usize = 64 << 10;
/// Files get their times from a clock that lags by up to a tick.
const CLOCK_TICK: Duration = Duration::from_millis(10);
/// How a shell reports a program that wrote to a closed pipe.
const BROKEN_PIPE: Exit = Exit::Code(141);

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
    /// Whether it is the task's `run` or `check`.
    pub is_tasks_own: bool,
}

pub(crate) struct Ran {
    pub exit: Exit,
    pub output: Output,
    /// The end of stdout, if it was kept apart.
    pub stdout: Vec<u8>,
    /// The last lines of stderr, if it was kept apart.
    stderr: String,
    /// The error that ended a do-file, in words.
    pub stata_failure: Option<String>,
    /// What may explain its failure.
    hints: Vec<String>,
    /// `None` if it was not traced.
    heard: Option<Heard>,
}

impl Ran {
    pub(crate) fn succeeded(&self) -> bool {
        self.exit == Exit::Code(0) && self.stata_failure.is_none()
    }

    /// How it failed. `what` names it, as in "the command".
    pub(crate) fn verdict(&self, what: &str) -> String {
        let cause = self
            .stata_failure
            .clone()
            .unwrap_or_else(|| format!("{what} {}", self.exit));
        text::join([&cause].into_iter().chain(&self.hints), "\n")
    }

    /// The same with its error, or else the end of its output.
    pub(crate) fn failure(&self, what: &str) -> String {
        if self.stata_failure.is_some() {
            return self.verdict(what);
        }
        let all = self.output.ending();
        // The two streams are read apart, so an error may come before the end of the output.
        let has_error = |said: &str| said.lines().any(text::is_error_line);
        let is_in_stderr = !self.stderr.is_empty() && (has_error(&self.stderr) || !has_error(&all));
        format!(
            "{}\n{}",
            self.verdict(what),
            if is_in_stderr { &self.stderr } else { &all }
        )
        .trim_end()
        .to_owned()
    }
}

impl StepOutput for Ran {
    fn describe(&self, step: &mut Step) {
        step.succeeded = self.succeeded();
        step.files = self.heard.as_ref().map(|heard| StepFiles {
            used: heard.used.clone(),
            shown: heard.shown.clone(),
            has_written: !heard.written.is_empty(),
            was_refused: heard.was_refused,
        });
    }
}

/// Notes what a model's command has written, also if a deadline or Ctrl-C drops the wait for it.
struct Writes<'a>(Option<&'a Session>);

impl<'a> Writes<'a> {
    fn begin(session: &'a Session, since: SystemTime, is_seen: bool) -> Self {
        let mut authorship = locked(&session.authorship);
        authorship.has_model_worked = true;
        authorship.unseen_since = (!is_seen).then_some(since);
        Self(Some(session))
    }

    fn end(mut self) -> Result<()> {
        if let Some(session) = self.0.take() {
            session.note_commands()?;
            locked(&session.authorship).unseen_since = None;
        }
        Ok(())
    }
}

impl Drop for Writes<'_> {
    fn drop(&mut self) {
        let _ = self.0.map(Session::note_commands);
    }
}

impl Shell<'_> {
    /// A person's command that comes to a model's script is stopped before it, and started again as
    /// a model's.
    pub(crate) async fn run(&self, session: &Session) -> Result<Ran> {
        if self.author == Author::Model {
            return self.run_as_model(session).await;
        }
        let project = &session.runtime.project;
        let suspects = {
            let authorship = locked(&session.authorship);
            Suspects::of(
                project,
                session.paths(),
                session.view().as_deref(),
                &authorship,
                self.script,
            )?
        };
        let script = match suspects.run_by(self.script, session.work_dir.path()) {
            Some(script) => script,
            None => {
                let unchanged = session.view().filter(|view| {
                    !suspects.is_empty() && view.entries().is_ok_and(|all| all.is_empty())
                });
                let mut ran = self
                    .run_as(session, self.author, Duty::Person(suspects))
                    .await?;
                let Some(script) = ran.heard.as_mut().and_then(|heard| heard.script.take()) else {
                    return Ok(ran);
                };
                session.end_tracing();
                if let Some(view) = unchanged
                    && !locked(&session.authorship).has_model_worked
                {
                    session.end_processes().await;
                    let _ = std::fs::remove_file(&session.result_path);
                    session.set_view(Some(view.afresh().await?));
                }
                script
            }
        };
        let why = format!(
            "it ran with an agent's rights, since an agent wrote {script}; {}",
            how_to_accept(&script)
        );
        session.remark(&format!(
            "[an agent wrote {script}, so this runs with an agent's rights]"
        ))?;
        let mut ran = self.run_as_model(session).await?;
        // Only what has landed can be accepted.
        let is_landed = session
            .view()
            .is_none_or(|view| view.is_untouched(&project.path(&script)));
        ran.hints.splice(..0, is_landed.then_some(why));
        Ok(ran)
    }

    async fn run_as_model(&self, session: &Session) -> Result<Ran> {
        session.runtime.search_for_secrets();
        locked(&session.authorship).has_model_worked = true;
        self.run_as(
            session,
            Author::Model,
            Duty::Model(session.rights()?.into()),
        )
        .await
    }

    /// What confines the command, if anything does.
    fn backend(session: &Session, author: Author) -> Result<Option<Backend>> {
        let backend = if session.is_offline {
            Found::here().backend
        } else if author == Author::Model || session.settings.sandbox.confine_run {
            session.runtime.backend()?
        } else {
            None
        };
        Ok(if session.settings.launcher.is_empty() {
            backend
        } else {
            backend.map(Backend::behind_launcher)
        })
    }

    async fn run_as(&self, session: &Session, author: Author, duty: Duty) -> Result<Ran> {
        let project = &session.runtime.project;
        let since = SystemTime::now() - CLOCK_TICK;
        let backend = Self::backend(session, author)?;
        let has_no_need = matches!(&duty, Duty::Person(suspects) if suspects.is_empty())
            && backend.is_none()
            && session.untraced.is_some();
        locked(&session.trace).is_by_model = author != Author::Person;
        let is_local = session.settings.launcher.is_empty();
        let traced = (tracing_obstacle().is_none() && is_local && !has_no_need)
            .then(|| session.tracer())
            .transpose()?;
        let (tracer, sentry) = traced.unzip();
        if let Some(sentry) = &sentry {
            sentry.begin(duty);
        }
        let is_limited = author == Author::Model || backend.is_some();
        let secrets = match is_limited {
            true => Revealed::of(project, &session.settings.sandbox.reveal).withheld(),
            false => Default::default(),
        };
        let Self {
            script,
            result,
            is_strict,
            ..
        } = *self;
        let launch = Launch {
            script,
            author,
            result,
            is_strict,
            backend,
            tracer: tracer.as_deref(),
            secrets: &secrets,
        };
        let is_seen = (author == Author::Model && sentry.is_some()) || session.view().is_some();
        let writes = (author != Author::Person).then(|| Writes::begin(session, since, is_seen));
        let mut ran = self.follow(session, &launch, sentry.as_deref()).await?;
        writes.map_or(Ok(()), Writes::end)?;

        let mut heard = sentry
            .as_ref()
            .map(|sentry| sentry.take())
            .unwrap_or_default();
        heard
            .stata
            .note_command(script, &project.path(session.work_dir.path()));
        ran.stata_failure = heard
            .stata
            .failure(&session.paths(), since, &ran.output.kept());
        if author == Author::Model && !ran.succeeded() {
            let names = Vec::from_iter(secrets.iter().map(|(name, _)| name.clone()));
            let said = format!("{script}\n{}", ran.output.ending());
            ran.hints.extend(hints::what_was_withheld(
                &said,
                &heard,
                &names,
                &session.paths(),
            ));
        }
        if is_strict && ran.exit == BROKEN_PIPE {
            ran.hints.push(
                "a pipe's reader, such as `head`, stopped early; put `|| true` after that pipe"
                    .to_owned(),
            );
        }
        if self.is_tasks_own && backend.is_some() {
            let mut authorship = locked(&session.authorship);
            authorship.was_confined = true;
            authorship.was_refused |= heard.was_refused;
        }
        ran.heard = sentry.map(|_| heard);
        Ok(ran)
    }

    /// Starts the command, and takes its output until it ends.
    async fn follow(
        &self,
        session: &Session,
        launch: &Launch<'_>,
        sentry: Option<&Sentry>,
    ) -> Result<Ran> {
        let shell = BASH.as_path();
        let (mut stdout, stdout_end) = Pipe::new().at("make a pipe for", shell)?;
        let (mut stderr, stderr_end) = match self.keep_stdout {
            true => Pipe::new(),
            false => stdout_end.try_clone().map(|end| (Pipe::closed(), end)),
        }
        .at("make a pipe for", shell)?;
        let streams = [
            self.input().at("write the input of", shell)?.into(),
            stdout_end.into(),
            stderr_end.into(),
        ];

        let mut running = Running(None, &session.scope);
        let mut capture = Capture::new(&session.log, &session.runtime.keys);
        let mut kept = Tail::new(STDOUT_BYTES);
        let mut errors = Tail::new(STDERR_BYTES);
        let is_kept_whole = self.keep_stdout && session.runtime.keeps_stdout();
        let mut whole = is_kept_whole
            .then(|| StdoutFile::new(&session.folder, &session.runtime.keys))
            .transpose()?;
        let mut take = |is_stdout: bool, bytes: &[u8]| {
            if is_stdout && self.keep_stdout {
                kept.push(bytes);
            } else if self.keep_stdout {
                errors.push(bytes);
            }
            if let Some(whole) = whole.as_mut()
                && is_stdout
            {
                whole.push(bytes);
            }
            capture.push(usize::from(is_stdout), bytes);
        };
        let work = async {
            let mut ended = std::pin::pin!(launch.execute(session, streams, &mut running));
            let mut alarm = std::pin::pin!(async {
                match sentry {
                    Some(sentry) => sentry.alarm.notified().await,
                    None => std::future::pending().await,
                }
            });
            loop {
                tokio::select! {
                    exit = &mut ended => return exit.map(Some),
                    () = &mut alarm => return Ok(None),
                    () = stdout.readable() => stdout.drain(|bytes| take(true, bytes)),
                    () = stderr.readable() => stderr.drain(|bytes| take(false, bytes)),
                }
                // A command that prints without pause must not keep timers and signals from their
                // turn.
                tokio::task::coop::consume_budget().await;
            }
        };
        let exit = match self.timeout {
            Some(limit) => TimeLimit::new(limit)
                .run(work)
                .await
                .unwrap_or(Ok(Some(Exit::TimedOut(limit))))?,
            None => work.await?,
        };
        if let (None | Some(Exit::TimedOut(_)), Some((child, method))) = (exit, &mut running.0) {
            // What an alarm holds up could not tidy up anyway.
            if let (None, Some(pid)) = (exit, child.id()) {
                os::Family::of(pid).kill();
            }
            sandbox::end(child, *method).await;
        }
        // Only what is already there: a background process may hold the pipes open for ever.
        stdout.drain(|bytes| take(true, bytes));
        stderr.drain(|bytes| take(false, bytes));
        whole.map_or(Ok(()), StdoutFile::finish)?;
        let exit = exit.unwrap_or(Exit::Signal(nix::libc::SIGKILL));
        let output = capture.finish()?;
        Ok(Ran {
            exit,
            output,
            stdout: kept.take(),
            stderr: last_lines(
                session
                    .runtime
                    .keys
                    .mask(&text::lossy(&errors.take()))
                    .as_bytes(),
            ),
            stata_failure: None,
            hints: Vec::new(),
            heard: None,
        })
    }

    /// A file and not a pipe, so that a program which never reads its input cannot block the
    /// worker.
    fn input(&self) -> std::io::Result<File> {
        let Some(text) = self.stdin else {
            return File::open("/dev/null");
        };
        let mut file = tempfile::tempfile()?;
        file.write_all(text.as_bytes())?;
        std::io::Seek::rewind(&mut file)?;
        Ok(file)
    }
}
