//! The call that R repeats above a summary.

fn is_name(word: &str) -> bool {
    !word.is_empty()
        && word
            .chars()
            .all(|c| c.is_alphanumeric() || matches!(c, '.' | '_'))
}

/// The function in `stats::lm(...)`.
pub(super) fn function(call: &str) -> Option<&str> {
    let (name, _) = call.split_once('(')?;
    let name = name.rsplit(':').next()?.trim_ascii();
    // `lapply` hides the function's name behind `FUN`.
    (is_name(name) && !matches!(name, "FUN" | "function" | ".f")).then_some(name)
}

/// The left side of the call's formula, unless the formula was built elsewhere.
pub(super) fn depvar(call: &str) -> Option<&str> {
    let (_, arguments) = call.split_once('(')?;
    left_side(
        arguments
            .split_once("formula = ")
            .map_or(arguments, |(_, formula)| formula),
    )
}

pub(super) fn left_side(formula: &str) -> Option<&str> {
    let mut depth = 0usize;
    for (at, byte) in formula.bytes().enumerate() {
        match byte {
            b'(' | b'[' => depth += 1,
            b')' | b']' => depth = depth.checked_sub(1)?,
            b',' | b'"' | b'=' if depth == 0 => return None,
            b'~' => {
                return Some(formula[..at].trim_ascii())
                    .filter(|left| depth == 0 && !left.is_empty());
            }
            _ => {}
        }
    }
    None
}

/// The object in an echoed `> summary(m1)`.
pub(super) fn shown_object(line: &str) -> Option<&str> {
    let command = line.strip_prefix("> ")?.trim_ascii();
    let mut parts = command.split(['(', ')', ',']);
    let name = parts.find(|part| !matches!(*part, "print" | "summary" | "coeftest"))?;
    (is_name(name) && !command.contains(&format!("{name}("))).then_some(name)
}
