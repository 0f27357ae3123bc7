//! A term's confidence interval, at its true level and from its true distribution.

use estimates::Freedom;

use super::Product;
use super::term::{Scale, Term, decimals_of};
use crate::field::{BETA, P, SAMPLE_SIZES, SE, STATISTIC};

const USUAL_LEVELS: [f64; 4] = [95.0, 90.0, 99.0, 80.0];
/// How far the ends of a computed interval may be off, as a share of its width.
const TOLERANCE: f64 = 0.01;
/// So many terms tell a model's distribution as well as all of them.
const MOST_ASKED: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    pub low: f64,
    pub high: f64,
    /// In percent. It is unknown only for one that the program gave.
    pub level: Option<f64>,
    pub is_computed: bool,
}

fn critical_value(freedom: Freedom) -> Option<f64> {
    let (least, most) = freedom.critical_values(95.0);
    (most / least < 1.0 + TOLERANCE).then_some((least + most) / 2.0)
}

impl Product {
    /// The least and the most that a value may be. A program's JSON may be rounded too.
    fn range(&self, term: &Term, field: &str, value: f64) -> (f64, f64) {
        let digits = self
            .digits(&term.path(field), value)
            .unwrap_or_else(|| decimals_of(value));
        let slack = (0.5 / 10f64.powi(digits)).max(value.abs() * 1e-6);
        ((value.abs() - slack).max(0.0), value.abs() + slack)
    }

    /// What its statistic and its p say. `None` if no t distribution gives them.
    fn freedom_of(&self, term: &Term) -> Option<Freedom> {
        let quotient = || {
            let (beta, se) = term
                .beta
                .zip(term.se)
                .filter(|_| term.scale == Scale::Coefficient)?;
            let [beta, se] = [self.range(term, BETA, beta), self.range(term, SE, se)];
            Some((beta.0 / se.1, beta.1 / se.0))
        };
        let own = term.t.map(|t| self.range(term, STATISTIC, t));
        let p = term
            .p
            .map(|p| self.range(term, P, p))
            .filter(|(low, _)| *low > 1e-15);
        match own.or_else(quotient).zip(p) {
            Some((statistic, p)) => Freedom::of_test(statistic, p),
            None => Some(Freedom::ANY),
        }
    }

    /// What the output states, or what a large sample leaves.
    fn stated_freedom(&self, terms: usize) -> Option<Freedom> {
        let stated = self
            .provenance
            .df
            .or_else(|| self.number("df"))
            .or_else(|| Some(self.number("clusters")? - 1.0));
        let large = || {
            let obs = SAMPLE_SIZES.iter().find_map(|field| self.number(field))?;
            let is_clustered = self
                .get("cluster")
                .is_some_and(|cluster| !cluster.is_null());
            // Absorbed effects may take half of a panel's.
            (!is_clustered)
                .then(|| Freedom::between((obs / 2.0 - terms as f64).max(1.0), f64::INFINITY))
        };
        match stated {
            Some(df) if df >= 1e9 => Some(Freedom::between(1e6, f64::INFINITY)),
            Some(df) => Some(Freedom::between(df - 0.01, df + 0.01)),
            None => large(),
        }
    }

    /// The usual level, if only one is, at which its interval is as wide as it is.
    fn level_of(&self, term: &Term, critical: &[(f64, (f64, f64))]) -> Option<f64> {
        let (low, high) = term.interval?;
        let width = if term.scale == Scale::Ratio {
            (high / low).ln()
        } else {
            high - low
        };
        let reach = width / 2.0 / term.linear()?.1;
        let fits =
            |(_, (least, most)): &&(f64, (f64, f64))| (least * 0.97..most * 1.03).contains(&reach);
        let mut fitting = critical.iter().filter(fits);
        fitting
            .next()
            .filter(|_| fitting.next().is_none())
            .map(|(level, _)| *level)
    }

    /// One for each of its `terms`: the program's own, or else the one at 95%, if the distribution
    /// is known.
    pub fn intervals(&self, terms: &[&Term]) -> Vec<Option<Interval>> {
        let mut tested = terms
            .iter()
            .filter(|term| term.p.is_some_and(|p| p > 1e-15))
            .take(MOST_ASKED);
        let shared = tested.try_fold(Freedom::ANY, |known, term| {
            known.meet(self.freedom_of(term)?)
        });
        let stated = self.stated_freedom(terms.len());
        let shared = shared.map(|shared| {
            stated
                .and_then(|stated| stated.meet(shared))
                .unwrap_or(shared)
        });
        let usual = shared.and_then(critical_value);
        let criticals =
            |freedom: Freedom| USUAL_LEVELS.map(|level| (level, freedom.critical_values(level)));
        let shared_criticals = shared.map(criticals);
        let given = self.provenance.ci_level.or_else(|| self.number("ci_level"));
        let interval = |term: &&Term| {
            if let Some((low, high)) = term.interval {
                let inferred = || {
                    self.level_of(
                        term,
                        &shared_criticals.or_else(|| self.freedom_of(term).map(criticals))?,
                    )
                };
                return Some(Interval {
                    low,
                    high,
                    level: given.or_else(inferred),
                    is_computed: false,
                });
            }
            let (middle, se) = term.linear()?;
            // In a mixed model, each term has degrees of freedom of its own.
            let critical = if shared.is_some() {
                usual
            } else {
                critical_value(self.freedom_of(term)?)
            }?;
            let [low, high] = [middle - critical * se, middle + critical * se].map(|end| {
                if term.scale == Scale::Ratio {
                    end.exp()
                } else {
                    end
                }
            });
            Some(Interval {
                low,
                high,
                level: Some(95.0),
                is_computed: true,
            })
        };
        let is_finite = |it: &Interval| it.low.is_finite() && it.high.is_finite();
        terms
            .iter()
            .map(|term| interval(term).filter(is_finite))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn shown(result: Value) -> String {
        let product = Product::new(serde_json::from_value(result).unwrap(), Default::default());
        let interval = product.intervals(&[&product.flat_term()])[0];
        interval.map_or(String::new(), |it| {
            format!("{:.2} {:.2} {:?}", it.low, it.high, it.level)
        })
    }

    #[test]
    fn an_interval_follows_the_distribution_that_the_result_shows() {
        assert_eq!(
            shown(json!({"beta": 0.668572, "se": 0.258852, "p": 0.061154})),
            "-0.05 1.39 Some(95.0)"
        );
        assert_eq!(
            shown(json!({"beta": 2.0, "se": 0.5, "obs": 5000})),
            "1.02 2.98 Some(95.0)"
        );
        assert_eq!(
            shown(json!({"beta": 2.0, "se": 0.5, "df": 10})),
            "0.89 3.11 Some(95.0)"
        );
        assert_eq!(shown(json!({"beta": 2.0, "se": 0.5})), "");
    }

    #[test]
    fn a_programs_interval_has_its_own_level() {
        let fit = json!({"beta": 0.20797, "se": 0.055478, "p": 0.00019506, "ci_low": 0.11657, "ci_high": 0.29936});
        assert_eq!(shown(fit), "0.12 0.30 Some(90.0)");
    }

    #[test]
    fn brooms_ratio_has_the_error_of_its_logarithm() {
        let fit = json!({"beta": 0.74727, "se": 0.084188, "statistic": -3.4604, "p": 0.00053935});
        assert_eq!(shown(fit), "0.63 0.88 Some(95.0)");
    }
}
