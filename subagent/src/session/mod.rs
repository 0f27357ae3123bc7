//! The place where one attempt, or the main conversation, works: its log, its result file and its
//! record of steps.

mod authorship;
mod hints;
mod launch;
mod sentry;
mod shell;
mod stata;
mod wsl;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

pub(crate) use authorship::Authorship;
use landing::Change;
pub(crate) use launch::Author;
use nix::libc;
use sandbox::{
    Confinement, Moment, Paths, Reader, Rights, Scope, Trace, View, Wants, lock_landing,
};
use sentry::{Post, Sentry};
use serde::Serialize;
use serde_json::Value;
pub(crate) use shell::Shell;
use system::os::{Call, Named, Tracer};
use system::{Context, Result, files, locked};
use task_core::WorkDir;
use task_core::model_scripts::ModelScripts;
use task_core::settings::Settings;

use crate::log::{
    BEGUN_FILE, Capture, LOG_FILE, Log, Output, STEPS_FILE, Step, StepOutput, steps_in,
};
use crate::runtime::Runtime;

pub struct Session {
    pub(crate) runtime: Arc<Runtime>,
    /// As they were when the work began.
    pub(crate) settings: Arc<Settings>,
    pub(crate) id: String,
    pub(crate) scope: Arc<Scope>,
    pub(crate) folder: PathBuf,
    pub(crate) result_path: PathBuf,
    pub(crate) variables: Vec<(&'static str, String)>,
    /// Whether the task's own commands run with `errexit` and `pipefail`.
    pub(crate) is_strict: bool,
    pub(crate) work_dir: WorkDir,
    pub(crate) log: Mutex<Log>,
    pub(crate) steps: Mutex<Vec<Step>>,
    /// The size and time of each file as the agent last read or wrote it.
    pub(crate) seen: Mutex<HashMap<PathBuf, (u64, SystemTime)>>,
    pub(crate) authorship: Mutex<Authorship>,
    pub(crate) confinement: Mutex<Confinement>,
    /// What a model may not read, beyond the settings.
    pub(crate) hidden: Vec<PathBuf>,
    /// Every command is confined and has no network, whatever the settings say.
    pub(crate) is_offline: bool,
    /// Why a person's commands are spared tracing, if they are.
    pub(crate) untraced: Option<&'static str>,
    pub(crate) trace: Arc<Mutex<Trace>>,
    /// The numbers that its dependencies tell on a model's word alone.
    pub(crate) hearsay: Vec<String>,
    /// Without one, the work is done in the project itself.
    view: Mutex<Option<Arc<View>>>,
    /// Started for the first command that is traced.
    tracer: Mutex<Option<(Arc<Tracer>, Arc<Sentry>)>>,
}

fn named(path: &Path) -> Named {
    Named {
        path: path.to_owned(),
        follows: true,
    }
}

impl Session {
    /// `folder` is made when there is first something to keep in it. `id` is what commands see as the task's.
    pub fn new(runtime: &Arc<Runtime>, folder: PathBuf, id: &str) -> Result<Self> {
        Self::in_scope(runtime, &runtime.scopes.open(), folder, id)
    }

    pub(crate) fn in_scope(
        runtime: &Arc<Runtime>,
        scope: &Arc<Scope>,
        folder: PathBuf,
        id: &str,
    ) -> Result<Self> {
        files::retry_if_disk_full(|| files::make_folder(&scope.scratch.shared))?;
        runtime.project.keep_out_of_git(&scope.scratch.shared);
        Ok(Self {
            runtime: runtime.clone(),
            settings: runtime.settings(),
            id: id.to_owned(),
            authorship: Mutex::default(),
            tracer: Mutex::default(),
            scope: scope.clone(),
            result_path: scope.scratch.shared.join("result.json"),
            variables: vec![("DAWNBOARD_TASK_ID", id.to_owned())],
            log: Mutex::new(Log::new(folder.join(LOG_FILE))),
            folder,
            is_strict: false,
            work_dir: WorkDir::default(),
            steps: Mutex::default(),
            seen: Mutex::default(),
            confinement: Mutex::default(),
            hidden: Vec::new(),
            is_offline: false,
            untraced: None,
            trace: Arc::default(),
            hearsay: Vec::new(),
            view: Mutex::default(),
        })
    }

