//! The Markdown table of pyfixest.

use crate::estimation::{Estimation, Program, R2Kind};
use crate::parse::columns::{Column, Layout, unknown_column};
use crate::parse::fields::fields;
use crate::parse::lines::{Cursor, Line, is_blank, starts_with_any};
use crate::parse::table::{Cell, MISFIT, Rows, Table};
use crate::printed::{Mark, Printed};
use crate::reading::LeftOut;
use crate::term::Rounding;

const TALLEST: usize = 10;

const COLUMNS: &[(&str, Column)] = &[
    ("Estimate", Column::Beta),
    ("Std. Error", Column::Se),
    ("t value", Column::T),
    ("z value", Column::Z),
    ("Pr(>|t|)", Column::P),
    ("Pr(>|z|)", Column::P),
];

pub(super) fn table<'a>(
    line: Line<'a>,
    before: Cursor<'a>,
    after: Cursor<'a>,
) -> Option<Table<'a>> {
    let columns = line
        .text
        .strip_prefix("| Coefficient")
        .filter(|text| text.contains("Std. Error"))?;
    let mut end = after;
    let outcome = layout(columns).and_then(|layout| estimation(&layout, before, &mut end));
    Some(Table { outcome, end })
}

fn layout(columns: &str) -> Result<Layout, String> {
    let mut layout = Layout::new(&[], Rounding::KeepsSign);
    // The bars within `Pr(>|t|)` have no space before them.
    let columns = columns.replace(" |", " ");
    let rest = layout.push_known(&columns, COLUMNS);
    let percent = |text: &str| text.trim_ascii().parse::<f64>().ok();
    match rest.split('%').map(percent).collect::<Vec<_>>().as_slice() {
        [Some(low), Some(_), None] => layout.push_interval(low / 50.0),
        _ if rest.is_empty() => {}
        _ => return Err(unknown_column(rest)),
    }
    Ok(layout)
}

fn estimation(
    layout: &Layout,
    before: Cursor,
    end: &mut Cursor,
) -> Result<(Estimation, Vec<LeftOut>), String> {
    let mut rows = Rows::default();
    end.next_if(|text| text.starts_with("|:-") || text.starts_with("|--"));
    while let Some(line) = end.next_if(|text| text.starts_with('|') && !text.contains("Std. Error"))
    {
        match split(line, layout.columns.len()) {
            Some((name, cells)) => rows.add(name.to_owned(), line.number, &cells, layout),
            None => rows.leave_out(None, line.number, MISFIT),
        }
    }
    let closing = end.next_if(|text| text.trim_ascii_end() == "---");
    let footer = closing
        .and_then(|_| end.next_if(|text| starts_with_any(text, &["RMSE:", "Deviance:", "R2:"])));
    let header = header(before);
    let first_line = header
        .last()
        .map_or(before.last_line() + 1, |line| line.number);
    let (mut estimation, left_out) =
        rows.finish(Program::Pyfixest, first_line..=end.last_line())?;
    for line in header.into_iter().chain(footer) {
        describe(line, &mut estimation);
    }
    Ok((estimation, left_out))
}

fn split(line: Line<'_>, count: usize) -> Option<(&str, Vec<Cell<'_>>)> {
    let inside = line
        .text
        .trim_ascii_end()
        .strip_prefix('|')?
        .strip_suffix('|')?;
    let mut parts = inside.rsplitn(count + 1, '|').map(str::trim_ascii);
    let mut cells = Cell::all_on(line, parts.by_ref().take(count));
    cells.reverse();
    Some((parts.next().filter(|name| !name.is_empty())?, cells))
}

/// The lines up to `###`, nearest first.
fn header(before: Cursor<'_>) -> Vec<Line<'_>> {
    let belongs = |text: &str| is_blank(text) || text.contains(": ") || text == "###";
    let mut lines: Vec<_> = before
        .above()
        .take(TALLEST)
        .take_while(|line| belongs(line.text))
        .collect();
    let start = |start: &str| lines.iter().position(|line| line.text.starts_with(start));
    lines.truncate(
        start("###")
            .or_else(|| start("Estimation:"))
            .map_or(0, |at| at + 1),
    );
    lines
}

fn describe(line: Line, estimation: &mut Estimation) {
    if let Some(model) = line.text.strip_prefix("Dep. var.:") {
        let (depvar, effects) = model.split_once(", Fixed effects:").unwrap_or((model, ""));
        estimation.depvar = Some(depvar.trim_ascii().to_owned());
        let effects = effects
            .split('+')
            .map(str::trim_ascii)
            .filter(|name| !matches!(*name, "" | "0" | "None"));
        estimation.absorbed = effects.map(str::to_owned).collect();
        return;
    }
    for field in fields(line.text, b':') {
        match field.label {
            "Estimation" => estimation.command = command(field.word()).map(str::to_owned),
            "Observations" => {
                estimation.obs = Printed::count(field.word(), Mark::Point, line.number)
            }
            label => {
                if let Some(kind) = r2_kind(label)
                    && let Some(printed) = Printed::parse(field.word(), Mark::Point, line.number)
                {
                    estimation.add_r2(kind, printed);
                }
            }
        }
    }
}

fn r2_kind(label: &str) -> Option<R2Kind> {
    Some(match label {
        "R2" => R2Kind::Plain,
        "Adj. R2" => R2Kind::Adjusted,
        "R2 Within" => R2Kind::Within,
        _ => return None,
    })
}

fn command(estimation: &str) -> Option<&'static str> {
    match estimation.to_ascii_lowercase().trim_end_matches(':') {
        "ols" | "iv" => Some("feols"),
        "poisson" => Some("fepois"),
        "logit" | "probit" | "gaussian" => Some("feglm"),
        "quantreg" => Some("quantreg"),
        _ => None,
    }
}
