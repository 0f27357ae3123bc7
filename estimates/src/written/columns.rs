//! The one reader of tables that have a model in each column.

use super::notes;
use super::sections::{Line, Section, sections};
use crate::estimation::{DESCRIPTIVE, Estimation, Fact, Program, Second};
use crate::printed::{Mark, Printed};
use crate::reading::{LeftOut, Part};
use crate::table::frame::Frame;
use crate::table::grid::Row;
use crate::table::labels::{self, Statistic};
use crate::table::value::{Bracket, Value, values};
use crate::term::Term;

#[derive(Default)]
pub(super) struct Read {
    pub estimations: Vec<Estimation>,
    pub left_out: Vec<LeftOut>,
    /// Whether it has second lines, stars or an R², as no table of means does.
    pub is_regression: bool,
}

/// What stands in a cell to say that it has no number.
fn is_filler(text: &str) -> bool {
    !text.contains(|c: char| c.is_ascii_digit())
}

/// In a table that has lost its labels, an estimate stands in their place.
fn is_name(label: &str) -> bool {
    let is_estimate = match &values(label, Mark::Point, 0)[..] {
        [] => false,
        [only] => only.stars.contains('*'),
        [_, _, ..] => true,
    };
    !(label.is_empty() || (is_estimate && label.contains('.')))
}

/// Whether the column holds the second numbers of the one before it, as in esttab's `wide`.
fn is_beside(frame: &Frame, section: &Section, column: usize) -> bool {
    let values = section
        .terms
        .iter()
        .flat_map(|line| frame.values(&line.row.cells[column]));
    let mut values = values.peekable();
    column > frame.label_columns()
        && values.peek().is_some()
        && values.all(|it| it.bracket.is_some())
}

fn describe(headings: &[&Row], column: usize, estimation: &mut Estimation) {
    let mut own = Vec::new();
    let mut is_outcome_next = false;
    for row in headings {
        let text = &row.cells[column].text;
        // fixest numbers the models that have no names.
        let is_number = labels::column_number(text).is_some()
            || text
                .strip_prefix("x.")
                .is_some_and(crate::printed::is_digits);
        if is_number {
            estimation.number = Some(text.clone());
        } else if let Some(second) = notes::second_headed(text) {
            estimation.second = Some(second);
        } else if labels::is_outcome(text) {
            is_outcome_next = true;
        } else if text.is_empty() {
        } else if std::mem::take(&mut is_outcome_next) || labels::is_outcome(&row.cells[0].text) {
            estimation.depvar = Some(text.clone());
        } else if row.spans(column) {
            estimation.groups.push(text.clone());
        } else {
            // A bare number would pass for a position.
            if crate::printed::is_digits(text) && row.cells[0].text.starts_with("Sample") {
                own.push("Sample");
            }
            own.push(text.as_str());
        }
    }
    estimation.own_name = Some(own.join(" ")).filter(|own| !own.is_empty());
}

fn add_statistic(frame: &Frame, line: &Line, column: usize, estimation: &mut Estimation) {
    let cell = &line.row.cells[column];
    let number = frame
        .values(cell)
        .into_iter()
        .flat_map(|value| value.numbers)
        .next();
    let count = |number: Printed| Printed {
        slack: if number.slack > 0.5 {
            number.slack
        } else {
            0.0
        },
        ..number
    };
    match (labels::statistic(&line.label), number) {
        (Some(Statistic::Obs), Some(number))
            if number.value.fract() == 0.0 && estimation.obs.is_none() =>
        {
            estimation.obs = Some(count(number));
        }
        (Some(Statistic::Clusters), Some(number)) => estimation.clusters = Some(count(number)),
        (Some(Statistic::R2(kind)), Some(number)) => estimation.add_r2(kind, number),
        _ => {
            let cells = [line.row]
                .into_iter()
                .chain(line.under.iter().copied())
                .map(|row| &*row.cells[column].text);
            let text = crate::table::grid::one_line(&Vec::from_iter(cells).join(" "));
            if text.contains(char::is_alphanumeric) || text.contains(['✓', '√']) {
                estimation.facts.push(Fact {
                    label: line.label.clone(),
                    text,
                    line: cell.line,
                });
            }
        }
    }
}

struct Reader<'a> {
    frame: &'a Frame,
    notes: String,
    has_square_brackets: bool,
    read: Read,
}

