//! The one table of a task's fields. Reading, slips, flags, tool schemas and digests all follow it.

use serde_json::{Value, json};
use system::key::{canonical, list, string};
use system::{Result, Span, TaskId, files, invalid, text};

use super::pool::Pool;

/// How a value is read. A spreadsheet gives only text, so each kind is accepted as text too.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Id,
    Text,
    Command,
    /// Text, or the JSON that it would spell.
    Json,
    /// A name, or a word for no.
    Group,
    /// Only the word `agent`.
    Agent,
    Boolean,
    Integer,
    /// A whole number from 1.
    Count,
    Span,
    Pool,
    Ids,
    Names,
    Paths,
    /// A list whose items may hold commas.
    Phrases,
    /// One path, or a list of them that is kept as text.
    Tables,
    /// Names, or `none`.
    Tools,
}

pub struct Field {
    pub name: &'static str,
    pub kind: Kind,
    /// Of its flag. A field with none has no flag.
    pub help: &'static str,
    pub help_for_model: &'static str,
    pub value_name: Option<&'static str>,
    pub flag_alias: Option<&'static str>,
    /// Whether a change to it makes a result stale.
    pub affects_result: bool,
    /// Whether a derived id follows from its value as that was typed, and not as it was read.
    /// People's boards and scripts hold those ids, so this never changes.
    pub(super) is_hashed_as_typed: bool,
}

