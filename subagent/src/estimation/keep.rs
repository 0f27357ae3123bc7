//! Keeping every estimation that an attempt printed or wrote, so that any can be picked later.

use std::ops::Range;

use estimates::Reading;
use results::{Found, text_with_tables};
use system::{Result, files, text};

use crate::evidence::{Evidence, Printout};
use crate::log::LOG_FILE;
use crate::session::Session;

/// A task that writes more files than this writes data.
const MOST_FILES: usize = 500;
/// And a longer CSV file is data.
const MOST_ROWS: usize = 300;

/// Who could have made the tables.
pub(crate) enum Maker<'a> {
    /// A person's command, with its lines in the log.
    Command(Option<Range<u64>>),
    Agent(&'a Evidence<'a>),
}

/// Of an agent's tables, only estimations with no number that it typed.
fn vouched(printouts: &[Printout]) -> Reading {
    let tables = printouts.iter().flat_map(|printout| &printout.tables);
    Reading {
        estimations: tables
            .filter(|table| !table.is_typed)
            .map(|table| table.in_log())
            .collect(),
        ..Reading::default()
    }
}

/// The lines keep their numbers.
fn output(session: &Session, lines: &Range<u64>) -> Result<String> {
    let bytes = files::read(&session.folder.join(LOG_FILE), results::MAX_LOG_BYTES)?;
    let log = text::lossy(&bytes);
    let numbered = log.split_inclusive('\n').zip(1..lines.end);
    Ok(numbered
        .map(|(line, number)| if number < lines.start { "\n" } else { line })
        .collect())
}

/// `written` are its files, from the project's root.
pub(crate) fn gather<'a>(
    session: &Session,
    maker: &Maker,
    written: impl Iterator<Item = &'a String>,
) -> Result<Found> {
    let mut found = Found::default();
    let texts = written
        .take(MOST_FILES)
        .filter_map(|name| Some((name, text_with_tables(&session.path(name).ok()?)?)));
    for (name, text) in texts {
        let reading = match maker {
            Maker::Command(_) if name.ends_with("sv") && text.lines().nth(MOST_ROWS).is_some() => {
                continue;
            }
            Maker::Command(_) => estimates::read_all(&text),
            Maker::Agent(evidence) => {
                let mut printout = Printout::of(&text, 0, 0);
                if !printout.tables.is_empty() {
                    evidence.note_typing_in_file(&mut printout)?;
                }
                vouched(&[printout])
            }
        };
        found.add(name, reading);
    }
    let printed = match maker {
        Maker::Command(Some(lines)) if lines.end - lines.start > 2 => {
            estimates::read_all(&output(session, lines)?)
        }
        Maker::Command(_) => Reading::default(),
        Maker::Agent(evidence) => vouched(&evidence.printouts()?),
    };
    found.add(&session.log_name(), printed);
    Ok(found)
}
