//! Which estimates a figure shows.

use indexmap::IndexMap;
use itertools::Itertools;
use results::field::BETA;
use system::{Result, invalid, text};

use crate::language::Language;
use crate::tables::entries::{Entry, Estimate, Results};
use crate::tables::layout::Shown;
use crate::tables::notes;
use crate::tables::style::Content;

#[derive(Clone, Copy)]
pub(super) struct Point<'a> {
    pub entry: &'a Entry<'a>,
    pub estimate: &'a Estimate,
    pub value: f64,
    pub interval: Option<(f64, f64)>,
}

impl Point<'_> {
    /// The value that means no effect.
    pub(super) fn null(&self) -> f64 {
        f64::from(self.estimate.term.scale == results::Scale::Ratio)
    }

    /// Whether its interval leaves out the null.
    pub(super) fn is_clear(&self) -> bool {
        self.interval
            .is_some_and(|(low, high)| low > self.null() || high < self.null())
    }

    pub(super) fn shown(&self) -> Shown {
        self.entry.shown(self.estimate.term.path(BETA))
    }

    pub(super) fn is_of_same_task(&self, other: &Self) -> bool {
        self.entry.column.id == other.entry.column.id
    }
}

/// In the order of the tasks. The constant is shown only if it is kept.
pub(super) fn chosen<'a>(
    results: &'a Results,
    content: &Content,
    only_main: bool,
) -> Result<Vec<Point<'a>>> {
    let mut points = Vec::new();
    for entry in results.present() {
        let is_shown = |estimate: &&Estimate| {
            content.shows(&estimate.name)
                && (!estimate.name.is_constant() || !content.keep.is_empty())
        };
        let mut estimates: Vec<&Estimate> = entry.estimates.iter().filter(is_shown).collect();
        if only_main {
            estimates = entry
                .main_estimate()
                .or(estimates.first().copied())
                .into_iter()
                .collect();
        }
        let point = |estimate: &'a Estimate| {
            let value = estimate
                .term
                .beta
                .filter(|value| *value > 0.0 || estimate.term.scale != results::Scale::Ratio)?;
            Some(Point {
                entry,
                estimate,
                value,
                interval: entry.interval(estimate).map(|it| (it.low, it.high)),
            })
        };
        points.extend(estimates.into_iter().filter_map(point));
    }
    let Some(first) = points.first() else {
        return Err(invalid!(
            "there is no estimate to plot; a result needs `beta` or `terms`, and --drop must \
             leave one"
        ));
    };
    if let Some(other) = points.iter().find(|point| point.null() != first.null()) {
        let one = &first.entry.column.id;
        let other = &other.entry.column.id;
        return Err(invalid!(
            "of {one} and {other}, only one gives ratios, so they cannot share an axis"
        ));
    }
    Ok(points)
}

/// One for each task: the only one that is left, or else the one that its result picks.
pub(super) fn one_each<'a>(points: &[Point<'a>]) -> Result<Vec<Point<'a>>> {
    let pick = |own: &[Point<'a>]| {
        let main = own[0]
            .entry
            .main_estimate()
            .map(|estimate| estimate.term.nth);
        own.iter()
            .find(|point| own.len() == 1 || main == Some(point.estimate.term.nth))
            .copied()
            .ok_or_else(|| {
                let names =
                    text::list_first(own.iter().map(|point| &point.estimate.name.written), 10);
                invalid!(
                    "this plot takes one estimate of {}; choose with --keep from {names}",
                    own[0].entry.column.id
                )
            })
    };
    points.chunk_by(Point::is_of_same_task).map(pick).collect()
}

/// The items under each key, with the keys in the order of their first items.
pub(super) fn by<T>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> String,
) -> Vec<(String, Vec<T>)> {
    let mut groups = IndexMap::<String, Vec<T>>::new();
    for item in items {
        groups.entry(key(&item)).or_default().push(item);
    }
    groups.into_iter().collect()
}

/// What a task's groups are called, together.
pub(super) fn group(point: &Point, content: &Content) -> String {
    content
        .group_by
        .iter()
        .map(|template| content.labels.or_name(&point.entry.fill(template)).plain)
        .join(", ")
}

/// The points of each panel under its title, or all of them under none.
pub(super) fn panels<'a, T: Copy>(
    items: &[T],
    point: impl Fn(&T) -> Point<'a>,
    content: &Content,
) -> Vec<(String, Vec<T>)> {
    let Some(template) = &content.panel_by else {
        return vec![(String::new(), items.to_vec())];
    };
    let panels = by(items.iter().copied(), |item| {
        point(item).entry.fill(template)
    })
    .into_iter()
    .enumerate();
    panels
        .map(|(nth, (name, items))| (content.panel_title(nth, &name).plain, items))
        .collect()
}

/// The title of the axis of estimates, which the label for `estimate` replaces.
pub(super) fn axis_title(first: &Point, content: &Content) -> String {
    let scale = first.entry.text("scale");
    let usual = if ["", "coef"].contains(&scale.as_str()) {
        if first.estimate.term.has_log_error {
            "exp(b)"
        } else {
            content.language.pick("Estimate", "估计值")
        }
    } else {
        &scale
    };
    content
        .labels
        .get("estimate")
        .unwrap_or_else(|| content.labels.or_name(usual))
        .plain
}

pub(super) fn explanation(points: &[Point], language: Language) -> String {
    if points.iter().all(|point| point.interval.is_none()) {
        return String::new();
    }
    let what = notes::intervals(
        points
            .iter()
            .filter_map(|point| point.entry.interval(point.estimate)),
        language,
    );
    language.pick(format!("Lines are {what}. "), format!("线段为{what}。"))
}

/// Names the results whose estimates have standard errors, and no intervals.
pub(super) fn warning(points: &[Point]) -> Option<String> {
    let lacking = points
        .iter()
        .filter(|point| point.interval.is_none() && point.estimate.term.se > Some(0.0));
    let ids = text::list_first(lacking.map(|point| &point.entry.column.id).dedup(), 10);
    (!ids.is_empty()).then(|| format!("{}: {ids}", notes::NO_INTERVAL))
}
