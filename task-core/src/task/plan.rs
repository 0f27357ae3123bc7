//! A task with every placeholder filled in, and every path from the project's root.

use std::ops::Deref;

use system::path::{covers, normalised};
use system::{Glob, Result, invalid};

use super::work_dir::WorkDir;
use super::{Spec, Task, placeholders};
use crate::template;

/// In `run` and `check` the values are quoted as data.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    filled: Spec,
    /// What `estimates_from` says.
    pub estimation: Option<EstimatesFrom>,
}

impl Deref for Plan {
    type Target = Spec;

    fn deref(&self) -> &Spec {
        &self.filled
    }
}

/// Where the task's estimation is printed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct EstimatesFrom {
    /// A file that the attempt writes, or `None` for what it prints.
    pub file: Option<String>,
    /// Which of several. Without it there must be only one.
    pub pick: Option<Pick>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Pick {
    /// From 1.
    Nth(usize),
    Last,
    /// Or a glob that fits one.
    Name(String),
}

impl Pick {
    /// Reads `2`, `last` or a name.
    pub fn parse(text: &str) -> Option<Self> {
        match text.trim().trim_start_matches('#') {
            "" => None,
            text if text.eq_ignore_ascii_case("last") => Some(Self::Last),
            text => Some(
                text.parse()
                    .map_or_else(|_| Self::Name(text.to_owned()), Self::Nth),
            ),
        }
    }
}

fn estimates_from(text: &str, work_dir: &WorkDir) -> Result<EstimatesFrom> {
    // In `run#3.log` it is part of the file's name.
    let is_file = |place: &str| {
        place.eq_ignore_ascii_case("output")
            || place
                .rsplit('/')
                .next()
                .is_some_and(|name| name.contains('.'))
    };
    let picked = text
        .rsplit_once(['#', '＃'])
        .and_then(|(place, pick)| Some((place.trim(), Some(Pick::parse(pick)?))))
        .filter(|(place, pick)| !matches!(pick, Some(Pick::Name(name)) if name.contains('.') && !is_file(place)));
    let (place, pick) = picked.unwrap_or((text, None));
    if place.is_empty() || pick == Some(Pick::Nth(0)) {
        return Err(invalid!(
            "is a file or `output`, and then perhaps #NAME, #2 or #last; not {text:?}"
        ));
    }
    Ok(EstimatesFrom {
        file: (!place.eq_ignore_ascii_case("output")).then(|| work_dir.place(place)),
        pick,
    })
}

fn inside_project(pattern: &str) -> Result<String> {
    let key = normalised(pattern);
    if key.starts_with('/') || key.split('/').next() == Some("..") {
        return Err(invalid!("takes paths inside the project, not {pattern}"));
    }
    key.split('/')
        .try_for_each(|part| Glob::new(part).map(drop))
        .and(Ok(key))
}

impl Plan {
    pub(super) fn into_spec(self) -> Spec {
        self.filled
    }

    /// Whether its `inputs` cover this path from the project's root.
    pub fn has_input(&self, name: &str) -> bool {
        self.inputs
            .iter()
            .any(|input| covers(normalised(input).as_ref(), name.as_ref()))
    }

    /// The file that its estimates are read from, if they are read from one.
    pub fn log(&self) -> Option<&String> {
        self.estimation.as_ref()?.file.as_ref()
    }

    /// Its outputs and its log.
    pub fn files_to_write(&self) -> impl Iterator<Item = &String> {
        self.outputs
            .iter()
            .chain(self.log().filter(|log| !self.outputs.contains(log)))
    }
}

