//! The project's rules for agents: the files that Claude Code would read, `AGENTS.md`, and what
//! they import with `@`.

use std::path::{Path, PathBuf};

use system::{Project, Result, files};

const FILES: [&str; 3] = [Project::RULES[0], ".claude/CLAUDE.md", Project::RULES[1]];
const FOLDER: &str = ".claude/rules";
/// An agent could create this file, and so write rules for the next. It counts only where a
/// protected one imports it.
const PERSONAL: &str = "CLAUDE.local.md";
/// Every request carries the rules, so a data file that is named with an `@` must stay out.
const MAX_IMPORT_BYTES: u64 = 128 << 10;
const MAX_PATH_BYTES: usize = 300;

#[derive(Debug, Default)]
pub struct Rules {
    /// Each file once, before those that it imports.
    texts: Vec<String>,
    /// The real paths of the files that were read.
    pub paths: Vec<PathBuf>,
    /// What was left out, and why.
    pub warnings: Vec<String>,
}

impl Rules {
    pub fn text(&self) -> String {
        self.texts.join("\n\n")
    }

    pub fn read(project: &Project) -> Result<Self> {
        let mut rules = Self::default();
        let folder = project.path(FOLDER);
        let mut more = if folder.is_dir() {
            files::walk(&folder)?
        } else {
            Vec::new()
        };
        more.retain(|path| path.extension().is_some_and(|extension| extension == "md"));
        for path in FILES
            .map(|name| project.path(name))
            .into_iter()
            .filter(|path| path.exists())
            .chain(more)
        {
            rules.add(project, &path, None)?;
        }
        if project
            .path(PERSONAL)
            .canonicalize()
            .is_ok_and(|path| !rules.paths.contains(&path))
        {
            rules.warnings.push(format!(
                "{PERSONAL} is not read; to use it, add the line @{PERSONAL} to CLAUDE.md"
            ));
        }
        Ok(rules)
    }

    /// `import` is how another file spelt this one's name.
    fn add(&mut self, project: &Project, path: &Path, import: Option<&str>) -> Result<()> {
        let Some(text) = files::read_text(path)?.filter(|text| !text.trim().is_empty()) else {
            return Ok(());
        };
        let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        if self.paths.contains(&real) {
            return Ok(());
        }
        self.paths.push(real);
        let shown = import
            .map(|name| format!("Contents of @{name}:\n"))
            .unwrap_or_default()
            + text.trim();
        if !self.texts.contains(&shown) {
            self.texts.push(shown);
        }
        for mention in mentions(&text) {
            if let Err(why) = self.import(project, path.parent().unwrap_or(path), &mention) {
                self.warnings.push(format!(
                    "{}: @{mention} is left out of the rules: {why}",
                    project.relative(path)
                ));
            }
        }
        Ok(())
    }

    fn import(&mut self, project: &Project, folder: &Path, mention: &str) -> Result<(), String> {
        let place = |name: &str| {
            let path = files::expand_home(name);
            if folder.join(&path).exists() {
                folder.join(path)
            } else {
                project.path(path)
            }
        };
        let Some(name) = readings(mention).find(|name| place(name).is_file()) else {
            // Otherwise it is somebody's handle, or a package.
            let is_path = |name: &str| {
                name.starts_with(['.', '~', '/']) || name.ends_with(".md") || name.ends_with(".txt")
            };
            let is_folder = mention.contains('/') && place(mention).is_dir();
            return if is_folder || readings(mention).any(is_path) {
                Err("there is no such file".into())
            } else {
                Ok(())
            };
        };
        if place(name)
            .metadata()
            .is_ok_and(|about| about.len() > MAX_IMPORT_BYTES)
        {
            return Err(format!("it is longer than {MAX_IMPORT_BYTES} bytes"));
        }
        self.add(project, &place(name), Some(name))
            .map_err(|error| error.to_string())
    }
}

/// What follows each `@` that is neither in code nor in a mail address, up to the next space.
fn mentions(text: &str) -> Vec<String> {
    let mut found = Vec::new();
    let mut is_fenced = false;
    for line in text.lines() {
        is_fenced ^= ["```", "~~~"]
            .iter()
            .any(|fence| line.trim_start().starts_with(fence));
        for prose in line.split('`').step_by(2).filter(|_| !is_fenced) {
            let starts = prose.match_indices('@').map(|(at, _)| at);
            for at in
                starts.filter(|at| !prose[..*at].ends_with(|c: char| c.is_ascii_alphanumeric()))
            {
                let rest = prose[at + 1..prose.floor_char_boundary(at + MAX_PATH_BYTES)]
                    .replace("\\ ", "\0");
                found.extend(
                    rest.split(char::is_whitespace)
                        .next()
                        .map(|word| word.replace('\0', " ")),
                );
            }
        }
    }
    found
}

/// The names that a mention may stand for, longest first: a sentence's punctuation may follow, or
/// Chinese with no space.
fn readings(mention: &str) -> impl Iterator<Item = &str> {
    let ends = mention
        .rmatch_indices(|c: char| !c.is_ascii() || ".,;:!?)]*\"'>#".contains(c))
        .map(|(at, _)| at);
    [mention.len()]
        .into_iter()
        .chain(ends)
        .filter(|end| *end > 0)
        .map(|end| &mention[..end])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rules_of(written: &[(&str, &str)]) -> Rules {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in written {
            files::write(&folder.path().join(name), text.as_bytes()).unwrap();
        }
        Rules::read(&Project::find(Some(folder.path())).unwrap()).unwrap()
    }

    #[test]
    fn every_file_is_given_once_even_in_a_circle() {
        let rules = rules_of(&[
            ("CLAUDE.md", "见@docs/方法.md的说明。 See @AGENTS.md."),
            ("docs/方法.md", "A @my\\ notes.md"),
            ("docs/my notes.md", "B @../CLAUDE.md"),
            ("AGENTS.md", "C"),
            (".claude/CLAUDE.md", "D"),
            (".claude/rules/r/style.md", "E"),
        ]);
        let last_lines: Vec<_> = rules
            .texts
            .iter()
            .map(|text| text.lines().last().unwrap())
            .collect();
        assert_eq!(
            last_lines[1..],
            ["A @my\\ notes.md", "B @../CLAUDE.md", "C", "D", "E"]
        );
        assert_eq!(rules.warnings, [""; 0]);
    }

    #[test]
    fn code_handles_and_addresses_import_nothing() {
        let rules = rules_of(&[
            (
                "CLAUDE.md",
                "`@a.md` me@a.md @alice @types/node @\n```\n@a.md\n```",
            ),
            ("a.md", "A"),
        ]);
        assert_eq!(
            (rules.texts.len(), rules.warnings.len()),
            (1, 0),
            "{rules:?}"
        );
    }

    #[test]
    fn what_is_left_out_is_named() {
        let big = "1,".repeat(100_000);
        let rules = rules_of(&[
            ("CLAUDE.md", "@gone.md @big.csv"),
            ("big.csv", &big),
            (PERSONAL, "Mine."),
        ]);
        assert_eq!(rules.texts.len(), 1);
        assert_eq!(
            rules.warnings,
            [
                "CLAUDE.md: @gone.md is left out of the rules: there is no such file",
                "CLAUDE.md: @big.csv is left out of the rules: it is longer than 131072 bytes",
                "CLAUDE.local.md is not read; to use it, add the line @CLAUDE.local.md to \
                 CLAUDE.md",
            ]
        );
    }
}
