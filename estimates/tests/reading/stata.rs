use estimates::{Label, Names, Part, read};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::output::{SMCL, STATA, by, names, outline, seeded, stata_table};

const ROW: &str = "           x |        .25         .1     2.50   0.012     .0540036    .4459964";

fn values(text: &str) -> Value {
    let mut values = json!(Vec::from_iter(
        read(text).estimations.iter().map(|it| it.json())
    ));
    for estimation in values.as_array_mut().unwrap() {
        for term in estimation["terms"].as_array_mut().unwrap() {
            term["line"].take();
        }
    }
    values
}

#[test]
fn a_table_printed_again_is_numbered_and_the_first_keeps_its_name() {
    let named = |text: &str| Names::of(read(text).estimations.iter().map(Label::from)).names;
    let table = stata_table('t', ROW);
    let alone = &named(&table)[0];
    let again = named(&table.repeat(3));
    assert_eq!(again, ["", ".2", ".3"].map(|end| format!("{alone}{end}")));
}

#[test]
fn each_command_is_read_with_its_own_header() {
    assert_eq!(
        outline(STATA)[1..],
        [
            "61..=80 mlogit crop 980 Pseudo 0.0412: oats:rain, oats:clay.soil, oats:_cons, \
             winter_wheat:rain, winter_wheat:_cons",
            "84..=94 ologit grade 980 Pseudo 0.0101: rain",
            "98..=109 tobit loss 980 Pseudo 0.0222: rain, _cons",
            "114..=130 nbreg pests 975 -: 降雨量, _cons",
            "134..=152 mixed yield 1,240 -: rain, _cons",
            "156..=168 ivregress price 1,200 Plain 0.2210: tariff, _cons",
            "171..=181 ivregress yield 1,200 -: price, _cons",
            "185..=203 sureg - - -: yield:rain, yield:_cons, loss:rain, loss:_cons",
            "216..=221 regress yield - -: rain, _cons",
            "225..=237 regress yield 12 Plain 0.3319: rain, _cons",
            "241..=254 teffects yield 1,240 -: ATE:(1 vs 0).irrigated, POmean:0.irrigated",
        ]
    );
    assert_eq!(read(STATA).left_out, []);
}

#[test]
fn names_that_span_rows_are_joined_and_rows_with_no_estimate_are_dropped() {
    assert_eq!(
        names(&by("reghdfe", STATA)).join(", "),
        "rain, sandy loam.soil, > 40% silt.soil, 1.irrigated, sandy loam.soil#1.irrigated, \
         c.rain#c.heat, sandy loam.soil#c.heat, price, L1.price, F2.price, 1.plot#2.wave, \
         2.plot#2.wave, fertilis~kg, _cons"
    );
}

#[test]
fn the_footer_names_what_is_absorbed() {
    let estimation = by("reghdfe", STATA);
    assert_eq!(estimation.absorbed, ["farm", "season"]);
    assert_eq!(estimation.lines, 4..=57);
}

#[test]
fn ratios_and_other_levels_are_marked() {
    assert_eq!(by("mlogit", STATA).scale, "RRR");
    assert_eq!(by("ologit", STATA).ci_level, Some(90.0));
}

#[test]
fn smcl_serialises_with_the_kind_of_its_r2() {
    assert_eq!(
        by("xtreg", SMCL).json(),
        json!({
            "program": "stata", "command": "xtreg", "depvar": "yield", "obs": 1240, "r2": 0.0712, "r2_kind": "within",
            "within_r2": 0.0712, "clusters": 31, "cluster": "farm", "absorbed": ["farm"], "scale": "coef",
            "terms": [
                {"term": "rain", "beta": 0.25, "se": 0.1, "p": 0.018, "ci_low": 0.0457728, "ci_high": 0.4542272, "line": 16},
                {"term": "2.wave", "beta": -0.15, "se": 0.1, "p": 0.144, "ci_low": -0.3542272, "ci_high": 0.0542272, "line": 19},
            ],
        })
    );
}

#[test]
fn what_is_not_printed_is_null_or_absent() {
    let table = stata_table(
        'z',
        "           x |   4.10e-18          .        .       .            .           .",
    );
    assert_eq!(
        json!([read(&table).estimations[0].json()]),
        json!([{
            "program": "stata", "command": null, "depvar": "y", "obs": null, "r2": null, "scale": "coef",
            "terms": [{"term": "x", "beta": 4.1e-18, "se": null, "p": null, "line": 4}],
        }])
    );
}

