//! One table, as the packages that write tables lay it out in each format.

use estimates::{Estimation, read_all};

const LATEX: &str = r"\begin{tabular}{l*{2}{c}}
\toprule
 &\multicolumn{1}{c}{(1)}&\multicolumn{1}{c}{(2)}\\
 &\multicolumn{1}{c}{OLS}&\multicolumn{1}{c}{IV}\\
\midrule
union & 0.080\sym{***} & $-$0.12 \\ % 0.999
 & (0.023) & (0.50) \\
\addlinespace
married & & 1.248e+03\sym{*} \\
 & & (700.1) \\
\midrule
Observations & 4,360 & 3815 \\
\bottomrule
\multicolumn{3}{l}{\footnotesize Standard errors in parentheses}\\
\end{tabular}
";

const TEXT: &str = "\
--------------------------------------------
                      (1)             (2)
                      OLS              IV
--------------------------------------------
union               0.080***        -0.12
                  (0.023)          (0.50)

married                         1.248e+03*
                                  (700.1)
--------------------------------------------
N                    4360            3815
--------------------------------------------
Standard errors in parentheses
";

const MARKDOWN: &str = "\
|              | OLS      | IV         |
|:-------------|:--------:|:----------:|
| union        | 0.080*** | −0.12      |
|              | (0.023)  | (0.50)     |
| married      |          | 1.248e+03* |
|              |          | (700.1)    |
| Num.Obs.     | 4360     | 3815       |

Note: Standard errors in parentheses
";

const CSV: &str = r#"="",="(1)",="(2)"
="",="OLS",="IV"
="union",="0.080***",="-0.12"
="",="(0.023)",="(0.50)"
="married",="",="1.248e+03*"
="",="",="(700.1)"
="N",="4360",="3815"
="Standard errors in parentheses"
"#;

const TABS: &str = "\t(1)\t(2)\n\tOLS\tIV\nVARIABLES\tlwage\tlwage\n\t\t\nunion\t0.080***\t-0.12\n\t(0.023)\t(0.50)\n\
                    married\t\t1.248e+03*\n\t\t(700.1)\n\t\t\nObservations\t4,360\t3,815\n\
                    Standard errors in parentheses\t\t\n";

const HTML: &str = "<table>
<tr><td></td><td>OLS</td><td>IV</td></tr>
<tr><td>union</td><td>0.080<sup>***</sup></td><td>&minus;0.12</td></tr>
<tr><td></td><td>(0.023)</td><td>(0.50)</td></tr>
<tr><td>married</td><td></td><td>1.248e+03<sup>*</sup></td></tr>
<tr><td></td><td></td><td>(700.1)</td></tr>
<tr><td>Observations</td><td>4,360</td><td>3,815</td></tr>
<tr><td colspan=3>Standard errors in parentheses</td></tr>
</table>";

const RTF: &str = r"{\rtf1\ansi{\fonttbl\f0\fnil Times;}
{\trowd\cellx1\cellx2\cellx3\pard\intbl {}\cell {OLS}\cell {IV}\cell\row}
{\trowd\cellx1\cellx2\cellx3\pard\intbl {union}\cell {0.080{\super ***}}\cell {-0.12}\cell\row}
{\trowd\cellx1\cellx2\cellx3\pard\intbl {}\cell {(0.023)}\cell {(0.50)}\cell\row}
{\trowd\cellx1\cellx2\cellx3\pard\intbl {married}\cell {}\cell {1.248e+03{\super *}}\cell\row}
{\trowd\cellx1\cellx2\cellx3\pard\intbl {}\cell {}\cell {(700.1)}\cell\row}
{\trowd\cellx1\cellx2\cellx3\pard\intbl {\i N}\cell {4360}\cell {3815}\cell\row}
{\pard Standard errors in parentheses\par}
}";

pub(crate) const FORMATS: [(&str, &str); 7] = [
    ("LaTeX", LATEX),
    ("text", TEXT),
    ("Markdown", MARKDOWN),
    ("CSV", CSV),
    ("tabs", TABS),
    ("HTML", HTML),
    ("RTF", RTF),
];

