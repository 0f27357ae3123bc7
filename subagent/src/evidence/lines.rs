//! A log as evidence: each step's output, and in it the lines on which a program has stated a
//! number.

use std::borrow::Cow;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::ops::{Range, RangeInclusive};
use std::path::Path;

use system::{Context, Result, files, text};

/// Marks of the product's own records. They quote the model, so reading them back proves nothing.
const OWN_RECORDS: [&str; 3] = ["\"raw\":", "\"is_error\":", "\"last_failure\":"];
/// Stata wraps only a line that fills its width, which is seldom set below this.
const NARROWEST_WRAP: usize = 58;
/// LaTeX commands whose first argument is layout.
const LAYOUT: [&str; 9] = [
    "multicolumn",
    "multirow",
    "cmidrule",
    "cline",
    "hspace",
    "vspace",
    "addlinespace",
    "parbox",
    "\\[",
];

/// Calls `each` with the index and the text of each range of lines. The ranges are in order.
pub(super) fn for_each_range(
    log: &Path,
    ranges: impl Iterator<Item = Range<u64>>,
    mut each: impl FnMut(usize, &str),
) -> Result<()> {
    let Some(file) = files::optional(File::open(log).at("read", log))? else {
        return Ok(());
    };
    let mut lines = (1..).zip(BufReader::new(file).split(b'\n')).peekable();
    for (at, range) in ranges.enumerate() {
        let mut text = String::new();
        while let Some((number, line)) = lines.next_if(|(number, _)| *number < range.end) {
            if number >= range.start {
                text += &text::lossy(&line.at("read", log)?);
                text.push('\n');
            }
        }
        each(at, &text);
    }
    Ok(())
}

/// Takes out terminal colours, HTML tags and LaTeX's layout, whose numbers are no results.
fn without_markup(line: Cow<'_, str>) -> Cow<'_, str> {
    let markup = |rest: &str| {
        let end = |mark: &[char]| {
            rest.char_indices()
                .take(200)
                .find(|(_, c)| mark.contains(c))
                .map(|(at, _)| at + 1)
        };
        let after = &rest[1..];
        match rest.as_bytes()[0] {
            0x1b => end(&['m', 'K']),
            b'<' if after.starts_with(|c: char| c.is_ascii_alphabetic()) => {
                end(&['>']).filter(|end| rest[..*end].contains("=\""))
            }
            b'\\' if LAYOUT.iter().any(|command| after.starts_with(command)) => end(&['}', ']']),
            _ => None,
        }
    };
    let starts = ['\u{1b}', '<', '\\'];
    if !line.contains(starts) {
        return line;
    }
    let mut plain = String::new();
    let mut rest = &*line;
    while let Some(at) = rest.find(starts) {
        let length = markup(&rest[at..]);
        plain += &rest[..at + usize::from(length.is_none())];
        rest = &rest[at + length.unwrap_or(1)..];
    }
    (plain + rest).into()
}

/// The lines that can be evidence, each with the numbers of the lines that it was printed on. The
/// first is `first`.
pub(super) fn statements(
    text: &str,
    first: u64,
) -> impl Iterator<Item = (RangeInclusive<u64>, Cow<'_, str>)> {
    let mut lines = (first..).zip(text.lines()).peekable();
    std::iter::from_fn(move || {
        loop {
            let (start, mut last) = lines.next()?;
            let mut end = start;
            let mut line = Cow::from(last);
            // R's prompt looks the same as Stata's continuation, but has code behind it.
            let continues = |last: &str, next: &str| {
                last.len() >= NARROWEST_WRAP
                    && next
                        .strip_prefix("> ")
                        .is_some_and(|rest| !rest.contains("<-") && !rest.contains('('))
            };
            while let Some((number, next)) = lines.next_if(|(_, next)| continues(last, next)) {
                line.to_mut().push_str(&next[2..]);
                end = number;
                last = next;
            }
            if !estimates::is_legend_or_echo(&line)
                && !OWN_RECORDS.iter().any(|mark| line.contains(mark))
            {
                let plain = match line {
                    Cow::Borrowed(line) => estimates::plain_line(line),
                    Cow::Owned(line) => estimates::plain_line(&line).into_owned().into(),
                };
                return Some((start..=end, without_markup(plain)));
            }
        }
    })
}

#[cfg(test)]
mod tests {
    use estimates::scan;

    use super::*;

    fn stated(text: &str) -> Vec<f64> {
        statements(text, 1)
            .flat_map(|(_, line)| scan(&line))
            .map(|number| number.value)
            .collect()
    }

    #[test]
    fn legends_markup_and_echoed_commands_state_nothing() {
        for line in [
            "Signif. codes:  0 ‘***’ 0.001 ‘**’ 0.01 ‘*’ 0.05 ‘.’ 0.1 ‘ ’ 1",
            ". regress y x if year > 1985",
            "> fit <- lm(y ~ x, subset = year > 1985)",
            "{txt}{hline 13}{c +}{hline 64}",
            r"\multicolumn{4}{c}{Wages} \\[-1.8ex] \cmidrule(lr){2-3}",
            "<td colspan=\"3\">\u{1b}[31mred\u{1b}[0m</td>",
        ] {
            assert_eq!(stated(line), [0.0; 0], "{line}");
        }
    }

    #[test]
    fn a_number_is_read_through_markup_and_across_a_wrap() {
        assert_eq!(
            stated("{col 14}{res}{space 2} .08{txt}\n\\multicolumn{2}{c}{$-$0.5}"),
            [0.08, -0.5]
        );
        assert_eq!(
            stated(&format!(
                "{} 43\n> 60\nshort 7\n> 8 + x",
                "word ".repeat(15)
            )),
            [4360.0, 7.0]
        );
    }
}
