//! One row of a table.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::printed::Printed;

/// A term that has an estimate. Where Stata prints a number and then dots, it has nothing else.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Term {
    /// As printed. Stata's names that span lines are joined: `2.year`, `1.a#c.b`, `L1.x`,
    /// `equation:x`.
    pub term: String,
    pub beta: Printed,
    pub se: Option<Printed>,
    pub statistic: Option<Printed>,
    pub p: Option<Printed>,
    pub ci_low: Option<Printed>,
    pub ci_high: Option<Printed>,
    /// A written table's second line, unless that is said to be the standard error: one number, or
    /// the ends of an interval.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub below: Vec<Printed>,
    /// What stands under that.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub further: Vec<Printed>,
    /// As a written table has them.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub stars: String,
    /// The line on which the row with the estimate starts.
    pub line: u64,
    pub(crate) test: Test,
}

impl Term {
    pub fn new(term: String, beta: Printed) -> Self {
        Self {
            term,
            line: beta.line,
            beta,
            se: None,
            statistic: None,
            p: None,
            ci_low: None,
            ci_high: None,
            below: Vec::new(),
            further: Vec::new(),
            stars: String::new(),
            test: Test::default(),
        }
    }

    /// The degrees of freedom that the output gives for its test, which are infinite for a z.
    pub fn stated_df(&self) -> Option<f64> {
        if self.test.distribution == Distribution::Normal {
            Some(f64::INFINITY)
        } else {
            self.test.df
        }
    }

    /// As users are given it.
    pub fn json(&self) -> Value {
        let number = |printed: &Option<Printed>| printed.as_ref().map(Printed::json);
        let list = |numbers: &[Printed]| match numbers {
            [] => None,
            [only] => Some(only.json()),
            _ => Some(numbers.iter().map(Printed::json).collect()),
        };
        let mut fields = json!({"term": self.term, "beta": self.beta.json(), "se": number(&self.se), "p": number(&self.p)});
        let optional = [
            ("ci_low", number(&self.ci_low)),
            ("ci_high", number(&self.ci_high)),
            ("below", list(&self.below)),
            ("further_below", list(&self.further)),
            ("stars", (!self.stars.is_empty()).then(|| json!(self.stars))),
            ("line", Some(json!(self.line))),
        ];
        for (name, value) in optional {
            if let Some(value) = value {
                fields[name] = value;
            }
        }
        fields
    }
}

/// What the table says about how its p values and intervals came about.
#[derive(Debug, Clone, Copy, PartialEq, Default, Serialize, Deserialize)]
pub(crate) struct Test {
    pub(crate) distribution: Distribution,
    pub(crate) tested: Tested,
    pub(crate) rounding: Rounding,
    /// One less the level of the interval.
    pub(crate) alpha: Option<f64>,
    /// The degrees of freedom that the output gives for a t statistic.
    pub(crate) df: Option<f64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Default, Serialize, Deserialize)]
pub(crate) enum Distribution {
    Normal,
    /// Also the normal distribution, its limit, which some programs print under the same heading.
    Student,
    #[default]
    Unknown,
}

/// The quantity that the statistic compares with zero.
#[derive(Debug, Clone, Copy, PartialEq, Default, Serialize, Deserialize)]
pub(crate) enum Tested {
    #[default]
    Estimate,
    /// The estimate is a ratio.
    Logarithm,
    Unknown,
}

#[derive(Debug, Clone, Copy, PartialEq, Default, Serialize, Deserialize)]
pub(crate) enum Rounding {
    #[default]
    Once,
    /// As in Python, where only a negative number prints as `-0.000`, and never as `0.000`.
    KeepsSign,
    /// As in R, which rounds, and then rounds again or pads with zeros to fill a column.
    Twice,
}
