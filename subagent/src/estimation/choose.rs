//! Which of a log's estimations is the task's.

use estimates::{Failure, Label, LeftOut, Names, Part};
use results::Pin;
use system::{Fields, files, text};
use task_core::Pick;

use crate::evidence::{Printout, Table, row_pointed_at};

const MOST_LISTED: usize = 20;

/// A table that cannot be read keeps its number, so that the others do not shift.
enum Entry<'a> {
    Read(&'a Table),
    Unreadable(&'a LeftOut),
}

/// Why a task has no estimation.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Lack {
    #[error(
        "Stata stopped with r({}); at line {} of its log:\n{}",
        .0.code,
        .0.line,
        .0.lines_before.trim_end()
    )]
    Stata(Failure),
    /// With what to do.
    #[error("{0}")]
    Other(String),
}

pub(super) struct Chosen<'a> {
    /// From 1.
    pub number: usize,
    pub table: &'a Table,
    /// With an empty `from`.
    pub pin: Pin,
    /// Its rows that could not be read.
    pub left_out: Vec<&'a LeftOut>,
}

fn entries(printouts: &[Printout]) -> Vec<Entry<'_>> {
    let tables = printouts
        .iter()
        .flat_map(|printout| &printout.tables)
        .map(|table| (*table.lines().start(), Entry::Read(table)));
    let unreadable = printouts
        .iter()
        .flat_map(|printout| &printout.left_out)
        .filter(|part| part.part == Part::Table);
    let mut entries: Vec<_> = tables
        .chain(unreadable.map(|part| (part.line, Entry::Unreadable(part))))
        .collect();
    entries.sort_by_key(|(line, entry)| (entry.is_written(), *line));
    entries.into_iter().map(|(_, entry)| entry).collect()
}

impl Entry<'_> {
    fn is_written(&self) -> bool {
        matches!(self, Self::Read(table) if table.estimation.is_written())
    }
}

/// The entries that can be read, each with its place.
fn tables<'a>(entries: &[Entry<'a>]) -> impl Iterator<Item = (usize, &'a Table)> {
    entries
        .iter()
        .enumerate()
        .filter_map(|(at, entry)| match entry {
            Entry::Read(table) => Some((at, *table)),
            Entry::Unreadable(_) => None,
        })
}

/// The entries, and the names of those that can be read.
struct Listing<'a> {
    entries: Vec<Entry<'a>>,
    names: Names,
    /// The entry that each name is of.
    places: Vec<usize>,
}

impl<'a> Listing<'a> {
    fn of(printouts: &'a [Printout]) -> Self {
        let entries = entries(printouts);
        let (places, labels): (Vec<_>, Vec<_>) = tables(&entries)
            .map(|(at, table)| (at, Label::from(&table.estimation)))
            .unzip();
        Self {
            entries,
            names: Names::of(labels),
            places,
        }
    }

    /// The models' own summaries, or the written tables' columns if there are none.
    fn usual(&self) -> &[Entry<'a>] {
        match self.entries.partition_point(|entry| !entry.is_written()) {
            0 => &self.entries,
            printed => &self.entries[..printed],
        }
    }

    fn made(&self, at: usize) -> &str {
        self.places
            .binary_search(&at)
            .map_or("", |nth| &self.names.labels[nth].made)
    }

    fn alike(&self, made: &str) -> Vec<usize> {
        (0..self.entries.len())
            .filter(|at| self.made(*at) == made)
            .collect()
    }

    fn pin(&self, at: usize) -> Pin {
        let alike = self.alike(self.made(at));
        let others =
            (0..self.entries.len()).map(|other| if other == at { "*" } else { self.made(other) });
        Pin {
            from: String::new(),
            made: self.made(at).to_owned(),
            among: (alike.partition_point(|other| *other < at), alike.len()),
            others: files::digest(text::join(others, " ")),
        }
    }

    /// Where the pinned model is now. If all the others are as they were, it is that one, edited.
    fn pinned(&self, pin: &Pin) -> Option<usize> {
        let alike = self.alike(&pin.made);
        let edited = || {
            (0..self.entries.len())
                .find(|at| alike.is_empty() && self.pin(*at).others == pin.others)
        };
        alike
            .get(pin.among.0)
            .copied()
            .filter(|_| alike.len() == pin.among.1)
            .or_else(edited)
    }

    fn list(&self) -> String {
        let line = |(at, entry): (usize, &Entry)| match (entry, self.places.binary_search(&at)) {
            (Entry::Read(table), Ok(nth)) => format!(
                "#{} {}: {}",
                at + 1,
                self.names.names[nth],
                table.describe()
            ),
            (Entry::Read(_), Err(_)) => String::new(),
            (Entry::Unreadable(part), _) => format!("#{} unreadable (line {})", at + 1, part.line),
        };
        let more = if self.entries.len() > MOST_LISTED {
            "\n…"
        } else {
            ""
        };
        text::join(
            self.entries.iter().enumerate().take(MOST_LISTED).map(line),
            "\n",
        ) + more
    }
}

