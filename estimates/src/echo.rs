//! Lines whose numbers are not results.

use crate::printed::{is_digits, is_number};
use crate::smcl::plain_line;

/// Whether the line is a legend of stars, a heading with an interval's level, or the echo of a
/// command.
pub fn is_legend_or_echo(line: &str) -> bool {
    let plain = plain_line(line);
    line.contains("{com}")
        || is_stata_echo(&plain)
        || is_prompt(&plain)
        || is_legend(&plain)
        || is_heading(&plain)
}

/// `. command`, or a numbered line of a loop.
pub(crate) fn is_stata_echo(plain: &str) -> bool {
    if plain.starts_with(". ") || plain.trim_ascii_end() == "." {
        return true;
    }
    let Some(dot) = plain.bytes().take(6).position(|byte| byte == b'.') else {
        return false;
    };
    let rest = &plain[dot + 1..];
    // `list` numbers its rows in the same way, and goes on with a bar or a value.
    let is_command = |word: &str| {
        rest.starts_with(' ') && !word.starts_with('|') && word != "." && !is_number(word)
    };
    dot >= 3
        && is_digits(plain[..dot].trim_ascii_start())
        && rest.split_ascii_whitespace().next().is_none_or(is_command)
}

/// Stata also puts `> ` before the rest of a wrapped line of output, so a line of numbers alone is
/// no command.
fn is_prompt(plain: &str) -> bool {
    let has_words = || {
        plain
            .split_ascii_whitespace()
            .any(|word| word.contains(char::is_alphabetic) && !is_number(word))
    };
    plain.starts_with(">>> ")
        || ((plain.starts_with("> ") || plain.starts_with("+ ")) && has_words())
}

fn is_legend(plain: &str) -> bool {
    if !plain.contains('*') {
        return plain.trim_ascii_start().starts_with("Signif. codes");
    }
    // What is dropped here is spacing and LaTeX.
    let bare: String = plain
        .chars()
        .filter(|c| !c.is_whitespace() && !r"$^{}\(".contains(*c))
        .collect();
    // Stars straight after a number belong to that number.
    let stands_alone = |at: usize| {
        !bare[..at]
            .trim_end_matches(['*', ')'])
            .ends_with(|c: char| c.is_ascii_digit())
    };
    bare.to_ascii_lowercase().contains("signif.codes")
        || ["0‘***’0.001", "0'***'0.001"]
            .iter()
            .any(|start| bare.starts_with(start))
        || ["*p<", "*P<"]
            .iter()
            .any(|sign| bare.match_indices(sign).any(|(at, _)| stands_alone(at)))
}

fn is_heading(plain: &str) -> bool {
    let line = plain.trim_ascii_end().trim_end_matches([' ', '|']);
    let ends_with_level =
        ["nterval]", "Int.]"].iter().any(|end| line.ends_with(end)) && line.contains('%');
    ends_with_level
        || (line.ends_with(']') && line.contains("P>|"))
        || (line.ends_with(" 0.975]") && line.contains("[0.025 "))
        || (line.ends_with("97.5%") && line.contains("2.5% "))
        || (line.ends_with("97.5 %") && line.contains("2.5 % "))
        || (line.contains("% C.I.") && line.contains("P>|"))
}
