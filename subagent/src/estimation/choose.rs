//! Which of a log's estimations is the task's.

use std::fmt;

use estimates::{Failure, LeftOut, Part};
use system::{Fields, text};
use task_core::Pick;

use crate::evidence::{Printout, Table, row_pointed_at};

const MOST_LISTED: usize = 20;

/// A table that cannot be read keeps its number, so that the others do not shift.
enum Entry<'a> {
    Read(&'a Table),
    Unreadable(&'a LeftOut),
}

/// Why a task has no estimation.
pub(crate) enum Lack {
    Stata(Failure),
    /// With what to do.
    Other(String),
}

pub(super) struct Chosen<'a> {
    /// From 1.
    pub number: usize,
    pub table: &'a Table,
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
    entries.sort_by_key(|(line, _)| *line);
    entries.into_iter().map(|(_, entry)| entry).collect()
}

fn list(entries: &[Entry]) -> String {
    let line = |(at, entry): (usize, &Entry)| match entry {
        Entry::Read(table) => format!("#{} {}", at + 1, table.describe()),
        Entry::Unreadable(part) => format!("#{} unreadable (line {})", at + 1, part.line),
    };
    let more = if entries.len() > MOST_LISTED {
        "\n…"
    } else {
        ""
    };
    text::join(entries.iter().enumerate().take(MOST_LISTED).map(line), "\n") + more
}

/// The one estimation that an agent can mean: all that it printed are one, or its numbers point at
/// only one.
fn meant(entries: &[Entry], reported: &Fields) -> Option<usize> {
    let tables = || {
        entries.iter().enumerate().filter_map(|(at, entry)| {
            if let Entry::Read(table) = entry {
                Some((at, *table))
            } else {
                None
            }
        })
    };
    let only = |candidates: Vec<(usize, &Table)>| {
        let (at, first) = *candidates.first()?;
        candidates
            .iter()
            .all(|(_, other)| other.repeats(first))
            .then_some(at)
    };
    let pointed = tables()
        .filter(|(_, table)| row_pointed_at(table, reported).is_some_and(|row| row.is_ok()));
    only(tables().collect())
        .filter(|_| tables().count() == entries.len())
        .or_else(|| only(pointed.collect()))
}

/// `place` names the log in messages. `reported` is what an agent handed in, if one did the work.
pub(super) fn choose<'a>(
    printouts: &'a [Printout],
    place: &str,
    pick: Option<Pick>,
    reported: Option<&Fields>,
) -> Result<Chosen<'a>, Lack> {
    let entries = entries(printouts);
    let at = match pick {
        Some(Pick::Nth(number)) => number.checked_sub(1).filter(|at| *at < entries.len()),
        Some(_) => entries.len().checked_sub(1),
        None if entries.len() == 1 => Some(0),
        None => reported.and_then(|reported| meant(&entries, reported)),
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
                left_out: left_out.collect(),
            });
        }
        (Some((_, Entry::Unreadable(part))), _) => {
            format!(
                "the table at line {} of {place} cannot be read: {}",
                part.line, part.why
            )
        }
        (None, _) if entries.is_empty() => {
            format!(
                "{place} has no estimation table; have the program print its usual summary of the \
                 model"
            )
        }
        (None, Some(Pick::Nth(number))) => {
            format!(
                "there is no estimation #{number}, since {place} has {count}:\n{}",
                list(&entries)
            )
        }
        (None, _) if reported.is_some() => format!(
            "{place} has {count}; give the number of your answer as `estimation` in finish:\n{}",
            list(&entries)
        ),
        (None, _) => format!(
            "{place} has {count}; pick one by ending `estimates_from` in #2, say, or #last:\n{}",
            list(&entries)
        ),
    };
    Err(Lack::Other(why))
}

impl fmt::Display for Lack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Other(why) => f.write_str(why),
            Self::Stata(Failure {
                line,
                code,
                lines_before,
                ..
            }) => {
                write!(
                    f,
                    "Stata stopped with r({code}); at line {line} of its log:\n{}",
                    lines_before.trim_end()
                )
            }
        }
    }
}
