//! The vendors' rules for a request. The model's name selects a compatible server's own.

use std::hash::{DefaultHasher, Hash, Hasher};

use axum::http::{HeaderMap, Uri};
use serde_json::Value;

use super::{Api, KEY, Request};

macro_rules! require {
    ($condition:expr, $($message:tt)*) => {
        let holds: bool = $condition;
        if !holds {
            return Err(format!($($message)*));
        }
    };
}

pub(super) fn has_key(api: Option<Api>, headers: &HeaderMap) -> bool {
    let is_bearer = headers
        .get("authorization")
        .is_some_and(|value| *value == format!("Bearer {KEY}"));
    is_bearer
        || (matches!(api, None | Some(Api::Messages))
            && headers.get("x-api-key").is_some_and(|value| value == KEY))
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

pub(super) fn history(body: &Value) -> &[Value] {
    items(body.get("input").unwrap_or(&body["messages"]))
}

/// Binds a reply to everything before it, as signed thinking does: changing any of that changes
/// this.
pub(super) fn signature(body: &Value, before: &[Value]) -> String {
    let mut hasher = DefaultHasher::new();
    [&body["system"], &body["instructions"], &body["tools"]]
        .into_iter()
        .chain(before)
        .for_each(|part| part.to_string().hash(&mut hasher));
    format!("signed-{:x}", hasher.finish())
}

pub(super) fn read(
    api: Api,
    uri: Uri,
    headers: HeaderMap,
    bytes: &[u8],
) -> Result<Request, String> {
    let body: Value = serde_json::from_slice(bytes).map_err(|error| error.to_string())?;
    require!(
        headers
            .get("content-type")
            .is_some_and(|kind| kind == "application/json"),
        "the content type is not JSON"
    );
    require!(
        headers.values().all(|value| value.to_str().is_ok()),
        "a header is not ASCII"
    );
    require!(
        body["model"].is_string() && body["stream"] == true,
        "model or stream is missing"
    );
    for name in ["temperature", "top_p", "top_k", "thinking", "tool_choice"] {
        require!(body.get(name).is_none(), "{name} is not supported");
    }
    let mut tools = Vec::new();
    for tool in items(&body["tools"]) {
        let (name, schema) = match api {
            Api::Messages => (text(&tool["name"]), &tool["input_schema"]),
            Api::Chat => (
                text(&tool["function"]["name"]),
                &tool["function"]["parameters"],
            ),
            Api::Responses => (text(&tool["name"]), &tool["parameters"]),
        };
        let is_plain = name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
        require!(
            is_plain && (1..=64).contains(&name.len()) && !tools.contains(&name),
            "bad tool name {name:?}"
        );
        require!(
            schema["type"] == "object"
                && ["oneOf", "anyOf", "allOf"]
                    .iter()
                    .all(|key| schema.get(key).is_none()),
            "bad schema"
        );
        require!(
            api != Api::Responses || tool["strict"] == false,
            "strict is the default, and these schemas are not"
        );
        tools.push(name);
    }
    if let Some(schema) = answer_schema(&body) {
        require!(
            schema["type"] == "object",
            "the reply's schema is no object"
        );
        check_strict(api, schema)?;
    }
    require!(
        body["response_format"]["type"] != "json_object"
            || body["messages"].to_string().contains("JSON"),
        "json_object needs the word JSON in a message"
    );
    let (system, said, results) = Default::default();
    let mut request = Request {
        api,
        at: std::time::Instant::now(),
        uri,
        headers,
        body: Value::Null,
        system,
        tools,
        said,
        results,
        turn: 0,
    };
    let mut open = Vec::new();
    match api {
        Api::Messages => messages(&body, &mut request, &mut open),
        Api::Chat => chat(&body, &mut request, &mut open),
        Api::Responses => responses(&body, &mut request, &mut open),
    }?;
    require!(open.is_empty(), "calls without results: {open:?}");
    require!(
        !request.said.is_empty() && request.said.iter().all(|text| !text.trim().is_empty()),
        "a user message is empty"
    );
    Ok(Request { body, ..request })
}

pub(super) fn answer_schema(body: &Value) -> Option<&Value> {
    let places = [
        &body["output_config"]["format"],
        &body["response_format"]["json_schema"],
        &body["text"]["format"],
    ];
    places.into_iter().find_map(|format| format.get("schema"))
}

/// The subset of JSON Schema that structured output takes.
fn check_strict(api: Api, schema: &Value) -> Result<(), String> {
    const COMMON: [&str; 8] = [
        "type",
        "enum",
        "anyOf",
        "items",
        "properties",
        "required",
        "additionalProperties",
        "description",
    ];
    for keyword in schema
        .as_object()
        .into_iter()
        .flat_map(|keywords| keywords.keys())
    {
        let is_bound = ["minimum", "maximum", "minItems", "maxItems"].contains(&keyword.as_str());
        require!(
            COMMON.contains(&keyword.as_str()) || (is_bound && api != Api::Messages),
            "{keyword} is not permitted"
        );
    }
    require!(
        schema.get("type").is_some() || schema.get("anyOf").is_some(),
        "a schema must have a type"
    );
    let properties = schema["properties"].as_object().into_iter().flatten();
    if schema["type"] == "object" {
        require!(
            schema["additionalProperties"] == false,
            "additionalProperties must be false"
        );
        let is_required = |name: &String| {
            items(&schema["required"])
                .iter()
                .any(|required| required == name)
        };
        require!(
            api == Api::Messages || properties.clone().all(|(name, _)| is_required(name)),
            "all must be required"
        );
    }
    let mut inner = properties
        .map(|(_, property)| property)
        .chain(items(&schema["anyOf"]))
        .chain(schema.get("items"));
    inner.try_for_each(|schema| check_strict(api, schema))
}

fn answer(
    open: &mut Vec<String>,
    id: &Value,
    request: &mut Request,
    content: &Value,
) -> Result<(), String> {
    require!(
        open.first().is_some_and(|first| id == first),
        "the result {id} does not answer the next open call, of {open:?}"
    );
    require!(!text(content).is_empty(), "a result is empty");
    open.remove(0);
    request.results.push(text(content));
    Ok(())
}

fn messages(body: &Value, request: &mut Request, open: &mut Vec<String>) -> Result<(), String> {
    let version = request.headers.get("anthropic-version");
    require!(
        version.is_some_and(|version| version == "2023-06-01" || version == "2026-10-21"),
        "unknown anthropic-version"
    );
    require!(
        body["max_tokens"].as_u64() > Some(0),
        "max_tokens is required"
    );
    require!(
        body.to_string().matches("\"cache_control\":").count() <= 4,
        "too many cache marks"
    );
    request.system = text(&body["system"][0]["text"]);
    for (at, message) in history(body).iter().enumerate() {
        let blocks = items(&message["content"]);
        require!(!blocks.is_empty(), "a message is empty");
        if message["role"] == "assistant" {
            require!(open.is_empty(), "calls without results: {open:?}");
            let is_echoed = blocks[0]["thinking"] == ""
                && blocks[0]["signature"] == signature(body, &history(body)[..at]);
            require!(
                is_echoed && blocks[1]["type"] == "redacted_thinking",
                "thinking is bound to a different conversation"
            );
            require!(
                blocks
                    .iter()
                    .all(|block| block["text"] != ""
                        && block.get("input").is_none_or(Value::is_object)),
                "a bad block"
            );
            open.extend(
                blocks
                    .iter()
                    .filter(|block| block["type"] == "tool_use")
                    .map(|block| text(&block["id"])),
            );
            request.turn += 1;
            continue;
        }
        for block in blocks {
            if block["type"] == "tool_result" {
                answer(open, &block["tool_use_id"], request, &block["content"])?;
            } else {
                require!(open.is_empty(), "text stands before a result");
                request.said.push(text(&block["text"]));
            }
        }
        require!(open.is_empty(), "the next message must answer every call");
    }
    let last = history(body)
        .last()
        .filter(|last| last["role"] == "assistant");
    require!(
        last.is_none_or(|last| last.to_string().contains("pause_turn")),
        "a final assistant message is prefill"
    );
    Ok(())
}

fn chat(body: &Value, request: &mut Request, open: &mut Vec<String>) -> Result<(), String> {
    let model = text(&body["model"]);
    require!(
        body["max_tokens"].is_u64() != body["max_completion_tokens"].is_u64(),
        "one limit on the reply is required"
    );
    require!(
        model != "gemini" || (body.get("stream_options").is_none() && body.get("store").is_none()),
        "Gemini refuses that field"
    );
    require!(
        model.contains("claude") || body.get("cache_control").is_none(),
        "cache_control is not supported"
    );
    for (at, message) in history(body).iter().enumerate() {
        require!(
            message["role"] == "tool" || open.is_empty(),
            "results must follow their calls directly"
        );
        match text(&message["role"]).as_str() {
            "system" if at == 0 => {
                request.system = text(
                    message["content"][0]
                        .get("text")
                        .unwrap_or(&message["content"]),
                )
            }
            "user" => request.said.push(text(&message["content"])),
            "tool" => answer(open, &message["tool_call_id"], request, &message["content"])?,
            "assistant" => {
                let (calls, expected) = (
                    items(&message["tool_calls"]),
                    signature(body, &history(body)[..at]),
                );
                let echoed = match model.as_str() {
                    "gemini" => calls.first().map_or(expected.clone(), |call| {
                        text(&call["extra_content"]["google"]["thought_signature"])
                    }),
                    "openrouter" => text(&message["reasoning_details"][0]["text"]),
                    "ollama" => text(&message["reasoning"]),
                    // It gave no reasoning, and still wants the field.
                    "kimi" if message["reasoning_content"].is_string() => expected.clone(),
                    _ => text(&message["reasoning_content"]),
                };
                require!(
                    echoed == expected,
                    "the reasoning is missing, or the history before it has changed"
                );
                require!(
                    calls.iter().all(|call| serde_json::from_str::<Value>(&text(
                        &call["function"]["arguments"]
                    ))
                    .is_ok()),
                    "bad arguments"
                );
                open.extend(calls.iter().map(|call| text(&call["id"])));
                request.turn += 1;
            }
            role => return Err(format!("unexpected role {role:?}")),
        }
    }
    Ok(())
}

fn responses(body: &Value, request: &mut Request, open: &mut Vec<String>) -> Result<(), String> {
    require!(
        body["store"] == false && body["max_output_tokens"].as_u64() >= Some(16),
        "store or max_output_tokens is wrong"
    );
    request.system = text(&body["instructions"]);
    for (at, item) in history(body).iter().enumerate() {
        let follows_reasoning = at > 0
            && ["reasoning", "function_call"]
                .contains(&text(&history(body)[at - 1]["type"]).as_str());
        match text(&item["type"]).as_str() {
            "reasoning" => {
                require!(
                    item["encrypted_content"] == signature(body, &history(body)[..at]),
                    "the reasoning is not as it was sent"
                );
                request.turn += 1;
            }
            "function_call" if follows_reasoning => open.push(text(&item["call_id"])),
            "message" if follows_reasoning && item["phase"].is_string() => {}
            "function_call_output" => answer(open, &item["call_id"], request, &item["output"])?,
            "" if item["role"] == "user" && open.is_empty() => {
                request.said.push(text(&item["content"]))
            }
            _ => {
                return Err(format!(
                    "an item is out of place, or lacks its reasoning or phase: {item}"
                ));
            }
        }
    }
    Ok(())
}
