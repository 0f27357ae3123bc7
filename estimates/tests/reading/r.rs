use estimates::{Part, read};

use crate::output::{R, by, names, outline, text};

const MATRIX: &str = "     Estimate Std. Error t value Pr(>|t|)
rain    0.250      0.100   2.500   0.0124
heat   -0.150      0.100  -1.500   0.1336
";

#[test]
fn each_model_is_read_with_its_own_header() {
    assert_eq!(
        outline(R),
        [
            "2..=24 lm lwage - Plain 0.03222: (Intercept), hisp, I(2 * exper), hours, union_lag1",
            "27..=45 glm union - -: (Intercept), hisp, factor(black)1",
            "55..=57 - - - -: (Intercept), black",
            "60..=66 coeftest - - -: (Intercept), hisp",
            "69..=95 lm hours - Plain 0.04213: (Intercept), \
             a_rather_long_name_for_the_years_in_the_labour_market_since_school",
            "98..=118 lm hours - Plain 0.04213: (Intercept), \
             years_in_the_labour_market_since_school",
            "120..=130 feols lhours 4,360 Adjusted 0.374819: married, black::1:exper",
            "131..=140 feols lhours 4,360 Adjusted 0.061866: hisp",
            "155..=170 feols union 3,815 Adjusted 0.409323: union_lag1, black",
            "173..=189 feols lhours 3,815 Adjusted 0.037977: fit_union, black",
            "190..=199 feglm union 4,360 AdjustedPseudo 7.579e-5: married",
            "200..=224 plm lhours 3815 Plain 0.00041769: (Intercept), married",
            "226..=248 ivreg lhours - Plain 0.0008175: (Intercept), union",
            "251..=268 felm lhours - Plain 0.4042: married",
            "272..=283 lm_robust lhours - Plain 0.04332: (Intercept), married",
            "284..=303 lmer lhours 4360 -: (Intercept), married",
            "308..=317 coxph Surv(hours, union) 4360 -: married, black",
            "328..=335 polr factor(wage_quintile) - -: married, black",
            "347..=360 tobit union_share - -: (Intercept), married, Log(scale)",
            "378..=394 lm - - Plain 0,001032: (Intercept), hisp",
        ]
    );
    assert_eq!(read(R).left_out, []);
}

#[test]
fn a_p_in_a_later_block_has_that_line() {
    let term = read(R).estimations[4].terms[1].clone();
    assert_eq!(term.line, 80);
    assert_eq!(term.p.unwrap().line, 89);
}

#[test]
fn a_bound_is_one_cell() {
    let p = by("lm", R).terms[0].p.clone().unwrap();
    assert_eq!(
        (p.text.as_str(), p.value, p.is_bound),
        ("< 2e-16", 2e-16, true)
    );
}

#[test]
fn fixest_names_its_effects_and_clusters() {
    let estimation = by("feols", R);
    assert_eq!(estimation.absorbed, ["nr", "year"]);
    assert_eq!(estimation.cluster.as_deref(), Some("nr"));
    assert_eq!(text(&estimation.within_r2), "8.026e-4");
}

#[test]
fn a_decimal_comma_is_settled_by_the_whole_row() {
    assert_eq!(
        read(R).estimations.pop().unwrap().terms[1].beta.value,
        50.142
    );
}

#[test]
fn a_row_cut_inside_its_p_is_not_read() {
    let reading = read(MATRIX.trim_end().strip_suffix("36").unwrap());
    assert_eq!(names(&reading.estimations[0]), ["rain"]);
    assert_eq!(reading.left_out[0].part, Part::Row);
}

#[test]
fn a_whole_last_row_needs_no_line_ending() {
    assert_eq!(read(MATRIX.trim_end()), read(MATRIX));
}

#[test]
fn a_garbled_row_is_reported_and_the_rest_are_read() {
    let reading = read(&MATRIX.replace("0.250 ", "Warning"));
    assert_eq!(names(&reading.estimations[0]), ["heat"]);
    assert_eq!(reading.left_out[0].line, 2);
}

#[test]
fn blocks_with_different_rows_are_not_joined() {
    let reading =
        read("     Estimate Std. Error\nrain    0.250      0.100\n     t value\nheat   2.500\n");
    assert_eq!(reading.estimations, []);
    assert_eq!(reading.left_out[0].part, Part::Table);
}
