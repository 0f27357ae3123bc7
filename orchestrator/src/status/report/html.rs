//! The report as one page with no script and no outside file. Every cell links to its evidence.

use std::collections::HashMap;

use maud::{DOCTYPE, Markup, PreEscaped, html};
use paper::plot::{Kind, Link};
use paper::tables::entries::Results;
use paper::tables::layout::Shown;
use paper::tables::style::{Content, Style};
use paper::{Language, plot, tables};
use system::{Project, TaskId, text};
use task_core::{State, Task};

use super::sentences::Sentences;
use super::{Report, Section, plots};
use crate::screen;
use crate::status::provenance;
use crate::status::provenance::Origin;

const LOG_END_BYTES: u64 = 2000;
/// Above this, a table that is no regression reads better with a row for each task.
const MOST_COLUMNS: usize = 6;
/// With more tasks than this, a list scrolls in a box of its own, and estimates are drawn as a
/// curve.
const MANY: usize = 24;

/// Anchors are numbers, so that no user's text reaches an attribute.
fn anchor(task: usize, origin: Option<usize>) -> String {
    format!(
        "t{task}{}",
        origin.map(|nth| format!("-{nth}")).unwrap_or_default()
    )
}

/// The origin of the value at `path`: its own, or else that of the term that holds it, or else its
/// field's first.
fn origin_of(origins: &[Origin], path: &str) -> Option<usize> {
    let is_within = |outer: &str| {
        path.strip_prefix(outer)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
    };
    (0..origins.len())
        .filter(|at| is_within(&origins[*at].path))
        .max_by_key(|at| origins[*at].path.len())
        .or_else(|| origins.iter().position(|origin| is_within(&origin.field)))
}

fn table_html(results: &Results, language: Language, link: Link) -> Markup {
    let count = results.entries.len();
    let transpose = count
        > if results.is_regression() {
            2 * MOST_COLUMNS
        } else {
            MOST_COLUMNS
        };
    let content = Content {
        language,
        ..Content::default()
    };
    html! {
        @match tables::lay_out(results, &Style { transpose, with_ids: true, content, ..Style::default() }) {
            Ok(layout) => {
                div.wide.long[layout.rows.len() > MANY] { (tables::html::table(&layout, link)) }
                p.note {
                    (language.pick("Click a value for its evidence.", "点击数值可查看出处。"))
                    @for note in &layout.notes { " " (note.plain) }
                }
            }
            Err(error) => p.flag { (error) },
        }
    }
}

fn figure(results: &Results, language: Language, link: Link) -> Markup {
    let kind = if results.present().count() > MANY {
        Kind::Curve
    } else {
        Kind::Coef
    };
    let options = plot::Options {
        kind,
        only_main: true,
        content: Content {
            language,
            ..Content::default()
        },
        ..Default::default()
    };
    html! {
        @if results.estimates().any(|estimate| estimate.term.se.is_some() || estimate.term.interval.is_some()) {
            @match plot::draw(results, &options, link) {
                Ok(figure) => div.figure { (PreEscaped(figure.svg)) },
                Err(error) => p.note { (error) },
            }
        }
    }
}

fn evidence(
    project: &Project,
    task: &Task,
    at: usize,
    origins: &[Origin],
    language: Language,
) -> Markup {
    let task = task.shown();
    let progress = &task.progress;
    let facts = [
        Some(progress.word()),
        progress.owner.clone(),
        progress.started_at.map(screen::local_time),
        progress.seconds().map(screen::duration),
    ];
    let summary = progress
        .summary
        .as_ref()
        .filter(|_| progress.usage.is_some() || progress.result.is_none());
    let said = task
        .spec
        .run
        .iter()
        .chain(progress.reason.as_ref().or(summary))
        .filter(|words| !words.is_empty());
    let log =
        provenance::log_of(project, &task).zip(provenance::log_end(project, &task, LOG_END_BYTES));
    html! {
        div.evidence id=(anchor(at, None)) {
            h3 { (task.id) ": " (task.label()) }
            p.note { (text::join(facts.into_iter().flatten(), " · ")) }
            @for words in said { pre { (text::clip(words, 4000)) } }
            table {
                @for (nth, origin) in origins.iter().enumerate() {
                    tr id=(anchor(at, Some(nth))) {
                        td { (origin.path) }
                        td { code { (text::clip(&origin.value, 2000)) } }
                        td { (origin.words(language)) @if let Some(quote) = &origin.quote { pre { (quote) } } }
                    }
                }
            }
            @if let Some((log, end)) = log { details { summary.note { (log) } pre { (end) } } }
        }
        "\n"
    }
}

