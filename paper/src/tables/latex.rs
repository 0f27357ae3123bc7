//! A table to `\input`. It needs booktabs, and graphicx only to shrink a wide table to the line.

use std::ops::Range;

use system::text;

use super::fit::Part;
use super::layout::{Cell, Kind, Layout, Row};
use super::words::Words;
use super::{fit, tex_text, words};

/// In ems: the narrowest line of the standard classes, a usual line, and what shrinks to that at 7
/// points.
const NARROW_LINE: f64 = 28.0;
const USUAL_LINE: f64 = 44.0;
const WIDEST: f64 = 68.0;
/// The rows that fit a page with a caption and notes.
const MOST_ROWS: usize = 38;
/// LaTeX holds only so many floats that wait for a page.
const MOST_FLOATS: usize = 12;

fn number(cell: &Cell) -> String {
    let digits = tex_text::escape(&cell.typeset());
    let hung = digits
        .strip_prefix("$-$")
        .map(|rest| format!("\\llap{{$-$}}{rest}"))
        .unwrap_or(digits);
    if cell.stars.is_empty() {
        hung
    } else {
        format!("{hung}\\rlap{{$^{{{}}}$}}", cell.stars)
    }
}

/// Lines are broken here, since TeX would hyphenate in so narrow a column.
fn lines(words: &Words, room: f64) -> Vec<String> {
    match &words.tex {
        Some(source) => vec![format!("{{{source}}}")],
        None => words::wrap(&words.plain, room)
            .iter()
            .map(|line| tex_text::escape(line))
            .collect(),
    }
}

fn stacked(lines: &[String], side: char, level: char) -> String {
    match lines {
        [line] => line.clone(),
        _ => format!(
            "\\begin{{tabular}}[{level}]{{@{{}}{side}@{{}}}}{}\\end{{tabular}}",
            lines.join("\\\\")
        ),
    }
}

fn cell(part: &Part, row: &Row, span: &Range<usize>, cell: &Cell) -> String {
    let side = if span.start < part.layout.label_columns {
        'l'
    } else {
        'c'
    };
    let text = || {
        stacked(
            &lines(&cell.words, part.room(span)),
            side,
            if row.kind == Kind::Group { 'b' } else { 't' },
        )
    };
    match row.kind {
        Kind::Panel => {
            let title = stacked(
                &lines(&cell.words, part.room(span).max(NARROW_LINE - 2.0)),
                'l',
                't',
            );
            format!("\\multicolumn{{{}}}{{l}}{{\\itshape {title}}}", span.len())
        }
        _ if span.len() > 1 => format!("\\multicolumn{{{}}}{{c}}{{{}}}", span.len(), text()),
        _ if cell.is_text() => text(),
        _ => number(cell),
    }
}

fn tabular(part: &Part) -> String {
    let layout = &part.layout;
    let header_rows = layout.header_and_body().0.len();
    let sides =
        "l".repeat(layout.label_columns) + &"c".repeat(layout.columns() - layout.label_columns);
    let mut source = format!("\\begin{{tabular}}{{{sides}}}\n\\toprule\n");
    let mut carried = None;
    for (down, row) in layout.rows.iter().enumerate() {
        if down == header_rows || row.has_rule_above {
            source += "\\midrule\n";
        }
        let spans = row.spans();
        let mut cells: Vec<String> = spans
            .iter()
            .map(|(span, content)| cell(part, row, span, content))
            .collect();
        if let Some(line) = carried.take() {
            cells[0] = line;
        }
        // A long label ends beside the second line, which so stays right under its coefficient.
        let mut label = lines(&row.cells[0].words, part.widths[0]);
        if label.len() > 1 && layout.has_room_below(down) {
            carried = label.pop();
            cells[0] = stacked(&label, 'l', 'b');
        }
        let is_before_term = row.kind == Kind::Below && layout.has_room_below(down + 1);
        source += &format!(
            "{} \\\\{}\n",
            cells.join(" & "),
            if is_before_term { "[2pt]" } else { "" }
        );
        if row.kind == Kind::Group {
            let named = spans.iter().filter(|(_, cell)| !cell.words.is_empty());
            source += &text::join(
                named.map(|(span, _)| format!("\\cmidrule(lr){{{}-{}}}", span.start + 1, span.end)),
                " ",
            );
            source += "\n";
        }
    }
    source + "\\bottomrule\n\\end{tabular}"
}

