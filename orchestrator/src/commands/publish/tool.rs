//! `table` and `plot` as a model's tools. Their parameters are made from the commands' flags, so the two cannot drift.

use std::sync::Arc;

use board_core::Board;
use clap::{Arg, ArgAction, CommandFactory};
use futures_util::future::BoxFuture;
use model::ToolSpec;
use serde_json::{Value, json};
use subagent::{Runtime, Tool};
use system::{Fields, Result, invalid, key, text};

use super::saved::Saved;
use super::selection::Files;
use super::source::Source;
use super::{content, destination};
use crate::lead::Columns;

/// `save` would write the settings, which no model may.
const NOT_OFFERED: [&str; 4] = ["output", "save", "json", "fanout"];

pub struct Publish {
    command: &'static str,
    about: &'static str,
    output: &'static str,
    runtime: Arc<Runtime>,
    columns: Arc<Columns>,
}

fn parameter(flag: &Arg) -> Option<String> {
    flag.get_long()
        .filter(|long| !NOT_OFFERED.contains(long))
        .map(|long| long.replace('-', "_"))
}

fn schema(flag: &Arg) -> Value {
    let help = flag
        .get_help()
        .map(ToString::to_string)
        .unwrap_or_default()
        .replace("; may be repeated", "");
    let form = flag
        .get_value_names()
        .into_iter()
        .flatten()
        .find(|form| form.contains('='));
    let description = form.map_or(help.clone(), |form| format!("{form}. {help}"));
    let mut schema = match flag.get_action() {
        ArgAction::SetTrue => return json!({"type": "boolean", "description": description}),
        ArgAction::Append => json!({"type": "array", "items": {"type": "string"}}),
        _ => json!({"type": "string"}),
    };
    let choices: Vec<String> = flag
        .get_possible_values()
        .iter()
        .map(|value| value.get_name().to_owned())
        .collect();
    if !choices.is_empty() {
        schema["enum"] = json!(choices);
    }
    schema["description"] = json!(description);
    schema
}

/// A model may give one value for a list, or an object for a list of NAME=TEXT.
fn words(flag: &Arg, value: &Value) -> Vec<String> {
    let long = flag.get_long().unwrap_or_default();
    let parsed = value
        .as_str()
        .and_then(|text| serde_json::from_str::<Value>(text).ok())
        .filter(|value| value.is_array() || value.is_object());
    let values = match parsed.as_ref().unwrap_or(value) {
        value if !flag.get_action().takes_values() => {
            return Vec::from_iter((text::of_value(value) == "true").then(|| format!("--{long}")));
        }
        Value::Array(items) => items
            .iter()
            .map(|item| text::of_value(item).into_owned())
            .collect(),
        Value::Object(pairs) => pairs
            .iter()
            .map(|(name, value)| format!("{name}={}", text::of_value(value)))
            .collect(),
        // Models fill in every optional field.
        value if key::is_empty(value) && long != "heading" => Vec::new(),
        value => vec![text::of_value(value).into_owned()],
    };
    values
        .iter()
        .map(|value| format!("--{long}={value}"))
        .collect()
}

impl Publish {
    pub fn table(runtime: &Arc<Runtime>, columns: &Arc<Columns>) -> Self {
        let about = "Lay out the results of the tasks in a `table`, with stars and notes, ready \
                     for a paper. It returns the table as text.";
        let output = "a file ending in .docx (Word), .tex, .xlsx, .md or .html; without it, \
                      nothing is written";
        Self {
            command: "table",
            about,
            output,
            runtime: runtime.clone(),
            columns: columns.clone(),
        }
    }

    pub fn plot(runtime: &Arc<Runtime>, columns: &Arc<Columns>) -> Self {
        let about = "Draw the estimates of the tasks in a `table`: coefficients, an event study \
                     or a specification curve.";
        Self {
            command: "plot",
            about,
            output: "a file ending in .pdf, .png or .svg",
            ..Self::table(runtime, columns)
        }
    }

    fn flags(&self) -> Vec<(String, Arg)> {
        let mut grammar = Saved::command();
        grammar.build();
        grammar
            .find_subcommand(self.command)
            .into_iter()
            .flat_map(clap::Command::get_arguments)
            .filter_map(|flag| Some((parameter(flag)?, flag.clone())))
            .collect()
    }

    /// Messages name flags, and the model knows them as parameters.
    fn reworded(&self, message: &str) -> String {
        let reword = |message: String, (name, _): &(String, Arg)| {
            message.replace(
                &format!("--{}", name.replace('_', "-")),
                &format!("`{name}`"),
            )
        };
        self.flags()
            .iter()
            .fold(message.replace("`orchestrator plot`", "make_plot"), reword)
    }

