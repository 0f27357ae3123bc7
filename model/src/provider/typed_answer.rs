//! Asking for one JSON object of a given schema, in the strictest form that the server takes.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::Mutex;

use serde_json::{Value, json};
use system::{files, locked};

use super::config::Config;
use super::presets::{Api, Schemas};
use super::strict_schema::{Dialect, strict_schema};
use crate::message::{Form, Header, TypedAnswer};

/// Each model and schema that was refused in a stricter form and then answered in words, so that
/// the rows which follow need not be refused too.
static ONLY_IN_WORDS: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

fn key(config: &Config, schema: &Value) -> String {
    files::digest(format!("{} {} {schema}", config.url, config.model))
}

fn strict(config: &Config, schema: &Value) -> Option<Value> {
    strict_schema(
        schema,
        if config.preset.api == Api::Messages {
            Dialect::Anthropic
        } else {
            Dialect::OpenAi
        },
    )
}

/// With `json_object`, a Qwen that thinks may answer otherwise than it concluded. Many think by default.
fn may_think_as_qwen(config: &Config) -> bool {
    config.preset.name == "qwen"
        && config.settings.extra.get("enable_thinking") != Some(&json!(false))
}

/// GPT-5.6 and later charge for writing each prompt to the cache. Earlier ones refuse the option.
fn caches_at_a_price(config: &Config) -> bool {
    let version = config
        .model
        .strip_prefix("gpt-")
        .and_then(|rest| rest.split('-').next());
    let numbers = version
        .into_iter()
        .flat_map(|it| it.split('.'))
        .map_while(|it| it.parse::<u32>().ok());
    config.preset.name == "openai" && Vec::from_iter(numbers) >= vec![5, 6]
}

pub(super) fn best_form(config: &Config, schema: &Value) -> Form {
    let refused = locked(&ONLY_IN_WORDS);
    if !refused.is_empty() && refused.contains(&key(config, schema)) {
        Form::Words
    } else if config.preset.schemas != Schemas::Refused && strict(config, schema).is_some() {
        Form::Native
    } else if config.preset.api == Api::Chat && !may_think_as_qwen(config) {
        Form::JsonObject
    } else {
        Form::Words
    }
}

pub(super) fn note_only_in_words(config: &Config, schema: &Value) {
    locked(&ONLY_IN_WORDS).insert(key(config, schema));
}

/// The schema, as a prompt gives it.
pub fn schema_in_words(schema: &Value) -> String {
    let schema = schema.to_string();
    let quotes = if schema.contains("\"x-quotes\"") {
        " (x-quotes: copy word for word from that text)"
    } else {
        ""
    };
    format!("this JSON Schema{quotes}: {schema}")
}

/// Adds the schema to the system prompt, unless the server shows it to the model.
pub(super) fn with_schema_told<'a>(config: &Config, header: &'a Header) -> Cow<'a, Header> {
    let is_unseen = |answer: &&TypedAnswer| {
        answer.form != Form::Native || config.preset.schemas == Schemas::Enforced
    };
    let Some(answer) = header.answer.as_ref().filter(is_unseen) else {
        return Cow::Borrowed(header);
    };
    let system = format!(
        "{} Follow {}",
        header.system,
        schema_in_words(&answer.schema)
    );
    Cow::Owned(Header {
        system,
        ..header.clone()
    })
}

pub(super) fn add_to_request(config: &Config, answer: &TypedAnswer, body: &mut Value) {
    // The conversation is not meant to go on, and writing it to the cache costs extra.
    if let Some(fields) = body.as_object_mut() {
        fields.shift_remove("cache_control");
    }
    if caches_at_a_price(config) {
        body["prompt_cache_options"] = json!({"mode": "explicit"});
    }
    let schema = || strict(config, &answer.schema);
    match (answer.form, config.preset.api) {
        (Form::Words, _) => {}
        (Form::JsonObject, _) => body["response_format"] = json!({"type": "json_object"}),
        (Form::Native, Api::Messages) => {
            body["output_config"]["format"] = json!({"type": "json_schema", "schema": schema()})
        }
        (Form::Native, Api::Chat) => {
            let named = json!({"name": "result", "schema": schema(), "strict": true});
            body["response_format"] = json!({"type": "json_schema", "json_schema": named})
        }
        (Form::Native, Api::Responses) => {
            body["text"]["format"] =
                json!({"type": "json_schema", "name": "result", "schema": schema(), "strict": true})
        }
    }
}
