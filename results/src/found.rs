//! Every estimation and descriptive table that a task or a file holds.

use std::path::Path;

use estimates::{Estimation, Frame, Label, LeftOut, Names, Part, Reading};
use serde::{Deserialize, Serialize};
use system::{Project, Result, files, invalid, text};

const FOLDER: &str = "estimations";
const LOGS: &[&str] = &["log", "smcl", "rout", "out", "txt", "md", "html"];
const TABLES: &[&str] = &["tex", "htm", "csv", "tsv", "rtf", "doc", "xls", "xml"];
pub const MAX_LOG_BYTES: u64 = 2 << 30;
/// A larger file of a table's kind holds data.
const MAX_TABLE_BYTES: u64 = 2 << 20;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Found {
    pub estimations: Vec<Estimation>,
    pub frames: Vec<Frame>,
    /// The place of each table that cannot be read, from 0. It keeps that, so that no other shifts.
    pub gaps: Vec<usize>,
    /// What was left out, each with its file and line.
    pub left_out: Vec<(String, u64, String)>,
    /// Whether the last estimation command printed no table.
    pub ends_quietly: bool,
}

/// The text of a file whose name and size say that it may hold tables.
pub fn text_with_tables(path: &Path) -> Option<String> {
    let ending = crate::ending_of(&path.to_string_lossy());
    let limit = match ending.as_str() {
        "txt" | "out" | "md" | "html" => MAX_TABLE_BYTES * 16,
        ending if LOGS.contains(&ending) => MAX_LOG_BYTES,
        ending if TABLES.contains(&ending) => MAX_TABLE_BYTES,
        _ => return None,
    };
    let bytes = files::read(path, limit).ok()?;
    Some(text::lossy(&bytes).into_owned())
}

impl Found {
    pub fn in_text(file: &str, text: &str) -> Self {
        let mut found = Self::default();
        found.add(file, estimates::read_all(text));
        found
    }

    /// What an earlier file had too, as a log that was also printed does, is kept once.
    pub fn add(&mut self, file: &str, mut reading: Reading) {
        let is_new = |it: &Estimation| {
            it.is_written() || !self.estimations.iter().any(|known| known.repeats(it))
        };
        reading.estimations.retain(is_new);
        let start = self.estimations.len() + self.gaps.len();
        let unreadable = reading
            .left_out
            .iter()
            .filter(|part| part.part == Part::Table);
        for (nth, part) in unreadable.enumerate() {
            let is_before = |it: &&Estimation| !it.is_written() && *it.lines.start() < part.line;
            self.gaps
                .push(start + nth + reading.estimations.iter().filter(is_before).count());
        }
        let noted = |LeftOut { line, why, .. }| (file.to_owned(), line, why);
        self.left_out
            .extend(reading.left_out.into_iter().map(noted));
        self.ends_quietly |= reading.quiet_last.is_some();
        for mut estimation in reading.estimations {
            file.clone_into(&mut estimation.file);
            self.estimations.push(estimation);
        }
        for mut frame in reading.frames {
            file.clone_into(&mut frame.file);
            self.frames.push(frame);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.estimations.is_empty() && self.frames.is_empty()
    }

    /// Those of the estimations, and then those of the frames.
    pub fn names(&self) -> Names {
        Names::of(
            self.estimations
                .iter()
                .map(Label::from)
                .chain(self.frames.iter().map(Label::from)),
        )
    }

    /// The number by which `#2` picks an estimation.
    pub fn position(&self, at: usize) -> usize {
        self.gaps
            .iter()
            .fold(at, |place, gap| place + usize::from(*gap <= place))
            + 1
    }

    /// The places, among the `names`, that a name, a glob, a position or `last` means.
    pub fn pick(&self, names: &Names, wanted: &str) -> Result<Vec<usize>> {
        let mut estimations = 0..self.estimations.len();
        let picked = match wanted.parse::<usize>() {
            Ok(position) => Vec::from_iter(estimations.find(|at| self.position(*at) == position)),
            Err(_) if wanted.eq_ignore_ascii_case("last") => {
                if self.ends_quietly {
                    return Err(invalid!(
                        "ran its last model quietly, so `last` would be another; pick by name"
                    ));
                }
                let printed = self.estimations.iter().rposition(|it| !it.is_written());
                let last = printed.or(estimations.next_back());
                Vec::from_iter(last.filter(|at| !self.gaps.contains(&self.position(*at))))
            }
            Err(_) => Vec::new(),
        };
        let picked = if picked.is_empty() {
            names.matching(wanted)
        } else {
            picked
        };
        let list =
            |places: &[usize]| text::list_first(places.iter().map(|at| &names.names[*at]), 30);
        let is_in_panel = |at: &usize| {
            self.estimations
                .get(*at)
                .is_some_and(|it| it.panel.is_some())
        };
        if picked.is_empty() {
            Err(invalid!(
                "has nothing called {wanted}; it has {}",
                text::list_first(&names.names, 30)
            ))
        } else if picked.len() > 1
            && !wanted.contains(['*', '?'])
            && !picked.iter().all(is_in_panel)
        {
            Err(invalid!(
                "has several called {wanted}; choose from {}",
                list(&picked)
            ))
        } else {
            Ok(picked)
        }
    }

    /// Puts it on the disk, and returns the name by which it is loaded.
    pub fn store(&self, project: &Project) -> Result<String> {
        let json = files::to_json(self);
        let name = files::digest(&json);
        let folder = project.runs().join(FOLDER);
        files::retry_if_disk_full(|| files::replace(&folder.join(&name), json.as_bytes()))?;
        files::sync(&folder)?;
        Ok(name)
    }

    pub fn load(project: &Project, name: &str) -> Option<Self> {
        files::read_json(&project.runs().join(FOLDER).join(name))
    }
}
