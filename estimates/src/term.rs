//! One row of a table.

use serde::Serialize;

use crate::printed::Printed;

/// A term that has an estimate. Where Stata prints a number and then dots, it has nothing else.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Term {
    /// As printed. Stata's names that span lines are joined: `2.year`, `1.a#c.b`, `L1.x`,
    /// `equation:x`.
    pub term: String,
    pub beta: Printed,
    pub se: Option<Printed>,
    #[serde(skip)]
    pub statistic: Option<Printed>,
    pub p: Option<Printed>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ci_low: Option<Printed>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ci_high: Option<Printed>,
    /// The line on which the row with the estimate starts.
    pub line: u64,
    #[serde(skip)]
    pub(crate) test: Test,
}

/// What the table says about how its p values and intervals came about.
#[derive(Debug, Clone, Copy, PartialEq, Default)]
pub(crate) struct Test {
    pub(crate) distribution: Distribution,
    pub(crate) tested: Tested,
    pub(crate) rounding: Rounding,
    /// One less the level of the interval.
    pub(crate) alpha: Option<f64>,
    /// The degrees of freedom that the output gives for a t statistic.
    pub(crate) df: Option<f64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Default)]
pub(crate) enum Distribution {
    Normal,
    /// Also the normal distribution, its limit, which some programs print under the same heading.
    Student,
    #[default]
    Unknown,
}

/// The quantity that the statistic compares with zero.
#[derive(Debug, Clone, Copy, PartialEq, Default)]
pub(crate) enum Tested {
    #[default]
    Estimate,
    /// The estimate is a ratio.
    Logarithm,
    Unknown,
}

#[derive(Debug, Clone, Copy, PartialEq, Default)]
pub(crate) enum Rounding {
    #[default]
    Once,
    /// As in Python, where only a negative number prints as `-0.000`, and never as `0.000`.
    KeepsSign,
    /// As in R, which rounds, and then rounds again or pads with zeros to fill a column.
    Twice,
}
