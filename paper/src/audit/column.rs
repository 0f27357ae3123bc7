//! Finding the one record behind a group of a draft's numbers, such as a table's column.
//!
//! Each number that lies near one of a record's is evidence, the more so the rarer that is. The
//! product of those chances, over all records, is how many would fit as well by accident.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use estimates::{Estimation, Printed, Second, Term};
use itertools::Itertools;

use super::sources::{Record, Sources};

/// So many records are looked at closely.
const MOST_CANDIDATES: usize = 40;

/// The names of the terms that each row's label has been seen to mean.
pub(super) type Hints = HashMap<String, HashSet<String>>;

/// Whether the draft's number is a rounding of the printed one, or the other way round.
pub(super) fn agree(claim: &Printed, printed: &Printed) -> bool {
    let gap = (claim.value - printed.value).abs();
    match (claim.is_bound, printed.is_bound) {
        (true, _) => printed.value <= claim.value,
        (false, true) => claim.value - claim.slack <= printed.value,
        // At equal digits, the next number is another.
        _ if claim.slack == printed.slack => gap <= claim.slack * 1e-6,
        _ => gap <= claim.slack.max(printed.slack) * (1.0 + 1e-9) + claim.value.abs() * 1e-12,
    }
}

pub(super) fn seconds(claim: &Term) -> &[Printed] {
    claim.se.as_ref().map_or(&claim.below, std::slice::from_ref)
}

/// Whether the draft's intervals, if it has any, can be held against a record's.
pub(super) fn has_same_level(claim: &Estimation, source: &Estimation) -> bool {
    let printed = source.ci_level.unwrap_or(95.0);
    claim.ci_level.is_none_or(|level| level == printed)
}

/// What the term has for a second line of this kind.
pub(super) fn printed_seconds<'a>(
    term: &'a Term,
    claim: &Term,
    kind: Second,
    has_same_level: bool,
) -> Cow<'a, [Printed]> {
    let own = |number: &'a Option<Printed>| Cow::Borrowed(number.as_slice());
    match kind {
        _ if seconds(claim).len() == 2 && !has_same_level => Cow::Borrowed(&[]),
        _ if !term.below.is_empty() => Cow::Borrowed(&term.below),
        _ if seconds(claim).len() == 2 => {
            term.ci_low.iter().chain(&term.ci_high).cloned().collect()
        }
        Second::T => {
            let quotient = || {
                let se = term.se.as_ref().filter(|se| se.value > 0.0)?;
                let t = term.beta.value / se.value;
                let slack = (term.beta.slack + t.abs() * se.slack) / se.value;
                Some(Printed {
                    value: t,
                    text: format!("{t:.3}"),
                    slack,
                    ..se.clone()
                })
            };
            // Tables often give t without its sign.
            let is_unsigned =
                seconds(claim).first().is_some_and(|it| it.value > 0.0) && claim.beta.value < 0.0;
            let sized = |t: Printed| {
                if is_unsigned {
                    Printed {
                        value: t.value.abs(),
                        ..t
                    }
                } else {
                    t
                }
            };
            let has_digits =
                |t: &Printed| seconds(claim).first().is_none_or(|it| it.slack >= t.slack);
            term.statistic
                .clone()
                .filter(has_digits)
                .or_else(quotient)
                .map(sized)
                .into_iter()
                .collect()
        }
        Second::P => own(&term.p),
        Second::Se | Second::Sd | Second::Ci => own(&term.se),
    }
}

fn letters(label: &str) -> String {
    let letters: String = label
        .to_lowercase()
        .chars()
        .filter(|c| c.is_alphanumeric())
        .collect();
    match letters.as_str() {
        "cons" | "intercept" | "const" | "常数项" => "constant".to_owned(),
        "stddev" | "standarddeviation" | "stdev" | "标准差" => "sd".to_owned(),
        "obs" | "observations" | "count" => "n".to_owned(),
        _ => letters,
    }
}

/// One of the draft's terms beside one of a record's.
#[derive(Clone, Copy)]
pub(super) struct Pairing {
    pub term: usize,
    pub has_beta: bool,
    /// `None` where either side has none.
    pub has_second: Option<bool>,
    pub is_named: bool,
    chance: f64,
}

impl Pairing {
    pub(super) fn is_exact(&self) -> bool {
        self.has_beta && self.has_second != Some(false)
    }
}

pub(super) struct Fit<'a> {
    pub at: u32,
    pub record: &'a Record,
    /// One for each of the draft's terms.
    pub pairings: Vec<Option<Pairing>>,
    /// `None` where either side has no sample size.
    pub has_obs: Option<bool>,
    /// Authors call several things R², so one that differs says nothing.
    pub has_r2: bool,
    /// How many records would fit so well by accident.
    pub accidents: f64,
}

