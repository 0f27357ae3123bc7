//! Settling each claim: by its coefficient's row if it has one, and otherwise by any line that
//! prints it.

use std::collections::{BTreeMap, BTreeSet};

use estimates::Printed;
use results::Source;
use results::field::{BETA, P_MAX};
use serde_json::{Value, json};
use system::Fields;

use super::claims::Claim;
use super::rows::{Reported, Row, is_rounding};
use super::search::{Best, Found, Match, best};
use super::tables::{Table, rows_of};
use crate::log::Step;

#[derive(Default)]
pub(crate) struct Findings {
    /// A number that a program wrote in the result file has no entry.
    pub sources: BTreeMap<String, Source>,
    /// What code read in the row of each reported coefficient, such as its name, by the JSON
    /// pointer of its object.
    pub rows: Vec<(String, Fields)>,
    /// Each as `path = value`, with why and what to do.
    pub unsupported: Vec<String>,
}

fn source_of(table: &Table, printed: &Printed) -> Source {
    let text = if printed.text.parse::<f64>().is_ok() {
        printed.text.clone()
    } else {
        printed.json().to_string()
    };
    Source::Log {
        line: printed.line + table.offset,
        text,
    }
}

pub(super) struct Judge<'a> {
    steps: &'a [Step],
    claims: &'a [Claim<'a>],
    /// For each of the claims.
    found: &'a [Found],
    tables: &'a [&'a Table],
    findings: Findings,
    settled: BTreeSet<&'a str>,
    /// The table and the line of the coefficient, near which the other numbers are looked for
    /// first.
    near: Option<(&'a Table, u64)>,
}

impl<'a> Judge<'a> {
    pub(crate) fn new(
        steps: &'a [Step],
        claims: &'a [Claim<'a>],
        found: &'a [Found],
        tables: &'a [&'a Table],
        findings: Findings,
    ) -> Self {
        Self {
            steps,
            claims,
            found,
            tables,
            findings,
            settled: BTreeSet::new(),
            near: None,
        }
    }

    /// `result` holds the claims, and perhaps the model's name for each coefficient.
    pub(crate) fn settle_all(mut self, result: &'a Value) -> Findings {
        for beta in self.claims {
            let term = || result.pointer(&pointer_of(beta))?["term"].as_str();
            if let Some(reported) = Reported::of(beta, self.claims, term()) {
                self.settle_row(&reported);
            }
        }
        for (claim, found) in self.claims.iter().zip(self.found) {
            self.settle(claim, found, found.matches.iter());
        }
        self.findings
    }

    fn found(&self, claim: &Claim) -> &'a Found {
        &self.found[self
            .claims
            .iter()
            .position(|other| other.path == claim.path)
            .unwrap_or_default()]
    }

    fn settle_row(&mut self, reported: &Reported<'a>) {
        let beta = reported.beta;
        match reported.row_in(self.tables, |claim| {
            self.found(claim).outside_tables().next().is_some()
        }) {
            Row::Found(table, term) => {
                for (claim, printed) in reported
                    .beside(table, term)
                    .chain([(beta, Some(&term.beta))])
                {
                    match printed.filter(|printed| is_rounding(claim, printed)) {
                        Some(printed) => self.accept(claim, source_of(table, printed)),
                        None => self.settle(
                            claim,
                            self.found(claim),
                            self.found(claim).outside_tables(),
                        ),
                    }
                }
                // A number in the table of an estimation that prints no sample size is its degrees
                // of freedom.
                if let Some(obs) = reported.obs {
                    self.settle(obs, self.found(obs), self.found(obs).outside_tables());
                }
                self.near = Some((table, term.line + table.offset));
                let mut row = Fields::from_iter([("term".to_owned(), json!(term.term))]);
                row.extend(
                    reported
                        .p
                        .and(term.p_range())
                        .map(|(_, most)| (P_MAX.to_owned(), json!(most))),
                );
                row.extend(
                    (table.estimation.scale != "coef")
                        .then(|| ("scale".to_owned(), json!(table.estimation.scale))),
                );
                self.findings.rows.push((pointer_of(beta), row));
            }
            Row::Refused(why) => self.refuse_row(reported, why),
            Row::Absent => {
                if let Some(place) = self.misplacement(beta) {
                    let why =
                        format!("{beta} ({place}; report the coefficient column, with its sign)");
                    self.refuse_row(reported, why);
                }
            }
        }
    }

    /// Where in a table a supposed coefficient really lies, unless it is more plainly printed
    /// outside all of them.
    fn misplacement(&self, beta: &Claim) -> Option<String> {
        let found = self.found(beta);
        let is_exact = |found: &Match| found.printed.value == beta.number.value;
        let mut inside = found.matches.iter().filter(|found| found.table.is_some());
        let mut flipped =
            rows_of(self.tables).filter(|(_, term)| beta.number.is_rounding_of(-term.beta.value));
        let is_exact_inside = inside.clone().any(is_exact)
            || flipped
                .clone()
                .any(|(_, term)| -term.beta.value == beta.number.value);
        if !is_exact_inside && found.outside_tables().any(is_exact) {
            return None;
        }
        let flipped = flipped.next().map(|(table, term)| {
            format!(
                "{} is {} at line {} of the log",
                term.term,
                term.beta.text,
                term.line + table.offset
            )
        });
        flipped.or_else(|| {
            Some(format!(
                "line {} of the log has it in an estimation table, but not as a coefficient",
                inside.next()?.line
            ))
        })
    }

    fn refuse_row(&mut self, reported: &Reported<'a>, why: String) {
        self.settled.extend(
            [Some(reported.beta), reported.se, reported.p, reported.obs]
                .into_iter()
                .flatten()
                .map(|claim| claim.path.as_str()),
        );
        self.findings.unsupported.push(why);
    }

    fn accept(&mut self, claim: &'a Claim, source: Source) {
        self.settled.insert(&claim.path);
        self.findings.sources.insert(claim.path.clone(), source);
    }

    fn settle(
        &mut self,
        claim: &'a Claim,
        found: &Found,
        among: impl Iterator<Item = &'a Match> + Clone,
    ) {
        if !self.settled.insert(&claim.path) {
            return;
        }
        let nearness = |found: &Match| {
            self.near.map_or(0, |(table, row)| {
                u8::from(table.lines().contains(&found.line)) + u8::from(found.line == row)
            })
        };
        let why = match (best(claim, among, nearness), found.echo) {
            (Best::One(found), _) => {
                return self.accept(
                    claim,
                    Source::Log {
                        line: found.line,
                        text: found.printed.text.clone(),
                    },
                );
            }
            (Best::Contested, _) => {
                "several printed numbers round to that; copy all its digits".to_owned()
            }
            (Best::None, Some((line, step))) => {
                let place = step.map_or("an earlier attempt".to_owned(), |at| {
                    format!("your call {} ({})", at + 1, self.steps[at].tool)
                });
                format!(
                    "line {line} of the log has it, but you had typed it in {place}; have a \
                     program work it out from the data, with that number nowhere in its code"
                )
            }
            (Best::None, None) => "it was never printed as a result; have a program print it, and \
                                   copy it exactly"
                .to_owned(),
        };
        self.findings.unsupported.push(format!("{claim} ({why})"));
    }
}

/// `terms[2].beta` is in the object at `/terms/2`.
fn pointer_of(beta: &Claim) -> String {
    beta.path
        .strip_suffix(BETA)
        .unwrap_or_default()
        .split(['.', '[', ']'])
        .filter(|part| !part.is_empty())
        .map(|part| format!("/{part}"))
        .collect()
}
