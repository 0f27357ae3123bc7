//! The scripts that a model wrote, and that no person has edited or accepted since. Whatever runs one is confined.

use std::collections::BTreeMap;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::command::scripts_run_by;
use crate::error::Result;
use crate::project::Project;
use crate::{files, invalid, text};

/// No program is told what to do by these. Anything else with an ending may be code, or name some.
const DATA: [&str; 30] = [
    "csv", "tsv", "tab", "dat", "dta", "sav", "xls", "xlsx", "parquet", "feather", "jsonl", "json", "txt", "log",
    "smcl", "out", "md", "tex", "bib", "html", "docx", "pdf", "png", "jpg", "svg", "eps", "gph", "npy", "db", "sqlite",
];
const PROGRAMS: [&str; 6] = ["makefile", "gnumakefile", "justfile", "snakefile", "package.json", "composer.json"];

/// One version of one file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ModelScript {
    /// From the project's root.
    pub path: String,
    pub sha256: String,
    /// The id of the task whose model wrote it.
    pub task: String,
    /// False for a file that is code only if it is handed to an interpreter, such as `steps.txt`.
    pub is_code: bool,
    #[serde(default)]
    pub is_accepted: bool,
}

#[derive(Default)]
pub struct ModelScripts(BTreeMap<(String, String), ModelScript>);

fn list_path(project: &Project) -> PathBuf {
    project.runs().join("model-scripts.jsonl")
}

/// Whether a program that reads the file may do what it says.
pub fn is_code(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let starts_as_script = || {
        let mut start = [0; 2];
        std::fs::File::open(file).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == *b"#!"
    };
    let Some(about) = file.metadata().ok().filter(|about| about.is_file()) else { return false };
    let has_ending_of_code = name.rsplit_once('.').is_some_and(|(_, ending)| !DATA.contains(&ending));
    has_ending_of_code || PROGRAMS.contains(&name.as_str()) || about.mode() & 0o111 != 0 || starts_as_script()
}

pub fn how_to_accept(path: &str) -> String {
    format!("once you have read it, `orchestrator task accept {}` gives it your rights", text::shell_word(path))
}

impl ModelScripts {
    pub fn read(project: &Project) -> Result<Self> {
        let lines = files::lines_from::<ModelScript>(&list_path(project), 0)?;
        let mut all: BTreeMap<_, _> = lines.map(|(it, _)| ((it.path.clone(), it.sha256.clone()), it)).collect();
        all.retain(|_, script| !script.is_accepted);
        Ok(Self(all))
    }

    /// Durably, since the file itself may be about to land.
    pub fn record(project: &Project, scripts: &[ModelScript]) -> Result<()> {
        if scripts.is_empty() {
            return Ok(());
        }
        let path = list_path(project);
        let file = files::patiently(|| files::open_to_append(&path))?;
        for script in scripts {
            files::patiently(|| files::append(&file, &path, script))?;
        }
        files::sync(&path)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn versions<'a>(&'a self, path: &'a str) -> impl Iterator<Item = &'a ModelScript> {
        let from = self.0.range((path.to_owned(), String::new())..);
        from.map(|(_, script)| script).take_while(move |script| script.path == path)
    }

    /// The entry for `path`, if the file at `located` is a version of it that a model wrote.
    pub fn find<'a>(&'a self, path: &'a str, located: &Path) -> Option<&'a ModelScript> {
        self.versions(path).next()?;
        let sha256 = files::sha256(located).ok().filter(|_| located.is_file())?;
        self.versions(path).find(|script| script.sha256 == sha256)
    }

    /// Refuses a command that has the user's rights and cannot be confined, if it plainly runs one of them.
    pub fn refuse_in(project: &Project, folder: &Path, command: &str) -> Result<()> {
        let scripts = Self::read(project)?;
        for located in scripts_run_by(command).iter().filter_map(|name| folder.join(name).canonicalize().ok()) {
            if let Some(ModelScript { path, .. }) = scripts.find(&project.relative(&located), &located) {
                return Err(invalid!("an agent wrote {path}, so it is not run; {}", how_to_accept(path)));
            }
        }
        Ok(())
    }

    /// Those that are in the project now.
    pub fn present(&self, project: &Project) -> Vec<&ModelScript> {
        let is_there =
            |script: &&ModelScript| files::sha256(&project.path(&script.path)).is_ok_and(|now| now == script.sha256);
        self.0.values().filter(is_there).collect()
    }
}
