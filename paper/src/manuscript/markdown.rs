//! A draft in Markdown. Code is no part of its text.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::{Manuscript, Paragraph};

/// The same lines, with nothing in the place of HTML's comments.
fn without_comments(source: &str) -> String {
    let mut parts = source.split("<!--");
    let mut kept = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (comment, rest) = part.split_once("-->").unwrap_or((part, ""));
        kept.extend(comment.matches('\n').chain([rest]));
    }
    kept
}

pub(super) fn read(source: &str, name: &str, draft: &mut Manuscript) {
    let source = without_comments(source);
    let ends = Vec::from_iter(source.match_indices('\n').map(|(at, _)| at));
    let line_of = |offset: usize| ends.partition_point(|end| *end < offset) as u64 + 1;
    let place = |line: u64| format!("{name}:{line}");
    let mut grids = estimates::formats::grids(&source, &[]);
    grids.retain(|grid| grid.kind.is_none());
    let taken = Vec::from_iter(grids.iter().map(|grid| grid.lines().0..=grid.lines().1));
    let mut grids = grids.into_iter().peekable();
    let mut paragraph = Paragraph::default();
    let mut is_hidden = false;
    let options = Options::ENABLE_TABLES
        | Options::ENABLE_FOOTNOTES
        | Options::ENABLE_YAML_STYLE_METADATA_BLOCKS;
    for (event, range) in Parser::new_ext(&source, options).into_offset_iter() {
        let line = line_of(range.start);
        while let Some(grid) = grids.next_if(|grid| grid.lines().0 <= line) {
            draft.add_paragraph(std::mem::take(&mut paragraph));
            draft.add_table(grid, None, place);
        }
        match event {
            Event::Start(Tag::CodeBlock(_) | Tag::MetadataBlock(_) | Tag::Table(_)) => {
                is_hidden = true
            }
            Event::End(TagEnd::CodeBlock | TagEnd::MetadataBlock(_) | TagEnd::Table) => {
                is_hidden = false
            }
            _ if is_hidden || taken.iter().any(|lines| lines.contains(&line)) => {}
            Event::Start(Tag::Heading { .. }) => paragraph.is_heading = true,
            Event::Text(words) => paragraph.push(&words, || place(line)),
            Event::SoftBreak | Event::HardBreak | Event::Code(_) => {
                paragraph.push(" ", || place(line))
            }
            Event::End(TagEnd::Paragraph | TagEnd::Heading(_) | TagEnd::Item) => {
                draft.add_paragraph(std::mem::take(&mut paragraph))
            }
            _ => {}
        }
    }
    for grid in grids {
        draft.add_table(grid, None, place);
    }
}
