//! Which rows a table has, in what order, and what they are called.

use std::collections::HashSet;

use itertools::Itertools;
use results::field::{BETA, P_MAX, SE, TERMS};
use system::{Result, invalid};

use super::entries::{Entry, Results};
use super::grid::Grid;
use super::names::{Name, Pattern};
use super::style::{Below, Content, Indicator, Style};
use super::words::Words;

/// What a result says of its main term.
const MAIN_TERM: [&str; 8] = [BETA, SE, "t", "z", "p", "ci_low", "ci_high", TERMS];
/// How a result was made, which no reader of a paper needs.
const UNASKED: [&str; 9] = [
    "program", "command", "scale", "term", "line", "r2_kind", "below_is", "panel", "groups",
];
/// The usual names of statistics, in the order in which they are usually shown.
const STATISTICS: [(&[&str], &str, &str); 18] = [
    (&["depvar"], "Dependent variable", "被解释变量"),
    (&["t"], "t statistic", "t 值"),
    (&["z"], "z statistic", "z 值"),
    (&["p"], "p-value", "p 值"),
    (&[SE], "Standard error", "标准误"),
    (&["cluster"], "Clustered by", "聚类层级"),
    (&results::field::SAMPLE_SIZES, "Observations", "观测值"),
    (&["clusters", "N_clust"], "Clusters", "聚类数"),
    (&["r2"], "R²", "R²"),
    (&["adj_r2", "r2_a"], "Adjusted R²", "调整 R²"),
    (&["within_r2", "r2_within"], "Within R²", "组内 R²"),
    (&["pseudo_r2", "r2_p"], "Pseudo R²", "伪 R²"),
    (&["f", "F"], "F statistic", "F 值"),
    (&["ll", "loglik"], "Log likelihood", "对数似然值"),
    (&["aic"], "AIC", "AIC"),
    (&["bic"], "BIC", "BIC"),
    (&["rmse"], "RMSE", "均方根误差"),
    (
        &["ymean", "mean_y"],
        "Mean of dependent variable",
        "被解释变量均值",
    ),
];

/// The kinds of `r2` that a reader would not take for an R², for programs that print no other.
const R2_KINDS: [(&str, &str, &str); 5] = [
    ("adjusted", "Adjusted R²", "调整 R²"),
    ("within", "Within R²", "组内 R²"),
    ("pseudo", "Pseudo R²", "伪 R²"),
    ("adjusted pseudo", "Adjusted pseudo R²", "调整伪 R²"),
    ("uncentered", "Uncentered R²", "非中心化 R²"),
];

pub(super) enum Line {
    Term(Name),
    Indicator(Indicator),
    /// A label, and a template for the task's own keys.
    Template(Words, String),
    Field(Words, String),
    /// For a table that has nothing else yet.
    State,
}

fn statistic(field: &str) -> Option<usize> {
    STATISTICS
        .iter()
        .position(|(names, ..)| names.contains(&field))
}

/// Whether a regression's field says something of the whole model.
pub(super) fn is_statistic(field: &str) -> bool {
    field != P_MAX && !MAIN_TERM.contains(&field) && !UNASKED.contains(&field)
}

/// Outside a regression, `n` or `t` may mean anything, so a field keeps its own name there.
pub(super) fn field_label(field: &str, content: &Content, is_regression: bool) -> Words {
    let name = statistic(field)
        .filter(|_| is_regression)
        .map(|at| STATISTICS[at])
        .map_or(field, |(_, english, chinese)| {
            content.language.pick(english, chinese)
        });
    content
        .labels
        .get(field)
        .unwrap_or_else(|| Words::new(name))
}

/// What its `r2` must be called, unless it is a plain one.
pub(super) fn r2_name(entry: &Entry, content: &Content) -> Option<&'static str> {
    let kind = R2_KINDS
        .iter()
        .find(|(kind, ..)| *kind == entry.text("r2_kind"));
    kind.map(|(_, english, chinese)| content.language.pick(*english, *chinese))
}

fn with_r2<'a>(results: &'a Results) -> impl Iterator<Item = &'a Entry<'a>> {
    results
        .present()
        .filter(|entry| !entry.text("r2").is_empty())
}

/// The name that every `r2` must have. Where they differ, a note says so.
pub(super) fn common_r2_name(results: &Results, content: &Content) -> Option<&'static str> {
    with_r2(results)
        .map(|entry| r2_name(entry, content))
        .all_equal_value()
        .ok()?
}

/// What every result is clustered by, if that is one thing. The note says it, and no row has to.
pub(super) fn common_cluster(results: &Results) -> Option<String> {
    let done = results.present().filter(|entry| entry.is_done());
    let common = done.map(|entry| entry.text("cluster")).all_equal_value();
    common.ok().filter(|cluster| !cluster.is_empty())
}

/// Whether the outcome changes along a row or was given a label, and the headings do not say it.
fn needs_outcome_row(grid: &Grid, content: &Content) -> bool {
    grid.panels.iter().any(|panel| {
        let done = || {
            panel
                .columns
                .iter()
                .flatten()
                .filter(|entry| entry.is_done())
        };
        let is_said = |entry: &&Entry| {
            let outcome = entry.text("depvar");
            let is_group = content
                .group_by
                .iter()
                .any(|template| entry.fill(template) == outcome);
            is_group || content.heading(entry) == content.labels.or_name(&outcome)
        };
        let outcomes: HashSet<_> = done().map(|entry| entry.text("depvar")).collect();
        let has_label =
            |outcome: &String| !outcome.is_empty() && content.labels.get(outcome).is_some();
        let is_labelled = grid.panels.len() == 1 && outcomes.iter().any(has_label);
        (outcomes.len() > 1 || is_labelled) && !done().all(is_said)
    })
}

