//! The numbers in a draft's text. One matches only where its neighbours, such as a slip would give,
//! match next to nothing.

use std::collections::HashMap;

use estimates::{Estimation, Printed, Second, Term};

use super::claims::{Claim, cited, claims};
use super::column::{Hints, Search, agree};
use super::sources::{Origin, Pool, Sources};
use super::{Evidence, Finding, Spot, Status, Verdict};
use crate::manuscript::{Block, Manuscript, Paragraph};

/// How many steps of its last digit are tried, to each side.
const STEPS: i32 = 20;
/// The share of those that may match too: in the table that it cites, and anywhere else.
const IN_ITS_TABLE: f64 = 0.2;
const ELSEWHERE: f64 = 0.03;

fn significant_digits(number: &Printed) -> i32 {
    (number.value.abs() / (2.0 * radius(number)) + 0.01)
        .log10()
        .floor() as i32
        + 1
}

/// A whole number in a text may be a rounded one.
fn radius(number: &Printed) -> f64 {
    if number.slack == 0.0 {
        0.5
    } else {
        number.slack
    }
}

/// The values that it may stand for: itself, and for a percentage its share.
fn readings(number: &Printed, is_percent: bool) -> impl Iterator<Item = Printed> {
    let scaled = |scale: f64| Printed {
        value: number.value / scale,
        slack: radius(number) / scale,
        ..number.clone()
    };
    is_percent
        .then(|| scaled(100.0))
        .into_iter()
        .chain([scaled(1.0)])
}

/// A text often gives a size, and says in words which way it goes.
fn gives(claim: &Printed, printed: &Printed) -> bool {
    let sized = Printed {
        value: printed.value.abs().copysign(claim.value),
        ..printed.clone()
    };
    agree(claim, &sized)
        && (claim.value >= 0.0 || printed.value < 0.0)
        && !(claim.text.starts_with('+') && printed.value < 0.0)
        && printed.slack <= claim.slack * 1.001
}

/// What in the pool gives the number, unless that could well be chance.
fn find<'a, T>(
    number: &Printed,
    is_percent: bool,
    pool: &'a Pool<T>,
    printed: impl Fn(&T) -> &Printed + Copy,
    most: f64,
) -> Option<&'a T>
where
    T: 'a,
{
    let hit = |number: &Printed| {
        readings(number, is_percent).find_map(|reading| {
            let near = pool
                .near(reading.value.abs(), reading.slack)
                .iter()
                .map(|(_, item)| item);
            near.take(200).find(|item| gives(&reading, printed(item)))
        })
    };
    let found = hit(number)?;
    let neighbour = |step: i32| Printed {
        value: number.value + f64::from(step) * 2.0 * radius(number),
        ..number.clone()
    };
    let neighbours = Vec::from_iter(
        (-STEPS..=STEPS)
            .filter(|step| *step != 0)
            .map(neighbour)
            .filter(|it| it.value * number.value > 0.0),
    );
    let hits = neighbours.iter().filter(|it| hit(it).is_some()).count();
    (hits as f64 <= most * neighbours.len() as f64).then_some(found)
}

/// Against all that was printed. A count needs three digits for that, and any other number two.
pub(super) fn lone(number: &Printed, is_percent: bool, sources: &Sources) -> Verdict {
    let is_count = number.value.fract() == 0.0 && !is_percent;
    let number = &Printed {
        slack: if is_count { 0.0 } else { number.slack },
        ..number.clone()
    };
    let digits = significant_digits(number);
    let most = if digits > 3 {
        2.0 * ELSEWHERE
    } else if digits > 2 {
        ELSEWHERE
    } else {
        0.0
    };
    let numbers = Vec::from_iter(
        readings(number, is_percent)
            .flat_map(|reading| {
                sources.all.near(
                    reading.value.abs(),
                    reading.slack * f64::from(2 * STEPS + 1),
                )
            })
            .take(100_000),
    );
    let near: Pool<(&Printed, u32)> = numbers
        .into_iter()
        .map(|(value, at)| (*value, (&sources.numbers[*at as usize].0, *at)))
        .collect();
    match find(number, is_percent, &near, |(printed, _)| printed, most)
        .filter(|_| digits >= 2 + i32::from(is_count) && near.len() < 100_000)
    {
        Some((_, at)) => {
            let (printed, origin) = sources.number(*at);
            // A round number turns up anywhere, as a code, a limit or a setting.
            let is_round = is_count && number.value % 100.0 == 0.0;
            let is_of_model = !origin.model.is_empty() && origin.term.is_empty();
            if is_round && !is_of_model && origin.line > 0 {
                return Verdict::default();
            }
            Verdict::new(Status::Matches, origin, printed)
        }
        None => Verdict::default(),
    }
}

