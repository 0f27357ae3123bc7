//! What can be told from a bash command without running it: which files it names.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::template::{Part, command_at, outline};

/// A command may hold a whole document, and each name costs a look at the disk.
const MOST_NAMES: usize = 1000;
/// These write no file but through a redirection.
const HARMLESS: [&str; 18] = [
    "", "echo", "printf", "export", "set", "unset", "true", ":", "sleep", "exit", "test", "[",
    "[[", "trap", "local", "date", "mkdir", "touch",
];
/// These only read the files that they are given.
const READERS: [&str; 10] = [
    "cat", "wc", "head", "tail", "grep", "cut", "awk", "diff", "cmp", "jq",
];
/// The starts of the names of programs that run the first file that they are given.
const INTERPRETERS: [&str; 13] = [
    "source", "bash", "sh", "zsh", "python", "Rscript", "R", "stata", "xstata", "julia", "node",
    "perl", "ruby",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Use {
    /// Read, before anything in the command could have written it.
    Read,
    Run,
    /// The command may read it or write it.
    Unknown,
    Written,
}

fn is_interpreter(program: &str) -> bool {
    let name = program.rsplit('/').next().unwrap_or_default();
    let is_variant =
        |rest: &str| rest.chars().all(|c| c.is_ascii_digit() || c == '.') || rest.starts_with('-');
    INTERPRETERS
        .iter()
        .any(|start| name.strip_prefix(start).is_some_and(is_variant))
}

/// The paths that a word could stand for: itself, a module or a do-file of that name, and any in
/// code or an option.
fn spellings<'a>(previous: &str, word: &'a str) -> impl Iterator<Item = String> + use<'a> {
    let implied = match previous {
        "-m" => Some(format!("{}.py", word.replace('.', "/"))),
        "do" if !word.contains('.') => Some(format!("{word}.do")),
        _ => None,
    };
    let inside = word
        .split(|c: char| c.is_whitespace() || "=,;()'\"<>|&".contains(c))
        .filter(move |part| part.len() < word.len());
    [word]
        .into_iter()
        .chain(inside)
        .map(str::to_owned)
        .chain(implied)
}

/// The paths that the command may mean, from the folder that it starts in. Most of its words are no
/// file at all.
pub(crate) fn named_paths(command: &str) -> BTreeMap<PathBuf, Use> {
    let mut named = BTreeMap::new();
    // A `cd` may hold for only part of the command, so a name is tried from the start too.
    let mut folder = PathBuf::new();
    let mut has_run = false;
    let mut add = |folder: &Path, name: &str, how: Use| {
        if (1..=1024).contains(&name.len()) && named.len() < MOST_NAMES {
            for path in [folder.join(name), name.into()] {
                named
                    .entry(path)
                    .and_modify(|known| *known = how.max(*known))
                    .or_insert(how);
            }
        }
    };
    for part in outline(command) {
        let reading = if has_run { Use::Unknown } else { Use::Read };
        let words = match part {
            Part::Command(words) => words,
            Part::RedirectedFrom(name) => {
                add(&folder, &name, reading);
                continue;
            }
            Part::RedirectedTo(name) => {
                add(&folder, &name, Use::Written);
                continue;
            }
        };
        let start = command_at(&words);
        let program = words.get(start).map_or("", String::as_str);
        if let Some(to) = words.get(start + 1)
            && matches!(program, "cd" | "pushd")
        {
            folder.push(to);
            continue;
        }
        let is_operand = |word: &String| {
            !word.starts_with('-') && !["do", "CMD", "BATCH"].contains(&word.as_str())
        };
        let script = words
            .iter()
            .skip(start + 1)
            .position(is_operand)
            .filter(|_| is_interpreter(program));
        for (at, word) in words.iter().enumerate() {
            let how = match program {
                _ if at == start || script.is_some_and(|nth| at == start + 1 + nth) => Use::Run,
                "tee" | "touch" | "rm" => Use::Written,
                // What these print is a name, not a file's content.
                "echo" | "printf" => continue,
                _ if READERS.contains(&program) || (program == "cp" && at + 1 < words.len()) => {
                    reading
                }
                _ => Use::Unknown,
            };
            let previous = at
                .checked_sub(1)
                .map_or("", |before| words[before].as_str());
            for name in spellings(previous, word) {
                add(&folder, &name, how);
            }
        }
        has_run |= !HARMLESS.contains(&program) && !READERS.contains(&program);
    }
    named
}

/// The files that the command plainly runs, or hands to an interpreter, from the folder that it
/// starts in.
pub fn scripts_run_by(command: &str) -> Vec<PathBuf> {
    named_paths(command)
        .into_iter()
        .filter(|(_, how)| *how == Use::Run)
        .map(|(path, _)| path)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_found_however_it_is_named() {
        for (command, path, how) in [
            ("bash code/fit.sh", "code/fit.sh", Some(Use::Run)),
            (
                "cd code && OMP=1 timeout 5 python3.11 -u 'my fit.py' x",
                "code/my fit.py",
                Some(Use::Run),
            ),
            ("stata-mp -b do 表1", "表1.do", Some(Use::Run)),
            ("python3 -m pkg.fit", "pkg/fit.py", Some(Use::Run)),
            ("Rscript -e 'source(\"fit.R\")'", "fit.R", Some(Use::Run)),
            ("./fit --data=panel.csv", "panel.csv", Some(Use::Unknown)),
            ("echo \"$(wc -l < rows)\"", "rows", Some(Use::Read)),
            ("stata -b do a.do; cat a.log", "a.log", Some(Use::Unknown)),
            (
                "sed -i s/a/b/ fit.py; python3 fit.py",
                "fit.py",
                Some(Use::Unknown),
            ),
            ("fit | tee log; cat log", "log", Some(Use::Written)),
            ("fit >> ran", "ran", Some(Use::Written)),
            ("echo notes.txt # fit.py", "notes.txt", None),
        ] {
            assert_eq!(
                named_paths(command).get(Path::new(path)).copied(),
                how,
                "{command}"
            );
        }
    }
}
