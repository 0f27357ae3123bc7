//! What is said under a table or a figure.

use indexmap::IndexMap;
use itertools::Itertools;
use results::Interval;
use system::text;

use super::entries::{Entry, Estimate, Results};
use super::grid::Grid;
use super::lines;
use super::lines::Line;
use super::names::Name;
use super::style::{Below, Content, Style};
use super::words::Words;
use crate::language::Language;

/// Says which results are missing or stale, so that a file which is passed on cannot hide it.
pub fn caveat(results: &Results, language: Language) -> Option<Words> {
    let kinds = [
        (
            language.pick("Not done: ", "未完成："),
            results.ids(|entry| !entry.is_done()),
        ),
        (
            language.pick("Stale: ", "已过期："),
            results.ids(|entry| entry.is_stale),
        ),
    ];
    let stop = language.pick(".", "。");
    let said = kinds
        .iter()
        .filter(|(_, ids)| !ids.is_empty())
        .map(|(kind, ids)| format!("{kind}{ids}{stop}"));
    Some(Words::new(&text::join(said, " "))).filter(|words| !words.is_empty())
}

/// The note that explains the numbers, unless it is refused, then the person's notes and the
/// caveat.
pub fn all(explanation: Words, results: &Results, content: &Content) -> Vec<Words> {
    Some(explanation)
        .filter(|_| !content.notes.iter().any(Words::is_empty))
        .into_iter()
        .chain(content.notes.iter().cloned())
        .chain(caveat(results, content.language))
        .filter(|note| !note.is_empty())
        .collect()
}

pub const NO_INTERVAL: &str = "an interval is left out, since its distribution is unknown or does not fit the p-value; give ci_low and ci_high, or df, in the result of";

/// Such as "95% confidence intervals", with a level only where that is known.
pub fn intervals(shown: impl Iterator<Item = Interval>, language: Language) -> String {
    let levels: Option<Vec<f64>> = shown.map(|it| it.level).collect();
    let levels = levels
        .unwrap_or_default()
        .into_iter()
        .map(|level| format!("{}%", (level * 100.0).round() / 100.0));
    let levels = text::join(levels.unique(), language.pick(" or ", " 或 "));
    match (levels.is_empty(), language) {
        (true, _) => language.pick("confidence intervals", "置信区间").to_owned(),
        (false, Language::En) => format!("{levels} confidence intervals"),
        (false, Language::Zh) => format!(" {levels} 置信区间"),
    }
}

type Shown<'a> = (&'a Entry<'a>, &'a Estimate);

/// What the second lines are that come from written tables.
fn given_lines(grid: &Grid, language: Language) -> Vec<Words> {
    let kind = |entry: &Entry| {
        let has_any = entry.estimates.iter().any(|it| !it.term.below.is_empty());
        match entry.text("below_is").as_str() {
            _ if !has_any => "",
            "t" => language.pick("t or z statistics", "t 值或 z 值"),
            "p" => language.pick("p-values", "p 值"),
            "ci" => language.pick("confidence intervals", "置信区间"),
            "sd" => language.pick("standard deviations", "标准差"),
            _ => language.pick("as in the source table", "同原表"),
        }
        .to_owned()
    };
    let kinds = columns_by(grid, kind);
    let said = |(kind, columns): &(String, Vec<usize>)| {
        let places = if kinds.len() == 1 {
            String::new()
        } else {
            format!(" {}", places(columns))
        };
        Words::new(&language.pick(
            format!("Second lines{places}: {kind}."),
            format!("括号内{places}：{kind}。"),
        ))
    };
    kinds
        .iter()
        .filter(|(kind, _)| !kind.is_empty())
        .map(said)
        .collect()
}

/// The legend of the stars, and of those that written tables bring with them.
fn legends(grid: &Grid, shown: &[Shown], style: &Style) -> Vec<Words> {
    let language = style.content.language;
    let has_p = shown
        .iter()
        .any(|(_, it)| it.term.p.or(it.term.p_max).is_some());
    let is_starred = |it: &Estimate| {
        it.term
            .given_stars
            .as_ref()
            .is_some_and(|stars| !stars.is_empty())
    };
    let starred = shown
        .iter()
        .filter(|(_, it)| is_starred(it) && !style.star_levels.is_empty());
    let levels = |entry: &Entry| entry.column.result.provenance().star_levels.clone();
    let mut given = Vec::from_iter(
        starred
            .map(|(entry, _)| levels(entry))
            .unique_by(|it| format!("{it:?}")),
    );
    let mut legends = Vec::from_iter(has_p.then(|| legend(&style.star_levels)));
    given.retain(|levels| !has_p || *levels != style.star_levels);
    for own in &given {
        let mut parts = Vec::new();
        if has_p || given.len() > 1 {
            let columns = (0..grid.groups.len()).filter(|at| {
                grid.column(*at)
                    .any(|it| it.is_written() && levels(it) == *own)
            });
            parts.push(Words::new(&format!(
                "{}:",
                places(&Vec::from_iter(columns))
            )));
        }
        let unknown = language.pick("Stars are as in the source table.", "星号同原表。");
        parts.push(if own.is_empty() {
            Words::new(unknown)
        } else {
            legend(own)
        });
        legends.push(Words::join(&parts, " "));
    }
    legends
}

