//! Numbers as programs print them and as models type them.

use crate::printed::digits;

#[derive(Clone, Debug, PartialEq)]
pub struct Number {
    pub value: f64,
    /// Half a unit in the last place shown. Zero for a whole number, which is a count and not a
    /// rounding.
    pub slack: f64,
    /// In plain ASCII, with no thousands separators.
    pub text: String,
    /// The bytes that it took in the source.
    pub span: std::ops::Range<usize>,
}

impl Number {
    /// Whether `exact`, rounded to this number's digits, gives this number.
    pub fn is_rounding_of(&self, exact: f64) -> bool {
        // JSON drops trailing zeros, and 0.000 or 0.100 must not come to cover 0.04 or 0.14.
        let most = if self.value == 0.0 {
            0.0005
        } else if self.value.abs() < 1.0 {
            0.005
        } else {
            f64::INFINITY
        };
        let slack = self.slack.min(most);
        (self.value - exact).abs() <= slack * (1.0 + 1e-9)
    }
}

/// Whether `exact`, rounded to the digits of `printed`, gives that.
pub fn is_printed_as(exact: f64, printed: &str) -> bool {
    scan(printed)
        .first()
        .is_some_and(|number| number.is_rounding_of(exact))
}

const MINUS: [char; 4] = ['-', '\u{2212}', '\u{2013}', '\u{ff0d}'];

/// As LaTeX and HTML set it.
const TYPESET_MINUS: [&str; 4] = ["$-$", r"\(-\)", r"\textminus{}", "&minus;"];
const MOST_GROUPS: usize = 7;

/// Every number in the text. Digits inside a name (`A4`, `x_2`) or a version (`1.2.3`) are none.
pub fn scan(text: &str) -> Vec<Number> {
    let mut numbers = Vec::new();
    let mut from = 0;
    let is_bare_row = text
        .trim()
        .bytes()
        .all(|byte| byte.is_ascii_digit() || byte == b',');
    while let Some(found) = text[from..]
        .find(|c: char| c.is_ascii_digit())
        .map(|at| from + at)
    {
        let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
        let has_point = text[..found].ends_with('.')
            && !text[..found - 1].ends_with(|c: char| is_word(c) || c == '.');
        if let Some(number) = read_decimal_comma(text, found) {
            from = number.span.end;
            numbers.push(number);
            continue;
        }
        let start = found - usize::from(has_point);
        let number = read(text, start, true);
        // In `0.08,545,436` the commas separate fields, so both readings count.
        let after = &text[number.span.end..];
        let is_in_row = is_bare_row
            || text[..start].ends_with(',')
            || (after.starts_with(',') && after.len() > 1 && !after.starts_with(", "));
        let plain =
            Some(read(text, start, false)).filter(|plain| is_in_row && plain.span != number.span);
        from = plain.as_ref().unwrap_or(&number).span.end;
        let rest = after.trim_start_matches(|c: char| c.is_ascii_alphabetic() || c == '_');
        // `\n5` is a line end and a number, as JSON and `printf` write them.
        let before = text[..start]
            .strip_suffix("\\n")
            .or(text[..start].strip_suffix("\\t"))
            .map_or(&text[..start], |_| "");
        let is_version = |side: &str| side.starts_with('.') && digits(&side[1..]) > 0;
        if before.ends_with(is_word) || digits(rest) > 0 || is_version(after) {
            from += text[from..]
                .find(|c: char| !is_word(c) && c != '.')
                .unwrap_or(text.len() - from);
        } else {
            numbers.extend(
                [number]
                    .into_iter()
                    .chain(plain)
                    .filter(|number| number.value.is_finite()),
            );
        }
    }
    numbers
}

/// A word such as `,08`, `-0,08` or `5,3442`, whose comma can only mark decimals. `found` is its
/// first digit.
fn read_decimal_comma(text: &str, found: usize) -> Option<Number> {
    let before = &text[..found];
    let unsigned = before.strip_suffix(',').unwrap_or(before);
    let start = unsigned.strip_suffix('-').unwrap_or(unsigned).len();
    // A row of a CSV file has no space before its fields.
    if !text[..start].ends_with([' ', '\t', '(']) {
        return None;
    }
    let length = text[found..]
        .bytes()
        .take(40)
        .take_while(|byte| byte.is_ascii_digit() || b",e+-".contains(byte))
        .count();
    let word = &text[start..found + length];
    let is_whole_word = text[found + length..]
        .chars()
        .next()
        .is_none_or(|next| " \t)*".contains(next));
    let (whole, decimals) = word.split_once(',').filter(|_| is_whole_word)?;
    let is_certain = matches!(whole.trim_start_matches('-'), "" | "0") || digits(decimals) > 3;
    let pointed = format!("{whole}.{decimals}");
    let number = read(&pointed, usize::from(whole.starts_with('-')), false);
    (is_certain && digits(decimals) > 0 && number.span.end == pointed.len()).then(|| Number {
        span: start..found + length,
        ..number
    })
}

