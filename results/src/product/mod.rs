//! A result with what is known of each value. Its JSON is the flat object that programs write and
//! users read.

pub(crate) mod copy;
pub(crate) mod interval;
pub(crate) mod provenance;
pub(crate) mod term;
pub(crate) mod written;

use std::collections::HashMap;
use std::ops::Deref;

use provenance::{Citation, Provenance, Source};
use serde_json::Value;
use system::{Fields, files, text};
use term::{Digits, Scale, Term, decimals_of};

use crate::field::{BETA, P, P_MAX, SE, TERM, TERMS, is_bookkeeping};

#[derive(Clone, Debug, Default)]
pub struct Product {
    fields: Fields,
    provenance: Provenance,
}

/// A field of a result, a number inside one, or one of its terms.
pub struct Datum<'a> {
    pub field: &'a str,
    pub path: String,
    /// As a person is shown it.
    pub value: String,
    pub source: &'a Source,
    /// Set where code read it in an estimation table.
    pub citation: Option<&'a Citation>,
}

impl Deref for Product {
    type Target = Fields;

    fn deref(&self) -> &Fields {
        &self.fields
    }
}

impl Product {
    pub fn new(fields: Fields, provenance: Provenance) -> Self {
        Self { fields, provenance }
    }

    /// The number at a path as its program printed it, where the result's own digits may be others.
    pub fn printed(&self, path: &str) -> Option<&str> {
        match self.provenance.sources.get(path) {
            Some(Source::Log { text, .. }) => Some(text),
            _ => self.provenance.printed.get(path).map(String::as_str),
        }
    }

    /// How far the number at a path is known. One that code read in a table has the digits that
    /// were printed, and one that a program handed over has all.
    pub fn digits(&self, path: &str, value: f64) -> Digits {
        if let Some(text) = self.printed(path) {
            return estimates::result::number(&text.into()).map(|printed| printed.decimals());
        }
        let whole = value.abs().log10().floor().max(-1.0) as i32 + 1;
        match self.fields.get("program")?.as_str()? {
            // Stata prints seven digits, less the zeros at their end.
            "stata" => Some(decimals_of(value).max(7 - whole)),
            _ => Some(decimals_of(value)),
        }
    }

    pub fn provenance(&self) -> &Provenance {
        &self.provenance
    }

    /// A field as a number, at the best precision known, so that nothing is rounded twice.
    pub fn number(&self, field: &str) -> Option<f64> {
        self.number_at(field, self.fields.get(field)?)
    }

    fn number_at(&self, path: &str, value: &Value) -> Option<f64> {
        let number = match value {
            Value::String(text) => text.trim().parse().ok(),
            Value::Number(number) => self
                .printed(path)
                .and_then(|text| text.parse().ok())
                .or(number.as_f64()),
            _ => None,
        };
        number.filter(|number| number.is_finite())
    }

    fn scale(&self) -> Scale {
        Scale::named(
            self.fields
                .get("scale")
                .and_then(Value::as_str)
                .unwrap_or_default(),
        )
    }

    /// The coefficient in the result's own fields, any of which may be absent.
    pub fn flat_term(&self) -> Term {
        Term::read(self, &self.fields, None)
    }

    /// `None` unless `terms` lists coefficients, since it may also be a field of the user's that means something else.
    pub fn term_objects(&self) -> Option<Vec<&Fields>> {
        let is_named = |fields: &&Fields| {
            fields
                .get(TERM)
                .is_some_and(|name| name.is_string() || name.is_number())
        };
        self.fields
            .get(TERMS)?
            .as_array()?
            .iter()
            .map(|item| item.as_object().filter(is_named))
            .collect()
    }

    /// The coefficients that it lists, each with its own fields.
    pub fn listed_terms(&self) -> Vec<(Term, &Fields)> {
        let mut counts = HashMap::new();
        let mut terms = Vec::new();
        for (nth, fields) in self.term_objects().into_iter().flatten().enumerate() {
            let mut term = Term::read(self, fields, Some(nth));
            // A model with several equations repeats its names, and none may hide another.
            let name = text::of_value(&fields[TERM]);
            let count = *counts
                .entry(name.clone())
                .and_modify(|count| *count += 1)
                .or_insert(1);
            term.name = Some(if count == 1 {
                name.into_owned()
            } else {
                format!("{name} ({count})")
            });
            terms.push((term, fields));
        }
        for (term, fields) in &mut terms {
            let name = text::of_value(&fields[TERM]).into_owned();
            if counts[name.as_str()] > 1 {
                let own = fields
                    .iter()
                    .filter(|(key, _)| ![TERM, BETA, SE, P, "stars"].contains(&key.as_str()));
                let words = text::join(own.filter_map(|(_, value)| value.as_str()), " ");
                term.repeated = Some((name, words));
            }
        }
        // A term near 1 may not show by itself that it is a ratio.
        if terms.iter().any(|(term, _)| term.has_log_error) {
            let is_linear =
                |term: &Term| !term.has_log_error && (term.t.is_some() || term.beta < Some(0.0));
            let is_ratio =
                terms.iter().filter(|(term, _)| is_linear(term)).count() * 2 < terms.len();
            for (term, _) in &mut terms {
                term.has_log_error = is_ratio;
                term.scale = if is_ratio {
                    Scale::Ratio
                } else {
                    Scale::Coefficient
                };
            }
        }
        terms
    }

