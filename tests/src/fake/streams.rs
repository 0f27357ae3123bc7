//! A reply as each vendor streams it, quirks included.

use serde_json::{Value, json};

use super::{Api, INPUT_TOKENS, OUTPUT_TOKENS, Reply, Request, THINKING_TOKENS, rules};

const CACHED: u64 = 40;

#[derive(Default)]
struct Content {
    text: String,
    /// Id, name and arguments.
    calls: Vec<(String, String, String)>,
    reason: Option<&'static str>,
    signature: String,
}

fn gather(request: &Request, reply: &Reply, content: &mut Content) {
    match reply {
        Reply::Say(text) => content.text.clone_from(text),
        Reply::Calls(calls) => {
            // A string stands for arguments that are not JSON.
            let arguments = |input: &Value| {
                input
                    .as_str()
                    .map_or_else(|| input.to_string(), str::to_owned)
            };
            let call = |(nth, (name, input)): (usize, &(String, Value))| {
                (
                    format!("call_{}_{nth}", request.turn),
                    name.clone(),
                    arguments(input),
                )
            };
            content.calls = calls.iter().enumerate().map(call).collect();
        }
        Reply::Stopping(reason, inner) => {
            content.reason = Some(reason);
            gather(request, inner, content);
        }
        Reply::Truncated(inner) => {
            content.reason =
                Some(["max_tokens", "length", "max_output_tokens"][request.api as usize]);
            gather(request, inner, content);
        }
        Reply::Cut(inner)
        | Reply::Stall(inner)
        | Reply::ErrorInStream(inner)
        | Reply::After(_, inner) => gather(request, inner, content),
        Reply::StoppedByPolicy(_) => {}
        Reply::Status(..) => unreachable!("an error has no stream"),
    }
}

fn halves(text: &str) -> [&str; 2] {
    text.split_at(text.floor_char_boundary(text.len() / 2))
        .into()
}

pub(super) fn render(request: &Request, reply: &Reply) -> String {
    let mut content = Content {
        signature: rules::signature(&request.body, rules::history(&request.body)),
        ..Content::default()
    };
    gather(request, reply, &mut content);
    // `ending` is how many events at the end make the reply whole.
    let (mut events, ending) = match request.api {
        Api::Messages => (messages(&content), 2),
        Api::Chat => (chat(request, &content), 3),
        Api::Responses => (responses(&content), 1),
    };
    if matches!(
        reply,
        Reply::Cut(_) | Reply::Stall(_) | Reply::ErrorInStream(_) | Reply::StoppedByPolicy(_)
    ) {
        events.truncate(events.len() - ending);
    }
    if matches!(reply, Reply::ErrorInStream(_)) {
        events.push(match request.api {
            Api::Messages => json!({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}),
            Api::Chat => json!({"error": {"code": 502, "message": "upstream failed"}, "choices": [{"delta": {}, "finish_reason": "error"}]}),
            Api::Responses => json!({"type": "response.failed", "response": {"error": {"code": "server_error", "message": "failed"}}}),
        });
    }
    if let Reply::StoppedByPolicy(code) = reply {
        let error = json!({"code": code, "message": "Stopped."});
        events.push(match request.api {
            Api::Responses => json!({"type": "response.failed", "response": {"error": error}}),
            Api::Messages | Api::Chat => json!({"error": error}),
        });
    }
    let line = |event: &Value| match (event.as_str(), event["type"].as_str()) {
        (Some(raw), _) => format!("data: {raw}\n\n"),
        (_, Some(kind)) => format!("event: {kind}\ndata: {event}\n\n"),
        _ => format!(": PROCESSING\r\n\r\ndata: {event}\r\n\r\n"),
    };
    events.iter().map(line).collect()
}

fn messages(content: &Content) -> Vec<Value> {
    let usage = json!({"input_tokens": INPUT_TOKENS - CACHED, "cache_read_input_tokens": CACHED, "output_tokens": 1});
    let mut blocks = vec![
        (
            json!({"type": "thinking", "thinking": "", "signature": ""}),
            vec![json!({"type": "signature_delta", "signature": content.signature})],
        ),
        (
            json!({"type": "redacted_thinking", "data": content.reason}),
            vec![],
        ),
        (
            json!({"type": "text", "text": ""}),
            halves(&content.text)
                .map(|text| json!({"type": "text_delta", "text": text}))
                .into(),
        ),
    ];
    blocks.extend(content.calls.iter().map(|(id, name, arguments)| {
        let deltas =
            halves(arguments).map(|part| json!({"type": "input_json_delta", "partial_json": part}));
        (
            json!({"type": "tool_use", "id": id, "name": name, "input": {}}),
            deltas.into(),
        )
    }));
    let mut events = vec![
        json!({"type": "message_start", "message": {"usage": usage}}),
        json!({"type": "ping"}),
        json!({"type": "novel"}),
    ];
    for (index, (block, deltas)) in blocks.into_iter().enumerate() {
        events.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        events.extend(
            deltas.into_iter().map(
                |delta| json!({"type": "content_block_delta", "index": index, "delta": delta}),
            ),
        );
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    let reason = content.reason.unwrap_or(if content.calls.is_empty() {
        "end_turn"
    } else {
        "tool_use"
    });
    let usage = json!({"output_tokens": OUTPUT_TOKENS, "input_tokens": null});
    events.extend([
        json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}),
        json!({"type": "message_stop"}),
    ]);
    events
}

