//! The order that follows from what tasks read and write, with the one that they declare.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use results::{Basis, Look, Written};
use system::path::{covers, fixed_part, normalised};
use system::text;
use task_core::{State, Task};

use super::lineage::Lineage;
use super::order;
use crate::store::board::Board;

/// Why one task comes after another.
#[derive(Clone)]
struct Link {
    writer: usize,
    file: String,
    /// It only looked for the file, listed its folder, or read it after a mere edit. Such a link
    /// gives way to avoid a circle.
    is_weak: bool,
}

/// Tasks are known by their places in the list that it was made from.
pub struct Flow {
    /// For each task, those that its `blocked_by` names.
    pub declared: Vec<Vec<usize>>,
    /// And all that it comes after. These form no circle, unless the declared ones do.
    pub waits_for: Vec<Vec<usize>>,
    /// Whether it reads a table, or a file that is saved from results.
    pub reads_tables: Vec<bool>,
    pub order: Vec<usize>,
    /// Each circle of files, in words, with its tasks.
    pub circles: Vec<(String, Vec<usize>)>,
    pub lineage: Lineage,
    /// Each with whether it makes the file, and does not only edit it.
    writers: BTreeMap<String, Vec<(usize, bool)>>,
}

impl Board {
    /// The task with its last result, if it is not done now.
    fn earlier(&self, task: &Task) -> Option<Task> {
        let has_run = task.progress.state != State::Done && task.progress.meta.folder.is_some();
        let mut earlier = has_run.then(|| self.last_done(&task.id))??;
        self.read_whole(earlier.progress.meta.record.basis.as_mut()?);
        Some(earlier)
    }

    /// `saved` has each saved output with the sources that it is made from.
    pub fn flow(&self, tasks: &[Task], saved: &[(String, Vec<String>)]) -> Flow {
        let earlier = Vec::from_iter(tasks.iter().map(|task| self.earlier(task)));
        let results = tasks.iter().zip(&earlier).map(|(task, earlier)| {
            earlier
                .as_ref()
                .or((task.progress.state == State::Done).then_some(task))
        });
        let mut lineage = Lineage::of(self.project(), &Vec::from_iter(results));
        let bases = |at: usize| {
            tasks[at]
                .progress
                .meta
                .record
                .basis
                .iter()
                .chain(earlier[at].iter().filter_map(Task::basis))
        };
        let mut flow = Flow {
            declared: order::edges(
                tasks
                    .iter()
                    .map(|task| (&task.id, task.spec.blocked_by.as_slice())),
            ),
            waits_for: Vec::new(),
            reads_tables: Vec::new(),
            order: Vec::new(),
            circles: Vec::new(),
            lineage: Lineage::default(),
            writers: BTreeMap::new(),
        };
        let mut tables = HashSet::new();
        let mut inputs = Vec::new();
        for (at, task) in tasks.iter().enumerate() {
            let spec = &task.spec;
            let names_files = !spec.inputs.is_empty()
                || !spec.outputs.is_empty()
                || spec.estimates_from.is_some();
            let plan = names_files
                .then(|| task.plan().ok())
                .flatten()
                .unwrap_or_default();
            let learned = bases(at)
                .flat_map(|basis| &basis.written)
                .map(|(name, written)| {
                    (
                        name.clone(),
                        matches!(written, Written::Made(_) | Written::Rewritten(_)),
                    )
                });
            let declared = plan
                .files_to_write()
                .map(|name| normalised(name))
                .chain(task.tables());
            for (name, makes) in learned.chain(declared.map(|name| (name, true))) {
                flow.writers.entry(name).or_default().push((at, makes));
            }
            tables.extend(task.tables());
            inputs.push(Vec::from_iter(
                plan.inputs.iter().map(|name| normalised(name)),
            ));
        }
        for (path, sources) in saved {
            let names =
                Vec::from_iter(sources.iter().filter_map(|source| source.split('#').next()));
            let named = (0..tasks.len()).filter(|at| names.contains(&tasks[*at].id.as_str()));
            let makers =
                Vec::from_iter(named.chain(names.iter().flat_map(|name| flow.writers_of(name))));
            flow.writers.insert(
                normalised(path),
                makers.into_iter().map(|at| (at, true)).collect(),
            );
            tables.insert(normalised(path));
        }
        let mut links =
            Vec::from_iter((0..tasks.len()).map(|at| flow.links(at, &inputs[at], bases(at))));
        flow.reads_tables = links
            .iter()
            .map(|own| own.iter().any(|link| tables.contains(&link.file)))
            .collect();
        for (writer, at, file) in std::mem::take(&mut lineage.steps) {
            links[at].push(Link {
                writer,
                file,
                is_weak: true,
            });
        }
        flow.arrange(tasks, links);
        lineage.settle(tasks, &flow.order, |first, second| {
            flow.waits_for[second].contains(&first) || flow.upstream(vec![second]).contains(&first)
        });
        flow.lineage = lineage;
        flow
    }
}

