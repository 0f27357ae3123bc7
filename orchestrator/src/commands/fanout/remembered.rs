//! The flags that a fan-out was given, kept in its folder so that `--resume` needs none of them
//! again.
//!
//! They are taken from the parsed command line, so a flag that is added later is remembered with no
//! change here.

use std::any::TypeId;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use clap::parser::ValueSource;
use clap::{ArgMatches, Command};
use serde::{Deserialize, Serialize};
use system::{Project, Result, files, key};

use crate::fanouts;

const FILE: &str = "flags.json";
/// They are about one call, and not about the run.
const PASSING: [&str; 5] = ["resume", "first", "sample", "dry-run", "json"];
/// Lists of KEY=VALUE, which decide what the tasks are.
const KEYED: [&str; 2] = ["set", "each"];
const MODEL: [&str; 3] = ["provider", "model", "base-url"];

/// Adds no flag. As a command's first field, it keeps the command line before the other fields take
/// their values.
pub(super) struct Typed(ArgMatches);

impl clap::FromArgMatches for Typed {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self(matches.clone()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        self.0 = matches.clone();
        Ok(())
    }
}

impl clap::Args for Typed {
    fn augment_args(command: Command) -> Command {
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        command
    }
}

/// The values of each flag, by its long name. A switch has none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Flags {
    values: BTreeMap<String, Vec<String>>,
    /// Those that name a file. It is kept as seen from the project's root, since the user may
    /// resume from elsewhere.
    paths: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Earlier {
    pub flags: Flags,
    pub source: String,
    pub list: ListedIn,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum ListedIn {
    File,
    Grid,
    Pipe,
}

fn key(pair: &str) -> String {
    key::canonical(pair.split('=').next().unwrap_or_default())
}

impl Flags {
    pub(super) fn of(command: &Command, Typed(matches): &Typed, project: &Project) -> Self {
        let mut flags = Self::default();
        for arg in command.get_arguments() {
            let id = arg.get_id().as_str();
            let Some(long) = arg
                .get_long()
                .filter(|_| matches.value_source(id) == Some(ValueSource::CommandLine))
            else {
                continue;
            };
            let values: Vec<String> = matches
                .get_raw(id)
                .into_iter()
                .flatten()
                .filter(|_| arg.get_action().takes_values())
                .map(|value| value.to_string_lossy().into_owned())
                .collect();
            match &values[..] {
                [path] if arg.get_value_parser().type_id() == TypeId::of::<PathBuf>() => {
                    let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
                    flags.paths.insert(long.to_owned(), project.relative(&path));
                }
                _ => drop(flags.values.insert(long.to_owned(), values)),
            }
        }
        for command in flags.values.remove("run").into_iter().flatten() {
            flags
                .values
                .entry("set".to_owned())
                .or_default()
                .push(format!("run={command}"));
        }
        flags
    }

    fn list(&self, name: &str) -> &[String] {
        self.values.get(name).map_or(&[], Vec::as_slice)
    }

    /// These flags, and those of `earlier` that they leave open.
    pub(super) fn over(&self, earlier: &Self) -> Self {
        let mut all = earlier.clone();
        // Another provider's model and URL would be wrong.
        all.values.retain(|name, _| {
            !(MODEL.contains(&name.as_str()) && self.values.contains_key("provider"))
        });
        all.values
            .retain(|name, _| !(name == "output" && self.values.contains_key("json")));
        all.values.extend(self.values.clone());
        all.paths.extend(self.paths.clone());
        for name in KEYED {
            let old = earlier.list(name);
            let new = self.list(name);
            let replacement = |pair: &String| new.iter().rfind(|other| key(other) == key(pair));
            if old.iter().any(|pair| replacement(pair).is_none()) {
                // In their places, since the order of a grid's keys is part of its ids.
                let kept = old.iter().map(|pair| replacement(pair).unwrap_or(pair));
                let added = new
                    .iter()
                    .filter(|pair| old.iter().all(|other| key(other) != key(pair)));
                all.values
                    .insert(name.to_owned(), kept.chain(added).cloned().collect());
            }
        }
        all
    }

    pub(super) fn words(&self, project: &Project) -> Vec<String> {
        let mut words = Vec::new();
        for (name, values) in &self.values {
            words.extend(values.is_empty().then(|| format!("--{name}")));
            words.extend(values.iter().map(|value| format!("--{name}={value}")));
        }
        words.extend(
            self.paths
                .iter()
                .map(|(name, path)| format!("--{name}={}", project.path(path).display())),
        );
        words
    }

    /// The run that these flags mean, among those of one list or, with no `source`, of any. One
    /// list may be run with several sets of defaults, so the latest that had the ones given now
    /// comes before the latest of all.
    pub(super) fn earlier(
        &self,
        project: &Project,
        source: Option<&str>,
    ) -> Result<Option<Earlier>> {
        let read =
            |id: String| files::read_json::<Earlier>(&fanouts::folder(project, &id).join(FILE));
        let runs = fanouts::ids(project)?.into_iter().filter_map(read);
        let distance = |run: &Earlier| {
            let has_all = KEYED.iter().all(|name| {
                self.list(name)
                    .iter()
                    .all(|pair| run.flags.list(name).contains(pair))
            });
            let is_same = KEYED
                .iter()
                .all(|name| self.list(name) == run.flags.list(name));
            let is_open = source.is_none() || KEYED.iter().all(|name| self.list(name).is_empty());
            if is_open {
                (false, false)
            } else {
                (!has_all, !is_same)
            }
        };
        Ok(runs
            .filter(|run| source.is_none_or(|source| run.source == source))
            .min_by_key(distance))
    }

    pub(super) fn save(mut self, folder: &Path, source: &str, mut list: ListedIn) -> Result<()> {
        // A URL may hold a password, and without its URL the model would be sought at its vendor's.
        let has_secret = self
            .list("base-url")
            .iter()
            .any(|url| url.contains(['@', '?']));
        self.values
            .retain(|name, _| !PASSING.contains(&name.as_str()));
        self.values
            .retain(|name, _| !(has_secret && MODEL.contains(&name.as_str())));
        if let Some(grid) = self
            .values
            .get_mut("each")
            .filter(|grid| grid.iter().any(|pair| pair.ends_with("=@-")))
        {
            grid.retain(|pair| !pair.ends_with("=@-"));
            list = ListedIn::Pipe;
        }
        self.values
            .retain(|name, values| !(name == "each" && values.is_empty()));
        let earlier = Earlier {
            flags: self,
            source: source.to_owned(),
            list,
        };
        files::replace_json(&folder.join(FILE), &earlier)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn flags(values: Value) -> Flags {
        Flags {
            values: serde_json::from_value(values).unwrap(),
            ..Flags::default()
        }
    }

    #[test]
    fn a_new_value_replaces_only_that_of_its_own_flag_or_key() {
        let earlier = flags(
            json!({"jobs": ["2"], "sheet": ["a"], "set": ["check=bad", "x=1"], "each": ["y=1", "z=1"]}),
        );
        let now = flags(json!({"jobs": ["4"], "set": ["w=3", "Check=good"], "each": ["y=1,2"]}));
        let all = json!({"jobs": ["4"], "sheet": ["a"], "set": ["Check=good", "x=1", "w=3"], "each": ["y=1,2", "z=1"]});
        assert_eq!(now.over(&earlier), flags(all));
    }

    #[test]
    fn another_provider_gets_neither_the_old_model_nor_the_old_url() {
        let earlier =
            flags(json!({"provider": ["ollama"], "model": ["m"], "base-url": ["http://a"]}));
        let now = flags(json!({"provider": ["openai"]}));
        assert_eq!(now.over(&earlier), now);
    }
}
