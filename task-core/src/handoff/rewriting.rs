//! Some libraries open a file for reading only to see what they replace. A trace cannot tell that
//! from a use of the file, but the script's text often can.

use results::Basis;
use system::{Project, files};

use crate::task::Task;

/// The endings of scripts' names.
pub const SCRIPTS: [&str; 13] = [
    "py", "r", "do", "ado", "sh", "jl", "m", "sas", "rmd", "qmd", "js", "pl", "sql",
];
/// How a script's line says that it writes the file which it names.
const WRITING: [&str; 6] = ["write", "save", "export", "to_", "output", ">"];

impl Task {
    /// Whether its command and scripts name the file, and each time only to write it.
    pub fn only_writes(&self, project: &Project, name: &str) -> bool {
        let own = name.rsplit('/').next().unwrap_or(name);
        let read = self.basis().into_iter().flat_map(Basis::named_files);
        let scripts = read.filter(|name| SCRIPTS.contains(&results::ending_of(name).as_str()));
        let texts = scripts.filter_map(|name| files::read_text(&project.path(name)).ok()?);
        let texts = Vec::from_iter(texts.chain(self.spec.run.clone()));
        let lines = texts.iter().flat_map(|text| text.lines());
        let mut lines = lines.filter(|line| line.contains(own)).peekable();
        lines.peek().is_some()
            && lines.all(|line| {
                line.matches(own).count() == 1 && WRITING.iter().any(|word| line.contains(word))
            })
    }
}