/// An estimate and the standard error after it, which together are rare enough at few digits.
fn pair(estimate: &Claim, error: &Claim, sources: &Sources) -> Option<[Verdict; 2]> {
    let [beta, se] =
        [estimate, error].map(|claim| readings(&claim.number, estimate.is_percent).next());
    let beta = beta?;
    let is_unsigned = beta.value > 0.0 && !beta.text.starts_with('+');
    let negative = is_unsigned.then(|| Printed {
        value: -beta.value,
        ..beta.clone()
    });
    [beta].into_iter().chain(negative).find_map(|beta| {
        let mut claim = Estimation::default();
        let mut term = Term::new(String::new(), beta);
        term.se.clone_from(&se);
        claim.terms.push(term);
        let fits = Search {
            sources,
            claim: &claim,
            kind: Second::Se,
            hints: &Hints::new(),
            is_descriptive: false,
        }
        .fits();
        let fit = fits
            .first()
            .filter(|fit| fit.tally(&claim) == (2, 0) && fit.accidents < ELSEWHERE)?;
        let term = &fit.record.estimation.terms[fit.pairings[0]?.term];
        let verdict = |printed| {
            Verdict::new(
                Status::Matches,
                fit.record.origin(&term.term, printed),
                printed,
            )
        };
        Some([
            verdict(&term.beta),
            verdict(term.se.as_ref().or(term.below.first())?),
        ])
    })
}

/// Whether the words between two numbers call the second the first one's standard error.
fn names_error(between: &str) -> bool {
    const NAMES: [&str; 5] = ["se", "standarderror", "stderr", "stderror", "标准误"];
    const FILLERS: [&str; 12] = [
        "with",
        "a",
        "an",
        "the",
        "its",
        "of",
        "is",
        "robust",
        "cluster",
        "clustered",
        "bootstrap",
        "bootstrapped",
    ];
    let between = ["其", "聚类", "稳健", "为"]
        .iter()
        .fold(between.to_lowercase(), |text, word| text.replace(word, ""));
    let words = between.split(|c: char| !c.is_alphabetic());
    NAMES.contains(&&*String::from_iter(
        words.filter(|word| !FILLERS.contains(word)),
    ))
}

/// Whether what a number was matched to is some term's standard error.
fn is_error(verdict: &Verdict, sources: &Sources) -> bool {
    let numbers = verdict.origin.as_ref().map(|it| sources.of_term(it));
    matches!(numbers.as_deref(), Some([_, se]) if Some(*se) == verdict.found.as_ref())
}

/// A number that the text calls the standard error of the estimate before it can be no other's.
/// `verdict` is what it would be alone.
fn as_error_of(
    (claim, estimate): (&Claim, &Verdict),
    error: &Claim,
    verdict: Verdict,
    sources: &Sources,
) -> Verdict {
    // Several models may give the estimate at the digits that the text has.
    let is_of_it = |own: &Origin| {
        let beta = sources.of_term(own).first().copied();
        estimate
            .origin
            .as_ref()
            .is_some_and(|it| it.term == own.term)
            && beta.is_none_or(|beta| {
                readings(&claim.number, claim.is_percent).any(|it| gives(&it, beta))
            })
    };
    if verdict.status != Status::Unfound && verdict.origin.as_ref().is_some_and(is_of_it) {
        return verdict;
    }
    let own = estimate
        .origin
        .as_ref()
        .filter(|it| estimate.status == Status::Matches && !it.term.is_empty());
    let numbers = own
        .map(|origin| sources.of_term(origin))
        .unwrap_or_default();
    match (own, &numbers[..]) {
        (Some(origin), [beta, se])
            if Some(*beta) == estimate.found.as_ref() && !error.is_percent =>
        {
            let status = if gives(&error.number, se) {
                Status::Matches
            } else {
                Status::Differs
            };
            Verdict::new(
                status,
                Origin {
                    line: se.line,
                    ..origin.clone()
                },
                se,
            )
        }
        _ => Verdict::default(),
    }
}

