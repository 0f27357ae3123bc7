//! OpenAI's Responses API, without storage: every output item is replayed, reasoning included.

use serde_json::{Value, json};
use task_core::Usage;

use super::{Config, Ending, Parser, Reply, parse_arguments, split_usage, text_of};
use crate::message::{Call, Header, Message, in_order};

pub(super) fn request(
    config: &Config,
    header: &Header,
    history: &[Message],
    max_tokens: u64,
) -> Value {
    let mut input = Vec::new();
    for message in in_order(history) {
        match message {
            Message::Start(_) => {}
            Message::User { text, .. } => input.push(json!({"role": "user", "content": text})),
            Message::Assistant { raw, .. } => {
                input.extend(raw.as_array().into_iter().flatten().cloned())
            }
            Message::Result { id, text, is_error } => {
                let output = if *is_error {
                    format!("Error: {text}")
                } else {
                    text.clone()
                };
                input
                    .push(json!({"type": "function_call_output", "call_id": id, "output": output}));
            }
        }
    }
    let tools = header.tools.iter().map(|tool| {
        json!({"type": "function", "name": tool.name, "description": tool.description, "parameters": tool.schema, "strict": false})
    });
    let mut body = json!({
        "model": config.model,
        "stream": true,
        "store": false,
        "include": ["reasoning.encrypted_content"],
        "max_output_tokens": max_tokens,
        "instructions": header.system,
        "tools": tools.collect::<Vec<_>>(),
        "input": input,
    });
    if let Some(effort) = &config.settings.effort {
        body["reasoning"] = json!({"effort": effort});
    }
    body
}

#[derive(Default)]
pub(super) struct Stream {
    /// From the `done` events: the `added` copies may be incomplete.
    items: Vec<Value>,
    ending: Option<Ending>,
    usage: Usage,
}

impl Parser for Stream {
    fn event(&mut self, event: &Value, on_text: &dyn Fn(&str)) -> Result<bool, Value> {
        let response = &event["response"];
        if let Some(input) = response["usage"]["input_tokens"].as_u64() {
            let details = &response["usage"]["input_tokens_details"];
            let cached = details["cached_tokens"].as_u64().unwrap_or(0);
            let output = response["usage"]["output_tokens"].as_u64().unwrap_or(0);
            self.usage = split_usage(input, cached, &details["cache_write_tokens"], output);
        }
        match text_of(&event["type"]) {
            "response.output_text.delta" => on_text(text_of(&event["delta"])),
            "response.output_item.done" if event["item"].is_object() => {
                self.items.push(event["item"].clone())
            }
            "response.completed" => {
                if self.items.is_empty() {
                    self.items.extend(
                        response["output"]
                            .as_array()
                            .into_iter()
                            .flatten()
                            .filter(|item| item.is_object())
                            .cloned(),
                    );
                }
                self.ending = Some(Ending::Complete);
            }
            "response.incomplete" => {
                self.ending = Some(match text_of(&response["incomplete_details"]["reason"]) {
                    "max_output_tokens" => Ending::Truncated,
                    other => Ending::Abnormal(format!("the model stopped with {other}")),
                });
            }
            "response.failed" => return Err(json!({"error": response["error"]})),
            kind if kind == "error" || !event["error"].is_null() => return Err(event.clone()),
            _ => {}
        }
        Ok(self.ending.is_some())
    }

    fn usage(&self) -> Usage {
        self.usage
    }

    fn finish(&mut self, _: bool) -> Option<Reply> {
        let mut reply = Reply {
            ending: self.ending.take()?,
            ..Reply::default()
        };
        let has_answer = self
            .items
            .iter()
            .any(|item| item["phase"] == "final_answer");
        for item in &mut self.items {
            if item["type"] == "function_call" {
                let input = parse_arguments(text_of(&item["arguments"]));
                if input.is_null() {
                    item["arguments"] = "{}".into();
                }
                reply.calls.push(Call {
                    id: text_of(&item["call_id"]).into(),
                    name: text_of(&item["name"]).into(),
                    input,
                });
            }
            for part in item["content"]
                .as_array()
                .into_iter()
                .flatten()
                .filter(|_| {
                    item["type"] == "message" && !(has_answer && item["phase"] == "commentary")
                })
            {
                reply.text.push_str(text_of(&part["text"]));
                if let Some(refusal) = part["refusal"].as_str() {
                    reply.ending = Ending::Abnormal(format!("the model refused: {refusal}"));
                }
            }
        }
        // Commentary is narration on the way, so a reply that ends with it is not the answer yet.
        if reply.ending == Ending::Complete
            && self
                .items
                .last()
                .is_some_and(|item| item["phase"] == "commentary")
        {
            reply.ending = Ending::Continues;
        }
        Some(Reply {
            raw: std::mem::take(&mut self.items).into(),
            ..reply
        })
    }
}
