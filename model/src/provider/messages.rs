//! Anthropic's Messages API. It sends no sampling, thinking or tool-choice options, which newer
//! models refuse.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use task_core::Usage;

use super::{Config, Ending, Parser, Reply, extend, new_call_id, parse_arguments, text_of};
use crate::message::{Call, Header, Message, in_order};

pub(super) fn request(
    config: &Config,
    header: &Header,
    history: &[Message],
    max_tokens: u64,
) -> Value {
    let mut messages: Vec<Value> = Vec::new();
    for message in in_order(history) {
        match message {
            Message::Start(_) => {}
            Message::User { text, .. } => {
                messages.push(json!({"role": "user", "content": [{"type": "text", "text": text}]}))
            }
            Message::Assistant { raw, .. } => {
                messages.push(json!({"role": "assistant", "content": raw}))
            }
            Message::Result { id, text, is_error } => {
                let block = json!({"type": "tool_result", "tool_use_id": id, "content": text, "is_error": is_error});
                // All the results of a turn go in one message.
                let open = messages
                    .last_mut()
                    .filter(|last| last["content"][0]["type"] == "tool_result");
                match open.and_then(|last| last["content"].as_array_mut()) {
                    Some(blocks) => blocks.push(block),
                    None => messages.push(json!({"role": "user", "content": [block]})),
                }
            }
        }
    }
    let tools = header
        .tools
        .iter()
        .map(|tool| json!({"name": tool.name, "description": tool.description, "input_schema": tool.schema}));
    // One cache mark ends what all tasks share. The other follows the conversation's end, leaving
    // the history as it was.
    let mut body = json!({
        "model": config.model,
        "max_tokens": max_tokens,
        "stream": true,
        "system": [{"type": "text", "text": header.system, "cache_control": {"type": "ephemeral"}}],
        "tools": tools.collect::<Vec<_>>(),
        "messages": messages,
        "cache_control": {"type": "ephemeral"},
    });
    if let Some(effort) = &config.settings.effort {
        body["output_config"] = json!({"effort": effort});
    }
    body
}

#[derive(Default)]
pub(super) struct Stream {
    /// By index, since blocks may overlap; each with its arguments so far.
    blocks: BTreeMap<u64, (Value, String)>,
    usage: Usage,
    stop: Value,
    is_whole: bool,
}

impl Stream {
    /// Counts are cumulative, and one that is absent keeps its earlier value.
    fn count(&mut self, usage: &Value) {
        for (name, count) in [
            ("input_tokens", &mut self.usage.input_tokens),
            ("output_tokens", &mut self.usage.output_tokens),
            ("cache_read_input_tokens", &mut self.usage.cache_read_tokens),
            (
                "cache_creation_input_tokens",
                &mut self.usage.cache_write_tokens,
            ),
        ] {
            *count = usage[name].as_u64().unwrap_or(*count);
        }
    }

    fn delta(&mut self, index: u64, delta: &Value, on_text: &dyn Fn(&str)) {
        let Some((block, arguments)) = self.blocks.get_mut(&index) else {
            return;
        };
        match text_of(&delta["type"]) {
            "text_delta" => {
                on_text(text_of(&delta["text"]));
                extend(&mut block["text"], text_of(&delta["text"]));
            }
            "thinking_delta" => extend(&mut block["thinking"], text_of(&delta["thinking"])),
            "signature_delta" => block["signature"] = delta["signature"].clone(),
            "input_json_delta" => arguments.push_str(text_of(&delta["partial_json"])),
            "compaction_delta" => extend(&mut block["content"], text_of(&delta["content"])),
            "citations_delta" => match &mut block["citations"] {
                Value::Array(citations) => citations.push(delta["citation"].clone()),
                none => *none = json!([delta["citation"]]),
            },
            _ => {}
        }
    }

    fn ending(&self) -> Ending {
        match text_of(&self.stop["stop_reason"]) {
            "end_turn" | "stop_sequence" | "tool_use" | "" => Ending::Complete,
            "max_tokens" => Ending::Truncated,
            "model_context_window_exceeded" => Ending::ContextFull,
            "schema_enforcement_failed" => Ending::Again,
            "pause_turn" | "compaction" => Ending::Continues,
            "refusal" if self.stop["stop_details"].is_null() => {
                Ending::Abnormal("the model refused".to_owned())
            }
            "refusal" => {
                Ending::Abnormal(format!("the model refused: {}", self.stop["stop_details"]))
            }
            other => Ending::Abnormal(format!("the model stopped with {other}")),
        }
    }
}

impl Parser for Stream {
    fn event(&mut self, event: &Value, on_text: &dyn Fn(&str)) -> Result<bool, Value> {
        let index = event["index"].as_u64().unwrap_or(0);
        match text_of(&event["type"]) {
            _ if !event["error"].is_null() => return Err(event.clone()),
            "message_start" => self.count(&event["message"]["usage"]),
            "content_block_start" if event["content_block"].is_object() => {
                self.blocks
                    .insert(index, (event["content_block"].clone(), String::new()));
            }
            "content_block_delta" => self.delta(index, &event["delta"], on_text),
            "message_delta" => {
                self.count(&event["usage"]);
                if !event["delta"]["stop_reason"].is_null() {
                    self.stop = event["delta"].clone();
                }
            }
            "message_stop" => self.is_whole = true,
            _ => {}
        }
        Ok(self.is_whole)
    }

    fn usage(&self) -> Usage {
        self.usage
    }

    fn finish(&mut self, _: bool) -> Option<Reply> {
        let mut reply = Reply {
            ending: self.ending(),
            ..Reply::default()
        };
        let mut raw = Vec::new();
        for (mut block, arguments) in std::mem::take(&mut self.blocks).into_values() {
            match text_of(&block["type"]) {
                // The API refuses a blank text block in the history.
                "text" if text_of(&block["text"]).trim().is_empty() => continue,
                "text" => reply.text.push_str(text_of(&block["text"])),
                "tool_use" => {
                    let given = block["input"].is_object() && arguments.is_empty();
                    let input = if given {
                        block["input"].clone()
                    } else {
                        parse_arguments(&arguments)
                    };
                    block["input"] = if input.is_null() {
                        json!({})
                    } else {
                        input.clone()
                    };
                    if text_of(&block["id"]).is_empty() {
                        block["id"] = new_call_id().into();
                    }
                    reply.calls.push(Call {
                        id: text_of(&block["id"]).into(),
                        name: text_of(&block["name"]).into(),
                        input,
                    });
                }
                _ if !arguments.is_empty() => block["input"] = parse_arguments(&arguments),
                _ => {}
            }
            raw.push(block);
        }
        self.is_whole.then(|| Reply {
            raw: raw.into(),
            ..reply
        })
    }
}