    /// Another session of the same attempt, with a log in this one's folder `name` and a result
    /// file of its own.
    pub(crate) fn beside(&self, name: &str) -> Result<Self> {
        let mut other =
            Self::in_scope(&self.runtime, &self.scope, self.folder.join(name), &self.id)?;
        other.result_path = self.scratch_file("result");
        other.variables.clone_from(&self.variables);
        other.is_strict = self.is_strict;
        other.work_dir = self.work_dir.clone();
        other.view = self.view().into();
        other.untraced = self.untraced;
        Ok(other)
    }

    /// Takes up the log and the steps that are already in the folder.
    pub fn resume(&self) -> Result<()> {
        *locked(&self.steps) = steps_in(&self.folder)?;
        locked(&self.log).reopen()
    }

    /// Takes what the steps so far have printed out of the evidence. What they typed stays known.
    pub(crate) fn void_printouts(&self) -> Result<()> {
        let mut steps = locked(&self.steps);
        steps
            .iter_mut()
            .for_each(|step| step.lines.end = step.lines.start);
        let lines = String::from_iter(
            steps
                .iter()
                .map(|step| format!("{}\n", self.runtime.keys.masked_json(step))),
        );
        files::retry_if_disk_full(|| {
            files::replace(&self.folder.join(STEPS_FILE), lines.as_bytes())
        })
    }

    /// A path that nothing has used before, which commands may write. It is removed with the scope.
    pub(crate) fn scratch_file(&self, name: &str) -> PathBuf {
        self.scope
            .scratch
            .shared
            .join(format!("{name}-{:x}.json", fastrand::u64(..)))
    }

    /// Such a file, with this value in it.
    pub(crate) fn scratch_json(&self, name: &str, value: &impl Serialize) -> Result<PathBuf> {
        let path = self.scratch_file(name);
        files::retry_if_disk_full(|| files::write(&path, files::to_json(value).as_bytes()))?;
        Ok(path)
    }

    pub(crate) fn view(&self) -> Option<Arc<View>> {
        locked(&self.view).clone()
    }

    /// Only while no command runs.
    pub(crate) fn set_view(&self, view: Option<View>) {
        self.end_tracing();
        *locked(&self.view) = view.map(Arc::new);
    }

    /// Gives it a view of the project as that is now.
    pub(crate) async fn open_view(&self, wants: &Wants) -> Result<()> {
        let project = &self.runtime.project;
        let since = Moment::now(project, &lock_landing(project).await?)?;
        self.set_view(Some(View::open(project, wants, since).await?));
        Ok(())
    }

    fn tracer(&self) -> Result<(Arc<Tracer>, Arc<Sentry>)> {
        let mut current = locked(&self.tracer);
        if let Some(started) = &*current {
            return Ok(started.clone());
        }
        let sentry = Arc::new(Sentry::default());
        let post = Post {
            sentry: sentry.clone(),
            view: self.view().map(|view| view.listener()),
            trace: self.trace.clone(),
            paths: self.paths(),
        };
        let tracer = Tracer::start(post).at("trace commands in", self.runtime.project.root())?;
        Ok(current.insert((tracer.into(), sentry)).clone())
    }

    /// For a file tool, before it reads the file that commands know by this path.
    pub(crate) fn note_read(&self, path: &Path) {
        self.hear(&Call::Open(named(path), libc::O_RDONLY));
    }

