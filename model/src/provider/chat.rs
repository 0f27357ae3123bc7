//! Chat Completions, as the many compatible servers speak it. One tolerant parser covers their
//! quirks.

use serde_json::{Value, json};
use system::Fields;
use task_core::Usage;

use super::presets::OPENAI_URL;
use super::{
    Config, Ending, Parser, Reply, extend, new_call_id, parse_arguments, split_usage, text_of,
};
use crate::message::{Call, Header, Message, in_order};

pub(super) fn request(
    config: &Config,
    header: &Header,
    history: &[Message],
    max_tokens: u64,
) -> Value {
    let mut messages = vec![json!({"role": "system", "content": header.system})];
    messages.extend(in_order(history).into_iter().filter_map(|message| {
        Some(match message {
            Message::Start(_) => return None,
            Message::User { text, .. } => json!({"role": "user", "content": text}),
            Message::Assistant { raw, .. } => {
                let mut raw = raw.clone();
                if config.preset.needs_reasoning && raw.is_object() && raw["reasoning_content"].is_null() {
                    raw["reasoning_content"] = " ".into();
                }
                raw
            }
            Message::Result { id, text, is_error } => {
                json!({"role": "tool", "tool_call_id": id, "content": if *is_error { format!("Error: {text}") } else { text.clone() }})
            }
        })
    }));
    let tools = header.tools.iter().map(|tool| {
        json!({"type": "function", "function": {"name": tool.name, "description": tool.description, "parameters": tool.schema}})
    });
    let mut body = json!({"model": config.model, "stream": true, "messages": messages, "tools": tools.collect::<Vec<_>>()});
    let usual = if config.url == OPENAI_URL {
        "max_completion_tokens"
    } else {
        "max_tokens"
    };
    body[config.settings.max_tokens_field.as_deref().unwrap_or(usual)] = max_tokens.into();
    if config.preset.asks_for_usage {
        body["stream_options"] = json!({"include_usage": true});
    }
    if let Some(effort) = &config.settings.effort {
        body["reasoning_effort"] = effort.as_str().into();
    }
    // Claude caches only what is marked: here what all tasks share, and the conversation's end.
    let is_openrouter =
        config.preset.name == "openrouter" || config.url.contains("//openrouter.ai/");
    if is_openrouter && config.model.contains("claude") {
        let mark = json!({"type": "ephemeral"});
        body["messages"][0]["content"] =
            json!([{"type": "text", "text": header.system, "cache_control": mark}]);
        body["cache_control"] = mark;
    }
    body
}

/// Content is a text, or a list of parts, of which thinking is no part of the answer.
fn texts(content: &Value) -> impl Iterator<Item = &str> {
    let parts = system::key::items(content);
    let is_text = |part: &&Value| {
        matches!(text_of(&part["type"]), "" | "text" | "output_text") && part["thought"] != true
    };
    parts
        .iter()
        .filter(is_text)
        .filter_map(|part| part.as_str().or(part["text"].as_str()))
}

#[derive(Default)]
struct PartialCall {
    index: Option<u64>,
    id: String,
    name: String,
    arguments: String,
    /// Such as Gemini's thought signature, which must be sent back.
    other: Fields,
}

#[derive(Default)]
pub(super) struct Stream {
    text: String,
    refusal: String,
    /// Under the names that it came with.
    reasoning: Fields,
    calls: Vec<PartialCall>,
    finish_reason: String,
    usage: Usage,
}

impl Stream {
    fn count(&mut self, usage: &Value) {
        let Some(prompt) = usage["prompt_tokens"].as_u64() else {
            return;
        };
        let details = &usage["prompt_tokens_details"];
        let cached = [
            &details["cached_tokens"],
            &usage["prompt_cache_hit_tokens"],
            &usage["cached_tokens"],
        ];
        let cached = cached.into_iter().filter_map(Value::as_u64).max();
        // Gemini counts thinking only in the total.
        let beyond_prompt = usage["total_tokens"]
            .as_u64()
            .unwrap_or(0)
            .saturating_sub(prompt);
        let output = usage["completion_tokens"].as_u64().unwrap_or(0);
        self.usage = split_usage(
            prompt,
            cached.unwrap_or(0),
            &details["cache_write_tokens"],
            output.max(beyond_prompt),
        );
    }

    /// A piece belongs to the call with its id, else the latest with its index, else the latest of
    /// all.
    fn call_piece(&mut self, piece: &Value) {
        let id = text_of(&piece["id"]);
        let index = piece["index"].as_u64();
        let name = text_of(&piece["function"]["name"]);
        let is_same_index = |call: &PartialCall| index.is_none() || call.index == index;
        // With no ids, a name after whole arguments can only start another call.
        let is_over = |call: &PartialCall| {
            !name.is_empty()
                && !call.arguments.is_empty()
                && parse_arguments(&call.arguments).is_object()
        };
        let found = match id {
            "" => self
                .calls
                .iter()
                .rposition(is_same_index)
                .filter(|&at| !is_over(&self.calls[at])),
            _ => (self
                .calls
                .iter()
                .rposition(|call| call.id == id && is_same_index(call)))
            .or_else(|| {
                self.calls
                    .iter()
                    .rposition(|call| name.is_empty() && call.id == id)
            }),
        };
        let at = found.unwrap_or_else(|| {
            self.calls.push(PartialCall {
                index,
                id: id.to_owned(),
                ..PartialCall::default()
            });
            self.calls.len() - 1
        });
        let call = &mut self.calls[at];
        if !name.is_empty() {
            name.clone_into(&mut call.name);
        }
        call.arguments
            .push_str(&system::text::of_value(&piece["function"]["arguments"]));
        let is_other = |(key, value): &(&String, &Value)| {
            !["index", "id", "type", "function"].contains(&key.as_str()) && !value.is_null()
        };
        call.other.extend(
            piece
                .as_object()
                .into_iter()
                .flatten()
                .filter(is_other)
                .map(|(key, value)| (key.clone(), value.clone())),
        );
    }

