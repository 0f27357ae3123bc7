//! Numbers as programs print them and as models type them.

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Number {
    pub value: f64,
    /// Half a unit in the last place shown. Zero for a whole number, which is a count and not a rounding.
    pub slack: f64,
    /// In plain ASCII, with no thousands separators.
    pub text: String,
    /// The bytes that it took in the source.
    pub span: std::ops::Range<usize>,
}

impl Number {
    /// Whether `exact`, rounded to this number's digits, gives this number.
    pub(crate) fn is_rounding_of(&self, exact: f64) -> bool {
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

const MINUS: [char; 4] = ['-', '\u{2212}', '\u{2013}', '\u{ff0d}'];

fn digits(text: &str) -> usize {
    text.bytes().take_while(u8::is_ascii_digit).count()
}

/// Every number in the text. Digits inside a name (`A4`, `x_2`) or a version (`1.2.3`) are none.
pub(super) fn scan(text: &str) -> Vec<Number> {
    let (mut numbers, mut from) = (Vec::new(), 0);
    let is_bare_row = text.trim().bytes().all(|byte| byte.is_ascii_digit() || byte == b',');
    while let Some(found) = text[from..].find(|c: char| c.is_ascii_digit()).map(|at| from + at) {
        let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
        let has_point = text[..found].ends_with('.') && !text[..found - 1].ends_with(|c: char| is_word(c) || c == '.');
        let start = found - usize::from(has_point);
        let number = read(text, start, true);
        // In `0.08,545,436` the commas separate fields, so both readings count.
        let after = &text[number.span.end..];
        let is_in_row = is_bare_row
            || text[..start].ends_with(',')
            || (after.starts_with(',') && after.len() > 1 && !after.starts_with(", "));
        let plain = Some(read(text, start, false)).filter(|plain| is_in_row && plain.span != number.span);
        from = plain.as_ref().unwrap_or(&number).span.end;
        let rest = after.trim_start_matches(|c: char| c.is_ascii_alphabetic() || c == '_');
        // `\n5` is a line end and a number, as JSON and `printf` write them.
        let before =
            text[..start].strip_suffix("\\n").or(text[..start].strip_suffix("\\t")).map_or(&text[..start], |_| "");
        let is_version = |side: &str| side.starts_with('.') && digits(&side[1..]) > 0;
        if before.ends_with(is_word) || digits(rest) > 0 || is_version(after) {
            from += text[from..].find(|c: char| !is_word(c) && c != '.').unwrap_or(text.len() - from);
        } else {
            numbers.extend([number].into_iter().chain(plain).filter(|number| number.value.is_finite()));
        }
    }
    numbers
}

fn read(text: &str, start: usize, grouped: bool) -> Number {
    let mut end = start + digits(&text[start..]);
    if grouped && (1..=3).contains(&(end - start)) && !text[start..].starts_with('0') {
        while text[end..].starts_with(',') && digits(&text[end + 1..]) == 3 {
            end += 4;
        }
    }
    let decimals = text[end..].strip_prefix('.').map_or(0, digits);
    end += if decimals > 0 { decimals + 1 } else { 0 };
    let mut plain = text[start..end].replace(',', "");
    let mut exponent = None;
    if let Some(rest) = text[end..].strip_prefix(['e', 'E']) {
        let unsigned = rest.strip_prefix(MINUS).or(rest.strip_prefix('+')).unwrap_or(rest);
        if let Ok(size) = unsigned[..digits(unsigned)].parse::<i32>() {
            exponent = Some(if rest.starts_with(MINUS) { -size } else { size });
            end = text.len() - unsigned.len() + digits(unsigned);
        }
    }
    plain.extend(exponent.map(|exponent| format!("e{exponent}")));
    // The dash in `1980-1987` or `x-1` is no sign.
    let signed = text[..start].strip_suffix(MINUS).filter(|before| {
        before.ends_with("\\n")
            || !before.ends_with(|c: char| c.is_ascii_alphanumeric() || c == ')' || MINUS.contains(&c))
    });
    if signed.is_some() {
        plain.insert(0, '-');
    }
    let is_whole = decimals == 0 && exponent.is_none();
    let slack = if is_whole { 0.0 } else { 0.5 * 10f64.powi(exponent.unwrap_or(0).saturating_sub(decimals as i32)) };
    Number { value: plain.parse().unwrap_or(f64::NAN), slack, text: plain, span: signed.map_or(start, str::len)..end }
}

/// The numbers that a command or script could repeat. A small one that is plainly syntax, as in `2>&1`, `$1`,
/// `row[3]`, `head -n 5` or `round(x, 4)`, is left out: otherwise no honest count of 1 or 2 could ever be reported.
pub(super) fn typed(source: &str) -> Vec<Number> {
    let is_syntax = |number: &Number| {
        let (before, after) = (&source[..number.span.start], &source[number.span.end..]);
        let line = before.rsplit(['\n', ';', '|']).next().unwrap_or_default();
        let prints = line.split_whitespace().any(|word| matches!(word, "echo" | "printf" | "display" | "di"));
        let after_option =
            line.split_whitespace().next_back().is_some_and(|word| word.starts_with('-') && word.len() == 2);
        let is_option =
            !prints && line.ends_with(' ') && (after_option || (number.value < 0.0 && !line.contains(['=', '(', ':'])));
        let is_index =
            before.strip_suffix('[').is_some_and(|name| name.ends_with(|c: char| c.is_alphanumeric() || c == ']'));
        let is_digits = line.contains("round(") && line.trim_end().ends_with(',') && after.starts_with(')');
        let is_stream =
            (before.ends_with(' ') && after.starts_with('>') && number.value <= 2.0) || before.ends_with(">&");
        let is_small = number.slack == 0.0 && number.value.abs() < 100.0;
        is_small && (is_option || is_index || is_digits || is_stream || before.ends_with('$'))
    };
    scan(source).into_iter().filter(|number| !is_syntax(number)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn values(numbers: Vec<Number>) -> Vec<f64> {
        numbers.into_iter().map(|number| number.value).collect()
    }

    #[test]
    fn numbers_are_read_as_statistics_packages_print_them() {
        assert_eq!(values(scan("union | .0800019 -.0227431*** (1.2e-3)")), [0.0800019, -0.0227431, 0.0012]);
        assert_eq!(values(scan("样本量26,441个，系数−0.0024，6.1E−05.")), [26441.0, -0.0024, 6.1e-5]);
        assert_eq!(values(scan("1980-1987, A4, x_2, v1.2.3, 3fa9, 10ms")), [1980.0, 1987.0, 10.0]);
        assert_eq!(values(scan("0.08,545,436")), [0.08, 545436.0, 545.0, 436.0]);
        assert_eq!(values(scan("545,436")), [545436.0, 545.0, 436.0]);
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
        assert!(!rounds("0.0800018", 0.0800019) && !rounds("0.022", 0.0227431) && !rounds("-0.08", 0.08));
        assert!(!rounds("4", 3.52) && !rounds("0", 0.0004) && !rounds("0.0", 0.04) && !rounds("0.1", 0.1372));
    }

    #[test]
    fn syntax_is_not_a_typed_value() {
        assert_eq!(values(typed("head -n 5 a 2>&1 | tail -1; awk '{print $2}'; f(row[3], round(x, 4))")), [0.0; 0]);
        assert_eq!(values(typed("echo -n 7; echo -3; x = 5; print([4]); w --obs 48")), [7.0, -3.0, 5.0, 4.0, 48.0]);
    }

    #[test]
    fn any_text_can_be_scanned() {
        let (mut random, alphabet) =
            (fastrand::Rng::with_seed(3), ['1', '0', '.', ',', 'e', '-', '−', '中', '\\', 'n', ' ', '+']);
        for _ in 0..20_000 {
            let text: String = (0..random.usize(..9)).map(|_| alphabet[random.usize(..alphabet.len())]).collect();
            assert!(typed(&text).iter().all(|number| text.get(number.span.clone()).is_some()), "{text}");
        }
    }
}
