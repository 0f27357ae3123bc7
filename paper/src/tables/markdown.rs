//! The layout as a Markdown table.

use system::text;

use super::layout::{Cell, Kind, Layout, Row};

pub fn escape(words: &str) -> String {
    let letters: Vec<char> = words.chars().collect();
    let is_inside_word = |at: usize| {
        at > 0
            && letters[at - 1].is_alphanumeric()
            && letters.get(at + 1).is_some_and(|c| c.is_alphanumeric())
    };
    let escaped = letters.iter().enumerate().map(|(at, c)| match c {
        '<' | '>' | '&' => maud::html! { (c) }.0,
        '_' if is_inside_word(at) => c.to_string(),
        '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' => format!("\\{c}"),
        // These would start a heading or a list, in a note.
        '#' | '+' | '-' if at == 0 => format!("\\{c}"),
        _ => c.to_string(),
    });
    escaped.collect()
}

fn cell(cell: &Cell) -> String {
    if cell.is_text() {
        escape(&cell.words.plain)
    } else {
        cell.plain().replace('<', "&lt;")
    }
}

pub fn write(layout: &Layout) -> String {
    let (header, body) = layout.header_and_body();
    let columns = 0..layout.columns();
    // Markdown has one header row and no spans, so each column gets all that stands above it.
    let heading = |at: usize| {
        text::line(&text::join(
            header.iter().map(|row| cell(&row.cells[at])),
            " ",
        ))
    };
    let rule = columns
        .clone()
        .map(|at| {
            if at < layout.label_columns {
                ":--"
            } else {
                ":-:"
            }
            .to_owned()
        })
        .collect();
    let cells = |row: &Row| {
        let mut cells: Vec<String> = row.cells.iter().map(cell).collect();
        if row.kind == Kind::Panel {
            cells[0] = format!("*{}*", cells[0].trim_end());
        }
        cells
    };
    let rows = [columns.map(heading).collect(), rule]
        .into_iter()
        .chain(body.iter().map(cells));
    let caption = layout
        .caption
        .iter()
        .map(|caption| format!("**{}**\n\n", escape(&caption.plain)));
    let notes = layout
        .notes
        .iter()
        .map(|note| format!("\n{}\n", escape(&note.plain)));
    caption
        .chain(rows.map(|row| format!("| {} |\n", row.join(" | "))))
        .chain(notes)
        .collect()
}
