//! What a table's notes say of its second lines and its stars.

use crate::estimation::Second;
use crate::numbers::scan;
use crate::table::value::Bracket;

const KINDS: &[(Second, &[&str])] = &[
    (
        Second::Se,
        &[
            " standard error",
            " std err",
            " se ",
            " ses ",
            " s e ",
            "标准误",
        ],
    ),
    (
        Second::T,
        &[
            " t stat",
            " t s ",
            " z stat",
            " t value",
            " z value",
            " t ratio",
            " z score",
            " t score",
            "t 值",
            "t值",
            "z值",
            "z 值",
            "统计量",
        ],
    ),
    (Second::P, &[" p value", " q value", "p值", "p 值"]),
    (
        Second::Ci,
        &[" confidence interval", " ci ", " cis ", "置信区间"],
    ),
    (
        Second::Sd,
        &[" standard deviation", " std dev", " sd ", "标准差"],
    ),
];

const BRACKETS: &[(&str, Bracket)] = &[
    ("parenthes", Bracket::Round),
    ("curly b", Bracket::Curly),
    ("braces", Bracket::Curly),
    ("bracket", Bracket::Square),
    ("方括号", Bracket::Square),
    ("中括号", Bracket::Square),
    ("括号", Bracket::Round),
];

/// In lower case, with single spaces between its words and at its ends.
fn words(sentence: &str) -> String {
    let words = sentence
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty());
    format!(" {} ", Vec::from_iter(words).join(" ").to_lowercase())
}

fn kinds_in(clause: &str) -> Vec<Second> {
    let is_named = |(_, phrases): &&(Second, &[&str])| phrases.iter().any(|it| clause.contains(it));
    KINDS
        .iter()
        .filter(is_named)
        .map(|(kind, _)| *kind)
        .collect()
}

/// The first mention of brackets, with the text before and after it.
fn split_at_bracket(text: &str) -> Option<(&str, Bracket, &str)> {
    let found = BRACKETS
        .iter()
        .filter_map(|(word, kind)| Some((text.find(word)?, *word, *kind)));
    let (at, word, kind) = found.min_by_key(|(at, ..)| *at)?;
    Some((&text[..at], kind, &text[at + word.len()..]))
}

/// What the notes put in these brackets, if they name one thing. In British use, "brackets" are
/// round ones, so that counts if the table has `no_others`.
pub(super) fn second_in(notes: &str, bracket: Bracket, no_others: bool) -> Option<Second> {
    let notes = notes
        .to_lowercase()
        .replace("std.", "std")
        .replace("err.", "err")
        .replace("s.e.", "se")
        .replace("dev.", "dev");
    let mut said = Vec::new();
    for sentence in notes
        .split(['\n', ';', '；', '。'])
        .flat_map(|part| part.split(". "))
    {
        let sentence = words(sentence);
        let mut rest = sentence.as_str();
        while let Some((before, named, after)) = split_at_bracket(rest) {
            let mut kinds = kinds_in(before);
            rest = after;
            if kinds.is_empty() {
                let clause = split_at_bracket(after).map_or(after, |(clause, ..)| clause);
                // What the numbers were made from is not what they are.
                let source = [" computed from ", " calculated from ", " based on "]
                    .iter()
                    .find_map(|phrase| clause.find(phrase));
                kinds = kinds_in(&clause[..source.map_or(clause.len(), |at| at + 1)]);
                rest = &after[clause.len()..];
            }
            if named == bracket || (named == Bracket::Square && no_others) {
                said.extend(kinds);
            }
        }
    }
    said.dedup();
    if let [only] = said[..] {
        Some(only)
    } else {
        None
    }
}

/// From a heading such as esttab's `b/se`.
pub(super) fn second_headed(heading: &str) -> Option<Second> {
    let (first, second) = heading.split_once('/')?;
    match second {
        _ if !matches!(first, "b" | "coef" | "mean") => None,
        "se" => Some(Second::Se),
        "t" | "z" => Some(Second::T),
        "p" => Some(Second::P),
        "sd" => Some(Second::Sd),
        _ => second.starts_with("ci").then_some(Second::Ci),
    }
}

/// The level of one star, of two, and so on. It is empty unless the notes give them all.
pub(super) fn star_levels(notes: &str) -> Vec<f64> {
    let mut waiting = std::collections::VecDeque::new();
    let mut levels = Vec::new();
    let mut rest = notes;
    while let Some(start) = rest.find('*') {
        let after = rest[start..].trim_start_matches('*');
        waiting.push_back(rest.len() - start - after.len());
        let (clause, next) = after.split_at(after.find('*').unwrap_or(after.len()));
        for number in scan(clause).into_iter().take(waiting.len()) {
            let is_percent = number.value >= 1.0 || clause[number.span.end..].starts_with('%');
            let level = if is_percent {
                number.value / 100.0
            } else {
                number.value
            };
            levels.extend(waiting.pop_front().map(|stars| (stars, level)));
        }
        rest = next;
    }
    levels.sort_by_key(|(stars, _)| *stars);
    levels.dedup();
    let is_whole = levels
        .iter()
        .zip(1..)
        .all(|((stars, level), nth)| *stars == nth && *level > 0.0 && *level <= 0.2);
    let falls = levels.windows(2).all(|pair| pair[1].1 < pair[0].1);
    levels.retain(|_| is_whole && falls);
    levels.into_iter().map(|(_, level)| level).collect()
}

/// The level of the intervals that the notes speak of, in percent.
pub(super) fn interval_level(notes: &str) -> Option<f64> {
    let is_level = |number: &crate::Number| {
        let after = words(&String::from_iter(
            notes[number.span.end..].chars().take(40),
        ));
        (50.0..100.0).contains(&number.value) && kinds_in(&after).contains(&Second::Ci)
    };
    scan(notes)
        .into_iter()
        .find(is_level)
        .map(|number| number.value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_second_line_is_known_only_where_the_notes_name_one_thing() {
        for (notes, expected) in [
            (
                "Robust standard errors (in parentheses) are clustered.",
                Some(Second::Se),
            ),
            ("t statistics in parentheses", Some(Second::T)),
            ("注：括号内为聚类稳健标准误。", Some(Second::Se)),
            (
                "p-values in brackets and std. errors in parentheses",
                Some(Second::Se),
            ),
            (
                "t-statistics based on robust standard errors in parentheses",
                None,
            ),
            ("Standard errors are clustered by state.", None),
            (
                "In parentheses are t's, computed from robust standard errors.",
                Some(Second::T),
            ),
        ] {
            assert_eq!(second_in(notes, Bracket::Round, false), expected, "{notes}");
        }
    }

    #[test]
    fn a_legend_gives_the_level_of_each_star() {
        for notes in [
            "*p<0.1; **p<0.05; ***p<0.01",
            "Signif. Codes: ***: 0.01, **: 0.05, *: 0.1",
            "***, ** and * mean significance at 1%, 5% and 10%. N is 40.",
            "*Significant at the .10 level; ** at the .05 level; *** at the .01 level.",
        ] {
            assert_eq!(star_levels(notes), [0.1, 0.05, 0.01], "{notes}");
        }
        assert!(star_levels("* Null hypothesis value outside the interval.").is_empty());
    }
}
