//! A coefficient plot: a row for each term or task, on one axis.

use std::collections::HashMap;

use itertools::Itertools;
use system::{Result, invalid};

use super::axis::Axis;
use super::canvas::{COLOURS, Canvas, GRID, INK, LINE, MARGIN, SOFT, WIDTH};
use super::points::Point;
use super::{canvas, points};
use crate::tables::entries::Results;
use crate::tables::style::Content;

const MOST_POINTS: usize = 250;
const WIDEST_LABEL: f64 = 190.0;
/// Between the series of one row.
const STEP: f64 = 7.0;

struct Row<'a> {
    label: Vec<String>,
    /// Each with its series.
    points: Vec<(usize, Point<'a>)>,
}

/// Points with one label share a row, as long as they are of different series.
fn rows<'a>(
    points: Vec<Point<'a>>,
    label: impl Fn(&Point) -> String,
    series: impl Fn(&Point) -> usize,
) -> Vec<Row<'a>> {
    let mut rows: Vec<Row> = Vec::new();
    for (label, own) in points::by(points, |point| label(point)) {
        let start = rows.len();
        let mut counts = HashMap::new();
        for point in own {
            let at = start
                + *counts
                    .entry(series(&point))
                    .and_modify(|count| *count += 1)
                    .or_insert(0);
            if at == rows.len() {
                rows.push(Row {
                    label: canvas::wrap(&label, WIDEST_LABEL, 3),
                    points: Vec::new(),
                });
            }
            rows[at].points.push((series(&point), point));
        }
    }
    rows
}

type Sections<'a> = Vec<(String, Vec<Row<'a>>)>;

/// With one estimate a task, rows are tasks and series are groups. With more, rows are terms and
/// series are tasks, unless there are too many of those to tell apart: each term then has a section
/// of tasks.
fn arrange<'a>(
    all: &[Point<'a>],
    results: &Results,
    content: &Content,
) -> Result<(Vec<String>, Sections<'a>)> {
    let term = |point: &Point| {
        content
            .labels
            .term(&point.estimate.name, content.language)
            .plain
    };
    let heading = |point: &Point| content.heading(point.entry).plain;
    let group = |point: &Point| points::group(point, content);
    let task = |point: &Point| {
        [group(point), heading(point)]
            .join(", ")
            .trim_matches([',', ' '])
            .to_owned()
    };
    let panels = points::panels(all, |point| *point, content);
    let has_several = all
        .chunk_by(Point::is_of_same_task)
        .any(|own| own.len() > 1);
    let are_tasks_distinct = panels.iter().all(|(_, own)| {
        own.iter().map(task).unique().count() == own.chunk_by(Point::is_of_same_task).count()
    });
    let by_term =
        has_several && are_tasks_distinct && all.iter().map(task).unique().count() <= COLOURS.len();
    let name: &dyn Fn(&Point) -> String = if by_term { &task } else { &group };
    let legend: Vec<String> = all.iter().map(name).unique().collect();
    if legend.len() > COLOURS.len() {
        return Err(invalid!(
            "--group-by gives {} groups, and a plot can tell {} apart",
            legend.len(),
            COLOURS.len()
        ));
    }
    let series = |point: &Point| {
        legend
            .iter()
            .position(|other| *other == name(point))
            .unwrap_or(0)
    };
    let order = content.terms(results);
    let mut sections = Vec::new();
    for (title, mut own) in panels {
        if has_several {
            own.sort_by_cached_key(|point| {
                order.iter().position(|name| {
                    name.key == point.estimate.name.key
                        || name.also.contains(&point.estimate.name.key)
                })
            });
        }
        if by_term {
            sections.push((title, rows(own, term, series)));
        } else if has_several {
            let titled = |term: String| {
                if title.is_empty() {
                    term
                } else {
                    format!("{title}, {term}")
                }
            };
            sections.extend(
                points::by(own, term)
                    .into_iter()
                    .map(|(term, own)| (titled(term), rows(own, heading, series))),
            );
        } else {
            sections.push((title, rows(own, heading, series)));
        }
    }
    Ok((legend, sections))
}

/// Returns the note that explains it.
pub(super) fn draw(
    canvas: &mut Canvas,
    all: &[Point],
    results: &Results,
    content: &Content,
) -> Result<String> {
    if all.len() > MOST_POINTS {
        return Err(invalid!(
            "{} estimates are too many rows; choose with --keep, or use --kind curve",
            all.len()
        ));
    }
    let (legend, sections) = arrange(all, results, content)?;
    let labels = sections
        .iter()
        .flat_map(|(_, rows)| rows)
        .flat_map(|row| &row.label);
    let left = MARGIN
        + labels
            .map(|line| canvas::width_of(line))
            .fold(12.0, f64::max)
        + 6.0;
    let right = WIDTH - 20.0;
    let axis = Axis::of(all).between(left, right);
    let spread = (legend.len() - 1) as f64 * STEP;
    let height = |row: &Row| (row.label.len() as f64 * LINE + 6.0).max(spread + 17.0);
    let null = axis.at(all[0].null());

    canvas.legend(&legend);
    for (nth, (title, rows)) in sections.iter().enumerate() {
        canvas.y += if nth > 0 { 6.0 } else { 0.0 };
        canvas.title(title, MARGIN, "start");
        let top = canvas.y;
        let bottom = canvas.y + rows.iter().map(height).sum::<f64>();
        for (value, _) in axis.ticks() {
            canvas.line((axis.at(value), top), (axis.at(value), bottom), GRID, false);
        }
        canvas.line((null, top), (null, bottom), INK, false);
        for row in rows {
            let middle = canvas.y + height(row) / 2.0;
            canvas.text(&row.label, left - 6.0, middle, "end");
            for (series, point) in &row.points {
                let y = middle - spread / 2.0 + *series as f64 * STEP;
                canvas.estimate(point, *series, |value| (axis.at(value), y));
            }
            canvas.y += height(row);
        }
    }
    let bottom = canvas.y;
    canvas.line((left, bottom), (right, bottom), SOFT, false);
    for (value, label) in axis.ticks() {
        canvas.text(&[label], axis.at(value), bottom + 9.0, "middle");
    }
    let title = canvas::wrap(&points::axis_title(&all[0], content), right - left, 2);
    canvas.text(
        &title,
        (left + right) / 2.0,
        bottom + 17.0 + title.len() as f64 * LINE / 2.0,
        "middle",
    );
    canvas.y += 20.0 + title.len() as f64 * LINE;
    Ok(points::explanation(all, content.language))
}
