//! The layout as text: for a terminal, Markdown and LaTeX, and the escaping that HTML and XML share.

use task_core::text;
use unicode_width::UnicodeWidthStr;

use super::{Cell, Layout};
use crate::screen;

/// Stars and brackets hang to the right, so that the digits line up.
pub fn hanging(cell: &Cell) -> String {
    let hung = if cell.in_brackets { 1 } else { cell.stars.len() };
    format!("{}{}", cell.plain(), " ".repeat(3usize.saturating_sub(hung)))
}

pub fn terminal(layout: &Layout) -> String {
    let columns = layout.rows[0].len();
    let room = (screen::width().unwrap_or(120).saturating_sub(10) / columns.saturating_sub(1).max(1))
        .saturating_sub(5)
        .clamp(9, 60);
    let has_stars = layout.note.is_some();
    // A long title is wrapped over several lines, so that it does not widen its column.
    let lines_of = |row: &Vec<Cell>| {
        let cell = |(at, cell): (usize, &Cell)| match (cell.number, at) {
            (Some(_), _) => vec![if has_stars { hanging(cell) } else { cell.plain() }],
            (None, 0) => vec![cell.text.clone()],
            _ if layout.header_rows == 1 => vec![format!("{}{}", cell.text, if has_stars { "   " } else { "" })],
            _ => screen::wrap(&cell.text, room)
                .into_iter()
                .map(|line| if has_stars { line + "   " } else { line })
                .collect(),
        };
        let cells: Vec<Vec<String>> = row.iter().enumerate().map(cell).collect();
        let height = cells.iter().map(Vec::len).max().unwrap_or(1);
        (0..height)
            .map(|line| cells.iter().map(|cell| cell.get(line).cloned().unwrap_or_default()).collect())
            .collect::<Vec<Vec<String>>>()
    };
    let header: Vec<_> = layout.rows[..layout.header_rows].iter().flat_map(lines_of).collect();
    let height = header.len();
    let rows: Vec<_> = header.into_iter().chain(layout.rows[layout.header_rows..].iter().flat_map(lines_of)).collect();
    let mut lines = screen::align(&rows, if layout.header_rows == 1 { 2 } else { 1 });
    let rule = "─".repeat(lines.iter().map(|line| line.width()).max().unwrap_or(0));
    for at in [lines.len(), height, 0] {
        lines.insert(at, rule.clone());
    }
    text::join(lines.iter().chain(&layout.note), "\n") + "\n"
}

pub fn markdown(layout: &Layout) -> String {
    let escape = |words: &str| {
        let letters: Vec<char> = words.chars().collect();
        let is_inside_word = |at: usize| {
            at > 0 && letters[at - 1].is_alphanumeric() && letters.get(at + 1).is_some_and(|c| c.is_alphanumeric())
        };
        let escaped = letters.iter().enumerate().map(|(at, c)| match c {
            '<' | '>' | '&' => xml(&c.to_string()),
            '_' if is_inside_word(at) => c.to_string(),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' => format!("\\{c}"),
            _ => c.to_string(),
        });
        escaped.collect::<String>()
    };
    let cell = |cell: &Cell| if cell.number.is_some() { cell.plain() } else { escape(&cell.text) };
    // Markdown has one header row, so the two are joined.
    let heading = |at: usize| {
        text::join(layout.rows[..layout.header_rows].iter().map(|row| cell(&row[at])), " ").trim().to_owned()
    };
    let columns = layout.rows[0].len();
    let rule = (0..columns).map(|at| if at == 0 { ":--" } else { ":-:" }.to_owned()).collect();
    let body = layout.rows[layout.header_rows..].iter().map(|row| row.iter().map(cell).collect());
    let rows = [(0..columns).map(heading).collect::<Vec<_>>(), rule].into_iter().chain(body);
    let note = layout.note.as_ref().map(|note| format!("\n{}\n", escape(note))).unwrap_or_default();
    rows.map(|row| format!("| {} |\n", row.join(" | "))).collect::<String>() + &note
}

fn tex(words: &str) -> String {
    let escape = |c: char| match c {
        '&' | '%' | '$' | '#' | '_' | '{' | '}' => format!("\\{c}"),
        '\\' => "\\textbackslash{}".to_owned(),
        '~' => "\\textasciitilde{}".to_owned(),
        '^' => "\\textasciicircum{}".to_owned(),
        '<' => "\\textless{}".to_owned(),
        '>' => "\\textgreater{}".to_owned(),
        '|' => "\\textbar{}".to_owned(),
        // After `\\` or a rule, these would be read as its argument.
        '[' | ']' | '*' => format!("{{{c}}}"),
        _ => c.to_string(),
    };
    words.chars().map(escape).collect()
}

/// A `tabular` to `\input`, which needs only booktabs.
pub fn latex(layout: &Layout) -> String {
    let columns = layout.rows[0].len();
    let share = if layout.header_rows == 1 { 0.3 } else { (0.86 / (columns - 1).max(1) as f64).min(0.4) };
    let cell = |cell: &Cell| match cell.number {
        Some(_) => {
            let digits = cell.text.strip_prefix('-').map_or(cell.text.clone(), |rest| format!("$-${rest}"));
            let stars = if cell.stars.is_empty() { String::new() } else { format!("$^{{{}}}$", cell.stars) };
            if cell.in_brackets { format!("({digits})") } else { digits + &stars }
        }
        // A line of text holds some seventy characters.
        None if cell.text.width() as f64 > 55.0 * share => {
            format!(
                "\\parbox[t]{{\\dimexpr{share:.3}\\linewidth-2\\tabcolsep}}{{\\centering\\hspace{{0pt}}{}\\strut}}",
                tex(&cell.text)
            )
        }
        None => tex(&cell.text),
    };
    let rows = |rows: &[Vec<Cell>]| {
        rows.iter().map(|row| text::join(row.iter().map(cell), " & ") + " \\\\\n").collect::<String>()
    };
    let (header, body) = layout.rows.split_at(layout.header_rows);
    let note = layout
        .note
        .as_ref()
        .map(|note| format!("\\multicolumn{{{columns}}}{{l}}{{\\footnotesize {}}} \\\\\n", tex(note)));
    format!(
        "% Needs \\usepackage{{booktabs}}\n\\begin{{tabular}}{{l{}}}\n\\toprule\n{}\\midrule\n{}\\bottomrule\n{}\\end{{tabular}}\n",
        "c".repeat(columns - 1),
        rows(header),
        rows(body),
        note.unwrap_or_default()
    )
}

/// Text for an element or a quoted attribute, in HTML or XML.
pub fn xml(words: &str) -> String {
    let safe = text::printable(words).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    safe.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;").replace('\'', "&#39;")
}