impl Flow {
    fn under<'a>(
        &'a self,
        folder: &'a str,
    ) -> impl Iterator<Item = (&'a String, &'a Vec<(usize, bool)>)> {
        self.writers
            .range(folder.to_owned()..)
            .take_while(move |(name, _)| name.starts_with(folder))
    }

    /// The tasks that write this file, or a file in this folder, or one that this glob matches.
    pub fn writers_of(&self, name: &str) -> Vec<usize> {
        let top = fixed_part(name.as_ref()).to_string_lossy().into_owned();
        let covered = self
            .under(&top)
            .filter(|(file, _)| covers(name.as_ref(), file.as_ref()));
        covered
            .flat_map(|(_, writers)| writers.iter().map(|(at, _)| *at))
            .collect()
    }

    fn links<'a>(
        &self,
        reader: usize,
        inputs: &[String],
        bases: impl Iterator<Item = &'a Basis>,
    ) -> Vec<Link> {
        let mut links = Vec::new();
        let mut add = |file: &String, is_read: bool| {
            let writers = self.writers.get(file).map_or(&[][..], Vec::as_slice);
            if !writers.iter().any(|(writer, _)| *writer == reader) {
                links.extend(writers.iter().map(|(writer, makes)| Link {
                    writer: *writer,
                    file: file.clone(),
                    is_weak: !(is_read && *makes),
                }));
            }
        };
        for input in inputs {
            let top = fixed_part(input.as_ref()).to_string_lossy().into_owned();
            for (file, _) in self
                .under(&top)
                .filter(|(file, _)| covers(input.as_ref(), file.as_ref()))
            {
                add(file, file == input);
            }
        }
        for basis in bases {
            for file in basis.read.keys().chain(basis.named.keys()) {
                add(file, true);
            }
            for (name, look) in &basis.looks {
                add(name, false);
                let folder = if name == "." {
                    String::new()
                } else {
                    format!("{name}/")
                };
                let is_seen = |file: &str| match look {
                    Look::Listing(listing) => !file.contains('/') && listing.counts(file),
                    // It stopped at a folder that was not there yet.
                    Look::Absent => Path::new(name).extension().is_none(),
                    _ => false,
                };
                if matches!(look, Look::Listing(_) | Look::Absent) {
                    self.under(&folder)
                        .filter(|(file, _)| is_seen(&file[folder.len()..]))
                        .for_each(|(file, _)| add(file, false));
                }
            }
        }
        links
    }

    /// Leaves out the weak links that close a circle, and then names the circles that remain.
    fn arrange(&mut self, tasks: &[Task], mut links: Vec<Vec<Link>>) {
        loop {
            let all = |(declared, links): (&Vec<usize>, &Vec<Link>)| {
                let mut all = Vec::from_iter(
                    links
                        .iter()
                        .map(|link| link.writer)
                        .chain(declared.iter().copied()),
                );
                all.sort_unstable();
                all.dedup();
                all
            };
            self.waits_for = self.declared.iter().zip(&links).map(all).collect();
            self.order = order::topological(&self.waits_for, |_| ());
            let mut has_changed = false;
            for circle in order::cycles(&self.waits_for, &self.order).0 {
                let members = HashSet::<usize>::from_iter(circle.iter().copied());
                let inner = |at: &usize| {
                    Vec::from_iter(
                        links[*at]
                            .iter()
                            .filter(|link| members.contains(&link.writer))
                            .cloned(),
                    )
                };
                let inner = HashMap::<usize, Vec<Link>>::from_iter(
                    circle.iter().map(|at| (*at, inner(at))),
                );
                let has_weak = inner.values().flatten().any(|link| link.is_weak);
                has_changed |= inner.values().any(|own| !own.is_empty());
                for at in &circle {
                    links[*at].retain(|link| {
                        !members.contains(&link.writer) || (has_weak && !link.is_weak)
                    });
                }
                let step = |at: &usize| match (inner[at].first(), &tasks[*at].id) {
                    (Some(link), id) => format!(
                        "{id} reads {}, which {} writes",
                        link.file, tasks[link.writer].id
                    ),
                    (None, id) => format!("{id} has the next in its blocked_by"),
                };
                if !has_weak && inner.values().any(|own| !own.is_empty()) {
                    self.circles
                        .push((text::join(circle.iter().take(10).map(step), "; "), circle));
                }
            }
            if !has_changed {
                return;
            }
        }
    }

    /// These tasks, and all that they come after.
    pub fn upstream(&self, mut tasks: Vec<usize>) -> HashSet<usize> {
        let mut all = HashSet::new();
        while let Some(at) = tasks.pop() {
            if all.insert(at) {
                tasks.extend(&self.waits_for[at]);
                tasks.extend(
                    self.circles
                        .iter()
                        .filter(|(_, own)| own.contains(&at))
                        .flat_map(|(_, own)| own),
                );
            }
        }
        all
    }
}