    fn parse(&self, sources: &[String], mut given: Fields) -> Result<Saved> {
        let mut arguments = vec![self.command.to_owned()];
        for (name, flag) in self.flags() {
            let key = given
                .keys()
                .find(|key| key::canonical(key) == name)
                .cloned();
            arguments.extend(
                key.and_then(|key| given.remove(&key))
                    .iter()
                    .flat_map(|value| words(&flag, value)),
            );
        }
        if let Some(key) = given.keys().next() {
            return Err(invalid!(
                "there is no parameter `{key}`; choose from {}",
                text::join(self.flags().into_iter().map(|(name, _)| name), ", ")
            ));
        }
        let mut rows = arguments
            .iter()
            .filter_map(|word| content::pair(word.strip_prefix("--row=")?));
        if let Some((label, _)) =
            rows.find(|(_, value)| estimates::result::number(&json!(value)).is_some())
        {
            return Err(invalid!(
                "the row {label} would be a number that you typed; have the tasks report it as a \
                 field"
            ));
        }
        arguments.push("--".to_owned());
        arguments.extend_from_slice(sources);
        Saved::parse_entry(&arguments)
    }

    fn make(&self, input: &Value, max_bytes: usize) -> Result<String> {
        let mut given = input.as_object().cloned().unwrap_or_default();
        given.retain(|_, value| !value.is_null());
        let mut take = |key: &str| given.remove(key).filter(|value| !key::is_empty(value));
        let sources =
            match take("table").ok_or_else(|| invalid!("give the `table` that the tasks name"))? {
                Value::Array(sources) => sources
                    .iter()
                    .map(|it| text::of_value(it).into_owned())
                    .collect(),
                Value::String(sources) if sources.matches('#').count() > 1 => {
                    sources.split_whitespace().map(str::to_owned).collect()
                }
                source => vec![text::of_value(&source).into_owned()],
            };
        let output = take("output").map(|value| text::of_value(&value).into_owned());
        let command = self.parse(&sources, given)?;
        let own = Source::read(self.columns.board()?)?;
        let project = &self.runtime.project;
        let source = if command.select(&own, Files::Refused).is_ok() {
            own
        } else {
            Source::holding(Board::open(project)?, &sources[0])?
        };
        let selection = command.select(&source, Files::Refused)?;
        let mut lines = Vec::new();
        let mut warnings = selection.gaps();
        if let Some(output) = &output {
            self.runtime.allow_write(output)?;
            let real = destination::real_path(&project.path(output))?;
            destination::check_free(&source, &real)?;
            let written = command.write(&source, &real, Files::Refused)?;
            let land = || self.columns.journal().write(&real, &written.bytes);
            warnings.extend(
                destination::writer_for(project, &source.tasks, &real)?.write_by(
                    &real,
                    &written.bytes,
                    land,
                )?,
            );
            warnings.extend(written.warnings);
            lines.push(format!("Wrote {output}."));
        }
        let shown = match &command {
            Saved::Table(args) => Some(args.as_text(&source, &selection)?),
            Saved::Plot(_) if output.is_none() => {
                return Err(invalid!("give `output`, {}", self.output));
            }
            Saved::Plot(_) => None,
        };
        warnings.extend(
            shown
                .iter()
                .filter(|_| output.is_none())
                .flat_map(|shown| shown.warnings.clone()),
        );
        lines.extend(
            warnings
                .iter()
                .map(|warning| format!("Warning: {}", self.reworded(warning))),
        );
        lines.extend(
            shown.map(|shown| text::clip(&text::lossy(&shown.bytes), max_bytes).into_owned()),
        );
        Ok(lines.join("\n"))
    }
}

impl Tool for Publish {
    fn spec(&self) -> ToolSpec {
        let mut properties = json!({
            "table": {"type": "string", "description": "the CSV path that tasks name, or ID#NAME,NAME for a task's own estimations"},
            "output": {"type": "string", "description": self.output},
        });
        for (name, flag) in self.flags() {
            properties[name] = schema(&flag);
        }
        let required: &[&str] = if self.command == "plot" {
            &["table", "output"]
        } else {
            &["table"]
        };
        ToolSpec::new(
            &format!("make_{}", self.command),
            self.about,
            properties,
            required,
        )
    }

    fn comes_last(&self) -> bool {
        true
    }

    fn call<'a>(&'a self, input: &'a Value, max_bytes: usize) -> BoxFuture<'a, Result<String>> {
        Box::pin(async move {
            self.make(input, max_bytes)
                .map_err(|error| invalid!("{}", self.reworded(&error.to_string())))
        })
    }
}