fn body(report: &Report) -> Markup {
    let project = &report.overview.project;
    let tasks = &report.overview.tasks;
    let language = report.language;
    let index: HashMap<&TaskId, usize> = tasks
        .iter()
        .enumerate()
        .map(|(at, task)| (&task.id, at))
        .collect();
    let origins: Vec<Vec<Origin>> = tasks
        .iter()
        .map(|task| provenance::origins(project, task))
        .collect();
    let link = |shown: &Shown| {
        let at = *index.get(&shown.task)?;
        Some(format!(
            "#{}",
            anchor(at, origin_of(&origins[at], &shown.path))
        ))
    };
    let folder = project
        .root()
        .file_name()
        .unwrap_or_default()
        .to_string_lossy();
    let caveat = language.pick(
        "This shows where each number came from, not that the right analysis was run.",
        "这里说明每个数字从何而来，并不证明分析本身正确。",
    );
    html! {
        p.note { (folder) " · " (screen::local_time(jiff::Timestamp::now())) }
        p { (report.headline()) } "\n"
        @for Section { title, items } in report.sections() {
            h2 { (title) }
            @for (words, command) in items { div.item { (words) @if let Some(command) = command { pre { (command) } } } "\n" }
        }
        @if let Some(agreement) = &report.agreement {
            h2 { (language.pick("Agreement", "与人工编码的一致性")) } pre { (agreement.lines().join("\n")) } "\n"
        }
        @for (table, flags) in &report.tables {
            h2 { (table.path) }
            @let results = Results::new(table, tasks, |id| report.overview.stale.contains_key(id));
            (table_html(&results, language, &link))
            div.long[flags.len() > MANY] { @for flag in flags { p.flag { (Sentences(language).flag(flag)) } "\n" } }
            (figure(&results, language, &link)) "\n"
        }
        @if let Some(plot) = plots::timeline(tasks, |at| format!("#{}", anchor(at, None))) {
            h2 { (language.pick("Who did what", "时间线")) } (plot) "\n"
        }
        h2 { (language.pick("Evidence", "出处")) } p.note { (caveat) } "\n"
        div.long[tasks.len() > MANY] {
            @for (at, task) in tasks.iter().enumerate().filter(|(_, task)| task.progress.state != State::Pending) {
                (evidence(project, task, at, &origins[at], language))
            }
        }
    }
}

pub fn page(report: &Report) -> String {
    let title = report.language.pick("Morning report", "晨报");
    let page = html! {
        (DOCTYPE) "\n"
        html lang=(report.language.pick("en", "zh-CN")) {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                title { (title) }
                style { "\n" (PreEscaped(tables::html::STYLE)) (PreEscaped(include_str!("page.css"))) }
            }
            body { "\n" h1 { (title) } (body(report)) }
        }
        "\n"
    };
    text::printable(&page.0).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cell_links_to_its_own_origin_or_else_to_its_field() {
        let origin = |(field, path): (&str, &str)| Origin {
            field: field.to_owned(),
            path: path.to_owned(),
            value: String::new(),
            source: results::Source::Program,
            read_at: None,
            log: None,
            quote: None,
            replayed: None,
        };
        let origins = [
            ("t", "t"),
            ("terms", "terms[0]"),
            ("terms", "terms[1]"),
            ("terms", "terms[1].se"),
        ]
        .map(origin);
        let found = ["terms[1].beta", "terms[1].se", "terms[10].se", "obs"]
            .map(|path| origin_of(&origins, path));
        assert_eq!(found, [Some(2), Some(3), Some(1), None]);
    }
}
