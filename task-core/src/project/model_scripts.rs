//! The scripts that a model wrote, and that no person has edited or accepted since. Whatever runs
//! one is confined.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use jiff::Timestamp;
use regex::Regex;
use serde::{Deserialize, Serialize};
use system::path::file_name;
use system::{Project, Result, files, invalid, text};

use crate::template::command::scripts_run_by;

/// No program is told what to do by these. Anything else with an ending may be code, or name some.
const DATA: [&str; 30] = [
    "csv", "tsv", "tab", "dat", "dta", "sav", "xls", "xlsx", "parquet", "feather", "jsonl", "json",
    "txt", "log", "smcl", "out", "md", "tex", "bib", "html", "docx", "pdf", "png", "jpg", "svg",
    "eps", "gph", "npy", "db", "sqlite",
];
const PROGRAMS: [&str; 6] = [
    "makefile",
    "gnumakefile",
    "justfile",
    "snakefile",
    "package.json",
    "composer.json",
];

/// One version of one file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ModelScript {
    /// From the project's root.
    pub path: String,
    pub sha256: String,
    pub bytes: u64,
    /// By the clock of its disk.
    pub written_at: Timestamp,
    /// The folder of the attempt, or of the conversation's call, that wrote it. A task's id would
    /// not do, since each fan-out has ids of its own.
    #[serde(default)]
    pub attempt: String,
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
    let name = file_name(file).to_lowercase();
    let Some(about) = file.metadata().ok().filter(|about| about.is_file()) else {
        return false;
    };
    let has_ending_of_code = name
        .rsplit_once('.')
        .is_some_and(|(_, ending)| !DATA.contains(&ending));
    has_ending_of_code
        || PROGRAMS.contains(&name.as_str())
        || about.mode() & 0o111 != 0
        || files::has_signature(file, b"#!")
}

/// Whether a shell script gives an interpreter text that it has read, as `cat jobs.txt | bash`
/// does.
pub fn runs_text(script: &str) -> bool {
    const INTERPRETER: &str =
        r"\b((ba|z|da)?sh|python[\d.]*|R|Rscript|stata[\w-]*|perl|node|ruby|julia)";
    static SIGNS: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let signs = [
            format!(r"\|\s*(sudo\s+)?\S*{INTERPRETER}(\s+-[\w-]*)*\s*($|[;&|>)])"),
            format!(r"{INTERPRETER}(\s+-[\w-]*)*\s*<[^<]"),
            format!(r#"{INTERPRETER}\s+-[ce]\s+["']?(\$|\{{\}})"#),
            format!(r"\bxargs\b.*{INTERPRETER}\s+-[ce]\b"),
            r#"\beval\s+"?\$([\w{]|\((cat|<|head|tail|sed))|\bparallel\b|(source|\.)\s+(/dev/stdin|<\()"#.to_owned(),
        ];
        regex::RegexBuilder::new(&signs.join("|"))
            .multi_line(true)
            .build()
            .ok()
    });
    SIGNS.as_ref().is_some_and(|signs| signs.is_match(script))
}

pub fn how_to_accept(path: &str) -> String {
    format!(
        "once you have read it, `orchestrator task accept {}` gives it your rights",
        text::shell_word(path)
    )
}

impl ModelScript {
    /// Whether its attempt's folder is this one, or lies in it.
    pub fn is_from(&self, project: &Project, folder: &Path) -> bool {
        project.path(&self.attempt).starts_with(folder)
    }
}

impl ModelScripts {
    pub fn read(project: &Project) -> Result<Self> {
        let lines = files::lines::<ModelScript>(&list_path(project))?;
        Ok(Self(
            lines
                .map(|it| ((it.path.clone(), it.sha256.clone()), it))
                .collect(),
        ))
    }

    /// Durably, since the file itself may be about to land.
    pub fn record(project: &Project, scripts: &[ModelScript]) -> Result<()> {
        if scripts.is_empty() {
            return Ok(());
        }
        let path = list_path(project);
        let file = files::retry_if_disk_full(|| files::open_to_append(&path))?;
        for script in scripts {
            files::retry_if_disk_full(|| files::append(&file, &path, script))?;
        }
        files::sync(&path)
    }

    pub fn is_empty(&self) -> bool {
        self.0.values().all(|script| script.is_accepted)
    }

    /// The entry for `path`, if the file at `located` is as a model wrote it, there or under an
    /// earlier name.
    pub fn find(&self, path: &str, located: &Path) -> Option<ModelScript> {
        let about = located
            .metadata()
            .ok()
            .filter(|about| about.is_file() && about.len() > 0)?;
        // An older file with the same content is the one that the model copied.
        let changed_at = Timestamp::new(about.ctime(), about.ctime_nsec() as i32).ok()?;
        let is_copy =
            |script: &ModelScript| script.bytes == about.len() && script.written_at <= changed_at;
        let mut candidates = self
            .0
            .values()
            .filter(|script| script.path == path || is_copy(script))
            .peekable();
        candidates.peek()?;
        let sha256 = files::sha256(located).ok()?;
        let script = self.0.get(&(path.to_owned(), sha256.clone()));
        let script = script.or_else(|| candidates.find(|script| script.sha256 == sha256))?;
        (!script.is_accepted).then(|| ModelScript {
            path: path.to_owned(),
            ..script.clone()
        })
    }

    /// Refuses a command that has the user's rights and cannot be confined, if it plainly runs one
    /// of them.
    pub fn refuse_in(project: &Project, folder: &Path, command: &str) -> Result<()> {
        let scripts = Self::read(project)?;
        for located in scripts_run_by(command)
            .iter()
            .filter_map(|name| folder.join(name).canonicalize().ok())
        {
            if let Some(ModelScript { path, .. }) =
                scripts.find(&project.relative(&located), &located)
            {
                return Err(invalid!(
                    "an agent wrote {path}, so it is not run; {}",
                    how_to_accept(&path)
                ));
            }
        }
        Ok(())
    }

    /// Every version of this file that no person has accepted.
    pub fn versions<'a>(&'a self, path: &'a str) -> impl Iterator<Item = &'a ModelScript> {
        self.0
            .values()
            .filter(move |script| script.path == path && !script.is_accepted)
    }

    /// Those that are in the project now.
    pub fn present(&self, project: &Project) -> Vec<&ModelScript> {
        let is_there = |script: &&ModelScript| {
            files::sha256(&project.path(&script.path)).is_ok_and(|now| now == script.sha256)
        };
        self.0
            .values()
            .filter(|script| !script.is_accepted)
            .filter(is_there)
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_that_reaches_an_interpreter_is_told_from_data_that_reaches_a_script() {
        for script in [
            "bash < setup",
            "cat jobs.txt | bash -e; ls",
            "xargs -I{} sh -c {} < jobs.txt",
            "while read l; do eval \"$l\"; done < jobs.txt",
            "bash -c \"$(cat jobs.txt)\"",
            "R --no-save < steps",
        ] {
            assert!(runs_text(script), "{script}");
        }
        for script in [
            "cat a.csv | python3 fit.py",
            "python3 fit.py < a.csv",
            "eval \"$(conda shell.bash hook)\"",
        ] {
            assert!(!runs_text(script), "{script}");
        }
    }
}
