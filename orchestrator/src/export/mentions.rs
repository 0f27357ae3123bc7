//! The words of a script that could be paths.

use std::collections::BTreeSet;

const LINE_COMMENTS: [&str; 5] = ["#", "*", "//", "--", "%"];
const BLOCK_COMMENTS: [(&str, &str); 3] = [("/*", "*/"), ("\"\"\"", "\"\"\""), ("'''", "'''")];

/// The lines of a script in any of the usual languages, without comments and docstrings.
fn code_lines(script: &str) -> Vec<&str> {
    let mut lines = Vec::new();
    let mut awaited = None;
    for line in script.lines().map(str::trim) {
        if let Some(end) = awaited {
            awaited = Some(end).filter(|end| !line.contains(end));
        } else if let Some((start, end)) = BLOCK_COMMENTS
            .iter()
            .find(|(start, _)| line.starts_with(start))
        {
            awaited = Some(*end).filter(|end| !line[start.len()..].contains(end));
        } else if !LINE_COMMENTS.iter().any(|start| line.starts_with(start)) {
            let marks = [" #", "\t#", " // ", " /* "]
                .into_iter()
                .flat_map(|mark| line.match_indices(mark));
            let is_outside_quotes = |at: &usize| line[..*at].matches(['"', '\'']).count() % 2 == 0;
            lines.push(
                &line[..marks
                    .map(|(at, _)| at)
                    .filter(is_outside_quotes)
                    .min()
                    .unwrap_or(line.len())],
            );
        }
    }
    lines
}

/// What stands between quotes, and each bare word.
pub fn words(script: &str) -> BTreeSet<&str> {
    let lines = code_lines(script);
    let quoted = lines.iter().flat_map(|line| line.split(['"', '\'']));
    let bare = lines
        .iter()
        .flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && !"_-./".contains(c)));
    quoted
        .chain(bare)
        .map(str::trim)
        .filter(|word| word.len() < 1000 && word.contains(char::is_alphanumeric))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_found_bare_or_in_quotes_but_not_in_a_comment() {
        let script = "use 数据/面板 // no.csv\nread.csv('raw data/a #1.csv') # no.csv\n* \
                      no.csv\n'''\nno.csv\n'''\nopen(\"x.json\")";
        let found = words(script);
        assert_eq!(
            ["数据/面板", "raw data/a #1.csv", "x.json", "no.csv"].map(|path| found.contains(path)),
            [true, true, true, false]
        );
    }
}