pub const FIELDS: &[Field] = &[
    field("id", Kind::Id, "Its id [default: a new one]").for_model("a short unique name"),
    field("title", Kind::Text, "A label")
        .for_model("a short label in the user's language; in a table, its column's heading"),
    field("description", Kind::Text, "The instruction for the agent")
        .for_model("the whole instruction; its reader knows nothing else")
        .affecting_result(),
    field(
        "run",
        Kind::Command,
        "A command to run, in place of an agent",
    )
    .for_model(
        "a shell command, in place of an agent; {{answer:ID}} in it is that decision's answer, \
         already quoted",
    )
    .affecting_result(),
    field(
        "on_failure",
        Kind::Agent,
        "`agent` lets an agent take over if the command fails",
    ),
    field(
        "owner_pool",
        Kind::Pool,
        "A glob over teammates' names, or `user` for a decision",
    )
    .for_model("glob over teammates' names, default any; or user, for a person's decision")
    .flag_alias("pool"),
    field(
        "answer_choices",
        Kind::Phrases,
        "The only answers that settle a decision",
    )
    .for_model("for a decision: the only answers that settle it")
    .affecting_result()
    .hashed_as_typed(),
    field("needs", Kind::Names, "Skills that the teammate must have")
        .for_model("skills that the teammate must have"),
    field(
        "blocked_by",
        Kind::Ids,
        "Ids, or globs over them, that must be done first",
    )
    .for_model("ids that must be done first")
    .affecting_result(),
    field("priority", Kind::Integer, "Higher runs first").for_model("higher runs first"),
    field("report", Kind::Names, "Fields that the result must have")
        .for_model(
            "fields that the result must have; their numbers are checked against its tools' output",
        )
        .affecting_result(),
    field(
        "estimates_from",
        Kind::Text,
        "The file that it writes its regression table to, or `output`; end it in #NAME to \
         pick one of several",
    )
    .for_model(
        "where code reads its regression table of Stata, R or Python: output, or a log that it \
         writes; add #NAME to pick one of several",
    )
    .value_name("FILE")
    .affecting_result()
    .hashed_as_typed(),
    field(
        "main_term",
        Kind::Text,
        "The term whose estimate fills beta, se and p",
    )
    .for_model("the coefficient of interest, as the program names it")
    .value_name("TERM")
    .affecting_result()
    .hashed_as_typed(),
    field(
        "result_schema",
        Kind::Json,
        "A JSON Schema that the result must follow, or a file that holds one",
    )
    .for_model(
        "a JSON Schema for the result, as text or a file's path. Enums and bounded scores are \
         judgments; \"x-quotes\": \"KEY\" on a string demands a verbatim quote of that key",
    )
    .value_name("SCHEMA")
    .affecting_result()
    .hashed_as_typed(),
    field(
        "unverified",
        Kind::Names,
        "Result fields that are judgments, and need no evidence",
    )
    .for_model("the result's fields that are judgments")
    .affecting_result(),
    field(
        "check",
        Kind::Command,
        "A command that must exit 0 before the task is done",
    )
    .for_model("a command that must exit 0")
    .affecting_result(),
    field(
        "work_dir",
        Kind::Text,
        "The folder that it works in, from which its inputs and outputs start too",
    )
    .for_model("the folder that it works in; default the project's")
    .value_name("DIR")
    .affecting_result()
    .hashed_as_typed(),
    field(
        "inputs",
        Kind::Paths,
        "Files, folders or globs that it reads",
    )
    .for_model("files that it reads; a change makes its result stale")
    .flag_alias("input")
    .affecting_result(),
    field("outputs", Kind::Paths, "Files that it must leave behind")
        .for_model("files that it must write")
        .flag_alias("output")
        .affecting_result(),
    field(
        "table",
        Kind::Tables,
        "The CSV in which it is a column; may be repeated",
    )
    .for_model("a CSV path; each task becomes a column"),
    field("column", Kind::Count, "Its place in the table, from 1"),
    field(
        "tools",
        Kind::Tools,
        "The only tools that its agent may call, or `none`",
    )
    .for_model(
        "the only tools that its agent may call; [\"none\"] with result_schema makes it one cheap \
         request",
    ),
    field(
        "token_limit",
        Kind::Count,
        "The tokens that one attempt may spend",
    )
    .for_model("the most tokens that it may spend; default 3000000"),
    field(
        "max_turns",
        Kind::Count,
        "The model calls that one attempt may make",
    ),
    field(
        "timeout",
        Kind::Span,
        "The time that one attempt may take, such as 90s, 5m or 2h",
    ),
    field("max_attempts", Kind::Count, "How often it may be tried"),
    field(
        "strict_shell",
        Kind::Boolean,
        "Fail its commands when any line or any part of a pipe fails [default: as the settings \
         say]",
    )
    .affecting_result()
    .hashed_as_typed(),
    field(
        "private_view",
        Kind::Boolean,
        "Work in a private view, whose changes land only if it passes [default: as the settings \
         say]",
    )
    .affecting_result()
    .hashed_as_typed(),
    field(
        "may_change",
        Kind::Paths,
        "The only paths and globs that it may change, besides its outputs",
    )
    .for_model("the only paths and globs that it may change")
    .affecting_result()
    .hashed_as_typed(),
    field(
        "needs_review",
        Kind::Boolean,
        "Keep its changes aside until you accept them [default: as the settings say]",
    )
    .for_model("true: nothing lands until the user runs `orchestrator task accept`"),
    field("uses", Kind::Names, "Slots to hold while it runs").for_model(
        "slots to hold while it runs, such as stata or {{file}}; one task at a time unless the \
         settings say more",
    ),
    field("solve_once", Kind::Group, "")
        .for_model(
            "a name shared by tasks that differ only in {{keys}}: an agent writes one command for \
             all, and others check it",
        )
        .affecting_result()
        .hashed_as_typed(),
];

const fn field(name: &'static str, kind: Kind, help: &'static str) -> Field {
    Field {
        name,
        kind,
        help,
        help_for_model: help,
        value_name: None,
        flag_alias: None,
        affects_result: false,
        is_hashed_as_typed: false,
    }
}

impl Field {
    const fn for_model(self, help_for_model: &'static str) -> Self {
        Self {
            help_for_model,
            ..self
        }
    }

    const fn value_name(self, name: &'static str) -> Self {
        Self {
            value_name: Some(name),
            ..self
        }
    }

    const fn flag_alias(self, alias: &'static str) -> Self {
        Self {
            flag_alias: Some(alias),
            ..self
        }
    }

    const fn affecting_result(self) -> Self {
        Self {
            affects_result: true,
            ..self
        }
    }

