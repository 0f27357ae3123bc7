//! Editing `dawnboard.toml`, with all else left as the person laid it out.

use std::time::Duration;

use system::{Lock, Project, Result, files, invalid};
use task_core::settings::Settings;
use toml_edit::DocumentMut;

pub fn read(project: &Project) -> Result<DocumentMut> {
    // Loading names the line of any fault that is there already.
    Settings::load(project)?;
    let text = files::read_text(&project.path(Project::SETTINGS))?.unwrap_or_default();
    text.parse()
        .map_err(|error| invalid!("{}: {error}", Project::SETTINGS))
}

pub fn edit(project: &Project, change: impl FnOnce(&mut DocumentMut) -> Result<()>) -> Result<()> {
    let _turn = Lock::take(
        &project.runs().join("settings.lock"),
        Duration::from_secs(60),
    )?;
    let mut document = read(project)?;
    change(&mut document)?;
    let file = project.path(Project::SETTINGS);
    files::replace(
        &file.canonicalize().unwrap_or(file),
        document.to_string().as_bytes(),
    )
}
