//! What a person may choose about a table. A figure shares the part that says what is shown and
//! what it is called.

use std::collections::HashMap;

use system::{Result, invalid, text};

use super::entries::{Entry, Estimate, Results};
use super::names::{Labels, Name, Pattern};
use super::words::Words;
use crate::language::Language;

/// The template for the panels of a written table, which keep their titles as they are.
pub const OWN_PANELS: &str = "{{table_panel}}";

/// A Yes or No for each task: whether it has any of these terms or absorbed effects.
#[derive(Clone, Debug)]
pub struct Indicator {
    pub label: Words,
    pub patterns: Vec<Pattern>,
}

impl Indicator {
    pub fn covers(&self, name: &Name) -> bool {
        self.patterns.iter().any(|pattern| pattern.matches(name))
    }

    /// `None` where the result does not tell: a written table may leave terms out, and many
    /// estimators do not list what they absorb.
    pub fn holds(&self, entry: &Entry, is_absorbed_anywhere: bool) -> Option<bool> {
        let absorbed = entry.absorbed();
        let mut names = entry
            .estimates
            .iter()
            .map(|estimate| &estimate.name)
            .chain(&absorbed);
        if names.any(|name| self.covers(name)) {
            return Some(true);
        }
        // R writes a factor's level straight after its name, and Stata's `xi` has its own way.
        let may_be_level = |estimate: &Estimate| {
            let name = estimate.name.written.trim_start_matches("_I");
            self.patterns
                .iter()
                .any(|pattern| name.starts_with(&pattern.name.written))
        };
        let is_known = !is_absorbed_anywhere
            || (entry.tells_its_effects() && !entry.estimates.iter().any(may_be_level));
        (is_known && !entry.is_written()).then_some(false)
    }
}

/// Templates are filled from each task's own keys.
#[derive(Clone, Debug, Default)]
pub struct Content {
    /// The terms to show, in order; empty means all.
    pub keep: Vec<Pattern>,
    pub drop: Vec<Pattern>,
    pub labels: Labels,
    pub indicators: Vec<Indicator>,
    /// Each a label and a template.
    pub rows: Vec<(Words, String)>,
    /// A template in place of each task's title.
    pub heading: Option<String>,
    /// Templates, outermost first.
    pub group_by: Vec<String>,
    pub panel_by: Option<String>,
    pub caption: Option<Words>,
    /// An empty one leaves out the note that is written unasked.
    pub notes: Vec<Words>,
    pub language: Language,
}

impl Content {
    fn place(&self, name: &Name) -> Option<usize> {
        self.keep.iter().position(|pattern| pattern.matches(name))
    }

    pub(super) fn is_indicated(&self, name: &Name) -> bool {
        self.indicators
            .iter()
            .any(|indicator| indicator.covers(name))
    }

    /// A term that an indicator stands for is left out, unless it is kept.
    pub fn shows(&self, name: &Name) -> bool {
        let is_kept = if self.keep.is_empty() {
            !self.is_indicated(name)
        } else {
            self.place(name).is_some()
        };
        is_kept && !self.drop.iter().any(|pattern| pattern.matches(name))
    }

    /// The terms to show, in order.
    pub fn terms(&self, results: &Results) -> Vec<Name> {
        let mut names = results.term_names();
        names.retain(|name| self.shows(name));
        names.sort_by_cached_key(|name| self.place(name));
        let mut rows: Vec<Name> = Vec::new();
        let mut labelled: HashMap<String, usize> = HashMap::new();
        for name in names {
            let label = self.labels.term(&name, self.language).plain;
            // One label is one row, unless a result has both terms.
            let is_free = |at: &&usize| {
                !results.present().any(|entry| {
                    entry
                        .estimate(&name)
                        .and(entry.estimate(&rows[**at]))
                        .is_some()
                })
            };
            match labelled.get(&label).filter(is_free) {
                Some(at) => rows[*at].also.push(name.key),
                None => {
                    labelled.insert(label, rows.len());
                    rows.push(name);
                }
            }
        }
        rows
    }

    /// What stands for a task: its title, or else its outcome, or else its id.
    pub fn heading(&self, entry: &Entry) -> Words {
        let spec = &entry.task.spec;
        let untitled = Some(entry.text("depvar"))
            .filter(|outcome| !outcome.is_empty())
            .filter(|_| spec.title.is_none() && spec.description.is_none());
        let heading = self
            .heading
            .as_ref()
            .map(|template| entry.fill(template))
            .or(untitled);
        match heading.as_ref().unwrap_or(&entry.column.title) {
            heading if heading.is_empty() => Words::default(),
            heading => self.labels.or_name(heading),
        }
    }

