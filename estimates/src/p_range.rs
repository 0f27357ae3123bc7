//! What is certain about a p value that was printed rounded.

use crate::distribution::{FEWEST_DF, implied_df, tail_at_least, tail_at_most};
use crate::printed::Printed;
use crate::term::{Distribution, Rounding, Term, Tested};

impl Term {
    /// The narrowest closed interval that is certain to hold the true p, or `None` if no p is
    /// printed.
    ///
    /// p is certainly below a level if the upper end is, and certainly not if the lower end is not.
    pub fn p_range(&self) -> Option<(f64, f64)> {
        let p = self.p.as_ref()?;
        let printed = if p.is_bound {
            Range {
                low: 0.0,
                high: p.value,
            }
        } else {
            Range {
                low: (p.value - p.slack).max(0.0),
                high: (p.value + p.slack).min(1.0),
            }
        };
        let narrowings = [self.p_by_statistic(), self.p_by_interval()];
        let range = narrowings
            .into_iter()
            .flatten()
            .fold(printed, |range, other| range.meet(other).unwrap_or(range));
        Some((range.low, range.high))
    }

    fn p_by_statistic(&self) -> Option<Range> {
        let df = match self.test.distribution {
            Distribution::Normal => Range {
                low: f64::INFINITY,
                high: f64::INFINITY,
            },
            Distribution::Student => self.df(),
            Distribution::Unknown => return None,
        };
        let printed = self.range(self.statistic.as_ref()?).abs();
        let statistic = self
            .quotient()
            .and_then(|quotient| quotient.meet(printed))
            .unwrap_or(printed);
        Some(Range {
            low: tail_at_least(statistic.high, df.high),
            high: tail_at_most(statistic.low, df.low),
        })
    }

    /// Which side of the interval's own level p is on.
    fn p_by_interval(&self) -> Option<Range> {
        let alpha = self.test.alpha?;
        let (low, high) = self.interval()?;
        let is_above_zero = |range: Range| range.low >= 0.0 && range.high > 0.0;
        let is_below_zero = |range: Range| range.high <= 0.0 && range.low < 0.0;
        if is_above_zero(low) || is_below_zero(high) {
            Some(Range {
                low: 0.0,
                high: alpha.next_down(),
            })
        } else {
            (is_below_zero(low) && is_above_zero(high)).then_some(Range {
                low: alpha,
                high: 1.0,
            })
        }
    }

    /// The header's degrees of freedom count only if the interval agrees, as a row may have its
    /// own.
    fn df(&self) -> Range {
        let stated = self
            .test
            .df
            .filter(|df| *df >= FEWEST_DF)
            .map(|df| Range { low: df, high: df });
        match (stated, self.df_by_interval()) {
            (Some(stated), Some(implied)) => stated.meet(implied).unwrap_or(implied),
            (Some(only), None) | (None, Some(only)) => only,
            (None, None) => Range {
                low: FEWEST_DF,
                high: f64::INFINITY,
            },
        }
    }

    fn df_by_interval(&self) -> Option<Range> {
        let (low, high) = self.interval()?;
        let half = Range {
            low: (high.low - low.high).max(0.0) / 2.0,
            high: (high.high - low.low).max(0.0) / 2.0,
        };
        let critical = half.over(self.tested_se()?)?;
        let alpha = self.test.alpha?;
        let (low, high) = implied_df((critical.low, critical.high), (alpha, alpha), FEWEST_DF)?;
        Some(Range { low, high })
    }

    /// The interval's ends on the scale of the test, if they lie evenly about the estimate. A
    /// percentile interval does not, and says nothing certain about p.
    fn interval(&self) -> Option<(Range, Range)> {
        let low = self.tested(self.ci_low.as_ref()?)?;
        let high = self.tested(self.ci_high.as_ref()?)?;
        let middle = Range {
            low: (low.low + high.low) / 2.0,
            high: (low.high + high.high) / 2.0,
        };
        middle.meet(self.tested(&self.beta)?).map(|_| (low, high))
    }

    fn quotient(&self) -> Option<Range> {
        self.tested(&self.beta)?.abs().over(self.tested_se()?)
    }

    fn tested(&self, printed: &Printed) -> Option<Range> {
        let range = self.range(printed);
        match self.test.tested {
            Tested::Estimate => Some(range),
            Tested::Logarithm => (range.low > 0.0).then(|| Range {
                low: range.low.ln(),
                high: range.high.ln(),
            }),
            Tested::Unknown => None,
        }
    }

    fn tested_se(&self) -> Option<Range> {
        let se = self.range(self.se.as_ref()?);
        match self.test.tested {
            Tested::Estimate => Some(se),
            Tested::Logarithm => se.over(self.range(&self.beta)),
            Tested::Unknown => None,
        }
    }

    fn range(&self, printed: &Printed) -> Range {
        let around = |slack: f64| Range {
            low: printed.value - slack,
            high: printed.value + slack,
        };
        match self.test.rounding {
            Rounding::KeepsSign if printed.value == 0.0 && printed.value.is_sign_negative() => {
                Range {
                    low: -printed.slack,
                    high: 0.0,
                }
            }
            Rounding::KeepsSign if printed.value == 0.0 => Range {
                low: 0.0,
                high: printed.slack,
            },
            Rounding::Once | Rounding::KeepsSign => around(printed.slack),
            Rounding::Twice => {
                let padding = printed
                    .text
                    .bytes()
                    .take_while(|byte| !byte.eq_ignore_ascii_case(&b'e'))
                    .fold(
                        1.0,
                        |factor, byte| if byte == b'0' { factor * 10.0 } else { 1.0 },
                    );
                around(printed.slack * padding * 1.1)
            }
        }
    }
}

#[derive(Clone, Copy)]
struct Range {
    low: f64,
    high: f64,
}

impl Range {
    fn meet(self, other: Range) -> Option<Range> {
        (self.low <= other.high && other.low <= self.high).then(|| Range {
            low: self.low.max(other.low),
            high: self.high.min(other.high),
        })
    }

    fn abs(self) -> Range {
        Range {
            low: self.low.max(-self.high).max(0.0),
            high: self.high.max(-self.low),
        }
    }

    /// The quotient of two quantities that are not negative, if it is bounded.
    fn over(self, divisor: Range) -> Option<Range> {
        let quotient = Range {
            low: self.low.max(0.0) / divisor.high,
            high: self.high / divisor.low,
        };
        (divisor.low > 0.0 && quotient.low <= quotient.high && quotient.high.is_finite())
            .then_some(quotient)
    }
}
