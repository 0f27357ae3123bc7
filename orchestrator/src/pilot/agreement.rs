//! The statistics of agreement between results and right answers.

use std::collections::BTreeSet;

use serde::Serialize;
use system::text;

use crate::screen;

const Z: f64 = 1.959_963_984_540_054;
/// Whole numbers with no more values than this are labels too, as a rating is.
const MOST_LEVELS: usize = 12;
const MOST_SHOWN: usize = 10;

/// One scored row.
#[derive(Clone, Serialize)]
pub struct Pair {
    pub id: String,
    pub gold: String,
    pub result: String,
}

#[derive(Serialize)]
struct Label {
    label: String,
    /// `None` where no result has the label.
    precision: Option<f64>,
    /// `None` where no gold cell has it.
    recall: Option<f64>,
    support: usize,
}

#[derive(Serialize)]
struct Labels {
    /// `None` where both sides have one and the same label throughout.
    kappa: Option<f64>,
    labels: Vec<Label>,
    /// A row for each gold label, and a column for each result's, in the order of `labels`.
    confusion: Vec<Vec<usize>>,
}

#[derive(Serialize)]
struct Errors {
    mean_absolute_error: f64,
    root_mean_square_error: f64,
    /// The result less the gold value.
    mean_error: f64,
}

#[derive(Serialize)]
pub struct Agreement {
    pub field: String,
    pub column: String,
    scored: usize,
    /// Rows that have a gold cell and ended with no result.
    without_result: usize,
    agreement: f64,
    /// Wilson's, at 95%.
    interval: [f64; 2],
    #[serde(flatten)]
    labels: Option<Labels>,
    #[serde(flatten)]
    errors: Option<Errors>,
    disagreements: Vec<Pair>,
}

fn share(part: usize, whole: usize) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}

fn wilson(share: f64, count: f64) -> [f64; 2] {
    let centre = share + Z * Z / (2.0 * count);
    let margin = Z * (share * (1.0 - share) / count + (Z / (2.0 * count)).powi(2)).sqrt();
    [centre - margin, centre + margin].map(|end| (end / (1.0 + Z * Z / count)).clamp(0.0, 1.0))
}

impl Labels {
    fn of(pairs: &[Pair], names: &[&String]) -> Self {
        let place = |label: &String| {
            names
                .iter()
                .position(|name| *name == label)
                .unwrap_or_default()
        };
        let mut confusion = vec![vec![0; names.len()]; names.len()];
        for pair in pairs {
            confusion[place(&pair.gold)][place(&pair.result)] += 1;
        }
        let support = |at: usize| confusion[at].iter().sum::<usize>();
        let given = |at: usize| confusion.iter().map(|row| row[at]).sum::<usize>();
        let label = |(at, name): (usize, &&String)| Label {
            label: (*name).clone(),
            precision: share(confusion[at][at], given(at)),
            recall: share(confusion[at][at], support(at)),
            support: support(at),
        };
        let count = pairs.len() as f64;
        let observed = (0..names.len())
            .map(|at| confusion[at][at] as f64)
            .sum::<f64>()
            / count;
        let by_chance = (0..names.len())
            .map(|at| support(at) as f64 * given(at) as f64)
            .sum::<f64>()
            / count.powi(2);
        let kappa = (by_chance < 1.0).then(|| (observed - by_chance) / (1.0 - by_chance));
        Self {
            kappa,
            labels: names.iter().enumerate().map(label).collect(),
            confusion,
        }
    }

    /// Each gold label's row of the confusion table, with its precision and recall beside it.
    fn lines(&self) -> Vec<String> {
        let three =
            |value: Option<f64>| value.map_or("-".to_owned(), |value| format!("{value:.3}"));
        let names = Vec::from_iter(self.labels.iter().map(|it| screen::fit(&it.label, 24)));
        let shown = if names.len() <= MOST_LEVELS {
            names.len()
        } else {
            0
        };
        let corner = if shown > 0 { "gold \\ result" } else { "gold" };
        let header = [
            &[corner.to_owned()],
            &names[..shown],
            &["precision", "recall", "rows"].map(str::to_owned),
        ]
        .concat();
        let row = |((label, counts), name): ((&Label, &Vec<usize>), &String)| {
            let counts = Vec::from_iter(counts[..shown].iter().map(usize::to_string));
            [
                vec![name.clone()],
                counts,
                vec![
                    three(label.precision),
                    three(label.recall),
                    label.support.to_string(),
                ],
            ]
            .concat()
        };
        let rows = self
            .labels
            .iter()
            .zip(&self.confusion)
            .zip(&names)
            .take(40)
            .map(row);
        screen::align(&Vec::from_iter([header].into_iter().chain(rows)), 1)
    }
}

