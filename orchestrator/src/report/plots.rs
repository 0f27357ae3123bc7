//! The page's two pictures, as inline SVG: coefficients with their intervals, and who did what when.

use std::collections::BTreeMap;
use std::fmt::Write;

use board_core::Table;
use task_core::{State, Task};

use crate::screen;
use crate::tables::markup::xml;

const WIDTH: f64 = 900.0;
const LEFT: f64 = 290.0;
const RIGHT: f64 = WIDTH - 30.0;
const ROW: f64 = 24.0;
/// The normal distribution's 97.5th percentile.
const Z: f64 = 1.959_964;

/// Tasks that do not overlap: each with its start, its end and its index.
type Lane = Vec<(f64, f64, usize)>;

fn svg(rows: usize, label: &str, body: &str) -> String {
    format!(
        r#"<svg viewBox="0 0 {WIDTH} {}" role="img" aria-label="{label}">{body}</svg>"#,
        (rows + 1) as f64 * ROW + 4.0
    )
}

/// Round values between `low` and `high`, each with a grid line and a label.
fn axis(
    body: &mut String,
    (low, high): (f64, f64),
    x: impl Fn(f64) -> f64,
    rows: usize,
    label: impl Fn(f64, f64) -> String,
) {
    let rough = (high - low) / 6.0;
    let power = 10f64.powf(rough.log10().floor());
    let step =
        [1.0, 2.0, 5.0, 10.0].into_iter().map(|times| times * power).find(|step| *step >= rough).unwrap_or(rough);
    let bottom = rows as f64 * ROW;
    for tick in (0..12).map(|nth| ((low / step).ceil() + f64::from(nth)) * step + 0.0).take_while(|tick| *tick <= high)
    {
        let (at, class) = (x(tick), if tick == 0.0 { "zero" } else { "grid" });
        let _ = write!(body, r#"<line class="{class}" x1="{at:.1}" x2="{at:.1}" y2="{bottom}"/>"#);
        let _ = write!(body, r#"<text class="tick" x="{at:.1}" y="{}">{}</text>"#, bottom + 17.0, label(tick, step));
    }
}

/// Each coefficient with its 95% interval. `anchor` gives the link to a column's evidence.
pub(super) fn coefficients(table: &Table, anchor: impl Fn(usize) -> String) -> Option<String> {
    let estimate = |(at, column): (usize, &Option<board_core::Column>)| {
        let column = column.as_ref()?;
        Some((at, format!("{} {}", column.id, column.title), column.number("beta")?, Z * column.number("se")?.abs()))
    };
    let estimates: Vec<_> = table.columns.iter().enumerate().filter_map(estimate).collect();
    let (low, high) = estimates
        .iter()
        .fold((0.0f64, 0.0f64), |(low, high), (.., beta, reach)| (low.min(beta - reach), high.max(beta + reach)));
    if !(high - low).is_normal() {
        return None;
    }
    let (x, mut body) = (|value: f64| LEFT + (value - low) / (high - low) * (RIGHT - LEFT), String::new());
    axis(&mut body, (low, high), x, estimates.len(), |tick, step| {
        format!("{tick:.*}", (-step.log10().floor()).max(0.0) as usize)
    });
    for (row, (at, title, beta, reach)) in estimates.iter().enumerate() {
        let (y, class) = ((row as f64 + 0.5) * ROW, if beta.abs() > *reach { "clear" } else { "unclear" });
        let (from, to, label) = (beta - reach, beta + reach, xml(&screen::fit(title, 40)));
        let _ = write!(
            body,
            r#"<a href="{}" class="{class}"><title>{beta:.4} [{from:.4}, {to:.4}]</title><text y="{}">{label}</text><line x1="{:.1}" x2="{:.1}" y1="{y}" y2="{y}"/><circle cx="{:.1}" cy="{y}" r="4"/></a>"#,
            anchor(*at),
            y + 4.0,
            x(from),
            x(to),
            x(*beta)
        );
    }
    Some(svg(estimates.len(), "coefficient plot", &body))
}

/// One lane for each teammate, or several where an owner ran tasks at once. `anchor` links a task by its index.
pub(super) fn timeline(tasks: &[Task], anchor: impl Fn(usize) -> String) -> Option<String> {
    let bar = |(at, task): (usize, &Task)| {
        Some((task.progress.started_at?, task.progress.seconds()?, at, task.progress.owner.clone()?))
    };
    let mut bars: Vec<_> = tasks.iter().enumerate().filter_map(bar).collect();
    bars.sort_by_key(|(start, ..)| *start);
    let origin = bars.first()?.0;
    let mut lanes: BTreeMap<String, Vec<Lane>> = BTreeMap::new();
    for (start, seconds, at, owner) in bars {
        let (from, own) = (start.duration_since(origin).as_secs_f64(), lanes.entry(owner).or_default());
        match own.iter_mut().find(|lane| lane.last().is_some_and(|(_, end, _)| *end <= from)) {
            Some(lane) => lane.push((from, from + seconds, at)),
            None => own.push(vec![(from, from + seconds, at)]),
        }
    }
    let lanes: Vec<_> = lanes.iter().flat_map(|(owner, own)| own.iter().map(move |lane| (owner, lane))).collect();
    let span = lanes.iter().flat_map(|(_, lane)| lane.iter().map(|(_, end, _)| *end)).fold(0.001, f64::max);
    let (x, mut body) = (|seconds: f64| LEFT / 2.0 + seconds / span * (RIGHT - LEFT / 2.0), String::new());
    let (unit, size) =
        [("h", 3600.0), ("min", 60.0)].into_iter().find(|(_, size)| span > 3.0 * size).unwrap_or(("s", 1.0));
    axis(
        &mut body,
        (0.0, span / size),
        |time| x(time * size),
        lanes.len(),
        |tick, _| format!("{} {unit}", (tick * 1e4).round() / 1e4),
    );
    for (row, (owner, lane)) in lanes.iter().enumerate() {
        let y = row as f64 * ROW;
        let _ = write!(body, r#"<text y="{}">{}</text>"#, y + 16.0, xml(&screen::fit(owner, 20)));
        for (from, to, at) in lane.iter() {
            let (task, left, wide) = (&tasks[*at], x(*from), (x(*to) - x(*from) - 1.0).max(1.0));
            let class = if task.progress.state == State::Done { "done" } else { "failed" };
            let (id, about) = (
                xml(task.id.as_str()),
                xml(&format!("{}: {}, {}", task.id, task.label(), screen::duration(to - from))),
            );
            let fits = wide > 8.0 * task.id.as_str().len() as f64;
            let name = if fits {
                format!(r#"<text x="{:.1}" y="{}">{id}</text>"#, left + wide / 2.0, y + 16.0)
            } else {
                String::new()
            };
            let shape = format!(r#"<rect x="{left:.1}" y="{}" width="{wide:.1}" height="18" rx="3"/>"#, y + 3.0);
            let _ =
                write!(body, r#"<a href="{}" class="{class}"><title>{about}</title>{shape}{name}</a>"#, anchor(*at));
        }
    }
    Some(svg(lanes.len(), "timeline", &body))
}
