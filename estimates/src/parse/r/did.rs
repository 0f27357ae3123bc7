//! The summaries of the package `did`.

use crate::estimation::Program;
use crate::parse::columns::{Column, Layout};
use crate::parse::lines::{Cursor, Line, is_blank};
use crate::parse::table::{Cell, Rows, Table};
use crate::term::{Distribution, Rounding};

/// How each heading starts, and what goes before and between the labels of its rows.
const HEADINGS: &[(&str, &[&str])] = &[
    ("ATT ", &[]),
    ("Event time Estimate ", &["event::"]),
    ("Group Estimate ", &["group::"]),
    ("Time Estimate ", &["time::"]),
    ("Group Time ATT(g,t) ", &["group::", ":time::"]),
];

fn heading(text: &str) -> Option<(&'static [&'static str], Layout)> {
    let (_, labels) = HEADINGS
        .iter()
        .find(|(start, _)| text.trim_ascii_start().starts_with(start))?;
    let (_, interval) = text.split_once("Std. Error")?.1.split_once('[')?;
    let level: f64 = interval.split_once('%')?.0.trim().parse().ok()?;
    let mut layout = Layout::new(&[Column::Beta, Column::Se], Rounding::Once);
    layout.test.distribution = Distribution::Normal;
    // A simultaneous band would pass for the usual interval.
    if interval.contains("Simult") {
        layout.columns.extend([Column::Other; 2]);
    } else {
        layout.push_interval(1.0 - level / 100.0);
    }
    Some((labels, layout))
}

fn words(text: &str) -> Vec<&str> {
    Vec::from_iter(text.split_ascii_whitespace().filter(|word| *word != "*"))
}

fn add_rows(labels: &[&str], layout: &Layout, cursor: &mut Cursor, rows: &mut Rows) {
    while let Some(line) = cursor.next_if(|text| words(text).len() == labels.len() + 4) {
        let words = words(line.text);
        let name: String = labels
            .iter()
            .zip(&words)
            .flat_map(|(label, word)| [*label, *word])
            .collect();
        let cells = Cell::all_on(line, words[labels.len()..].iter().copied());
        rows.add(
            if name.is_empty() {
                "ATT".to_owned()
            } else {
                name
            },
            line.number,
            &cells,
            layout,
        );
    }
}

/// The overall effect and the effects under it are one estimation.
pub(in crate::parse) fn table<'a>(
    line: Line<'a>,
    before: Cursor<'a>,
    after: Cursor<'a>,
) -> Option<Table<'a>> {
    let (labels, layout) = heading(line.text)?;
    let mut rows = Rows::default();
    let mut end = after;
    add_rows(labels, &layout, &mut end, &mut rows);
    let mut ahead = end;
    let next = ahead
        .by_ref()
        .take(4)
        .find(|line| !is_blank(line.text) && !line.text.ends_with("Effects:"));
    if let Some((labels, layout)) = next
        .and_then(|line| heading(line.text))
        .filter(|(more, _)| labels.len() < more.len())
    {
        add_rows(labels, &layout, &mut ahead, &mut rows);
        end = ahead;
    }
    let call = before
        .above()
        .take(12)
        .find(|line| line.text.starts_with("aggte(") || line.text.starts_with("att_gt("));
    let outcome =
        rows.finish(Program::R, line.number..=end.last_line())
            .map(|(mut estimation, left_out)| {
                estimation.call = call
                    .map(|line| line.text.trim().to_owned())
                    .unwrap_or_default();
                estimation.command =
                    Some(if labels.len() == 2 { "att_gt" } else { "aggte" }.to_owned());
                (estimation, left_out)
            });
    Some(Table { outcome, end })
}