/// The table is measured in a scratch box, so that its notes can be as wide as it is.
fn boxed(part: &Part, notes: &[Words]) -> String {
    let shrink = "\\ifdefined\\resizebox\\ifdim\\wd8>\\linewidth\\sbox8{\\resizebox{\\linewidth}{!\
                  }{\\usebox8}}\\fi\\fi\n";
    let notes: String = notes
        .iter()
        .map(|note| format!("{}\\par\n", note.to_tex()))
        .collect();
    format!(
        "\\noindent\\begingroup\\setlength{{\\tabcolsep}}{{{:.2}em}}%\n\\sbox8{{{}}}%\n{shrink}\\\
         begin{{minipage}}{{\\ifdim\\wd8<0.6\\linewidth \
         0.6\\linewidth\\else\\wd8\\fi}}\n\\centering\\usebox8\\par\\smallskip\\footnotesize\\\
         raggedright\n{notes}\\end{{minipage}}\\endgroup\n",
        part.padding,
        tabular(part),
    )
}

/// A long table in pages, each under the header. No page starts with a second line or ends with a
/// panel's title.
fn pages(part: Part) -> Vec<Part> {
    let (header, mut rest) = part.layout.header_and_body();
    let height = |row: &Row| {
        row.spans()
            .into_iter()
            .filter(|(span, cell)| cell.is_text() && (span.start > 0 || row.kind != Kind::Values))
            .map(|(span, cell)| lines(&cell.words, part.room(&span)).len())
            .max()
            .unwrap_or(1)
    };
    // A table that is shrunk to the line is lower too.
    let most = MOST_ROWS as f64 * (part.width() / USUAL_LINE).max(1.0);
    let room = (most as usize)
        .saturating_sub(header.iter().map(height).sum())
        .max(4);
    let mut pages = Vec::new();
    while !rest.is_empty() || pages.is_empty() {
        let mut used = 0;
        let fitting = rest.iter().take_while(|row| {
            used += height(row);
            used <= room
        });
        let can_end = |end: &usize| {
            rest.get(*end)
                .is_none_or(|row| row.kind != Kind::Below && rest[end - 1].kind != Kind::Panel)
        };
        let end = (1..=fitting.count())
            .rfind(can_end)
            .unwrap_or(rest.len().min(1));
        let layout = part.layout.with_rows([header, &rest[..end]].concat());
        pages.push(Part {
            layout,
            widths: part.widths.clone(),
            padding: part.padding,
        });
        rest = &rest[end..];
    }
    pages
}

/// With a caption it is a float, labelled `tab:<name>`. Without one it is a box, for a float of the
/// author's own.
pub(super) fn write(layout: &Layout, name: &str) -> String {
    let parts: Vec<Part> = fit::parts(layout, USUAL_LINE, WIDEST)
        .into_iter()
        .flat_map(pages)
        .collect();
    let label = name.replace(|c: char| !c.is_alphanumeric() && c != '_', "-");
    let mut source = String::new();
    for (nth, part) in parts.iter().enumerate() {
        let body = boxed(
            part,
            if nth + 1 == parts.len() {
                &layout.notes
            } else {
                &[]
            },
        );
        let Some(caption) = &layout.caption else {
            source += &format!("{}{body}", if nth > 0 { "\\par\\bigskip\n" } else { "" });
            continue;
        };
        let head = match nth {
            0 => format!("\\caption{{{}}}\\label{{tab:{label}}}", caption.to_tex()),
            _ => format!("\\tablename~\\thetable{{}} {}\\par", layout.continued),
        };
        if nth > 0 && nth % MOST_FLOATS == 0 {
            source += "\\clearpage\n";
        }
        source += &format!(
            "\\begin{{table}}[htbp]\n\\centering\n{head}\\smallskip\n{body}\\end{{table}}\n"
        );
    }
    let graphics = if parts.iter().any(|part| part.width() > NARROW_LINE) {
        ",graphicx"
    } else {
        ""
    };
    let more = tex_text::packages(&source)
        .map(|packages| format!(" {packages}"))
        .unwrap_or_default();
    format!("% Needs \\usepackage{{booktabs{graphics}}}{more}\n{source}")
}
