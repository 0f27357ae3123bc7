//! Fits that did not converge. R warns of that outside their tables, before them or after.

use super::lines::Cursor;
use crate::estimation::{Estimation, Program};
use crate::reading::{LeftOut, Part, Reading};
use crate::smcl::plain_line;

const SIGNS: &[&str] = &[
    "convergence not achieved",
    "did not converge",
    "failed to converge",
    "absence of convergence",
    "not converged",
    "algorithm is not converging",
];
const CLOSED_FORMS: &[&str] = &[
    "lm",
    "feols",
    "plm",
    "felm",
    "lm_robust",
    "ivreg",
    "coeftest",
    "ols",
    "wls",
    "gls",
];
/// After so many, `glm` gives up.
const MOST_ITERATIONS: u32 = 25;

fn is_sign(line: &str) -> bool {
    let line = plain_line(line).to_ascii_lowercase();
    let says_no = |label: &str| {
        let value = line
            .split_once(label)
            .and_then(|(_, rest)| rest.split_ascii_whitespace().next());
        matches!(value, Some("false" | "no" | "0.0000"))
    };
    !crate::echo::is_legend_or_echo(&line)
        && (SIGNS.iter().any(|sign| line.contains(sign)) || says_no("converged:"))
}

/// Which of the estimations the sign at this line is about. `gave_up` has the lines at which `glm`
/// reports its iterations, each with whether those ran out.
fn meant(
    estimations: &[Estimation],
    line: u64,
    gave_up: &[(u64, bool)],
    has_echo: impl Fn(u64) -> bool,
) -> Option<usize> {
    let next = estimations.partition_point(|it| *it.lines.end() < line);
    let has_given_up = |at: usize| {
        gave_up
            .iter()
            .find(|(line, _)| estimations[at].lines.contains(line))
            .map(|(_, has)| *has)
    };
    let may_be = |at: &usize| {
        let is_closed =
            CLOSED_FORMS.contains(&estimations[*at].command.as_deref().unwrap_or_default());
        has_given_up(*at).unwrap_or(!is_closed)
    };
    let after = Some(next).filter(|at| *at < estimations.len());
    let before = next.checked_sub(1);
    let near = |at: &usize| line - estimations[*at].lines.end() <= 12;
    match after.or(before).map(|at| &estimations[at])? {
        it if it.lines.contains(&line) => after,
        it if it.program == Program::Stata => {
            let is_below = |at: &usize| line - estimations[*at].lines.end() <= 1;
            before
                .filter(is_below)
                .or(after.filter(|at| !has_echo(*estimations[*at].lines.start())))
        }
        _ => (0..estimations.len())
            .find(|at| has_given_up(*at) == Some(true))
            .or(before.filter(near).filter(|at| {
                estimations[*at]
                    .command
                    .as_deref()
                    .is_some_and(|it| it.contains("lmer"))
            }))
            .or(after.filter(may_be))
            .or(before.filter(may_be)),
    }
}

/// Such a fit keeps its place among the tables, as one that cannot be read does.
pub(super) fn leave_out_unconverged(text: &str, reading: &mut Reading) {
    if !text.contains("onverg") {
        return;
    }
    let lines = || Cursor::new(text);
    let iterations = |text: &str| {
        text.strip_prefix("Number of Fisher Scoring iterations:")?
            .trim()
            .parse::<u32>()
            .ok()
    };
    let gave_up = Vec::from_iter(
        lines().filter_map(|line| Some((line.number, iterations(line.text)? >= MOST_ITERATIONS))),
    );
    let mut rest = lines();
    let mut unconverged = Vec::new();
    while let Some(sign) = rest.find(|line| line.text.contains("onverg") && is_sign(line.text)) {
        let has_echo = |end: u64| {
            let mut between = rest.take_while(|line| line.number < end);
            between.any(|line| crate::echo::is_stata_echo(&plain_line(line.text)))
        };
        unconverged.extend(meant(&reading.estimations, sign.number, &gave_up, has_echo));
    }
    let ran_out = |it: &Estimation| {
        gave_up
            .iter()
            .any(|(line, has)| *has && it.lines.contains(line))
    };
    if !unconverged.is_empty() {
        unconverged
            .extend((0..reading.estimations.len()).filter(|at| ran_out(&reading.estimations[*at])));
    }
    unconverged.sort_unstable();
    unconverged.dedup();
    for at in unconverged.into_iter().rev() {
        let lines = reading.estimations.remove(at).lines;
        reading.left_out.retain(|part| !lines.contains(&part.line));
        reading.left_out.push(LeftOut {
            line: *lines.start(),
            part: Part::Table,
            why: "the fit did not converge".to_owned(),
        });
        reading.unconverged.push(lines);
    }
    reading.left_out.sort_by_key(|part| part.line);
}
