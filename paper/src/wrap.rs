//! Lines for a terminal or a cell, where a Chinese character is two columns wide.

use system::text;

/// Breaks text into lines of at most `columns`, between words where it can.
pub fn wrap(text: &str, columns: usize) -> Vec<String> {
    let options =
        textwrap::Options::new(columns).word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::wrap(&text::line(text), options)
        .into_iter()
        .map(String::from)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chinese_takes_two_columns() {
        assert_eq!(
            wrap("基准回归结果 with two-way effects", 8),
            ["基准回归", "结果", "with", "two-way", "effects"]
        );
    }
}