    /// The same before it writes the file whole, and makes the folders that it lacks.
    pub(crate) fn note_write(&self, path: &Path) {
        for folder in Vec::from_iter(path.ancestors().skip(1)).into_iter().rev() {
            self.hear(&Call::Make(named(folder)));
        }
        self.hear(&Call::Open(
            named(path),
            libc::O_WRONLY | libc::O_CREAT | libc::O_TRUNC,
        ));
    }

    fn hear(&self, call: &Call) {
        self.view().inspect(|view| view.hear(call));
        locked(&self.trace).hear(&self.paths(), call, None);
    }

    /// Says whose the reads are from now on, and returns whose they were.
    pub(crate) fn set_reader(&self, reader: Reader) -> Reader {
        self.view().inspect(|view| view.set_reader(reader));
        std::mem::replace(&mut locked(&self.trace).reader, reader)
    }

    /// An idle sandbox is traced as it was started, so it goes too.
    fn end_tracing(&self) {
        locked(&self.confinement).close(&self.scope);
        *locked(&self.tracer) = None;
    }

    /// Notes that a model has written these files. What only a view holds is noted when it lands.
    pub(crate) fn note_written(&self, written: impl IntoIterator<Item = PathBuf>) -> Result<()> {
        locked(&self.authorship).has_model_worked = true;
        let project = &self.runtime.project;
        let paths = self.paths();
        let scratch = &self.scope.scratch;
        let scripts = written
            .into_iter()
            .filter(|real| paths.locate(real) == *real && !real.starts_with(&scratch.temporary))
            .flat_map(|real| files::walk(&real).unwrap_or_default())
            .filter_map(|real| authorship::describe(project, &real, &real, &self.folder));
        ModelScripts::record(project, &scripts.collect::<Vec<_>>())
    }

    /// The same for what its commands have written since the last that came to its end.
    fn note_commands(&self) -> Result<()> {
        let tracer = locked(&self.tracer).clone();
        let mut written = tracer.map_or_else(Vec::new, |(_, sentry)| sentry.written());
        let unseen_since = locked(&self.authorship).unseen_since;
        if let Some(since) = unseen_since {
            written.extend(authorship::changed_since(&self.runtime.project, since));
        }
        if written.is_empty() {
            return Ok(());
        }
        self.note_written(written)
    }

    /// The same for the view's changes that are about to land, with their record in `attempt`.
    pub(crate) fn note_landing(&self, view: &View, list: &[Change], attempt: &Path) -> Result<()> {
        let project = &self.runtime.project;
        ModelScripts::record(
            project,
            &locked(&self.authorship).scripts_among(project, view, list, attempt),
        )
    }

    pub(crate) fn paths(&self) -> Arc<Paths> {
        self.view().map_or_else(
            || Paths::in_place(self.runtime.project.root()).into(),
            |view| view.paths.clone(),
        )
    }

    /// Where this process finds the file that commands know by `name`.
    pub(crate) fn path(&self, name: impl AsRef<Path>) -> Result<PathBuf> {
        let Some(view) = self.view() else {
            return Ok(self.runtime.project.path(name));
        };
        Ok(view.paths.locate(&view.paths.resolve(name.as_ref())?))
    }

    pub(crate) fn rights(&self) -> Result<Rights> {
        let project = &self.runtime.project;
        let scratch = &self.scope.scratch;
        let secrets = self.runtime.keys.others();
        let mut rights = Rights::new(
            project,
            &self.settings,
            &secrets.files,
            scratch,
            self.paths(),
        )?;
        for path in &self.hidden {
            rights.hidden.push(rights.paths.resolve(path)?);
        }
        rights.network &= !self.is_offline;
        Ok(rights)
    }

    pub(crate) fn shell<'a>(&'a self, script: &'a str, author: Author) -> Shell<'a> {
        Shell {
            script,
            author,
            stdin: None,
            timeout: None,
            result: &self.result_path,
            keep_stdout: false,
            is_strict: false,
            is_tasks_own: false,
        }
    }

