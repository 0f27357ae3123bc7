//! What one worker process has once: its project, settings, keys, child processes and connections.

use std::collections::HashSet;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use model::{Config, CostLimit, Http, Keys, Meter, Model, ModelFlags, PRESETS};
use sandbox::{AGENT_VARIABLE, Backend, Found, Paths, Revealed, Rights, Scopes, Scratch};
use system::{Project, Result, Tag, invalid, locked, note};
use task_core::settings::{SandboxMode, Settings};
use task_core::{LiveSettings, Pause, Slots};

use crate::{mcp, warnings};

/// The first call of `main`, before any thread starts. If this process was started as a guard, or
/// to set up a sandbox, it never returns.
pub fn start() -> Keys {
    system::os::keep_lookups_built_in();
    sandbox::guard_if_asked(sandbox::tidy);
    sandbox::help_if_asked();
    sandbox::init_if_asked();
    Keys::take_from_environment(PRESETS.iter().flat_map(|preset| preset.keys).copied())
}

/// Whether an agent's command started this process.
pub fn is_under_agent() -> bool {
    std::env::var_os(AGENT_VARIABLE).is_some()
}

/// Runs on one thread: a worker mostly waits, and children that end with their parent's thread need
/// it to last.
pub fn block_on<T>(work: impl Future<Output = T>) -> Result<T> {
    let tokio = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build();
    let tokio =
        tokio.map_err(|error| invalid!("cannot start: {error}; raise the limit on open files"))?;
    let output = tokio.block_on(work);
    // A thread may be stuck in a name lookup or on stdin, and must not hold up the exit.
    tokio.shutdown_background();
    Ok(output)
}

pub struct Runtime {
    pub project: Project,
    pub keys: Keys,
    pub flags: ModelFlags,
    settings: Arc<LiveSettings>,
    pub(crate) scopes: Scopes,
    pub(crate) http: Arc<Http>,
    pub(crate) meter: Arc<Meter>,
    keeps_stdout: AtomicBool,
    pub(crate) warm: mcp::Warm,
    warned_of: Mutex<HashSet<String>>,
}

impl Runtime {
    /// `given` is the tag from the orchestrator that started this process, which then also cleans up after it.
    pub fn new(
        project: Project,
        keys: Keys,
        flags: ModelFlags,
        given: Option<Tag>,
    ) -> Result<Arc<Self>> {
        if is_under_agent() {
            return Err(invalid!(
                "an agent's command cannot start agents or teammates; do the work directly"
            ));
        }
        let settings = Arc::new(LiveSettings::load(&project)?);
        Ok(Arc::new(Self {
            scopes: Scopes::new(&project, given),
            meter: Arc::new(Meter::new(&project, &settings)),
            http: Arc::default(),
            keeps_stdout: AtomicBool::new(false),
            warm: mcp::Warm::default(),
            warned_of: Mutex::default(),
            project,
            keys,
            flags,
            settings,
        }))
    }

    /// The settings as they are now. While an edit cannot be read, the last good ones hold.
    pub fn settings(&self) -> Arc<Settings> {
        self.settings.get()
    }

    pub fn tag(&self) -> Tag {
        self.scopes.supervisor.tag
    }

    /// The configured model, or another of its provider's. The inner error says that none is set
    /// up, which only matters to agents; the outer, that the setup is wrong.
    pub fn find_model(self: &Arc<Self>, id: Option<&str>) -> Result<Result<Model>> {
        let config = Config::resolve(&self.flags, &self.settings(), &self.keys, id)?;
        Ok(config
            .map(|config| Model::new(config, &self.project, &self.keys, &self.http, &self.meter)))
    }

    /// Keeps what is masked abreast of the files that hold secrets.
    pub fn search_for_secrets(&self) {
        let revealed = Revealed::of(&self.project, &self.settings().sandbox.reveal);
        self.keys
            .search(&self.project, |path| revealed.covers(path));
    }

    /// The text as another program's model may see it.
    pub fn redact(&self, text: &str) -> String {
        self.search_for_secrets();
        self.keys.redact(text)
    }

    pub fn model(self: &Arc<Self>, id: Option<&str>) -> Result<Model> {
        self.search_for_secrets();
        self.find_model(id)?
    }

    /// Why no model may be called now, if the budget is spent.
    pub fn budget_pause(&self) -> Option<Pause> {
        self.meter.pause()
    }