/// The fields of a regression that are shown when none is asked for.
fn usual_fields<'a>(results: &'a Results, grid: &Grid, style: &Style) -> Vec<&'a str> {
    let is_named = results.has_named_terms();
    let below = match style.below {
        Some(Below::T) => "t",
        Some(Below::P) => "p",
        _ => SE,
    };
    let is_repeated = |entry: &Entry| {
        let own_row = [("adjusted", "adj_r2"), ("within", "within_r2")];
        own_row
            .iter()
            .any(|(kind, field)| entry.text("r2_kind") == *kind && !entry.text(field).is_empty())
    };
    let is_shown = |field: &&str| match *field {
        BETA | SE | P_MAX => false,
        "cluster" if common_cluster(results).is_some() => false,
        "r2" if with_r2(results).next().is_some() => {
            with_r2(results).any(|entry| !is_repeated(entry))
        }
        "depvar" => needs_outcome_row(grid, &style.content),
        field
            if field == below
                || UNASKED.contains(&field)
                || (is_named && MAIN_TERM.contains(&field)) =>
        {
            false
        }
        field => {
            !results.is_complete() || results.present().any(|entry| !entry.text(field).is_empty())
        }
    };
    let mut fields: Vec<&str> = results
        .table
        .fields()
        .into_iter()
        .filter(is_shown)
        .collect();
    fields.sort_by_key(|field| (*field != "absorbed", statistic(field).unwrap_or(usize::MAX)));
    fields
}

/// A row for each absorbed effect that no indicator stands for.
fn absorbed_lines(results: &Results, content: &Content) -> Vec<Line> {
    let line = |name: Name| {
        let (suffix, gap) = content
            .language
            .pick(("fixed effects", " "), ("固定效应", ""));
        let label = Words::join(
            &[
                content.labels.term(&name, content.language),
                Words::new(suffix),
            ],
            gap,
        );
        Line::Indicator(Indicator {
            label,
            patterns: vec![Pattern::new(&name.written)],
        })
    };
    results
        .absorbed()
        .filter(|name| !content.is_indicated(name))
        .map(line)
        .collect()
}

/// The rows, and what stands under each coefficient.
pub(super) fn plan(results: &Results, grid: &Grid, style: &Style) -> Result<(Vec<Line>, Below)> {
    let content = &style.content;
    let is_regression = results.is_regression();
    let mut all = results.table.fields();
    all.retain(|field| *field != P_MAX);
    let asked: Vec<&str> = style
        .fields
        .iter()
        .map(String::as_str)
        .filter(|field| *field != P_MAX)
        .collect();
    let is_known = |field: &str| {
        all.contains(&field) || (results.has_named_terms() && [BETA, SE].contains(&field))
    };
    if let Some(field) = style
        .fields
        .iter()
        .find(|field| !is_known(field) && results.is_complete())
    {
        let is_term = results
            .estimates()
            .any(|estimate| estimate.name.written == *field);
        let advice = if is_term {
            "--keep chooses terms".to_owned()
        } else {
            format!("choose from {}", all.join(", "))
        };
        return Err(invalid!("the table has no field {field}; {advice}"));
    }

    let mut fields = match (asked.is_empty(), is_regression) {
        (true, true) => usual_fields(results, grid, style),
        (true, false) => all,
        (false, _) => asked,
    };
    // A lone unnamed coefficient is a field like any other, which `fields` may move or leave out.
    let is_field = !style.fields.is_empty() && !results.has_named_terms();
    let place = if is_field {
        fields.iter().position(|field| *field == BETA)
    } else {
        Some(0)
    };
    let place = place.filter(|_| is_regression);
    let has_error = !is_field || place.is_some_and(|at| fields.get(at + 1) == Some(&SE));
    if place.is_some() {
        fields.retain(|field| ![BETA, TERMS].contains(field) && (*field != SE || !has_error));
    }

    let field_lines = |fields: &[&str]| -> Vec<Line> {
        let lines = |field: &&str| match *field {
            "absorbed" if is_regression => absorbed_lines(results, content),
            "r2" if let Some(name) = common_r2_name(results, content) => {
                vec![Line::Field(
                    content.labels.get("r2").unwrap_or_else(|| Words::new(name)),
                    "r2".to_owned(),
                )]
            }
            field => vec![Line::Field(
                field_label(field, content, is_regression),
                field.to_owned(),
            )],
        };
        fields.iter().flat_map(lines).collect()
    };
    let (before, after) = fields.split_at(place.unwrap_or(0));
    let mut lines = field_lines(before);
    if place.is_some() {
        let awaited = results
            .estimates()
            .next()
            .is_none()
            .then(|| Name::new(BETA));
        lines.extend(
            content
                .terms(results)
                .into_iter()
                .chain(awaited)
                .map(Line::Term),
        );
    }
    lines.extend(content.indicators.iter().cloned().map(Line::Indicator));
    lines.extend(
        content
            .rows
            .iter()
            .cloned()
            .map(|(label, template)| Line::Template(label, template)),
    );
    lines.extend(field_lines(after));
    if lines.is_empty() {
        lines.push(Line::State);
    }
    let below = match place {
        Some(_) if has_error => style.below.unwrap_or(Below::Se),
        Some(_) => style.below.unwrap_or(Below::None),
        None => Below::None,
    };
    Ok((lines, below))
}