fn read(text: &str, start: usize, grouped: bool) -> Number {
    let mut end = start + digits(&text[start..]);
    if grouped && (1..=3).contains(&(end - start)) && !text[start..].starts_with('0') {
        let is_group = |nth: &usize| {
            text.get(end + 4 * nth..)
                .is_some_and(|rest| rest.starts_with(',') && digits(&rest[1..]) == 3)
        };
        // A longer run is a row of fields.
        end += 4 * (0..MOST_GROUPS).find(|nth| !is_group(nth)).unwrap_or(0);
    }
    let decimals = text[end..].strip_prefix('.').map_or(0, digits);
    end += if decimals > 0 { decimals + 1 } else { 0 };
    let mut plain = text[start..end].replace(',', "");
    let mut exponent = None;
    if let Some(rest) = text[end..].strip_prefix(['e', 'E']) {
        let unsigned = rest
            .strip_prefix(MINUS)
            .or(rest.strip_prefix('+'))
            .unwrap_or(rest);
        if let Ok(size) = unsigned[..digits(unsigned)].parse::<i32>() {
            exponent = Some(if rest.starts_with(MINUS) { -size } else { size });
            end = text.len() - unsigned.len() + digits(unsigned);
        }
    }
    plain.extend(exponent.map(|exponent| format!("e{exponent}")));
    // The dash in `1980-1987` or `x-1` is no sign.
    let signed = text[..start].strip_suffix(MINUS).filter(|before| {
        before.ends_with("\\n")
            || !before
                .ends_with(|c: char| c.is_ascii_alphanumeric() || c == ')' || MINUS.contains(&c))
    });
    let signed = signed.or_else(|| {
        TYPESET_MINUS
            .iter()
            .find_map(|minus| text[..start].strip_suffix(minus))
    });
    if signed.is_some() {
        plain.insert(0, '-');
    }
    let is_whole = decimals == 0 && exponent.is_none();
    let slack = if is_whole {
        0.0
    } else {
        0.5 * 10f64.powi(exponent.unwrap_or(0).saturating_sub(decimals as i32))
    };
    Number {
        value: plain.parse().unwrap_or(f64::NAN),
        slack,
        text: plain,
        span: signed.map_or(start, str::len)..end,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn values(numbers: Vec<Number>) -> Vec<f64> {
        numbers.into_iter().map(|number| number.value).collect()
    }

    #[test]
    fn numbers_are_read_as_statistics_packages_print_them() {
        assert_eq!(
            values(scan("union | .0800019 -.0227431*** (1.2e-3)")),
            [0.0800019, -0.0227431, 0.0012]
        );
        assert_eq!(
            values(scan("样本量26,441个，系数−0.0024，6.1E−05.")),
            [26441.0, -0.0024, 6.1e-5]
        );
        assert_eq!(
            values(scan("1980-1987, A4, x_2, v1.2.3, 3fa9, 10ms")),
            [1980.0, 1987.0, 10.0]
        );
        assert_eq!(values(scan("0.08,545,436")), [0.08, 545436.0, 545.0, 436.0]);
        assert_eq!(values(scan("545,436")), [545436.0, 545.0, 436.0]);
        assert_eq!(
            values(scan("x |  ,0800019  -0,02 (5,3442) 4,360 1,2 ")),
            [0.0800019, -0.02, 5.3442, 4360.0, 1.0, 2.0]
        );
        assert_eq!(
            values(scan("x & $-$0.080$^{***}$ & &minus;1")),
            [-0.08, -1.0]
        );
        assert_eq!(values(scan(r"obs\n4360\n-1.5")), [4360.0, -1.5]);
    }

    #[test]
    fn rounding_is_allowed_and_a_wrong_digit_is_not() {
        let rounds = |reported: &str, exact: f64| scan(reported)[0].is_rounding_of(exact);
        assert!(
            rounds("0.08", 0.0800019)
                && rounds("0.023", 0.0227431)
                && rounds("4.7e-4", 0.0004718)
                && rounds("0.0", 0.0004)
        );
        assert!(
            !rounds("0.0800018", 0.0800019)
                && !rounds("0.022", 0.0227431)
                && !rounds("-0.08", 0.08)
        );
        assert!(
            !rounds("4", 3.52)
                && !rounds("0", 0.0004)
                && !rounds("0.0", 0.04)
                && !rounds("0.1", 0.1372)
        );
    }

    #[test]
    fn any_text_can_be_scanned() {
        let mut random = fastrand::Rng::with_seed(3);
        let alphabet = ['1', '0', '.', ',', 'e', '-', '−', '中', '\\', 'n', ' ', '+'];
        for _ in 0..20_000 {
            let text: String = (0..random.usize(..9))
                .map(|_| alphabet[random.usize(..alphabet.len())])
                .collect();
            assert!(
                scan(&text)
                    .iter()
                    .all(|number| text.get(number.span.clone()).is_some()),
                "{text}"
            );
        }
    }
}
