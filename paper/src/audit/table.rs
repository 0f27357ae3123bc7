//! A draft's tables, matched by columns. What no estimation explains is tried by rows, as a
//! descriptive table's numbers are printed.

use std::collections::{HashMap, HashSet};

use estimates::{DESCRIPTIVE, Estimation, Frame, Printed, Second, Term};

use super::column::{Fit, Hints, Search, agree, has_same_level, printed_seconds, seconds};
use super::sources::Sources;
use super::stars::{Legend, Stars};
use super::{Evidence, Finding, Spot, Status, Verdict, prose};
use crate::manuscript::{Block, Manuscript};

/// A group whose numbers all agree is a match if so few would do that by accident.
const FOR_A_MATCH: f64 = 0.05;
/// And one that has a wrong number is that record's if so few would.
const FOR_A_DIFFERENCE: f64 = 0.02;
/// The same where many are wrong, as after another run.
const FOR_ANOTHER_RUN: f64 = 1e-4;
/// A table's models are run together, so a record this near to another column's needs less proof.
const NEAR: u32 = 12;
const FOR_A_NEIGHBOUR: f64 = 0.6;

/// By a number's cell and its text.
type Verdicts = HashMap<(u64, String), Verdict>;

fn key(number: &Printed) -> (u64, String) {
    (number.line, number.text.clone())
}

/// Groups of one table's numbers, each with the records that may be behind it.
struct Groups<'a> {
    claims: &'a [Estimation],
    kind: Second,
    fits: Vec<Vec<Fit<'a>>>,
}

fn is_whole(fit: &Fit, claim: &Estimation) -> bool {
    fit.tally(claim).1 == 0
}

impl<'a> Groups<'a> {
    /// It searches twice: a label that meant one term in several groups means it in the others too.
    fn search(sources: &'a Sources, claims: &'a [Estimation], is_descriptive: bool) -> Self {
        let fits = |kind, hints: &Hints| {
            Vec::from_iter(claims.iter().map(|claim| {
                Search {
                    sources,
                    claim,
                    kind,
                    hints,
                    is_descriptive,
                }
                .fits()
            }))
        };
        let said = claims.iter().find_map(|claim| {
            claim.second.or(claim
                .terms
                .iter()
                .any(|it| it.se.is_some())
                .then_some(Second::Se))
        });
        let has_seconds = claims
            .iter()
            .flat_map(|claim| &claim.terms)
            .any(|term| term.below.len() == 1);
        let others = [Second::Se, Second::T, Second::P]
            .into_iter()
            .take(if has_seconds && !is_descriptive { 3 } else { 1 });
        let exact = |fits: &[Vec<Fit>]| {
            let best = fits.iter().filter_map(|own| own.first());
            best.flat_map(|fit| fit.pairings.iter().flatten())
                .filter(|it| it.has_beta && it.has_second == Some(true))
                .count()
        };
        let kinds = said.map_or_else(|| others.collect(), |said| vec![said]);
        let tries = kinds
            .into_iter()
            .rev()
            .map(|kind| (kind, fits(kind, &Hints::new())));
        let (kind, first) = tries
            .max_by_key(|(_, fits)| exact(fits))
            .unwrap_or((Second::Se, Vec::new()));

        let mut votes: HashMap<(&String, &String), usize> = HashMap::new();
        for (claim, fit) in claims
            .iter()
            .zip(&first)
            .filter_map(|(claim, own)| Some((claim, own.first()?)))
        {
            for (term, pairing) in claim
                .terms
                .iter()
                .zip(&fit.pairings)
                .filter(|_| fit.accidents < 1.0)
            {
                if let Some(pairing) =
                    pairing.filter(|it| it.is_exact() || fit.accidents < FOR_ANOTHER_RUN)
                {
                    *votes
                        .entry((&term.term, &fit.record.estimation.terms[pairing.term].term))
                        .or_default() += 1;
                }
            }
        }
        let mut hints = Hints::new();
        for ((label, name), _) in votes.into_iter().filter(|(_, count)| *count > 1) {
            hints.entry(label.clone()).or_default().insert(name.clone());
        }
        let fits = if hints.is_empty() {
            first
        } else {
            fits(kind, &hints)
        };
        Self { claims, kind, fits }
    }

