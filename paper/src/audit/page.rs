//! The draft as one page, with each number coloured and linked to its line of output.

use indexmap::IndexSet;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::sources::Origin;
use super::{Finding, Spot, Status};
use crate::manuscript::{Block, Manuscript, Paragraph, Table};

/// What to tell the author of a number, after its text.
pub fn explanation(finding: &Finding) -> String {
    let verdict = &finding.verdict;
    let Some(origin) = &verdict.origin else {
        return "was not found in the output".to_owned();
    };
    let what = system::text::join(
        [&origin.model, &origin.term]
            .into_iter()
            .filter(|it| !it.is_empty()),
        ", ",
    );
    let source = if what.is_empty() {
        origin.place()
    } else {
        format!("{} ({what})", origin.place())
    };
    match (verdict.status, verdict.found_text()) {
        (Status::Outdated, Some(now)) => {
            format!("is from an earlier or stale run, {source}, and is now {now}")
        }
        (Status::Outdated, None) => format!("is from an earlier or stale run, {source}"),
        (_, Some(found)) if verdict.stars.is_some() => {
            format!("has other stars than its p gives: it is {found} in {source}")
        }
        (_, found) => format!("is {} in {source}", found.unwrap_or_default()),
    }
}

struct Page<'a> {
    findings: &'a [Finding],
    origins: IndexSet<&'a Origin>,
}

impl Page<'_> {
    fn of_block(&self, block: usize) -> impl Iterator<Item = (usize, &Finding)> {
        let start = self.findings.partition_point(|it| it.block < block);
        (start..)
            .zip(&self.findings[start..])
            .take_while(move |(_, it)| it.block == block)
    }

    fn number(&self, at: usize, words: &str) -> Markup {
        let finding = &self.findings[at];
        let source = finding
            .verdict
            .origin
            .as_ref()
            .and_then(|origin| self.origins.get_index_of(origin));
        let title = format!(
            "{}: {} {}",
            finding.verdict.status,
            finding.text,
            explanation(finding)
        );
        html! { a id={ "n" (at) } class=(finding.verdict.status) title=(title) href=[source.map(|nth| format!("#s{nth}"))] { (words) } }
    }

    /// The text, with these parts of it as numbers.
    fn marked(
        &self,
        text: &str,
        spans: impl Iterator<Item = (usize, std::ops::Range<usize>)>,
    ) -> Markup {
        let mut end = 0;
        let mut parts = Vec::new();
        for (at, span) in spans {
            parts.push(html! { (text[end..span.start]) (self.number(at, &text[span.clone()])) });
            end = span.end;
        }
        html! { @for part in parts { (part) } (text[end..]) }
    }

    fn paragraph(&self, block: usize, paragraph: &Paragraph) -> Markup {
        let spans = self.of_block(block).filter_map(|(at, it)| {
            if let Spot::Words(span) = &it.spot {
                Some((at, span.clone()))
            } else {
                None
            }
        });
        html! { @if paragraph.is_heading { h2 { (paragraph.text) } } @else { p { (self.marked(&paragraph.text, spans)) } } }
    }

    fn cell(&self, block: usize, cell: &estimates::Cell) -> Markup {
        let mut from = 0;
        let own = self
            .of_block(block)
            .filter(|(_, it)| matches!(it.spot, Spot::Cell { id, .. } if id == cell.line));
        let spans = own.filter_map(|(at, finding)| {
            let digits = finding.text.trim_start_matches(['-', '<']);
            let start = from + cell.text[from..].find(digits)?;
            let signed = from
                + cell.text[from..start]
                    .trim_end_matches(['-', '−', '–'])
                    .len();
            from = start + digits.len();
            Some((at, signed..from))
        });
        self.marked(&cell.text, spans)
    }

    fn table(&self, block: usize, table: &Table) -> Markup {
        let frame = &table.frame;
        let row = |row: &estimates::Row| {
            html! {
                tr class=[row.has_rule_above.then_some("ruled")] {
                    @if let Some(title) = row.title() { td colspan=(row.cells.len()) { em { (title) } } }
                    @else { @for run in row.cells.chunk_by(|_, next| next.continues) { td colspan=(run.len()) { (self.cell(block, &run[0])) } } }
                }
            }
        };
        html! {
            div.table {
                table {
                    @if !frame.caption.is_empty() { caption { (frame.caption) } }
                    thead { @for each in &frame.header { (row(each)) } }
                    tbody { @for each in &frame.body { (row(each)) } }
                }
                @if table.shows_notes { p.notes { (frame.notes) } }
            }
        }
    }
}

/// `quote` gives the line of output at an origin, if that is still there.
pub fn write(
    name: &str,
    draft: &Manuscript,
    findings: &[Finding],
    mut quote: impl FnMut(&Origin, &Finding) -> Option<String>,
) -> String {
    let page = Page {
        findings,
        origins: findings
            .iter()
            .filter_map(|it| it.verdict.origin.as_ref())
            .collect(),
    };
    let mut quotes = vec![None; page.origins.len()];
    for finding in findings {
        if let Some((nth, origin)) = finding
            .verdict
            .origin
            .as_ref()
            .and_then(|origin| page.origins.get_full(origin))
        {
            quotes[nth] = quotes[nth].take().or_else(|| quote(origin, finding));
        }
    }
    let count = |status| {
        findings
            .iter()
            .filter(|it| it.verdict.status == status)
            .count()
    };
    let wrong = Vec::from_iter(
        findings
            .iter()
            .enumerate()
            .filter(|(_, it)| matches!(it.verdict.status, Status::Differs | Status::Outdated)),
    );
    let markup = html! {
        (DOCTYPE)
        meta charset="utf-8";
        meta name="viewport" content="width=device-width, initial-scale=1";
        title { "Audit of " (name) }
        style { (PreEscaped(include_str!("page.css"))) }
        header {
            strong { (name) }
            @for status in [Status::Matches, Status::Differs, Status::Outdated, Status::Unfound] { span class=(status) { (count(status)) " " (status) } }
        }
        @if !wrong.is_empty() {
            details open[wrong.len() <= 12] {
                summary { "What needs attention" }
                ul { @for (at, it) in &wrong { li { a href={ "#n" (at) } class=(it.verdict.status) { (it.text) } " " (explanation(it)) } } }
            }
        }
        @for (at, block) in draft.blocks.iter().enumerate() {
            @match block {
                Block::Paragraph(paragraph) => (page.paragraph(at, paragraph)),
                Block::Table(table) => (page.table(at, table)),
            }
            "\n"
        }
        h2 { "The lines of output" }
        section #sources {
            @for (nth, (origin, quote)) in page.origins.iter().zip(&quotes).enumerate() {
                div id={ "s" (nth) } { (origin.place()) " " (origin.model) " " (origin.term) @if let Some(quote) = quote { pre { (quote) } } }
            }
        }
    };
    markup.0 + "\n"
}
