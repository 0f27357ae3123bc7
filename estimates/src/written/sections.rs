//! Which rows of a table are terms, which stand under one, and which describe a whole model.

use std::collections::HashSet;

use crate::table::frame::Frame;
use crate::table::grid::Row;
use crate::table::labels::{self, Statistic};
use crate::table::value::{Bracket, Value};

/// A labelled row, with the rows that stand under it.
#[derive(Clone)]
pub(super) struct Line<'a> {
    pub label: String,
    pub row: &'a Row,
    pub under: Vec<&'a Row>,
    /// Whether its own cells, or the rows under it, have second numbers.
    has_second: bool,
}

/// The rows of one model a column: the whole table, or one of its panels.
#[derive(Default)]
pub(super) struct Section<'a> {
    pub title: String,
    /// Its own, which stand in for the table's.
    pub headings: Vec<&'a Row>,
    pub terms: Vec<Line<'a>>,
    pub statistics: Vec<Line<'a>>,
}

impl Section<'_> {
    fn has_obs(&self) -> bool {
        self.statistics.iter().any(is_obs)
    }

    /// Whether the next goes on with the same models, under a mere subheading.
    fn goes_on_in(&self, next: &Self) -> bool {
        let labels: HashSet<&str> = self.terms.iter().map(|line| &*line.label).collect();
        let is_new = self.has_obs()
            || labels::is_panel(&next.title)
            || !next.headings.is_empty()
            || next.terms.iter().any(|line| labels.contains(&*line.label));
        next.terms.is_empty() || !is_new
    }
}

fn is_obs(line: &Line) -> bool {
    labels::statistic(&line.label) == Some(Statistic::Obs)
}

/// The words of the label columns. An empty one at the left repeats the one above.
fn label(row: &Row, columns: usize, above: &mut Vec<String>) -> String {
    let Some(first) = row.cells[..columns]
        .iter()
        .position(|cell| !cell.text.is_empty())
    else {
        return String::new();
    };
    above.resize(first, String::new());
    above.extend(
        row.cells[first..columns]
            .iter()
            .filter(|cell| !cell.continues)
            .map(|cell| cell.text.clone()),
    );
    crate::table::grid::one_line(&above.join(" "))
}

fn stands_under(above: &Line, label: &str, values: &[Value]) -> bool {
    let are_bracketed = values.iter().all(|value| value.bracket.is_some());
    if label.is_empty() {
        return are_bracketed
            || (!above.has_second && values.iter().all(|value| value.stars.is_empty()));
    }
    // A long label may run on beside the standard errors.
    let runs_on = values
        .iter()
        .all(|value| value.bracket == Some(Bracket::Round))
        && labels::statistic(label)
            .or(labels::statistic(&above.label))
            .is_none();
    !above.has_second && (labels::is_error(label) || runs_on)
}

/// The table cut at each title, with all of its lines as terms.
fn cut(frame: &Frame) -> Vec<Section<'_>> {
    let columns = frame.label_columns();
    let mut sections = vec![Section::default()];
    let mut labels_above = Vec::new();
    for row in &frame.body {
        let cells = Vec::from_iter(row.cells[columns..].iter().map(|cell| frame.values(cell)));
        let firsts = Vec::from_iter(cells.iter().filter_map(|values| values.first().cloned()));
        let last = sections.last().and_then(|section| section.terms.last());
        let is_numbering =
            row.is_numbering() && last.is_none_or(|last| last.has_second || is_obs(last));
        if (row.title().is_some() || is_numbering) && last.is_some() {
            sections.push(Section::default());
        }
        let is_first = sections.len() == 1;
        let Some(section) = sections.last_mut() else {
            break;
        };
        if let Some(title) = row.title() {
            section.title = format!("{} {title}", section.title).trim().to_owned();
            continue;
        }
        let label = label(row, columns, &mut labels_above);
        let may_head = label.is_empty()
            || labels::is_outcome(&label)
            || (!is_first && labels::is_panel(&section.title));
        if is_numbering || (section.terms.is_empty() && firsts.is_empty() && may_head) {
            section.headings.push(row);
            continue;
        }
        match section.terms.last_mut() {
            Some(above) if !firsts.is_empty() && stands_under(above, &label, &firsts) => {
                if !labels::is_error(&label) {
                    above.label = format!("{} {label}", above.label).trim().to_owned();
                }
                above.under.push(row);
                above.has_second = true;
            }
            _ => {
                let has_second = cells.iter().any(|values| values.len() > 1)
                    || (firsts.iter().any(|it| it.bracket.is_some())
                        && firsts[0].bracket.is_none());
                section.terms.push(Line {
                    label,
                    row,
                    under: Vec::new(),
                    has_second,
                });
            }
        }
    }
    sections
}

