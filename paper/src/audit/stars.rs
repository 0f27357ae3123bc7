//! Whether a draft's stars are those that the printed p values give.

use estimates::{Estimation, Term};

/// The commonest first.
const USUAL_LEVELS: [&[f64]; 3] = [&[0.1, 0.05, 0.01], &[0.05, 0.01, 0.001], &[0.05, 0.01]];

pub(super) enum Stars {
    /// With the right ones.
    Wrong(String),
    /// The table has no legend, and they are wrong under one that it may well have.
    Doubtful,
}

/// The levels that a table's stars may stand for. A table with no stars has none.
pub(super) struct Legend<'a>(Vec<&'a [f64]>);

/// The stars that the term must have, if the draft's are certainly others.
fn right_stars(claim: &Term, term: &Term, levels: &[f64]) -> Option<String> {
    let given = claim.stars.matches('*').count();
    let Some((low, high)) = term.p_range() else {
        // A written table has no p, and is held to its own stars.
        let is_other = !term.stars.is_empty() && term.stars.matches('*').count() != given;
        return is_other.then(|| term.stars.clone());
    };
    let [most, least] = [low, high].map(|p| levels.iter().filter(|level| p < **level).count());
    let stars = if least == 0 {
        " (no star)".to_owned()
    } else {
        "*".repeat(least)
    };
    (!(least..=most).contains(&given)).then_some(stars)
}

impl<'a> Legend<'a> {
    /// The table's own, or else the usual one that fits its `terms` best. One slip can make a rarer
    /// legend fit better, so the commonest stays possible unless two stars speak against it.
    pub(super) fn of(claims: &'a [Estimation], terms: &[(&Term, &Term)]) -> Self {
        if let Some(claim) = claims.first().filter(|it| !it.star_levels.is_empty()) {
            return Self(vec![&claim.star_levels]);
        }
        if !claims
            .iter()
            .flat_map(|claim| &claim.terms)
            .any(|term| term.stars.contains('*'))
        {
            return Self(Vec::new());
        }
        let faults = |levels: &[f64]| {
            terms
                .iter()
                .filter(|(own, term)| right_stars(own, term, levels).is_some())
                .count()
        };
        let best = USUAL_LEVELS
            .into_iter()
            .min_by_key(|levels| faults(levels))
            .unwrap_or_default();
        let commonest = Some(USUAL_LEVELS[0]).filter(|levels| faults(levels) < faults(best) + 2);
        Self([best].into_iter().chain(commonest).collect())
    }

    pub(super) fn fault(&self, claim: &Term, term: &Term) -> Option<Stars> {
        let mut wrong = Vec::from_iter(
            self.0
                .iter()
                .filter_map(|levels| right_stars(claim, term, levels)),
        );
        let is_certain = wrong.len() == self.0.len();
        wrong.pop().map(|right| {
            if is_certain {
                Stars::Wrong(right)
            } else {
                Stars::Doubtful
            }
        })
    }
}
