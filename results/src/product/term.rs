//! One coefficient of a result: its stars, its interval and its sign.

use serde_json::Value;
use system::{Fields, text};

use crate::field::{BETA, P, P_MAX, SE, TERM, TERMS};

/// The normal distribution's 97.5th percentile.
const Z: f64 = 1.959_964;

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
}

impl Term {
    /// `number_at` reads a value, given its path.
    pub(super) fn read(
        fields: &Fields,
        nth: Option<usize>,
        scale: Scale,
        number_at: impl Fn(&str, &Value) -> Option<f64>,
    ) -> Self {
        let place = Self {
            nth,
            scale,
            ..Self::default()
        };
        let number = |field: &str| {
            fields
                .get(field)
                .and_then(|value| number_at(&place.path(field), value))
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
        Self {
            name: fields
                .get(TERM)
                .map(|name| text::of_value(name).into_owned())
                .filter(|name| !name.is_empty()),
            beta: number(BETA),
            se: number(SE),
            t: number("t").or_else(|| number("z")),
            p: number(P),
            p_max: number(P_MAX).or_else(written_bound),
            interval: number("ci_low").zip(number("ci_high")),
            ..place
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
        let is_met = |level: &&f64| match self.p_max {
            Some(bound) => (0.0..=**level).contains(&bound),
            None => self.p.is_some_and(|p| (0.0..**level).contains(&p)),
        };
        "*".repeat(levels.iter().filter(is_met).count())
    }

    /// The coefficient and standard error on the scale where they are about normal.
    fn linear(&self) -> Option<(f64, f64)> {
        let (beta, se) = self.beta.zip(self.se.filter(|se| *se > 0.0))?;
        match self.scale {
            Scale::Coefficient => Some((beta, se)),
            Scale::Ratio => (beta > 0.0).then(|| (beta.ln(), se / beta)),
        }
    }

    /// The result's own, or else the one that the standard error gives.
    pub fn statistic(&self) -> Option<f64> {
        self.t.or_else(|| self.linear().map(|(beta, se)| beta / se))
    }

    /// The result's own, or else the normal one at 95%.
    pub fn confidence_interval(&self) -> Option<(f64, f64)> {
        let back = |end: f64| {
            if self.scale == Scale::Ratio {
                end.exp()
            } else {
                end
            }
        };
        let normal = || {
            self.linear()
                .map(|(beta, se)| (back(beta - Z * se), back(beta + Z * se)))
        };
        self.interval
            .or_else(normal)
            .filter(|(low, high)| low.is_finite() && high.is_finite())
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
        let shown = |term: Term| {
            format!(
                "{:.3?} {:.3?}",
                term.statistic().unwrap(),
                term.confidence_interval().unwrap()
            )
        };
        assert_eq!(shown(term("dF/dx", 2.0)), "4.000 (1.020, 2.980)");
        assert_eq!(shown(term("Odds Ratio", 2.0)), "2.773 (1.225, 3.265)");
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
            let term = Term::read(
                result.as_object().unwrap(),
                None,
                Scale::Coefficient,
                |_, value| value.as_f64(),
            );
            assert_eq!(term.stars(&[0.1, 0.05, 0.01]), expected, "{result}");
        }
    }
}
