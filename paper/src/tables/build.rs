//! Puts a table together: its header, its panels, and the rows that all panels share.

use results::field::{BETA, SE, TERMS};
use system::{Result, text};

use super::entries::{Entry, Estimate, Results};
use super::grid::{Grid, Panel};
use super::layout::{Cell, Kind, Layout, Row};
use super::lines::Line;
use super::names::Name;
use super::style::{Below, Style};
use super::words::Words;
use super::{cells, layout, lines, notes};

struct Builder<'a> {
    results: &'a Results<'a>,
    style: &'a Style,
    grid: Grid<'a>,
    below: Below,
    is_regression: bool,
    /// All that any result absorbs.
    absorbed: Vec<Name>,
}

pub fn lay_out(results: &Results, style: &Style) -> Result<Layout> {
    let content = &style.content;
    let mut warnings = content.check(results)?;
    let grid = if style.transpose {
        // With a row for each task, a panel is one more column of labels.
        Grid::new(
            results,
            &content
                .panel_by
                .iter()
                .chain(&content.group_by)
                .cloned()
                .collect::<Vec<_>>(),
            None,
        )
    } else {
        Grid::new(results, &content.group_by, content.panel_by.as_ref())
    };
    let (lines, below) = lines::plan(results, &grid, style)?;
    let builder = Builder {
        results,
        style,
        grid,
        below,
        is_regression: results.is_regression(),
        absorbed: results.absorbed().collect(),
    };

    let names = Vec::from_iter(lines.iter().filter_map(|line| match line {
        Line::Term(name) => Some(name),
        _ => None,
    }));
    let shown = Vec::from_iter(names.iter().flat_map(|name| {
        results
            .present()
            .filter_map(move |entry| Some((entry, entry.estimate(name)?)))
    }));
    warnings.extend(builder.warnings(&names));
    let explanation = match shown.is_empty() {
        true => Words::default(),
        false => notes::explanation(results, &builder.grid, &lines, &shown, style, below),
    };
    let layout = Layout {
        caption: content.caption.clone(),
        rows: [builder.header(), builder.body(&lines)].concat(),
        label_columns: 1,
        notes: notes::all(explanation, results, content),
        continued: content.language.pick("(continued)", "（续）"),
        warnings,
    };
    Ok(if style.transpose {
        transposed(layout)
    } else {
        layout
    })
}

fn labelled(kind: Kind, label: Words, cells: impl Iterator<Item = Cell>) -> Row {
    Row::new(kind, [label.into()].into_iter().chain(cells).collect())
}

fn is_blank(row: &Row) -> bool {
    row.cells[1..].iter().all(|cell| cell.words.is_empty())
}

/// The cell that all of these agree on; an empty one if there are none.
fn agreed(mut cells: impl Iterator<Item = Cell>) -> Option<Cell> {
    let first = cells.next().unwrap_or_default();
    cells.all(|cell| cell.words == first.words).then_some(first)
}

/// Whether a printed number leaves open the way to round it to these digits.
fn is_halfway(entry: &Entry, name: &Name, digits: usize) -> bool {
    let Some(Estimate { term, .. }) = entry.estimate(name) else {
        return false;
    };
    [(BETA, term.beta), (SE, term.se)]
        .into_iter()
        .any(|(field, value)| {
            value.is_some_and(|value| {
                cells::is_halfway(value, digits)
                    && entry.column.result.digits(&term.path(field), value)
                        == Some(digits as i32 + 1)
            })
        })
}

impl<'a> Builder<'a> {
    fn estimates(&self, name: &'a Name) -> impl Iterator<Item = &'a Estimate> + Clone + use<'a> {
        self.results
            .present()
            .filter_map(move |entry| entry.estimate(name))
    }

    fn digits(&self, name: &'a Name) -> usize {
        self.style
            .digits_of(name)
            .unwrap_or_else(|| cells::enough_digits(self.estimates(name)))
    }

