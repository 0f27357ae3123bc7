//! The distribution of placebo estimates, with the real one marked.

use estimates::Frame;
use maud::html;
use system::{Result, invalid, text};

use super::canvas::{COLOURS, Canvas, GRID, INK, LINE, MARGIN, WIDTH, hundredths};
use super::{Format, axis, points, render};
use crate::tables::entries::Results;
use crate::tables::names::Pattern;
use crate::tables::style::Content;
use crate::tables::words::Words;
use crate::tables::{Written, notes};

const HEIGHT: f64 = 190.0;

/// The column of estimates in a table that has a row for each draw.
fn listed(frame: &Frame, content: &Content) -> Result<Vec<f64>> {
    let is_estimate = |at: &usize| {
        let heading = frame.heading(*at);
        let usual = [
            results::field::BETA,
            "b",
            "_b",
            "coef",
            "coefficient",
            "estimate",
            "系数",
        ];
        match content.keep.first() {
            Some(pattern) if pattern.name.written == heading => true,
            _ => usual.contains(&heading.to_lowercase().as_str()),
        }
    };
    let at = (0..frame.width()).find(is_estimate).ok_or_else(|| {
        let known = text::join((0..frame.width()).map(|at| frame.heading(at)), ", ");
        invalid!("no column is called beta, coef or estimate; choose one of {known} with --keep")
    })?;
    let number =
        |row: &estimates::Row| Some(frame.values(&row.cells[at]).pop()?.numbers.pop()?.value);
    Ok(frame.body.iter().filter_map(number).collect())
}

/// One for each result, or each row of a lone list of draws.
fn estimated(placebos: &Results, real: &str, content: &Content) -> Result<Vec<f64>> {
    let mut content = content.clone();
    let own = Pattern::new(real);
    let has = |pattern: &Pattern| placebos.estimates().any(|it| pattern.matches(&it.name));
    if !content.keep.iter().any(has) {
        content.keep = Vec::from_iter(has(&own).then_some(own));
    }
    let all = points::chosen(placebos, &content, false)?;
    let chosen = if placebos.present().count() == 1 {
        all
    } else {
        points::one_each(&all)?
    };
    Ok(chosen.iter().map(|point| point.value).collect())
}

fn histogram(canvas: &mut Canvas, values: &[f64], real: f64, content: &Content) {
    let least = values.iter().copied().fold(f64::INFINITY, f64::min);
    let most = values.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    let count = (values.len() as f64).sqrt().ceil().clamp(5.0, 40.0) as usize;
    let step = if most > least {
        (most - least) / count as f64
    } else {
        real.abs().max(1.0) / 50.0
    };
    let mut bins = vec![0u32; count];
    for value in values {
        bins[(((value - least) / step) as usize).min(count - 1)] += 1;
    }
    let margin = (most.max(real) - least.min(real)) * 0.05 + step;
    let (low, high) = (least.min(real) - margin, most.max(real) + margin);
    let (left, right) = (MARGIN + 2.0 * LINE + 20.0, WIDTH - 12.0);
    let x = |value: f64| left + (value - low) / (high - low) * (right - left);
    let top = canvas.y + LINE + 4.0;
    let bottom = top + HEIGHT;
    let tallest = f64::from(bins.iter().copied().max().unwrap_or(1)) * 1.05;
    let y = |count: f64| bottom - count / tallest * HEIGHT;

    for count in axis::round_values(0.0, tallest, 5.0)
        .0
        .into_iter()
        .filter(|it| it.fract() == 0.0)
    {
        canvas.line((left, y(count)), (right, y(count)), GRID, false);
        canvas.text(&[count.to_string()], left - 4.0, y(count), "end");
    }
    for (nth, count) in bins.into_iter().map(f64::from).enumerate() {
        let from = x(least + nth as f64 * step);
        let [from, y, width, height] =
            [from, y(count), x(low + step) - left, bottom - y(count)].map(hundredths);
        canvas.add(html! { rect x=(from) y=(y) width=(width) height=(height) fill="#9db8d6" stroke="#fff" stroke-width="0.4" {} });
    }
    canvas.line((left, bottom), (right, bottom), INK, false);
    let (ticks, tick_step) = axis::round_values(low, high, 8.0);
    for tick in ticks {
        canvas.tick(axis::label(tick, tick_step), x(tick), bottom);
    }
    canvas.line((x(real), top), (x(real), bottom), COLOURS[1], true);
    let language = content.language;
    let side = if x(real) > (left + right) / 2.0 {
        "end"
    } else {
        "start"
    };
    canvas.text(
        &[language.pick("Real estimate", "真实估计值").to_owned()],
        x(real),
        top - 7.0,
        side,
    );
    canvas.upright_text(
        language.pick("Count", "次数"),
        MARGIN + LINE,
        top + HEIGHT / 2.0,
        HEIGHT,
    );
    let title = content.labels.get("estimate").map(|label| label.plain);
    let title =
        title.unwrap_or_else(|| language.pick("Placebo estimate", "安慰剂估计值").to_owned());
    canvas.text(&[title], (left + right) / 2.0, bottom + 24.0, "middle");
    canvas.y = bottom + 32.0;
}

/// The placebo estimates are the results', or else those in the frame.
pub fn write(
    placebos: &Results,
    frame: Option<&Frame>,
    against: &Results,
    content: &Content,
    format: Format,
) -> Result<Written> {
    let mut own = content.clone();
    own.keep
        .retain(|pattern| against.estimates().any(|it| pattern.matches(&it.name)));
    let [real] = points::one_each(&points::chosen(against, &own, false)?)?[..] else {
        return Err(invalid!(
            "--against must give one estimation; pick it with #NAME"
        ));
    };
    let values = match frame {
        Some(frame) => listed(frame, content)?,
        None => estimated(placebos, &real.estimate.name.written, content)?,
    };
    if values.len() < 2 {
        return Err(invalid!(
            "a distribution needs several placebo estimates, and there is {}",
            values.len()
        ));
    }
    let distance = |value: f64| {
        if real.null() == 0.0 {
            value.abs()
        } else {
            value.ln().abs()
        }
    };
    let extreme = values
        .iter()
        .filter(|value| distance(**value) >= distance(real.value))
        .count();
    let all = values.len();
    let share = 100.0 * extreme as f64 / all as f64;
    let value = crate::tables::estimate_as_shown(real.entry, real.estimate);
    let null = real.null();
    let said = content.language.pick(
        format!("The dashed line is the real estimate, {value}. Of {all} placebo estimates, {extreme} ({share:.1}%) are at least as far from {null}."),
        format!("虚线为真实估计值 {value}。{all} 个安慰剂估计值中，有 {extreme} 个（{share:.1}%）与 {null} 的距离不小于它。"),
    );
    let mut canvas = Canvas::new(content.caption.as_ref(), &|_| None);
    histogram(&mut canvas, &values, real.value, content);
    let mut notes = notes::all(Words::new(&said), placebos, content);
    notes.extend(notes::caveat(against, content.language));
    Ok(Written {
        bytes: render::convert(canvas.finish(&notes), format)?,
        warnings: Vec::new(),
    })
}
