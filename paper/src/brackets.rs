//! Lists on the command line, whose items may hold the separator in brackets, as `lag(x, 1)` does.

/// Cuts at each separator that is outside brackets. `is_separator` gets the text before and the
/// text from it on.
pub fn split_outside_brackets(text: &str, is_separator: impl Fn(&str, &str) -> bool) -> Vec<&str> {
    let mut parts = Vec::new();
    let mut depth = 0u32;
    let mut start = 0;
    for (at, c) in text.char_indices() {
        match c {
            '(' | '[' => depth += 1,
            ')' | ']' => depth = depth.saturating_sub(1),
            _ if depth == 0 && is_separator(&text[..at], &text[at..]) => {
                parts.push(&text[start..at]);
                start = at + c.len_utf8();
            }
            _ => {}
        }
    }
    parts.push(&text[start..]);
    parts
}