    /// OpenRouter streams one block of reasoning as many pieces, which must be joined to be valid
    /// again.
    fn reasoning_details(&mut self, pieces: &[Value]) {
        let Value::Array(details) = self
            .reasoning
            .entry("reasoning_details")
            .or_insert(json!([]))
        else {
            return;
        };
        for piece in pieces {
            let joins = |last: &&mut Value| {
                last["type"] == piece["type"]
                    && last["index"] == piece["index"]
                    && matches!(
                        text_of(&piece["type"]),
                        "reasoning.text" | "reasoning.summary"
                    )
            };
            let Some(last) = details.last_mut().filter(joins) else {
                details.push(piece.clone());
                continue;
            };
            for (key, value) in piece
                .as_object()
                .into_iter()
                .flatten()
                .filter(|(_, value)| !value.is_null() && **value != "")
            {
                if key == "text" || key == "summary" {
                    extend(&mut last[key], text_of(value))
                } else {
                    last[key] = value.clone()
                }
            }
        }
    }
}

impl Parser for Stream {
    fn event(&mut self, event: &Value, on_text: &dyn Fn(&str)) -> Result<bool, Value> {
        let choice = &event["choices"][0];
        if let Some(failed) = [event, &event[0], choice]
            .into_iter()
            .find(|part| !part["error"].is_null())
        {
            return Err(failed.clone());
        }
        self.count(&event["usage"]);
        self.count(&choice["usage"]);
        let delta = &choice["delta"];
        for text in texts(&delta["content"]) {
            on_text(text);
            self.text.push_str(text);
        }
        self.refusal.push_str(text_of(&delta["refusal"]));
        for name in ["reasoning_content", "reasoning"]
            .into_iter()
            .filter(|name| !text_of(&delta[name]).is_empty())
        {
            extend(
                self.reasoning.entry(name).or_insert(Value::Null),
                text_of(&delta[name]),
            );
        }
        if let Some(pieces) = delta["reasoning_details"]
            .as_array()
            .filter(|pieces| !pieces.is_empty())
        {
            self.reasoning_details(pieces);
        }
        delta["tool_calls"]
            .as_array()
            .into_iter()
            .flatten()
            .for_each(|piece| self.call_piece(piece));
        if delta["function_call"].is_object() {
            self.call_piece(&json!({"function": delta["function_call"]}));
        }
        match text_of(&choice["finish_reason"]) {
            "" => {}
            reason @ ("network_error" | "error" | "insufficient_system_resource") => {
                return Err(reason.into());
            }
            reason => reason.clone_into(&mut self.finish_reason),
        }
        // The usage comes after the finish reason, so only `[DONE]` or the end of the stream ends
        // the reply.
        Ok(false)
    }

    fn usage(&self) -> Usage {
        self.usage
    }

    fn finish(&mut self, done: bool) -> Option<Reply> {
        let ending = match self.finish_reason.to_lowercase().as_str() {
            "" if !done => return None,
            _ if !self.refusal.is_empty() => {
                Ending::Abnormal(format!("the model refused: {}", self.refusal))
            }
            "" | "stop" | "tool_calls" | "function_call" | "end_turn" | "eos" => Ending::Complete,
            "length" | "max_tokens" => Ending::Truncated,
            "model_context_window_exceeded" => Ending::ContextFull,
            other
                if other.contains("malformed_function_call") || other == "unexpected_tool_call" =>
            {
                Ending::Malformed
            }
            other => Ending::Abnormal(format!("the model stopped with {other}")),
        };
        let mut calls = Vec::<Call>::new();
        let mut raw_calls = Vec::new();
        for PartialCall {
            id,
            name,
            arguments,
            mut other,
            ..
        } in std::mem::take(&mut self.calls)
        {
            let id = if id.is_empty() || calls.iter().any(|call| call.id == id) {
                new_call_id()
            } else {
                id
            };
            let input = parse_arguments(&arguments);
            // Some servers answer 500 for ever to a history that holds arguments which are not
            // JSON.
            let arguments = if input.is_null() || arguments.trim().is_empty() {
                "{}".to_owned()
            } else {
                arguments
            };
            let own = json!({"id": id, "type": "function", "function": {"name": name, "arguments": arguments}});
            other.extend(own.as_object().cloned().unwrap_or_default());
            raw_calls.push(other);
            calls.push(Call { id, name, input });
        }
        let text = std::mem::take(&mut self.text);
        let mut raw =
            json!({"role": "assistant", "content": Some(&text).filter(|text| !text.is_empty())});
        std::mem::take(&mut self.reasoning)
            .into_iter()
            .for_each(|(name, value)| raw[name] = value);
        if !raw_calls.is_empty() {
            raw["tool_calls"] = json!(raw_calls);
        }
        Some(Reply {
            text,
            calls,
            raw,
            ending,
            usage: self.usage,
        })
    }
}
