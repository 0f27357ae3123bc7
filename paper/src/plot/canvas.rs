//! An SVG that is filled from the top down. It has no style sheet, so it looks the same wherever it
//! is put.

use maud::{Markup, PreEscaped, html};

use super::axis::Axis;
use super::points::Point;
use crate::tables::layout::Shown;
use crate::tables::words;
use crate::tables::words::Words;

pub(super) const WIDTH: f64 = 468.0;
pub(super) const MARGIN: f64 = 6.0;
pub(super) const LINE: f64 = 11.0;
const TYPE: f64 = 9.0;
/// A sans-serif face is wider than the book face that `words` measures, and the widest usual one by
/// this much.
const EM: f64 = TYPE * 1.17;
/// From the middle of a line of text down to its baseline.
const DROP: f64 = 3.1;
pub(super) const FONTS: [&str; 5] = [
    "Helvetica",
    "Arial",
    "Liberation Sans",
    "Noto Sans",
    "DejaVu Sans",
];
pub(super) const INK: &str = "#1c2430";
pub(super) const SOFT: &str = "#5f6b7a";
pub(super) const GRID: &str = "#e3e7ec";
/// They differ for the colour-blind too, and each has a shape of its own for print in grey.
pub(super) const COLOURS: [&str; 6] = [
    "#14569e", "#d55e00", "#00875f", "#a8478a", "#8a6d00", "#3b3b3b",
];

pub type Link<'a> = &'a dyn Fn(&Shown) -> Option<String>;

pub(super) fn width_of(words: &str) -> f64 {
    words::ems(words) * EM
}

/// At most `most` lines of `room`, with an ellipsis if that is not all.
pub(super) fn wrap(words: &str, room: f64, most: usize) -> Vec<String> {
    let mut lines = words::wrap(words, room / EM);
    if lines.len() > most {
        lines.truncate(most);
        lines[most - 1].pop();
        lines[most - 1].push('…');
    }
    lines
}

pub(super) fn hundredths(value: f64) -> f64 {
    (value * 100.0).round() / 100.0
}

pub(super) struct Canvas<'a> {
    body: String,
    /// Where the next thing goes.
    pub y: f64,
    pub link: Link<'a>,
}

impl<'a> Canvas<'a> {
    pub(super) fn new(caption: Option<&Words>, link: Link<'a>) -> Self {
        let mut canvas = Self {
            body: String::new(),
            y: MARGIN,
            link,
        };
        if let Some(caption) = caption {
            canvas.title(&caption.plain, WIDTH / 2.0, "middle");
        }
        canvas
    }

    pub(super) fn add(&mut self, markup: Markup) {
        self.body += &markup.0;
        self.body.push('\n');
    }

    /// Lines of text around the height `y`.
    pub(super) fn text(&mut self, lines: &[String], x: f64, y: f64, anchor: &str) {
        for (nth, line) in lines.iter().enumerate() {
            let y = y + (nth as f64 - (lines.len() - 1) as f64 / 2.0) * LINE + DROP;
            self.add(
                html! { text x=(hundredths(x)) y=(hundredths(y)) text-anchor=(anchor) { (line) } },
            );
        }
    }

    /// Takes as many lines as it needs.
    pub(super) fn title(&mut self, words: &str, x: f64, anchor: &str) {
        if words.is_empty() {
            return;
        }
        for line in wrap(words, (WIDTH - 2.0 * MARGIN) / 1.1, 6) {
            self.y += LINE;
            self.add(
                html! { text x=(x) y=(hundredths(self.y - 2.0)) text-anchor=(anchor) font-weight="bold" { (line) } },
            );
        }
        self.y += 5.0;
    }

    /// A labelled mark under an axis that lies at the height `y`.
    pub(super) fn tick(&mut self, label: String, x: f64, y: f64) {
        self.line((x, y), (x, y + 2.5), SOFT, false);
        self.text(&[label], x, y + 10.0, "middle");
    }

    pub(super) fn line(&mut self, from: (f64, f64), to: (f64, f64), colour: &str, is_dashed: bool) {
        let [x1, y1, x2, y2] = [from.0, from.1, to.0, to.1].map(hundredths);
        let dashes = is_dashed.then_some("3 2.5");
        self.add(html! { line x1=(x1) y1=(y1) x2=(x2) y2=(y2) stroke=(colour) stroke-width="0.6" stroke-dasharray=[dashes] {} });
    }

    /// Gives the markup the point's numbers to show when it is pointed at, and its address if it
    /// has one.
    pub(super) fn add_point(&mut self, point: &Point, markup: Markup) {
        let interval = point
            .interval
            .map(|(low, high)| format!(" [{low:.4}, {high:.4}]"))
            .unwrap_or_default();
        let content = html! { title { (point.entry.column.id) ": " (format!("{:.4}", point.value)) (interval) } (markup) };
        let address = (self.link)(&point.shown());
        self.add(
            html! { @if let Some(address) = address { a href=(address) { (content) } } @else { g { (content) } } },
        );
    }

