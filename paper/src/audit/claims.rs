//! Which numbers of a paragraph claim something, and which tables it cites.

use std::ops::Range;

use estimates::{Number, Printed, scan};

/// A number after one of these names a part of the paper, or of another.
const NAMING: &[&str] = &[
    "table",
    "tab",
    "figure",
    "fig",
    "section",
    "sec",
    "subsection",
    "chapter",
    "appendix",
    "equation",
    "eq",
    "eqn",
    "column",
    "col",
    "row",
    "panel",
    "model",
    "specification",
    "footnote",
    "note",
    "page",
    "p",
    "pp",
    "vol",
    "volume",
    "no",
    "hypothesis",
    "proposition",
    "theorem",
    "lemma",
    "assumption",
    "step",
    "wave",
    "study",
    "experiment",
    "version",
    "stata",
    "covid",
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const NAMING_IN_CHINESE: [&str; 8] = ["表", "图", "第", "式", "列", "模型", "附录", "假设"];
const PERCENT: [&str; 7] = ["%", "％", "percent", "per cent", "pp", "p.p", "个百分点"];
/// What follows a test's level, or an interval's.
const LEVELS: [&str; 8] = [
    "level",
    "significance",
    "confidence",
    "ci",
    "的水平",
    "水平",
    "的显著",
    "置信",
];

pub(super) struct Claim {
    pub number: Printed,
    pub span: Range<usize>,
    pub is_percent: bool,
}

fn last_word(before: &str) -> String {
    let before = before.trim_end_matches([' ', '\u{a0}', '.', '(', '（', '-', '#']);
    let word = before
        .rsplit(|c: char| !c.is_ascii_alphabetic())
        .next()
        .unwrap_or_default()
        .to_lowercase();
    word.strip_suffix('s')
        .filter(|stem| NAMING.contains(stem))
        .unwrap_or(&word)
        .to_owned()
}

fn is_named(before: &str) -> bool {
    let bare = before.trim_end_matches([' ', '(', '（']);
    // A sentence may end in "model" or "table", and the next start with a number.
    let has_stop = before.trim_end().ends_with('.') && last_word(before).len() > 3;
    (NAMING.contains(&last_word(before).as_str()) && !has_stop)
        || NAMING_IN_CHINESE.iter().any(|word| bare.ends_with(word))
        || bare.ends_with('§')
}

/// Whether only a comma, a dash or an "and" parts two numbers.
fn is_joint(between: &str) -> bool {
    let word = between.trim_matches(|c: char| " \u{a0},()（）、-–—&%％".contains(c));
    between.len() < 12 && ["", "and", "to", "or", "through", "和", "与", "至"].contains(&word)
}

fn after_percent(after: &str) -> Option<&str> {
    let after = after.trim_start_matches([' ', '\u{a0}', '-']);
    PERCENT.iter().find_map(|sign| after.strip_prefix(sign))
}

fn is_claim(number: &Number, before: &str, after: &str) -> bool {
    let is_whole = number.slack == 0.0;
    let is_count = before.trim_end().ends_with('=')
        || ["observations", "firms", "个", "家"]
            .iter()
            .any(|noun| after.trim_start().starts_with(noun));
    let is_year =
        is_whole && number.span.len() == 4 && (1800.0..2100.0).contains(&number.value) && !is_count;
    let is_listed = is_whole
        && number.value < 30.0
        && before.ends_with(['(', '（'])
        && after.starts_with([')', '）']);
    let is_cited = is_whole
        && before.rsplit_once('[').is_some_and(|(_, inside)| {
            inside
                .chars()
                .all(|c| c.is_ascii_digit() || ",-– ".contains(c))
        });
    let is_usual = [0.1, 0.05, 0.01, 0.001].contains(&number.value)
        && before.trim_end().ends_with(['<', '≤', '>']);
    let rest = after_percent(after)
        .unwrap_or(after)
        .trim_start()
        .to_lowercase();
    let is_level = [0.01, 0.05, 0.1, 1.0, 5.0, 10.0, 90.0, 95.0, 99.0].contains(&number.value)
        && (LEVELS.iter().any(|word| rest.starts_with(word))
            || before
                .trim_end()
                .trim_end_matches("the")
                .trim_end()
                .ends_with("ignificant at"));
    let is_part_of_word = after
        .starts_with(|c: char| c.is_ascii_alphabetic() || "年月日/".contains(c))
        && after_percent(after).is_none();
    !(is_year
        || is_listed
        || is_cited
        || is_usual
        || is_level
        || is_part_of_word
        || before.ends_with(['^', '/']))
}

pub(super) fn claims(text: &str) -> Vec<Claim> {
    // Right after a number or a word, LaTeX's `--` is a dash. Elsewhere it is a minus sign.
    let text = text.replace("---", " - ").replace("--", "\u{1}-");
    let bytes = text.as_bytes();
    let is_range =
        |at: usize| at > 0 && (bytes[at - 1].is_ascii_alphanumeric() || bytes[at - 1] == b'%');
    let text = text
        .match_indices('\u{1}')
        .fold(text.clone(), |mut plain, (at, _)| {
            plain.replace_range(at..at + 2, if is_range(at) { "- " } else { " -" });
            plain
        });
    let mut claims: Vec<Claim> = Vec::new();
    let mut end = 0;
    let mut is_in_list = false;
    for number in scan(&text) {
        if number.span.start < end {
            continue;
        }
        let (before, after) = (&text[..number.span.start], &text[number.span.end..]);
        let goes_on = end > 0 && is_joint(&text[end..number.span.start]);
        let is_small = number.value.abs() < 1000.0
            && (number.slack == 0.0 || (number.slack == 0.05 && number.value >= 1.0));
        is_in_list = is_small
            && after_percent(after).is_none()
            && (is_named(before) || (is_in_list && goes_on));
        end = number.span.end;
        if is_in_list
            || !is_claim(
                &Number {
                    value: number.value.abs(),
                    ..number.clone()
                },
                before,
                after,
            )
        {
            continue;
        }
        let is_percent = after_percent(after).is_some();
        // In "23 and 8 percent", both are.
        if let Some(last) = claims
            .last_mut()
            .filter(|last| is_percent && is_joint(&text[last.span.end..number.span.start]))
        {
            last.is_percent = true;
        }
        let has_plus = text[number.span.start..].starts_with('+') || before.ends_with(" +");
        let printed = Printed {
            value: number.value,
            text: if has_plus {
                format!("+{}", number.text.trim_start_matches('+'))
            } else {
                number.text
            },
            line: 0,
            slack: number.slack,
            is_bound: false,
        };
        claims.push(Claim {
            number: printed,
            span: number.span,
            is_percent,
        });
    }
    claims
}

/// The number of each table that the text cites, with where it does.
pub(super) fn cited(text: &str) -> Vec<(usize, String)> {
    let lower = text.to_ascii_lowercase();
    let mut cited = Vec::new();
    for (at, word) in ["table", "tab.", "表"]
        .into_iter()
        .flat_map(|word| lower.match_indices(word))
    {
        let rest = text[at + word.len()..].trim_start_matches('s');
        let words = rest
            .split(|c: char| !c.is_ascii_alphanumeric())
            .filter(|word| !word.is_empty())
            .take(6);
        let is_number =
            |word: &&str| word.len() < 4 && word.ends_with(|c: char| c.is_ascii_digit());
        cited.extend(
            words
                .take_while(|word| is_number(word) || *word == "and")
                .filter(is_number)
                .map(|number| (at, number.to_owned())),
        );
    }
    cited
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn years_citations_and_the_numbers_of_parts_are_no_claims() {
        let text = "Tables 2 and 3, columns (1)-(4), and Section 4.2 follow Card (1999) [12]. From 1980--1987 wages rose 8.0% \
                    (s.e. 0.023, p < 0.05, significant at the 1% level) for 4,360 men. 表3第2列的系数为-0.124，在5%的水平上显著。";
        let found = Vec::from_iter(
            claims(text)
                .into_iter()
                .map(|claim| (claim.number.text, claim.is_percent)),
        );
        let expected = [
            ("8.0", true),
            ("0.023", false),
            ("4360", false),
            ("-0.124", false),
        ];
        assert_eq!(
            found,
            expected.map(|(text, is_percent)| (text.to_owned(), is_percent))
        );
        assert_eq!(
            Vec::from_iter(cited(text).into_iter().map(|(_, number)| number))[..3],
            ["2", "3", "3"]
        );
    }
}
