use estimates::read;
use proptest::prelude::*;

use crate::output::{PYTHON, R, STATA, by, seeded, stata_table};

fn first_range(output: &str) -> (f64, f64) {
    read(output).estimations[0].terms[0].p_range().unwrap()
}

fn pyfixest(cells: &str) -> String {
    format!(
        "| Coefficient | Estimate | Std. Error | t value | Pr(>|t|) | 2.5% | 97.5% |\n|:--|\n| x \
         | {cells} |\n---\n"
    )
}

#[test]
fn the_same_printed_p_is_placed_on_either_side() {
    let estimation = by("reghdfe", STATA);
    assert!(estimation.find("rain").unwrap().p_range().unwrap().0 >= 0.05);
    assert!(estimation.find("fertilis~kg").unwrap().p_range().unwrap().1 < 0.05);
}

#[test]
fn a_ratio_is_tested_by_its_logarithm() {
    assert!(by("mlogit", STATA).terms[0].p_range().unwrap().1 < 0.05);
}

#[test]
fn a_level_other_than_the_intervals_is_decided_too() {
    let table = stata_table('z', "x |  .2576  .1  2.58  0.010  .0616036  .4535964");
    let precise = table
        .replace(".2576  .1 ", ".2576001  .1000001 ")
        .replace("6036 ", "6035 ")
        .replace("5964", "5967");
    assert!(first_range(&table).1 > 0.01);
    assert!(first_range(&precise).1 < 0.01);
}

#[test]
fn with_no_interval_the_header_gives_the_degrees_of_freedom() {
    assert!(read(STATA).estimations[10].terms[0].p_range().unwrap().1 < 0.05);
}

#[test]
fn the_sign_of_a_rounded_zero_decides() {
    assert!(first_range(&pyfixest("0.020 | 0.010 | 1.970 | 0.050 | 0.000 | 0.040")).1 < 0.05);
    assert!(first_range(&pyfixest("0.020 | 0.010 | 1.970 | 0.050 | -0.000 | 0.040")).0 >= 0.05);
}

#[test]
fn unknown_degrees_of_freedom_leave_it_open() {
    let (low, high) = first_range(
        "  Estimate Std. Error t value Pr(>|t|)\nx    0.251      0.123   2.041    0.050\n",
    );
    assert!((low..high).contains(&0.05));
}

#[test]
fn what_contradicts_the_printed_p_is_not_used() {
    let (low, high) = first_range(&stata_table(
        'z',
        "x |  .3000001  .1000001  3.00  0.250  .1040035  .4959967",
    ));
    assert_eq!((low, high), (0.25 - 0.0005, 0.25 + 0.0005));
}

#[test]
fn no_printed_p_gives_no_range() {
    assert_eq!(by("lmer", R).terms[0].p_range(), None);
}

#[test]
fn every_range_lies_within_the_printed_rounding() {
    let reading = read(&[STATA, R, PYTHON].concat());
    for term in reading
        .estimations
        .iter()
        .flat_map(|estimation| &estimation.terms)
    {
        if let (Some(p), Some((low, high))) = (&term.p, term.p_range()) {
            let least = if p.is_bound { 0.0 } else { p.value - p.slack };
            assert!(
                [least, low, high, p.value + p.slack].is_sorted(),
                "{term:?}"
            );
        }
    }
}

/// The two-sided tail of t with even degrees of freedom, by a finite sum that the crate does not
/// use.
fn tail(t: f64, df: u32) -> f64 {
    let cosine_squared = f64::from(df) / (f64::from(df) + t * t);
    let next = |(sum, term): (f64, f64), k: u32| {
        (
            sum + term,
            term * cosine_squared * f64::from(2 * k - 1) / f64::from(2 * k),
        )
    };
    1.0 - (1.0 - cosine_squared).sqrt() * (1..=df / 2).fold((0.0, 1.0), next).0
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn the_true_p_is_in_the_range(
        t in prop_oneof![-4.0..4.0f64, 1.95..2.1f64],
        se in 0.001..3.0f64,
        half_df in prop_oneof![1u32..30, 30u32..3000],
        places in 2usize..8,
    ) {
        let df = 2 * half_df;
        let halve = |(low, high): (f64, f64), _| {
            let middle = (low + high) / 2.0;
            if tail(middle, df) > 0.05 { (middle, high) } else { (low, middle) }
        };
        let critical = (0..50).fold((0.0, 8.0), halve).0;
        let p = tail(t, df);
        let [beta, se, low, high] = [t, 1.0, t - critical, t + critical].map(|units| format!("{:.places$}", units * se));
        let stata = stata_table('t', &format!("x |  {beta}  {se}  {t:.2}  {p:.3}  {low}  {high}"));
        let python = pyfixest(&format!("{beta} | {se} | {t:.3} | {p:.3} | {low} | {high}"));
        for table in [stata, python] {
            let (least, most) = first_range(&table);
            prop_assert!((least..=most).contains(&p), "{p} with {df} in {least}..{most}\n{table}");
        }
    }
}
