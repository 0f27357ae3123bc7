//! From values to positions, and the round values to mark.

use super::points::Point;

/// Beyond this a value is drawn at the edge, so that no arithmetic overflows.
const LARGEST: f64 = 1e150;

#[derive(Clone, Copy)]
pub struct Axis {
    low: f64,
    high: f64,
    /// Ratios get a logarithmic axis, on which a half and a double are equally far from one.
    is_logarithmic: bool,
    from: f64,
    to: f64,
}

/// About `count` round values between `low` and `high`, and the step between them.
pub fn round_values(low: f64, high: f64, count: f64) -> (Vec<f64>, f64) {
    let rough = (high - low) / count;
    let power = 10f64.powf(rough.log10().floor());
    let step = [1.0, 2.0, 5.0, 10.0]
        .into_iter()
        .map(|times| times * power)
        .find(|step| *step >= rough)
        .unwrap_or(rough);
    let values = (0..=count as u32).map(|nth| ((low / step).ceil() + f64::from(nth)) * step + 0.0);
    (values.take_while(|value| *value <= high).collect(), step)
}

/// With as many digits as `step` needs.
pub fn label(value: f64, step: f64) -> String {
    let digits = (-(step * 1.000_001).log10().floor()).max(0.0) as usize;
    let label = if value == 0.0 {
        "0".to_owned()
    } else if digits > 6 || value.abs() >= 1e7 {
        format!("{value:.1e}")
    } else {
        format!("{value:.digits$}")
    };
    label.replace('-', "−")
}

impl Axis {
    /// Holds every point, interval and null, with a little room at each end.
    pub(super) fn of(points: &[Point]) -> Self {
        let is_logarithmic = points
            .iter()
            .any(|point| point.estimate.term.scale == results::Scale::Ratio);
        let mut axis = Self {
            low: 0.0,
            high: 0.0,
            is_logarithmic,
            from: 0.0,
            to: 1.0,
        };
        for point in points {
            let (low, high) = point.interval.unwrap_or((point.value, point.value));
            for value in [point.value, low, high]
                .map(|value| axis.scaled(value))
                .into_iter()
                .filter(|v| v.is_finite())
            {
                axis.low = axis.low.min(value);
                axis.high = axis.high.max(value);
            }
        }
        let margin = if axis.high - axis.low > 1e-150 {
            (axis.high - axis.low) * 0.05
        } else {
            1.0
        };
        Self {
            low: axis.low - margin,
            high: axis.high + margin,
            ..axis
        }
    }

    pub(super) fn between(self, from: f64, to: f64) -> Self {
        Self { from, to, ..self }
    }

    fn scaled(&self, value: f64) -> f64 {
        let value = value.clamp(-LARGEST, LARGEST);
        if self.is_logarithmic {
            value.max(0.0).ln()
        } else {
            value
        }
    }

    pub(super) fn at(&self, value: f64) -> f64 {
        self.from
            + ((self.scaled(value) - self.low) / (self.high - self.low)).clamp(0.0, 1.0)
                * (self.to - self.from)
    }

    pub(super) fn ticks(&self) -> Vec<(f64, String)> {
        let linear = |low, high| {
            let (values, step) = round_values(low, high, 7.0);
            values
                .into_iter()
                .map(|value| (value, label(value, step)))
                .collect()
        };
        if !self.is_logarithmic {
            return linear(self.low, self.high);
        }
        let low = self.low.exp();
        let high = self.high.exp();
        if high / low < 5.0 {
            return linear(low, high);
        }
        let decades = (high / low).log10();
        let multiples: &[f64] = if decades < 2.7 {
            &[1.0, 2.0, 5.0]
        } else {
            &[1.0]
        };
        (-160..160)
            .filter(|power| power % (decades / 7.0).ceil() as i32 == 0)
            .map(|power| 10f64.powi(power))
            .flat_map(|power| multiples.iter().map(move |times| times * power))
            .filter(|value| (low..=high).contains(value))
            .map(|value| (value, label(value, value)))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(low: f64, high: f64, is_logarithmic: bool) -> String {
        let axis = Axis {
            low,
            high,
            is_logarithmic,
            from: 0.0,
            to: 1.0,
        };
        system::text::join(axis.ticks().into_iter().map(|(_, label)| label), " ")
    }

    #[test]
    fn ticks_are_round_on_both_scales() {
        assert_eq!(labels(-0.06, 0.13, false), "−0.05 0 0.05 0.10");
        assert_eq!(labels(0.4f64.ln(), 6f64.ln(), true), "0.5 1 2 5");
    }
}
