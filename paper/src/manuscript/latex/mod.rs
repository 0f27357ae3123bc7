//! A draft in LaTeX.

mod source;

use std::collections::HashMap;
use std::path::Path;

use estimates::formats::latex;
use estimates::formats::tex::{self, after_arguments, command, group};
use source::Source;

use super::{Manuscript, Paragraph};

const HEADINGS: &[&str] = &["\\section", "\\subsection", "\\subsubsection", "\\chapter"];
/// Commands whose argument is no claim, besides those that cite.
const SILENT: &[&str] = &[
    "date",
    "author",
    "affil",
    "address",
    "email",
    "thanks",
    "graphicspath",
    "pageref",
    "eqref",
    "jel",
];

/// With each reference to a table as its number, and no other reference or citation.
fn resolved(source: &str, tables: &HashMap<String, String>) -> String {
    let mut text = String::new();
    let mut rest = source;
    while let Some(at) = rest.find('\\') {
        text.push_str(&rest[..at]);
        let (name, arguments) = command(&rest[at + 1..]);
        let is_reference =
            name.to_lowercase().ends_with("ref") && !["href", "hyperref"].contains(&name);
        rest = if is_reference || name.contains("cite") || SILENT.contains(&name) {
            after_arguments(arguments, 1)
        } else {
            arguments
        };
        let labels = group(arguments.trim_start_matches('*'))
            .filter(|_| is_reference)
            .map_or("", |(labels, _)| labels);
        match system::text::join(
            labels
                .split(',')
                .filter_map(|label| tables.get(label.trim())),
            ", ",
        ) {
            _ if rest.len() == arguments.len() => text.extend(["\\", name]),
            numbers if numbers.is_empty() => {
                text.push_str(if name.contains("cite") || is_reference {
                    "[…]"
                } else {
                    ""
                })
            }
            numbers if name == "ref" => text.push_str(&numbers),
            numbers => text.push_str(&format!("Table {numbers}")),
        }
        // These are passed over here, where their arguments may take several lines.
        if name == "begin"
            && let Some((kind, _)) = group(arguments)
            && [
                "minipage",
                "adjustbox",
                "spacing",
                "subfigure",
                "subtable",
                "figure",
                "multicols",
            ]
            .contains(&kind)
        {
            rest = after_arguments(arguments, 1 + usize::from(kind != "figure"));
            rest = tex::option(rest).map_or(rest, |(_, after)| after);
            text.push_str("{}");
        }
        text.extend(
            arguments[..arguments.len() - rest.len()]
                .matches('\n')
                .map(|_| "\n{}"),
        );
    }
    text + rest
}

fn add_prose(source: &Source, text: &str, first: usize, draft: &mut Manuscript) {
    let mut paragraph = Paragraph::default();
    for (words, line) in text.split('\n').zip(first..) {
        let is_heading = HEADINGS
            .iter()
            .any(|heading| words.trim_start().starts_with(heading));
        if words.trim().is_empty() || is_heading {
            draft.add_paragraph(std::mem::take(&mut paragraph));
        }
        let plain = tex::plain(words)
            .replace("---", "—")
            .replace("``", "“")
            .replace("''", "”");
        let place = || {
            source
                .places
                .get(line)
                .or(source.places.last())
                .cloned()
                .unwrap_or_default()
        };
        paragraph.push(&(system::text::line(&plain) + " "), place);
        if is_heading && words.trim_end().ends_with('}') && plain.len() < 150 {
            draft.add_paragraph(Paragraph {
                is_heading,
                ..std::mem::take(&mut paragraph)
            });
        }
    }
    draft.add_paragraph(paragraph);
}

pub(super) fn read(path: &Path, content: &str, draft: &mut Manuscript) {
    let mut source = Source::default();
    source.add_file(path, content, draft);
    let place = |line: u64| {
        source
            .places
            .get(line as usize - 1)
            .or(source.places.last())
            .cloned()
            .unwrap_or_default()
    };
    let mut numbers = HashMap::new();
    let mut floats = Vec::new();
    for table in latex::tables(&source.text) {
        if floats.last() != Some(&table.range.start) {
            floats.push(table.range.start);
        }
        numbers.extend(
            table
                .grid
                .labels
                .into_iter()
                .map(|label| (label, floats.len().to_string())),
        );
    }
    let text = resolved(&source.text, &numbers);
    let tables = latex::tables(&text);
    if tables.is_empty()
        && let Some(fragment) = estimates::formats::grids(&text, &[])
            .pop()
            .filter(|grid| grid.kind.is_none())
    {
        return draft.add_table(fragment, None, place);
    }
    let line_at = |at: usize| text[..at].matches('\n').count();
    let mut at = 0;
    let mut number = 0;
    for table in tables {
        if table.range.start >= at {
            add_prose(&source, &text[at..table.range.start], line_at(at), draft);
            number += 1;
        }
        at = at.max(table.range.end);
        draft.add_table(table.grid, Some(number.to_string()), place);
    }
    add_prose(&source, &text[at..], line_at(at), draft);
}