/// A cell, with its value as the program printed it if that is known.
type Cell<'a> = (Printed, &'a Finding);

pub(super) struct Reader<'a> {
    evidence: &'a Evidence,
    /// The cells of each table, by its number, and of all under the empty one.
    tables: HashMap<&'a str, Pool<Cell<'a>>>,
}

impl<'a> Reader<'a> {
    pub(super) fn new(draft: &'a Manuscript, cells: &'a [Finding], evidence: &'a Evidence) -> Self {
        let mut tables: HashMap<&str, Vec<(f64, Cell)>> = HashMap::new();
        // Of two equal cells, the text is taken to repeat the one that is right.
        let mut cells = Vec::from_iter(cells);
        cells.sort_by_key(|cell| cell.verdict.status != Status::Matches);
        for finding in cells {
            let (Block::Table(table), Spot::Cell { number, .. }) =
                (&draft.blocks[finding.block], &finding.spot)
            else {
                continue;
            };
            // The text may round the program's value, or the table's.
            let is_as_printed = finding.verdict.status == Status::Matches;
            let numbers = finding
                .verdict
                .found
                .iter()
                .filter(|found| is_as_printed && found.value != number.value)
                .chain([number]);
            for (name, number) in
                numbers.flat_map(|number| [(table.number.as_str(), number), ("", number)])
            {
                tables
                    .entry(name)
                    .or_default()
                    .push((number.value.abs(), (number.clone(), finding)));
            }
        }
        Self {
            evidence,
            tables: tables
                .into_iter()
                .map(|(name, cells)| (name, cells.into_iter().collect()))
                .collect(),
        }
    }

    /// It is as right as the cell that it repeats.
    fn in_table(&self, claim: &Claim, table: &str, most: f64) -> Option<Verdict> {
        let least = if table.is_empty() && claim.number.slack == 0.0 {
            3
        } else {
            2
        };
        let pool = self
            .tables
            .get(table)
            .filter(|_| significant_digits(&claim.number) >= least)?;
        let (_, cell) = find(
            &claim.number,
            claim.is_percent,
            pool,
            |(number, _)| number,
            most,
        )?;
        let verdict = cell.verdict.clone();
        let is_right = verdict.found.as_ref().is_some_and(|found| {
            readings(&claim.number, claim.is_percent).any(|it| gives(&it, found))
        });
        match verdict.status {
            Status::Unfound => None,
            Status::Differs | Status::Outdated if is_right => Some(Verdict {
                status: Status::Matches,
                stars: None,
                ..verdict
            }),
            Status::Differs if table.is_empty() && significant_digits(&claim.number) < 3 => None,
            _ => Some(verdict),
        }
    }

    /// A number that is a cited table's cell but for its sign, or for one digit of many.
    fn slip(&self, claim: &Claim, table: &str) -> Option<Verdict> {
        let digits =
            |number: &Printed| String::from_iter(number.text.chars().filter(char::is_ascii_digit));
        let own = &claim.number;
        let is_slip = |(_, (number, cell)): &&(f64, Cell)| {
            let [a, b] = [own, number].map(digits);
            let wrong = a.bytes().zip(b.bytes()).filter(|(a, b)| a != b).count();
            let is_alike = a.len() == b.len()
                && own.decimals() == number.decimals()
                && cell.verdict.status == Status::Matches;
            is_alike
                && ((wrong == 0
                    && own.value < 0.0
                    && number.value > 0.0
                    && significant_digits(own) > 2)
                    || (wrong == 1 && significant_digits(own) > 3))
        };
        let mut slips = self
            .tables
            .get(table)?
            .near(own.value.abs(), own.value.abs() * 0.02)
            .iter()
            .filter(is_slip)
            .map(|(_, (_, cell))| cell);
        let first = slips.next().filter(|_| !claim.is_percent)?;
        slips
            .all(|other| other.text == first.text)
            .then(|| Verdict {
                status: Status::Differs,
                ..first.verdict.clone()
            })
    }