fn second_line(results: &Results, shown: &[Shown], content: &Content, below: Below) -> Vec<Words> {
    let language = content.language;
    if shown
        .iter()
        .all(|(entry, it)| entry.is_written() && it.term.se.is_none())
    {
        return Vec::new();
    }
    let what = match below {
        Below::Se => language
            .pick("Standard errors in parentheses.", "括号内为标准误。")
            .to_owned(),
        Below::T => language
            .pick("t statistics in parentheses.", "括号内为 t 值。")
            .to_owned(),
        Below::P => language
            .pick("p-values in parentheses.", "括号内为 p 值。")
            .to_owned(),
        Below::Ci => {
            let what = intervals(
                shown.iter().filter_map(|(entry, it)| entry.interval(it)),
                language,
            );
            let opening = what
                .strip_prefix('c')
                .map_or(what.clone(), |rest| format!("C{rest}"));
            language.pick(
                format!("{opening} in brackets."),
                format!("方括号内为{what}。"),
            )
        }
        Below::None => String::new(),
    };
    let clustered = lines::common_cluster(results).map(|cluster| {
        let by = content.labels.term(&Name::new(&cluster), language);
        let (opening, ending) = match (language, below) {
            (Language::En, Below::Se) => ("Standard errors in parentheses, clustered by ", "."),
            (Language::En, _) => ("Standard errors are clustered by ", "."),
            (Language::Zh, Below::Se) => ("括号内为按", "聚类的标准误。"),
            (Language::Zh, _) => ("标准误按", "聚类。"),
        };
        Words::join(
            &[
                Words {
                    plain: opening.to_owned(),
                    tex: None,
                },
                by,
                Words::new(ending),
            ],
            "",
        )
    });
    Some(Words::new(&what))
        .filter(|_| below != Below::Se || clustered.is_none())
        .into_iter()
        .chain(clustered)
        .collect()
}

/// Each value that `of` gives, with the columns that have it.
fn columns_by(grid: &Grid, of: impl Fn(&Entry) -> String) -> Vec<(String, Vec<usize>)> {
    let mut values = IndexMap::<String, Vec<usize>>::new();
    for at in 0..grid.groups.len() {
        for value in grid.column(at).map(&of).unique() {
            values.entry(value).or_default().push(at);
        }
    }
    values.into_iter().collect()
}

fn places(columns: &[usize]) -> String {
    text::join(columns.iter().map(|at| format!("({})", at + 1)), ", ")
}

/// Names the columns whose R² is of another kind than its row says.
fn r2_kinds(grid: &Grid, content: &Content) -> Vec<Words> {
    let said = |(name, columns): &(String, Vec<usize>)| {
        let places = places(columns);
        Words::new(&content.language.pick(
            format!("R² in {places}: {name}."),
            format!("{places} 列的 R² 为{name}。"),
        ))
    };
    let names = columns_by(grid, |entry| {
        lines::r2_name(entry, content)
            .unwrap_or_default()
            .to_owned()
    });
    names
        .iter()
        .filter(|(name, _)| !name.is_empty())
        .map(said)
        .collect()
}

/// Names the columns that hold ratios or margins, which a reader would take for coefficients.
fn scales(grid: &Grid, content: &Content) -> Vec<Words> {
    let scales = columns_by(grid, |entry| {
        match entry.estimates.iter().any(|it| it.term.has_log_error) {
            true => content
                .language
                .pick(
                    "exp(b), with the standard error of b",
                    "exp(b)，标准误为 b 的标准误",
                )
                .to_owned(),
            false => entry.text("scale"),
        }
    });
    let said = |(scale, columns): &(String, Vec<usize>)| {
        let places = places(columns);
        let opening = match columns.len() == grid.groups.len() && scales.len() == 1 {
            true => content.language.pick("Estimates:", "估计值：").to_owned(),
            false => content.language.pick(
                format!("Estimates in {places}:"),
                format!("{places} 列的估计值："),
            ),
        };
        let sentence = Words::join(
            &[Words::new(&opening), content.labels.or_name(scale)],
            content.language.pick(" ", ""),
        );
        Words::join(
            &[sentence, Words::new(content.language.pick(".", "。"))],
            "",
        )
    };
    scales
        .iter()
        .filter(|(scale, _)| !["", "coef", estimates::DESCRIPTIVE].contains(&scale.as_str()))
        .map(said)
        .collect()
}

fn legend(levels: &[f64]) -> Words {
    let levels = levels.iter().sorted_by(|a, b| b.total_cmp(a));
    let each = |(at, level): (usize, &f64)| {
        let stars = "*".repeat(at + 1);
        Words {
            plain: format!("{stars} p < {level}"),
            tex: Some(format!("\\mbox{{$^{{{stars}}}\\,p<{level}$}}")),
        }
    };
    Words::join(&levels.enumerate().map(each).collect::<Vec<_>>(), ", ")
}

/// How to read a regression's numbers.
pub(super) fn explanation(
    results: &Results,
    grid: &Grid,
    lines: &[Line],
    shown: &[Shown],
    style: &Style,
    below: Below,
) -> Words {
    let mut sentences = scales(grid, &style.content);
    let has_r2 = lines
        .iter()
        .any(|line| matches!(line, Line::Field(_, field) if field == "r2"));
    if has_r2 && lines::common_r2_name(results, &style.content).is_none() {
        sentences.extend(r2_kinds(grid, &style.content));
    }
    sentences.extend(second_line(results, shown, &style.content, below));
    if below != Below::None {
        sentences.extend(given_lines(grid, style.content.language));
    }
    sentences.extend(legends(grid, shown, style));
    sentences.retain(|sentence| !sentence.is_empty());
    Words::join(&sentences, style.content.language.pick(" ", ""))
}
