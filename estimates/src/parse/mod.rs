//! One pass over the text, which hands each heading row to its program's reader.
//!
//! A reader looks back no further than the end of the table before, and the pass goes on where the
//! reader stopped. So no line is read more than a few times.

mod columns;
mod convergence;
mod fields;
pub(crate) mod knitr;
mod lines;
mod python;
mod r;
mod stata;
mod table;

use lines::Cursor;

use crate::reading::{LeftOut, Part, Reading};

/// No heading row or return code is longer than this, even with markup.
const LONGEST: usize = 2000;

/// Every regression table and Stata failure in `text`, which may mix the output of several
/// programs.
pub(crate) fn read(text: &str) -> Reading {
    let mut reading = Reading::default();
    let mut failures = stata::Failures::default();
    let mut cursor = Cursor::new(text);
    loop {
        let at = cursor;
        let Some(line) = cursor.next() else { break };
        if !(5..=LONGEST).contains(&line.text.len()) {
            continue;
        }
        let table = stata::table(line, at, cursor)
            .or_else(|| python::table(line, at, cursor))
            .or_else(|| r::table(line, at, cursor))
            .or_else(|| r::did::table(line, at, cursor));
        let Some(table) = table else {
            failures.look_at(line, at);
            continue;
        };
        cursor = table.end.without_earlier_lines();
        match table.outcome {
            Ok((estimation, rows_left_out)) => {
                reading.estimations.push(estimation);
                reading.left_out.extend(rows_left_out);
            }
            Err(why) => reading.left_out.push(LeftOut {
                line: line.number,
                part: Part::Table,
                why,
            }),
        }
    }
    reading.fatal_failure = failures.fatal();
    reading.failures = failures.found;
    stata::script::follow(text, &mut reading);
    convergence::leave_out_unconverged(text, &mut reading);
    reading
}