    fn warnings(&self, names: &[&'a Name]) -> Vec<String> {
        let terms = |name| {
            self.estimates(name)
                .map(|estimate| &estimate.term)
                .filter(|term| term.beta.is_some())
        };
        let has_p =
            |term: &results::Term| term.p.or(term.p_max).is_some() || term.given_stars.is_some();
        let has_stars =
            !self.style.star_levels.is_empty() && names.iter().any(|name| terms(name).any(has_p));
        let is_lost = |name: &&&'a Name| {
            let digits = self.digits(name);
            digits < cells::MOST_DIGITS && cells::are_too_few(digits, self.estimates(name))
        };
        let lost = names.iter().filter(is_lost).map(|name| &name.written);
        let lacking = names
            .iter()
            .filter(|name| has_stars && !terms(name).all(has_p))
            .map(|name| &name.written);
        let is_halfway = |name: &&&'a Name| {
            let digits = self.style.digits_of(name);
            digits.is_some_and(|digits| {
                self.results
                    .present()
                    .any(|entry| is_halfway(entry, name, digits))
            })
        };
        let halfway = names.iter().filter(is_halfway).map(|name| &name.written);
        let lacks_interval = |entry: &Entry| {
            let mut shown = names.iter().filter_map(|name| entry.estimate(name));
            self.below == Below::Ci
                && shown.any(|it| it.term.se.is_some() && entry.interval(it).is_none())
        };
        let kinds = [
            (notes::NO_INTERVAL, self.results.ids(lacks_interval)),
            (
                "a printed value lies halfway, so its last digit may be one off; show one more \
                 with --digits for",
                text::list_first(halfway, 10),
            ),
            (
                "a value shows as zero, so give --digits NAME=N for",
                text::list_first(lost, 10),
            ),
            (
                "a result with no p gets no stars, in",
                text::list_first(lacking, 10),
            ),
        ];
        kinds
            .iter()
            .filter(|(_, names)| !names.is_empty())
            .map(|(kind, names)| format!("{kind}: {names}"))
            .collect()
    }

    fn header(&self) -> Vec<Row> {
        let groups = &self.grid.groups;
        let content = &self.style.content;
        let row = |kind, cell: &dyn Fn(usize) -> Cell| {
            labelled(kind, Words::default(), (0..groups.len()).map(cell))
        };
        let group_row = |level: usize| {
            row(Kind::Group, &|at| Cell {
                continues: at > 0 && groups[at - 1][..=level] == groups[at][..=level],
                ..content.labels.or_name(&groups[at][level]).into()
            })
        };
        let mut rows: Vec<Row> = (0..groups.first().map_or(0, Vec::len))
            .map(group_row)
            .collect();
        let has_panels = self.grid.panels.len() > 1;
        rows.push(row(
            Kind::Heading,
            &|at| match self.grid.column(at).next() {
                None => Cell::default(),
                Some(_) if has_panels || (self.is_regression && !self.style.with_ids) => {
                    Cell::text(&format!("({})", at + 1))
                }
                Some(entry) => Cell::text(entry.column.id.as_str()),
            },
        ));
        // A title that differs between the panels would be wrong for some of them.
        let title = |at| {
            agreed(
                self.grid
                    .column(at)
                    .map(|entry| content.heading(entry).into()),
            )
            .unwrap_or_default()
        };
        let titles = row(Kind::Heading, &title);
        let repeats = |row: &Row| {
            row.cells
                .iter()
                .zip(&titles.cells)
                .all(|(above, title)| above.words == title.words)
        };
        if !is_blank(&titles) && !rows.iter().any(repeats) {
            rows.push(titles);
        }
        rows
    }

    fn label(&self, line: &Line) -> Words {
        match line {
            Line::Term(name) => self
                .style
                .content
                .labels
                .term(name, self.style.content.language),
            Line::Indicator(indicator) => indicator.label.clone(),
            Line::Template(label, _) | Line::Field(label, _) => label.clone(),
            Line::State => Words::new(self.style.content.language.pick("state", "状态")),
        }
    }

    fn cell(&self, line: &Line, entry: &Entry) -> Cell {
        let content = &self.style.content;
        match line {
            Line::State => Cell::text(&entry.column.word),
            Line::Template(_, template) => content.labels.or_name(&entry.fill(template)).into(),
            Line::Indicator(indicator) if entry.is_done() => {
                let is_effect = self.absorbed.iter().any(|name| indicator.covers(name));
                let Some(holds) = indicator.holds(entry, is_effect) else {
                    return Cell::default();
                };
                let word = content.language.yes_or_no(holds);
                let is_absorbed = entry.absorbed().iter().any(|name| indicator.covers(name));
                let path = if is_absorbed { "absorbed" } else { TERMS }.to_owned();
                Cell {
                    shows: Some(entry.shown(path)),
                    ..content.labels.or_name(word).into()
                }
            }
            Line::Field(_, field) if entry.is_done() => {
                let usual = self.is_regression.then_some(if entry.is_written() {
                    cells::ALL_DIGITS
                } else {
                    cells::USUAL_DIGITS
                });
                let digits = self.style.digits_of(&Name::new(field)).or(usual);
                let cell = cells::field(entry, field, digits, self.is_regression);
                let label = content
                    .labels
                    .get(&cell.words.plain)
                    .filter(|_| cell.is_text() && cell.shows.is_some());
                Cell {
                    words: label.unwrap_or(cell.words),
                    ..cell
                }
            }
            _ => Cell::default(),
        }
    }

    fn rows(&self, line: &Line, panel: &Panel) -> Vec<Row> {
        let style = self.style;
        let row = |kind, label, cell: &dyn Fn(&Entry) -> Option<Cell>| {
            labelled(
                kind,
                label,
                panel
                    .columns
                    .iter()
                    .map(|entry| entry.and_then(cell).unwrap_or_default()),
            )
        };
        let Line::Term(name) = line else {
            return vec![row(Kind::Values, self.label(line), &|entry| {
                Some(self.cell(line, entry))
            })];
        };
        let usual = self.digits(name);
        let digits = |entry: &Entry| match style.digits_of(name) {
            Some(chosen) => chosen,
            None if entry.is_written() => cells::ALL_DIGITS,
            None => usual + usize::from(is_halfway(entry, name, usual)),
        };
        let first = row(Kind::Values, self.label(line), &|entry| {
            Some(cells::coefficient(
                entry,
                entry.estimate(name)?,
                digits(entry),
                &style.star_levels,
            ))
        });
        let (field, usual_digits) = match self.below {
            Below::T => ("t", 2),
            Below::Ci => ("ci", usual),
            Below::P => ("p", cells::USUAL_DIGITS),
            Below::Se | Below::None => ("se", usual),
        };
        let test_digits = style.digits_of(&Name::new(field)).unwrap_or(usual_digits);
        let label = style
            .content
            .labels
            .get(field)
            .unwrap_or_else(|| Words::new(if style.transpose { field } else { "" }));
        let second = row(Kind::Below, label, &|entry| {
            Some(cells::second_line(
                entry,
                entry.estimate(name)?,
                self.below,
                digits(entry),
                test_digits,
            ))
        });
        if is_blank(&first)
            && self.grid.panels.len() > 1
            && self.results.estimates().next().is_some()
        {
            return Vec::new();
        }
        if is_blank(&second) {
            vec![first]
        } else {
            vec![first, second]
        }
    }

    /// A line that is the same in every panel, which then stands once under them all.
    fn shared_row(&self, line: &Line) -> Option<Row> {
        if self.grid.panels.len() == 1 || matches!(line, Line::Term(_)) {
            return None;
        }
        let counts =
            |entry: &&Entry| entry.is_done() || matches!(line, Line::Template(..) | Line::State);
        let cell = |at| {
            agreed(
                self.grid
                    .column(at)
                    .filter(counts)
                    .map(|entry| self.cell(line, entry)),
            )
        };
        let cells: Option<Vec<Cell>> = (0..self.grid.groups.len()).map(cell).collect();
        Some(labelled(Kind::Values, self.label(line), cells?.into_iter()))
    }

    fn body(&self, lines: &[Line]) -> Vec<Row> {
        let shared: Vec<Option<Row>> = lines.iter().map(|line| self.shared_row(line)).collect();
        let mut body = Vec::new();
        for (nth, panel) in self.grid.panels.iter().enumerate() {
            let mut rows: Vec<Row> = Vec::new();
            let mut is_after_term = false;
            for (line, _) in lines
                .iter()
                .zip(&shared)
                .filter(|(_, shared)| shared.is_none())
            {
                let is_term = matches!(line, Line::Term(_));
                let start = rows.len();
                rows.extend(self.rows(line, panel));
                if let Some(row) = rows.get_mut(start) {
                    row.has_rule_above = is_after_term && !is_term && panel.name.is_none();
                }
                is_after_term = is_term;
            }
            self.show_states(&mut rows, panel);
            if let Some(name) = &panel.name {
                let title = self.style.content.panel_title(nth, name);
                let title = labelled(
                    Kind::Panel,
                    title,
                    panel.columns.iter().map(|_| Cell::default()),
                );
                body.push(Row {
                    has_rule_above: nth > 0,
                    ..title
                });
            }
            body.extend(rows);
        }
        body.extend(
            shared
                .into_iter()
                .flatten()
                .enumerate()
                .map(|(nth, row)| Row {
                    has_rule_above: nth == 0,
                    ..row
                }),
        );
        body
    }

    /// A task that is not done has its state at the top of its column.
    fn show_states(&self, rows: &mut Vec<Row>, panel: &Panel) {
        for (at, entry) in panel.columns.iter().enumerate() {
            if let Some(entry) = entry.filter(|entry| !entry.is_done()) {
                if rows.is_empty() {
                    rows.push(Row::new(
                        Kind::Values,
                        vec![Cell::default(); panel.columns.len() + 1],
                    ));
                }
                rows[0].cells[at + 1] = Cell::text(&entry.column.word);
            }
        }
    }
}

pub(super) fn transposed(layout: Layout) -> Layout {
    let label_columns = layout.header_and_body().0.len();
    let once = |cell: Cell| {
        if cell.continues {
            Cell::default()
        } else {
            cell
        }
    };
    let cells: Vec<Vec<Cell>> = layout
        .rows
        .into_iter()
        .map(|row| row.cells.into_iter().map(once).collect())
        .collect();
    let row = |(down, cells)| {
        Row::new(
            if down == 0 {
                Kind::Heading
            } else {
                Kind::Values
            },
            cells,
        )
    };
    Layout {
        rows: layout::transposed(&cells)
            .into_iter()
            .enumerate()
            .map(row)
            .collect(),
        label_columns,
        ..layout
    }
}
