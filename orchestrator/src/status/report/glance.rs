//! A table in a few lines of the morning report: its path, the ids, and the main rows, as far as
//! they fit.

use paper::tables::entries::Results;
use paper::tables::layout::Cell;
use paper::tables::style::{Content, Style};
use paper::tables::terminal;
use paper::{Language, tables};
use results::field::{BETA, P_MAX, SAMPLE_SIZES, SE};
use task_core::{Table, Task};
use unicode_width::UnicodeWidthStr;

use super::sentences::Sentences;
use crate::screen;

const MOST_FIELDS: usize = 3;

pub(super) fn glance(
    table: &Table,
    tasks: &[Task],
    width: usize,
    language: Language,
) -> Vec<String> {
    let shown = Table {
        path: String::new(),
        columns: table.columns.iter().take(width / 6).cloned().collect(),
    };
    let mut results = Results::new(&shown, tasks, |_| false);
    let is_regression = results.is_regression();
    let mut fields = shown.fields();
    if is_regression {
        fields.retain(|field| SAMPLE_SIZES.contains(field));
        fields.splice(0..0, [BETA, SE]);
        results.keep_main_estimates();
    }
    let fields = fields
        .into_iter()
        .filter(|field| *field != P_MAX)
        .take(MOST_FIELDS)
        .map(str::to_owned)
        .collect();
    let content = Content {
        heading: Some(String::new()),
        language,
        ..Content::default()
    };
    let layout = match tables::lay_out(
        &results,
        &Style {
            content,
            fields,
            with_ids: true,
            ..Style::default()
        },
    ) {
        Ok(layout) => layout,
        Err(error) => return vec![format!("{}: {error}", table.path)],
    };
    let cell = |(at, cell): (usize, &Cell)| match at {
        0 => screen::fit(&cell.plain(), 30),
        _ if is_regression => terminal::hanging(cell),
        _ => screen::fit(&cell.plain(), 20),
    };
    let mut rows: Vec<Vec<String>> = layout
        .rows
        .iter()
        .map(|row| row.cells.iter().enumerate().map(cell).collect())
        .collect();
    while rows[0].len() > 2
        && screen::align(&rows, 1)
            .iter()
            .any(|line| line.width() > width)
    {
        rows.iter_mut().for_each(|row| drop(row.pop()));
    }
    let hidden = table.columns.len() + 1 - rows[0].len();
    let more = if hidden > 0 {
        format!(" ({})", Sentences(language).more(hidden))
    } else {
        String::new()
    };
    [
        vec![format!("{}{more}", table.path)],
        screen::align(&rows, 1),
    ]
    .concat()
}
