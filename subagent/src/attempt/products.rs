//! What a task's earlier run has left. A new run sees none of it, so that no cache or leftover can
//! carry an old number.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use landing::{FileState, History};
use results::{Basis, Survey, Written};
use system::path::from_name;
use system::{Context, Project, Result, files, text};
use task_core::{Outcome, Plan};

use crate::session::Session;

#[derive(Default)]
pub(crate) struct Products {
    /// The files that are as it left them, or as a person has since.
    left: Vec<String>,
    /// The names to take out of sight. A folder comes after its files.
    hidden: Vec<String>,
    /// Those that a person has edited.
    edited: Vec<String>,
}

impl Products {
    /// The `amended` files are its own, although other tasks have changed them. `keeps` tells the files that must stay in sight, besides the task's inputs.
    pub(crate) fn find(
        project: &Project,
        plan: &Plan,
        written: &BTreeMap<String, Written>,
        amended: &[String],
        keeps: impl Fn(&str) -> bool,
    ) -> Self {
        // What was made of a file that is gone, or replaced, cannot be made again.
        let can_be_remade = !written
            .values()
            .any(|written| *written == Written::Consumed);
        let mut survey = Survey::new(project, false);
        let mut products = Self::default();
        for (name, written) in written
            .iter()
            .rev()
            .filter(|(name, _)| !plan.has_input(name))
        {
            if let Written::Made(then) | Written::Rewritten(then) = written {
                match survey.is_as_learned(name, then) {
                    Some(true) => {}
                    Some(false) if !History::has_left(project, &from_name(name)) => {
                        products.edited.push(name.clone())
                    }
                    Some(false) if amended.contains(name) => {}
                    // It is gone, or is another task's by now.
                    _ => continue,
                }
                products.left.extend((!keeps(name)).then(|| name.clone()));
            }
            if matches!(written, Written::Made(_) | Written::Name) && can_be_remade && !keeps(name)
            {
                products.hidden.push(name.clone());
            }
        }
        products
    }

    pub(crate) fn hide(&self, session: &Session) -> Result<()> {
        let Some(view) = session.view() else {
            return Ok(());
        };
        for name in &self.hidden {
            let is_edited = self.edited.contains(name);
            if is_edited
                || !self
                    .edited
                    .iter()
                    .any(|edited| Path::new(edited).starts_with(name))
            {
                view.hide(&from_name(name), is_edited)?;
            }
        }
        Ok(())
    }

    pub(super) fn keep_edits(&self, project: &Project) -> Result<Vec<(PathBuf, PathBuf)>> {
        self.edited
            .iter()
            .map(|name| keep_edit(project, &from_name(name)))
            .collect()
    }

    /// No view hides what lies outside the project, or anything from a task that has none.
    pub(super) fn note_if_read(&self, basis: &mut Basis) {
        let read = Vec::from_iter(
            self.left
                .iter()
                .filter_map(|name| basis.read.remove_entry(name)),
        );
        if !read.is_empty() {
            let names = text::list_first(read.iter().map(|(name, _)| name), 3);
            basis.unknown_reads = Some(format!(
                "it read {names}, which its earlier run made from files unknown"
            ));
            basis.written.extend(
                read.into_iter()
                    .map(|(name, file)| (name, Written::Rewritten(file))),
            );
        }
    }
}

/// Copies a person's edit to where nothing removes it. Returns the file with its copy.
pub(super) fn keep_edit(project: &Project, name: &Path) -> Result<(PathBuf, PathBuf)> {
    let path = project.path(name);
    let folder = project
        .runs()
        .join("edited")
        .join(files::digest(files::sha256(&path)?));
    let copy = folder.join(path.file_name().unwrap_or_default());
    files::make_folder(&folder)?;
    if !copy.exists() {
        let draft = folder.join(files::unique_name());
        std::fs::copy(&path, &draft).at("keep a copy of", &path)?;
        files::sync(&draft)?;
        std::fs::rename(&draft, &copy).at("write", &copy)?;
    }
    Ok((path, copy))
}

pub(super) fn note_replaced_edits(
    outcome: &mut Outcome,
    project: &Project,
    edits: &[(PathBuf, PathBuf)],
) {
    for (path, copy) in edits {
        let is_there =
            FileState::of(path).is_some() && files::sha256(path).ok() == files::sha256(copy).ok();
        if !is_there {
            let [name, copy] = [path, copy].map(|path| project.relative(path));
            outcome.add_note(&format!(
                "{name} had been edited; that version is kept as {copy}"
            ));
        }
    }
}
