//! knitr and reprex put a comment sign before each line of output.

use std::borrow::Cow;

fn output(line: &str) -> Option<&str> {
    let line = line.trim_start_matches(' ');
    let rest = line
        .strip_prefix("##")
        .or_else(|| line.strip_prefix("#>"))?;
    rest.strip_prefix(' ')
        .or(rest.trim_ascii().is_empty().then_some(rest))
}

/// The same lines, as R printed them.
pub(crate) fn uncommented(text: &str) -> Cow<'_, str> {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    if !text.contains("## ") && !text.contains("#> ") {
        return Cow::Borrowed(text);
    }
    text.split_inclusive('\n')
        .map(|line| output(line).unwrap_or(line))
        .collect()
}
