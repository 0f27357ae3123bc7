//! Text as LaTeX that pdflatex takes with no package.

use std::collections::BTreeSet;

use estimates::formats::tex::{LOWERED, RAISED, SMALL, symbols, translate};
use unicode_width::UnicodeWidthChar;

/// Letters and quotes that LaTeX's default font encoding lacks.
const NEED_T1: &str = "«»‹›„‚ÐðÞþĄąĘęĮįŲųĐđŊŋ";

fn mathematics(c: char) -> Option<String> {
    let raised = || translate(c, RAISED, SMALL).map(|small| format!("^{{{small}}}"));
    let lowered = || {
        translate(c, &format!("{LOWERED}ᵢⱼₜ"), &format!("{SMALL}ijt"))
            .map(|small| format!("_{{{small}}}"))
    };
    symbols()
        .find(|(symbol, _)| *symbol == c)
        .map(|(_, source)| source.to_owned())
        .or_else(raised)
        .or_else(lowered)
}

pub(super) fn escape(words: &str) -> String {
    let mut source = String::new();
    for c in words.chars() {
        let escaped = match c {
            '&' | '%' | '$' | '#' | '_' | '{' | '}' => format!("\\{c}"),
            '\\' => "\\textbackslash{}".to_owned(),
            '~' => "\\textasciitilde{}".to_owned(),
            '^' => "\\textasciicircum{}".to_owned(),
            '<' | '>' | '|' => format!("${c}$"),
            // After `\\` or a rule, these would be read as its argument.
            '[' | ']' | '*' => format!("{{{c}}}"),
            // Two of these would join into another character.
            '-' if source.ends_with('-') => "{}-".to_owned(),
            '`' => "{}`".to_owned(),
            // LaTeX sets a straight quote as a closing one.
            '"' if source.is_empty() || source.ends_with([' ', '(']) => "``".to_owned(),
            '"' => "''".to_owned(),
            _ if c.is_ascii() => c.to_string(),
            _ => mathematics(c).map_or_else(|| c.to_string(), |source| format!("${source}$")),
        };
        source.push_str(&escaped);
    }
    source
}

fn is_chinese(c: char) -> bool {
    c.width() == Some(2)
        && matches!(c, '\u{2e80}'..='\u{9fff}' | '\u{f900}'..='\u{ffef}' | '\u{20000}'..)
}

/// What the preamble needs for the characters of this source.
pub(super) fn packages(source: &str) -> Option<&'static str> {
    let accents = source
        .contains(|c| NEED_T1.contains(c))
        .then_some(r"\usepackage[T1]{fontenc}");
    source
        .contains(is_chinese)
        .then_some(r"\usepackage{ctex}, with xelatex")
        .or(accents)
}

/// Names the characters for which no package is known here.
pub(super) fn warning(source: &str) -> Option<String> {
    let is_latin = |c: char| c <= '\u{17e}' && !"ĦħĸĿŀŉŦŧ".contains(c);
    let is_known = |c: &char| {
        is_latin(*c) || is_chinese(*c) || NEED_T1.contains(*c) || "–—‘’“”…•‰€™ȘșȚț".contains(*c)
    };
    let unknown: BTreeSet<char> = source.chars().filter(|c| !is_known(c)).collect();
    let unknown: String = unknown.into_iter().take(20).collect();
    (!unknown.is_empty())
        .then(|| format!("pdflatex cannot set {unknown}; use xelatex with a font that has them"))
}

/// Whether it leaves the table around it whole.
pub(super) fn is_closed(source: &str) -> bool {
    let mut depth = 0;
    let mut in_mathematics = false;
    let mut letters = source.chars();
    while let Some(c) = letters.next() {
        match c {
            '\\' if letters.next().is_none() => return false,
            '%' | '&' | '}' if depth == 0 || c == '%' => return false,
            '{' => depth += 1,
            '}' => depth -= 1,
            '$' => in_mathematics = !in_mathematics,
            _ => {}
        }
    }
    depth == 0 && !in_mathematics
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn symbols_become_mathematics_and_the_rest_stays_text() {
        assert_eq!(escape("Δw ≥ t−1, R²"), r"$\Delta$w $\geq$ t$-$1, R$^{2}$");
        assert_eq!(escape(r"--x 5% \y"), r"-{}-x 5\% \textbackslash{}y");
    }

    #[test]
    fn characters_that_need_more_are_named() {
        assert_eq!(packages("é"), None);
        assert!(packages("工会").unwrap().contains("ctex"));
        assert_eq!(warning("é 工会"), None);
        assert!(warning("Ж").unwrap().contains('Ж'));
    }
}