    /// An estimate of the nth series, with the ends of its interval.
    pub(super) fn estimate(
        &mut self,
        point: &Point,
        series: usize,
        position: impl Fn(f64) -> (f64, f64),
    ) {
        let ends = point
            .interval
            .map(|(low, high)| (position(low), position(high)));
        let markup = html! {
            @if let Some(((x1, y1), (x2, y2))) = ends {
                line x1=(hundredths(x1)) y1=(hundredths(y1)) x2=(hundredths(x2)) y2=(hundredths(y2))
                    stroke=(COLOURS[series % COLOURS.len()]) stroke-width="1.1" {}
            }
            (marker(position(point.value), series, true))
        };
        self.add_point(point, markup);
    }

    /// Nothing for a single series.
    pub(super) fn legend(&mut self, names: &[String]) {
        if names.len() > 1 {
            self.key(names, |nth, at| marker(at, nth, true));
        }
    }

    /// Names in centred rows, each after its symbol.
    pub(super) fn key(&mut self, names: &[String], symbol: impl Fn(usize, (f64, f64)) -> Markup) {
        let names: Vec<Vec<String>> = names
            .iter()
            .map(|name| wrap(name, WIDTH - 50.0, 1))
            .collect();
        let room = |nth: usize| width_of(&names[nth][0]) + 20.0;
        let mut start = 0;
        while start < names.len() {
            let width = |end: usize| (start..end).map(room).sum::<f64>();
            let end = (start + 1..=names.len())
                .rfind(|end| width(*end) <= WIDTH - 2.0 * MARGIN)
                .unwrap_or(start + 1);
            for (nth, name) in names.iter().enumerate().take(end).skip(start) {
                let x = (WIDTH - width(end)) / 2.0 + width(nth) + 8.0;
                self.add(symbol(nth, (x, self.y + LINE / 2.0)));
                self.text(name, x + 7.0, self.y + LINE / 2.0, "start");
            }
            self.y += LINE + 2.0;
            start = end;
        }
        self.y += 3.0;
    }

    /// The room at the left that an upright axis needs for its title and its ticks.
    pub(super) fn room_for(axis: &Axis) -> f64 {
        MARGIN
            + 2.0 * LINE
            + 6.0
            + axis
                .ticks()
                .iter()
                .map(|(_, label)| width_of(label))
                .fold(0.0, f64::max)
    }

    /// Takes `height` for an upright axis of estimates, with its grid between `left` and `right`.
    pub(super) fn upright_axis(
        &mut self,
        axis: Axis,
        title: &str,
        null: f64,
        (left, right): (f64, f64),
        height: f64,
    ) -> Axis {
        let axis = axis.between(self.y + height, self.y);
        for (value, label) in axis.ticks() {
            self.line((left, axis.at(value)), (right, axis.at(value)), GRID, false);
            self.text(&[label], left - 4.0, axis.at(value), "end");
        }
        self.line((left, axis.at(null)), (right, axis.at(null)), INK, false);
        self.line((left, self.y), (left, self.y + height), SOFT, false);
        let x = left - Self::room_for(&axis) + MARGIN + LINE;
        self.upright_text(title, x, self.y + height / 2.0, height);
        self.y += height;
        axis
    }

    /// Words that are read upwards, around a point.
    pub(super) fn upright_text(&mut self, words: &str, x: f64, y: f64, room: f64) {
        self.body += &format!(
            "<g transform=\"translate({} {}) rotate(-90)\">",
            hundredths(x),
            hundredths(y)
        );
        self.text(&wrap(words, room, 2), 0.0, 0.0, "middle");
        self.body += "</g>";
    }

    pub(super) fn finish(mut self, notes: &[Words]) -> String {
        let small = 7.5;
        for line in notes.iter().flat_map(|note| {
            wrap(
                &note.plain,
                (WIDTH - 2.0 * MARGIN) * TYPE / small,
                usize::MAX,
            )
        }) {
            self.y += 9.5;
            self.add(html! { text x=(MARGIN) y=(hundredths(self.y)) font-size=(small) fill=(SOFT) { (line) } });
        }
        let height = (self.y + MARGIN).ceil();
        let svg = html! {
            svg xmlns="http://www.w3.org/2000/svg" width={ (WIDTH) "pt" } height={ (height) "pt" }
                viewBox={ "0 0 " (WIDTH) " " (height) } font-family={ (FONTS.join(", ")) ", sans-serif" }
                font-size=(TYPE) fill=(INK) {
                "\n" rect width=(WIDTH) height=(height) fill="#fff" {} "\n" (PreEscaped(self.body))
            }
        };
        svg.0 + "\n"
    }
}

pub(super) fn marker((x, y): (f64, f64), series: usize, is_filled: bool) -> Markup {
    let colour = COLOURS[series % COLOURS.len()];
    let shape = [
        "m-2.3 0a2.3 2.3 0 1 0 4.6 0a2.3 2.3 0 1 0-4.6 0z",
        "m-2.1-2.1h4.2v4.2h-4.2z",
        "m0-2.8l2.7 4.7h-5.4z",
        "m0-2.9l2.9 2.9-2.9 2.9-2.9-2.9z",
        "m0 2.8l2.7-4.7h-5.4z",
        "m2.8 0l-4.7 2.7v-5.4z",
    ][series % COLOURS.len()];
    let fill = if is_filled { colour } else { "#fff" };
    html! { path d={ "M" (hundredths(x)) " " (hundredths(y)) (shape) } fill=(fill) stroke=(colour) stroke-width="0.8" {} }
}
