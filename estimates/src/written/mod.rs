//! Tables that set models side by side, and descriptive ones. Each format gives a [`Grid`], which
//! becomes a [`Frame`], and one reader makes estimations of that.

mod aligned;
mod columns;
mod delimited;
mod html;
pub mod latex;
mod markdown;
pub(crate) mod notes;
mod rtf;
mod sections;
mod summaries;
pub mod tex;
mod tidy;

use std::ops::RangeInclusive;

use crate::table::frame::Frame;
use crate::table::grid::Grid;

use crate::reading::Reading;

/// `taken` are the lines, in order, that hold a model's own summary.
pub fn grids(text: &str, taken: &[RangeInclusive<u64>]) -> Vec<Grid> {
    if text.trim_ascii_start().starts_with("{\\rtf") {
        return rtf::grids(text);
    }
    let mut grids = latex::grids(text);
    grids.extend(html::grids(text));
    grids.extend(markdown::grids(text));
    grids.extend(summaries::grids(text));
    if grids.is_empty() && taken.is_empty() {
        grids = delimited::grids(text);
    }
    grids.retain(|grid| !taken.iter().any(|lines| lines.contains(&grid.lines().1)));
    let own = grids.iter().map(|grid| grid.lines().0..=grid.lines().1);
    let mut taken = Vec::from_iter(own.chain(taken.iter().cloned()));
    taken.sort_by_key(|lines| *lines.start());
    grids.extend(aligned::grids(text, &taken));
    grids.sort_by_key(Grid::lines);
    grids
}

/// Adds the text's tables to what its models' summaries gave.
pub(crate) fn add(text: &str, reading: &mut Reading) {
    let mut taken = Vec::from_iter(reading.estimations.iter().map(|it| it.lines.clone()));
    taken.extend(reading.left_out.iter().map(|part| part.line..=part.line));
    taken.extend(reading.unconverged.iter().cloned());
    for frame in grids(text, &taken).into_iter().filter_map(Frame::of) {
        let (estimations, left_out) = frame.estimations();
        if estimations.is_empty() {
            reading.frames.push(frame);
        }
        reading.estimations.extend(estimations);
        reading.left_out.extend(left_out);
    }
    note_unprinted_rows(text, reading);
}

/// R prints only the first rows of a long tibble, and counts the rest under them.
fn note_unprinted_rows(text: &str, reading: &mut Reading) {
    let footers = (1..)
        .zip(text.lines())
        .filter(|(_, line)| line.starts_with('#') && line.contains(" more row"));
    for (line, _) in footers {
        let mut ends = reading.estimations.iter().map(|it| *it.lines.end());
        if ends.any(|end| (end..=end + 1).contains(&line)) {
            reading.left_out.push(crate::LeftOut {
                line,
                part: crate::Part::Row,
                why: "R did not print all the rows; use print(n = Inf)".to_owned(),
            });
        }
    }
}

impl Frame {
    /// None for a descriptive table.
    fn estimations(&self) -> (Vec<crate::Estimation>, Vec<crate::LeftOut>) {
        if let Some(estimations) = tidy::estimations(self) {
            return (estimations, Vec::new());
        }
        let read = columns::read(self);
        if read.is_regression && self.kind.is_none() {
            (read.estimations, read.left_out)
        } else {
            Default::default()
        }
    }

    /// Each column of numbers as an estimation, whether or not the table is a regression's.
    pub fn columns(&self) -> Vec<crate::Estimation> {
        tidy::estimations(self).unwrap_or_else(|| columns::read(self).estimations)
    }
}
