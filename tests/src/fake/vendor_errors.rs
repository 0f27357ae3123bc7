//! Errors in the shapes that vendors give them, where the status alone would mislead.

use serde_json::{Value, json};

use super::{Reply, error};

fn body(status: u16, error: Value) -> Reply {
    Reply::Status(status, Vec::new(), json!({"error": error}))
}

fn gemini(status: u16, message: &str, details: Value) -> Reply {
    Reply::Status(
        status,
        Vec::new(),
        json!([{"error": {"code": status, "message": message, "details": details}}]),
    )
}

/// A spend cap, a wrong model, a bad key, a model with no tools and a refused schema. `nth` varies
/// what vendors vary.
pub fn account_wide(nth: usize) -> [Reply; 5] {
    [
        error(
            400,
            "invalid_request_error",
            &format!("You have reached your usage limits. (request req_{nth}f)"),
        ),
        body(
            400,
            json!({"code": "1211", "message": "模型不存在，请检查模型代码。"}),
        ),
        gemini(400, "API key expired. Please renew the API key.", json!([])),
        error(
            400,
            "api_error",
            "registry.ollama.ai/library/gemma:2b does not support tools",
        ),
        error(
            400,
            "invalid_request_error",
            "tools.function.parameters is not a valid json schema",
        ),
    ]
}

/// OpenRouter's cap on a key, and Gemini's spent prepayment.
pub fn no_money() -> [Reply; 2] {
    [
        body(
            403,
            json!({"code": 403, "message": "Key limit exceeded (total limit)."}),
        ),
        gemini(429, "Your prepayment credits are depleted.", json!([])),
    ]
}

/// From GLM twice, Ollama, LM Studio, SGLang, and Claude behind OpenRouter.
pub fn overflows() -> [Reply; 6] {
    [
        body(
            400,
            json!({"code": "1210", "message": "tokens in request more than max tokens allowed"}),
        ),
        body(
            400,
            json!({"code": "1261", "message": "Prompt exceeds max length"}),
        ),
        error(
            400,
            "invalid_request_error",
            "the input length exceeds the context length",
        ),
        body(
            400,
            json!(
                "The number of tokens to keep from the initial prompt is greater than the context \
                 length"
            ),
        ),
        error(
            400,
            "BadRequestError",
            "The input (9 tokens) is longer than the model's context length (8 tokens).",
        ),
        through_openrouter("prompt is too long: 9 tokens > 8 maximum"),
    ]
}

pub fn through_openrouter(message: &str) -> Reply {
    let raw =
        json!({"type": "error", "error": {"type": "invalid_request_error", "message": message}})
            .to_string();
    body(
        400,
        json!({"code": 400, "message": "Provider returned error", "metadata": {"raw": raw}}),
    )
}

pub fn gemini_throttle(delay: &str) -> Reply {
    let details =
        json!([{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": delay}]);
    gemini(429, "You exceeded your current quota.", details)
}

pub fn misalignment() -> Reply {
    body(
        403,
        json!({"code": "misalignment_policy_violation", "message": "Blocked."}),
    )
}
