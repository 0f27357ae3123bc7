//! A tool's result, as text for the model and the log.

use rmcp::model::{CallToolResult, ContentBlock};
use serde_json::{Value, json};

/// Beside any other field, an `error` is data, such as the kind of a standard error.
const ABOUT_A_FAILURE: [&str; 9] = [
    "error",
    "status",
    "success",
    "ok",
    "action",
    "message",
    "code",
    "details",
    "traceback",
];

pub(crate) struct Answer {
    pub text: String,
    pub failed: bool,
}

impl From<CallToolResult> for Answer {
    fn from(result: CallToolResult) -> Self {
        let mut parts: Vec<String> = result.content.iter().map(text_of).collect();
        let mut values: Vec<Value> = parts
            .iter()
            .filter_map(|part| serde_json::from_str(part).ok())
            .collect();
        if let Some(structured) = result.structured_content {
            // Most servers give it as text too. Python's SDK wraps what is not an object in
            // `result`.
            let bare = structured
                .get("result")
                .filter(|_| structured.as_object().is_some_and(|all| all.len() == 1));
            let is_shown =
                |value: &Value| values.contains(value) || parts.iter().any(|part| value == part);
            if !is_shown(&structured) && !bare.is_some_and(is_shown) {
                parts.push(structured.to_string());
            }
            values.push(structured);
        }
        Self {
            text: parts.join("\n"),
            failed: result.is_error == Some(true) || values.iter().any(is_failure),
        }
    }
}

fn text_of(block: &ContentBlock) -> String {
    if let ContentBlock::Text(text) = block {
        return text.text.clone();
    }
    let other = json!(block);
    let embedded = other["resource"]["text"].as_str().or(other["uri"].as_str());
    embedded.map_or_else(
        || format!("[{} content is not shown]", other["type"]),
        str::to_owned,
    )
}

/// Some servers report a failure as a successful answer. `stata-mcp` does so too for a do-file that
/// it will not run.
fn is_failure(answer: &Value) -> bool {
    let is_data = |(key, value): (&String, &Value)| {
        !ABOUT_A_FAILURE.contains(&key.as_str()) && !system::key::is_empty(value)
    };
    let has_data = answer.as_object().into_iter().flatten().any(is_data);
    (answer["error"]
        .as_str()
        .is_some_and(|error| !error.is_empty())
        && !has_data)
        || answer["action"]
            .as_str()
            .is_some_and(|action| action.ends_with("not executed"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn structured_content_is_shown_once() {
        for (text, structured, shown) in [
            ("Fitted.", json!({"mean": 0.5}), "Fitted.\n{\"mean\":0.5}"),
            (
                "{ \"mean\": 0.5 }",
                json!({"mean": 0.5}),
                "{ \"mean\": 0.5 }",
            ),
            ("Fitted.", json!({"result": "Fitted."}), "Fitted."),
        ] {
            let result = json!({"content": [{"type": "text", "text": text}], "structuredContent": structured});
            assert_eq!(
                Answer::from(serde_json::from_value::<CallToolResult>(result).unwrap()).text,
                shown
            );
        }
    }
}
