//! The ways in which programs and their users spell one term.

use crate::estimation::Program;
use crate::printed::digits;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Levels {
    Same,
    /// A variable also stands for any of its levels, and an indicator for its level 1.
    Implied,
}

/// The `~` stands for a part of one variable's name, so `a~z` is not `ab#c.yz`. Where that
/// would not tell names apart, Stata cuts their ends and puts `..`.
pub(crate) fn abbreviates(printed: &str, name: &str) -> bool {
    let hidden = printed
        .split_once('~')
        .or(printed.strip_suffix("..").map(|start| (start, "")))
        .and_then(|(start, end)| name.strip_prefix(start)?.strip_suffix(end));
    hidden.is_some_and(|hidden| {
        !hidden.is_empty() && hidden.chars().all(|c| c.is_alphanumeric() || c == '_')
    })
}

/// Whether `name`, in any program's spelling, is the term that `program` printed.
pub(crate) fn is_respelt(printed: &str, program: Program, name: &str, levels: Levels) -> bool {
    let fits = |printed, name| {
        same_factors(
            &factors(printed, Some(program)),
            &factors(name, None),
            levels,
        )
    };
    match printed
        .split_once(':')
        .filter(|_| program == Program::Stata)
    {
        // The equation may be left off. A term that several equations have then fits more than
        // once.
        Some((equation, term)) => {
            fits(term, name)
                || name
                    .split_once(':')
                    .is_some_and(|(start, name)| start == equation && fits(term, name))
        }
        None => fits(printed, name),
    }
}

/// One side of an interaction, or a whole term.
struct Factor<'a> {
    level: Option<&'a str>,
    /// Stata's time-series operator, with `L1` as `L`.
    operator: String,
    variable: &'a str,
}

/// With no `program`, the name is a user's.
fn factors(name: &str, program: Option<Program>) -> Vec<Factor<'_>> {
    let mut depth = 0;
    let is_separator = move |c: char| {
        depth += i64::from(matches!(c, '(' | '[')) - i64::from(matches!(c, ')' | ']'));
        depth == 0 && matches!(c, '#' | ':')
    };
    name.split(is_separator)
        .map(|part| Factor::of(part.trim(), program))
        .collect()
}

/// The order within an interaction of two or three does not matter.
fn same_factors(printed: &[Factor], wanted: &[Factor], levels: Levels) -> bool {
    let other_orders: &[&[usize]] = match printed.len() {
        2 => &[&[1, 0]],
        3 => &[&[0, 2, 1], &[1, 0, 2], &[1, 2, 0], &[2, 0, 1], &[2, 1, 0]],
        _ => &[],
    };
    let fits_in = |order: &&[usize]| {
        order
            .iter()
            .zip(wanted)
            .all(|(at, wanted)| printed[*at].is(wanted, levels))
    };
    printed.len() == wanted.len()
        && (printed
            .iter()
            .zip(wanted)
            .all(|(printed, wanted)| printed.is(wanted, levels))
            || other_orders.iter().any(fits_in))
}

impl<'a> Factor<'a> {
    fn of(name: &'a str, program: Option<Program>) -> Factor<'a> {
        let plain = |level, variable| Factor {
            level,
            operator: String::new(),
            variable,
        };
        if matches!(name, "_cons" | "(Intercept)" | "Intercept" | "const") {
            return plain(None, "_cons");
        }
        if let Some((variable, level)) = formula_level(name) {
            return plain(Some(level).filter(|level| !level.is_empty()), variable);
        }
        // A dot is an ordinary character in R's names, and `fit_` an ordinary start in all but R's.
        let name = name
            .strip_prefix("fit_")
            .filter(|_| matches!(program, None | Some(Program::R)))
            .unwrap_or(name);
        let prefixed = name
            .trim_end_matches("..")
            .rfind('.')
            .map(|at| (&name[..at], &name[at + 1..]))
            .filter(|_| matches!(program, None | Some(Program::Stata)));
        let Some((prefix, variable)) = prefixed else {
            return plain(None, name);
        };
        if matches!(prefix, "c" | "i") {
            return plain(None, variable);
        }
        // A level may come before an operator, as in `1.L.x` and `1L.x`.
        let after_level = prefix.trim_start_matches(|c: char| c.is_ascii_digit());
        let (level, rest) = prefix
            .rsplit_once('.')
            .unwrap_or(prefix.split_at(prefix.len() - after_level.len()));
        match operator(rest.strip_prefix('c').unwrap_or(rest)) {
            Some(operator) => Factor {
                level: Some(level).filter(|level| !level.is_empty()),
                operator,
                variable,
            },
            None => plain(Some(prefix), variable),
        }
    }

    fn is(&self, wanted: &Factor, levels: Levels) -> bool {
        let levels_fit = match (self.level, wanted.level, levels) {
            // Level 0 is the opposite of its variable.
            (Some(level), None, Levels::Implied) => !matches!(level, "0" | "False" | "FALSE"),
            (None, Some(level), Levels::Implied) => level == "1",
            (printed, wanted, _) => printed == wanted,
        };
        levels_fit
            && self.operator == wanted.operator
            && (self.variable == wanted.variable || abbreviates(self.variable, wanted.variable))
    }
}

/// The variable and the level in `C(x)[T.1]`, `x[T.True]`, `factor(x)1` and `xTRUE`.
fn formula_level(name: &str) -> Option<(&str, &str)> {
    if let Some((variable, level)) = name
        .strip_suffix(']')
        .and_then(|name| name.split_once("[T."))
    {
        return Some((
            variable
                .strip_prefix("C(")
                .and_then(|rest| rest.strip_suffix(')'))
                .unwrap_or(variable),
            level,
        ));
    }
    if let Some(rest) = ["factor(", "as.factor(", "C("]
        .iter()
        .find_map(|start| name.strip_prefix(start))
    {
        return rest.split_once(')');
    }
    name.strip_suffix("TRUE").map(|variable| (variable, "TRUE"))
}

fn operator(prefix: &str) -> Option<String> {
    let mut operator = String::new();
    let mut rest = prefix;
    while !rest.is_empty() {
        let order = rest.strip_prefix(['L', 'F', 'D', 'S', 'l', 'f', 'd', 's'])?;
        let digits = digits(order);
        operator.push_str(
            &rest[..if &order[..digits] == "1" {
                1
            } else {
                1 + digits
            }]
                .to_ascii_uppercase(),
        );
        rest = &order[digits..];
    }
    Some(operator).filter(|operator| !operator.is_empty())
}