    fn whole(&self) -> impl Iterator<Item = u32> {
        let all = self.claims.iter().zip(&self.fits);
        all.flat_map(|(claim, own)| {
            own.iter()
                .filter(|fit| is_whole(fit, claim) && fit.accidents < FOR_A_MATCH)
                .map(|fit| fit.at)
        })
    }

    /// The record behind each group, if that is certain. One that is `taken` explains some other
    /// group whole, so a group that is only like it is another model.
    fn identified(&self, taken: &HashSet<u32>) -> Vec<Option<&Fit<'a>>> {
        let certain = |(claim, own): (&Estimation, &'_ Vec<Fit<'a>>)| {
            let fit = own.first()?;
            let (right, wrong) = fit.tally(claim);
            let is_alone = |fit: &Fit| {
                own.iter()
                    .filter(|other| {
                        other.at != fit.at
                            && !other.record.estimation.repeats(&fit.record.estimation)
                    })
                    .all(|other| {
                        other.accidents > fit.accidents * 5.0
                            || (taken.contains(&other.at) && other.accidents >= fit.accidents)
                    })
            };
            let is_paired = fit.pairings.iter().flatten().count() * 10 >= claim.terms.len() * 9;
            let is_certain = match (right, wrong) {
                (_, 0) => fit.accidents < FOR_A_MATCH,
                _ if right >= 4 * wrong => fit.accidents < FOR_A_DIFFERENCE,
                _ if taken.contains(&fit.at) && right < 2 * wrong + 2 => false,
                _ if right >= 2 * wrong || (right >= 4 && right >= wrong) => {
                    fit.accidents < FOR_A_DIFFERENCE && is_alone(fit)
                }
                _ => {
                    claim.terms.len() > 2
                        && is_paired
                        && fit.accidents < FOR_ANOTHER_RUN
                        && is_alone(fit)
                        && !fit.record.is_descriptive()
                }
            };
            is_certain.then_some(0)
        };
        let columns = || self.claims.iter().zip(&self.fits);
        let mut fits = Vec::from_iter(columns().map(|column| Some(&column.1[certain(column)?])));
        let sure = Vec::from_iter(fits.iter().flatten().map(|fit| fit.at));
        let is_neighbour = |fit: &Fit| {
            sure.len() * 2 > self.claims.len()
                && fit.accidents < FOR_A_NEIGHBOUR
                && !sure.contains(&fit.at)
                && sure.iter().any(|at| at.abs_diff(fit.at) <= NEAR)
        };
        for (fit, (claim, own)) in fits.iter_mut().zip(columns()) {
            *fit = fit.or_else(|| {
                own.iter()
                    .find(|it| is_whole(it, claim) && is_neighbour(it))
            });
        }
        self.part_copies(&mut fits);
        fits
    }

    /// Two columns side by side are two models. Where one is all that gives both, one of them was
    /// copied from the other, and nothing says which.
    fn part_copies<'s>(&'s self, fits: &mut [Option<&'s Fit<'a>>]) {
        let terms = |fit: &Fit| Vec::from_iter(fit.pairings.iter().map(|it| it.map(|it| it.term)));
        for at in 1..fits.len() {
            let (Some(left), Some(right)) = (fits[at - 1], fits[at]) else {
                continue;
            };
            let claim = &self.claims[at];
            let are_whole = is_whole(left, &self.claims[at - 1]) && is_whole(right, claim);
            if left.at == right.at
                && terms(left) == terms(right)
                && are_whole
                && !left.record.is_descriptive()
            {
                fits[at] = self.fits[at]
                    .iter()
                    .find(|it| it.at != left.at && is_whole(it, claim));
                fits[at - 1] = fits[at].and(Some(left));
            }
        }
    }

    fn judge(&self, taken: &HashSet<u32>, verdicts: &mut Verdicts) {
        let fits = self.identified(taken);
        let identified = Vec::from_iter(
            self.claims
                .iter()
                .zip(fits)
                .filter_map(|(claim, fit)| Some((claim, fit?))),
        );
        let terms = identified
            .iter()
            .flat_map(|(claim, fit)| paired(claim, fit));
        let legend = Legend::of(self.claims, &Vec::from_iter(terms));
        for (claim, fit) in identified {
            let record = fit.record;
            let mut add = |claim: &Printed, printed: &Printed, term: &str, stars: Option<Stars>| {
                let verdict = |status| Verdict::new(status, record.origin(term, printed), printed);
                let verdict = match stars {
                    _ if !agree(claim, printed) => verdict(Status::Differs),
                    Some(Stars::Wrong(right)) => Verdict {
                        stars: Some(right),
                        ..verdict(Status::Differs)
                    },
                    Some(Stars::Doubtful) => Verdict::default(),
                    None => verdict(Status::Matches),
                };
                verdicts.entry(key(claim)).or_insert(verdict);
            };
            for (own, term) in paired(claim, fit) {
                add(&own.beta, &term.beta, &term.term, legend.fault(own, term));
                let printed = printed_seconds(
                    term,
                    own,
                    self.kind,
                    has_same_level(claim, &record.estimation),
                );
                for (given, printed) in seconds(own)
                    .iter()
                    .zip(&*printed)
                    .filter(|_| seconds(own).len() == printed.len())
                {
                    add(given, printed, &term.term, None);
                }
                for (given, p) in own
                    .further
                    .iter()
                    .flat_map(|given| Some(given).zip(term.p.as_ref()))
                    .filter(|(given, p)| agree(given, p))
                {
                    add(given, p, &term.term, None);
                }
            }
            let source = &record.estimation;
            for (given, printed) in [
                (&claim.obs, &source.obs),
                (&claim.clusters, &source.clusters),
            ] {
                given
                    .iter()
                    .zip(printed)
                    .for_each(|(given, printed)| add(given, printed, "", None));
            }
            // Authors call several things R², so only one of the same kind can differ.
            let kinds = [
                (&claim.r2, &source.r2, claim.r2_kind == source.r2_kind),
                (&claim.adj_r2, &source.adj_r2, true),
                (&claim.within_r2, &source.within_r2, true),
            ];
            for (given, own, is_alike) in kinds {
                let Some(given) = given else { continue };
                let equal = [&source.r2, &source.adj_r2, &source.within_r2]
                    .into_iter()
                    .flatten()
                    .find(|it| agree(given, it));
                equal
                    .or(own.as_ref().filter(|_| is_alike))
                    .into_iter()
                    .for_each(|printed| add(given, printed, "", None));
            }
        }
    }
}

