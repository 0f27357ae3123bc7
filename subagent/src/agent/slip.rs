//! Replies that do nothing and answer nothing, and so must not end a task.

use model::Message;

use super::prose;
use crate::conversation::Conversation;

#[derive(Clone, Copy)]
pub(super) enum Slip {
    NoAnswer,
    /// It is never run: text may quote a file, or show a call only as an example.
    CallAsText,
    MalformedCall,
}

impl Slip {
    /// `text` is a reply with no calls, less its thinking. An agent that can `finish` has another way to hand in a
    /// text that only looks like a call, so it is held to more.
    pub(super) fn of(text: &str, conversation: &Conversation, can_finish: bool) -> Option<Self> {
        if text.is_empty() {
            return Some(Self::NoAnswer);
        }
        let tools: Vec<String> = conversation
            .header
            .tools
            .iter()
            .map(|tool| tool.name.clone())
            .collect();
        let has_worked = conversation
            .messages
            .iter()
            .any(|message| matches!(message, Message::Result { .. }));
        // After such a call, "I will run it now" is no answer either.
        let meant_to_call = |message: &Message| matches!(message, Message::Assistant { text, .. } if prose::is_call(text, &tools));
        let is_idle =
            || prose::is_only_commands(text) || conversation.messages.iter().any(meant_to_call);
        let is_suspect = || prose::holds_call(text, &tools) || (!has_worked && is_idle());
        (prose::is_call(text, &tools) || (can_finish && is_suspect())).then_some(Self::CallAsText)
    }

    /// For the model.
    pub(super) fn advice(self, can_finish: bool) -> &'static str {
        match self {
            Self::NoAnswer => {
                "Your reply was empty, or only thinking. Go on, or say what you found."
            }
            Self::CallAsText if can_finish => {
                "You wrote a tool call as text, so nothing was run. Make a real tool call, or hand \
                 in your answer with finish."
            }
            Self::CallAsText => {
                "You wrote a tool call as text, so nothing was run. Make a real tool call, or \
                 answer in plain words."
            }
            Self::MalformedCall => {
                "Your tool call could not be parsed, so nothing was run. Make it again, shorter."
            }
        }
    }

    /// For a person, once the model has done it too often.
    pub(super) fn reason(self) -> &'static str {
        match self {
            Self::NoAnswer => "the model keeps giving empty replies, or only thinking",
            Self::CallAsText => {
                "the model keeps writing tool calls as text, so nothing is run; turn on the \
                 server's tool parser (--jinja for llama.cpp, --tool-call-parser for vLLM), or use \
                 another model"
            }
            Self::MalformedCall => "the provider keeps failing to parse the model's tool calls",
        }
    }
}
