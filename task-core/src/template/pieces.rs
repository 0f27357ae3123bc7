//! A template, cut into its text and its `{{key}}` placeholders.

/// Stands for a placeholder, in the text being read and in the words collected from it.
pub(super) const HOLE: char = '\0';

pub(super) enum Piece<'a> {
    Text(&'a str),
    Key(&'a str),
}

pub(super) fn pieces(template: &str) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    let mut rest = template;
    while let Some(open) = rest.find("{{") {
        let before = &rest[..open];
        let after = &rest[open + 2..];
        let key = after
            .find("}}")
            .map(|close| &after[..close])
            .filter(|key| !key.contains(['{', '\n']));
        rest = match (before.strip_suffix('\\'), key) {
            (Some(before), _) => {
                pieces.extend([Piece::Text(before), Piece::Text("{{")]);
                after
            }
            (None, Some(key)) => {
                pieces.extend([Piece::Text(before), Piece::Key(key.trim())]);
                &after[key.len() + 2..]
            }
            (None, None) => {
                pieces.push(Piece::Text(&rest[..=open]));
                &rest[open + 1..]
            }
        };
    }
    pieces.push(Piece::Text(rest));
    pieces
}
