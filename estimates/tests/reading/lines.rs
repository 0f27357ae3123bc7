use std::borrow::Cow;

use estimates::{is_legend_or_echo, plain_line};

#[test]
fn markup_becomes_the_text_of_a_plain_log() {
    for (smcl, plain) in [
        ("{txt}{space 3}x {c |}{col 10}{res}.5", "   x |   .5"),
        ("{hline 3}{c +}{hline 2}", "---+--"),
        ("[95% con{col 9}f.]", "[95% conf.]"),
        ("{ralign 6:{bf:ab}}|{lalign 3:c}|", "    ab|c  |"),
        ("{help j_robustsingular##|_new:F(2, 9)} = .", "F(2, 9) = ."),
        (r#"{browse "http://a.b":link}"#, "link"),
        (
            r#"{res}{c -(}"n": 1{c )-} {"m": 2}"#,
            r#"{"n": 1} {"m": 2}"#,
        ),
    ] {
        assert_eq!(plain_line(smcl), plain);
    }
}

#[test]
fn other_braces_stay() {
    for line in [
        "plain",
        r#"{"res": {"col": 1}}"#,
        "foreach v in a b {",
        r"\textbf{0.08}",
        "{col x}",
        "}{",
    ] {
        assert!(
            matches!(plain_line(line), Cow::Borrowed(same) if same == line),
            "{line}"
        );
    }
}

#[test]
fn padding_is_bounded() {
    assert_eq!(plain_line("{space 99999999999}").len(), 255);
}

#[test]
fn legends_headings_and_commands_are_no_evidence() {
    for line in [
        "Signif. codes:  0 ‘***’ 0.001 ‘**’ 0.01 ‘*’ 0.05 ‘.’ 0.1 ‘ ’ 1",
        "* p<0.05, ** p<0.01, *** p<0.001",
        "Note: *p<0.1; **p<0.05",
        r"\sym{*} \(p<0.05\)",
        "       coef    std err          t      P>|t|      [0.025      0.975]",
        "  y | Coefficient  Std. err.      t    P>|t|     [95% conf. interval]\r",
        "{col 54}     [95% Con{col 67}f. Interval]",
        "| Coefficient | Estimate | 2.5% | 97.5% |",
        ". display 0.08",
        "{com}. display 0.08",
        "  3.         display 0.08",
        "> print(0.08)",
        ">>> 0.08",
    ] {
        assert!(is_legend_or_echo(line), "{line}");
    }
}

#[test]
fn results_are_evidence() {
    for line in [
        ".08",
        "   x |   .08   .02",
        "  1. |  13   1980 |",
        "  1.    13   1980",
        "> 1342      1.2e+05",
        "beta = 0.08*** p<0.01",
        "95% conf. interval: [0.03, 0.12]",
        "F-statistic: 3.1, p < 0.05",
    ] {
        assert!(!is_legend_or_echo(line), "{line}");
    }
}
