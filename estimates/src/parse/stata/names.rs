//! The names of terms, which Stata spreads over several rows.

use crate::printed::is_digits;

/// Longer than any name. It keeps a huge title from being copied into every row under it.
const LONGEST: usize = 400;

/// What stands left of a row's bar.
#[derive(Clone, Copy)]
pub(super) struct Stub<'a> {
    pub(super) text: &'a str,
    /// The spaces before the bar: one after a variable, two after a level, more after an equation.
    pub(super) gap: usize,
}

impl<'a> Stub<'a> {
    pub(super) fn of(left: &'a str) -> Stub<'a> {
        Stub {
            text: left.trim_ascii(),
            gap: left.len() - left.trim_ascii_end().len(),
        }
    }
}

/// The rows since the last inner rule, as far as they bear on the next name.
#[derive(Default)]
pub(super) struct Names {
    rows: usize,
    equation: Option<String>,
    /// The variable or interaction whose levels or lags follow.
    group: Option<Group>,
    /// The start of an interaction: `c.a#`.
    name_start: String,
    /// The start of a level: `Black#`.
    level_start: String,
}

struct Group {
    name: String,
    is_first_row: bool,
    has_members: bool,
}

impl Names {
    pub(super) fn is_in_equation(&self) -> bool {
        self.equation.is_some()
            || self
                .group
                .as_ref()
                .is_some_and(|group| group.is_first_row && !group.has_members)
    }

    /// Takes in a row that has no numbers.
    pub(super) fn add_title(&mut self, stub: Stub) {
        self.rows += 1;
        if stub.text.is_empty() {
            self.close_group();
            self.name_start.clear();
        } else if let Some(level) = stub.text.strip_suffix(" #") {
            self.level_start.extend([level.trim_ascii_end(), "#"]);
        } else if stub.text.ends_with('#') || is_prefix(stub.text) {
            self.close_group();
            self.name_start.push_str(stub.text);
        } else if stub.gap > 2 || (stub.gap == 2 && self.group.is_none()) {
            let equation = stub.text.trim_end_matches(" <-");
            *self = Names {
                rows: self.rows,
                equation: Some(equation.to_owned()),
                ..Names::default()
            };
        } else if stub.gap == 2 {
            // A contrast of long labels: `(treated`, `vs`, `control)`.
            self.level_start.extend([stub.text, " "]);
        } else {
            self.close_group();
            let name = std::mem::take(&mut self.name_start) + stub.text;
            self.group = Some(Group {
                name,
                is_first_row: self.rows == 1,
                has_members: false,
            });
        }
    }

    /// The whole name of a row that has numbers, if it is certain.
    pub(super) fn term(&mut self, stub: Stub) -> Option<String> {
        self.rows += 1;
        let level_start = std::mem::take(&mut self.level_start);
        let is_level = stub.gap >= 2 || is_digits(stub.text);
        let name = match &mut self.group {
            Some(group) if is_level || is_operator(stub.text) => {
                group.has_members = true;
                match stub.text {
                    _ if group.name.len() > LONGEST => return None,
                    level if is_level => with_levels(&group.name, &(level_start + level))?,
                    "--." => group.name.clone(),
                    operator => [operator, &group.name].concat(),
                }
            }
            _ => {
                let is_explained =
                    self.close_group() && level_start.is_empty() && !is_operator(stub.text);
                // `dprobit` and `mfx` mark indicators with a star.
                let name = std::mem::take(&mut self.name_start) + stub.text.trim_end_matches('*');
                Some(name).filter(|_| is_explained)?
            }
        };
        match &self.equation {
            _ if stub.text.is_empty() => None,
            Some(equation) => (equation.len() <= LONGEST).then(|| [equation, ":", &name].concat()),
            None => Some(name),
        }
    }

    /// Ends the group, and tells whether its title has been accounted for. An equation's name that
    /// fills the column looks like a variable's until no level follows it.
    fn close_group(&mut self) -> bool {
        self.level_start.clear();
        match self.group.take() {
            Some(Group {
                name,
                is_first_row: true,
                has_members: false,
            }) => {
                self.equation = Some(name);
                true
            }
            Some(group) => group.has_members,
            None => true,
        }
    }
}

/// `--.`, `L1.`, `D2.`, `LD.` and the like.
fn is_operator(text: &str) -> bool {
    text.strip_suffix('.')
        .is_some_and(|text| text == "--" || is_time_series(text))
}

/// The `c.` or `cL.` that Stata puts on a line of its own, before a long name.
fn is_prefix(text: &str) -> bool {
    text.ends_with('.') && is_continuous(text)
}

fn is_time_series(text: &str) -> bool {
    text.starts_with(['L', 'F', 'D', 'S'])
        && text.bytes().all(|byte| b"LFDS0123456789".contains(&byte))
}

fn is_continuous(variable: &str) -> bool {
    let prefix = variable
        .strip_prefix('c')
        .and_then(|rest| rest.split_once('.'));
    prefix.is_some_and(|(operator, _)| matches!(operator, "" | "o") || is_time_series(operator))
}

/// Puts each level before its variable. Labels are joined by `#`, and numbers by spaces.
fn with_levels(group: &str, levels: &str) -> Option<String> {
    if !group.contains('#') {
        return Some([levels, ".", group].concat());
    }
    let needed = group
        .split('#')
        .filter(|variable| !is_continuous(variable))
        .count();
    let mut split: Vec<&str> = if needed == 1 {
        vec![levels]
    } else {
        levels.split('#').map(str::trim_ascii).collect()
    };
    if split.len() < needed
        && split
            .iter()
            .flat_map(|level| level.split_ascii_whitespace())
            .all(is_digits)
    {
        split = split
            .iter()
            .flat_map(|level| level.split_ascii_whitespace())
            .collect();
    }
    if split.len() != needed {
        return None;
    }
    let mut levels = split.into_iter();
    let name = |variable| {
        if is_continuous(variable) {
            Some(variable.to_owned())
        } else {
            Some([levels.next()?, ".", variable].concat())
        }
    };
    Some(
        group
            .split('#')
            .map(name)
            .collect::<Option<Vec<_>>>()?
            .join("#"),
    )
}
