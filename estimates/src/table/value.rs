//! The numbers in one cell, such as `−0.124*** (0.044)` or `[0.80; 1.10]`.

use super::grid::Cell;
use crate::printed::{Mark, Printed};

/// What may follow a number to mark it.
const MARKS: &str = "*+†‡⁺⁰¹²³⁴⁵⁶⁷⁸⁹ᵃᵇᶜ";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Bracket {
    Round,
    Square,
    Curly,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Value {
    /// One, or the two ends of an interval, or none for `(.)`.
    pub numbers: Vec<Printed>,
    pub stars: String,
    pub bracket: Option<Bracket>,
}

fn in_ascii(text: &str) -> String {
    let ascii = |c| match c {
        '−' | '–' | '－' | '‐' | '‑' => '-',
        '∗' | '⁎' | '＊' => '*',
        '（' => '(',
        '）' => ')',
        other => other,
    };
    let text: String = text.chars().map(ascii).collect();
    text.replace("--", "-")
        .replace("- ", "-")
        .replace("< ", "<")
}

fn number(text: &str, mark: Mark, line: u64) -> Option<Printed> {
    let text = text.trim().trim_end_matches(['%', ' ']).replace('$', "");
    Printed::parse(&text, mark, line)
}

/// Splits off the marks that the text starts with.
fn marks(text: &str) -> (String, &str) {
    let mut rest = text.trim_start();
    let mut stars = String::new();
    loop {
        let after = rest.trim_start_matches(|c| MARKS.contains(c));
        stars.push_str(&rest[..rest.len() - after.len()]);
        // A raised letter comes as `^a`.
        let letters = after.strip_prefix('^').unwrap_or_default();
        let count = letters.bytes().take_while(u8::is_ascii_lowercase).count();
        match after.strip_prefix(['^', '.']) {
            Some(_) if count > 0 => {
                stars.push_str(&letters[..count]);
                rest = &letters[count..];
            }
            Some(next) if after.starts_with('^') => rest = next,
            Some(next) if stars.is_empty() && !next.starts_with(|c: char| c.is_ascii_digit()) => {
                return (".".to_owned(), next);
            }
            _ => return (stars, after),
        }
    }
}

fn bare(text: &str, mark: Mark, line: u64) -> Option<(Value, &str)> {
    let is_part = |(at, c): &(usize, char)| {
        c.is_ascii_digit()
            || ".,eE%$<-".contains(*c)
            || (*c == '+' && (*at == 0 || text[..*at].ends_with(['e', 'E'])))
    };
    let mut end = text.char_indices().take_while(is_part).count();
    // fixest marks the 10% level with a dot.
    if text[..end].ends_with('.') && text[..end - 1].contains('.') {
        end -= 1;
    }
    let numbers = vec![number(&text[..end], mark, line)?];
    let (stars, rest) = marks(&text[end..]);
    Some((
        Value {
            numbers,
            stars,
            bracket: None,
        },
        rest,
    ))
}

fn bracketed(text: &str, mark: Mark, line: u64) -> Option<(Value, &str)> {
    let (bracket, closing) = match text.bytes().next()? {
        b'(' => (Bracket::Round, ')'),
        b'[' => (Bracket::Square, ']'),
        b'{' => (Bracket::Curly, '}'),
        _ => return None,
    };
    let (inside, after) = text[1..].split_once(closing)?;
    let (stars, rest) = marks(after);
    let pair = |separator| {
        let (low, high) = inside.split_once(separator)?;
        Some(vec![number(low, mark, line)?, number(high, mark, line)?])
    };
    let (numbers, stars) = match bare(inside.trim(), mark, line) {
        Some((value, "")) => (value.numbers, value.stars + &stars),
        _ if matches!(inside.trim(), "" | "." | "-" | "NA") => (Vec::new(), stars),
        _ => ([";", ", ", ",", " to "].into_iter().find_map(pair)?, stars),
    };
    Some((
        Value {
            numbers,
            stars,
            bracket: Some(bracket),
        },
        rest,
    ))
}

/// Empty unless the whole text is numbers, of which only the first may stand in no brackets.
pub(crate) fn values(text: &str, mark: Mark, line: u64) -> Vec<Value> {
    if !text.starts_with(|c: char| !c.is_alphabetic()) {
        return Vec::new();
    }
    let text = in_ascii(text);
    let mut values = Vec::new();
    let mut rest = text.trim();
    while !rest.is_empty() {
        let next = match bracketed(rest, mark, line) {
            None if values.is_empty() => bare(rest, mark, line),
            next => next,
        };
        let Some((value, after)) = next else {
            return Vec::new();
        };
        values.push(value);
        rest = after.trim_start();
    }
    values
}

pub(crate) fn is_value(text: &str) -> bool {
    let has_number = |mark| {
        values(text, mark, 0)
            .iter()
            .any(|it| !it.numbers.is_empty())
    };
    has_number(Mark::Point) || (text.contains(',') && has_number(Mark::Comma))
}

/// A comma only where some cell needs one, and none needs a point.
pub(crate) fn decimal_mark<'a>(cells: impl Iterator<Item = &'a Cell>) -> Mark {
    let mut mark = Mark::Point;
    for cell in cells.filter(|cell| cell.text.contains([',', '.'])) {
        let fits = |mark| {
            values(&cell.text, mark, 0)
                .first()
                .is_some_and(|it| it.numbers.len() == 1)
        };
        match (fits(Mark::Point), fits(Mark::Comma)) {
            (true, false) => return Mark::Point,
            (false, true) => mark = Mark::Comma,
            _ => {}
        }
    }
    mark
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cell_gives_its_numbers_with_their_signs_and_stars() {
        for (cell, expected) in [
            ("−0.124*** (0.044)", "-0.124*** 0.044"),
            ("0.95 ***", "0.95***"),
            ("0.4861. (0.2465)", "0.4861. 0.2465"),
            ("[--105, 1,194]", "-105/1194"),
            ("( 4.68)", "4.68"),
            ("(2.31)**", "2.31**"),
            ("2.5e+05^a", "250000a"),
            ("0.12+", "0.12+"),
            ("2013-2014", ""),
            ("1.094 (df = 198)", ""),
            ("0.1 0.2", ""),
        ] {
            let shown = |value: &Value| {
                let numbers = Vec::from_iter(value.numbers.iter().map(|it| it.value.to_string()));
                numbers.join("/") + &value.stars
            };
            let read = Vec::from_iter(values(cell, Mark::Point, 1).iter().map(shown));
            assert_eq!(read.join(" "), expected, "{cell}");
        }
    }
}
