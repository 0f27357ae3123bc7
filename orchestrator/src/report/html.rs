//! The report as one page with no script and no outside file. Every cell links to its evidence.

use std::collections::HashMap;

use board_core::Table;
use task_core::{Project, Source, State, Task, TaskId, text};

use super::{Report, Section, plots};
use crate::language::Language;
use crate::tables::markup::xml;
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

fn table_html(table: &Table, language: Language, link: impl Fn(usize, Option<&str>) -> String) -> String {
    let transpose = table.columns.len() > if tables::is_regression(table) { 2 * MOST_COLUMNS } else { MOST_COLUMNS };
    let layout = Layout::of(table, &Style { transpose, with_ids: true, language, ..Style::default() });
    let cell = |cell: &Cell, tag: &str| {
        let words = if cell.stars.is_empty() {
            xml(&cell.plain())
        } else {
            format!("{}<sup>{}</sup>", xml(&cell.text), cell.stars)
        };
        match &cell.shows {
            Some((at, field)) => format!(r#"<{tag}><a href="{}">{words}</a></{tag}>"#, link(*at, Some(field))),
            None => format!("<{tag}>{words}</{tag}>"),
        }
    };
    let rows = |rows: &[Vec<Cell>], tag: &str| {
        rows.iter()
            .map(|row| format!("<tr>{}</tr>\n", row.iter().map(|one| cell(one, tag)).collect::<String>()))
            .collect::<String>()
    };
    let (header, body) = layout.rows.split_at(layout.header_rows);
    let note = layout.note.as_deref().unwrap_or_default();
    let note = xml(note);
    let hint = language.pick("Click a value for its evidence.", "点击数值可查看出处。");
    format!(
        r#"<div class="wide"><table class="results"><thead>{}</thead><tbody>{}</tbody></table></div><p class="note">{hint} {note}</p>"#,
        rows(header, "th"),
        rows(body, "td")
    )
}

fn evidence(project: &Project, tasks: &[Task], at: usize, language: Language) -> String {
    let (task, progress) = (tasks[at].shown(), &tasks[at].progress);
    let facts = [
        Some(progress.word()),
        progress.owner.clone(),
        progress.started_at.map(screen::local_time),
        progress.seconds().map(screen::duration),
    ];
    let mut html = format!(
        r#"<div class="evidence" id="{}"><h3>{}</h3><p class="note">{}</p>"#,
        anchor(tasks, at, None),
        xml(&format!("{}: {}", task.id, task.label())),
        xml(&text::join(facts.into_iter().flatten(), " · "))
    );
    let said = progress
        .reason
        .as_ref()
        .or(progress.summary.as_ref().filter(|_| progress.usage.is_some() || progress.result.is_none()));
    html.extend(
        task.spec
            .run
            .iter()
            .chain(said)
            .filter(|words| !words.is_empty())
            .map(|words| format!("<pre>{}</pre>", xml(&text::clip(words, 4000)))),
    );
    let (origins, mut linked) = (provenance::origins(project, &task), Vec::new());
    let rows = origins.iter().map(|origin| {
        let id = anchor(tasks, at, Some(&origin.field));
        let id = if linked.contains(&id) { String::new() } else { format!(r#" id="{}""#, linked.push_mut(id)) };
        let chinese = match &origin.source {
            Source::Program => "由程序算出".to_owned(),
            Source::Log { line, text } => {
                format!("由模型报告，程序输出为 {text}，见 {}:{line}", origin.log.as_deref().unwrap_or_default())
            }
            Source::Model => "模型自己的表述或判断，未经核对".to_owned(),
            Source::External => "由外部智能体写出，未经核对".to_owned(),
        };
        let quote = origin.quote.as_ref().map(|quote| format!("<pre>{}</pre>", xml(quote))).unwrap_or_default();
        let (name, value, words) =
            (xml(&origin.path), xml(&text::clip(&origin.value, 2000)), xml(&language.pick(origin.words(), chinese)));
        format!("<tr{id}><td>{name}</td><td><code>{value}</code></td><td>{words}{quote}</td></tr>")
    });
    html += &format!("<table>{}</table>", rows.collect::<String>());
    if let Some((end, log)) = provenance::log_end(project, &task, LOG_END_BYTES).zip(provenance::log_of(project, &task))
    {
        html += &format!(r#"<details><summary class="note">{}</summary><pre>{}</pre></details>"#, xml(&log), xml(&end));
    }
    html + "</div>\n"
}

pub fn page(report: &Report, project: &Project) -> String {
    let (tasks, language) = (&report.overview.tasks, report.language);
    let index: HashMap<&TaskId, usize> = tasks.iter().enumerate().map(|(at, task)| (&task.id, at)).collect();
    let title = language.pick("Morning report", "晨报");
    let folder = project.root().file_name().unwrap_or_default().to_string_lossy();
    let mut body = format!(
        r#"<h1>{title}</h1><p class="note">{} · {}</p>"#,
        xml(&folder),
        screen::local_time(jiff::Timestamp::now())
    );
    body += &format!("<p>{}</p>\n", xml(&report.headline()));
    for Section { title, items } in report.sections() {
        body += &format!("<h2>{title}</h2>");
        for (words, command) in items {
            let command = command.map(|command| format!("<pre>{}</pre>", xml(&command))).unwrap_or_default();
            body += &format!("<div class=\"item\">{}{command}</div>\n", xml(&words));
        }
    }
    for (table, flags) in &report.tables {
        let link = |column: usize, field: Option<&str>| {
            let at = table.columns[column].as_ref().and_then(|column| index.get(&column.id));
            format!("#{}", at.map(|at| anchor(tasks, *at, field)).unwrap_or_default())
        };
        body += &format!("<h2>{}</h2>{}", xml(&table.path), table_html(table, language, link));
        body.extend(flags.iter().map(|flag| format!("<p class=\"flag\">{}</p>\n", xml(&language.flag(flag)))));
        if let Some(plot) = plots::coefficients(table, |column| link(column, Some("beta"))) {
            let legend = language.pick(
                "95% confidence intervals, as beta ± 1.96 se. A point is hollow where its interval covers zero.",
                "95% 置信区间（系数 ± 1.96 个标准误）。空心点表示区间包含零。",
            );
            body += &format!("{plot}<p class=\"note\">{legend}</p>\n");
        }
    }
    if let Some(plot) = plots::timeline(tasks, |at| format!("#{}", anchor(tasks, at, None))) {
        body += &format!("<h2>{}</h2>{plot}\n", language.pick("Who did what", "时间线"));
    }
    let caveat = language.pick(
        "This shows where each number came from, not that the right analysis was run.",
        "这里说明每个数字从何而来，并不证明分析本身正确。",
    );
    body += &format!("<h2>{}</h2><p class=\"note\">{caveat}</p>\n", language.pick("Evidence", "出处"));
    body.extend(
        (0..tasks.len())
            .filter(|at| tasks[*at].progress.state != State::Pending)
            .map(|at| evidence(project, tasks, at, language)),
    );
    format!(
        "<!doctype html>\n<html lang=\"{}\"><head><meta charset=\"utf-8\"><meta name=\"viewport\" content=\"width=device-width\">\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\
         <title>{title}</title><style>\n{}</style></head><body>\n{body}</body></html>\n",
        language.pick("en", "zh-CN"),
        include_str!("page.css")
    )
}
