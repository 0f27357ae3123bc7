//! LaTeX's tables, whole or as the fragments that scripts write for `\input`.

use std::ops::Range;

use super::tex::{self, after_arguments, after_length, command, group};
use crate::table::grid::{Cell, Grid, LineIndex, Row, one_line};
use crate::table::value::is_value;

/// Each environment, with how many arguments it takes.
const TABLES: &[(&str, usize)] = &[
    ("tabular", 1),
    ("tabular*", 2),
    ("tabularx", 2),
    ("tabulary", 2),
    ("longtable", 1),
    ("xltabular", 2),
    ("supertabular", 1),
    ("NiceTabular", 1),
    ("tblr", 1),
    ("talltblr", 1),
    ("longtblr", 1),
];
const FLOATS: &[&str] = &["table", "table*", "sidewaystable", "sidewaystable*"];
const RULES: &[&str] = &[
    "\\hline",
    "\\midrule",
    "\\toprule",
    "\\bottomrule",
    "\\specialrule",
];

/// A table, with the part of the source that it and its float take.
pub struct Found {
    pub grid: Grid,
    pub range: Range<usize>,
}

struct Environment<'a> {
    name: &'a str,
    whole: Range<usize>,
    /// After `\begin{name}`.
    inside: Range<usize>,
}

/// The outermost ones of these kinds.
fn environments(source: &str, is_wanted: impl Fn(&str) -> bool) -> Vec<Environment<'_>> {
    let mut found = Vec::new();
    let mut open: Vec<(usize, usize)> = Vec::new();
    for at in memchr::memchr_iter(b'\\', source.as_bytes()) {
        let (word, rest) = command(&source[at + 1..]);
        if !matches!(word, "begin" | "end") {
            continue;
        }
        let Some((name, after)) = group(rest).filter(|(name, _)| is_wanted(name)) else {
            continue;
        };
        // A log may echo the command that writes a table.
        let line = source[..at].rsplit('\n').next().unwrap_or_default();
        let end = source.len() - after.len();
        if line.contains('"') {
        } else if word == "begin" {
            open.push((at, end));
        } else if let Some((start, inside)) = open.pop().filter(|_| open.is_empty()) {
            found.push(Environment {
                name,
                whole: start..end,
                inside: inside..at,
            });
        }
    }
    found
}

fn add_cell(row: &mut Row, source: &str, line: u64) {
    let source = if row.cells.is_empty() {
        after_length(source)
    } else {
        source
    };
    row.has_rule_above |= row.cells.is_empty() && RULES.iter().any(|rule| source.contains(rule));
    let span = source
        .split_once("\\multicolumn")
        .and_then(|(_, rest)| group(rest)?.0.trim().parse().ok());
    row.push(&tex::plain(source), line, span.unwrap_or(1));
}

fn rows(source: &str, body: Range<usize>, lines: &LineIndex) -> Vec<Row> {
    let mut rows = Vec::new();
    let mut row = Row::default();
    let mut depth = 0i32;
    let mut start = body.start;
    let mut at = start;
    while at <= body.end {
        let (word, length) = match source.as_bytes()[..body.end].get(at) {
            None => ("\\", 1),
            Some(b'\\') => {
                let (word, _) = command(&source[at + 1..body.end]);
                (
                    if matches!(word, "&" | "{" | "}") {
                        ""
                    } else {
                        word
                    },
                    1 + word.len(),
                )
            }
            Some(b'&' | b'{' | b'}') => (&source[at..=at], 1),
            Some(_) => ("", 1),
        };
        match word {
            "{" | "begin" => depth += 1,
            "}" | "end" => depth = (depth - 1).max(0),
            "&" | "\\" | "tabularnewline" if depth == 0 => {
                add_cell(&mut row, &source[start..at], lines.line(at));
                start = at + length;
                if word != "&" {
                    rows.push(std::mem::take(&mut row));
                }
            }
            _ => {}
        }
        at += length;
    }
    rejoin_labels(&mut rows);
    rows
}

