//! What a reply's text really is. A server that does not parse its model's format leaves thinking
//! and tool calls in the text, where they would pass for an answer.

use serde_json::Value;

const THINKING: [(&str, &str); 8] = [
    ("<think>", "</think>"),
    ("<thinking>", "</thinking>"),
    ("<thought>", "</thought>"),
    ("<reasoning>", "</reasoning>"),
    ("<seed:think>", "</seed:think>"),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<|channel|>analysis", "<|channel|>final<|message|>"),
];
/// How the model families open a call, in lower case.
const CALL_TAGS: [&str; 18] = [
    "<tool_call",
    "<toolcall",
    "<tool_use",
    "<tool_code",
    "<|tool_call",
    "<|python_tag|>",
    "<｜tool▁call",
    "<｜dsml｜",
    "<function=",
    "<function_call",
    "<function name=",
    "<invoke name=",
    ":tool_call>",
    "[tool_call",
    "[tool_request]",
    "to=functions.",
    "functools[",
    "action input:",
];
const CALL_FENCES: [&str; 3] = ["```tool_code", "```tool_call", "```tool_use"];
const SHELL_FENCES: [&str; 4] = ["bash", "sh", "shell", "console"];
const NAME_KEYS: [&str; 6] = [
    "name",
    "tool",
    "tool_name",
    "function",
    "action",
    "recipient_name",
];
const ARGUMENT_KEYS: [&str; 7] = [
    "arguments",
    "parameters",
    "args",
    "params",
    "input",
    "tool_input",
    "action_input",
];
/// Trying to read JSON at every brace of a long text would take time as its square.
const MOST_BRACES: usize = 200;

/// The text after any thinking that leads it.
pub(super) fn without_thinking(text: &str) -> &str {
    let mut rest = text.trim();
    // Some templates open the block in the prompt, so the reply only closes it.
    if let Some((before, after)) = rest.split_once("</think>")
        && !before.contains("<think>")
        && (after.is_empty() || after.starts_with('\n') || before.ends_with('\n'))
    {
        rest = after.trim_start();
    }
    while let Some((_, close)) = THINKING.iter().find(|(open, _)| rest.starts_with(open)) {
        rest = rest
            .split_once(close)
            .map_or("", |(_, after)| after.trim_start());
    }
    rest
}

/// Whether the text opens with a call of a tool, or holds the markup of one.
pub(super) fn is_call(text: &str, tools: &[String]) -> bool {
    let start = text
        .strip_prefix("```")
        .and_then(|rest| rest.split_once('\n'))
        .map_or(text, |(_, code)| code)
        .trim();
    let is_json_call = json_at(start).is_some_and(|value| names_call(&value, &|_| true));
    is_json_call || is_typed_call(start, tools) || has_call_markup(text, tools)
}

/// Whether a call of one of these tools stands anywhere in the text.
pub(super) fn holds_call(text: &str, tools: &[String]) -> bool {
    let is_tool = |name: &str| {
        tools
            .iter()
            .any(|tool| name.rsplit('.').next() == Some(tool))
    };
    let mut braces = text.match_indices('{').take(MOST_BRACES);
    braces.any(|(at, _)| json_at(&text[at..]).is_some_and(|value| names_call(&value, &is_tool)))
        || text.lines().any(|line| is_typed_call(line.trim(), tools))
}

/// Whether the text is one block of shell commands and nothing else.
pub(super) fn is_only_commands(text: &str) -> bool {
    let inside = text
        .strip_prefix("```")
        .and_then(|rest| rest.strip_suffix("```")?.split_once('\n'));
    inside.is_some_and(|(language, code)| {
        SHELL_FENCES.contains(&language.trim()) && !code.contains("```")
    })
}

fn json_at(text: &str) -> Option<Value> {
    let first = |text: &str| {
        serde_json::Deserializer::from_str(text)
            .into_iter()
            .next()?
            .ok()
    };
    first(text).or_else(|| first(&text.replace('\'', "\"")))
}

fn names_call(value: &Value, is_tool: &dyn Fn(&str) -> bool) -> bool {
    let fields = match value {
        Value::Array(items) => return items.iter().any(|item| names_call(item, is_tool)),
        Value::Object(fields) => fields,
        _ => return false,
    };
    let is_named = NAME_KEYS
        .iter()
        .any(|key| value[key].as_str().is_some_and(is_tool));
    let has_arguments = |key: &&str| {
        value[key].is_object() || value[key].as_str().is_some_and(|s| s.starts_with('{'))
    };
    // Any other key makes it data, such as a model's `name`, `parameters` and `fit`.
    let is_of_call = |key: &String| {
        [&NAME_KEYS[..], &ARGUMENT_KEYS, &["id", "type", "thought"]]
            .concat()
            .contains(&&**key)
    };
    (is_named && ARGUMENT_KEYS.iter().any(has_arguments) && fields.keys().all(is_of_call))
        || ["tool_calls", "tool_call", "function_call", "function"]
            .iter()
            .any(|key| names_call(&value[key], is_tool))
}

