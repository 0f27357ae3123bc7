//! A specification curve: the estimates from least to greatest, above the choices that led to each.

use itertools::Itertools;
use maud::{Markup, html};
use system::{Result, invalid, text};

use super::axis::Axis;
use super::canvas::{COLOURS, Canvas, GRID, LINE, MARGIN, SOFT, WIDTH, hundredths};
use super::points::Point;
use super::{axis, canvas, points};
use crate::tables::style::Content;

/// A key with more values is no choice but something like a seed, unless it is asked for.
const MOST_VALUES: usize = 16;
const MOST_ROWS: usize = 120;
const WIDEST_LABEL: f64 = 150.0;
/// For estimates whose intervals cover the null, and for the others: the point's colour, then the
/// interval's.
const SHADES: [(&str, &str); 2] = [("#8a929c", "#d5d9de"), (COLOURS[0], "#a5c3e6")];

/// A choice's name, and its values, each with the places of the estimates that have it.
type Choice = (String, Vec<(String, Vec<usize>)>);

/// Those that are asked for, or else each of the tasks' own keys that varies. `order` is the tasks'
/// own.
fn choices(sorted: &[Point], order: &[usize], content: &Content) -> Vec<Choice> {
    let choice = |name: String, value: &dyn Fn(&Point) -> String| -> Choice {
        let label = |value: String| match content.labels.or_name(&value).plain {
            label if label.is_empty() => content.language.pick("(none)", "（无）").to_owned(),
            label => label,
        };
        let mut values = points::by(order.iter().copied(), |at| label(value(&sorted[*at])));
        values
            .iter_mut()
            .for_each(|(_, places)| places.sort_unstable());
        (name, values)
    };
    let rows = content
        .rows
        .iter()
        .map(|(name, template)| choice(name.plain.clone(), &|point| point.entry.fill(template)));
    let indicators = content.indicators.iter().map(|indicator| {
        choice(indicator.label.plain.clone(), &|point| {
            indicator
                .holds(point.entry, false)
                .map_or("", |holds| content.language.yes_or_no(holds))
                .to_owned()
        })
    });
    let mut choices: Vec<Choice> = rows.chain(indicators).collect();
    if content.rows.is_empty() {
        let keys = order
            .iter()
            .flat_map(|at| sorted[*at].entry.task.spec.keys.keys())
            .unique();
        let of_key = |key: &String| {
            let value = |point: &Point| {
                point
                    .entry
                    .task
                    .spec
                    .keys
                    .get(key)
                    .map(text::of_value)
                    .unwrap_or_default()
                    .into()
            };
            choice(content.labels.or_name(key).plain, &value)
        };
        let term = choice("main_term".to_owned(), &|point| {
            point.entry.fill("{{main_term}}")
        });
        let all = keys.map(of_key).chain([term]);
        choices.splice(
            0..0,
            all.filter(|(_, values)| (2..=MOST_VALUES).contains(&values.len())),
        );
    }
    choices
}

fn median(sorted: &[Point], places: &[usize]) -> f64 {
    sorted[places[(places.len() - 1) / 2]]
        .value
        .midpoint(sorted[places[places.len() / 2]].value)
}