fn shown(column: &Estimation) -> String {
    let terms = column.terms.iter().map(|term| {
        let se = term.se.as_ref().map_or("?", |se| &se.text);
        format!("{} {}{} {se}; ", term.term, term.beta.text, term.stars)
    });
    let name = column.own_name.as_deref().unwrap_or_default();
    format!(
        "{name}: {}{}",
        String::from_iter(terms),
        column.obs.as_ref().unwrap().value
    )
}

#[test]
fn every_format_gives_the_same_columns_with_the_digits_as_written() {
    for (format, table) in FORMATS {
        for text in [table.to_owned(), table.replace('\n', "\r\n")] {
            assert_eq!(
                Vec::from_iter(read_all(&text).estimations.iter().map(shown)),
                [
                    "OLS: union 0.080*** 0.023; 4360",
                    "IV: union -0.12 0.50; married 1.248e+03* 700.1; 3815"
                ],
                "{format}"
            );
        }
    }
}

#[test]
fn a_second_line_is_an_error_only_where_the_table_says_so() {
    for (format, table) in FORMATS {
        for note in ["t statistics in parentheses", "Source: our own data"] {
            let columns =
                read_all(&table.replace("Standard errors in parentheses", note)).estimations;
            let term = &columns[0].terms[0];
            assert_eq!((&term.se, term.below[0].value), (&None, 0.023), "{format}");
        }
    }
}

#[test]
fn each_panel_of_a_column_is_an_estimation_with_its_own_sample() {
    let table = r"\begin{tabular}{lcc}
 & Men & Women \\ \midrule
\multicolumn{3}{l}{Panel A: Young} \\
union & 0.11 & 0.12 \\ & (0.01) & (0.02) \\ N & 100 & 200 \\
\multicolumn{3}{l}{Panel B: Old} \\
union & 0.13 & 0.14 \\ & (0.03) & (0.04) \\ N & 300 & 400 \\
\end{tabular}";
    let columns = read_all(table).estimations;
    let mut cells = Vec::from_iter(
        columns
            .iter()
            .map(|it| (it.obs.as_ref().unwrap().value, it.terms[0].beta.value)),
    );
    cells.sort_by(|a, b| a.0.total_cmp(&b.0));
    assert_eq!(
        cells,
        [(100.0, 0.11), (200.0, 0.12), (300.0, 0.13), (400.0, 0.14)]
    );
}

const DETAIL: &str = "\
. summarize price, detail

                            price
-------------------------------------------------------------
      Percentiles      Smallest
 1%           11             10
 5%           12           10.5
10%           13           10.7       Obs               1,074
25%           14           10.9       Sum of wgt.       1,074

50%         15.5                      Mean           16.25731
                        Largest       Std. dev.      2.949496
75%           17             21
90%           18             22       Variance       8.699526
95%           19             23       Skewness       1.653434
99%           20             24       Kurtosis       4.819188
";

const SUMMARY: &str = "\
      age           sex          income     
 Min.   :18.00   male:500   Min.   : 2.000  
 1st Qu.:31.00   other: 9   1st Qu.: 7.000  
 Median :46.00              Median : 9.000  
 Mean   :46.05              Mean   : 8.197  
 3rd Qu.:61.00              3rd Qu.: 9.000  
 Max.   :99.00              Max.   :10.000  
                            NA's   :59      
";

#[test]
fn a_summary_in_blocks_has_a_row_for_each_variable_and_is_no_estimation() {
    for (text, rows) in [
        (
            DETAIL,
            &[
                "price 1,074 16.25731 2.949496 10 24 11 12 13 14 15.5 17 18 19 20 8.699526 1.653434 4.819188",
            ][..],
        ),
        (
            SUMMARY,
            &[
                "age 18.00 31.00 46.00 46.05 61.00 99.00 ",
                "income 2.000 7.000 9.000 8.197 9.000 10.000 59",
            ],
        ),
    ] {
        let reading = read_all(text);
        assert_eq!(
            (reading.estimations.len(), reading.frames.len()),
            (0, 1),
            "{text}"
        );
        let words = |row: &estimates::Row| {
            Vec::from_iter(row.cells.iter().map(|cell| &*cell.text)).join(" ")
        };
        assert_eq!(
            Vec::from_iter(reading.frames[0].body.iter().map(words)),
            rows
        );
    }
}

