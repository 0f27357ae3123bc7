//! Starting one shell command: in its sandbox, its view and its own process group.

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use sandbox::{
    AGENT_VARIABLE, Backend, CommandRequest, Exit, Layout, Place, SandboxProcess, Scope,
    StopMethod, Streams, hide_from_new_repository, on_path,
};
use system::os::Tracer;
use system::{Context, Result, files, invalid, locked, os};
use task_core::Task;
use tokio::process::Child;

use super::Session;

pub(super) static BASH: LazyLock<PathBuf> =
    LazyLock::new(|| on_path("bash").unwrap_or_else(|| "/bin/bash".into()));

/// Who wrote a command, which decides whether it is confined.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Author {
    Person,
    Model,
    /// A person's command that starts another agent, which needs its own files and has its own
    /// sandbox.
    PersonForAgent,
}

impl Author {
    /// A task that an agent added has commands that a model wrote.
    pub(crate) fn of(task: &Task) -> Self {
        if task.progress.meta.added_by.is_some() {
            Self::Model
        } else {
            Self::Person
        }
    }
}

/// Hands the child to its scope if the wait for it is dropped, as on a cancel.
pub(super) struct Running<'a>(pub Option<(Child, StopMethod)>, pub &'a Scope);

impl Drop for Running<'_> {
    fn drop(&mut self) {
        if let Some((child, method)) = self.0.take() {
            self.1.abandon(child, method);
        }
    }
}

async fn exit_of(child: &mut Child) -> Result<Exit> {
    child
        .wait()
        .await
        .map(|status| Exit::of(status.code(), status.signal()))
        .at("wait for", &BASH)
}

/// One start of a command.
pub(super) struct Launch<'a> {
    pub script: &'a str,
    pub author: Author,
    /// The value of `$DAWNBOARD_RESULT`.
    pub result: &'a Path,
    pub is_strict: bool,
    /// What confines it, if anything does.
    pub backend: Option<Backend>,
    pub tracer: Option<&'a Tracer>,
    /// The secret variables, which only a person's command gets.
    pub secrets: &'a [(String, String)],
}

impl Launch<'_> {
    fn request(&self, session: &Session, is_confined: bool) -> Result<CommandRequest> {
        let mut variables: Vec<(&str, OsString)> = vec![("DAWNBOARD_RESULT", self.result.into())];
        variables.extend(
            session
                .variables
                .iter()
                .map(|(name, value)| (*name, value.into())),
        );
        if self.author != Author::Person {
            variables.push((AGENT_VARIABLE, "1".into()));
        }
        // A launcher's other machine lacks the folder, so a person's command keeps the one that it
        // has there.
        if is_confined || self.author == Author::Model || session.settings.launcher.is_empty() {
            let scratch = &session.scope.scratch;
            files::retry_if_disk_full(|| scratch.make_temporary())?;
            variables.extend(
                ["TMPDIR", "STATATMP"].map(|name| (name, scratch.temporary.clone().into())),
            );
        }
        if std::env::var_os("WSL_DISTRO_NAME").is_some() {
            let own = std::env::var("WSLENV").unwrap_or_default();
            variables.push((
                "WSLENV",
                super::wsl::shared_variables(&own, variables.iter().map(|(name, _)| *name)).into(),
            ));
        }
        if self.author != Author::Model {
            variables.extend(
                self.secrets
                    .iter()
                    .map(|(name, value)| (name.as_str(), value.into())),
            );
        }
        let variables = variables
            .into_iter()
            .map(|(name, value)| (name.to_owned(), value))
            .collect();
        Ok(CommandRequest {
            shell: BASH.clone().into(),
            script: session.work_dir.enter(self.script),
            is_strict: self.is_strict,
            variables,
        })
    }

    /// Starts the command and waits for its end. Meanwhile `running` holds the process whose death
    /// would end it.
    pub(super) async fn execute(
        &self,
        session: &Session,
        streams: Streams,
        running: &mut Running<'_>,
    ) -> Result<Exit> {
        let project = &session.runtime.project;
        let backend = self.backend;
        let mut request = self.request(session, backend.is_some())?;
        let mut before: Vec<OsString> = session.settings.launcher.iter().map(Into::into).collect();
        let is_launched = !before.is_empty();
        let view = session.view();
        let enter = |command: &mut Command| {
            if let Some(view) = &view {
                view.enter(command, project.root());
            }
            // A sandbox outlasts one command, so a person's gets them back with its request.
            for (name, _) in self
                .secrets
                .iter()
                .filter(|_| self.author == Author::Model || backend.is_some())
            {
                command.env_remove(name);
            }
            if let Some(tracer) = self.tracer {
                tracer.follow(command, backend.is_some());
            }
        };
        // A view needs no stubs, since what is made there is refused later.
        if view.is_none() && backend.is_some_and(|backend| backend != Backend::Landlock) {
            locked(&session.confinement).fill_stubs(project)?;
            request.variables.extend(hide_from_new_repository(
                project,
                &session.scope.scratch.shared.join("ignored"),
            )?);
        }
        let layout = |backend: Backend| Ok(Layout::new(backend, &session.rights()?));
        // A launcher may go to another machine, which no socket reaches.
        let sandbox = backend
            .filter(|backend| !is_launched && *backend != Backend::Landlock)
            .and_then(|backend| {
                layout(backend)
                    .and_then(|layout| {
                        locked(&session.confinement).sandbox(layout, &session.scope, enter)
                    })
                    .ok()
            });
        if let Some(SandboxProcess { child, mut socket }) = sandbox {
            let (child, _) = running.0.insert((child, StopMethod::Sandbox));
            if socket.request(&request, &streams).await.is_ok() {
                drop(streams);
                let Some(answer) = socket.answer().await else {
                    return exit_of(child).await;
                };
                locked(&session.confinement).rest(
                    running
                        .0
                        .take()
                        .map(|(child, _)| SandboxProcess { child, socket }),
                );
                return answer.map_err(|why| invalid!("cannot start {}: {why}", BASH.display()));
            }
        }
        // Where a sandbox did not stay up, one for this command alone either works, or says why not
        // in the output.
        if let Some(backend) = backend {
            let program = if is_launched {
                std::env::current_exe()
            } else {
                os::own_executable()
            };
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
        command.envs(request.variables);
        let child = session.scope.spawn(command.into())?;
        exit_of(&mut running.0.insert((child, method)).0).await
    }
}