    /// Calls no model once the attempts under `folder` have cost this much. Its subagents do
    /// likewise.
    pub fn limit_cost(&self, folder: &Path, most: f64) {
        self.meter.set_limit(Some(CostLimit::new(
            self.project.relative(folder).into(),
            most,
        )));
    }

    /// Keeps the whole stdout of each task's command, as [`STDOUT_FILE`](crate::log::STDOUT_FILE).
    /// Its subagents do likewise.
    pub fn keep_stdout(&self) {
        self.keeps_stdout.store(true, Ordering::Relaxed);
    }

    pub(crate) fn keeps_stdout(&self) -> bool {
        self.keeps_stdout.load(Ordering::Relaxed)
    }

    /// The project's limits and rules that are not in force. Each is given once in a process's
    /// life.
    pub fn new_warnings(&self) -> Vec<String> {
        let mut warnings = warnings::of_project(&self.project);
        warnings.retain(|warning| locked(&self.warned_of).insert(warning.clone()));
        warnings
    }

    /// Prints the new warnings. A subagent leaves that to its orchestrator, or a wide pool would
    /// repeat them.
    pub fn warn(&self) {
        if !self.scopes.supervisor.is_watched {
            for warning in self.new_warnings() {
                note!("warning: {warning}");
            }
        }
    }

    /// Why no sandbox is in force, if none is. An error if the settings require one.
    pub fn sandbox_state(&self) -> Result<Option<String>> {
        match self.settings().sandbox.mode {
            SandboxMode::Off => Ok(Some("its mode is off".to_owned())),
            _ if Found::here().backend.is_some() => Ok(None),
            SandboxMode::Required => Err(invalid!(
                "the settings require a sandbox, but none works here; {}",
                Found::here().cause_and_cure()
            )),
            _ => Ok(Some(format!(
                "none works here; {}",
                Found::here().cause_and_cure()
            ))),
        }
    }

    /// Whether a model's commands are confined. It says so once if they cannot be, or only weakly.
    pub fn confines(&self) -> Result<bool> {
        let is_confined = self.sandbox_state()?.is_none();
        if self.settings().sandbox.mode != SandboxMode::Off
            && !Found::is_told()
            && let Some(weakness) = Found::here().weakness()
        {
            note!("{weakness}");
        }
        Ok(is_confined)
    }

    /// What confines a model's commands, if anything does.
    pub(crate) fn backend(&self) -> Result<Option<Backend>> {
        Ok(self.confines()?.then(|| Found::here().backend).flatten())
    }

    /// For a worker with nothing else to do meanwhile.
    pub async fn wait_for_slots(&self, names: &[String]) -> Result<Slots> {
        loop {
            match Slots::try_take(&self.project, &self.settings(), names, self.tag())? {
                Some(slots) => return Ok(slots),
                None => tokio::time::sleep(std::time::Duration::from_millis(50)).await,
            }
        }
    }

    /// Refuses a path that an agent may not write, for files that the product writes at an agent's
    /// word.
    pub fn allow_write(&self, path: &str) -> Result<()> {
        self.rights()?.allow_write(path.as_ref()).map(drop)
    }

    /// An agent's, outside any attempt.
    pub(crate) fn rights(&self) -> Result<Rights> {
        let settings = self.settings();
        let scratch = Scratch::of(&self.project, self.tag());
        let paths = Paths::in_place(self.project.root()).into();
        Rights::new(
            &self.project,
            &settings,
            &self.keys.others().files,
            &scratch,
            paths,
        )
    }

    /// Refuses at the start, and not at the first command, if a sandbox is required and there is
    /// none.
    pub fn require_sandbox(&self) -> Result<()> {
        if self.settings().sandbox.mode == SandboxMode::Required {
            self.confines().map(drop)
        } else {
            Ok(())
        }
    }

    /// Ends whatever this worker's commands have left running, except MCP servers that are kept
    /// warm.
    pub async fn sweep(&self) {
        self.scopes.sweep().await;
        sandbox::drop_spare_views();
    }

    /// Ends the commands whose calls were dropped, and leaves alone what is still wanted, such as
    /// MCP servers.
    pub async fn end_abandoned(&self) {
        self.scopes.end_abandoned().await;
    }

    /// Ends everything that this worker started. Call it before exiting; after a crash the guard
    /// does the same.
    pub async fn close(&self) {
        self.warm.close().await;
        self.scopes.close_all().await;
        sandbox::drop_spare_views();
    }
}
