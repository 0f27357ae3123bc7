//! Joining two edits of one text.

/// `None` where they overlap, or where it is open whether one edit was made twice.
pub(super) fn merge(base: &[u8], own: &[u8], other: &[u8]) -> Option<Vec<u8>> {
    if other == base || own == base {
        return Some(if other == base { own } else { other }.to_vec());
    }
    // Two tasks that each add one to a count write the same text.
    if own == other {
        return None;
    }
    let Some((own_end, other_end)) = own.strip_prefix(base).zip(other.strip_prefix(base)) else {
        return diffy::merge_bytes(base, own, other).ok();
    };
    // Both appended. With an empty base, or a first line in common, either may have written the whole file instead.
    let first_line = |text| <[u8]>::split(text, |byte| *byte == b'\n').next();
    let has_whole_lines = [base, own, other].iter().all(|text| text.ends_with(b"\n"));
    (has_whole_lines && first_line(own_end) != first_line(other_end)).then(|| [other, own_end].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn edits_are_joined_only_where_nothing_can_be_lost_or_doubled() {
        for (base, own, other, merged) in [
            ("1\n2\n3\n4\n5\n", "a\n2\n3\n4\n5\n", "1\n2\n3\n4\nb\n", Some("a\n2\n3\n4\nb\n")),
            ("1\n", "1\na\n", "1\nb\nc\n", Some("1\nb\nc\na\n")),
            ("1\n", "2\n", "1\n", Some("2\n")),
            ("1\n", "a\n", "b\n", None),
            ("1\n", "2\n", "2\n", None),
            ("1\n", "1\nb\na\n", "1\nb\nc\n", None),
            ("1", "12", "13", None),
            ("", "{}\n", "[]\n", None),
        ] {
            let got = merge(base.as_bytes(), own.as_bytes(), other.as_bytes());
            assert_eq!(got.as_deref(), merged.map(str::as_bytes), "{own:?} and {other:?} from {base:?}");
        }
    }
}
