//! Whose files each task's latest result came from, and what follows where several write one file.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use results::{Basis, Cause, Written};
use system::Project;
use system::path::{covers, fixed_part, normalised};
use task_core::{State, Task};

/// A file that one command makes, and that another then writes.
pub struct Amendment {
    pub file: String,
    pub maker: usize,
    /// False if it writes the file whole, whatever was there.
    builds_on_it: bool,
    /// Whether it may have removed the file.
    is_consumed: bool,
    /// When its changes last entered the project.
    ended: Option<Timestamp>,
}

/// The commands that write one file.
#[derive(Default)]
struct Writers<'a> {
    /// Each with the hash of its version.
    makers: Vec<(usize, &'a str)>,
    amenders: Vec<(usize, &'a Written)>,
}

/// Tasks are known by their places on the board.
#[derive(Default)]
pub struct Lineage {
    /// For each task, those whose files it read or amended.
    pub(crate) sources: BTreeMap<usize, BTreeSet<usize>>,
    /// By the task that amends.
    amendments: BTreeMap<usize, Vec<Amendment>>,
    /// The files of those, by the task that makes them.
    amended: BTreeMap<usize, BTreeSet<String>>,
    /// Pairs of tasks, of which the second amends what the first left.
    pub(super) steps: Vec<(usize, usize, String)>,
    /// The files that several commands make, each its own way, with those commands and the readers.
    rivals: BTreeMap<String, (Vec<usize>, Vec<usize>)>,
    contests: BTreeMap<usize, Cause>,
}

fn landed(task: &Task) -> Option<Timestamp> {
    task.progress
        .meta
        .record
        .landed_at
        .or(task.progress.finished_at)
}

fn written_files<'a>(results: &[Option<&'a Task>]) -> BTreeMap<&'a str, Vec<(usize, &'a Written)>> {
    let mut files = BTreeMap::<&str, Vec<_>>::new();
    for (at, task) in results.iter().enumerate() {
        let Some((task, basis)) = task.zip(task.and_then(Task::basis)) else {
            continue;
        };
        for (name, written) in &basis.written {
            let counts = match written {
                Written::Made(_) | Written::Rewritten(_) => true,
                Written::Changed | Written::Consumed => task.spec.run.is_some(),
                Written::Name => false,
            };
            if counts {
                files.entry(name).or_default().push((at, written));
            }
        }
    }
    files
}

fn files_read<'a, T>(basis: &Basis, files: &BTreeMap<&'a str, T>) -> Vec<&'a str> {
    let known = |name| files.get_key_value(name).map(|(name, _)| *name);
    let mut read = Vec::from_iter(basis.named_files().filter_map(known));
    for input in basis.inputs.keys().map(|input| normalised(input)) {
        let top = fixed_part(input.as_ref()).to_string_lossy().into_owned();
        let near =
            files.range::<str, _>((std::ops::Bound::Included(&*top), std::ops::Bound::Unbounded));
        let near = near
            .map(|(name, _)| *name)
            .take_while(|name| name.starts_with(&top));
        read.extend(near.filter(|name| covers(input.as_ref(), name.as_ref())));
    }
    read
}

