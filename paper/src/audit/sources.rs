//! All that programs printed, sorted so that a number is soon found, and its commonness known.

use std::collections::{HashMap, HashSet};

use estimates::{DESCRIPTIVE, Estimation, Frame, Printed, Program, Term};
use results::{Found, Product};

use super::implied;

/// Where a number was printed.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Origin {
    /// Or the task, for a result that it handed over.
    pub file: String,
    /// 0 for such a result.
    pub line: u64,
    pub model: String,
    pub term: String,
}

impl Origin {
    pub fn place(&self) -> String {
        if self.line == 0 {
            self.file.clone()
        } else {
            format!("{}:{}", self.file, self.line)
        }
    }
}

/// Numbers that were printed together: an estimation, or a row or column of a descriptive table.
pub(super) struct Record {
    pub name: String,
    pub estimation: Estimation,
}

impl Record {
    pub(super) fn origin(&self, term: &str, number: &Printed) -> Origin {
        Origin {
            file: self.estimation.file.clone(),
            line: number.line,
            model: self.name.clone(),
            term: term.to_owned(),
        }
    }

    pub(super) fn is_descriptive(&self) -> bool {
        self.estimation.scale == DESCRIPTIVE
    }
}

/// Values in rising order, each with whose it is.
pub(super) struct Pool<T>(Vec<(f64, T)>);

impl<T> Default for Pool<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> FromIterator<(f64, T)> for Pool<T> {
    fn from_iter<I: IntoIterator<Item = (f64, T)>>(values: I) -> Self {
        let mut values = Vec::from_iter(values);
        values.sort_by(|a, b| a.0.total_cmp(&b.0));
        Self(values)
    }
}

impl<T> Pool<T> {
    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn near(&self, value: f64, radius: f64) -> &[(f64, T)] {
        let radius = radius * (1.0 + 1e-9) + value.abs() * 1e-12;
        let start = self.0.partition_point(|(other, _)| *other < value - radius);
        &self.0[start
            ..self
                .0
                .partition_point(|(other, _)| *other <= value + radius)
                .max(start)]
    }

    /// How likely it is that one value falls so near by chance: as often as the others here do, and
    /// as one would that lay anywhere in three powers of ten.
    pub(super) fn chance(&self, value: f64, radius: f64) -> f64 {
        let own = self.near(value, radius).len();
        // A few equal values are one number, printed again. Many are a common one.
        let twins = if own > 4 { own as f64 - 1.0 } else { 0.0 };
        let around = (self.near(value, 9.0 * radius).len() - own) as f64 / 8.0;
        let others = twins.max(around) / self.0.len().max(1) as f64;
        let radius = if radius == 0.0 { 0.5 } else { radius };
        (others + radius / value.abs().max(radius) / 3.5).min(1.0)
    }
}

/// A record, and one of its terms.
pub(super) type Place = (u32, u32);

#[derive(Default)]
pub struct Sources {
    pub(super) records: Vec<Record>,
    /// The estimates, and apart from them the cells of descriptive tables.
    pub(super) values: [Pool<Place>; 2],
    pub(super) counts: [usize; 2],
    pub(super) errors: Pool<()>,
    pub(super) by_obs: HashMap<u64, Vec<u32>>,
    /// Every number without its sign, with its place in `numbers`.
    pub(super) all: Pool<u32>,
    pub(super) numbers: Vec<(Printed, u32)>,
    /// The file, model and term that numbers share.
    pub(super) owners: Vec<(u32, String)>,
    files: Vec<(String, String)>,
}

/// Each row as a record, whose terms are the columns.
fn rows(frame: &Frame) -> impl Iterator<Item = Estimation> {
    let labels = frame.label_columns();
    frame.body.iter().map(move |row| {
        let mut estimation = Estimation::new(Program::Table, row.line()..=row.line());
        estimation.own_name = Some(row.cells[0].text.clone());
        estimation.terms = frame.terms(row, labels);
        estimation
    })
}

