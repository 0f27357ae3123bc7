//! The layout as HTML, for the report and as a page of its own.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::layout::{Cell, Kind, Layout, Row, Shown};

pub const STYLE: &str = include_str!("table.css");

fn content(cell: &Cell, link: &dyn Fn(&Shown) -> Option<String>) -> Markup {
    let words = html! { (cell.typeset()) @if !cell.stars.is_empty() { sup { (cell.stars) } } };
    match cell.shows.as_ref().map(|shown| (shown, link(shown))) {
        Some((_, Some(address))) => html! { a href=(address) { (words) } },
        Some((shown, None)) => html! { span title={ (shown.task) ": " (shown.path) } { (words) } },
        None => words,
    }
}

/// A value that `link` gives no address names its task and field when it is pointed at.
pub fn table(layout: &Layout, link: &dyn Fn(&Shown) -> Option<String>) -> Markup {
    let row = |row: &Row| {
        let class = |start: usize, cell: &Cell| match row.kind {
            Kind::Panel => Some("panel"),
            Kind::Group if !cell.words.is_empty() => Some("group"),
            _ => (start > 0 && start < layout.label_columns).then_some("label"),
        };
        html! {
            tr class=[row.has_rule_above.then_some("ruled")] {
                @for (span, cell) in row.spans() {
                    @let wide = (span.len() > 1).then_some(span.len());
                    @if row.is_header() { th colspan=[wide] class=[class(span.start, cell)] { (content(cell, link)) } }
                    @else { td colspan=[wide] class=[class(span.start, cell)] { (content(cell, link)) } }
                }
            }
            "\n"
        }
    };
    let (header, body) = layout.header_and_body();
    html! {
        table.results {
            @if let Some(caption) = &layout.caption { caption { (caption.plain) } }
            thead { @for each in header { (row(each)) } }
            tbody { @for each in body { (row(each)) } }
        }
    }
}

pub fn page(layout: &Layout, name: &str) -> String {
    let page = html! {
        (DOCTYPE) "\n"
        html {
            head {
                meta charset="utf-8";
                title { (layout.caption.as_ref().map_or(name, |caption| &caption.plain)) }
                style { "\n" (PreEscaped(STYLE)) }
            }
            body { "\n" div.paper { (table(layout, &|_| None)) @for note in &layout.notes { p { (note.plain) } } } }
        }
        "\n"
    };
    page.0
}
