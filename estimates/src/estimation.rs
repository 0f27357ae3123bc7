//! One table, with what its header and footer say.

use std::ops::RangeInclusive;

use serde::Serialize;

use crate::printed::Printed;
use crate::term::Term;

/// One printed table. A first stage, `margins`, `lincom` and a replay each print their own.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Estimation {
    pub program: Program,
    /// The estimator that printed the table, even where a wrapper called it.
    pub command: Option<String>,
    pub depvar: Option<String>,
    pub obs: Option<Printed>,
    /// The plain R² where it is printed, or else the first kind in the order of [`R2Kind`] that is.
    pub r2: Option<Printed>,
    /// Which R² `r2` is. It is serialised unless that is the plain one.
    #[serde(skip_serializing_if = "is_plain_or_absent")]
    pub r2_kind: Option<R2Kind>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub adj_r2: Option<Printed>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub within_r2: Option<Printed>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clusters: Option<Printed>,
    /// The variable, or variables, that the standard errors are clustered on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub absorbed: Vec<String>,
    /// `coef`, or the heading of a column that holds something else, such as `Odds Ratio`.
    pub scale: String,
    /// The level of the terms' intervals in percent, where the table gives it.
    #[serde(skip)]
    pub ci_level: Option<f64>,
    pub terms: Vec<Term>,
    /// The header, the table and the footer.
    #[serde(skip)]
    pub lines: RangeInclusive<u64>,
    /// Rows that are omitted or unreadable, so that no other term is taken for one of them.
    #[serde(skip)]
    pub(crate) without_estimate: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Program {
    Stata,
    R,
    Statsmodels,
    Linearmodels,
    Pyfixest,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum R2Kind {
    /// What the program calls R² with no qualification.
    #[serde(rename = "r2")]
    Plain,
    Centered,
    Uncentered,
    Pseudo,
    Adjusted,
    #[serde(rename = "adjusted pseudo")]
    AdjustedPseudo,
    Within,
}

pub(crate) const COEFFICIENT: &str = "coef";

impl Estimation {
    /// Takes note of a printed R². The first of each kind counts.
    pub(crate) fn add_r2(&mut self, kind: R2Kind, printed: Printed) {
        match kind {
            R2Kind::Adjusted if self.adj_r2.is_none() => self.adj_r2 = Some(printed.clone()),
            R2Kind::Within if self.within_r2.is_none() => self.within_r2 = Some(printed.clone()),
            _ => {}
        }
        if self.r2_kind.is_none_or(|held| kind < held) {
            self.r2 = Some(printed);
            self.r2_kind = Some(kind);
        }
    }

    /// Gives the degrees of freedom to the terms whose rows have none of their own.
    pub(crate) fn set_df(&mut self, df: f64) {
        for term in &mut self.terms {
            term.test.df.get_or_insert(df);
        }
    }
}

fn is_plain_or_absent(kind: &Option<R2Kind>) -> bool {
    matches!(kind, None | Some(R2Kind::Plain))
}
