//! What estimations and descriptive tables are called, and which ones a name picks.
//!
//! People keep these names in their settings, so the way in which they are made never changes.

use std::collections::{HashMap, HashSet};
use std::hash::Hasher;

use wildmatch::WildMatch;

use crate::estimation::Estimation;
use crate::table::frame::Frame;

/// The names that one table could have, the best first.
#[derive(PartialEq, Eq, Hash)]
pub struct Label {
    candidates: Vec<String>,
    /// It answers to these too.
    aliases: Vec<String>,
    /// From its outcome and specification alone.
    pub made: String,
    /// A column gives way to a model's own summary of the same name.
    is_written: bool,
    /// The same for a table that is printed twice.
    numbers: u64,
}

fn hash<'a>(parts: impl IntoIterator<Item = &'a str>) -> u64 {
    let mut hasher = fnv::FnvHasher::default();
    for part in parts {
        hasher.write(part.as_bytes());
        hasher.write_u8(0);
    }
    hasher.finish()
}

fn made_name<'a>(start: &str, parts: impl IntoIterator<Item = &'a str>) -> String {
    let words = start
        .split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|word| !word.is_empty());
    let hash = hash(parts);
    format!(
        "{}-{:05x}",
        Vec::from_iter(words.take(4)).join("_"),
        (hash ^ (hash >> 32)) & 0xfffff
    )
}

/// A comma parts the names of a list, and `#` a source from them.
fn usable(name: &str) -> String {
    Vec::from_iter(
        name.split([',', '，', '#', ' '])
            .filter(|word| !word.is_empty()),
    )
    .join(" ")
}

fn stem(file: &str) -> &str {
    let name = file.rsplit('/').next().unwrap_or(file);
    name.rsplit_once('.').map_or(name, |(stem, _)| stem)
}

/// A term without its level, so that another year in the data changes no name.
fn variable(term: &str) -> &str {
    let stata = term
        .split_once('.')
        .filter(|(level, _)| crate::printed::is_digits(level));
    let factor = term
        .split_once("::")
        .or_else(|| term.split_once("[T."))
        .or_else(|| {
            term.split_once(')')
                .filter(|(start, _)| start.contains("factor("))
        });
    stata
        .map(|(_, variable)| variable)
        .or(factor.map(|(variable, _)| variable))
        .unwrap_or(term)
}

impl From<&Estimation> for Label {
    fn from(it: &Estimation) -> Self {
        let names = it
            .terms
            .iter()
            .map(|term| &term.term)
            .chain(&it.without_estimate);
        let mut terms = Vec::from_iter(names.map(|term| variable(term)));
        terms.sort_unstable();
        terms.dedup();
        // A table's rows of Yes and No are part of its specification.
        let facts = it
            .facts
            .iter()
            .filter(|fact| !fact.text.contains(|c: char| c.is_ascii_digit()));
        let parts = [&it.command, &it.depvar, &it.cluster, &it.panel]
            .into_iter()
            .flatten()
            .chain(it.own_name.iter().filter(|_| it.is_written()))
            .chain([&it.scale, &it.call])
            .chain(&it.absorbed)
            .chain(&it.groups)
            .chain(facts.flat_map(|fact| [&fact.label, &fact.text]));
        let heading = it.own_name.as_ref().or(it
            .depvar
            .as_ref()
            .or(it.groups.last())
            .filter(|_| it.is_written()));
        let start = it
            .depvar
            .as_ref()
            .or(heading.filter(|_| it.is_written()))
            .or(it.command.as_ref());
        let made = made_name(
            start.map_or("model", |start| start),
            parts.map(String::as_str).chain(terms),
        );

        let panel = it
            .panel
            .as_deref()
            .map(|title| title.split([':', '：']).next().unwrap_or(title));
        let groups = it
            .groups
            .iter()
            .filter(|group| Some(*group) != heading)
            .map(String::as_str);
        let path = Vec::from_iter(
            panel
                .into_iter()
                .chain(groups)
                .chain(heading.map(String::as_str)),
        )
        .join("/");
        let file = Some(stem(&it.file)).filter(|stem| it.is_written() && !stem.is_empty());
        let mut candidates = Vec::new();
        if let Some(heading) = heading {
            candidates.extend([heading.clone(), path.clone()]);
            candidates.extend(file.map(|file| format!("{file}/{path}")));
            candidates.extend((!it.is_written()).then(|| format!("{heading}.{made}")));
        }
        candidates.extend(
            file.filter(|_| it.command.is_some() && heading.is_none())
                .map(str::to_owned),
        );
        candidates.push(made.clone());
        candidates.extend(file.map(|file| format!("{file}/{made}")));
        let numbered = it.number.iter().map(|number| format!("{path} {number}"));
        candidates.extend(
            numbered
                .flat_map(|name| {
                    [
                        Some(name.clone()),
                        file.map(|file| format!("{file}/{}", name.trim())),
                    ]
                })
                .flatten(),
        );
        let numbered = it.number.iter().flat_map(|number| {
            [
                Some(number.clone()),
                file.map(|file| format!("{file}/{number}")),
            ]
        });
        let numbers = it
            .terms
            .iter()
            .flat_map(|term| [Some(&term.beta), term.se.as_ref()])
            .flatten();
        Self {
            candidates: candidates.iter().map(|name| usable(name)).collect(),
            aliases: numbered.flatten().collect(),
            numbers: hash(
                numbers
                    .map(|number| &*number.text)
                    .chain(it.number.as_deref()),
            ),
            is_written: it.is_written(),
            made,
        }
    }
}

