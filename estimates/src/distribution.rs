//! Two-sided tail areas, as bounds that allow for the error of computing them.

/// Beyond this, the logarithms of the gamma function cancel too much. Such a t lies between this
/// one and the normal.
const MOST_DF: f64 = 1e6;
const RELATIVE_ERROR: f64 = 1e-7;

/// At most P(|T| > t) with `df` degrees of freedom, which are infinite for the normal distribution.
pub(crate) fn tail_at_least(t: f64, df: f64) -> f64 {
    let tail = if df > MOST_DF {
        normal(t)
    } else {
        student(t, df)
    };
    tail * (1.0 - RELATIVE_ERROR)
}

/// At least P(|T| > t).
pub(crate) fn tail_at_most(t: f64, df: f64) -> f64 {
    let tail = if df.is_infinite() {
        normal(t)
    } else {
        student(t, df.min(MOST_DF))
    };
    (tail * (1.0 + RELATIVE_ERROR)).clamp(1e-290, 1.0)
}

/// The least and the most degrees of freedom, from `fewest` on, at which a statistic within the
/// first range has a p within the second, or `None` if no t distribution gives that.
pub(crate) fn implied_df(statistic: (f64, f64), p: (f64, f64), fewest: f64) -> Option<(f64, f64)> {
    let is_too_few = |df| tail_at_least(statistic.1, df) > p.1;
    let is_too_many = |df| tail_at_most(statistic.0, df) < p.0;
    if is_too_few(f64::INFINITY) || is_too_many(fewest) {
        return None;
    }
    let least = bisect(is_too_few).0;
    let most = if is_too_many(MOST_DF) {
        bisect(|df| !is_too_many(df)).1
    } else {
        f64::INFINITY
    };
    Some((least, most))
}

/// The degrees of freedom that a test may have had.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Freedom {
    least: f64,
    most: f64,
}

impl Freedom {
    pub const ANY: Self = Self {
        least: 1.0,
        most: f64::INFINITY,
    };

    pub fn between(least: f64, most: f64) -> Self {
        Self { least, most }
    }

    /// Those at which a statistic within the first range has a p within the second, if any do.
    pub fn of_test(statistic: (f64, f64), p: (f64, f64)) -> Option<Self> {
        let (least, most) = implied_df(statistic, p, Self::ANY.least)?;
        Some(Self { least, most })
    }

    pub fn meet(self, other: Self) -> Option<Self> {
        let both = Self {
            least: self.least.max(other.least),
            most: self.most.min(other.most),
        };
        (both.least <= both.most).then_some(both)
    }

    /// The least and the most standard errors that an interval at this level reaches, to each side.
    pub fn critical_values(self, level: f64) -> (f64, f64) {
        let critical = |df| {
            let step = |(below, above): (f64, f64), _| {
                let middle = (below + above) / 2.0;
                if tail_at_least(middle, df) > 1.0 - level / 100.0 {
                    (middle, above)
                } else {
                    (below, middle)
                }
            };
            (0..40).fold((0.0, 1000.0), step).0
        };
        (critical(self.most), critical(self.least))
    }
}

/// Satterthwaite's approximations can fall below 1.
pub(crate) const FEWEST_DF: f64 = 0.1;

/// Degrees of freedom on either side of the point at which `holds` stops holding.
fn bisect(holds: impl Fn(f64) -> bool) -> (f64, f64) {
    (0..30).fold((FEWEST_DF, MOST_DF), |(below, above), _| {
        let middle = (below * above).sqrt();
        if holds(middle) {
            (middle, above)
        } else {
            (below, middle)
        }
    })
}

fn normal(z: f64) -> f64 {
    if z > 40.0 {
        0.0
    } else {
        puruspe::erfc(z / std::f64::consts::SQRT_2)
    }
}

fn student(t: f64, df: f64) -> f64 {
    let square = t.min(1e150).powi(2);
    // Each form converges quickly on its own side.
    if square < 1.0 {
        1.0 - puruspe::betai(0.5, df / 2.0, square / (df + square))
    } else {
        puruspe::betai(df / 2.0, 0.5, df / (df + square))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bounds_hold_the_tabulated_critical_values() {
        for (t, df, p) in [
            (12.706204736, 1.0, 0.05),
            (0.816496581, 2.0, 0.5),
            (3.169272673, 10.0, 0.01),
            (1.660234326, 100.0, 0.1),
            (1.959963985, f64::INFINITY, 0.05),
        ] {
            assert!((p * 0.999_999..p).contains(&tail_at_least(t, df)), "{df}");
            assert!((p..p * 1.000_001).contains(&tail_at_most(t, df)), "{df}");
        }
    }

    #[test]
    fn a_critical_value_gives_its_degrees_of_freedom() {
        let (least, most) = implied_df((2.22813, 2.22815), (0.05, 0.05), FEWEST_DF).unwrap();
        assert!((9.99..10.0).contains(&least));
        assert!((10.0..10.01).contains(&most));
        assert_eq!(implied_df((1.5, 1.6), (0.05, 0.05), FEWEST_DF), None);
    }
}