/// The one estimation that an agent can mean: all that it printed are one, or its numbers point at
/// only one.
fn meant(entries: &[Entry], reported: &Fields) -> Option<usize> {
    let only = |candidates: Vec<(usize, &Table)>| {
        let (at, first) = *candidates.first()?;
        candidates
            .iter()
            .all(|(_, other)| other.estimation.repeats(&first.estimation))
            .then_some(at)
    };
    let pointed = tables(entries)
        .filter(|(_, table)| row_pointed_at(table, reported).is_some_and(|row| row.is_ok()));
    only(tables(entries).collect())
        .filter(|_| tables(entries).count() == entries.len())
        .or_else(|| only(pointed.collect()))
}

/// `place` names the log in messages. `reported` is what an agent handed in, if one did the work.
pub(super) fn choose<'a>(
    printouts: &'a [Printout],
    place: &str,
    pick: Option<&Pick>,
    pin: Option<&Pin>,
    reported: Option<&Fields>,
) -> Result<Chosen<'a>, Lack> {
    let listing = Listing::of(printouts);
    let entries = &listing.entries;
    let usual = listing.usual();
    let quiet_last = printouts
        .iter()
        .rfind(|it| !it.tables.is_empty())
        .and_then(|it| it.quiet_last);
    let at = match (pick, pin) {
        (Some(Pick::Nth(_)), Some(pin)) => listing.pinned(pin),
        (Some(Pick::Nth(number)), None) => number.checked_sub(1).filter(|at| *at < entries.len()),
        (Some(Pick::Last), _) => usual.len().checked_sub(1).filter(|_| quiet_last.is_none()),
        (Some(Pick::Name(name)), _) => match listing.names.matching(name)[..] {
            [only] => Some(listing.places[only]),
            _ => None,
        },
        (None, _) if usual.len() == 1 => Some(0),
        (None, _) => reported.and_then(|reported| meant(usual, reported)),
    };
    // An agent may fail before it gets things right, so only the step that printed its answer
    // counts.
    let own = match at.map(|at| &entries[at]) {
        Some(Entry::Read(table)) => printouts.get(table.step),
        _ if entries.is_empty() || reported.is_none() => printouts
            .iter()
            .rfind(|printout| !printout.failures.is_empty()),
        _ => None,
    };
    if let Some(failure) = own.and_then(|printout| printout.failures.first()) {
        return Err(Lack::Stata(failure.clone()));
    }
    let count = text::count(entries.len(), "estimation");
    let why = match (at.map(|at| (at, &entries[at])), pick) {
        (Some((_, Entry::Read(table))), _) if table.is_typed => {
            format!(
                "{} in {place} has numbers that you typed; have the program estimate it from the \
                 data",
                table.describe()
            )
        }
        (Some((at, Entry::Read(table))), _) => {
            let left_out = printouts[table.step]
                .left_out
                .iter()
                .filter(|part| table.lines().contains(&part.line));
            return Ok(Chosen {
                number: at + 1,
                table,
                pin: listing.pin(at),
                left_out: left_out.collect(),
            });
        }
        (Some((_, Entry::Unreadable(part))), _) => {
            format!(
                "the table at line {} of {place} gives no result: {}",
                part.line, part.why
            )
        }
        (None, _) if entries.is_empty() => {
            format!(
                "{place} has no estimation table; have the program print its usual summary of the \
                 model"
            )
        }
        (None, Some(Pick::Last)) => format!(
            "the last model in {place}, at line {}, ran quietly and printed no table; print it, or pick another by name:\n{}",
            quiet_last.unwrap_or_default(),
            listing.list()
        ),
        (None, Some(Pick::Name(name))) => format!(
            "{place} has {} called {name}; pick one of these:\n{}",
            if listing.names.matching(name).is_empty() {
                "no estimation"
            } else {
                "several estimations"
            },
            listing.list()
        ),
        (None, Some(Pick::Nth(number))) if let Some(pin) = pin => format!(
            "#{number} first meant {}, and it is not certain which model of {place} that is now; pick one by name:\n{}",
            pin.made,
            listing.list()
        ),
        (None, Some(Pick::Nth(number))) => {
            format!(
                "there is no estimation #{number}, since {place} has {count}:\n{}",
                listing.list()
            )
        }
        (None, _) if reported.is_some() => format!(
            "{place} has {count}; give the number of your answer as `estimation` in finish:\n{}",
            listing.list()
        ),
        (None, _) => format!(
            "{place} has {count}; pick one by ending `estimates_from` in #NAME, or a place such as #2 or #last:\n{}",
            listing.list()
        ),
    };
    Err(Lack::Other(why))
}
