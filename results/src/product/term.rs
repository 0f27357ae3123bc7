//! One coefficient of a result: its digits, its stars and its sign.

use serde_json::Value;
use system::{Fields, text};

use super::Product;
use crate::field::{BETA, P, P_MAX, SE, STATISTIC, TERM, TERMS};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Scale {
    #[default]
    Coefficient,
    /// The estimate is exp(b), whose null is 1 and whose standard error is that of b times itself.
    Ratio,
}

impl Scale {
    /// From the heading of a table's column of estimates.
    pub(super) fn named(heading: &str) -> Self {
        let heading = heading.to_lowercase();
        let is_short = ["irr", "rrr", "or", "hr", "shr"].contains(&heading.as_str());
        if heading.contains("ratio") || heading.starts_with("exp") || is_short {
            Self::Ratio
        } else {
            Self::Coefficient
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Term {
    pub name: Option<String>,
    /// Its place in the result's list; none for the one in the result's own fields.
    pub nth: Option<usize>,
    pub scale: Scale,
    pub beta: Option<f64>,
    pub se: Option<f64>,
    /// The result's own `t` or `z`.
    pub t: Option<f64>,
    pub p: Option<f64>,
    /// A certain upper bound of the true p, where `p` is rounded or is text such as `< 0.001`.
    pub p_max: Option<f64>,
    /// The result's own `ci_low` and `ci_high`.
    pub interval: Option<(f64, f64)>,
    /// The estimate is a ratio, and the standard error that of its logarithm, as broom gives them.
    pub has_log_error: bool,
    /// A written table's second line, where that is not said to be the standard error.
    pub below: Vec<(f64, Digits)>,
    /// A written table's own.
    pub given_stars: Option<String>,
    /// Its name in the result, and what tells it from other terms of that name.
    pub repeated: Option<(String, String)>,
}

/// How many digits after the point a number is known to, or `None` for all.
pub type Digits = Option<i32>;

/// How many it has when it is written as shortly as it can be.
pub(super) fn decimals_of(number: f64) -> i32 {
    number
        .to_string()
        .split_once('.')
        .map_or(0, |(_, decimals)| decimals.len() as i32)
}

impl Term {
    pub(super) fn read(product: &Product, fields: &Fields, nth: Option<usize>) -> Self {
        let place = Self {
            nth,
            scale: product.scale(),
            ..Self::default()
        };
        let number = |field: &str| {
            fields
                .get(field)
                .and_then(|value| product.number_at(&place.path(field), value))
        };
        let written_bound = || {
            fields
                .get(P)?
                .as_str()?
                .trim()
                .strip_prefix('<')?
                .trim()
                .parse()
                .ok()
        };
        let below = fields.get("below").map(system::key::items);
        let below = below
            .into_iter()
            .flatten()
            .enumerate()
            .filter_map(|(at, value)| {
                let value = value.as_f64()?;
                Some((
                    value,
                    product.digits(&place.path(&format!("below[{at}]")), value),
                ))
            });
        let is_written = product
            .get("program")
            .is_some_and(|program| program == "table");
        let stars = || {
            fields
                .get("stars")
                .and_then(Value::as_str)
                .unwrap_or_default()
                .to_owned()
        };
        let mut term = Self {
            below: below.collect(),
            given_stars: (is_written && number(P).is_none()).then(stars),
            name: fields
                .get(TERM)
                .map(|name| text::of_value(name).into_owned())
                .filter(|name| !name.is_empty()),
            beta: number(BETA),
            se: number(SE),
            t: number("t")
                .or_else(|| number("z"))
                .or_else(|| number(STATISTIC)),
            p: number(P),
            p_max: number(P_MAX).or_else(written_bound),
            interval: number("ci_low").zip(number("ci_high")),
            ..place
        };
        if term.scale == Scale::Coefficient && term.is_tested_in_logarithms() {
            term.scale = Scale::Ratio;
            term.has_log_error = true;
        }
        term
    }

    /// Whether its own statistic, or else its interval, shows that the estimate is exp(b).
    fn is_tested_in_logarithms(&self) -> bool {
        let Some((beta, se)) = self
            .beta
            .zip(self.se)
            .filter(|(beta, se)| *beta > 0.0 && *se > 0.0)
        else {
            return false;
        };
        let is_near = |a: f64, b: f64| (a - b).abs() <= 0.02 * a.abs().max(b.abs()) + 0.01;
        match (self.t, self.interval) {
            (Some(t), _) => is_near(t, beta.ln() / se) && !is_near(t, beta / se),
            (None, Some((low, high))) => {
                low > 0.0
                    && is_near((high / beta).ln() / se, (beta / low).ln() / se)
                    && !is_near((high - beta) / se, (beta - low) / se)
                    && (1.6..2.7).contains(&((high / beta).ln() / se))
            }
            (None, None) => false,
        }
    }

    /// Where one of its fields is in the result.
    pub fn path(&self, field: &str) -> String {
        self.nth
            .map_or_else(|| field.to_owned(), |nth| format!("{TERMS}[{nth}].{field}"))
    }

    /// One star for each level that the true p is certainly below, so that none rests on a
    /// rounding.
    pub fn stars(&self, levels: &[f64]) -> String {
        if let Some(stars) = self.given_stars.as_ref().filter(|_| !levels.is_empty()) {
            return stars.clone();
        }
        let is_met = |level: &&f64| match self.p_max {
            Some(bound) => (0.0..=**level).contains(&bound),
            None => self.p.is_some_and(|p| (0.0..**level).contains(&p)),
        };
        "*".repeat(levels.iter().filter(is_met).count())
    }

    /// The coefficient and standard error on the scale where they are about normal.
    pub(super) fn linear(&self) -> Option<(f64, f64)> {
        let (beta, se) = self.beta.zip(self.se.filter(|se| *se > 0.0))?;
        match self.scale {
            Scale::Coefficient => Some((beta, se)),
            Scale::Ratio => {
                (beta > 0.0).then(|| (beta.ln(), if self.has_log_error { se } else { se / beta }))
            }
        }
    }

    /// The result's own, or else the one that the standard error gives.
    pub fn statistic(&self) -> Option<f64> {
        self.t.or_else(|| self.linear().map(|(beta, se)| beta / se))
    }

    /// Whether the two effects point in opposite directions.
    pub fn is_reverse_of(&self, other: &Self) -> bool {
        let effect = |term: &Self| {
            term.beta
                .map_or(0.0, |beta| beta - f64::from(term.scale == Scale::Ratio))
        };
        effect(self) * effect(other) < 0.0
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_ratio_is_held_against_one() {
        let term = |scale, beta| Term {
            beta: Some(beta),
            se: Some(0.5),
            scale: Scale::named(scale),
            ..Term::default()
        };
        let shown = |term: Term| format!("{:.3}", term.statistic().unwrap());
        assert_eq!(shown(term("dF/dx", 2.0)), "4.000");
        assert_eq!(shown(term("Odds Ratio", 2.0)), "2.773");
        assert!(term("Odds Ratio", 1.4).is_reverse_of(&term("Odds Ratio", 0.6)));
        assert!(!term("coef", 1.4).is_reverse_of(&term("coef", 0.6)));
    }

    #[test]
    fn no_star_rests_on_a_rounding() {
        for (result, expected) in [
            (json!({"p": 0.049}), "**"),
            (json!({"p": 0.05}), "*"),
            (json!({"p": 0.0, "p_max": 0.05}), "**"),
            (json!({"p": 0.0, "p_max": 0.5}), ""),
            (json!({"p": "< 0.01", "p_max": 0.01}), "***"),
            (json!({"p": "<0.05"}), "**"),
            (json!({"p": -1}), ""),
            (json!({}), ""),
        ] {
            let term = Term::read(&Product::default(), result.as_object().unwrap(), None);
            assert_eq!(term.stars(&[0.1, 0.05, 0.01]), expected, "{result}");
        }
    }
}
