//! An event study: estimates by event time, with the reference period at the null.

use std::collections::HashSet;

use itertools::Itertools;
use system::{Result, invalid, text};

use super::axis::Axis;
use super::canvas::{COLOURS, Canvas, LINE, MARGIN, SOFT, WIDTH};
use super::points::Point;
use super::{Options, axis, canvas, event_time, points};
use crate::tables::entries::Results;
use crate::tables::style::Content;

type Timed<'a> = (f64, Point<'a>);

fn number(words: &str) -> Option<f64> {
    words
        .trim()
        .replace('−', "-")
        .parse()
        .ok()
        .filter(|time: &f64| time.abs() < 1e9)
        .map(|time| time + 0.0)
}

/// The terms whose names or labels give a time. Unless `--keep` chose them, they are those of one
/// family, since a control may have a digit in its name too.
fn by_name<'a>(all: &[Point<'a>], content: &Content) -> Result<Vec<Timed<'a>>> {
    let mut labelled = Vec::new();
    let mut named = Vec::new();
    let names = Vec::from_iter(all.iter().map(|point| &*point.estimate.name.written));
    for (point, reading) in all.iter().zip(event_time::read_all(&names)) {
        let name = &point.estimate.name.written;
        match (
            content
                .labels
                .get(name)
                .and_then(|label| number(&label.plain)),
            reading,
        ) {
            (Some(time), _) => labelled.push((time, *point)),
            (None, Some((time, family))) if time.abs() < 1e9 => {
                named.push((family, (time, *point)))
            }
            _ if content.keep.is_empty() => {}
            _ => {
                return Err(invalid!(
                    "{name} has no event time in its name; give it one, as in --label {name}=0, \
                     or use --time"
                ));
            }
        }
    }
    let mut families = points::by(named, |(family, _)| {
        if content.keep.is_empty() {
            family.clone()
        } else {
            String::new()
        }
    });
    families.retain(|(_, own)| {
        !content.keep.is_empty() || own.iter().any(|(_, (time, _))| *time != own[0].1.0)
    });
    let has_leads = |own: &[(String, Timed)]| own.iter().any(|(_, (time, _))| *time < 0.0);
    if families.iter().any(|(_, own)| has_leads(own)) {
        // Leads and lags may have names of their own, as `pre1` and `tau0` do.
        let has_lags = |own: &[(String, Timed)]| own.iter().any(|(_, (time, _))| *time >= 0.0);
        let starts_at_zero =
            |own: &[(String, Timed)]| own.iter().any(|(_, (time, _))| *time == 0.0);
        let has_both = families
            .iter()
            .any(|(_, own)| has_leads(own) && has_lags(own));
        families.retain(|(_, own)| has_leads(own) || (!has_both && starts_at_zero(own)));
        if let [(_, one), (_, other)] = &mut families[..]
            && has_leads(one) != has_leads(other)
        {
            one.append(other);
            families.pop();
        }
    }
    if families.len() > 1 {
        let examples = text::list_first(
            families
                .iter()
                .map(|(_, own)| &own[0].1.1.estimate.name.written),
            6,
        );
        return Err(invalid!(
            "several sets of terms could be the event study ({examples}); choose with --keep"
        ));
    }
    labelled.extend(
        families
            .into_iter()
            .flat_map(|(_, own)| own)
            .map(|(_, timed)| timed),
    );
    if labelled.is_empty() {
        return Err(invalid!(
            "no terms have event times in their names, as lead2 and lag1 do; if each task is one \
             period, add --time '{{{{KEY}}}}'"
        ));
    }
    Ok(labelled)
}

/// The names of the terms that have no place in time.
fn left_out<'a>(all: &[Point<'a>], timed: &[Timed]) -> Vec<&'a String> {
    let drawn =
        HashSet::<&String>::from_iter(timed.iter().map(|(_, point)| &point.estimate.name.written));
    all.iter()
        .map(|point| &point.estimate.name.written)
        .filter(|name| !drawn.contains(name))
        .unique()
        .collect()
}