    /// For the task's `run` or `check`.
    pub(crate) fn task_shell<'a>(&'a self, script: &'a str, author: Author) -> Shell<'a> {
        Shell {
            is_strict: self.is_strict,
            is_tasks_own: true,
            ..self.shell(script, author)
        }
    }

    /// What the agent has run with its shell.
    pub(crate) fn commands(&self) -> Vec<String> {
        let steps = locked(&self.steps);
        steps
            .iter()
            .filter(|step| step.tool == "bash")
            .filter_map(|step| step.input["command"].as_str())
            .map(str::to_owned)
            .collect()
    }

    pub(crate) async fn end_processes(&self) {
        locked(&self.confinement).close(&self.scope);
        self.scope.sweep().await;
        // One in the background, or one that was cut short, may have written until now.
        if let Err(error) = self.note_commands() {
            let _ = self.remark(&format!("[{error}]"));
        }
    }

    pub(crate) fn log_name(&self) -> String {
        self.name_for_agent(&self.runtime.project.relative(&self.folder.join(LOG_FILE)))
    }

    /// A path from the project's root, as commands and file tools reach it from the folder that
    /// they work in.
    pub(crate) fn name_for_agent(&self, name: &str) -> String {
        match std::path::Path::new(name).strip_prefix(self.work_dir.path()) {
            _ if self.work_dir.is_root() => name.to_owned(),
            Ok(inside) if inside.file_name().is_some() => inside.to_string_lossy().into_owned(),
            _ => self
                .runtime
                .project
                .path(name)
                .to_string_lossy()
                .into_owned(),
        }
    }

    pub(crate) fn remark(&self, line: &str) -> Result<()> {
        locked(&self.log).remark(&self.runtime.keys.mask(line))
    }

    /// Logs the output of a tool that is no command.
    pub(crate) fn capture(&self, bytes: &[u8]) -> Result<Output> {
        let mut capture = Capture::new(&self.log, &self.runtime.keys);
        capture.push(0, bytes);
        capture.finish()
    }

    /// Does `work` as one step. The step is kept even if the work fails or is dropped: what was
    /// typed stays typed.
    pub(crate) async fn recording<T: StepOutput>(
        &self,
        tool: &str,
        input: &Value,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        struct Open<'a>(&'a Session, Option<Step>);
        impl Open<'_> {
            fn close(&mut self) -> Result<()> {
                let (session, Some(mut step)) = (self.0, self.1.take()) else {
                    return Ok(());
                };
                step.lines.end = locked(&session.log).next_line();
                let path = session.folder.join(STEPS_FILE);
                let masked = session.runtime.keys.masked_json(&step);
                locked(&session.steps).push(step);
                files::retry_if_disk_full(|| files::append_to(&path, &masked))
            }
        }
        impl Drop for Open<'_> {
            fn drop(&mut self) {
                let _ = self.close();
            }
        }
        let first = locked(&self.log).next_line();
        let text = input.to_string();
        let asks_others = [
            "DAWNBOARD_DEPENDENCIES",
            "dependencies-",
            ".tasks",
            "orchestrator",
        ]
        .iter()
        .any(|word| text.contains(word));
        let step = Step {
            hearsay: if asks_others {
                self.hearsay.clone()
            } else {
                Vec::new()
            },
            tool: tool.to_owned(),
            input: input.clone(),
            lines: first..first,
            ..Step::default()
        };
        let begun = self.runtime.keys.masked_json(&step).to_string();
        files::retry_if_disk_full(|| {
            files::write(&self.folder.join(BEGUN_FILE), begun.as_bytes())
        })?;
        let mut open = Open(self, Some(step));
        let output = work.await?;
        if let Some(step) = &mut open.1 {
            output.describe(step);
        }
        open.close().map(|()| output)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        locked(&self.confinement).close(&self.scope);
    }
}
