//! One table, with what its header and footer say.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::printed::Printed;
use crate::term::Term;

/// What stands under a coefficient.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Second {
    Se,
    T,
    P,
    Ci,
    Sd,
}

/// One printed table. A first stage, `margins`, `lincom` and a replay each print their own.
/// A column of a written table is one too.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Estimation {
    /// Set by whoever read the file.
    pub file: String,
    /// What the script calls it, or its column's heading.
    pub own_name: Option<String>,
    /// A column's number, such as `(1)`.
    pub number: Option<String>,
    /// Its place in a written table.
    pub column: usize,
    /// The headings that span its column, outermost first.
    pub groups: Vec<String>,
    pub panel: Option<String>,
    /// The command or the sample, where the output shows it.
    pub(crate) call: String,
    pub program: Program,
    /// The estimator that printed the table, even where a wrapper called it.
    pub command: Option<String>,
    pub depvar: Option<String>,
    pub obs: Option<Printed>,
    /// The plain R² where it is printed, or else the first kind in the order of [`R2Kind`] that is.
    pub r2: Option<Printed>,
    /// Which R² `r2` is.
    pub r2_kind: Option<R2Kind>,
    pub adj_r2: Option<Printed>,
    pub within_r2: Option<Printed>,
    pub clusters: Option<Printed>,
    /// The variable, or variables, that the standard errors are clustered on.
    pub cluster: Option<String>,
    pub absorbed: Vec<String>,
    /// `coef`, or the heading of a column that holds something else, such as `Odds Ratio`.
    pub scale: String,
    /// The level of the terms' intervals in percent, where the table gives it.
    pub ci_level: Option<f64>,
    pub terms: Vec<Term>,
    /// What a written table says that its second lines are.
    pub second: Option<Second>,
    /// The levels of a written table's stars, from one star on.
    pub star_levels: Vec<f64>,
    /// A written table's other rows.
    pub facts: Vec<Fact>,
    /// The header, the table and the footer.
    pub lines: RangeInclusive<u64>,
    /// Rows that are omitted or unreadable, so that no other term is taken for one of them.
    pub(crate) without_estimate: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Program {
    Stata,
    R,
    Statsmodels,
    Linearmodels,
    Pyfixest,
    /// A written table, whose program is unknown.
    Table,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Fact {
    pub label: String,
    pub text: String,
    pub line: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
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

/// The scale of a column of means or counts.
pub const DESCRIPTIVE: &str = "descriptive";

impl Default for Estimation {
    fn default() -> Self {
        Self::new(Program::Table, 0..=0)
    }
}

impl Estimation {
    pub fn new(program: Program, lines: RangeInclusive<u64>) -> Self {
        Self {
            file: String::new(),
            own_name: None,
            number: None,
            column: 0,
            groups: Vec::new(),
            panel: None,
            call: String::new(),
            program,
            command: None,
            depvar: None,
            obs: None,
            r2: None,
            r2_kind: None,
            adj_r2: None,
            within_r2: None,
            clusters: None,
            cluster: None,
            absorbed: Vec::new(),
            scale: COEFFICIENT.to_owned(),
            ci_level: None,
            terms: Vec::new(),
            second: None,
            star_levels: Vec::new(),
            facts: Vec::new(),
            lines,
            without_estimate: Vec::new(),
        }
    }

    /// Whether it was read in a table that a script laid out, and not in a model's own summary.
    pub fn is_written(&self) -> bool {
        self.program == Program::Table
    }

    /// The same, where so many lines stand before the text that was read.
    pub fn moved_down(mut self, lines: u64) -> Self {
        self.lines = self.lines.start() + lines..=self.lines.end() + lines;
        let mut numbers = Vec::from_iter(
            [
                &mut self.obs,
                &mut self.r2,
                &mut self.adj_r2,
                &mut self.within_r2,
                &mut self.clusters,
            ]
            .into_iter()
            .flatten(),
        );
        for term in &mut self.terms {
            term.line += lines;
            let optional = [
                &mut term.se,
                &mut term.statistic,
                &mut term.p,
                &mut term.ci_low,
                &mut term.ci_high,
            ];
            numbers.extend(
                optional
                    .into_iter()
                    .flatten()
                    .chain([&mut term.beta])
                    .chain(&mut term.below),
            );
        }
        for number in numbers {
            number.line += lines;
        }
        self
    }

    /// Whether it is the same estimation, printed again.
    pub fn repeats(&self, other: &Self) -> bool {
        let value = |printed: &Option<Printed>| printed.as_ref().map(|printed| printed.value);
        let is_same = |(a, b): (&Term, &Term)| {
            a.term == b.term && a.beta.value == b.beta.value && value(&a.se) == value(&b.se)
        };
        value(&self.obs) == value(&other.obs)
            && self.terms.len() == other.terms.len()
            && self.terms.iter().zip(&other.terms).all(is_same)
    }

    /// Whether it is a written column that only says again, perhaps rounded, what `other` has.
    pub fn restates(&self, other: &Self) -> bool {
        let is_given = |own: &Term| {
            other
                .terms
                .iter()
                .any(|it| (it.beta.value - own.beta.value).abs() <= own.beta.slack + it.beta.slack)
        };
        let has_news = self
            .obs
            .as_ref()
            .is_some_and(|obs| other.obs.as_ref().is_none_or(|it| it.value != obs.value));
        self.is_written()
            && self.terms.len() > 1
            && self.terms.len() <= other.terms.len()
            && !has_news
            && self.terms.iter().all(is_given)
    }

    /// A few words by which a person or a model can tell it from the others.
    pub fn describe(&self) -> String {
        let names = Vec::from_iter(self.terms.iter().take(3).map(|term| &*term.term)).join(", ");
        let more = if self.terms.len() > 3 { ", …" } else { "" };
        let usual = if self.is_written() {
            "a column"
        } else {
            "an estimation"
        };
        let of = self
            .depvar
            .as_ref()
            .map(|depvar| format!(" of {depvar}"))
            .unwrap_or_default();
        let obs = self
            .obs
            .as_ref()
            .map(|obs| format!(", N = {}", obs.value))
            .unwrap_or_default();
        format!(
            "{}{of} on {names}{more}{obs}",
            self.command.as_deref().unwrap_or(usual)
        )
    }

    /// As users are given it.
    pub fn json(&self) -> Value {
        let number = |printed: &Option<Printed>| json!(printed.as_ref().map(Printed::json));
        let mut fields = json!({
            "program": self.program, "command": self.command, "depvar": self.depvar,
            "obs": number(&self.obs), "r2": number(&self.r2),
        });
        let optional = [
            (
                "r2_kind",
                json!(self.r2_kind.filter(|kind| *kind != R2Kind::Plain)),
            ),
            ("adj_r2", number(&self.adj_r2)),
            ("within_r2", number(&self.within_r2)),
            ("clusters", number(&self.clusters)),
            ("cluster", json!(self.cluster)),
            ("absorbed", json!(self.absorbed)),
            ("panel", json!(self.panel)),
            ("groups", json!(self.groups)),
            (
                "below_is",
                json!(self.second.filter(|second| *second != Second::Se)),
            ),
            (
                "statistics",
                self.facts
                    .iter()
                    .map(|fact| (&*fact.label, &*fact.text))
                    .collect(),
            ),
            ("scale", json!(self.scale)),
        ];
        for (name, value) in optional {
            if ![Value::Null, json!([]), json!({})].contains(&value) {
                fields[name] = value;
            }
        }
        fields["terms"] = self.terms.iter().map(Term::json).collect();
        fields
    }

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
