//! Damaged output must cause no panic, and whatever is still read must stand in the text.

use estimates::{is_legend_or_echo, plain_line, read, result};
use fastrand::Rng;
use proptest::prelude::*;

use crate::output::{PYTHON, R, SMCL, STATA, seeded};

const PIECES: &[&str] = &[
    "\n",
    "\n> ",
    "\r",
    " ",
    "  ",
    "\t",
    "|",
    "#",
    "{",
    "}",
    "{col 9}",
    "{ralign 30:",
    "中",
    "─",
    ".",
    ",",
    "-",
    "e308",
    "<",
    "0",
    "(",
    ")",
    ":",
    "=",
    "~",
    "\"",
    "'",
    "\\",
    "[",
    "]",
    "NA",
    "\nr(1);\n",
    "\n---\n",
    "99999999999999999999",
];

const RESULTS: &[&str] = &[
    r#"{"beta": [-.5], "p": ., 'note': 'a\'b', "fit": [{"term": "x", "estimate": NaN}]}"#,
    "{\n\"columns\": [\"Coef.\", \"bse\"],\n\"index\": [\"x\"],\n\"data\": [[1, 2]]\n}",
];

fn damaged(text: &str, rng: &mut Rng) -> String {
    let mut text = text.to_owned();
    for _ in 0..rng.usize(1..3 + text.len() / 200) {
        let start = text.floor_char_boundary(rng.usize(..=text.len()));
        let longest = if rng.u8(..8) == 0 { 300 } else { 3 };
        let end = text.floor_char_boundary(start + rng.usize(..longest));
        let piece = match rng.u8(..4) {
            0 => String::new(),
            1 => text[start..end].repeat(2),
            _ => PIECES[rng.usize(..PIECES.len())].to_owned(),
        };
        text.replace_range(start..end, &piece);
    }
    text
}

fn check(text: &str) {
    let lines: Vec<_> = text.split('\n').map(plain_line).collect();
    let mut last_line = 0;
    for estimation in read(text).estimations {
        assert!(*estimation.lines.start() > last_line, "{text}");
        last_line = *estimation.lines.end();
        for term in &estimation.terms {
            assert!(estimation.lines.contains(&term.beta.line), "{text}");
            let line = &lines[term.beta.line as usize - 1];
            let is_wrapped = lines
                .get(term.beta.line as usize)
                .is_some_and(|next| next.starts_with('>'));
            assert!(
                is_wrapped || line.contains('─') || line.contains(&term.beta.text),
                "{term:?} in {line}"
            );
            assert!(
                term.p_range()
                    .is_none_or(|(low, high)| [0.0, low, high, 1.0].is_sorted()),
                "{term:?}"
            );
        }
        if let Some(first) = estimation.terms.first() {
            assert!(
                estimation
                    .find(&first.term)
                    .ok()
                    .is_none_or(|found| found == first),
                "{first:?}"
            );
            assert!(
                estimation.find(&format!("{}#?", first.term)).is_err(),
                "{first:?}"
            );
        }
    }
}

#[test]
fn damaged_tables_are_read_in_place_or_not_at_all() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..100 {
        for output in [STATA, SMCL, R, PYTHON] {
            check(&damaged(output, &mut rng));
        }
    }
}

#[test]
fn a_damaged_written_table_causes_no_panic_and_gives_only_numbers() {
    let mut rng = Rng::with_seed(1);
    for (_, table) in crate::written::FORMATS.iter().cycle().take(3000) {
        let text = damaged(table, &mut rng);
        let terms = estimates::read_all(&text)
            .estimations
            .into_iter()
            .flat_map(|it| it.terms);
        for term in terms {
            assert!(term.beta.value.is_finite(), "{text}");
        }
    }
}

#[test]
fn a_log_cut_anywhere_gives_no_other_term() {
    for output in [STATA, SMCL, R, PYTHON] {
        let whole = read(output).estimations;
        for end in (0..output.len()).step_by(37) {
            let cut = read(&output[..output.floor_char_boundary(end)]).estimations;
            for (cut, whole) in cut
                .iter()
                .zip(&whole)
                .flat_map(|(cut, whole)| cut.terms.iter().zip(&whole.terms))
            {
                assert_eq!((&cut.term, &cut.beta), (&whole.term, &whole.beta));
                assert!(cut.p.is_none() || cut.p == whole.p, "{cut:?}");
            }
        }
    }
}

#[test]
fn a_damaged_result_that_is_read_ends_the_output_too() {
    let mut rng = Rng::with_seed(1);
    for text in RESULTS
        .iter()
        .cycle()
        .take(4000)
        .map(|text| damaged(text, &mut rng))
    {
        if let (Ok(whole), Some(Ok(end))) = (result::parse(&text), result::at_end(&text)) {
            assert_eq!(end, whole, "{text}");
        }
    }
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn any_text_is_safe(pieces in proptest::collection::vec(proptest::sample::select(PIECES), 0..30)) {
        let text = pieces.concat();
        prop_assert_eq!(read(&text).estimations, []);
        let echo = format!(". {text}");
        prop_assert!(is_legend_or_echo(&echo));
        prop_assert!(!is_legend_or_echo(&format!("x{text}")), "{}", text);
        prop_assert!(result::number(&text.into()).is_none_or(|printed| printed.value.is_finite()));
    }
}
