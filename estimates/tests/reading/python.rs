use estimates::{Part, Program, read};

use crate::output::{PYTHON, by, outline, text};

#[test]
fn each_model_is_read_with_its_own_header() {
    assert_eq!(
        outline(PYTHON),
        [
            "1..=29 ols lhours 4360 Plain 0.053: Intercept, C(exper > 5)[T.True], hisp",
            "30..=54 ols lhours 4360 Uncentered 0.847: exper",
            "55..=74 mnlogit q 4360 Pseudo 0.01113: q=2:Intercept, q=2:married, q=3:Intercept, \
             q=3:married",
            "75..=95 mnlogit q 4360 Pseudo 0.011: q = 0:Intercept, q = 0:married, q = \
             1:Intercept, q = 1:married",
            "97..=112 probit union 4360 Pseudo 0.002: Intercept, married",
            "114..=123 - union - -: married",
            "124..=129 - - - -: Intercept, married",
            "130..=144 mixedlm lhours 4360 -: Intercept, married",
            "146..=164 gee union 4360 -: Intercept, married",
            "165..=195 PanelOLS lhours 4360 Plain 0.0204: married",
            "196..=217 IV2SLS lhours 3815 Plain 0.0008: Intercept, union",
            "218..=231 feols lhours 4360 Plain 0.084: married, hisp",
            "236..=249 feglm union 4360 -: Intercept, married",
        ]
    );
}

#[test]
fn a_printed_frame_is_reported_and_not_read() {
    let left_out: Vec<_> = read(PYTHON)
        .left_out
        .iter()
        .map(|left| (left.line, left.part))
        .collect();
    assert_eq!(left_out, [(232, Part::Table)]);
}

#[test]
fn each_library_is_told_apart() {
    let programs = ["ols", "PanelOLS", "feols"].map(|command| by(command, PYTHON).program);
    assert_eq!(
        programs,
        [
            Program::Statsmodels,
            Program::Linearmodels,
            Program::Pyfixest
        ]
    );
}

#[test]
fn cells_go_to_their_columns() {
    let term = by("feols", PYTHON).terms.remove(1);
    let cells = [
        Some(term.beta),
        term.se,
        term.statistic,
        term.p,
        term.ci_low,
        term.ci_high,
    ];
    assert_eq!(
        cells.each_ref().map(text),
        ["0.033", "0.019", "1.749", "0.081", "-0.004", "0.071"]
    );
}

#[test]
fn notes_give_effects_and_clusters() {
    assert_eq!(by("PanelOLS", PYTHON).absorbed, ["Entity"]);
    assert_eq!(text(&by("IV2SLS", PYTHON).clusters), "545");
}

#[test]
fn a_table_that_breaks_off_is_reported() {
    let reading = read(&PYTHON[..PYTHON.find("0.021 ").unwrap()]);
    assert_eq!(reading.estimations, []);
    assert_eq!(reading.left_out[0].part, Part::Table);
}
