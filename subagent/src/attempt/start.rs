//! How things stood when an attempt began. One that a pause cuts short leaves this for the one that
//! continues it, so that the work so far still counts, and still rests on the files as they were
//! then.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;
use system::Project;
use walkdir::WalkDir;

use results::{Basis, read_result};
use sandbox::Trace;
use serde::{Deserialize, Serialize};
use system::files::Stamp;
use system::path::{covers, fixed_part, normalised};
use system::{Fields, Glob, Result, files, locked};
use task_core::{Assignment, Plan, ResultSchema};

use crate::session::Session;

const PAUSED_FILE: &str = "paused.json";

/// Changes whenever an output is written. A link that is made anew counts, whatever it leads to.
pub(crate) fn output_stamp(session: &Session, name: &str) -> Option<String> {
    let path = session.runtime.project.path(normalised(name));
    stamp_at(session, &path).or_else(|| {
        let matches = Glob::is_pattern(name).then(|| output_files(session, name))?;
        let stamps = matches.iter().filter_map(|path| stamp_at(session, path));
        (!matches.is_empty()).then(|| stamps.collect())
    })
}

/// The files that an output's name stands for, as the session's commands see them.
pub(crate) fn output_files(session: &Session, name: &str) -> Vec<PathBuf> {
    let project = &session.runtime.project;
    let name = PathBuf::from(normalised(name));
    let top = fixed_part(&name);
    let Ok(located) = session.path(&top) else {
        return Vec::new();
    };
    let entries = WalkDir::new(&located).sort_by_file_name().into_iter();
    let named = |entry: &walkdir::DirEntry| {
        PathBuf::from_iter(
            top.iter()
                .chain(entry.path().strip_prefix(&located).unwrap_or(entry.path())),
        )
    };
    let may_match = |entry: &walkdir::DirEntry| {
        let path = named(entry);
        let start = PathBuf::from_iter(name.iter().take(path.iter().count()));
        !Project::PROTECTED_FOLDERS
            .iter()
            .any(|own| path.starts_with(own))
            && covers(&start, &path)
    };
    let files = entries
        .filter_entry(may_match)
        .flatten()
        .filter(|entry| entry.file_type().is_file());
    files
        .map(|entry| named(&entry))
        .filter(|path| covers(&name, path))
        .map(|path| project.path(path))
        .collect()
}

fn stamp_at(session: &Session, path: &Path) -> Option<String> {
    let paths = session.paths();
    let target = paths.resolve(path).ok()?;
    let named = paths.resolve(path.parent()?).ok()?.join(path.file_name()?);
    let link = paths
        .locate(&named)
        .symlink_metadata()
        .ok()
        .filter(|about| about.is_symlink());
    let stamp = Stamp::of_tree(&paths.locate(&target))?;
    // What others write in the project may show in a view, and is not this attempt's work.
    if session
        .view()
        .is_some_and(|view| view.is_untouched(&target) && view.is_untouched(&named))
    {
        return Some(String::new());
    }
    Some(
        stamp
            + &link
                .map(|link| files::to_json(&Stamp::from(&link)))
                .unwrap_or_default(),
    )
}

pub(super) struct Start {
    pub time: SystemTime,
    pub basis: Basis,
    pub schema: Option<Arc<ResultSchema>>,
    /// The stamps of its outputs, and of the log that its estimates are to come from.
    pub outputs: BTreeMap<String, Option<String>>,
    /// The task was edited while it was paused.
    pub text_has_changed: bool,
    pub pin: Option<results::Pin>,
    text: String,
}

#[derive(Serialize, Deserialize)]
struct Paused {
    text: String,
    before: BTreeMap<String, Option<String>>,
    result: Option<Fields>,
    basis: Option<(SystemTime, Basis)>,
    trace: Option<Trace>,
}

/// What an attempt takes over from the work that is kept in a folder.
#[derive(Clone)]
pub(super) enum Carried {
    Nothing,
    All(PathBuf),
    /// The project has changed under that work, so its result and outputs must be made again.
    Reads(PathBuf),
}

impl Start {
    pub(super) fn take(
        session: &Session,
        assignment: &Assignment,
        spec: &Plan,
        carried: &Carried,
    ) -> Result<Self> {
        let project = &session.runtime.project;
        let Assignment {
            task,
            dependencies,
            inherited,
            ..
        } = assignment;
        let text = task.spec.text_digest();
        let mut paused: Option<Paused> = None;
        if let Carried::All(folder) | Carried::Reads(folder) = carried {
            paused = files::read_json(&folder.join(PAUSED_FILE));
            let mut trace = locked(&session.trace);
            match paused.as_mut().and_then(|paused| paused.trace.take()) {
                Some(earlier) => *trace = earlier,
                None => trace.gap = Some("what it read before a pause was not kept".to_owned()),
            }
        }
        let mut start = Self {
            time: SystemTime::now(),
            basis: task.take_basis(project, spec, dependencies, inherited, session.untraced)?,
            outputs: spec
                .files_to_write()
                .map(|name| (name.clone(), output_stamp(session, name)))
                .collect(),
            text_has_changed: paused.as_ref().is_some_and(|paused| paused.text != text),
            schema: ResultSchema::of(project, task)?,
            pin: inherited.pin.clone(),
            text,
        };
        if let Some(paused) = paused
            && !start.text_has_changed
            && matches!(carried, Carried::All(_))
        {
            start.outputs.extend(paused.before);
            if let Some((time, basis)) = paused.basis {
                start.time = time;
                start.basis = basis;
            }
            if let Some(result) = paused.result {
                files::write(&session.result_path, files::to_json(&result).as_bytes())?;
            }
        }
        Ok(start)
    }

    pub(crate) fn save(&self, session: &Session, folder: &Path) -> Result<()> {
        let paused = Paused {
            text: self.text.clone(),
            before: self.outputs.clone(),
            result: read_result(&session.result_path).unwrap_or_default(),
            basis: Some((self.time, self.basis.clone())),
            trace: Some(locked(&session.trace).clone()),
        };
        files::retry_if_disk_full(|| files::replace_json(&folder.join(PAUSED_FILE), &paused))
    }
}
