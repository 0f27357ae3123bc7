//! The programs that a package's commands call, with the versions that this machine has.

use std::collections::BTreeSet;
use std::process::{Command, Stdio};

use system::text;

use super::job::Job;
use super::mentions::words;

/// These only print their version when asked for it.
const ASKED: [&str; 7] = ["Rscript", "R", "python", "python3", "julia", "node", "bash"];
const OTHERS: [&str; 6] = ["stata", "matlab", "sas", "quarto", "pdflatex", "latexmk"];

fn version(program: &str) -> Option<String> {
    let said = Command::new(program)
        .arg("--version")
        .stdin(Stdio::null())
        .output()
        .ok()?;
    let said = [said.stdout, said.stderr].concat();
    text::lossy(&said).lines().next().map(text::line)
}

/// Each program, with its version if that is known.
pub fn used(jobs: &[Job]) -> Vec<(String, Option<String>)> {
    let commands = jobs.iter().filter_map(|job| job.spec.run.as_deref());
    let names = commands.flat_map(|command| {
        Vec::from_iter(words(command).into_iter().map(|word| word.to_string()))
    });
    let is_known = |name: &String| {
        let own = name.rsplit('/').next().unwrap_or(name).to_lowercase();
        ASKED.contains(&name.as_str())
            || (!own.contains('.') && OTHERS.iter().any(|other| own.starts_with(other)))
    };
    let names = BTreeSet::from_iter(names.filter(is_known).chain(["bash".to_owned()]));
    let with_version = |name: String| {
        let version = ASKED
            .contains(&name.as_str())
            .then(|| version(&name))
            .flatten();
        (name, version)
    };
    names.into_iter().map(with_version).collect()
}