#[test]
fn labels_and_headings_are_never_taken_for_estimates_or_shift_them() {
    let read = |text: &str| Vec::from_iter(read_all(text).estimations.iter().map(shown));
    let with_ampersand = LATEX.replace("married &", "Wed & settled &");
    assert_eq!(
        read(&with_ampersand)[1],
        "IV: union -0.12 0.50; Wed & settled 1.248e+03* 700.1; 3815"
    );

    let numbered = "\t(1)\t(2)\nVARIABLES\t1\t2\nx\t0.050***\t0.06\n\t(0.001)\t(0.07)\nN\t10\t20\n";
    assert_eq!(read(numbered), [": x 0.050*** ?; 10", ": x 0.06 ?; 20"]);
    let labelled = "\t\t(1)\nVARIABLES\tLABELS\ty\nyr1\t1960\t-0.486***\n\t\t(0.069)\nN\t\t10\n";
    assert_eq!(read(labelled), [": yr1 -0.486*** ?; 10"]);
    assert_eq!(
        read("(1),(2)\n0.180***,0.094***\n(0.023),(0.021)\n"),
        [""; 0]
    );
}

#[test]
fn one_negative_second_line_shows_that_none_is_a_standard_error() {
    let columns = read_all(&LATEX.replace("(0.50)", "(-0.24)")).estimations;
    let term = &columns[0].terms[0];
    assert_eq!((&term.se, term.below[0].value), (&None, 0.023));
}

#[test]
fn rtf_is_read_in_the_code_page_that_it_declares() {
    for (head, label, name) in [
        (r"\ansicpg936\uc2", r"\'b9\'a4\'bb\'e1A", "工会A"),
        (
            r"\ansicpg936\uc2",
            r"\u24037\'b9\'a4\u20250\'bb\'e1A",
            "工会A",
        ),
        ("", r"\u24037?\u20250?A", "工会A"),
        ("", r"Caf\'e9", "Café"),
    ] {
        let text = format!(
            r"{{\rtf1\ansi{head} \trowd \cell (1)\cell\row \trowd {label}\cell -0.18**\cell\row \trowd \cell (0.07)\cell\row}}"
        );
        let term = &read_all(&text).estimations[0].terms[0];
        assert_eq!((term.term.as_str(), term.beta.value), (name, -0.18));
    }
}

#[test]
fn a_regressor_may_have_a_statistics_name() {
    let reading = read_all(&TEXT.replace("union", "r2   "));
    let first = &reading.estimations[0];
    assert_eq!((&*first.terms[0].term, &first.r2), ("r2", &None));
}

#[test]
fn a_column_after_the_terms_may_part_the_models() {
    let reading = read_all(
        "term,estimate,std.error,model\nunion,0.18,0.017,ols\nunion,0.08,0.023,fe\nwed,0.047,0.021,fe\n",
    );
    let shape = |it: &Estimation| (it.own_name.clone().unwrap(), it.terms.len());
    assert_eq!(
        Vec::from_iter(reading.estimations.iter().map(shape)),
        [("model=ols".to_owned(), 1), ("model=fe".to_owned(), 2)]
    );
}

#[test]
fn the_rows_that_a_tibble_did_not_print_are_named() {
    let reading = read_all(
        "# A tibble: 22 × 3
  term    estimate std.error
  <chr>      <dbl>     <dbl>
1 union      0.18      0.017
2 married   -0.047     0.021
# ℹ 20 more rows
",
    );
    assert_eq!(reading.estimations[0].terms.len(), 2);
    assert_eq!(reading.left_out[0].line, 6);
}
