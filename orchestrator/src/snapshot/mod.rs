//! The results of a board at one moment, as a small text file with a line for each fact.

pub mod compare;

use std::path::{Path, PathBuf};

use board_core::Board;
use estimates::{Estimation, Printed};
use results::field::{BETA, TERMS, is_bookkeeping};
use results::{Found, Log, Product, Survey, copy_estimation};
use serde::{Deserialize, Serialize};
use system::path::from_name;
use system::{Project, Result, files, invalid, text};
use task_core::{State, Task};

const FOLDER: &str = ".snapshots";
const STAR_LEVELS: [f64; 3] = [0.1, 0.05, 0.01];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// A digest of the task's own fields, or a decision's answer.
    Task,
    /// A task that it waited for.
    After,
    Read,
    Output,
    Estimate,
    /// Any other part of a result, such as a sample size.
    Value,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fact {
    pub task: String,
    pub kind: Kind,
    /// The estimation or the descriptive table; empty for the task's own result.
    pub model: String,
    /// A term, a field or a file.
    pub name: String,
    pub value: String,
    /// The standard error, or a written table's second line.
    pub below: String,
    pub stars: String,
}

struct Facts<'a> {
    task: &'a Task,
    all: &'a mut Vec<Fact>,
}

fn as_product(estimation: &Estimation) -> Product {
    let log = Log {
        name: "",
        offset: 0,
        line: &|_| String::new(),
    };
    let copied = copy_estimation(estimation, None, &[], &log);
    Product::new(copied.fields, copied.provenance)
}

/// The result without the fields that were copied from an estimation, which stands under its name.
fn own_part(result: Product, found: &Found) -> Product {
    let provenance = result.provenance();
    if provenance.estimation.is_none() || found.estimations.is_empty() {
        return result;
    }
    let copies = Vec::from_iter(found.estimations.iter().map(as_product));
    let mut fields = (*result).clone();
    fields.retain(|field, value| {
        let is_copied = field == TERMS
            || is_bookkeeping(field)
            || provenance.citations.contains_key(field)
            || copies.iter().any(|copy| copy.get(field) == Some(value));
        !is_copied
    });
    Product::new(fields, provenance.clone())
}

impl Facts<'_> {
    fn add(&mut self, kind: Kind, model: &str, name: &str, value: String) -> &mut Fact {
        let [task, model, name] = [self.task.id.as_str(), model, name].map(str::to_owned);
        self.all.push_mut(Fact {
            task,
            kind,
            model,
            name,
            value,
            below: String::new(),
            stars: String::new(),
        })
    }

    fn add_product(&mut self, model: &str, product: &Product) {
        let terms = product.terms();
        for term in &terms {
            let shown = |field: &str, value: Option<f64>| {
                let printed = product.printed(&term.path(field)).map(str::to_owned);
                printed
                    .or(value.map(|value| value.to_string()))
                    .unwrap_or_default()
            };
            let fact = self.add(
                Kind::Estimate,
                model,
                term.name.as_deref().unwrap_or(BETA),
                shown(BETA, term.beta),
            );
            fact.below =
                shown("se", term.se) + &text::join(term.below.iter().map(|(value, _)| value), ", ");
            fact.stars = term.stars(&STAR_LEVELS);
        }
        let of_terms = [
            TERMS, "term", BETA, "se", "p", "t", "z", "ci_low", "ci_high",
        ];
        for (field, value) in product.iter().filter(|(_, value)| !value.is_null()) {
            if terms.is_empty() || !(of_terms.contains(&field.as_str()) || is_bookkeeping(field)) {
                self.add(
                    Kind::Value,
                    model,
                    field,
                    text::of_value(value).into_owned(),
                );
            }
        }
    }

    fn add_found(&mut self, found: &Found) {
        let mut names = found.names().names.into_iter();
        for ((at, estimation), name) in found.estimations.iter().enumerate().zip(&mut names) {
            if !found.estimations[..at]
                .iter()
                .any(|earlier| estimation.restates(earlier))
            {
                self.add_product(&name, &as_product(estimation));
            }
        }
        for (frame, name) in found.frames.iter().zip(names) {
            for column in frame.columns() {
                let heading = text::join(
                    column
                        .panel
                        .iter()
                        .chain(&column.groups)
                        .chain(&column.own_name),
                    " / ",
                );
                for estimates::Term {
                    term,
                    beta: Printed { text, .. },
                    ..
                } in column.terms
                {
                    self.add(Kind::Value, &name, &format!("{term}: {heading}"), text);
                }
            }
        }
    }

    fn add_task(&mut self, project: &Project, survey: &mut Survey) {
        let task = self.task;
        let Some(basis) = task.basis() else {
            self.add(
                Kind::Task,
                "",
                "answer",
                task.progress.summary.clone().unwrap_or_default(),
            );
            return;
        };
        self.add(Kind::Task, "", "", format!("{:.12}", basis.text));
        for id in basis.dependencies.keys() {
            self.add(Kind::After, "", id.as_str(), String::new());
        }
        for (name, file) in basis.inputs.iter().chain(&basis.named).chain(&basis.read) {
            // A large file's time is another in each clone.
            let mark = file.sha256.split_once(" at ").map_or_else(
                || format!("{:.12}", file.sha256),
                |(size, _)| size.to_owned(),
            );
            self.add(Kind::Read, "", name, mark);
        }
        let outputs = basis
            .outputs
            .iter()
            .chain(task.learned_outputs(results::is_by_product));
        for (name, file) in outputs {
            // A file that has been edited since is not what the task gave.
            let digest = (survey.is_as_learned(name, file) == Some(true))
                .then(|| results::output_digest(name, &project.path(from_name(name))))
                .flatten();
            self.add(
                Kind::Output,
                "",
                name,
                format!("{:.12}", digest.as_ref().unwrap_or(&file.sha256)),
            );
        }
        let found = task.found(project);
        self.add_product("", &own_part(task.product(), &found));
        self.add_found(&found);
    }
}