impl From<&Frame> for Label {
    fn from(frame: &Frame) -> Self {
        let headings = frame.header.iter().flat_map(|row| &row.cells);
        let labels = frame
            .body
            .iter()
            .map(|row| &row.cells[0])
            .filter(|_| frame.kind.as_deref() != Some("tabulate"));
        let kind = frame.kind.as_deref().unwrap_or("table");
        let made = made_name(kind, headings.chain(labels).map(|cell| &*cell.text));
        let is_own_file = frame.kind.is_none() && !frame.file.ends_with(".log");
        let file = Some(stem(&frame.file)).filter(|stem| is_own_file && !stem.is_empty());
        Self {
            candidates: file.map(usable).into_iter().chain([made.clone()]).collect(),
            aliases: [kind.to_owned()]
                .into_iter()
                .chain(file.map(|file| format!("{file}/{made}")))
                .collect(),
            numbers: hash(
                frame
                    .body
                    .iter()
                    .flat_map(|row| &row.cells)
                    .map(|cell| &*cell.text),
            ),
            is_written: true,
            made,
        }
    }
}

/// One name for each label, which no other has.
pub struct Names {
    pub names: Vec<String>,
    pub labels: Vec<Label>,
}

impl Names {
    pub fn of(labels: impl IntoIterator<Item = Label>) -> Self {
        let labels = Vec::from_iter(labels);
        let mut holders: HashMap<&str, Vec<&Label>> = HashMap::new();
        // A loop may print one table thousands of times, and one copy stands for them all.
        let mut seen = HashSet::new();
        for label in labels.iter().filter(|label| seen.insert(*label)) {
            for name in &label.candidates {
                holders.entry(name).or_default().push(label);
            }
        }
        let mut counts: HashMap<&str, usize> = HashMap::new();
        let mut names = Vec::new();
        for label in &labels {
            let is_rival = |other: &&Label| {
                (other.numbers != label.numbers || other.made != label.made)
                    && (label.is_written || !other.is_written)
            };
            let own = label
                .candidates
                .iter()
                .find(|name| !holders[name.as_str()].iter().any(is_rival));
            let name = own.unwrap_or(&label.made);
            let count = counts.entry(name).or_default();
            *count += 1;
            // Of several that differ only in their data, none has the bare name.
            names.push(if own.is_some() && *count == 1 {
                name.clone()
            } else {
                format!("{name}.{count}")
            });
        }
        Self { names, labels }
    }

    /// The places of those that a name or a glob means.
    pub fn matching(&self, pattern: &str) -> Vec<usize> {
        let all = |fits: &dyn Fn(&str) -> bool| {
            let answers = |at: &usize| {
                let label = &self.labels[*at];
                label
                    .candidates
                    .iter()
                    .chain(&label.aliases)
                    .chain([&self.names[*at]])
                    .any(|name| fits(name))
            };
            Vec::from_iter((0..self.names.len()).filter(answers))
        };
        if let Some(at) = self.names.iter().position(|name| name == pattern) {
            return vec![at];
        }
        // Another of its names counts only where no name itself fits.
        let glob = WildMatch::new(pattern);
        let named =
            Vec::from_iter((0..self.names.len()).filter(|at| glob.matches(&self.names[*at])));
        let loose = WildMatch::new_case_insensitive(pattern);
        let is_path = pattern.contains('/') || named.is_empty();
        [
            if is_path {
                all(&|name| glob.matches(name))
            } else {
                named
            },
            all(&|name| loose.matches(name)),
        ]
        .into_iter()
        .find(|found| !found.is_empty())
        .unwrap_or_default()
    }
}
