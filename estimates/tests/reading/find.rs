use estimates::read;

use crate::output::{PYTHON, R, STATA, by, stata_table};

fn found_among(printed: &[&str], name: &str) -> Option<String> {
    let rows: Vec<_> = printed
        .iter()
        .map(|name| format!("{name:>12} |  .25  .1  2.50  0.012  .054  .446"))
        .collect();
    let reading = read(&stata_table('z', &rows.join("\n")));
    reading.estimations[0]
        .find(name)
        .ok()
        .map(|term| term.term.clone())
}

#[test]
fn usual_spellings_are_found() {
    for (output, command, name, printed) in [
        (STATA, "reghdfe", "fertiliser_kg", "fertilis~kg"),
        (STATA, "reghdfe", "RAIN", "rain"),
        (STATA, "reghdfe", "irrigated", "1.irrigated"),
        (STATA, "reghdfe", "heat:rain", "c.rain#c.heat"),
        (STATA, "reghdfe", "l.price", "L1.price"),
        (STATA, "reghdfe", "price", "price"),
        (STATA, "reghdfe", "(Intercept)", "_cons"),
        (STATA, "mlogit", "soil", "oats:clay.soil"),
        (STATA, "mlogit", "oats:const", "oats:_cons"),
        (STATA, "teffects", "ATE:irrigated", "ATE:(1 vs 0).irrigated"),
        (R, "glm", "1.black", "factor(black)1"),
        (R, "glm", "_cons", "(Intercept)"),
        (PYTHON, "ols", "const", "Intercept"),
    ] {
        assert_eq!(by(command, output).find(name).unwrap().term, printed);
    }
    assert_eq!(
        read(R).estimations[9].find("union").unwrap().term,
        "fit_union"
    );
}

#[test]
fn a_name_that_is_not_certain_is_refused() {
    for (printed, name) in [
        (&["income_~1", "inco~e_1"][..], "income_late_1"),
        (&["2.wave", "3.wave"], "wave"),
        (&["0.union"], "union"),
        (&["2.union"], "1.union"),
        (&["L1.x"], "x"),
        (&["1L.x"], "x"),
        (&["L2.x"], "L.x"),
        (&["Age", "AGE"], "age"),
        (&["a~z"], "ab#c.yz"),
    ] {
        assert_eq!(found_among(printed, name), None, "{name}");
    }
}

#[test]
fn an_exact_name_comes_first() {
    assert_eq!(found_among(&["Age", "age", "1.age"], "age").unwrap(), "age");
}

#[test]
fn an_equation_is_no_interaction() {
    assert!(by("sureg", STATA).find("c.yield#c.rain").is_err());
}

#[test]
fn a_dot_in_r_is_no_prefix() {
    let reading = read("      Estimate Std. Error\nc.age    0.250      0.100\n");
    assert!(reading.estimations[0].find("age").is_err());
}

#[test]
fn the_refusal_says_why_and_lists_the_terms() {
    let refusal = |command, output, name| by(command, output).find(name).unwrap_err().to_string();
    assert_eq!(
        refusal("tobit", STATA, "snow"),
        "there is no term `snow`; the terms are `rain`, `_cons`"
    );
    assert!(
        refusal("sureg", STATA, "rain")
            .starts_with("`rain` could be any of `yield:rain`, `loss:rain`;")
    );
    assert!(refusal("lm", R, "twice").starts_with("`twice` has no estimate;"));
}