fn paired<'a>(claim: &'a Estimation, fit: &'a Fit) -> impl Iterator<Item = (&'a Term, &'a Term)> {
    claim
        .terms
        .iter()
        .zip(&fit.pairings)
        .filter_map(|(own, pairing)| {
            Some((own, &fit.record.estimation.terms[pairing.as_ref()?.term]))
        })
}

fn group(terms: Vec<Term>, like: &Estimation) -> Estimation {
    let mut group = Estimation::default();
    (group.terms, group.second, group.star_levels) = (terms, like.second, like.star_levels.clone());
    group.ci_level = like.ci_level;
    group
}

/// Each row's numbers, labelled by their columns.
fn rows(frame: &Frame) -> Vec<Estimation> {
    let labels = frame.label_columns();
    let row = |row| group(frame.terms(row, labels), &Estimation::default());
    frame
        .body
        .iter()
        .map(row)
        .filter(|row| row.terms.len() > 1)
        .collect()
}

/// For what no column explains: rows that are each a regression of their own, and descriptive ones.
fn judge_rest(frame: &Frame, columns: &Groups, sources: &Sources, verdicts: &mut Verdicts) {
    let open = |verdicts: &Verdicts| {
        let terms = columns
            .claims
            .iter()
            .flat_map(|claim| claim.terms.iter().map(move |term| (claim, term)));
        Vec::from_iter(terms.filter(|(_, term)| {
            !verdicts.contains_key(&key(&term.beta)) && !seconds(term).is_empty()
        }))
    };
    let is_one_model = |fit: &Fit| {
        fit.pairings
            .iter()
            .flatten()
            .filter(|it| it.is_exact() || it.is_named)
            .count()
            > 1
            && fit.accidents < FOR_A_MATCH
    };
    let has_models = columns
        .fits
        .iter()
        .filter_map(|own| own.first())
        .any(is_one_model);
    let none = HashSet::new();
    if !has_models {
        let lone = open(verdicts)
            .into_iter()
            .filter(|(claim, _)| claim.terms.len() > 1 || claim.obs.is_none());
        let lone = Vec::from_iter(lone.map(|(claim, term)| group(vec![term.clone()], claim)));
        Groups::search(sources, &lone, false).judge(&none, verdicts);
    }
    let has_stars = columns
        .claims
        .iter()
        .flat_map(|claim| &claim.terms)
        .any(|term| term.stars.contains('*'));
    if has_models || has_stars && columns.claims.iter().any(|claim| claim.obs.is_some()) {
        return;
    }
    let mean_and_sd = |(claim, term): (&Estimation, &Term)| {
        let numbers = [("mean", &term.beta), ("sd", &seconds(term)[0])];
        group(
            numbers
                .map(|(name, number)| Term::new(name.to_owned(), number.clone()))
                .into(),
            claim,
        )
    };
    for claims in [
        &rows(frame)[..],
        columns.claims,
        &Vec::from_iter(open(verdicts).into_iter().map(mean_and_sd)),
    ] {
        let groups = Groups::search(sources, claims, true);
        groups.judge(&groups.whole().collect(), verdicts);
    }
}

