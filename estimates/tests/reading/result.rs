use estimates::result::{BadResult, at_end, number, parse, unwrap};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::output::seeded;

fn parsed(text: &str) -> Value {
    Value::Object(parse(text).unwrap())
}

#[test]
fn every_dialect_gives_the_same_object() {
    for text in [
        r#"{"beta": -0.5, "p": null}"#,
        "\u{feff}{\"beta\":   -.5, \"p\":    .}\r\n",
        r#"{"beta": -5.e-1, "p": .a,}"#,
        r#"{"beta": [-0.5], "p": ["NA"]}"#,
        r#"{"beta": [[-0.5]], "p": {}}"#,
        r#"{"beta": -0.5, "p": []}"#,
        r#"{"beta": -0.5, "p": "   ."}"#,
        r#"{"beta": -0.5, "p": -Infinity}"#,
        r#"[{"beta": -0.5, "p": [null]}]"#,
        r#"{"beta": {"0": -0.5}, "p": {"0": NaN}}"#,
        r#"{"beta": {"7": -0.5}, "p": {"7": null}}"#,
        r#"{"0": {"beta": -0.5, "p": null}}"#,
        r#"{"columns": ["beta", "p"], "index": [0], "data": [[-0.5, null]]}"#,
        "{'beta': np.float64(-0.5), 'p': None}",
    ] {
        assert_eq!(parsed(text), json!({"beta": -0.5, "p": null}), "{text}");
    }
}

#[test]
fn what_is_no_dialect_stays() {
    let result = json!({
        "note": "NaN, .5 and 'it' \"x\",]", "p": "< 0.001", "empty": "", "lags": [1, 2], "controls": ["age"], "errors": [], "risk": "None", "by_year": {"1980": 0.1},
        "ols": {"beta": 1, "se": 2}, "models": [{"r2": 0.5}],
    });
    for result in [
        result,
        json!({"files": ["a.py"], "errors": []}),
        json!({"terms": [{"term": "x", "beta": 1, "own": 2}]}),
    ] {
        assert_eq!(parsed(&result.to_string()), result);
    }
}

#[test]
fn a_table_under_a_key_of_the_users_own_is_also_kept_there() {
    let fit = json!([{"term": "x", "estimate": 0.5}]);
    let terms = json!([{"term": "x", "beta": 0.5, "se": null, "p": null}]);
    assert_eq!(
        parsed(&json!({"fit": fit}).to_string()),
        json!({"fit": fit, "terms": terms})
    );
}

#[test]
fn tables_of_coefficients_become_terms() {
    let terms = json!({"terms": [{"term": "x", "beta": 0.5, "se": 0.1, "p": 0.01, "ci_low": 0.3, "ci_high": 0.7}]});
    for text in [
        r#"[{"term":"x","estimate":0.5,"std.error":0.1,"statistic":5,"p.value":0.01,"conf.low":0.3,"conf.high":0.7},{"term":"w"}]"#,
        r#"{"terms":[{"term":["x"],"estimate":[0.5],"std.error":0.1,"p.value":0.01,"conf.low":0.3,"conf.high":0.7}]}"#,
        r#"{"x":{"Coef.":0.5,"Std.Err.":0.1,"t":5,"P>|t|":0.01,"[0.025":0.3,"0.975]":0.7},"w":{"Coef.":NaN,"Std.Err.":NaN}}"#,
        r#"{"coef":{"x":0.5},"std err":{"x":0.1},"P>|z|":{"x":0.01},"[0.025":{"x":0.3},"0.975]":{"x":0.7}}"#,
        r#"[{"Coefficient":"x","Estimate":0.5,"Std. Error":0.1,"Pr(>|t|)":0.01,"2.5%":0.3,"97.5%":0.7}]"#,
        r#"{"term":["x","w"],"estimate":[0.5,"NA"],"std.error":[0.1,1],"p.value":[0.01,1],"conf.low":[0.3,1],"conf.high":[0.7,1]}"#,
        r#"{"columns":["Estimate","Std. Error","Pr(>|t|)","2.5%","97.5%"],"index":["x"],"data":[[0.5,0.1,0.01,0.3,0.7]]}"#,
    ] {
        let mut read = parsed(text);
        let statistic = read["terms"][0]
            .as_object_mut()
            .unwrap()
            .shift_remove("statistic");
        assert_eq!(statistic.is_some(), text.contains(":5,"), "{text}");
        assert_eq!(read, terms, "{text}");
    }
}

