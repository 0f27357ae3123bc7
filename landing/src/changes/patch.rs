//! The lines in which two texts differ, and taking those out of a text again.

use std::time::Duration;

/// After this long, what is left of two texts counts as wholly different.
const PATIENCE: Duration = Duration::from_millis(200);

/// The hunks of a unified diff.
pub(super) fn between(before: &[u8], after: &[u8]) -> Vec<u8> {
    let [before, after] =
        [before, after].map(|text| Vec::from_iter(text.split_inclusive(|byte| *byte == b'\n')));
    let diff = similar::TextDiff::configure()
        .timeout(PATIENCE)
        .newline_terminated(true)
        .diff_slices(&before, &after);
    let mut hunks = Vec::new();
    // Writing to memory cannot fail.
    let _ = diff.unified_diff().to_writer(&mut hunks);
    hunks
}

/// `None` if `text` has changed in or next to the lines of a hunk.
pub(super) fn take_out(hunks: &[u8], text: &[u8]) -> Option<Vec<u8>> {
    diffy::apply_bytes(text, &diffy::Patch::from_bytes(hunks).ok()?.reverse()).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_is_taken_out_wherever_its_lines_are_as_it_left_them() {
        for (before, after, now, back) in [
            ("1\n2\n", "1\nb\n", "1\nb\n", Some("1\n2\n")),
            ("1\n2\n", "1\nb\n", "0\n1\nb\n3\n", Some("0\n1\n2\n3\n")),
            ("1\r\n2", "1\r\nb", "1\r\nb", Some("1\r\n2")),
            ("", "a\n", "a\nb\n", Some("b\n")),
            ("1\n2\n", "1\nb\n", "1\nc\n", None),
        ] {
            let got = take_out(
                &between(before.as_bytes(), after.as_bytes()),
                now.as_bytes(),
            );
            assert_eq!(
                got.as_deref(),
                back.map(str::as_bytes),
                "{before:?} to {after:?}, now {now:?}"
            );
        }
    }
}