    /// "Panel A: …", unless the name says which panel it is.
    pub fn panel_title(&self, nth: usize, name: &str) -> Words {
        let label = self.labels.or_name(name);
        if label.plain.starts_with("Panel ") || self.panel_by.as_deref() == Some(OWN_PANELS) {
            return label;
        }
        let letter = ('A'..='Z')
            .nth(nth)
            .map_or_else(|| (nth + 1).to_string(), String::from);
        Words::join(
            &[Words::new(&format!("Panel {letter}")), label],
            self.language.pick(": ", "："),
        )
    }

    /// Refuses what is surely a slip, and returns warnings for what may be one.
    pub fn check(&self, results: &Results) -> Result<Vec<String>> {
        let groups = self
            .group_by
            .iter()
            .map(|template| ("--group-by", template));
        for (flag, template) in groups.chain(
            self.panel_by
                .iter()
                .map(|template| ("--panel-by", template)),
        ) {
            let is_key = results
                .present()
                .any(|entry| entry.task.spec.keys.contains_key(template));
            if is_key || (flag == "--panel-by" && !template.contains("{{")) {
                return Err(invalid!(
                    "{flag} takes a template; for a key, write '{{{{{template}}}}}'"
                ));
            }
            results.check_template(flag, template)?;
        }
        self.rows
            .iter()
            .try_for_each(|(_, template)| results.check_template("--row", template))?;
        self.heading
            .iter()
            .try_for_each(|template| results.check_template("--heading", template))?;
        if !results.present().any(Entry::is_done) {
            return Ok(Vec::new());
        }

        let mut names = results.term_names();
        let known = match text::list_first(names.iter().map(|name| &name.written), 20) {
            known if known.is_empty() => "the results have no terms".to_owned(),
            known => format!("the terms are {known}"),
        };
        let mut warnings: Vec<_> = self
            .keep
            .iter()
            .filter(|pattern| !results.estimates().any(|it| pattern.matches(&it.name)))
            .map(|pattern| format!("--keep {} matches no term; {known}", pattern.name.written))
            .collect();
        if let Some(warning) = warnings.first()
            && results.is_complete()
        {
            return Err(invalid!("{warning}"));
        }
        names.extend(results.present().flat_map(Entry::absorbed));
        let is_unused = |pattern: &Pattern| !names.iter().any(|name| pattern.matches(name));
        let indicated = self
            .indicators
            .iter()
            .flat_map(|indicator| &indicator.patterns);
        let unused = self
            .drop
            .iter()
            .map(|pattern| ("--drop", pattern))
            .chain(indicated.map(|p| ("--indicate", p)))
            .filter(|(_, pattern)| is_unused(pattern));
        warnings.extend(unused.map(|(flag, pattern)| {
            format!("{flag} {} matches nothing; {known}", pattern.name.written)
        }));
        Ok(warnings)
    }
}

/// What stands under a coefficient.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Below {
    Se,
    T,
    P,
    Ci,
    None,
}

#[derive(Clone, Debug)]
pub struct Style {
    pub content: Content,
    /// For every row. Without it, a regression's row gets three, or more where an estimate would
    /// show as zero.
    pub digits: Option<usize>,
    /// For the terms and fields that match; the last match holds.
    pub row_digits: Vec<(Pattern, usize)>,
    pub star_levels: Vec<f64>,
    /// The fields to show, in order; empty means all.
    pub fields: Vec<String>,
    /// Without it, the standard error, unless `fields` leaves that out.
    pub below: Option<Below>,
    pub transpose: bool,
    /// Head a regression's columns with their ids, and not with (1), (2) and so on.
    pub with_ids: bool,
}

impl Default for Style {
    fn default() -> Self {
        Self {
            content: Content::default(),
            digits: None,
            row_digits: vec![],
            star_levels: vec![0.1, 0.05, 0.01],
            fields: vec![],
            below: None,
            transpose: false,
            with_ids: false,
        }
    }
}

impl Style {
    pub fn digits_of(&self, name: &Name) -> Option<usize> {
        self.row_digits
            .iter()
            .rfind(|(pattern, _)| pattern.matches(name))
            .map(|(_, digits)| *digits)
            .or(self.digits)
    }
}