#[test]
fn other_keys_stay_beside_the_terms() {
    assert_eq!(
        parsed(r#"{"params": {"x": 0.5}, "bse": {"x": 0.1}, "obs": [9]}"#),
        json!({"obs": 9, "terms": [{"term": "x", "beta": 0.5, "se": 0.1, "p": null}]})
    );
}

#[test]
fn of_two_tables_neither_is_chosen() {
    let result =
        json!({"ols": [{"term": "x", "estimate": 1}], "iv": [{"term": "x", "estimate": 2}]});
    assert_eq!(parsed(&result.to_string()), result);
}

#[test]
fn a_bad_result_says_what_is_wrong() {
    assert_eq!(parse(" \n"), Err(BadResult::Empty));
    assert_eq!(parse("0.5"), Err(BadResult::NotAnObject));
    assert_eq!(parse(r#"[{"a": 1}, {"a": 2}]"#), Err(BadResult::Rows(2)));
    assert!(
        parse("{\n\"obs\": 4,360}")
            .unwrap_err()
            .to_string()
            .ends_with(r#"line 2, near `{ "obs": 4,360}`"#)
    );
    assert!(parse(&"[".repeat(100_000)).is_err());
}

#[test]
fn the_result_that_ends_the_output_is_read() {
    for stdout in [
        "{\"beta\": 1}\nfitting {\n{\"beta\": .5, \"fit\": {\"of\": \"}\"}}\n\n",
        "It's done:\r\n{\r\n  \"beta\": [0.5],\r\n  \"fit\": {\r\n    \"of\": [\"}\"]\r\n  }\r\n} \
         \r\n",
        "[\n  {\n    \"beta\": 0.5,\n    \"fit\": {\"of\": \"}\"}\n  }\n]",
        r#"[1] "{\"beta\":0.5,\"fit\":{\"of\":\"}\"}}""#,
    ] {
        assert_eq!(
            Value::Object(at_end(stdout).unwrap().unwrap()),
            json!({"beta": 0.5, "fit": {"of": "}"}}),
            "{stdout}"
        );
    }
}

#[test]
fn other_endings_are_no_result() {
    for stdout in [
        "",
        "done",
        "[1] 0.5",
        "[done]",
        "[1, 2]",
        "{txt}",
        "{}",
        "}",
        "{\"a\": 1}\ndone",
        "{'a': <Fit>}",
        "[1] \"ok\"",
    ] {
        assert_eq!(at_end(stdout), None, "{stdout}");
    }
}

#[test]
fn a_broken_result_is_an_error() {
    for stdout in [
        "{\"beta\": 0,5}",
        "{\"beta\": 0.5, \"se",
        "{\n  \"beta\": 0.5,\n  \"se\": 0.",
        "[\n  {\"beta\": 1},\n  {\"beta\": 2}",
        "{\n  \"fit\": {\n    \"beta\": 1\n  }",
    ] {
        assert!(matches!(at_end(stdout), Some(Err(_))), "{stdout}");
    }
}

#[test]
fn numbers_in_text_keep_their_precision() {
    for (text, value, slack, is_bound) in [
        ("0.08", 0.08, 0.005, false),
        (" .0123", 0.0123, 0.00005, false),
        ("< 0.001", 0.001, 0.0005, true),
        ("4,360", 4360.0, 0.0, false),
        ("−1,234.5", -1234.5, 0.05, false),
        ("0,559", 0.559, 0.0005, false),
        ("1,25e-03", 0.00125, 0.000005, false),
    ] {
        let printed = number(&json!(text)).unwrap();
        assert_eq!(
            (printed.value, printed.slack, printed.is_bound),
            (value, slack, is_bound),
            "{text}"
        );
    }
}

#[test]
fn what_is_not_certainly_a_number_is_refused() {
    for value in [
        json!("-5,344"),
        json!("1,2,3"),
        json!("inf"),
        json!("1e999"),
        json!("."),
        json!("5%"),
        json!([1]),
    ] {
        assert_eq!(number(&value), None, "{value}");
    }
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn plain_json_is_read_exactly(beta in proptest::num::f64::NORMAL, obs: u64, note in r#"x[ -~中\n]{0,12}"#) {
        let result = json!({"beta": beta, "obs": obs, "note": note});
        prop_assert_eq!(&parsed(&result.to_string()), &result);
        prop_assert_eq!(&Value::Object(at_end(&format!("{note}\n.\n{result:#}\n")).unwrap().unwrap()), &result);
    }

    #[test]
    fn unwrapping_again_changes_nothing(rows in proptest::collection::vec(("[a-c]|NA", proptest::option::of(-9..9)), 1..4)) {
        let rows: Vec<_> = rows.iter().map(|(term, beta)| json!({"term": term, "estimate": [beta]})).collect();
        let once = parse(&json!({"fit": rows, "obs": [3]}).to_string()).unwrap();
        prop_assert_eq!(unwrap(once.clone()), once);
    }
}