impl Sources {
    fn add_numbers<'a>(&mut self, term: &str, numbers: impl IntoIterator<Item = &'a Printed>) {
        self.owners
            .push((self.files.len() as u32 - 1, term.to_owned()));
        let owner = self.owners.len() as u32 - 1;
        self.numbers
            .extend(numbers.into_iter().map(|number| (number.clone(), owner)));
    }

    fn add_record(&mut self, name: String, estimation: Estimation) {
        self.files.push((estimation.file.clone(), name.clone()));
        for term in &estimation.terms {
            self.add_numbers(
                &term.term,
                [&term.beta].into_iter().chain(&term.se).chain(&term.below),
            );
        }
        let Estimation {
            obs,
            r2,
            adj_r2,
            within_r2,
            clusters,
            ..
        } = &estimation;
        self.add_numbers(
            "",
            [obs, r2, adj_r2, within_r2, clusters].into_iter().flatten(),
        );
        self.records.push(Record { name, estimation });
    }

    /// `prefix` goes before each name, such as `main#`.
    pub fn add_found(&mut self, prefix: &str, found: Found) {
        let mut names = found
            .names()
            .names
            .into_iter()
            .map(|name| format!("{prefix}{name}"));
        let place = |it: &Estimation| (it.file.clone(), it.lines.clone());
        let with_t = found
            .estimations
            .iter()
            .filter(|it| implied::has_t_values(it));
        let with_t = HashSet::<_>::from_iter(with_t.map(place));
        for (mut estimation, name) in found.estimations.into_iter().zip(&mut names) {
            implied::restore_zeros(&mut estimation);
            if with_t.contains(&place(&estimation)) {
                implied::name_t_values(&mut estimation);
            }
            let ratios =
                implied::as_ratios(&estimation).map(|it| (format!("{name}, as ratios"), it));
            for (name, estimation) in [(name, estimation)].into_iter().chain(ratios) {
                self.add_record(name, estimation);
            }
        }
        for (frame, name) in found.frames.iter().zip(names) {
            let own = |mut estimation: Estimation| {
                estimation.file.clone_from(&frame.file);
                DESCRIPTIVE.clone_into(&mut estimation.scale);
                estimation
            };
            for column in frame.columns() {
                self.add_record(name.clone(), own(column));
            }
            for row in rows(frame).filter(|row| row.terms.len() > 1) {
                let name = format!("{name} {}", row.own_name.as_deref().unwrap_or_default());
                self.records.push(Record {
                    name,
                    estimation: own(row),
                });
            }
        }
    }

    /// The numbers that a task handed over. A model's own judgments are none.
    pub fn add_result(&mut self, id: &str, result: &Product) {
        let exact = |value: Option<f64>| value.map(Printed::exact);
        let mut estimation = Estimation::default();
        estimation.file = format!("the result of {id}");
        let term = |term: results::Term| {
            let mut read = Term::new(term.name.clone().unwrap_or_default(), exact(term.beta)?);
            (read.se, read.statistic, read.p) = (exact(term.se), exact(term.t), exact(term.p));
            (read.ci_low, read.ci_high) = (
                exact(term.interval.map(|it| it.0)),
                exact(term.interval.map(|it| it.1)),
            );
            Some(read)
        };
        let is_said = |field: &str| {
            result
                .provenance()
                .sources_of(field)
                .any(|(_, it)| matches!(it, results::Source::Model | results::Source::External))
        };
        let number = |field: &str| exact(result.number(field).filter(|_| !is_said(field)));
        if !is_said(results::field::BETA) && !is_said(results::field::TERMS) {
            estimation.terms = result.terms().into_iter().filter_map(term).collect();
        }
        estimation.obs = results::field::SAMPLE_SIZES
            .iter()
            .find_map(|field| number(field));
        [
            estimation.r2,
            estimation.adj_r2,
            estimation.within_r2,
            estimation.clusters,
        ] = ["r2", "adj_r2", "within_r2", "clusters"].map(number);
        self.add_record(String::new(), estimation);
        for field in result
            .keys()
            .filter(|field| !results::field::is_bookkeeping(field))
        {
            self.add_numbers(field, &number(field));
        }
    }

    /// The numbers of a log that stand in none of its tables, such as a `display` prints.
    pub fn add_loose(&mut self, file: &str, text: &str, found: &Found) {
        self.files.push((file.to_owned(), String::new()));
        let rows = found
            .estimations
            .iter()
            .flat_map(|it| &it.terms)
            .map(|term| term.line);
        let rows = HashSet::<u64>::from_iter(
            rows.chain(
                found
                    .frames
                    .iter()
                    .flat_map(|it| &it.body)
                    .map(|row| row.line()),
            ),
        );
        self.add_numbers("", []);
        let owner = self.owners.len() as u32 - 1;
        for (line, number) in text.lines().zip(1..).filter(|(line, number)| {
            line.contains(|c: char| c.is_ascii_digit()) && !rows.contains(number)
        }) {
            if !line.starts_with("> ")
                && !line.starts_with("Iteration")
                && !estimates::is_legend_or_echo(line)
            {
                let printed = |it: estimates::Number| Printed {
                    value: it.value,
                    text: it.text,
                    line: number,
                    slack: it.slack,
                    is_bound: false,
                };
                self.numbers.extend(
                    estimates::scan(&estimates::plain_line(line))
                        .into_iter()
                        .map(|it| (printed(it), owner)),
                );
            }
        }
    }

    /// Call it once all is added.
    pub fn sorted(mut self) -> Self {
        let terms = |is_descriptive: bool| {
            let records = self
                .records
                .iter()
                .zip(0..)
                .filter(move |(record, _)| record.is_descriptive() == is_descriptive);
            records.flat_map(|(record, at)| {
                record
                    .estimation
                    .terms
                    .iter()
                    .zip(0..)
                    .map(move |(term, nth)| (term, (at, nth)))
            })
        };
        self.values = [false, true].map(|kind| {
            terms(kind)
                .map(|(term, place)| (term.beta.value, place))
                .collect()
        });
        self.errors = terms(false)
            .filter_map(|(term, _)| Some((term.se.as_ref().or(term.below.first())?.value, ())))
            .collect();
        for (record, at) in self.records.iter().zip(0..) {
            self.counts[usize::from(record.is_descriptive())] += 1;
            if let Some(obs) = &record.estimation.obs {
                self.by_obs.entry(obs.value as u64).or_default().push(at);
            }
        }
        self.all = self
            .numbers
            .iter()
            .zip(0..)
            .map(|((number, _), at)| (number.value.abs(), at))
            .collect();
        self
    }

    pub fn is_empty(&self) -> bool {
        self.numbers.is_empty()
    }

    /// The numbers that were printed for one term of a model, or for the model as a whole.
    pub(super) fn of_term(&self, origin: &Origin) -> Vec<&Printed> {
        let is_it = |(file, term): &(u32, String)| {
            let (file, model) = &self.files[*file as usize];
            *term == origin.term
                && *model == origin.model
                && (!model.is_empty() || *file == origin.file)
        };
        let owner = self.owners.iter().position(is_it).unwrap_or(usize::MAX);
        let start = self
            .numbers
            .partition_point(|(_, own)| (*own as usize) < owner);
        let own = self.numbers[start..]
            .iter()
            .take_while(|(_, own)| *own as usize == owner);
        own.map(|(number, _)| number).collect()
    }

    /// What stands here in the place that `old` had among the `earlier` results.
    pub(super) fn successor(
        &self,
        earlier: &Self,
        origin: &Origin,
        old: &Printed,
    ) -> Option<Printed> {
        let (then, now) = (earlier.of_term(origin), self.of_term(origin));
        let is_loose = origin.model.is_empty() && origin.line > 0;
        let at = then
            .iter()
            .position(|it| *it == old)
            .filter(|_| then.len() == now.len() && !is_loose)?;
        Some(now[at].clone())
    }

    pub(super) fn number(&self, at: u32) -> (&Printed, Origin) {
        let (number, owner) = &self.numbers[at as usize];
        let (file, term) = &self.owners[*owner as usize];
        let (file, model) = self.files[*file as usize].clone();
        (
            number,
            Origin {
                file,
                line: number.line,
                model,
                term: term.clone(),
            },
        )
    }
}