/// Whether two names start or end with one word, as `es_pre2` and `es_contemp` do.
fn is_akin(one: &str, other: &str) -> bool {
    let ends = |name| {
        let mut words =
            str::split(name, |c: char| !c.is_alphabetic()).filter(|word| !word.is_empty());
        [words.next(), words.next_back()]
    };
    let own = ["current", "contemp", "event", "impact", "now"];
    ends(one)
        .iter()
        .flatten()
        .any(|word| own.contains(word) || ends(other).contains(&Some(word)))
}

fn by_template<'a>(all: &[Point<'a>], template: &str) -> Result<Vec<Timed<'a>>> {
    let timed = |point: Point<'a>| {
        let filled = point
            .entry
            .task
            .fill(template)
            .map_err(|error| invalid!("--time {error}"))?;
        let id = &point.entry.column.id;
        Ok((
            number(&filled)
                .ok_or_else(|| invalid!("--time gives {filled:?} for {id}, which is no number"))?,
            point,
        ))
    };
    points::one_each(all)?.into_iter().map(timed).collect()
}

/// Every period if there is room for all their labels, and otherwise round ones.
fn ticks(times: &[f64], x: impl Fn(f64) -> f64) -> Vec<(f64, String)> {
    let all: Vec<(f64, String)> = times
        .iter()
        .map(|time| (*time, time.to_string().replace('-', "−")))
        .collect();
    if all
        .windows(2)
        .all(|pair| x(pair[1].0) - x(pair[0].0) > canvas::width_of(&pair[0].1) + 5.0)
    {
        return all;
    }
    let (values, step) = axis::round_values(times[0], times[times.len() - 1], 10.0);
    values
        .into_iter()
        .map(|value| (value, axis::label(value, step)))
        .collect()
}