    const fn hashed_as_typed(self) -> Self {
        Self {
            is_hashed_as_typed: true,
            ..self
        }
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        FIELDS.iter().find(|field| field.name == name)
    }

    /// What a model is told of it.
    pub fn schema(&self) -> Value {
        let mut schema = match self.kind {
            Kind::Boolean => json!({"type": "boolean"}),
            Kind::Integer | Kind::Count => json!({"type": "integer"}),
            Kind::Ids | Kind::Names | Kind::Paths | Kind::Phrases | Kind::Tools => {
                json!({"type": "array", "items": {"type": "string"}})
            }
            _ => json!({"type": "string"}),
        };
        schema["description"] = json!(self.help_for_model);
        schema
    }
}

impl Kind {
    pub fn is_list(self) -> bool {
        matches!(
            self,
            Self::Pool
                | Self::Ids
                | Self::Names
                | Self::Paths
                | Self::Phrases
                | Self::Tables
                | Self::Tools
        )
    }

    /// The value as it is stored. An error reads on from the field's name.
    pub(super) fn read(self, value: Value) -> Result<Value> {
        let wrong = |error| invalid!("is wrong: {error}");
        let id = |text: &str| text.trim().parse::<TaskId>().map_err(wrong);
        Ok(match self {
            Self::Id => json!(id(&string(value)?)?),
            Self::Group if matches!(boolean(&value), Ok(false)) => Value::Null,
            Self::Text | Self::Group => string(value)?.into(),
            Self::Command => string(value)?.replace("\r\n", "\n").into(),
            Self::Json => text::of_value(&value).into(),
            Self::Agent if canonical(&text::of_value(&value)) == "agent" => "agent".into(),
            Self::Agent => return Err(invalid!("can only be \"agent\", not {value}")),
            Self::Boolean => boolean(&value)?.into(),
            Self::Integer => integer(&value)
                .ok_or_else(|| invalid!("must be a whole number, not {value}"))?
                .into(),
            Self::Count => count(&value)?.into(),
            Self::Span => json!(string(value)?.parse::<Span>().map_err(wrong)?),
            Self::Pool => json!(Pool::new(list(value)?)?),
            Self::Ids => json!(
                list(value)?
                    .iter()
                    .map(|text| id(text))
                    .collect::<Result<Vec<_>>>()?
            ),
            Self::Tables if value.is_array() => files::to_json(&list(value)?).into(),
            Self::Tables => string(value)?.trim().into(),
            Self::Tools if canonical(&list(value.clone())?.concat()) == "none" => json!([]),
            Self::Names | Self::Paths | Self::Phrases | Self::Tools => list(value)?.into(),
        })
    }
}

fn boolean(value: &Value) -> Result<bool> {
    match text::of_value(value).trim().to_lowercase().as_str() {
        "true" | "yes" | "y" | "on" | "1" | "1.0" | "是" => Ok(true),
        "false" | "no" | "n" | "off" | "0" | "0.0" | "否" => Ok(false),
        _ => Err(invalid!("must be true or false, not {value}")),
    }
}

/// Spreadsheets and pandas write 3 as `3.0` or `3E+00`, and Chinese keyboards as `３`.
fn integer(value: &Value) -> Option<i64> {
    let narrow = |c: char| {
        if ('！'..='～').contains(&c) {
            char::from((c as u32 - 0xfee0) as u8)
        } else {
            c
        }
    };
    let text: String = text::of_value(value).trim().chars().map(narrow).collect();
    let text = text.replace('\u{2212}', "-");
    // `1.000` may mean a thousand.
    let is_ambiguous = text.ends_with(".000");
    let as_float = || {
        text.parse::<f64>()
            .ok()
            .filter(|number| number.fract() == 0.0 && number.abs() < 1e15 && !is_ambiguous)
    };
    text.parse()
        .ok()
        .or_else(|| as_float().map(|number| number as i64))
}

fn count(value: &Value) -> Result<i64> {
    let number = integer(value).filter(|number| *number > 0);
    number.ok_or_else(|| invalid!("must be a whole number from 1, in plain digits, not {value}"))
}