fn chat(request: &Request, content: &Content) -> Vec<Value> {
    let model = request.body["model"].as_str().unwrap();
    let reasoning = |part: &str| match model {
        "gemini" | "kimi" => json!({}),
        "openrouter" => {
            json!({"reasoning_details": [{"type": "reasoning.text", "index": 0, "text": part}]})
        }
        "ollama" => json!({"reasoning": part}),
        _ => json!({"reasoning_content": part, "content": null}),
    };
    let mut deltas: Vec<Value> = halves(&content.signature).map(reasoning).into();
    let thinking =
        json!({"type": "thinking", "thinking": [{"type": "text", "text": "Let me see."}]});
    deltas.extend(halves(&content.text).map(|text| match model {
        "magistral" => json!({"content": [thinking, {"type": "text", "text": text}]}),
        _ => json!({"content": text}),
    }));
    for (nth, (id, name, arguments)) in content.calls.iter().enumerate() {
        let (index, [first, rest]) = (
            if model == "ollama" {
                Some(0)
            } else {
                Some(nth).filter(|_| model != "gemini")
            },
            halves(arguments),
        );
        deltas.push(json!({"tool_calls": [{"index": index, "id": id, "type": "function", "function": {"name": name, "arguments": first}}]}));
        deltas.push(json!({"tool_calls": [{"index": index, "id": (model == "qwen").then_some(""), "function": {"arguments": rest}}]}));
        deltas.extend(
            (model == "gemini").then(
                || json!({"tool_calls": [{"extra_content": {"google": {"thought_signature": content.signature}}}]}),
            ),
        );
    }
    let reason = content
        .reason
        .unwrap_or(if content.calls.is_empty() || model == "gemini" {
            "stop"
        } else {
            "tool_calls"
        });
    let mut usage = json!({"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS});
    usage["total_tokens"] = (INPUT_TOKENS + OUTPUT_TOKENS).into();
    match model {
        "gemini-thinking" => {
            usage["total_tokens"] = (INPUT_TOKENS + OUTPUT_TOKENS + THINKING_TOKENS).into()
        }
        // Claude caches nothing unasked.
        "anthropic/claude" if !request.body.to_string().contains("cache_control") => {}
        "deepseek" => usage["prompt_cache_hit_tokens"] = CACHED.into(),
        _ => usage["prompt_tokens_details"] = json!({"cached_tokens": CACHED}),
    }
    let is_sent = model == "gemini" || request.body["stream_options"]["include_usage"] == true;
    let last = match model {
        "kimi" => json!({"choices": [{"delta": {}, "usage": usage}]}),
        _ => json!({"choices": [], "usage": (is_sent && model != "silent").then_some(usage)}),
    };
    let chunks = deltas
        .into_iter()
        .map(|delta| json!({"choices": [{"index": 0, "delta": delta, "finish_reason": null}]}));
    chunks
        .chain([
            json!({"choices": [{"delta": {}, "finish_reason": reason}]}),
            last,
            json!("[DONE]"),
        ])
        .collect()
}

fn responses(content: &Content) -> Vec<Value> {
    let mut items = vec![
        json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": content.signature}),
    ];
    let parts = json!([{"type": "output_text", "text": content.text}]);
    items.extend(
        (!content.text.is_empty())
            .then(|| json!({"type": "message", "role": "assistant", "phase": "final_answer", "content": parts})),
    );
    items.extend(content.calls.iter().map(
        |(id, name, arguments)| json!({"type": "function_call", "call_id": id, "name": name, "arguments": arguments}),
    ));
    let mut events: Vec<Value> = halves(&content.text)
        .map(|delta| json!({"type": "response.output_text.delta", "delta": delta}))
        .into();
    for item in items {
        events.push(json!({"type": "response.output_item.added", "item": {"type": item["type"]}}));
        events.push(json!({"type": "response.output_item.done", "item": item}));
    }
    let usage = json!({"input_tokens": INPUT_TOKENS, "input_tokens_details": {"cached_tokens": CACHED}, "output_tokens": OUTPUT_TOKENS});
    let kind = if content.reason.is_some() {
        "response.incomplete"
    } else {
        "response.completed"
    };
    events.push(json!({"type": kind, "response": {"usage": usage, "incomplete_details": {"reason": content.reason}}}));
    events
}
