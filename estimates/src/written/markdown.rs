//! Markdown's tables, of pipes or ruled as a grid.

use super::tex;
use crate::table::grid::{Grid, Row};

fn is_rule(line: &str) -> bool {
    ["--", "==", "|-|", ":-", "-:"]
        .iter()
        .any(|stroke| line.contains(stroke))
        && line.contains(['|', '+'])
        && line.bytes().all(|byte| b"|+-=: ".contains(&byte))
}

fn plain(cell: &str) -> String {
    let mut cell = cell.trim();
    for emphasis in ["**", "*", "_", "`"] {
        let inside = cell
            .strip_prefix(emphasis)
            .and_then(|rest| rest.strip_suffix(emphasis));
        cell = inside
            .filter(|inside| inside.contains(char::is_alphanumeric))
            .unwrap_or(cell);
    }
    let cell = [
        ("\\*", "*"),
        ("\\_", "_"),
        ("\\[", "["),
        ("\\]", "]"),
        ("<br>", " "),
        ("<sup>", ""),
        ("</sup>", ""),
        ("&nbsp;", " "),
        ("&lt;", "<"),
        ("\\<", "<"),
    ]
    .iter()
    .fold(cell.to_owned(), |cell, (markup, text)| {
        cell.replace(markup, text)
    });
    if cell.matches('$').count() >= 2 {
        tex::plain(&cell)
    } else {
        cell
    }
}

fn row(line: &str, number: u64) -> Row {
    let line = line.replace("\\|", "¦");
    let inside = line.strip_prefix('|').unwrap_or(&line);
    let mut row = Row::default();
    for cell in inside.strip_suffix('|').unwrap_or(inside).split('|') {
        row.push(&plain(cell).replace('¦', "|"), number, 1);
    }
    row
}

/// Stata draws its tables with the same characters, but starts no row with a bar, except in a box.
fn is_table(lines: &[&str]) -> bool {
    let Some(rule) = lines.iter().find(|line| is_rule(line)) else {
        return false;
    };
    let is_grid = rule.matches('+').count() > 2 && lines.iter().any(|line| line.starts_with("+="));
    is_grid
        || (lines.len() > 2 && !is_rule(lines[0]) && is_rule(lines[1]) && !lines[1].contains('+'))
}

pub(super) fn grids(text: &str) -> Vec<Grid> {
    if !["|-", "|:", "| -", "| :", "+="]
        .iter()
        .any(|rule| text.contains(rule))
    {
        return Vec::new();
    }
    let lines = Vec::from_iter(text.lines().map(str::trim));
    let is_part = |line: &str| line.contains('|') || is_rule(line);
    let is_text = |line: &&&str| !line.is_empty();
    let mut grids = Vec::new();
    let mut end = 0;
    for block in lines.chunk_by(|a, b| is_part(a) == is_part(b)) {
        let start = end;
        end += block.len();
        if !is_table(block) {
            continue;
        }
        let mut grid = Grid::default();
        for (at, line) in block.iter().enumerate().filter(|(_, line)| !is_rule(line)) {
            let has_rule_above =
                at > 0 && is_rule(block[at - 1]) && !block[at - 1].starts_with("+-");
            grid.rows.push(Row {
                has_rule_above,
                ..row(line, (start + at) as u64 + 1)
            });
        }
        let above = lines[..start].iter().rev().take(2).find(is_text);
        let caption = above.map(|line| plain(line.trim_start_matches(['#', ' '])));
        grid.caption = caption
            .filter(|it| it.starts_with("Table") || it.starts_with('表'))
            .unwrap_or_default();
        let below = lines[end..]
            .iter()
            .skip(usize::from(lines.get(end) == Some(&"")));
        let notes =
            Vec::from_iter(below.take_while(is_text).take(6).map(|line| plain(line))).join("\n");
        if notes.contains(['*', '括'])
            || notes.contains("parenthes")
            || crate::table::labels::is_note(&notes)
        {
            grid.notes = notes;
        }
        grids.push(grid);
    }
    grids
}