fn verdicts(frames: &[&Frame], columns: &[Vec<Estimation>], sources: &Sources) -> Vec<Verdicts> {
    let groups = Vec::from_iter(
        columns
            .iter()
            .map(|claims| Groups::search(sources, claims, false)),
    );
    let taken = groups.iter().flat_map(Groups::whole).collect();
    let of_table = |(frame, groups): (&&Frame, &Groups)| {
        let mut verdicts = Verdicts::new();
        groups.judge(&taken, &mut verdicts);
        judge_rest(frame, groups, sources, &mut verdicts);
        verdicts
    };
    frames.iter().zip(&groups).map(of_table).collect()
}

/// The cells that a regression's column must explain. No twin elsewhere can vouch for one.
fn of_models(columns: &[Estimation]) -> HashSet<u64> {
    let models = columns.iter().filter(|column| column.scale != DESCRIPTIVE);
    let numbers = models.flat_map(|it| {
        it.terms
            .iter()
            .flat_map(|term| seconds(term).iter().chain([&term.beta]))
            .chain(&it.obs)
            .chain(&it.r2)
    });
    numbers.map(|number| number.line).collect()
}

pub(super) fn findings(draft: &Manuscript, evidence: &Evidence) -> Vec<Finding> {
    let tables = draft.blocks.iter().enumerate().filter_map(|(at, block)| {
        if let Block::Table(table) = block {
            Some((at, table))
        } else {
            None
        }
    });
    let tables = Vec::from_iter(tables);
    let frames = Vec::from_iter(tables.iter().map(|(_, table)| &table.frame));
    let columns = Vec::from_iter(frames.iter().map(|frame| frame.columns()));
    let [current, outdated] =
        [&evidence.current, &evidence.outdated].map(|sources| verdicts(&frames, &columns, sources));
    let mut findings = Vec::new();
    for (nth, (block, table)) in tables.into_iter().enumerate() {
        let frame = &table.frame;
        let of_models = of_models(&columns[nth]);
        let labels = frame.label_columns();
        let mut label = "";
        for row in frame.body.iter().filter(|row| !row.is_numbering()) {
            label = Some(&*row.cells[0].text)
                .filter(|own| !own.is_empty())
                .unwrap_or(label);
            for (column, cell) in row.cells.iter().enumerate().skip(labels) {
                for number in frame
                    .values(cell)
                    .into_iter()
                    .flat_map(|value| value.numbers)
                {
                    let verdict = |verdicts: &Verdicts, sources| {
                        let lone = || {
                            (!of_models.contains(&cell.line))
                                .then(|| prose::lone(&number, false, sources))
                        };
                        verdicts
                            .get(&key(&number))
                            .cloned()
                            .or_else(lone)
                            .unwrap_or_default()
                    };
                    findings.push(Finding {
                        text: number.text.clone(),
                        place: table.places[cell.line as usize].clone(),
                        context: format!("{label}, column {}", column + 1 - labels),
                        verdict: verdict(&current[nth], &evidence.current)
                            .or_outdated(evidence, || verdict(&outdated[nth], &evidence.outdated)),
                        block,
                        spot: Spot::Cell {
                            id: cell.line,
                            number,
                        },
                    });
                }
            }
        }
    }
    findings
}