#[test]
fn a_zero_with_no_error_is_no_estimate() {
    let rows = format!(
        "{ROW}\n           w |          0          .        .       .            .           ."
    );
    assert_eq!(names(&read(&stata_table('z', &rows)).estimations[0]), ["x"]);
}

#[test]
fn a_wrapper_is_not_the_estimator() {
    let log = format!(
        ". mytable y x\n\nProbit regression        Number of obs = 50\n\n{}",
        stata_table('z', ROW)
    );
    assert_eq!(outline(&log), ["3..=9 probit y 50 -: x"]);
}

#[test]
fn a_table_with_no_header_does_not_borrow_one() {
    let log = format!(
        "Probit regression        Number of obs = 50\n\n{0}{0}",
        stata_table('z', ROW)
    );
    assert_eq!(
        outline(&log),
        ["1..=7 probit y 50 -: x", "8..=12 - y - -: x"]
    );
}

#[test]
fn windows_line_endings_change_nothing() {
    for log in [STATA, SMCL] {
        assert_eq!(read(&log.replace('\n', "\r\n")), read(log));
    }
}

#[test]
fn decimal_commas_give_the_same_numbers() {
    let swap = |line: &str| {
        let marks = line.char_indices().map(|(at, c)| match c {
            '.' | ',' if !line[at + 1..].starts_with(|c: char| c.is_ascii_digit()) => c,
            '.' => ',',
            ',' => '.',
            _ => c,
        });
        marks.chain(['\n']).collect::<String>()
    };
    assert_eq!(
        values(&STATA.lines().map(swap).collect::<String>()),
        values(STATA)
    );
}

#[test]
fn a_wrapped_number_knows_its_own_line() {
    let reading = read(&stata_table(
        'z',
        &format!("{}\n> {}", &ROW[..33 + 2], &ROW[33 + 2..]),
    ));
    let term = &reading.estimations[0].terms[0];
    assert_eq!(term.se.as_ref().unwrap().line, 4);
    assert_eq!(term.p.as_ref().unwrap().line, 5);
}

#[test]
fn a_row_that_does_not_fit_is_reported() {
    let reading = read(&stata_table(
        'z',
        &format!("{ROW}\n           w |        .25         .1     2.50"),
    ));
    assert_eq!(names(&reading.estimations[0]), ["x"]);
    assert_eq!(
        reading
            .left_out
            .iter()
            .map(|left| (left.line, left.part))
            .collect::<Vec<_>>(),
        [(5, Part::Row)]
    );
}

#[test]
fn a_table_that_breaks_off_is_reported_and_the_next_is_read() {
    let table = stata_table('z', ROW);
    let reading = read(&format!(
        "{}\n--Break--\nr(1);\n{table}",
        &table[..table.find(".4459").unwrap()]
    ));
    assert_eq!(
        reading
            .left_out
            .iter()
            .map(|left| (left.line, left.part))
            .collect::<Vec<_>>(),
        [(2, Part::Table)]
    );
    assert_eq!(reading.estimations.len(), 1);
    assert_eq!(reading.failures.len(), 1);
}

#[test]
fn unknown_columns_are_not_guessed() {
    let reading = read(&stata_table('z', ROW).replace("P>|z|", "P>|z|  Q"));
    assert_eq!(reading.estimations, []);
    assert_eq!(reading.left_out[0].part, Part::Table);
}

#[test]
fn a_failure_counts_once_and_gives_its_reason() {
    let failures = |log| -> Vec<_> {
        read(log)
            .failures
            .into_iter()
            .map(|failure| (failure.line, failure.code, failure.lines_before))
            .collect()
    };
    assert_eq!(
        failures(STATA),
        [(
            258,
            111,
            ". regress yield snow\nvariable snow not found".to_owned()
        )]
    );
    assert_eq!(
        failures(SMCL),
        [(
            26,
            601,
            ". use nothing\nfile nothing.dta not found".to_owned()
        )]
    );
    assert_eq!(failures(". a\nno\nr(199);\n\n. b\nno\nr(199);\n").len(), 2);
    assert_eq!(failures(". display \"r(111);\"\n. * r(111);\nr(N);\n"), []);
}

proptest! {
    #![proptest_config(seeded(30))]

    #[test]
    fn the_line_size_changes_no_value(size in 40usize..80) {
        let wrap = |line: &str| {
            let characters: Vec<char> = line.chars().collect();
            let (first, rest) = characters.split_at(size.min(characters.len()));
            let parts = [first].into_iter().chain(rest.chunks(size - 2));
            parts.map(String::from_iter).collect::<Vec<_>>().join("\n> ") + "\n"
        };
        prop_assert_eq!(values(&STATA.lines().map(wrap).collect::<String>()), values(STATA));
    }
}
