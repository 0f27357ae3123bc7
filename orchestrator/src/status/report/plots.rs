//! The page's timeline, as inline SVG: who did what when.

use std::collections::BTreeMap;

use maud::{Markup, html};
use paper::plot::axis::round_values;
use task_core::{State, Task};

use crate::screen;

const WIDTH: f64 = 900.0;
const LEFT: f64 = 145.0;
const RIGHT: f64 = WIDTH - 30.0;
const ROW: f64 = 24.0;

/// Tasks that do not overlap: each with its start, its end and its index.
type Lane = Vec<(f64, f64, usize)>;

fn svg(rows: usize, body: Markup) -> Markup {
    html! { svg.timeline viewBox={ "0 0 " (WIDTH) " " ((rows + 1) as f64 * ROW + 4.0) } role="img" aria-label="timeline" { (body) } }
}

/// A coordinate, to a tenth of a pixel.
fn tenths(value: f64) -> f64 {
    (value * 10.0).round() / 10.0
}

/// Round values from 0 to `high`, each with a grid line and a label.
fn axis(high: f64, x: impl Fn(f64) -> f64, rows: usize, label: impl Fn(f64) -> String) -> Markup {
    let (ticks, _) = round_values(0.0, high, 6.0);
    let bottom = rows as f64 * ROW;
    html! {
        @for tick in ticks {
            line class=(if tick == 0.0 { "zero" } else { "grid" }) x1=(x(tick)) x2=(x(tick)) y2=(bottom) {}
            text.tick x=(x(tick)) y=(bottom + 17.0) { (label(tick)) }
        }
    }
}

/// One lane for each teammate, or several where an owner ran tasks at once. `anchor` links a task
/// by its index.
pub(super) fn timeline(tasks: &[Task], anchor: impl Fn(usize) -> String) -> Option<Markup> {
    let bar = |(at, task): (usize, &Task)| {
        Some((
            task.progress.started_at?,
            task.progress.seconds()?,
            at,
            task.progress.owner.clone()?,
        ))
    };
    let mut bars: Vec<_> = tasks.iter().enumerate().filter_map(bar).collect();
    bars.sort_by_key(|(start, ..)| *start);
    let origin = bars.first()?.0;
    let mut lanes: BTreeMap<String, Vec<Lane>> = BTreeMap::new();
    for (start, seconds, at, owner) in bars {
        let from = start.duration_since(origin).as_secs_f64();
        let own = lanes.entry(owner).or_default();
        match own
            .iter_mut()
            .find(|lane| lane.last().is_some_and(|(_, end, _)| *end <= from))
        {
            Some(lane) => lane.push((from, from + seconds, at)),
            None => own.push(vec![(from, from + seconds, at)]),
        }
    }
    let lanes: Vec<_> = lanes
        .iter()
        .flat_map(|(owner, own)| own.iter().map(move |lane| (owner, lane)))
        .collect();
    let span = lanes
        .iter()
        .flat_map(|(_, lane)| lane.iter().map(|(_, end, _)| *end))
        .fold(0.001, f64::max);
    let x = |seconds: f64| tenths(LEFT + seconds / span * (RIGHT - LEFT));
    let (unit, size) = [("h", 3600.0), ("min", 60.0)]
        .into_iter()
        .find(|(_, size)| span > 3.0 * size)
        .unwrap_or(("s", 1.0));
    let label = |tick: f64| format!("{} {unit}", (tick * 1e4).round() / 1e4);
    let body = html! {
        (axis(span / size, |time| x(time * size), lanes.len(), label))
        @for (row, (owner, lane)) in lanes.iter().enumerate() {
            @let y = row as f64 * ROW;
            text y=(y + 16.0) { (screen::fit(owner, 20)) }
            @for (from, to, at) in lane.iter() {
                @let task = &tasks[*at];
                @let wide = tenths(x(*to) - x(*from) - 1.0).max(1.0);
                a href=(anchor(*at)) class=(if task.progress.state == State::Done { "done" } else { "failed" }) {
                    title { (task.id) ": " (task.label()) ", " (screen::duration(to - from)) }
                    rect x=(x(*from)) y=(y + 3.0) width=(wide) height="18" rx="3" {}
                    @if wide > 8.0 * task.id.as_str().len() as f64 {
                        text x=(tenths(x(*from) + wide / 2.0)) y=(y + 16.0) { (task.id) }
                    }
                }
            }
        }
    };
    Some(svg(lanes.len(), body))
}
