//! The settings of a process that outlives edits to them.

use std::sync::{Arc, Mutex};

use system::files::Stamp;
use system::{Project, Result, locked, note};

use super::settings::Settings;

pub struct LiveSettings {
    project: Project,
    current: Mutex<(Option<Stamp>, Arc<Settings>)>,
}

impl LiveSettings {
    pub fn load(project: &Project) -> Result<Self> {
        let stamp = Stamp::of(&project.path(Project::SETTINGS));
        Ok(Self {
            project: project.clone(),
            current: Mutex::new((stamp, Settings::load(project)?.into())),
        })
    }

    /// While an edit cannot be read, the last good ones hold.
    pub fn get(&self) -> Arc<Settings> {
        let (read_at, settings) = &mut *locked(&self.current);
        let stamp = Stamp::of(&self.project.path(Project::SETTINGS));
        if std::mem::replace(read_at, stamp) != stamp {
            match Settings::load(&self.project) {
                Ok(loaded) => *settings = loaded.into(),
                Err(error) => note!("{error}; the earlier settings still hold"),
            }
        }
        settings.clone()
    }
}
