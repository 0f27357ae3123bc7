//! The `label = value` and `label: value` pairs of headers and footers, of which a line may hold
//! several.

pub(super) struct Field<'a> {
    pub(super) label: &'a str,
    pub(super) value: &'a str,
}

impl<'a> Field<'a> {
    /// The first word of the value, which is where a number stands.
    pub(super) fn word(&self) -> &'a str {
        self.value
            .split_ascii_whitespace()
            .next()
            .unwrap_or_default()
            .trim_end_matches(',')
    }
}

/// Labels come whole, so that `R-squared` is never found in `Adj R-squared`.
pub(super) fn fields(line: &str, separator: u8) -> impl Iterator<Item = Field<'_>> {
    // A colon inside a word belongs to a time or an interaction.
    let separates = move |at: &usize| {
        separator != b':'
            || line
                .as_bytes()
                .get(at + 1)
                .is_none_or(u8::is_ascii_whitespace)
    };
    let mut separators = memchr::memchr_iter(separator, line.as_bytes()).filter(separates);
    let mut next = separators
        .next()
        .map(|at| (after_last_gap(line[..at].trim_ascii()), at));
    std::iter::from_fn(move || {
        let (label, at) = next.take()?;
        let mut value = &line[at + 1..];
        if let Some(end) = separators.next() {
            let (before, next_label) = value_and_label(line[at + 1..end].trim_ascii());
            value = before;
            next = Some((next_label, end));
        }
        Some(Field {
            label,
            value: before_first_gap(value.trim_ascii()),
        })
    })
}

fn is_gap(pair: &[u8]) -> bool {
    pair == b"  " || pair[1] == b'\t'
}

fn after_last_gap(text: &str) -> &str {
    text.as_bytes()
        .windows(2)
        .rposition(is_gap)
        .map_or(text, |at| text[at + 2..].trim_ascii_start())
}

fn before_first_gap(text: &str) -> &str {
    text.as_bytes()
        .windows(2)
        .position(is_gap)
        .map_or(text, |at| text[..=at].trim_ascii_end())
}

/// Splits what stands between two separators. With no gap, the value is one word and any numbers
/// after it.
fn value_and_label(text: &str) -> (&str, &str) {
    let mut label = after_last_gap(text);
    if label.len() == text.len() {
        let starts_label = |pair: &[u8]| pair[0] == b' ' && !pair[1].is_ascii_digit();
        label = text
            .as_bytes()
            .windows(2)
            .position(starts_label)
            .map_or("", |at| &text[at + 1..]);
    }
    (&text[..text.len() - label.len()], label)
}
