//! The settings of a process that outlives edits to them.

use std::sync::{Arc, Mutex, MutexGuard};

use task_core::files::Stamp;
use task_core::{Project, ProjectSettings, Result, Settings, locked, note};

pub(crate) struct LiveSettings {
    project: Project,
    current: Mutex<Loaded>,
}

struct Loaded {
    stamp: Option<Stamp>,
    base: Arc<Settings>,
    all: Arc<ProjectSettings>,
}

impl Loaded {
    fn read(project: &Project) -> Result<Self> {
        let stamp = Stamp::of(&project.path(Project::SETTINGS));
        let all = ProjectSettings::load(project)?;
        Ok(Self { stamp, base: Arc::new(all.base.clone()), all: Arc::new(all) })
    }
}

impl LiveSettings {
    pub(crate) fn load(project: &Project) -> Result<Self> {
        Ok(Self { project: project.clone(), current: Mutex::new(Loaded::read(project)?) })
    }

    /// While an edit cannot be read, the last good ones hold.
    fn current(&self) -> MutexGuard<'_, Loaded> {
        let mut current = locked(&self.current);
        let stamp = Stamp::of(&self.project.path(Project::SETTINGS));
        if stamp != current.stamp {
            current.stamp = stamp;
            match Loaded::read(&self.project) {
                Ok(loaded) => *current = loaded,
                Err(error) => note!("{error}; the earlier settings still hold"),
            }
        }
        current
    }

    pub(crate) fn get(&self) -> Arc<Settings> {
        self.current().base.clone()
    }

    pub(crate) fn strict_shell(&self) -> bool {
        self.current().all.strict_shell
    }

    pub(crate) fn all(&self) -> Arc<ProjectSettings> {
        self.current().all.clone()
    }
}