    fn judge(&self, claim: &Claim, tables: &[&str], paired: [Option<Verdict>; 2]) -> Verdict {
        let [current, outdated] = paired;
        let cited = || {
            tables
                .iter()
                .find_map(|table| self.in_table(claim, table, IN_ITS_TABLE))
        };
        let verdict = current
            .or_else(cited)
            .or_else(|| self.in_table(claim, "", ELSEWHERE));
        let verdict = verdict
            .unwrap_or_else(|| lone(&claim.number, claim.is_percent, &self.evidence.current));
        // Today's results may give it too, among so many neighbours that it could not be called a match.
        let is_given = || {
            let sources = &self.evidence.current;
            readings(&claim.number, claim.is_percent).any(|it| {
                sources
                    .all
                    .near(it.value.abs(), it.slack)
                    .iter()
                    .any(|(_, at)| gives(&it, &sources.numbers[*at as usize].0))
            })
        };
        let earlier = || {
            outdated
                .or_else(|| {
                    (!is_given())
                        .then(|| lone(&claim.number, claim.is_percent, &self.evidence.outdated))
                })
                .unwrap_or_default()
        };
        match verdict.or_outdated(self.evidence, earlier) {
            verdict if verdict.status == Status::Unfound && !is_given() => tables
                .iter()
                .find_map(|table| self.slip(claim, table))
                .unwrap_or(verdict),
            verdict => verdict,
        }
    }

    pub(super) fn findings(&self, block: usize, paragraph: &Paragraph) -> Vec<Finding> {
        let text = &paragraph.text;
        let claims = claims(text);
        let cited = cited(text);
        let mut paired = vec![[None, None]; claims.len()];
        for (at, both) in claims.windows(2).enumerate() {
            let between = &text[both[0].span.end..both[1].span.start];
            if between.len() < 40
                && (between.contains(['(', '（']) || between.to_lowercase().contains("error"))
            {
                for (nth, sources) in [&self.evidence.current, &self.evidence.outdated]
                    .into_iter()
                    .enumerate()
                {
                    if let Some([estimate, error]) = pair(&both[0], &both[1], sources) {
                        (paired[at][nth], paired[at + 1][nth]) = (Some(estimate), Some(error));
                    }
                }
            }
        }
        let finding = |(claim, paired): (&Claim, [Option<Verdict>; 2])| {
            let mut tables = Vec::from_iter(&cited);
            tables.sort_by_key(|(at, _)| at.abs_diff(claim.span.start));
            let around = text.floor_char_boundary(claim.span.start.saturating_sub(30))
                ..text.ceil_char_boundary(claim.span.end + 25);
            Finding {
                text: text[claim.span.clone()].replace('−', "-").trim().to_owned(),
                place: paragraph.place(claim.span.start).to_owned(),
                context: format!("…{}…", text[around].trim()),
                verdict: self.judge(
                    claim,
                    &Vec::from_iter(tables.iter().map(|(_, number)| number.as_str())),
                    paired,
                ),
                block,
                spot: Spot::Words(claim.span.clone()),
            }
        };
        let is_paired = Vec::from_iter(paired.iter().map(|both| both.iter().any(Option::is_some)));
        let mut findings = Vec::from_iter(claims.iter().zip(paired).map(finding));
        for at in (1..claims.len()).filter(|at| !is_paired[*at]) {
            let between = &text[claims[at - 1].span.end..claims[at].span.start];
            let sources = &self.evidence.current;
            let is_called_error = names_error(between);
            // Bare brackets may hold anything but the error of some other estimate.
            let is_bracketed_error =
                ["(", "（"].contains(&between.trim()) && is_error(&findings[at].verdict, sources);
            if is_called_error || is_bracketed_error {
                let alone = std::mem::take(&mut findings[at].verdict);
                let estimate = (&claims[at - 1], &findings[at - 1].verdict);
                let verdict = as_error_of(estimate, &claims[at], alone, sources);
                if is_called_error || verdict.status != Status::Differs {
                    findings[at].verdict = verdict;
                }
            }
        }
        findings
    }
}
