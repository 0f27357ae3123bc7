//! What is said under a table or a figure.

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

/// Says so where an interval is not the program's own, since it can then disagree with the stars.
pub fn computed_intervals<'a>(
    shown: impl Iterator<Item = &'a Estimate>,
    language: Language,
) -> &'static str {
    let (own, computed): (Vec<&Estimate>, Vec<_>) = shown
        .filter(|estimate| estimate.term.confidence_interval().is_some())
        .partition(|estimate| estimate.term.interval.is_some());
    match (computed.is_empty(), own.is_empty()) {
        (true, _) => "",
        (false, true) => language.pick(" (normal approximation)", "（正态近似）"),
        (false, false) => language.pick(" (some by normal approximation)", "（部分为正态近似）"),
    }
}

fn second_line(
    results: &Results,
    shown: &[&Estimate],
    content: &Content,
    below: Below,
) -> Vec<Words> {
    let language = content.language;
    let computed = computed_intervals(shown.iter().copied(), language);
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
        Below::Ci => language.pick(
            format!("95% confidence intervals{computed} in brackets."),
            format!("方括号内为 95% 置信区间{computed}。"),
        ),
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
    let mut values: Vec<(String, Vec<usize>)> = Vec::new();
    for (at, entry) in
        (0..grid.groups.len()).flat_map(|at| grid.column(at).map(move |entry| (at, entry)))
    {
        let value = of(entry);
        match values.iter_mut().find(|(other, _)| *other == value) {
            Some((_, columns)) => columns.extend((columns.last() != Some(&at)).then_some(at)),
            None => values.push((value, vec![at])),
        }
    }
    values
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
    let scales = columns_by(grid, |entry| entry.text("scale"));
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
        .filter(|(scale, _)| !["", "coef"].contains(&scale.as_str()))
        .map(said)
        .collect()
}

fn legend(levels: &[f64]) -> Words {
    let mut levels = levels.to_vec();
    levels.sort_by(|a, b| b.total_cmp(a));
    let each = |(at, level): (usize, &f64)| {
        let stars = "*".repeat(at + 1);
        Words {
            plain: format!("{stars} p < {level}"),
            tex: Some(format!("\\mbox{{$^{{{stars}}}\\,p<{level}$}}")),
        }
    };
    Words::join(
        &levels.iter().enumerate().map(each).collect::<Vec<_>>(),
        ", ",
    )
}

/// How to read a regression's numbers.
pub(super) fn explanation(
    results: &Results,
    grid: &Grid,
    lines: &[Line],
    shown: &[&Estimate],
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
    if shown
        .iter()
        .any(|estimate| estimate.term.p.or(estimate.term.p_max).is_some())
    {
        sentences.push(legend(&style.star_levels));
    }
    sentences.retain(|sentence| !sentence.is_empty());
    Words::join(&sentences, style.content.language.pick(" ", ""))
}
