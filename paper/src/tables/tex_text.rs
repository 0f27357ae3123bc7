//! Text as LaTeX that pdflatex takes with no package, and a person's LaTeX as text for the other
//! formats.

use std::collections::BTreeSet;

use unicode_width::UnicodeWidthChar;

/// Each word is a symbol, and then what sets it in mathematics.
const SYMBOLS: &str = r"α\alpha β\beta γ\gamma δ\delta ε\varepsilon ϵ\epsilon ζ\zeta η\eta θ\theta ϑ\vartheta ι\iota
    κ\kappa λ\lambda μ\mu µ\mu ν\nu ξ\xi οo π\pi ρ\rho σ\sigma ς\varsigma τ\tau υ\upsilon φ\varphi ϕ\phi χ\chi ψ\psi
    ω\omega Γ\Gamma Δ\Delta ∆\Delta Θ\Theta Λ\Lambda Ξ\Xi Π\Pi Σ\Sigma Υ\Upsilon Φ\Phi Ψ\Psi Ω\Omega Α\mathrm{A}
    Β\mathrm{B} Ε\mathrm{E} Ζ\mathrm{Z} Η\mathrm{H} Ι\mathrm{I} Κ\mathrm{K} Μ\mathrm{M} Ν\mathrm{N} Ο\mathrm{O}
    Ρ\mathrm{P} Τ\mathrm{T} Χ\mathrm{X} ≥\geq ≤\leq ≥\ge ≤\le ⩾\geq ⩽\leq ≧\geq ≦\leq ≠\neq ≠\ne ≈\approx ≡\equiv ∼\sim
    ≃\simeq ≅\cong ≪\ll ≫\gg ∝\propto ±\pm ∓\mp ×\times ÷\div −- ·\cdot ⋅\cdot ∗\ast ∘\circ →\rightarrow →\to
    ←\leftarrow ↔\leftrightarrow ⇒\Rightarrow ⇐\Leftarrow ⇔\Leftrightarrow ↑\uparrow ↓\downarrow ∞\infty √\surd ∑\sum
    ∏\prod ∫\int ∂\partial ∇\nabla ∈\in ∉\notin ⊂\subset ⊆\subseteq ∩\cap ∪\cup ∅\emptyset ∀\forall ∃\exists ∧\wedge
    ∨\vee ¬\neg ⊥\perp ∣\mid ℓ\ell ′{}' ″{}'' ✓\surd ✔\surd ✗\times †\dagger ‡\ddagger";
const SMALL: &str = "0123456789+-=()";
const RAISED: &str = "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁼⁽⁾";
const LOWERED: &str = "₀₁₂₃₄₅₆₇₈₉₊₋₌₍₎";
/// Letters and quotes that LaTeX's default font encoding lacks.
const NEED_T1: &str = "«»‹›„‚ÐðÞþĄąĘęĮįŲųĐđŊŋ";

fn symbols() -> impl Iterator<Item = (char, &'static str)> {
    SYMBOLS
        .split_whitespace()
        .filter_map(|word| word.chars().next().map(|c| (c, &word[c.len_utf8()..])))
}

fn translate(c: char, from: &str, to: &str) -> Option<char> {
    to.chars().nth(from.chars().position(|other| other == c)?)
}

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

/// Symbols and raised digits become their characters, and commands that only choose a font go.
pub(super) fn to_plain(source: &str) -> String {
    let mut plain = String::new();
    let mut rest = source;
    while let Some(c) = rest.chars().next() {
        rest = &rest[c.len_utf8()..];
        let first = rest.chars().next().map_or(0, char::len_utf8);
        match c {
            '$' | '{' | '}' => {}
            '~' => plain.push(' '),
            '\\' => {
                let length = rest
                    .find(|c: char| !c.is_ascii_alphabetic())
                    .unwrap_or(rest.len())
                    .max(first);
                let (name, after) = rest.split_at(length);
                match symbols().find(|(_, source)| source.strip_prefix('\\') == Some(name)) {
                    Some((symbol, _)) => plain.push(symbol),
                    None if [",", ";", "\\", "quad"].contains(&name) => plain.push(' '),
                    None if name.len() > 1 && after.starts_with('{') => {}
                    None => plain.push_str(name),
                }
                rest = after;
            }
            '^' | '_' => {
                let braced = rest
                    .strip_prefix('{')
                    .and_then(|inner| inner.split_once('}'));
                let (script, after) = braced.unwrap_or(rest.split_at(first));
                let forms = if c == '^' { RAISED } else { LOWERED };
                match script
                    .chars()
                    .map(|c| translate(c, SMALL, forms))
                    .collect::<Option<String>>()
                {
                    Some(small) => {
                        plain.push_str(&small);
                        rest = after;
                    }
                    None => plain.push(c),
                }
            }
            _ => plain.push(c),
        }
    }
    plain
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

    #[test]
    fn latex_reads_as_text_in_other_formats() {
        assert_eq!(
            to_plain(r"\textit{Adj.}~$R^{2}$, $\Delta y_{t-1} \ge \log x_0$ 5\%"),
            "Adj. R², Δ y_t-1 ≥ log x₀ 5%"
        );
    }
}
