//! The report as one page with no script and no outside file. Every cell links to its evidence.

use std::collections::HashMap;

use board_core::Table;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use task_core::{Project, State, Task, TaskId, text};

use super::{Report, Section, plots};
use crate::language::Language;
use crate::tables::{Cell, Layout, Style};
use crate::{provenance, screen, tables};

const LOG_END_BYTES: u64 = 2000;
/// Above this, a table that is no regression reads better with a row for each task.
const MOST_COLUMNS: usize = 6;

/// Anchors are numbers, so that no user's text reaches an attribute.
fn anchor(tasks: &[Task], at: usize, field: Option<&str>) -> String {
    let nth = field.and_then(|field| tasks[at].progress.result.as_ref()?.keys().position(|key| key == field));
    format!("t{at}{}", nth.map(|nth| format!("-{nth}")).unwrap_or_default())
}

fn table_html(table: &Table, language: Language, link: impl Fn(usize, Option<&str>) -> String) -> Markup {
    let transpose = table.columns.len() > if tables::is_regression(table) { 2 * MOST_COLUMNS } else { MOST_COLUMNS };
    let layout = Layout::of(table, &Style { transpose, with_ids: true, language, ..Style::default() });
    let content = |cell: &Cell| {
        let words = html! { @if cell.stars.is_empty() { (cell.plain()) } @else { (cell.text) sup { (cell.stars) } } };
        html! { @if let Some((at, field)) = &cell.shows { a href=(link(*at, Some(field))) { (words) } } @else { (words) } }
    };
    let (header, body) = layout.rows.split_at(layout.header_rows);
    html! {
        div.wide {
            table.results {
                thead { @for row in header { tr { @for cell in row { th { (content(cell)) } } } "\n" } }
                tbody { @for row in body { tr { @for cell in row { td { (content(cell)) } } } "\n" } }
            }
        }
        p.note {
            (language.pick("Click a value for its evidence.", "点击数值可查看出处。")) " "
            (layout.note.as_deref().unwrap_or_default())
        }
    }
}

fn evidence(project: &Project, tasks: &[Task], at: usize, language: Language) -> Markup {
    let task = tasks[at].shown();
    let progress = &task.progress;
    let facts = [
        Some(progress.word()),
        progress.owner.clone(),
        progress.started_at.map(screen::local_time),
        progress.seconds().map(screen::duration),
    ];
    let summary = progress.summary.as_ref().filter(|_| progress.usage.is_some() || progress.result.is_none());
    let said = task.spec.run.iter().chain(progress.reason.as_ref().or(summary)).filter(|words| !words.is_empty());
    let origins = provenance::origins(project, &task);
    let log = provenance::log_of(project, &task).zip(provenance::log_end(project, &task, LOG_END_BYTES));
    html! {
        div.evidence id=(anchor(tasks, at, None)) {
            h3 { (task.id) ": " (task.label()) }
            p.note { (text::join(facts.into_iter().flatten(), " · ")) }
            @for words in said { pre { (text::clip(words, 4000)) } }
            table {
                @for field in origins.chunk_by(|a, b| a.field == b.field) {
                    @for (nth, origin) in field.iter().enumerate() {
                        tr id=[(nth == 0).then(|| anchor(tasks, at, Some(&origin.field)))] {
                            td { (origin.path) }
                            td { code { (text::clip(&origin.value, 2000)) } }
                            td { (origin.words(language)) @if let Some(quote) = &origin.quote { pre { (quote) } } }
                        }
                    }
                }
            }
            @if let Some((log, end)) = log { details { summary.note { (log) } pre { (end) } } }
        }
        "\n"
    }
}

fn body(report: &Report, project: &Project) -> Markup {
    let tasks = &report.overview.tasks;
    let language = report.language;
    let index: HashMap<&TaskId, usize> = tasks.iter().enumerate().map(|(at, task)| (&task.id, at)).collect();
    let link = |table: &Table, column: usize, field: Option<&str>| {
        let at = table.columns[column].as_ref().and_then(|column| index.get(&column.id));
        format!("#{}", at.map(|at| anchor(tasks, *at, field)).unwrap_or_default())
    };
    let folder = project.root().file_name().unwrap_or_default().to_string_lossy();
    let legend = language.pick(
        "95% confidence intervals, as beta ± 1.96 se. A point is hollow where its interval covers zero.",
        "95% 置信区间（系数 ± 1.96 个标准误）。空心点表示区间包含零。",
    );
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
        @for (table, flags) in &report.tables {
            h2 { (table.path) }
            (table_html(table, language, |column, field| link(table, column, field)))
            @for flag in flags { p.flag { (language.flag(flag)) } "\n" }
            @if let Some(plot) = plots::coefficients(table, |column| link(table, column, Some("beta"))) {
                (plot) p.note { (legend) } "\n"
            }
        }
        @if let Some(plot) = plots::timeline(tasks, |at| format!("#{}", anchor(tasks, at, None))) {
            h2 { (language.pick("Who did what", "时间线")) } (plot) "\n"
        }
        h2 { (language.pick("Evidence", "出处")) } p.note { (caveat) } "\n"
        @for at in (0..tasks.len()).filter(|at| tasks[*at].progress.state != State::Pending) {
            (evidence(project, tasks, at, language))
        }
    }
}

pub fn page(report: &Report, project: &Project) -> String {
    let title = report.language.pick("Morning report", "晨报");
    let page = html! {
        (DOCTYPE) "\n"
        html lang=(report.language.pick("en", "zh-CN")) {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                title { (title) }
                style { "\n" (PreEscaped(include_str!("page.css"))) }
            }
            body { "\n" h1 { (title) } (body(report, project)) }
        }
        "\n"
    };
    text::printable(&page.0).into_owned()
}