impl Task {
    pub fn plan(&self) -> Result<Plan> {
        let spec = &self.spec;
        let named = |field: &'static str| move |error| invalid!("`{field}` {error}");
        let prose = |field, text: &Option<String>| {
            text.as_ref()
                .map(|text| self.fill(text).map_err(named(field)))
                .transpose()
        };
        let word = |field, text: &Option<String>| -> Result<Option<String>> {
            Ok(prose(field, text)?
                .map(|word| word.trim().to_owned())
                .filter(|word| !word.is_empty()))
        };
        let command = |field, text: &Option<String>| {
            let fill =
                |text: &String| template::fill_command(text, |key| placeholders::value(key, self));
            text.as_ref().map(fill).transpose().map_err(named(field))
        };
        let list = |field, texts: &[String]| -> Result<Vec<String>> {
            texts
                .iter()
                .map(|text| self.fill(text).map_err(named(field)))
                .filter(|item| !item.as_ref().is_ok_and(String::is_empty))
                .collect()
        };
        let work_dir = WorkDir::new(&word("work_dir", &spec.work_dir)?.unwrap_or_default())
            .map_err(named("work_dir"))?;
        let paths = |field, texts: &[String]| -> Result<Vec<String>> {
            Ok(list(field, texts)?
                .iter()
                .map(|name| work_dir.place(name))
                .collect())
        };
        let may_change = paths("may_change", &spec.may_change)?
            .into_iter()
            .map(|pattern| inside_project(&pattern));
        let filled = Spec {
            title: prose("title", &spec.title)?,
            description: prose("description", &spec.description)?,
            table: prose("table", &spec.table)?,
            run: command("run", &spec.run)?,
            check: command("check", &spec.check)?,
            inputs: paths("inputs", &spec.inputs)?,
            outputs: paths("outputs", &spec.outputs)?,
            may_change: may_change
                .collect::<Result<_>>()
                .map_err(named("may_change"))?,
            uses: list("uses", &spec.uses)?,
            answer_choices: list("answer_choices", &spec.answer_choices)?,
            work_dir: word("work_dir", &spec.work_dir)?,
            estimates_from: word("estimates_from", &spec.estimates_from)?,
            main_term: word("main_term", &spec.main_term)?,
            solve_once: word("solve_once", &spec.solve_once)?,
            result_schema: match spec.schema_file() {
                Some(_) => word("result_schema", &spec.result_schema)?,
                None => spec.result_schema.clone(),
            },
            ..spec.clone()
        };
        let estimation = filled
            .estimates_from
            .as_deref()
            .map(|text| estimates_from(text, &work_dir))
            .transpose()
            .map_err(named("estimates_from"))?;
        Ok(Plan { filled, estimation })
    }

    /// The same for a task that is about to run: a value is refused if bash could evaluate it where
    /// it stands.
    pub fn plan_to_run(&self) -> Result<Plan> {
        placeholders::check_values(self)?;
        self.plan()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn plan(task: Value) -> Result<Plan> {
        serde_json::from_value::<Task>(task).unwrap().plan()
    }

    #[test]
    fn a_suffix_picks_an_estimation_and_any_other_hash_is_part_of_the_name() {
        for (text, file, pick) in [
            ("{{id}}.log", Some("a.log"), None),
            (" Output #Last", None, Some(Pick::Last)),
            ("run#3.log#2", Some("run#3.log"), Some(Pick::Nth(2))),
            ("run#3.log", Some("run#3.log"), None),
            (
                "t.tex#IV (2SLS)",
                Some("t.tex"),
                Some(Pick::Name("IV (2SLS)".into())),
            ),
            ("./output", Some("./output"), None),
        ] {
            let from = plan(json!({"id": "a", "estimates_from": text}))
                .unwrap()
                .estimation;
            assert_eq!(
                from,
                Some(EstimatesFrom {
                    file: file.map(str::to_owned),
                    pick
                }),
                "{text}"
            );
        }
        for bad in ["#2", "a.log#0", "{{nothing}}", "{{estimates_from}}"] {
            assert!(
                plan(json!({"id": "a", "estimates_from": bad})).is_err(),
                "{bad}"
            );
        }
    }

    #[test]
    fn a_field_that_is_a_placeholder_is_still_the_field() {
        let plan = plan(
            json!({"id": "a", "title": "Only in {{may_change}}", "may_change": "out/{{id}}, b"}),
        )
        .unwrap();
        assert_eq!(plan.title.as_deref(), Some("Only in out/a, b"));
        assert_eq!(plan.may_change, ["out/a", "b"]);
    }
}
