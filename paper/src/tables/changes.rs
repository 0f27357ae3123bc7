//! Which estimates and stars moved between each task's result and the one that it had before.

use jiff::Timestamp;
use serde::Serialize;
use system::{Result, TaskId};
use task_core::{Column, State, Task};

use super::entries::{Entry, Estimate, Results};
use super::layout::{Cell, Kind, Layout, Row};
use super::names::Name;
use super::style::{Below, Style};
use super::words::Words;
use super::{cells, lines, notes};

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Moved {
    Value,
    Sign,
    Stars,
    New,
    Gone,
}

#[derive(Serialize)]
pub struct Change {
    id: TaskId,
    /// A term's or a field's.
    name: String,
    before: String,
    now: String,
    moved: Vec<Moved>,
    /// When the earlier result was recorded.
    since: Option<Timestamp>,
    #[serde(skip)]
    label: Words,
}

/// The last result before the present one, from a task's history, oldest first.
pub fn earlier(task: &Task, history: impl DoubleEndedIterator<Item = Task>) -> Option<Task> {
    let is_other = |old: &Task| old.progress.finished_at != task.progress.finished_at;
    history
        .rev()
        .find(|old| old.progress.state == State::Done && is_other(old))
}

fn differs(before: Option<f64>, now: Option<f64>) -> bool {
    before.zip(now).map_or(before != now, |(a, b)| {
        !results::Tolerance::SameProgram.is_same_number(a, b)
    })
}

fn term_moves(before: Option<&Estimate>, now: Option<&Estimate>, levels: &[f64]) -> Vec<Moved> {
    let (before, now) = match (before, now) {
        (Some(before), Some(now)) => (before, now),
        (Some(_), None) => return vec![Moved::Gone],
        (None, Some(_)) => return vec![Moved::New],
        (None, None) => return Vec::new(),
    };
    let kinds = [
        (
            Moved::Value,
            differs(before.term.beta, now.term.beta) || differs(before.term.se, now.term.se),
        ),
        (Moved::Sign, now.term.is_reverse_of(&before.term)),
        (
            Moved::Stars,
            before.term.stars(levels) != now.term.stars(levels),
        ),
    ];
    kinds
        .into_iter()
        .filter_map(|(kind, has_moved)| has_moved.then_some(kind))
        .collect()
}

fn compare(before: &Entry, now: &Entry, style: &Style, is_regression: bool) -> Vec<Change> {
    let content = &style.content;
    let mut changes = Vec::new();
    let mut add =
        |name: &Name, label, moved: Vec<Moved>, show: &dyn Fn(&Entry, usize) -> String| {
            let least = style.digits_of(name).unwrap_or(cells::USUAL_DIGITS);
            // A change that is too small for the usual digits gets as many as show it.
            let digits = (least..=12)
                .find(|digits| show(before, *digits) != show(now, *digits))
                .unwrap_or(least);
            if !moved.is_empty() {
                changes.push(Change {
                    id: now.column.id.clone(),
                    name: name.written.clone(),
                    before: show(before, digits),
                    now: show(now, digits),
                    moved,
                    since: before.task.progress.finished_at,
                    label,
                });
            }
        };
    let gone = before
        .estimates
        .iter()
        .filter(|old| now.estimate(&old.name).is_none());
    let names = now
        .estimates
        .iter()
        .chain(gone)
        .map(|estimate| &estimate.name);
    for name in names.filter(|name| is_regression && content.shows(name)) {
        let show = |entry: &Entry, digits| {
            let both = entry.estimate(name).map(|estimate| {
                let error = cells::second_line(entry, estimate, Below::Se, digits, digits);
                format!(
                    "{} {}",
                    cells::coefficient(entry, estimate, digits, &style.star_levels).plain(),
                    error.plain()
                )
            });
            both.unwrap_or_default().trim_end().to_owned()
        };
        let moved = term_moves(
            before.estimate(name),
            now.estimate(name),
            &style.star_levels,
        );
        add(
            name,
            content.labels.term(name, content.language),
            moved,
            &show,
        );
    }
    let gone = before
        .column
        .result
        .keys()
        .filter(|field| !now.column.result.contains_key(*field));
    let is_asked = |field: &String| style.fields.is_empty() || style.fields.contains(field);
    let is_shown =
        |field: &&String| is_asked(field) && (!is_regression || lines::is_statistic(field));
    for field in now.column.result.keys().chain(gone).filter(is_shown) {
        let has_moved = before
            .column
            .result
            .number(field)
            .zip(now.column.result.number(field))
            .map_or(before.text(field) != now.text(field), |(a, b)| {
                differs(Some(a), Some(b))
            });
        let show =
            |entry: &Entry, digits| cells::field(entry, field, Some(digits), is_regression).plain();
        let moved = Vec::from_iter(has_moved.then_some(Moved::Value));
        add(
            &Name::new(field),
            lines::field_label(field, content, is_regression),
            moved,
            &show,
        );
    }
    changes
}

pub struct Changes {
    pub list: Vec<Change>,
    /// How many tasks had an earlier result.
    compared: usize,
}

impl Changes {
    pub fn find(
        results: &Results,
        style: &Style,
        earlier: impl Fn(&Task) -> Result<Option<Task>>,
    ) -> Result<Self> {
        style.content.check(results)?;
        let is_regression = results.is_regression();
        let mut changes = Self {
            list: Vec::new(),
            compared: 0,
        };
        for entry in results.present().filter(|entry| entry.is_done()) {
            if let Some(old) = earlier(entry.task)? {
                let column = Column::from(&old);
                changes.list.extend(compare(
                    &Entry::new(&old, &column, false),
                    entry,
                    style,
                    is_regression,
                ));
                changes.compared += 1;
            }
        }
        Ok(changes)
    }

    pub fn lay_out(&self, results: &Results, style: &Style) -> Layout {
        let language = style.content.language;
        let word = |moved: &Moved| match moved {
            Moved::Value => None,
            Moved::Sign => Some(language.pick("sign", "符号")),
            Moved::Stars => Some(language.pick("stars", "星号")),
            Moved::New => Some(language.pick("new", "新增")),
            Moved::Gone => Some(language.pick("gone", "消失")),
        };
        let row = |change: &Change| {
            let moved = system::text::join(change.moved.iter().filter_map(word), ", ");
            let values = [&change.before, &change.now, &moved].map(|words| Cell::text(words));
            let labels = [Cell::text(change.id.as_str()), change.label.clone().into()];
            Row::new(Kind::Values, labels.into_iter().chain(values).collect())
        };
        let headings = language.pick(
            ["Task", "Row", "Before", "Now", "Moved"],
            ["任务", "行", "之前", "现在", "变化"],
        );
        let header = Row::new(Kind::Heading, headings.map(Cell::text).into());
        let moved = self.list.chunk_by(|a, b| a.id == b.id).count();
        let summary = match self.compared {
            0 => language
                .pick("No task has an earlier result.", "没有任务有更早的结果。")
                .to_owned(),
            compared => language.pick(
                format!("Tasks with an earlier result: {compared}. Changed: {moved}."),
                format!("有更早结果的任务：{compared}。有变化：{moved}。"),
            ),
        };
        Layout {
            caption: style.content.caption.clone(),
            rows: [header]
                .into_iter()
                .chain(self.list.iter().map(row))
                .collect(),
            label_columns: 2,
            notes: notes::all(Words::new(&summary), results, &style.content),
            continued: language.pick("(continued)", "（续）"),
            warnings: Vec::new(),
        }
    }
}