/// Returns the note that explains it.
pub(super) fn draw(
    canvas: &mut Canvas,
    all: &[Point],
    results: &Results,
    options: &Options,
    warnings: &mut Vec<String>,
) -> Result<String> {
    let content = &options.content;
    let time = options.time.as_deref();
    let given = options.reference;
    let mut timed = match time {
        Some(template) => by_template(all, template)?,
        None => by_name(all, content)?,
    };
    // Some programs list the reference period, at the null and with no error.
    let is_base = |(_, point): &Timed| {
        point.value == point.null() && point.interval.is_none_or(|(low, high)| low == high)
    };
    let listed = timed
        .iter()
        .find(|timed| is_base(timed))
        .map(|(time, _)| *time);
    let mut times: Vec<f64> = timed.iter().map(|(time, _)| *time).collect();
    let left_out = if time.is_some() {
        Vec::new()
    } else {
        left_out(all, &timed)
    };
    if !left_out.is_empty() {
        let names = text::list_first(&left_out, 10);
        warnings.push(format!("not drawn, for want of an event time: {names}; give one as in --label NAME=0, or choose with --keep"));
    }
    // A period may be missing because its task is not done, or its term has an odd name.
    let is_left_out_on_purpose = |missing: &f64| match time {
        Some(template) => {
            *missing == -1.0
                && !results
                    .present()
                    .any(|entry| number(&entry.fill(template)) == Some(-1.0))
        }
        None => !left_out.iter().any(|name| {
            timed
                .iter()
                .any(|(_, point)| is_akin(name, &point.estimate.name.written))
        }),
    };
    let reference = given
        .or(listed)
        .or_else(|| event_time::reference(&times).filter(is_left_out_on_purpose));
    let null = all[0].null();
    let title = points::axis_title(&all[0], content);
    timed.retain(|timed| !is_base(timed) || Some(timed.0) != reference);
    if let Some((time, point)) = timed.iter().find(|(time, _)| Some(*time) == given) {
        return Err(invalid!(
            "--reference {time} has an estimate, {}; name the period that was left out",
            point.estimate.name.written
        ));
    }
    times.extend(reference);
    times.sort_by(f64::total_cmp);
    times.dedup();

    let spans_periods = timed
        .windows(2)
        .any(|pair| pair[0].1.is_of_same_task(&pair[1].1));
    let name = |point: &Point| match content.group_by.is_empty() && spans_periods {
        true => content.heading(point.entry).plain,
        false => points::group(point, content),
    };
    let panels = points::panels(&timed, |(_, point)| *point, content);
    let is_single =
        |(_, own): &(String, Vec<Timed>)| own.iter().map(|(_, point)| name(point)).all_equal();
    let is_single = content.group_by.is_empty() && panels.iter().all(is_single);
    let name = |point: &Point| {
        if is_single {
            String::new()
        } else {
            name(point)
        }
    };
    let legend: Vec<String> = timed
        .iter()
        .map(|(_, point)| name(point))
        .unique()
        .collect();
    if legend.len() > COLOURS.len() {
        return Err(invalid!(
            "there are {} series, and a plot can tell {} apart; add --panel-by",
            legend.len(),
            COLOURS.len()
        ));
    }
    for (_, own) in &panels {
        let places = points::by(own, |(time, point)| format!("{time} {}", name(point)));
        if let Some((_, clash)) = places.iter().find(|(_, points)| points.len() > 1) {
            let said = clash.iter().map(|(_, point)| {
                format!(
                    "{} of {}",
                    point.estimate.name.written, point.entry.column.id
                )
            });
            let said = text::list_first(said, 2);
            return Err(invalid!(
                "{said} are all at time {}; part them with --keep, --group-by or --panel-by",
                clash[0].0
            ));
        }
    }

    let shown: Vec<Point> = timed.iter().map(|(_, point)| *point).collect();
    let axis = Axis::of(&shown);
    let left = Canvas::room_for(&axis);
    let right = WIDTH - 12.0;
    let period = times
        .windows(2)
        .map(|pair| pair[1] - pair[0])
        .reduce(f64::min)
        .unwrap_or(1.0);
    let first = times[0] - period / 2.0;
    let last = times[times.len() - 1] + period / 2.0;
    let x = |time: f64| left + (time - first) / (last - first) * (right - left);
    let step = ((x(period) - x(0.0)) * 0.7 / legend.len() as f64).min(7.0);
    // Treatment starts at time 0, or in calendar time just after the reference period.
    let onset = if times[0] < 0.0 && last > 0.0 {
        Some(-period / 2.0)
    } else {
        reference.map(|time| time + period / 2.0)
    };

    canvas.legend(&legend);
    for (panel, own) in &panels {
        canvas.title(panel, MARGIN, "start");
        canvas.y += 4.0;
        let top = canvas.y;
        let y = canvas.upright_axis(
            axis,
            &title,
            null,
            (left, right),
            if panels.len() > 1 { 125.0 } else { 215.0 },
        );
        let bottom = canvas.y;
        canvas.line((left, bottom), (right, bottom), SOFT, false);
        if let Some(onset) = onset {
            canvas.line((x(onset), top), (x(onset), bottom), SOFT, true);
        }
        for (time, label) in ticks(&times, x) {
            canvas.tick(label, x(time), bottom);
        }
        for (time, point) in own {
            let series = legend
                .iter()
                .position(|other| *other == name(point))
                .unwrap_or(0);
            let x = x(*time) + (series as f64 - (legend.len() - 1) as f64 / 2.0) * step;
            canvas.estimate(point, series, |value| (x, y.at(value)));
        }
        if let Some(time) = reference {
            canvas.add(canvas::marker((x(time), y.at(null)), 0, false));
        }
        canvas.y += 20.0;
    }
    let language = content.language;
    let title = content.labels.get("time").map_or(
        language.pick("Event time", "事件时间").to_owned(),
        |label| label.plain,
    );
    canvas.text(
        &canvas::wrap(&title, right - left, 1),
        (left + right) / 2.0,
        canvas.y + 4.0,
        "middle",
    );
    canvas.y += LINE + 2.0;
    let hollow = reference
        .map(|time| time.to_string().replace('-', "−"))
        .map(|time| {
            language.pick(
                format!("The hollow point is the reference period, {time}."),
                format!("空心点为基期（{time}）。"),
            )
        });
    Ok(points::explanation(&shown, language) + &hollow.unwrap_or_default())
}
