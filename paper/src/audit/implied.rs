//! What a program's output implies without printing it, and a draft may rightly show.

use estimates::{Estimation, Printed, Program, Second, Term};

/// How many digits Stata's usual format has room for.
const STATA_DIGITS: usize = 7;
/// The models whose coefficients papers show as odds, rate or hazard ratios.
const OF_RATIOS: [&str; 8] = [
    "logit",
    "poisson",
    "nbreg",
    "negativebinomial",
    "cox",
    "streg",
    "glm",
    "ppml",
];

fn digits(text: &str) -> usize {
    text.bytes().filter(u8::is_ascii_digit).count()
}

/// Unlike one with fixed decimals, Stata's usual format fills its room, and has no zero before the point.
fn has_usual_format(estimation: &Estimation) -> bool {
    let all = estimation
        .terms
        .iter()
        .flat_map(|term| term.se.iter().chain([&term.beta]));
    let all = Vec::from_iter(all);
    let has_fixed_decimals = all.windows(2).all(|pair| pair[0].slack == pair[1].slack);
    let shows_it = |number: &&Printed| {
        let lacks_zero = number.text.trim_start_matches('-').starts_with('.');
        digits(&number.text) == STATA_DIGITS && (lacks_zero || !has_fixed_decimals)
    };
    estimation.program == Program::Stata && all.iter().any(shows_it)
}

/// That format drops zeros at the end, so its `25.29` stands for 25.29000.
pub(super) fn restore_zeros(estimation: &mut Estimation) {
    if !has_usual_format(estimation) {
        return;
    }
    let all = estimation
        .terms
        .iter_mut()
        .flat_map(|term| term.se.iter_mut().chain([&mut term.beta]));
    for number in all.filter(|number| !number.text.contains('e')) {
        number.slack /= 10f64.powi(STATA_DIGITS.saturating_sub(digits(&number.text)) as i32);
    }
}

/// Whether a written table's second lines are t values, whatever its notes say.
pub(super) fn has_t_values(column: &Estimation) -> bool {
    let is_signed = |term: &Term| matches!(&term.below[..], [only] if only.value < 0.0 && term.beta.value < 0.0);
    column.second == Some(Second::T) || column.terms.iter().any(is_signed)
}

fn derived(value: f64, slack: f64, from: &Printed) -> Printed {
    Printed {
        value,
        text: format!("{value:.6}"),
        slack,
        ..from.clone()
    }
}

/// A draft may show those, or the standard errors that follow from them.
pub(super) fn name_t_values(column: &mut Estimation) {
    for term in column.terms.iter_mut().filter(|term| term.below.len() == 1) {
        term.statistic = term.below.pop();
        term.se = term.statistic.as_ref().filter(|t| t.value != 0.0).map(|t| {
            let se = (term.beta.value / t.value).abs();
            derived(se, (term.beta.slack + se * t.slack) / t.value.abs(), t)
        });
    }
}

/// The same model as Stata's `eform` shows it, if it is of a kind that has that.
pub(super) fn as_ratios(estimation: &Estimation) -> Option<Estimation> {
    let command = estimation.command.as_ref()?.to_lowercase();
    if estimation.scale != "coef" || !OF_RATIOS.iter().any(|kind| command.contains(kind)) {
        return None;
    }
    let exp = |number: &Printed| {
        derived(
            number.value.exp(),
            number.value.exp() * number.slack,
            number,
        )
    };
    let mut ratios = estimation.clone();
    // Beyond this, a ratio is no number that a table shows.
    ratios.terms.retain(|term| term.beta.value.abs() < 20.0);
    for term in &mut ratios.terms {
        let ratio = exp(&term.beta);
        term.se = term.se.as_ref().map(|se| {
            derived(
                ratio.value * se.value,
                ratio.value * se.slack + ratio.slack * se.value,
                se,
            )
        });
        (term.ci_low, term.ci_high) = (
            term.ci_low.as_ref().map(exp),
            term.ci_high.as_ref().map(exp),
        );
        term.beta = ratio;
    }
    "exp(b)".clone_into(&mut ratios.scale);
    Some(ratios)
}