impl Errors {
    fn of(pairs: &[Pair]) -> Option<Self> {
        let error = |pair: &Pair| {
            Some(pair.result.parse::<f64>().ok()? - pair.gold.parse::<f64>().ok()?)
                .filter(|it| it.is_finite())
        };
        let errors: Vec<f64> = pairs.iter().map(error).collect::<Option<_>>()?;
        let mean =
            |of: fn(f64) -> f64| errors.iter().copied().map(of).sum::<f64>() / errors.len() as f64;
        Some(Self {
            mean_absolute_error: mean(f64::abs),
            root_mean_square_error: mean(|it| it * it).sqrt(),
            mean_error: mean(|it| it),
        })
    }
}

impl Agreement {
    /// `None` if there is nothing to score.
    pub fn of(
        field: &str,
        column: &str,
        mut pairs: Vec<Pair>,
        without_result: usize,
    ) -> Option<Self> {
        let scored = pairs.len();
        let agreement = share(
            pairs.iter().filter(|pair| pair.gold == pair.result).count(),
            scored,
        )?;
        let errors = Errors::of(&pairs);
        let mut names = Vec::from_iter(BTreeSet::from_iter(
            pairs.iter().flat_map(|pair| [&pair.gold, &pair.result]),
        ));
        names.sort_by_key(|name| name.parse::<i64>().ok());
        let is_scale =
            names.len() <= MOST_LEVELS && names.iter().all(|name| name.parse::<i64>().is_ok());
        // Free text has as many labels as rows, and no table.
        let labels = ((errors.is_none() && names.len() <= 500) || is_scale)
            .then(|| Labels::of(&pairs, &names));
        pairs.retain(|pair| pair.gold != pair.result);
        Some(Self {
            field: field.to_owned(),
            column: column.to_owned(),
            scored,
            without_result,
            agreement,
            interval: wilson(agreement, scored as f64),
            labels,
            errors,
            disagreements: pairs,
        })
    }

    pub fn lines(&self) -> Vec<String> {
        let [share, low, high] = [self.agreement, self.interval[0], self.interval[1]]
            .map(|it| format!("{:.1}%", 100.0 * it));
        let kappa = self
            .labels
            .as_ref()
            .and_then(|it| it.kappa)
            .map(|kappa| format!("; Cohen's kappa {kappa:.3}"));
        let mut lines = vec![format!(
            "{} agrees with {} in {} of {}: {share} (95% interval {low} to {high}){}",
            self.field,
            self.column,
            self.scored - self.disagreements.len(),
            text::count(self.scored, "row"),
            kappa.unwrap_or_default()
        )];
        lines.extend((self.without_result > 0).then(|| {
            format!(
                "Not scored, since they have no result: {}",
                text::count(self.without_result, "coded row")
            )
        }));
        lines.extend(self.errors.iter().map(|it| {
            format!(
                "Mean absolute error {:.4}, root mean square error {:.4}, mean error {:+.4}",
                it.mean_absolute_error, it.root_mean_square_error, it.mean_error
            )
        }));
        lines.extend(self.labels.iter().flat_map(Labels::lines));
        let line = |pair: &Pair| {
            format!(
                "{}: gold {}, result {}",
                pair.id,
                screen::fit(&pair.gold, 40),
                screen::fit(&pair.result, 40)
            )
        };
        lines.extend(self.disagreements.iter().take(MOST_SHOWN).map(line));
        if let more @ 1.. = self.disagreements.len().saturating_sub(MOST_SHOWN) {
            lines.push(format!(
                "and {more} more that disagree; `orchestrator report --fanout last --json` has all"
            ));
        }
        lines
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn scored(gold: &str, results: &str) -> Value {
        let pair = |(gold, result): (&str, &str)| Pair {
            id: String::new(),
            gold: gold.to_owned(),
            result: result.to_owned(),
        };
        json!(Agreement::of(
            "x",
            "y",
            gold.split(' ').zip(results.split(' ')).map(pair).collect(),
            0
        ))
    }

    fn assert_near(value: &Value, right: f64) {
        assert!(
            (value.as_f64().unwrap() - right).abs() < 1e-9,
            "{value} is not {right}"
        );
    }

    /// The right values are those of scikit-learn, and for the interval of SciPy.
    #[test]
    fn the_statistics_are_the_usual_ones() {
        let labels = scored("a a a a b b b c c a", "a a b a b b c c a d");
        assert_near(&labels["kappa"], 0.4029850746);
        assert_near(&labels["interval"][0], 0.3126737697);
        assert_near(&labels["interval"][1], 0.8318196703);
        assert_eq!(
            labels["confusion"],
            json!([[3, 1, 0, 1], [0, 2, 1, 0], [1, 0, 1, 0], [0, 0, 0, 0]])
        );
        assert_eq!(
            labels["labels"][0],
            json!({"label": "a", "precision": 0.75, "recall": 0.6, "support": 5})
        );
        assert_eq!(labels["labels"][3]["recall"], Value::Null);
        assert_eq!(scored("a a", "a a")["kappa"], Value::Null);

        let numbers = scored("1.5 2 10", "2 2 7");
        assert_near(&numbers["mean_absolute_error"], 3.5 / 3.0);
        assert_near(&numbers["root_mean_square_error"], 1.7559422921);
        assert_eq!(numbers.get("labels"), None);
    }
}
