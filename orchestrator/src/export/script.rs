//! `run.sh`: the functions in `start.sh`, then each task's actions. All text is quoted, so none of it becomes code.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use system::text;
use task_core::Task;

use super::job::{Action, Job, Rights};
use super::outputs::Compared;

const START: &str = include_str!("start.sh");

pub struct Script {
    /// The project's own path, which the package must not depend on.
    root: String,
    lines: Vec<String>,
}

impl Script {
    pub fn new(root: &Path, folders: &BTreeSet<PathBuf>) -> Self {
        let mut script = Self {
            root: root.to_string_lossy().into_owned(),
            lines: vec![START.trim_end().to_owned()],
        };
        for folder in folders {
            script.call("mkdir -p --", &[&folder.to_string_lossy()]);
        }
        script
    }

    /// No task starts until the replicator has put this file in place.
    pub fn require(&mut self, path: &Path) {
        self.call("withheld", &[&path.to_string_lossy()]);
    }

    /// Confined steps may not write this path of the project.
    pub fn protect(&mut self, path: &str) {
        self.call("protect", &[path]);
    }

    fn portable(&self, text: &str) -> String {
        let mut portable = String::new();
        let mut parts = text.split(&self.root).peekable();
        while let Some(part) = parts.next() {
            portable += part;
            // `/data/paper` is also the start of `/data/paper2`.
            let is_whole =
                |next: &&str| !next.starts_with(|c: char| c.is_alphanumeric() || "_-".contains(c));
            portable += parts.peek().map_or("", |next| {
                if is_whole(next) && self.root != "/" {
                    "@PROJECT@"
                } else {
                    &self.root
                }
            });
        }
        portable.replace('\0', "")
    }

    fn words(&self, function: &str, arguments: &[&str]) -> String {
        let quoted = |word: &&str| match self.portable(word) {
            word if !word.is_empty()
                && word
                    .chars()
                    .all(|c| c.is_alphanumeric() || "_-./".contains(c)) =>
            {
                word
            }
            word => format!("'{}'", word.replace('\'', r"'\''")),
        };
        text::join(
            [function.to_owned()]
                .into_iter()
                .chain(arguments.iter().map(quoted)),
            " ",
        )
    }

    fn call(&mut self, function: &str, arguments: &[&str]) {
        self.lines.push(self.words(function, arguments));
    }

    /// The function reads `content`, and a line end after it, from its stdin.
    fn feed(&mut self, function: &str, arguments: &[&str], content: &str) {
        let content = self.portable(content);
        let mut end = "END".to_owned();
        while content.lines().any(|line| line == end) {
            end.push('_');
        }
        self.lines.push(format!(
            "{} <<'{end}'\n{content}\n{end}",
            self.words(function, arguments)
        ));
    }

    fn comment(&mut self, words: &str) {
        self.lines
            .push(format!("# {}", text::line(&self.portable(words))));
    }

    pub fn add_decision(&mut self, task: &Task) {
        self.lines.push(String::new());
        self.comment(&format!("{}: {}", task.id, task.label()));
        self.comment(&format!(
            "The answer: {}",
            task.progress.summary.as_deref().unwrap_or_default()
        ));
    }

    pub fn add(&mut self, job: &Job, is_strict: bool, compared: &[Compared]) {
        self.lines.push(String::new());
        let label = job.task.label();
        let title = Some(label.as_str())
            .filter(|label| *label != job.task.id.as_str())
            .unwrap_or_default();
        self.call("task", &[job.task.id.as_str(), title]);
        if job.by_agent {
            self.comment("An AI agent chose these steps.");
        }
        let answers = job.answers();
        if !answers.is_empty() {
            self.call("answer", &[&answers]);
        }
        let options: &[&str] = if is_strict {
            &["-e", "-o", "pipefail"]
        } else {
            &[]
        };
        for action in &job.actions {
            let with_rights = |function: &str| match action.rights() {
                Rights::Users => function.to_owned(),
                Rights::Confined => format!("confined {function}"),
                Rights::Refused => format!("only_confined {function}"),
            };
            match action {
                Action::Command {
                    script, is_check, ..
                } => self.feed(
                    &with_rights(if *is_check { "check" } else { "run" }),
                    options,
                    script,
                ),
                Action::Tried {
                    script,
                    succeeded: true,
                    is_idle: false,
                    ..
                } => self.feed(&with_rights("run"), &[], script),
                Action::Tried {
                    script, seconds, ..
                } => self.feed(
                    &with_rights("may_fail"),
                    &[&seconds.unwrap_or(0).to_string()],
                    script,
                ),
                Action::Show(path) => self.call("show", &[path]),
                Action::Write { path, content } => self.feed("write", &[path], content),
                Action::Edit { path, old, new } => self.call("edit", &[path, old, new]),
                Action::Other(tool) => self.call("cannot", &[tool]),
            }
        }
        for output in job.outputs() {
            self.call("wrote", &[output]);
        }
        for Compared { name, hash } in compared {
            let name = name.to_string_lossy();
            match hash {
                Some(hash) => self.call("same_hash", &[&name, hash]),
                None => self.call("same", &[&name]),
            }
        }
        self.call(
            "compare",
            &Vec::from_iter(job.logs.iter().map(String::as_str)),
        );
    }

    pub fn finish(self) -> String {
        self.lines.join("\n") + "\n\nconclude\n"
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_end_its_quotes_or_lead_back_to_the_original() {
        let mut script = Script {
            root: "/data/paper".to_owned(),
            lines: Vec::new(),
        };
        script.feed(
            "write",
            &["it's $(a)"],
            "END\ncd /data/paper/a /data/paper2",
        );
        assert_eq!(
            script.lines,
            ["write 'it'\\''s $(a)' <<'END_'\nEND\ncd @PROJECT@/a /data/paper2\nEND_"]
        );
    }
}
