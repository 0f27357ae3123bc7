//! A table's numbers as LaTeX macros, for the text of a draft.

use std::collections::HashSet;

use super::layout::{Kind, Layout};
use super::tex_text;

const DIGITS: [&str; 10] = [
    "Zero", "One", "Two", "Three", "Four", "Five", "Six", "Seven", "Eight", "Nine",
];

/// A macro's name has only letters, so digits are spelt out.
fn letters(words: &str) -> String {
    let mut name = String::new();
    let mut is_start = true;
    for c in words.replace('²', "2").chars() {
        match c.to_digit(10) {
            Some(digit) => name.push_str(DIGITS[digit as usize]),
            None if c.is_ascii_alphabetic() => {
                name.push(if is_start { c.to_ascii_uppercase() } else { c })
            }
            None => {}
        }
        is_start = !c.is_ascii_alphabetic();
    }
    name
}

/// Each is named after the file, its column and its row.
pub(super) fn write(layout: &Layout, name: &str) -> String {
    let (header, body) = layout.header_and_body();
    let mut taken = HashSet::new();
    let mut source = String::new();
    let mut label = "";
    for row in body {
        if row.kind != Kind::Below {
            label = &row.cells[0].words.plain;
        }
        for (at, cell) in row
            .cells
            .iter()
            .enumerate()
            .filter(|(_, cell)| !cell.is_text())
        {
            let column = match &cell.shows {
                Some(shown) => shown.task.to_string(),
                None => {
                    system::text::join(header.iter().map(|row| &row.cells[at].words.plain), " ")
                }
            };
            let field = cell
                .shows
                .as_ref()
                .filter(|_| row.kind == Kind::Below)
                .and_then(|it| it.path.rsplit('.').next());
            let words = format!("{column} {label} {}", field.unwrap_or_default());
            let stem = format!("{}{}", letters(name).to_lowercase(), letters(&words));
            let numbered = (2..).map(|nth: u32| format!("{stem}{}", letters(&nth.to_string())));
            let name = [stem.clone()]
                .into_iter()
                .chain(numbered)
                .find(|name| taken.insert(name.clone()));
            let number = &cell.words.plain;
            let value = if number.contains('e') {
                tex_text::escape(number)
            } else {
                format!("\\ensuremath{{{number}}}")
            };
            source += &format!(
                "\\newcommand{{\\{}}}{{{value}}} % {}\n",
                name.unwrap_or_default(),
                words.trim_end()
            );
        }
    }
    source
}