impl Reader<'_> {
    fn leave_out(&mut self, line: u64, why: String) {
        self.read.left_out.push(LeftOut {
            line,
            part: Part::Row,
            why,
        });
    }

    /// `cells` are the term's own, and then those that hold its second numbers.
    fn add_term(
        &mut self,
        line: &Line,
        cells: &[&crate::table::grid::Cell],
        estimation: &mut Estimation,
    ) {
        let mut values = Vec::new();
        for (nth, cell) in cells.iter().enumerate() {
            let own = self.frame.values(cell);
            if own.is_empty() && !cell.continues && !is_filler(&cell.text) {
                self.leave_out(
                    cell.line,
                    format!(
                        "`{}` in the row of `{}` is no number",
                        cell.text, line.label
                    ),
                );
            }
            if own.is_empty() && nth == 0 {
                return;
            }
            values.extend(own);
        }
        let stars = values
            .iter()
            .take(2)
            .map(|value| &*value.stars)
            .find(|stars| !stars.is_empty());
        let stars = stars.unwrap_or_default().to_owned();
        let mut values = values.into_iter();
        let beta = match values.next() {
            Some(Value {
                mut numbers,
                bracket: None,
                ..
            }) if is_name(&line.label) => numbers.pop(),
            _ => None,
        };
        let Some(beta) = beta.filter(|beta| !beta.is_bound) else {
            return self.leave_out(
                cells[0].line,
                format!("it is not certain what `{}` is", cells[0].text),
            );
        };
        let second = values.next();
        let is_untested = |it: &Value| it.numbers.is_empty();
        if beta.value == 0.0 && second.as_ref().is_some_and(is_untested) {
            return estimation.without_estimate.push(line.label.clone());
        }
        let mut term = Term {
            stars,
            ..Term::new(line.label.clone(), beta)
        };
        if let Some(second) = second {
            let said = match second.bracket {
                _ if line
                    .under
                    .first()
                    .is_some_and(|row| labels::is_error(&row.cells[0].text)) =>
                {
                    Some(Second::Se)
                }
                Some(bracket) => notes::second_in(&self.notes, bracket, !self.has_square_brackets),
                None => None,
            };
            estimation.second = estimation.second.or(said);
            match (
                said.or(estimation
                    .second
                    .filter(|_| second.bracket != Some(Bracket::Square))),
                &second.numbers[..],
            ) {
                (Some(Second::Se), [se]) if se.value >= 0.0 && !se.is_bound => {
                    term.se = Some(se.clone())
                }
                _ => term.below = second.numbers,
            }
        }
        term.further = values.flat_map(|value| value.numbers).collect();
        self.read.is_regression |=
            term.se.is_some() || !term.below.is_empty() || term.stars.contains('*');
        estimation.terms.push(term);
    }

    fn add_column(&mut self, section: &Section, column: usize, beside: Option<usize>) {
        let frame = self.frame;
        let mut estimation =
            Estimation::new(Program::Table, frame.first_line()..=frame.last_line());
        let headings = match section.headings.is_empty() {
            true => frame.header.iter().collect(),
            false => section.headings.clone(),
        };
        estimation.column = column;
        describe(&headings, column, &mut estimation);
        for line in &section.terms {
            let mut cells = vec![&line.row.cells[column]];
            cells.extend(beside.map(|beside| &line.row.cells[beside]));
            cells.extend(line.under.iter().map(|row| &row.cells[column]));
            self.add_term(line, &cells, &mut estimation);
        }
        for line in &section.statistics {
            let cell = &line.row.cells[column];
            if !line.label.is_empty() {
                add_statistic(frame, line, column, &mut estimation);
            } else if !is_filler(&cell.text) {
                self.leave_out(
                    cell.line,
                    format!("it is not certain what `{}` is", cell.text),
                );
            }
        }
        self.read.is_regression |= estimation.r2.is_some();
        estimation.panel = Some(section.title.clone()).filter(|title| !title.is_empty());
        estimation.star_levels = notes::star_levels(&self.notes);
        if estimation.terms.iter().any(|term| term.below.len() == 2) {
            estimation.ci_level = notes::interval_level(&self.notes);
        }
        if self.notes.contains("Exponentiated coefficients") {
            "exp(b)".clone_into(&mut estimation.scale);
        }
        if !estimation.terms.is_empty() {
            self.read.estimations.push(estimation);
        }
    }
}

/// A note that calls the second lines standard errors is wrong if one of them is negative.
fn doubt_errors(columns: &mut [Estimation]) {
    let is_negative = |term: &Term| matches!(&term.below[..], [only] if only.value < 0.0);
    let is_belied = |column: &Estimation| {
        column.second == Some(Second::Se) && column.terms.iter().any(is_negative)
    };
    if columns.iter().any(is_belied) {
        for column in columns {
            column.second = None;
            for term in &mut column.terms {
                term.below.extend(term.se.take());
            }
        }
    }
}

pub(super) fn read(frame: &Frame) -> Read {
    let labels = frame.label_columns();
    let mut cells = frame.body.iter().flat_map(|row| &row.cells[labels..]);
    let mut reader = Reader {
        frame,
        notes: format!("{}\n{}", frame.caption, frame.notes),
        has_square_brackets: cells.any(|cell| cell.text.contains('[')),
        read: Read::default(),
    };
    for section in sections(frame) {
        let is_second = Vec::from_iter((0..frame.width()).map(|at| is_beside(frame, &section, at)));
        for column in (labels..frame.width()).filter(|at| !is_second[*at]) {
            let beside = Some(column + 1).filter(|next| is_second.get(*next) == Some(&true));
            reader.add_column(&section, column, beside);
        }
    }
    doubt_errors(&mut reader.read.estimations);
    let is_regression = reader.read.is_regression;
    for estimation in &mut reader.read.estimations {
        if !is_regression || estimation.second == Some(Second::Sd) {
            DESCRIPTIVE.clone_into(&mut estimation.scale);
        }
    }
    reader.read
}
