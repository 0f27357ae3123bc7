//! What moved between two snapshots, and which edits caused it.

use std::collections::{BTreeSet, HashMap, HashSet};

use indexmap::IndexMap;
use results::Tolerance;
use serde::Serialize;

use super::{Fact, Kind};

#[derive(Debug, Serialize)]
pub struct Change {
    pub task: String,
    pub kind: Kind,
    pub model: String,
    pub name: String,
    pub before: Option<String>,
    pub now: Option<String>,
    /// Some of `value`, `sign`, `stars`, `new` and `gone`.
    pub moved: Vec<&'static str>,
    pub causes: Vec<String>,
}

type Key<'a> = (Kind, &'a str, &'a str, usize);
type Facts<'a> = IndexMap<Key<'a>, &'a Fact>;

fn by_task(facts: &[Fact]) -> IndexMap<&str, Facts<'_>> {
    let mut tasks: IndexMap<&str, Facts> = IndexMap::new();
    for fact in facts {
        let own = tasks.entry(&fact.task).or_default();
        let mut keys = (0..).map(|nth| (fact.kind, fact.model.as_str(), fact.name.as_str(), nth));
        own.extend(
            keys.find(|key| !own.contains_key(key))
                .map(|key| (key, fact)),
        );
    }
    tasks
}

/// A model whose specification was edited has another name now, with the same outcome at its start.
fn renamed<'a>(before: &Facts<'a>, now: &Facts<'a>) -> Facts<'a> {
    let models =
        |facts: &Facts<'a>| indexmap::IndexSet::<&str>::from_iter(facts.keys().map(|key| key.1));
    let (old, new) = (models(before), models(now));
    let stem = |name: &'a str| name.rsplit_once('-').map_or(name, |(stem, _)| stem);
    let mut added = Vec::from_iter(new.difference(&old).copied());
    let mut names = HashMap::new();
    for gone in old.difference(&new) {
        names.extend(
            added
                .iter()
                .position(|name| stem(name) == stem(gone))
                .map(|at| (*gone, added.remove(at))),
        );
    }
    let rename = |((kind, model, name, nth), fact): (&Key<'a>, &&'a Fact)| {
        (
            (*kind, *names.get(model).unwrap_or(model), *name, *nth),
            *fact,
        )
    };
    before.iter().map(rename).collect()
}

fn differs(before: &str, now: &str) -> bool {
    match before.parse().ok().zip(now.parse().ok()) {
        Some((before, now)) => !Tolerance::SameProgram.is_same_number(before, now),
        None => before != now,
    }
}

fn moves(before: Option<&Fact>, now: Option<&Fact>) -> Vec<&'static str> {
    let Some((before, now)) = before.zip(now) else {
        return vec![if now.is_some() { "new" } else { "gone" }];
    };
    let is_estimate = now.kind == Kind::Estimate;
    let has_moved = if now.kind == Kind::Output {
        before.value != now.value
    } else {
        differs(&before.value, &now.value)
    };
    let kinds = [
        ("value", has_moved || differs(&before.below, &now.below)),
        (
            "sign",
            is_estimate && has_moved && before.value.starts_with('-') != now.value.starts_with('-'),
        ),
        ("stars", before.stars != now.stars),
    ];
    kinds
        .into_iter()
        .filter_map(|(kind, has_moved)| has_moved.then_some(kind))
        .collect()
}

fn shown(fact: &Fact) -> String {
    match fact.below.as_str() {
        "" => format!("{}{}", fact.value, fact.stars),
        below => format!("{}{} ({below})", fact.value, fact.stars),
    }
}

struct Snapshots<'a> {
    before: IndexMap<&'a str, Facts<'a>>,
    now: IndexMap<&'a str, Facts<'a>>,
    writers: HashMap<&'a str, &'a str>,
}

impl<'a> Snapshots<'a> {
    /// Follows each changed file back to the edits that no task made.
    fn causes(&self, task: &'a str) -> Vec<String> {
        let mut causes = BTreeSet::new();
        let mut seen = HashSet::from([task]);
        let mut open = vec![task];
        while let Some(id) = open.pop() {
            let Some((before, now)) = self.before.get(id).zip(self.now.get(id)) else {
                causes.insert(format!(
                    "{id} was {}",
                    if self.now.contains_key(id) {
                        "added"
                    } else {
                        "removed"
                    }
                ));
                continue;
            };
            let value = |facts: &Facts<'a>, key| facts.get(key).map(|fact| &fact.value);
            for key @ (kind, _, name, _) in now.keys().chain(before.keys()) {
                let (old, new) = (value(before, key), value(now, key));
                let source = match kind {
                    Kind::After => Some(name),
                    Kind::Read if old != new => {
                        // An earlier build may have made the file, and left its readers.
                        let has_moved =
                            |writer: &&&str| self.before.get(*writer) != self.now.get(*writer);
                        self.writers
                            .get(name)
                            .filter(|writer| **writer != id)
                            .filter(has_moved)
                    }
                    _ => None,
                };
                match kind {
                    _ if let Some(source) = source => {
                        open.extend(seen.insert(source).then_some(*source))
                    }
                    _ if old == new => {}
                    Kind::Task => causes.extend([match name.is_empty() {
                        true => format!("the task {id} was edited"),
                        false => format!("{id} has another answer"),
                    }]),
                    Kind::Read => causes.extend([match (old, new) {
                        (None, _) => format!("{name} is now read"),
                        (_, None) => format!("{name} is no longer read"),
                        _ => format!("{name} changed"),
                    }]),
                    _ => {}
                }
            }
        }
        causes.into_iter().collect()
    }
}

pub fn changes(before: &[Fact], now: &[Fact]) -> Vec<Change> {
    let outputs = before
        .iter()
        .chain(now)
        .filter(|fact| fact.kind == Kind::Output);
    let snapshots = Snapshots {
        before: by_task(before),
        now: by_task(now),
        writers: outputs
            .map(|fact| (fact.name.as_str(), fact.task.as_str()))
            .collect(),
    };
    let none = Facts::new();
    let mut changes = Vec::new();
    let gone = snapshots
        .before
        .keys()
        .filter(|task| !snapshots.now.contains_key(*task));
    for task in snapshots.now.keys().chain(gone) {
        let now = snapshots.now.get(task).unwrap_or(&none);
        let before = renamed(snapshots.before.get(task).unwrap_or(&none), now);
        let causes = std::cell::LazyCell::new(|| snapshots.causes(task));
        for key @ (kind, model, name, _) in now
            .keys()
            .chain(before.keys().filter(|key| !now.contains_key(*key)))
        {
            let (before, now) = (before.get(key).copied(), now.get(key).copied());
            let moved = moves(before, now);
            if matches!(kind, Kind::Output | Kind::Estimate | Kind::Value) && !moved.is_empty() {
                let [task, model, name] = [*task, *model, *name].map(str::to_owned);
                changes.push(Change {
                    task,
                    kind: *kind,
                    model,
                    name,
                    before: before.map(shown),
                    now: now.map(shown),
                    moved,
                    causes: causes.clone(),
                });
            }
        }
    }
    changes
}
