//! Whether a result is stale, and why. These are pure functions, which are told how things stand
//! now.

use std::fmt;

use system::TaskId;

use super::Basis;
use super::looks::Look;
use super::survey::Fingerprint;

/// How a file came to be part of a basis.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum How {
    Input,
    Named,
    Read,
    Upstream,
    Output,
}

#[derive(Debug, PartialEq)]
pub enum Cause {
    Text,
    Changed(How, String),
    Gone(How, String),
    ChangedWhileRead(String),
    Appeared(String),
    OtherLink(String),
    OtherNames(String),
    OtherResult(TaskId),
    RanAgain(TaskId),
    /// That task has since written anew a file which this one had added to.
    Overwritten(TaskId, String),
    /// It read a file that these two tasks both make, in no fixed order.
    Contested(String, TaskId, TaskId),
    RestsOnStale(TaskId),
    RestsOnUndone(TaskId),
}

/// A task that a result waited for, as it is now.
pub enum Dependency {
    NotDone,
    Done {
        result: String,
        /// The digests that stand for its effects, if it has neither result nor declared outputs.
        effects: Vec<String>,
        is_stale: bool,
    },
}

impl Cause {
    /// For a look that would now find something else.
    pub fn of_look(name: &str, then: &Look) -> Self {
        let name = name.to_owned();
        match then {
            Look::Absent => Self::Appeared(name),
            Look::Present => Self::Gone(How::Read, name),
            Look::Link(_) => Self::OtherLink(name),
            Look::Listing(_) => Self::OtherNames(name),
        }
    }

    /// `is_same` is `None` for a file that is gone or cannot be read.
    pub fn of_file(how: How, name: &str, is_same: Option<bool>) -> Option<Self> {
        match is_same {
            Some(true) => None,
            Some(false) => Some(Self::Changed(how, name.to_owned())),
            None => Some(Self::Gone(how, name.to_owned())),
        }
    }
}

impl Basis {
    /// Each file that it rested on, with what that held if it was there.
    fn files(&self) -> impl Iterator<Item = (How, &String, Option<&Fingerprint>)> {
        let groups = [
            (How::Input, &self.inputs),
            (How::Named, &self.named),
            (How::Read, &self.read),
        ];
        let present = groups.into_iter().flat_map(|(how, files)| {
            files
                .iter()
                .map(move |(name, then)| (how, name, Some(then)))
        });
        present.chain(
            self.upstream
                .iter()
                .map(|(name, then)| (How::Upstream, name, then.as_ref())),
        )
    }

    /// What has changed in the task and its files. `is_same` holds one file against what it was.
    pub fn causes(
        &self,
        text: &str,
        wording: &str,
        mut is_same: impl FnMut(How, &str, Option<&Fingerprint>) -> Option<bool>,
    ) -> Vec<Cause> {
        let mut causes = Vec::from_iter(
            self.kept_in
                .clone()
                .map(|name| Cause::Gone(How::Read, name)),
        );
        if self.text != text || self.wording != wording {
            causes.push(Cause::Text);
        }
        for (how, name, then) in self.files() {
            if how == How::Named && then.is_some_and(|then| then.sha256.is_empty()) {
                causes.push(Cause::ChangedWhileRead(name.clone()));
            } else {
                causes.extend(Cause::of_file(how, name, is_same(how, name, then)));
            }
        }
        causes
    }

    /// How a task that it waited for differs now.
    pub fn cause_in(&self, id: &TaskId, now: &Dependency) -> Option<Cause> {
        let then = self.dependencies.get(id)?;
        let cause = match now {
            Dependency::NotDone => Cause::RestsOnUndone,
            Dependency::Done { result, .. } if result != then => Cause::OtherResult,
            Dependency::Done { effects, .. }
                if self
                    .beneath
                    .get(id)
                    .is_some_and(|then| !effects.contains(then)) =>
            {
                Cause::RanAgain
            }
            Dependency::Done { is_stale: true, .. } => Cause::RestsOnStale,
            Dependency::Done { .. } => return None,
        };
        Some(cause(id.clone()))
    }
}

impl fmt::Display for How {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Input => "the input",
            Self::Named | Self::Read => "the file",
            Self::Upstream => "the earlier task's output",
            Self::Output => "the output",
        })
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text => f.write_str("its text changed"),
            Self::Changed(how, name) => write!(f, "{how} {name} changed"),
            Self::Gone(how, name) => write!(f, "{how} {name} is gone or unreadable"),
            Self::ChangedWhileRead(name) => {
                write!(
                    f,
                    "the file {name} changed while it ran (if it writes that file, list it in \
                     outputs)"
                )
            }
            Self::Appeared(name) => write!(f, "it found no {name}, which is there now"),
            Self::OtherLink(name) => write!(f, "the link {name} leads elsewhere"),
            Self::OtherNames(name) if name == "." => {
                f.write_str("the project's folder, which it listed, has other files")
            }
            Self::OtherNames(name) => {
                write!(f, "the folder {name}, which it listed, has other files")
            }
            Self::OtherResult(id) => write!(f, "the result of {id} changed"),
            Self::RanAgain(id) => write!(f, "{id} has run again on something else"),
            Self::Overwritten(id, name) => write!(
                f,
                "{id} has since made {name} anew, without this task's changes"
            ),
            Self::Contested(name, first, second) => write!(
                f,
                "it reads {name}, which both {first} and {second} write; give each a file of its own, \
                 or order them with blocked_by"
            ),
            Self::RestsOnStale(id) => write!(f, "it rests on {id}, which is stale"),
            Self::RestsOnUndone(id) => write!(f, "it rests on {id}, which is no longer done"),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn basis() -> Basis {
        let file = |sha256| json!({"sha256": sha256, "stamp": "1"});
        let basis = json!({"text": "t", "wording": "w", "inputs": {"data": file("a")}, "read": {"fit.R": file("b")},
            "upstream": {"later": null}, "dependencies": {"clean": "r"}, "beneath": {"clean": "b"}});
        serde_json::from_value(basis).unwrap()
    }

    #[test]
    fn a_result_holds_while_its_text_and_each_of_its_files_do() {
        assert_eq!(basis().causes("t", "w", |_, _, _| Some(true)), []);
        assert_eq!(
            basis().causes("t", "other", |_, _, _| Some(true)),
            [Cause::Text]
        );
        let causes = basis().causes("t", "w", |_, name, then| {
            if name == "data" {
                None
            } else {
                Some(then.is_some())
            }
        });
        assert_eq!(
            causes,
            [
                Cause::Gone(How::Input, "data".into()),
                Cause::Changed(How::Upstream, "later".into())
            ]
        );
    }

    #[test]
    fn a_dependency_is_judged_by_its_result_before_its_basis_and_its_own_staleness() {
        let id: TaskId = "clean".parse().unwrap();
        let done = |result: &str, basis: &str, is_stale| Dependency::Done {
            result: result.into(),
            effects: vec![basis.into()],
            is_stale,
        };
        for (now, cause) in [
            (done("r", "b", false), None),
            (done("x", "x", true), Some(Cause::OtherResult(id.clone()))),
            (done("r", "x", true), Some(Cause::RanAgain(id.clone()))),
            (done("r", "b", true), Some(Cause::RestsOnStale(id.clone()))),
            (Dependency::NotDone, Some(Cause::RestsOnUndone(id.clone()))),
        ] {
            assert_eq!(basis().cause_in(&id, &now), cause);
        }
    }
}