/// Moves the statistics out of the terms. Terms that follow a sample size, and have one of their
/// own, start a section with no title.
fn sort<'a>(
    mut section: Section<'a>,
    frame: &Frame,
    has_seconds: bool,
    sorted: &mut Vec<Section<'a>>,
) {
    let lines = std::mem::take(&mut section.terms);
    let is_known = |line: &Line| labels::statistic(&line.label).is_some();
    let last_term = lines
        .iter()
        .rposition(|line| line.has_second && !is_known(line));
    let last_obs = lines.iter().rposition(is_obs);
    let has_obs = last_obs.is_some();
    let mut is_in_footer = false;
    for (at, line) in lines.into_iter().enumerate() {
        let cells = || line.row.cells[1..].iter().map(|cell| frame.values(cell));
        let has_values = cells().any(|values| !values.is_empty());
        // A regressor may be called `r2` too.
        let is_among_terms = !is_in_footer && Some(at) < last_term;
        let is_named = is_known(&line) && !(line.has_second && (is_obs(&line) || is_among_terms));
        if line.has_second && !is_named && is_in_footer && section.has_obs() && Some(at) < last_obs
        {
            sorted.push(std::mem::take(&mut section));
            is_in_footer = false;
        }
        let is_term = if is_named || !has_values {
            false
        } else if has_seconds {
            let is_starred = cells().flatten().any(|value| !value.stars.is_empty());
            (line.has_second && !(is_in_footer && section.has_obs()))
                || (!is_in_footer
                    && (is_starred || Some(at) < last_term)
                    && !line.row.has_rule_above)
        } else {
            let starts_footer = has_obs && line.row.has_rule_above && !section.terms.is_empty();
            !is_in_footer && !starts_footer
        };
        if is_term {
            section.terms.push(line);
        } else {
            is_in_footer |= !section.terms.is_empty() && (has_values || line.row.has_rule_above);
            section.statistics.push(line);
        }
    }
    sorted.push(section);
}

pub(super) fn sections(frame: &Frame) -> Vec<Section<'_>> {
    let parts = cut(frame);
    let has_seconds = parts
        .iter()
        .flat_map(|part| &part.terms)
        .any(|line| line.has_second);
    let mut sorted = Vec::new();
    for part in parts {
        sort(part, frame, has_seconds, &mut sorted);
    }
    let mut sections: Vec<Section> = Vec::new();
    for next in sorted {
        match sections.last_mut() {
            Some(last) if last.goes_on_in(&next) => {
                last.terms.extend(next.terms);
                last.statistics.extend(next.statistics);
            }
            _ => sections.push(next),
        }
    }
    // Statistics that stand once, under a rule at the bottom, are those of every panel.
    if let Some((last, others)) = sections.split_last_mut()
        && !others.iter().any(Section::has_obs)
        && let Some(first) = last
            .statistics
            .iter()
            .position(|line| line.row.has_rule_above)
    {
        for other in others {
            other
                .statistics
                .extend_from_slice(&last.statistics[first..]);
        }
    }
    if let [only] = &mut sections[..]
        && !labels::is_panel(&only.title)
    {
        only.title.clear();
    }
    sections
}
