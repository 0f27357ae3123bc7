//! The parsers against real replies captured from llama.cpp, and against the quirks of other
//! servers.

use serde_json::{Value, json};

use super::*;

fn feed(
    parser: &mut dyn Parser,
    events: impl IntoIterator<Item = Value>,
    done: bool,
) -> Option<Reply> {
    for event in events {
        parser.event(&event, &|_| {}).unwrap();
    }
    parser.finish(done)
}

fn capture(name: &str) -> String {
    std::fs::read_to_string(format!("{}/captures/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn events(name: &str) -> Vec<Value> {
    capture(name)
        .lines()
        .filter_map(|line| serde_json::from_str(line.strip_prefix("data: ")?).ok())
        .collect()
}

fn both(what: &str) -> [Reply; 2] {
    let anthropic = feed(
        &mut messages::Stream::default(),
        events(&format!("anthropic-{what}.sse")),
        false,
    );
    [
        anthropic.unwrap(),
        feed(
            &mut chat::Stream::default(),
            events(&format!("openai-{what}.sse")),
            true,
        )
        .unwrap(),
    ]
}

fn inputs(reply: &Reply) -> Vec<Value> {
    reply.calls.iter().map(|call| call.input.clone()).collect()
}

#[test]
fn a_real_tool_call_is_read_with_its_usage() {
    for reply in both("tool-call") {
        assert_eq!(
            (reply.calls[0].name.as_str(), inputs(&reply)),
            ("bash", vec![json!({"command": "wc -l data.csv"})])
        );
        assert_eq!(reply.ending, Ending::Complete);
    }
    assert_eq!(
        both("tool-call")[1].usage,
        Usage {
            input_tokens: 1,
            output_tokens: 23,
            cache_read_tokens: 220,
            ..Usage::default()
        }
    );
}

#[test]
fn real_overlapping_calls_stay_apart() {
    for reply in both("parallel-calls") {
        assert_eq!(
            inputs(&reply),
            [json!({"command": "ls"}), json!({"command": "pwd"})]
        );
    }
}

#[test]
fn real_final_text_is_joined() {
    let texts = both("final-text").map(|reply| reply.text);
    assert_eq!(
        texts,
        [
            "The number of lines in the file data.csv is 54.",
            "The number of lines in the file `data.csv` is 48."
        ]
    );
}

#[test]
fn a_real_truncated_call_is_marked() {
    assert_eq!(
        both("truncated-call").map(|reply| reply.ending),
        [Ending::Truncated, Ending::Truncated]
    );
}

#[test]
fn a_stream_that_ends_early_gives_no_reply() {
    assert!(
        feed(
            &mut messages::Stream::default(),
            events("anthropic-tool-call.sse").into_iter().take(6),
            false
        )
        .is_none()
    );
    assert!(
        feed(
            &mut chat::Stream::default(),
            events("openai-tool-call.sse").into_iter().take(6),
            false
        )
        .is_none()
    );
}

fn chat_reply(deltas: Value) -> Reply {
    let chunks = deltas
        .as_array()
        .unwrap()
        .iter()
        .map(|delta| json!({"choices": [{"delta": delta}]}));
    feed(
        &mut chat::Stream::default(),
        chunks.chain([json!({"choices": [{"delta": {}, "finish_reason": "stop"}]})]),
        true,
    )
    .unwrap()
}

#[test]
fn calls_are_told_apart_without_indexes_or_ids() {
    let call = |id: &str, index: Value, name: &str, arguments: &str| json!({"tool_calls": [{"id": id, "index": index, "function": {"name": name, "arguments": arguments}}]});
    for deltas in [
        json!([
            call("a", json!(null), "t", r#"{"n":1}"#),
            call("b", json!(null), "t", r#"{"n":2}"#)
        ]),
        json!([
            call("a", json!(0), "t", r#"{"n":1}"#),
            call("b", json!(0), "t", r#"{"n":2}"#)
        ]),
        json!([
            call("", json!(0), "t", r#"{"n":1}"#),
            call("", json!(0), "t", r#"{"n":2}"#)
        ]),
        json!([
            call("a", json!(0), "t", r#"{"n""#),
            call("b", json!(1), "t", r#"{"n":2}"#),
            call("", json!(0), "", ":1}")
        ]),
    ] {
        let reply = chat_reply(deltas);
        assert_eq!(inputs(&reply), [json!({"n": 1}), json!({"n": 2})]);
        assert!(
            reply.calls[0].id != reply.calls[1].id
                && reply
                    .calls
                    .iter()
                    .all(|call| !call.id.is_empty() && call.name == "t")
        );
    }
}

#[test]
fn reasoning_and_signatures_are_kept_and_bad_arguments_repaired() {
    let signature = json!({"google": {"thought_signature": "sig"}});
    let piece = |text: &str| json!({"reasoning": text, "reasoning_details": [{"type": "reasoning.text", "index": 0, "text": text}]});
    let reply = chat_reply(json!([piece("a"), piece("b"),
        {"tool_calls": [{"id": "c", "function": {"name": "t", "arguments": "{oops"}}]}, {"tool_calls": [{"extra_content": signature}]}]));
    let call = json!({"id": "c", "type": "function", "function": {"name": "t", "arguments": "{}"}, "extra_content": signature});
    let details = json!([{"type": "reasoning.text", "index": 0, "text": "ab"}]);
    assert_eq!(
        reply.raw,
        json!({"role": "assistant", "content": null, "reasoning": "ab", "reasoning_details": details, "tool_calls": [call]})
    );
    assert_eq!(inputs(&reply), [Value::Null]);
}

#[test]
fn errors_are_sorted_by_who_can_act() {
    let sort = |provider: &str, status: u16, body: &str| {
        let preset = PRESETS
            .iter()
            .find(|preset| preset.name == provider)
            .unwrap();
        let (model, url, headers, listing, settings) = Default::default();
        let config = Config {
            preset,
            model,
            url,
            headers,
            has_key: true,
            listing,
            settings,
        };
        match Fault::sort(&config, Some(status), &Default::default(), body) {
            Fault::Transient { kind, .. } => format!("{kind:?}"),
            Fault::Pause(pause) => format!("{:?}", pause.kind),
            Fault::Overflow(_) => "Overflow".to_owned(),
            Fault::Refused(refusal) => format!("{:?}", refusal.suspect),
        }
    };
    let loading = capture("loading-503.http");
    for (provider, status, body, expected) in [
        (
            "anthropic",
            400,
            capture("anthropic-overflow-400.json").as_str(),
            "Overflow",
        ),
        (
            "llama.cpp",
            400,
            capture("openai-overflow-400.json").as_str(),
            "Overflow",
        ),
        ("llama.cpp", 503, loading.lines().last().unwrap(), "Other"),
        (
            "anthropic",
            400,
            r#"{"error":{"message":"prompt is too long: 9 tokens > 8 maximum"}}"#,
            "Overflow",
        ),
        (
            "anthropic",
            400,
            r#"{"error":{"type":"invalid_request_error","message":"no"}}"#,
            "Request",
        ),
        ("anthropic", 401, "", "Setup"),
        ("anthropic", 529, "", "Other"),
        (
            "anthropic",
            429,
            r#"{"error":{"details":{"error_code":"enforced_spend_limit_reached"}}}"#,
            "Balance",
        ),
        (
            "openai",
            429,
            r#"{"error":{"type":"insufficient_quota"}}"#,
            "Balance",
        ),
        (
            "openai",
            429,
            r#"{"error":{"code":"rate_limit_exceeded","message":"prompt too long for this minute"}}"#,
            "Throttled",
        ),
        (
            "qwen",
            429,
            r#"{"error":{"type":"insufficient_quota","message":"Allocated quota exceeded"}}"#,
            "Throttled",
        ),
        (
            "kimi",
            429,
            r#"{"error":{"type":"exceeded_current_quota_error"}}"#,
            "Balance",
        ),
        ("glm", 429, r#"{"error":{"code":"1113"}}"#, "Balance"),
        ("glm", 429, r#"{"error":{"code":1302}}"#, "Throttled"),
        (
            "gemini",
            400,
            r#"[{"error":{"code":400,"message":"API key not valid."}}]"#,
            "Setup",
        ),
        ("openrouter", 402, "", "Balance"),
        (
            "openrouter",
            403,
            r#"{"error":{"message":"Your input was flagged by moderation"}}"#,
            "Request",
        ),
        (
            "openrouter",
            403,
            r#"{"error":{"message":"Key limit exceeded (total limit)"}}"#,
            "Balance",
        ),
        (
            "gemini",
            429,
            r#"[{"error":{"message":"Your prepayment credits are depleted."}}]"#,
            "Balance",
        ),
        (
            "anthropic",
            403,
            r#"{"error":{"type":"permission_error"}}"#,
            "Access",
        ),
        (
            "openai",
            404,
            r#"{"error":{"code":"model_not_found"}}"#,
            "Access",
        ),
        (
            "openai",
            403,
            r#"{"error":{"code":"misalignment_policy_violation"}}"#,
            "Forbidden",
        ),
        ("glm", 400, r#"{"error":{"code":"1261"}}"#, "Overflow"),
        (
            "glm",
            400,
            r#"{"error":{"code":"1210","message":"tokens in request more than max tokens allowed"}}"#,
            "Overflow",
        ),
        (
            "glm",
            400,
            r#"{"error":{"code":"1210","message":"Invalid API parameter"}}"#,
            "Request",
        ),
        (
            "ollama",
            500,
            r#"{"error":{"message":"the input length exceeds the context length"}}"#,
            "Overflow",
        ),
        (
            "ollama",
            400,
            r#"{"error":"The number of tokens to keep is greater than the context length"}"#,
            "Overflow",
        ),
        (
            "ollama",
            400,
            r#"{"message":"Input length (9 tokens) exceeds the maximum allowed length (8)"}"#,
            "Overflow",
        ),
    ] {
        assert_eq!(
            sort(provider, status, body),
            expected,
            "{provider} {status} {body}"
        );
    }
}