/// Upright strokes as one path for each shade, which keeps a thousand estimates small.
fn strokes(
    sorted: &[Point],
    places: &[usize],
    stroke: impl Fn(usize) -> Option<[f64; 3]>,
    width: f64,
    pen: Pen,
) -> Markup {
    let path = |is_clear: bool| -> String {
        places
            .iter()
            .filter(|at| sorted[**at].is_clear() == is_clear)
            .filter_map(|at| stroke(*at))
            .map(|ends| ends.map(hundredths))
            .map(|[x, from, to]| format!("M{x} {from}V{to}"))
            .collect()
    };
    html! {
        @for (shade, path) in SHADES.iter().zip([false, true].map(path)).filter(|(_, path)| !path.is_empty()) {
            path d=(path) fill="none" stroke=(if pen == Pen::Pale { shade.1 } else { shade.0 })
                stroke-width=(hundredths(width)) stroke-linecap=[(pen == Pen::Dot).then_some("round")] {}
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Pen {
    Pale,
    Dark,
    Dot,
}

/// Returns the note that explains it.
pub(super) fn draw(canvas: &mut Canvas, all: &[Point], content: &Content) -> Result<String> {
    let language = content.language;
    let mut numbered: Vec<(usize, Point)> =
        points::one_each(all)?.into_iter().enumerate().collect();
    numbered.sort_by(|a, b| a.1.value.total_cmp(&b.1.value));
    let sorted: Vec<Point> = numbered.iter().map(|(_, point)| *point).collect();
    let every: Vec<usize> = (0..sorted.len()).collect();
    let order = Vec::from_iter((0..sorted.len()).sorted_by_key(|at| numbered[*at].0));
    let choices = choices(&sorted, &order, content);
    let values = || choices.iter().flat_map(|(_, values)| values);
    if values().count() > MOST_ROWS {
        return Err(invalid!(
            "the choices have {} values, which is too many rows; name fewer with --row",
            values().count()
        ));
    }

    let axis = Axis::of(&sorted);
    let largest = sorted
        .iter()
        .map(|point| point.value.abs())
        .fold(0.0, f64::max);
    let shown = |value: f64| axis::label(value, largest / 100.0);
    let lines = |label: &str| canvas::wrap(label, WIDEST_LABEL, 2);
    let widest = values()
        .flat_map(|(label, _)| lines(label))
        .map(|line| canvas::width_of(&line))
        .fold(0.0, f64::max);
    let left = (MARGIN + widest + 6.0).max(Canvas::room_for(&axis));
    let right = WIDTH
        - MARGIN
        - if choices.is_empty() {
            6.0
        } else {
            canvas::width_of(&shown(-largest)).max(30.0) + 8.0
        };
    let step = (right - left) / sorted.len() as f64;
    let x = |at: usize| left + (at as f64 + 0.5) * step;
    let null = sorted[0].null();

    let clear = sorted.iter().filter(|point| point.is_clear()).count();
    let unclear = sorted
        .iter()
        .filter(|point| point.interval.is_some())
        .count()
        - clear;
    if clear + unclear > 0 {
        let names = language.pick(
            [
                format!("Interval includes {null} ({unclear})"),
                format!("Interval excludes {null} ({clear})"),
            ],
            [
                format!("区间包含 {null}（{unclear} 个）"),
                format!("区间不含 {null}（{clear} 个）"),
            ],
        );
        canvas.key(&names, |nth, (x, y)| html! { circle cx=(hundredths(x)) cy=(y) r="2.5" fill=(SHADES[nth].0) {} });
    }
    let top = canvas.y;
    let y = canvas.upright_axis(
        axis,
        &points::axis_title(&sorted[0], content),
        null,
        (left, right),
        170.0,
    );
    let is_dense = step < 3.0;
    let interval = |at: usize| {
        sorted[at]
            .interval
            .map(|(low, high)| [x(at), y.at(low), y.at(high)])
    };
    // Where there is no room for gaps, the intervals overlap a little and form a band with no
    // stripes.
    canvas.add(strokes(
        &sorted,
        &every,
        interval,
        if is_dense {
            step + 0.15
        } else {
            (step * 0.4).min(2.2)
        },
        Pen::Pale,
    ));
    canvas.line((left, y.at(null)), (right, y.at(null)), canvas::INK, false);
    let dot = |at: usize, y: f64| Some([x(at), y - 0.01, y + 0.01]);
    let size = (step * 0.8).clamp(1.6, 4.6);
    canvas.add(strokes(
        &sorted,
        &every,
        |at| dot(at, y.at(sorted[at].value)),
        size,
        Pen::Dot,
    ));

    canvas.y += 6.0;
    for (nth, (name, values)) in choices.iter().enumerate() {
        canvas.y += 3.0;
        if nth == 0 {
            canvas.text(
                &[language.pick("Median", "中位数").to_owned()],
                WIDTH - MARGIN,
                canvas.y + LINE / 2.0,
                "end",
            );
        }
        canvas.title(name, MARGIN, "start");
        canvas.y -= 5.0;
        for (label, places) in values {
            let label = lines(label);
            let middle = canvas.y + label.len() as f64 * LINE / 2.0;
            canvas.text(&label, left - 6.0, middle, "end");
            canvas.line((left, middle), (right, middle), GRID, false);
            canvas.add(match is_dense {
                true => strokes(
                    &sorted,
                    places,
                    |at| Some([x(at), middle - 3.5, middle + 3.5]),
                    step.min(1.2),
                    Pen::Dark,
                ),
                false => strokes(&sorted, places, |at| dot(at, middle), size, Pen::Dot),
            });
            canvas.text(
                &[shown(median(&sorted, places))],
                WIDTH - MARGIN,
                middle,
                "end",
            );
            canvas.y += label.len() as f64 * LINE;
        }
    }
    canvas.y += 4.0;
    let bottom = canvas.y;
    canvas.line((left, bottom), (right, bottom), SOFT, false);
    for (at, point) in sorted.iter().enumerate() {
        if (canvas.link)(&point.shown()).is_some() {
            let [x, y, width, height] =
                [x(at) - step / 2.0, top, step, bottom - top].map(hundredths);
            canvas.add_point(
                point,
                html! { rect x=(x) y=(y) width=(width) height=(height) fill-opacity="0" {} },
            );
        }
    }
    let count = sorted.len();
    let middle = shown(median(&sorted, &every));
    let counted = text::count(count, "specification");
    let title = language.pick(
        format!("{counted}, sorted by estimate"),
        format!("{count} 个设定，按估计值排序"),
    );
    canvas.text(&[title], (left + right) / 2.0, bottom + 9.0, "middle");
    canvas.y += LINE + 6.0;
    let middle = language.pick(
        format!("The median estimate is {middle}."),
        format!("估计值的中位数为 {middle}。"),
    );
    Ok(points::explanation(&sorted, language) + &middle)
}