impl Fit<'_> {
    /// How many of the numbers agree, and how many do not or have nothing beside them.
    pub(super) fn tally(&self, claim: &Estimation) -> (usize, usize) {
        let of_term = |(pairing, term): (&Option<Pairing>, &Term)| match pairing {
            Some(it) => [Some(it.has_beta), it.has_second],
            None => [Some(false), (!seconds(term).is_empty()).then_some(false)],
        };
        let all = self
            .pairings
            .iter()
            .zip(&claim.terms)
            .flat_map(of_term)
            .chain([self.has_obs, self.has_r2.then_some(true)])
            .flatten();
        all.fold((0, 0), |(right, wrong), is_right| {
            (
                right + usize::from(is_right),
                wrong + usize::from(!is_right),
            )
        })
    }
}

pub(super) struct Search<'a, 'q> {
    pub sources: &'a Sources,
    pub claim: &'q Estimation,
    pub kind: Second,
    pub hints: &'q Hints,
    /// Whether to look among descriptive tables, and not estimations.
    pub is_descriptive: bool,
}

impl<'a> Search<'a, '_> {
    fn has_second(&self, claim: &Term, source: &Estimation, nth: usize) -> Option<bool> {
        let is_alike = has_same_level(self.claim, source);
        let printed = printed_seconds(&source.terms[nth], claim, self.kind, is_alike);
        let given = seconds(claim);
        (!given.is_empty() && given.len() == printed.len())
            .then(|| given.iter().zip(&*printed).all(|(a, b)| agree(a, b)))
    }

    /// The records that have the most of its numbers, and then those with numbers close to them.
    fn candidates(&self) -> Vec<u32> {
        let pool = &self.sources.values[usize::from(self.is_descriptive)];
        let source = |at: u32| &self.sources.records[at as usize].estimation;
        let mut votes: HashMap<u32, f64> = HashMap::new();
        for claim in self.claim.terms.iter().take(30) {
            let beta = &claim.beta;
            let exact = pool.near(beta.value, beta.slack);
            let mut seen = HashSet::new();
            for (_, place) in exact.iter().take(20_000) {
                match self.has_second(claim, source(place.0), place.1 as usize) {
                    Some(true) if seen.insert(place.0) => *votes.entry(place.0).or_default() += 3.0,
                    Some(false) if exact.len() > 200 => {}
                    _ if exact.len() < 2000 && seen.insert(place.0) => {
                        *votes.entry(place.0).or_default() += 1.0
                    }
                    _ => {}
                }
            }
            let close = pool.near(beta.value, beta.value.abs() * 0.05);
            for (_, place) in close
                .iter()
                .filter(|_| self.claim.terms.len() > 2 && close.len() < 500)
            {
                *votes.entry(place.0).or_default() += if seen.insert(place.0) { 0.4 } else { 0.0 };
            }
        }
        let alike = self
            .claim
            .obs
            .as_ref()
            .and_then(|obs| self.sources.by_obs.get(&(obs.value as u64)));
        for at in alike
            .into_iter()
            .flatten()
            .filter(|at| {
                self.sources.records[**at as usize].is_descriptive() == self.is_descriptive
            })
            .take(2000)
        {
            let source = source(*at);
            let has_second = self.claim.terms.iter().take(3).any(|claim| {
                (0..source.terms.len()).any(|nth| self.has_second(claim, source, nth) == Some(true))
            });
            *votes.entry(*at).or_default() += if has_second { 2.5 } else { 1.5 };
        }
        let mut votes = Vec::from_iter(votes);
        votes.sort_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
        votes
            .into_iter()
            .take(MOST_CANDIDATES)
            .map(|(at, _)| at)
            .collect()
    }

    /// `None` where nothing speaks for the two being one term.
    fn pairing(
        &self,
        claim: &Term,
        source: &Estimation,
        nth: usize,
        is_named: bool,
    ) -> Option<Pairing> {
        let term = &source.terms[nth];
        let has_beta = agree(&claim.beta, &term.beta);
        let has_second = self.has_second(claim, source, nth);
        let gap = (claim.beta.value - term.beta.value)
            .abs()
            .min((claim.beta.value + term.beta.value).abs());
        let printed = printed_seconds(term, claim, self.kind, has_same_level(self.claim, source));
        let second = seconds(claim).first().zip(printed.first());
        let is_close = second
            .is_some_and(|(a, b)| (a.value - b.value).abs() < 0.15 * b.value.abs())
            && gap
                < term
                    .se
                    .as_ref()
                    .map_or(0.0, |se| se.value)
                    .max(term.beta.value.abs() * 0.05);
        if !(has_beta
            || has_second == Some(true)
            || is_named
            || is_close
            || gap <= claim.beta.slack)
        {
            return None;
        }
        let pool = &self.sources.values[usize::from(self.is_descriptive)];
        // Whole numbers are common, however many zeros follow their points.
        let least = if term.beta.value.fract() == 0.0 {
            0.5
        } else {
            claim.beta.slack
        };
        let of_beta =
            pool.chance(term.beta.value, gap.max(least)) * if has_beta { 1.0 } else { 2.0 };
        let of_second = second.map_or(1.0, |(given, printed)| {
            let radius = (given.value - printed.value).abs().max(given.slack);
            match self.kind {
                Second::P => (radius * 4.0 / printed.value.max(radius * 4.0)).max(0.01),
                _ => self.sources.errors.chance(printed.value, radius),
            }
        });
        let choices = if is_named {
            1.0
        } else {
            source.terms.len() as f64
        };
        Some(Pairing {
            term: nth,
            has_beta,
            has_second,
            is_named,
            chance: choices * of_beta.min(1.0) * of_second,
        })
    }

    /// A row that has the numbers of the term that another row names is held against its own term.
    fn unswap(&self, pairings: &mut [Option<Pairing>], source: &Estimation, names: &[String]) {
        let labels = Vec::from_iter(self.claim.terms.iter().map(|claim| letters(&claim.term)));
        for (row, pairing) in pairings.iter_mut().enumerate() {
            let label = &labels[row];
            let is_anothers = |it: Pairing| {
                let name = &names[it.term];
                name != label && !name.is_empty() && labels.contains(name)
            };
            if pairing.is_some_and(is_anothers)
                && !label.is_empty()
                && let Ok(own) = names.iter().positions(|name| name == label).exactly_one()
            {
                *pairing = self.pairing(&self.claim.terms[row], source, own, true);
            }
        }
    }

    fn fit(&self, at: u32) -> Fit<'a> {
        let record = &self.sources.records[at as usize];
        let terms = &record.estimation.terms;
        let names = Vec::from_iter(terms.iter().map(|term| letters(&term.term)));
        let mut all = Vec::new();
        for (row, claim) in self.claim.terms.iter().enumerate() {
            let own = letters(&claim.term);
            let hinted = self.hints.get(&claim.term);
            for (nth, term) in terms.iter().enumerate() {
                let is_named = (names[nth] == own && !own.is_empty())
                    || hinted.is_some_and(|it| it.contains(&term.term));
                all.extend(
                    self.pairing(claim, &record.estimation, nth, is_named)
                        .map(|pairing| (row, pairing)),
                );
            }
        }
        all.sort_by(|(_, a), (_, b)| a.chance.total_cmp(&b.chance));
        let mut pairings = vec![None::<Pairing>; self.claim.terms.len()];
        let mut taken = HashSet::new();
        for (row, pairing) in all {
            if pairings[row].is_none()
                && (pairing.chance < 0.5 || pairing.is_named || pairing.is_exact())
                && taken.insert(pairing.term)
            {
                pairings[row] = Some(pairing);
            }
        }
        let count = self.sources.counts[usize::from(self.is_descriptive)] as f64;
        let obs = self.claim.obs.as_ref().zip(record.estimation.obs.as_ref());
        let has_obs = obs.map(|(a, b)| agree(a, b));
        let rivals = match obs {
            Some((obs, _)) if has_obs == Some(true) => {
                let alike = self
                    .sources
                    .by_obs
                    .get(&(obs.value as u64))
                    .map_or(1, Vec::len);
                (alike - 1) as f64 + count / obs.value.max(1.0).sqrt() / 3.0
            }
            _ => count,
        };
        // Each term has its say, for or against: one that fits no better than chance weakens the whole.
        let of_terms: f64 = pairings
            .iter()
            .map(|it| {
                it.map_or(3.0, |it| {
                    (it.chance * if it.is_exact() { 1.0 } else { 3.0 }).min(3.0)
                })
            })
            .product();
        let source = &record.estimation;
        let is_given = |r2: &&Printed| {
            [&source.r2, &source.adj_r2, &source.within_r2]
                .into_iter()
                .flatten()
                .any(|it| agree(r2, it))
        };
        let r2 = [&self.claim.r2, &self.claim.adj_r2, &self.claim.within_r2]
            .into_iter()
            .flatten()
            .find(is_given);
        // Models of one paper have like values, so it counts for much less than its digits would.
        let of_r2 = r2.map_or(1.0, |r2| {
            (r2.slack * 40.0 / r2.value.abs().max(r2.slack)).min(1.0)
        });
        self.unswap(&mut pairings, source, &names);
        Fit {
            at,
            has_r2: r2.is_some(),
            record,
            pairings,
            has_obs,
            accidents: rivals * of_terms * of_r2,
        }
    }

    /// The best first.
    pub(super) fn fits(&self) -> Vec<Fit<'a>> {
        let mut fits = Vec::from_iter(self.candidates().into_iter().map(|at| self.fit(at)));
        fits.sort_by(|a, b| {
            a.tally(self.claim)
                .1
                .min(1)
                .cmp(&b.tally(self.claim).1.min(1))
                .then(a.accidents.total_cmp(&b.accidents))
        });
        fits
    }
}