    /// Those that it lists, or else the one in its own fields.
    pub fn terms(&self) -> Vec<Term> {
        let listed: Vec<Term> = self
            .listed_terms()
            .into_iter()
            .map(|(term, _)| term)
            .collect();
        if listed.is_empty() && self.fields.contains_key(BETA) {
            vec![self.flat_term()]
        } else {
            listed
        }
    }

    /// One for each field, for each number where a model reported several in one, and for each
    /// term.
    pub fn data<'a>(&'a self) -> Vec<Datum<'a>> {
        let Provenance {
            sources, citations, ..
        } = &self.provenance;
        let mut data = Vec::new();
        for (field, value) in self.fields.iter().filter(|(field, _)| *field != P_MAX) {
            let mut add = |path: String, value: String, source: Option<&'a Source>| {
                let source = source.unwrap_or(&Source::Program);
                let citation = if *source == Source::Program {
                    citations.get(&path)
                } else {
                    None
                };
                data.push(Datum {
                    field,
                    path,
                    value,
                    source,
                    citation,
                });
            };
            let mut own_sources = self.provenance.sources_of(field).peekable();
            match value.as_array() {
                Some(terms) if field == TERMS && terms.iter().all(Value::is_object) => {
                    for (nth, term) in terms.iter().enumerate() {
                        let source = sources
                            .get(&format!("{TERMS}[{nth}].{BETA}"))
                            .or(sources.get(field));
                        add(format!("{TERMS}[{nth}]"), in_few_words(term), source);
                    }
                }
                _ if own_sources.peek().is_none() => {
                    add(field.clone(), text::of_value(value).into(), None)
                }
                _ => own_sources.for_each(|(path, source)| {
                    add(path.clone(), text::of_value(value).into(), Some(source))
                }),
            }
        }
        data
    }
}

fn in_few_words(term: &Value) -> String {
    let [name, beta, se] = [TERM, BETA, SE].map(|field| text::of_value(&term[field]));
    if term[SE].is_null() {
        format!("{name}: {beta}")
    } else {
        format!("{name}: {beta} ({se})")
    }
}

/// A result as a model is shown it. A regression's loses what would only cost tokens.
pub fn abridged(result: &Fields) -> String {
    let mut result = result.clone();
    if let Some(Value::Array(terms)) = result.get_mut(TERMS) {
        for term in terms
            .iter_mut()
            .filter_map(Value::as_object_mut)
            .filter(|term| term.contains_key(BETA))
        {
            term.retain(|key, _| [TERM, BETA, SE, P].contains(&key.as_str()));
        }
        result.retain(|field, value| {
            !value.is_null() && (!is_bookkeeping(field) || (field == "scale" && value != "coef"))
        });
        // Last, so that a cut spares the rest.
        let terms = result.shift_remove(TERMS);
        result.extend(terms.map(|terms| (TERMS.to_owned(), terms)));
    }
    files::to_json(&result)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_value_knows_its_origin_and_its_printed_digits() {
        let provenance = json!({
            "sources": {"r2": {"from": "log", "line": 7, "text": "0.1849"}, "note": {"from": "model"}},
            "citations": {"terms[0]": {"log": "a.log", "line": 3, "quote": "x | .250"}},
            "printed": {"terms[0].beta": ".250"},
        });
        let fields = json!({"r2": 0.18, "note": "fine", "terms": [{"term": "x", "beta": 0.25}]});
        let product = Product::new(
            serde_json::from_value(fields).unwrap(),
            serde_json::from_value(provenance).unwrap(),
        );
        assert_eq!(product.number("r2"), Some(0.1849));
        assert_eq!(
            product.printed(&product.terms()[0].path(BETA)),
            Some(".250")
        );
        let data = product.data();
        assert_eq!(data[1].source, &Source::Model);
        assert_eq!(data[2].citation.unwrap().line, 3);
    }
}