/// Of each task's latest result.
pub fn take(board: &Board, tasks: &[Task]) -> Vec<Fact> {
    let mut all = Vec::new();
    let mut survey = Survey::new(board.project(), false);
    for task in tasks {
        let has_earlier = task.progress.state != State::Done && task.progress.meta.folder.is_some();
        let earlier = has_earlier.then(|| board.last_done(&task.id)).flatten();
        if let Some(task) = earlier
            .as_ref()
            .or(Some(task))
            .filter(|task| task.progress.state == State::Done)
        {
            Facts {
                task,
                all: &mut all,
            }
            .add_task(board.project(), &mut survey);
        }
    }
    all
}

pub fn to_text(facts: &[Fact]) -> Result<Vec<u8>> {
    let mut writer = csv::WriterBuilder::new()
        .delimiter(b'\t')
        .from_writer(Vec::new());
    facts
        .iter()
        .try_for_each(|fact| writer.serialize(fact))
        .map_err(|error| invalid!("{error}"))?;
    writer.into_inner().map_err(|error| invalid!("{error}"))
}

/// `None` if there is no such file.
pub fn read(path: &Path) -> Result<Option<Vec<Fact>>> {
    let Some(text) = files::read_text(path)? else {
        return Ok(None);
    };
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(b'\t')
        .from_reader(text.as_bytes());
    let facts: csv::Result<_> = reader.deserialize().collect();
    facts
        .map(Some)
        .map_err(|error| invalid!("{} is no snapshot: {error}", path.display()))
}

pub fn path(project: &Project, name: &str) -> Result<PathBuf> {
    let name: system::Name = name.trim_end_matches(".tsv").parse()?;
    Ok(project.path(FOLDER).join(format!("{name}.tsv")))
}

pub fn names(project: &Project) -> Vec<String> {
    let files = files::list(&project.path(FOLDER)).into_iter().flatten();
    files
        .filter_map(|name| name.strip_suffix(".tsv").map(str::to_owned))
        .collect()
}

/// The results as they were before the latest build that ran anything.
pub struct Baseline {
    board: Board,
    is_kept: bool,
}

impl Baseline {
    pub fn path(project: &Project) -> PathBuf {
        project.runs().join("build/before.tsv")
    }

    /// While this is there, a build is unfinished, and the next one keeps its baseline.
    fn marker(&self) -> PathBuf {
        self.board.project().runs().join("build/unfinished")
    }

    pub fn new(board: &Board) -> Self {
        Self {
            board: board.clone(),
            is_kept: false,
        }
    }

    /// Call it before any task runs again.
    pub fn keep(&mut self, tasks: &[Task]) -> Result<()> {
        if !std::mem::replace(&mut self.is_kept, true) && !self.marker().exists() {
            let project = self.board.project();
            files::replace(&Self::path(project), &to_text(&take(&self.board, tasks))?)?;
            files::write(&self.marker(), b"")?;
            project.keep_out_of_git(&self.marker());
        }
        Ok(())
    }

    pub fn close(&self) {
        // If it stays, the next baseline is only an older one.
        let _ = std::fs::remove_file(self.marker());
    }
}