/// `bash(command="ls")`, `bash {"command": "ls"}`, `<bash>`, or JSON that is cut short or badly quoted.
fn is_typed_call(line: &str, tools: &[String]) -> bool {
    let bare = ["[", "print(", "default_api.", "functions."]
        .iter()
        .fold(line, |line, lead| line.strip_prefix(lead).unwrap_or(line));
    let squeezed: String = line
        .chars()
        .take(200)
        .filter(|c| !c.is_whitespace() && *c != '[')
        .collect();
    tools.iter().any(|tool| {
        let opens = |rest: &str| {
            rest.starts_with('(') || rest.trim_start_matches([' ', ':', '\n']).starts_with("{\"")
        };
        bare.strip_prefix(tool).is_some_and(opens)
            || line.starts_with(&format!("<{tool}>"))
            || ["name", "tool"]
                .iter()
                .any(|key| squeezed.starts_with(&format!("{{\"{key}\":\"{tool}\",")))
            || squeezed.starts_with(&format!("{{\"{tool}\":{{"))
    })
}

/// A tag in a sentence, with no tool's name after it, or in `code`, is only being talked about.
fn has_call_markup(text: &str, tools: &[String]) -> bool {
    let text = text.to_lowercase();
    let is_used = |at: usize| {
        let before = &text[text[..at].rfind('\n').map_or(0, |end| end + 1)..at];
        let after = &text[at..text.floor_char_boundary(at + 120)];
        let names_tool = tools
            .iter()
            .any(|tool| after.contains(&tool.to_lowercase()));
        before.trim().is_empty() || (names_tool && before.matches('`').count().is_multiple_of(2))
    };
    let mut tags = CALL_TAGS.iter().chain(&CALL_FENCES);
    tags.any(|tag| {
        text.match_indices(tag)
            .take(MOST_BRACES)
            .any(|(at, _)| is_used(at))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_taken_for_a_call(text: &str) -> bool {
        let tools = ["bash", "read_file", "finish"].map(str::to_owned);
        is_call(text, &tools) || holds_call(text, &tools)
    }

    #[test]
    fn thinking_is_no_answer() {
        for (text, answer) in [
            ("<think>\nFirst run it.\n</think>", ""),
            ("<think>never closed", ""),
            ("opened by the template\n</think>\n\nIt is 3.", "It is 3."),
            (" <thinking>a</thinking>[THINK]b[/THINK] 三", "三"),
            (
                "<|channel|>analysis<|message|>a<|end|><|channel|>final<|message|>3",
                "3",
            ),
            (
                "It strips `</think>` and <think>.",
                "It strips `</think>` and <think>.",
            ),
        ] {
            assert_eq!(without_thinking(text), answer);
        }
    }

    #[test]
    fn a_call_is_known_in_each_familys_spelling() {
        for text in [
            r#"{"name": "bash", "arguments": {"command": "ls"}}"#,
            r#"{"name": "run_python", "parameters": {"code": "1"}}"#,
            r#"{"name": "bash", "arguments": {"command": "echo "a""#,
            r#"{'name': 'bash', 'arguments': {'command': 'ls'}}"#,
            r#"{"tool_calls": [{"function": {"name": "bash", "arguments": "{}"}}]}"#,
            "I will run it.\n```json\n{\n \"tool\": \"bash\",\n \"args\": {\"command\": \
             \"ls\"}\n}\n```\nThen more.",
            "<tool_call>\n{\"name\": \"x\"",
            "好的。<tool_call>bash<arg_key>command</arg_key>",
            "<function=bash>\n<parameter=command>ls</parameter>",
            "<minimax:tool_call><invoke name=\"bash\">",
            "[TOOL_CALLS]bash[ARGS]{}",
            "<|python_tag|>import os",
            "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>bash",
            "<|channel|>commentary to=functions.bash <|message|>{}",
            "```tool_code\nprint(default_api.bash(command='ls'))\n```",
            "[read_file(path=\"a\")]",
            "Next:\nfinish {\"summary\": \"done\"}",
            "Thought: look\nAction: bash\nAction Input: ls",
            "<read_file>\n<path>a</path>\n</read_file>",
        ] {
            assert!(is_taken_for_a_call(text), "{text}");
        }
    }

    #[test]
    fn an_answer_that_only_looks_like_a_call_stands() {
        for text in [
            r#"{"mean": 0.3, "name": "bash"}"#,
            r#"{"name": "ols", "parameters": {"mean": 0.3}, "obs": 54}"#,
            "The parser misses `<tool_call>` before bash.",
            "bash (version 5) printed {1, 2}.",
            "I ran:\n```bash\npython3 fit.py\n```\nThe sign is positive.",
        ] {
            assert!(
                !is_taken_for_a_call(text) && !is_only_commands(text),
                "{text}"
            );
        }
    }
}