/// esttab writes a label's `&` as it is, which pushes that row's numbers to the right.
fn rejoin_labels(rows: &mut [Row]) {
    let has_value = |row: &Row| row.cells.get(1).is_some_and(|cell| is_value(&cell.text));
    let Some(width) = rows
        .iter()
        .filter(|row| has_value(row))
        .map(|row| row.cells.len())
        .max()
    else {
        return;
    };
    let is_word = |cell: &Cell| !cell.continues && !cell.text.is_empty() && !is_value(&cell.text);
    for row in rows.iter_mut().filter(|row| row.cells.len() > width) {
        let (label, rest) = row.cells.split_at(row.cells.len() - width + 1);
        if label.iter().all(is_word) && rest.iter().any(|cell| is_value(&cell.text)) {
            let words = Vec::from_iter(label.iter().map(|cell| &*cell.text)).join(" & ");
            row.cells.drain(1..label.len());
            row.cells[0].text = words;
        }
    }
}

/// The argument of each use of a command.
fn arguments<'a>(source: &'a str, name: &'a str) -> impl Iterator<Item = &'a str> {
    source.match_indices(name).filter_map(|(at, name)| {
        let rest = source[at + name.len()..].trim_start_matches(['*', '=']);
        Some(group(tex::option(rest).map_or(rest, |(_, after)| after))?.0)
    })
}

/// `around` is the source that belongs to the table, less its rows.
fn describe(grid: &mut Grid, around: &str) {
    let caption = arguments(around, "\\caption")
        .chain(arguments(around, "caption="))
        .next()
        .unwrap_or_default();
    grid.caption = one_line(&tex::plain(caption));
    let notes = arguments(around, "note{}").map(tex::plain);
    let after = around.split_once('\0').map_or("", |(_, after)| after);
    let rest = tex::plain(&after.replacen(caption, "", 1).replace('\0', " "));
    grid.notes = Vec::from_iter(notes.chain([rest]).map(|note| one_line(&note)))
        .join("\n")
        .trim()
        .to_owned();
}

/// The source has no comments.
pub fn tables(source: &str) -> Vec<Found> {
    let lines = LineIndex::of(source);
    let floats = environments(source, |name| FLOATS.contains(&name));
    let tables = environments(source, |name| {
        TABLES.iter().any(|(table, _)| *table == name)
    });
    let body = |table: &Environment| {
        let count = TABLES
            .iter()
            .find(|(name, _)| *name == table.name)
            .map_or(1, |(_, count)| *count);
        table.inside.end - after_arguments(&source[table.inside.clone()], count).len()
            ..table.inside.end
    };
    let mut found = Vec::new();
    for table in &tables {
        let float = floats
            .iter()
            .find(|float| float.whole.contains(&table.whole.start));
        let range = float.map_or(table.whole.clone(), |float| float.whole.clone());
        let mut end = range.end.max(table.whole.end);
        if float.is_none() && tables.len() == 1 {
            end += source[end..].find("\n\n").unwrap_or(source.len() - end);
        }
        let mut around = String::new();
        let mut at = range.start;
        for inner in tables
            .iter()
            .filter(|inner| range.contains(&inner.whole.start))
        {
            around.extend([&source[at..body(inner).start], "\0"]);
            at = inner.whole.end;
        }
        around.push_str(&source[at..end.max(at)]);
        let mut grid = Grid {
            rows: rows(source, body(table), &lines),
            ..Grid::default()
        };
        describe(&mut grid, &around);
        grid.labels = arguments(&source[range.clone()], "\\label")
            .map(str::to_owned)
            .collect();
        found.push(Found { grid, range });
    }
    found
}

fn is_fragment(source: &str) -> bool {
    let lines = || {
        source
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty())
    };
    let is_row = |line: &&str| {
        line.contains('&') && (line.contains("\\\\") || line.contains("\\tabularnewline"))
    };
    lines().any(|line| is_row(&line))
        && lines().all(|line| {
            is_row(&line) || line.contains('\\') || line.starts_with(['[', '{', '}', '&'])
        })
}

pub(super) fn grids(text: &str) -> Vec<Grid> {
    if !text.contains("\\\\") && !text.contains("\\tabularnewline") {
        return Vec::new();
    }
    let source = tex::without_comments(text);
    let found = tables(&source);
    if found.is_empty() && is_fragment(&source) {
        let rows = rows(&source, 0..source.len(), &LineIndex::of(&source));
        return vec![Grid {
            rows,
            ..Grid::default()
        }];
    }
    found.into_iter().map(|found| found.grid).collect()
}
