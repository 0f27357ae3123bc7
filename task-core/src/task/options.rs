//! The fields that came after the first release. They are stored among the user's own keys, and read through here.

use serde_json::Value;

use super::work_dir::WorkDir;
use super::{Spec, Task, placeholders};
use crate::error::Result;
use crate::glob::Glob;
use crate::key::{canonical, is_empty, list, string};
use crate::{invalid, text};

pub(crate) const OPTION_FIELDS: &[&str] = &[
    "strict_shell",
    "work_dir",
    "estimates_from",
    "main_term",
    "answer_choices",
    "result_schema",
    "solve_once",
    "private_view",
    "may_change",
];

/// With their placeholders filled in.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct TaskOptions {
    /// Whether its commands fail when any line or any part of a pipe does. Without it, the settings decide.
    pub strict_shell: Option<bool>,
    pub estimates_from: Option<EstimatesFrom>,
    /// The term that fills `beta`, `se` and `p`.
    pub main_term: Option<String>,
    /// A JSON Schema as text, or the path of a file that holds one.
    pub(crate) result_schema: Option<String>,
    /// The name of the group whose tasks may share one command.
    pub solve_once: Option<String>,
    /// The only answers that settle it; any, if there are none.
    pub answer_choices: Vec<String>,
    /// Whether it works in a private view. Without it, the settings decide.
    pub private_view: Option<bool>,
    /// Paths and globs, from the project's root. With any, no other file may change but its outputs.
    pub may_change: Vec<String>,
}

impl TaskOptions {
    pub(crate) fn schema_file(&self) -> Option<&String> {
        self.result_schema.as_ref().filter(|schema| !is_json(schema))
    }
}

/// A path may start with a placeholder, as no JSON does.
fn is_json(text: &str) -> bool {
    text.trim_start().starts_with(['{', '[']) && !text.trim_start().starts_with("{{")
}

/// Where the task's estimation is printed.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct EstimatesFrom {
    /// A file that the attempt writes, or `None` for what it prints.
    pub file: Option<String>,
    /// Which of several. Without it there must be only one.
    pub pick: Option<Pick>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Pick {
    /// From 1.
    Nth(usize),
    Last,
}

impl Pick {
    /// Reads `2` or `last`.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim().trim_start_matches('#');
        if text.eq_ignore_ascii_case("last") { Some(Self::Last) } else { text.parse().ok().map(Self::Nth) }
    }
}

fn estimates_from(text: &str) -> Result<EstimatesFrom> {
    let picked = text.rsplit_once(['#', '＃']).and_then(|(place, pick)| Some((place.trim(), Some(Pick::parse(pick)?))));
    let (place, pick) = picked.unwrap_or((text, None));
    if place.is_empty() || pick == Some(Pick::Nth(0)) {
        return Err(invalid!("is a file or `output`, and then perhaps #1, #2 or #last; not {text:?}"));
    }
    Ok(EstimatesFrom { file: (!place.eq_ignore_ascii_case("output")).then(|| placeholders::with_home(place)), pick })
}

fn boolean(value: &Value) -> Result<bool> {
    match text::of_value(value).trim().to_lowercase().as_str() {
        "true" | "yes" | "y" | "on" | "1" | "1.0" | "是" => Ok(true),
        "false" | "no" | "n" | "off" | "0" | "0.0" | "否" => Ok(false),
        _ => Err(invalid!("must be true or false, not {value}")),
    }
}

fn inside_project(pattern: &str) -> Result<String> {
    let key = Task::table_key(pattern);
    if key.starts_with('/') || key.split('/').next() == Some("..") {
        return Err(invalid!("takes paths inside the project, not {pattern}"));
    }
    key.split('/').try_for_each(|part| Glob::new(part).map(drop)).and(Ok(key))
}

impl TaskOptions {
    /// The outputs of `spec`, and the log that its estimates are read from.
    pub fn files_to_write<'a>(&'a self, spec: &'a Spec) -> impl Iterator<Item = &'a String> {
        let log = self.estimates_from.as_ref().and_then(|from| from.file.as_ref());
        spec.outputs.iter().chain(log.filter(|log| !spec.outputs.contains(log)))
    }
}