impl<'a> Writers<'a> {
    fn of(
        project: &Project,
        file: &str,
        all: &[(usize, &'a Written)],
        results: &[Option<&Task>],
    ) -> Self {
        let mut writers = Self::default();
        for &(at, written) in all {
            let Some(task) = results[at].filter(|task| task.spec.run.is_some()) else {
                continue;
            };
            match written {
                Written::Made(version) => writers.makers.push((at, &version.sha256)),
                Written::Rewritten(version) if task.only_writes(project, file) => {
                    writers.makers.push((at, &version.sha256))
                }
                _ => writers.amenders.push((at, written)),
            }
        }
        writers
            .amenders
            .sort_by_key(|(at, _)| results[*at].map(landed));
        writers
    }
}

impl Lineage {
    /// `results` has each task as it was when it was last done.
    pub(super) fn of(project: &Project, results: &[Option<&Task>]) -> Self {
        let files = written_files(results);
        let mut lineage = Self::default();
        for (file, all) in files
            .iter()
            .filter(|(file, all)| all.len() > 1 && !results::is_by_product(file))
        {
            let Writers { makers, amenders } = Writers::of(project, file, all, results);
            match makers[..] {
                [] => {}
                [(maker, _)] => lineage.add_chain(file, maker, &amenders, results),
                [(_, first), ..] if makers.iter().any(|(_, version)| *version != first) => {
                    let makers = makers.iter().map(|(at, _)| *at).collect();
                    lineage
                        .rivals
                        .insert((*file).to_owned(), (makers, Vec::new()));
                }
                _ => {}
            }
        }
        for (reader, task) in results.iter().enumerate() {
            let read = task
                .and_then(Task::basis)
                .map(|basis| files_read(basis, &files));
            for file in read.into_iter().flatten() {
                let writers = files[file].iter().map(|(at, _)| *at);
                if writers.clone().any(|writer| writer == reader) {
                    continue;
                }
                lineage.sources.entry(reader).or_default().extend(writers);
                if let Some((_, readers)) = lineage.rivals.get_mut(file) {
                    readers.push(reader);
                }
            }
        }
        lineage
    }

    fn add_chain(
        &mut self,
        file: &str,
        maker: usize,
        amenders: &[(usize, &Written)],
        results: &[Option<&Task>],
    ) {
        let mut last = maker;
        for &(at, written) in amenders {
            self.steps
                .extend([maker, last].map(|before| (before, at, file.to_owned())));
            // Appended lines merge in any order, so those tasks need not take turns.
            if *written != Written::Changed {
                last = at;
            }
            self.amendments.entry(at).or_default().push(Amendment {
                file: file.to_owned(),
                maker,
                builds_on_it: true,
                is_consumed: *written == Written::Consumed,
                ended: results[at].and_then(landed),
            });
        }
    }

    /// Completes it once the order is known. `is_before` tells whether one task comes before another
    /// in any run.
    pub(super) fn settle(
        &mut self,
        tasks: &[Task],
        order: &[usize],
        is_before: impl Fn(usize, usize) -> bool,
    ) {
        for (at, amendments) in &mut self.amendments {
            amendments.retain(|amendment| is_before(amendment.maker, *at));
            for it in amendments.iter() {
                self.amended
                    .entry(it.maker)
                    .or_default()
                    .insert(it.file.clone());
            }
            self.sources
                .entry(*at)
                .or_default()
                .extend(amendments.iter().map(|it| it.maker));
        }
        let rivals = std::mem::take(&mut self.rivals).into_iter();
        for (file, (mut makers, readers)) in rivals.filter(|(_, (_, readers))| !readers.is_empty())
        {
            makers.sort_by_cached_key(|maker| order.iter().position(|at| at == maker));
            if let Some(pair) = makers.windows(2).find(|pair| !is_before(pair[0], pair[1])) {
                let [first, second] = [0, 1].map(|nth| &tasks[pair[nth]].id);
                let cause = || Cause::Contested(file.clone(), first.clone(), second.clone());
                self.contests
                    .extend(readers.into_iter().map(|reader| (reader, cause())));
                continue;
            }
            for pair in makers.windows(2) {
                self.amendments.entry(pair[1]).or_default().push(Amendment {
                    file: file.clone(),
                    maker: pair[0],
                    builds_on_it: false,
                    is_consumed: false,
                    ended: None,
                });
            }
        }
    }

    /// The task's own files that others build on.
    pub fn amended_files(&self, maker: usize) -> Vec<String> {
        Vec::from_iter(self.amended.get(&maker).into_iter().flatten().cloned())
    }

    /// Whether the file is amended, and is there after that.
    pub fn is_lasting(&self, file: &str) -> bool {
        let own = self
            .amendments
            .values()
            .flatten()
            .filter(|it| it.file == file);
        let mut own = own.peekable();
        own.peek().is_some() && own.all(|it| !it.is_consumed)
    }

    /// The task's amendments to the files of tasks that are done.
    fn standing<'a>(&'a self, tasks: &'a [Task], at: usize) -> impl Iterator<Item = &'a Amendment> {
        let own = self.amendments.get(&at).into_iter().flatten();
        own.filter(|it| tasks[it.maker].progress.state == State::Done)
    }

    /// The files from which a done task's changes have gone, since they were made again.
    pub fn overwritten<'a>(&'a self, tasks: &'a [Task], at: usize) -> impl Iterator<Item = Cause> {
        self.standing(tasks, at)
            .filter(move |it| landed(&tasks[it.maker]) > landed(&tasks[at]))
            .map(|it| Cause::Overwritten(tasks[it.maker].id.clone(), it.file.clone()))
    }

    /// The files that have the task's changes already. Running it again would make those twice.
    pub fn applied<'a>(
        &'a self,
        tasks: &'a [Task],
        at: usize,
    ) -> impl Iterator<Item = &'a Amendment> {
        self.standing(tasks, at)
            .filter(|it| it.builds_on_it && it.ended > landed(&tasks[it.maker]))
    }

    /// Why the task's result depends on which other ran last, if it does. No rerun mends that.
    pub fn contest(&self, at: usize) -> Option<&Cause> {
        self.contests.get(&at)
    }
}
