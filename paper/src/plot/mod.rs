//! Figures of a table's estimates. Each is drawn once, as SVG, from which `render` makes a PDF or a
//! PNG.
//!
//! Lengths are in points, and a figure is as wide as a page's text. Nothing here prints or knows
//! the command line.

pub mod axis;
mod canvas;
mod coef;
mod curve;
mod event;
mod event_time;
pub mod placebo;
mod points;
mod render;
#[cfg(test)]
mod tests;

use canvas::Canvas;
pub use canvas::Link;
pub use render::Format;
use system::Result;

use crate::tables::entries::Results;
use crate::tables::style::Content;
use crate::tables::words::Words;
use crate::tables::{Written, notes};

#[derive(Clone, Copy, Debug, Default, PartialEq, clap::ValueEnum)]
pub enum Kind {
    /// Each estimate with its interval
    #[default]
    Coef,
    /// An event study: terms or tasks by event time
    Event,
    /// A specification curve: sorted estimates above the choices that led to them
    Curve,
    /// The distribution of placebo estimates, with the real one marked
    Placebo,
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub kind: Kind,
    pub content: Content,
    /// Show only the estimate that each result picks, or else its first.
    pub only_main: bool,
    /// A template for each task's event time.
    pub time: Option<String>,
    /// The period that an event study leaves out.
    pub reference: Option<f64>,
}

pub struct Figure {
    pub svg: String,
    pub warnings: Vec<String>,
}

/// `link` gives an estimate's address, for a figure inside a page.
pub fn draw(results: &Results, options: &Options, link: Link) -> Result<Figure> {
    let content = &options.content;
    let mut warnings = content.check(results)?;
    let mut canvas = Canvas::new(content.caption.as_ref(), link);
    // Before its first estimate, a saved figure only says what it waits for.
    let explanation = if results.is_complete() || !content.terms(results).is_empty() {
        let points = points::chosen(results, content, options.only_main)?;
        warnings.extend(points::warning(&points));
        match options.kind {
            Kind::Coef | Kind::Placebo => coef::draw(&mut canvas, &points, results, content)?,
            Kind::Event => event::draw(&mut canvas, &points, results, options, &mut warnings)?,
            Kind::Curve => curve::draw(&mut canvas, &points, content)?,
        }
    } else {
        String::new()
    };
    Ok(Figure {
        svg: canvas.finish(&notes::all(Words::new(&explanation), results, content)),
        warnings,
    })
}

pub fn write(results: &Results, options: &Options, format: Format) -> Result<Written> {
    let Figure { svg, warnings } = draw(results, options, &|_| None)?;
    Ok(Written {
        bytes: render::convert(svg, format)?,
        warnings,
    })
}