impl Task {
    /// The field that one of its keys names. A key that the task uses as a placeholder is the user's own.
    pub(super) fn option_named(&self, key: &str) -> Option<&'static str> {
        let key = canonical(key);
        // Beside `estimates_from`, a `main_term` that the command also uses is plainly meant as both.
        let is_both = || {
            key == "main_term"
                && self.spec.extra.keys().any(|other| canonical(other) == "estimates_from")
                && !self.mentions("estimates_from")
        };
        OPTION_FIELDS.iter().copied().find(|field| *field == key && (!self.mentions(field) || is_both()))
    }

    /// The user's own keys, with their values.
    pub fn own_keys(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.spec.extra.iter().filter(|(key, _)| self.option_named(key).is_none())
    }

    pub fn options(&self) -> Result<TaskOptions> {
        let mut options = TaskOptions::default();
        for (key, value) in self.spec.extra.iter().filter(|(_, value)| !is_empty(value)) {
            if let Some(field) = self.option_named(key) {
                self.set_option(&mut options, field, value).map_err(|error| invalid!("`{field}` {error}"))?;
            }
        }
        if let Some(file) = options.estimates_from.as_mut().and_then(|from| from.file.as_mut()) {
            *file = self.work_dir().place(file);
        }
        if options.private_view == Some(false) && !options.may_change.is_empty() {
            return Err(invalid!(
                "`may_change` needs a private view, which `private_view` turns off; drop one of them"
            ));
        }
        Ok(options)
    }

    fn set_option(&self, options: &mut TaskOptions, field: &str, value: &Value) -> Result<()> {
        let fill = |text: &str| placeholders::fill(text, self).map(|filled| filled.trim().to_owned());
        let filled = || {
            string(value.clone()).and_then(|text| fill(&text)).map(|text| Some(text).filter(|text| !text.is_empty()))
        };
        match field {
            "result_schema" => {
                let given = text::of_value(value);
                options.result_schema = if is_json(&given) { Some(given.into_owned()) } else { filled()? }
            }
            "solve_once" => options.solve_once = filled()?.filter(|_| !matches!(boolean(value), Ok(false))),
            "strict_shell" => options.strict_shell = Some(boolean(value)?),
            "estimates_from" => options.estimates_from = filled()?.as_deref().map(estimates_from).transpose()?,
            // Only checked here, since the other fields need it whether or not they can all be read.
            "work_dir" => drop(WorkDir::new(&filled()?.unwrap_or_default())?),
            "main_term" => options.main_term = filled()?,
            "private_view" => options.private_view = Some(boolean(value)?),
            "may_change" => {
                for pattern in list(value.clone())? {
                    options.may_change.push(inside_project(&self.work_dir().place(&fill(&pattern)?))?);
                }
            }
            _ => {
                options.answer_choices =
                    list(value.clone())?.iter().map(|choice| fill(choice)).collect::<Result<_>>()?
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn options(task: Value) -> Result<TaskOptions> {
        serde_json::from_value::<Task>(task).unwrap().options()
    }

    #[test]
    fn a_suffix_picks_an_estimation_and_any_other_hash_is_part_of_the_name() {
        for (text, file, pick) in [
            ("{{id}}.log", Some("a.log"), None),
            (" Output #Last", None, Some(Pick::Last)),
            ("run#3.log#2", Some("run#3.log"), Some(Pick::Nth(2))),
            ("./output", Some("./output"), None),
        ] {
            let from = options(json!({"id": "a", "Estimates From": text})).unwrap().estimates_from;
            assert_eq!(from, Some(EstimatesFrom { file: file.map(str::to_owned), pick }), "{text}");
        }
        for bad in ["#2", "a.log#0", "{{nothing}}"] {
            assert!(options(json!({"id": "a", "estimates_from": bad})).is_err(), "{bad}");
        }
    }

    #[test]
    fn a_key_that_is_a_placeholder_stays_the_users_own() {
        let task = json!({"id": "a", "run": "fit {{main_term}} {{estimates_from}}", "estimates_from": "1980"});
        assert_eq!(options(task).unwrap(), TaskOptions::default());
        let task = json!({"id": "a", "run": "fit {{main_term}}", "main_term": "x"});
        assert_eq!(options(task).unwrap(), TaskOptions::default());
    }
}
