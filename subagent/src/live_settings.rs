//! The settings of a process that outlives edits to them.

use std::sync::{Arc, Mutex};

use task_core::files::Stamp;
use task_core::{Project, Result, Settings, locked, note};

pub(crate) struct LiveSettings {
    project: Project,
    current: Mutex<(Arc<Settings>, Option<Stamp>)>,
}

impl LiveSettings {
    pub(crate) fn load(project: &Project) -> Result<Self> {
        let stamp = Stamp::of(&project.path(Project::SETTINGS));
        Ok(Self { project: project.clone(), current: Mutex::new((Arc::new(Settings::load(project)?), stamp)) })
    }

    /// While an edit cannot be read, the last good ones hold.
    pub(crate) fn get(&self) -> Arc<Settings> {
        let mut current = locked(&self.current);
        let stamp = Stamp::of(&self.project.path(Project::SETTINGS));
        if stamp != current.1 {
            current.1 = stamp;
            match Settings::load(&self.project) {
                Ok(settings) => current.0 = Arc::new(settings),
                Err(error) => note!("{error}; the earlier settings still hold"),
            }
        }
        current.0.clone()
    }
}
