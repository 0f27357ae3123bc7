//! One coefficient of a result, and its stars.

use task_core::{Fields, text};

#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Term {
    pub name: Option<String>,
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
    pub(super) fn read(fields: &Fields, number: impl Fn(&str) -> Option<f64>) -> Self {
        let written_bound = || fields.get("p")?.as_str()?.trim().strip_prefix('<')?.trim().parse().ok();
        Self {
            name: fields.get("term").map(|name| text::of_value(name).into_owned()).filter(|name| !name.is_empty()),
            beta: number("beta"),
            se: number("se"),
            t: number("t").or_else(|| number("z")),
            p: number("p"),
            p_max: number("p_max").or_else(written_bound),
            interval: number("ci_low").zip(number("ci_high")),
        }
    }

    /// One star for each level that the true p is certainly below, so that none rests on a rounding.
    pub fn stars(&self, levels: &[f64]) -> String {
        let is_met = |level: &&f64| match self.p_max {
            Some(bound) => (0.0..=**level).contains(&bound),
            None => self.p.is_some_and(|p| (0.0..**level).contains(&p)),
        };
        "*".repeat(levels.iter().filter(is_met).count())
    }
}

/// One star for each level that an exact `p` is below.
pub fn stars(p: f64, levels: &[f64]) -> String {
    Term { p: Some(p), ..Term::default() }.stars(levels)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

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
            let term = Term::read(result.as_object().unwrap(), |field| result.get(field).and_then(Value::as_f64));
            assert_eq!(term.stars(&[0.1, 0.05, 0.01]), expected, "{result}");
        }
    }
}
