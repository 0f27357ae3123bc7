//! What a conversation is made of, in terms that are the same for every vendor.

pub mod compact;
mod tool_spec;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use system::text;
pub use tool_spec::ToolSpec;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Header {
    pub provider: String,
    pub model: String,
    pub system: String,
    pub tools: Vec<ToolSpec>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub answer: Option<TypedAnswer>,
}

/// Asks that each reply be one JSON object of this schema.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TypedAnswer {
    pub schema: Value,
    pub form: Form,
}

/// How a schema is put to a server.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Form {
    /// As the API's structured output.
    Native,
    /// In the prompt, with the server told to give JSON.
    JsonObject,
    /// In the prompt alone.
    Words,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub id: String,
    pub name: String,
    /// Null if the model's arguments were no JSON object.
    pub input: Value,
}

/// A call in one short line.
pub fn describe(call: &Call) -> String {
    let main = ["command", "path", "description", "name", "to"]
        .into_iter()
        .find_map(|key| call.input[key].as_str());
    let detail = main.map_or_else(|| call.input.to_string(), str::to_owned);
    format!("{} {}", call.name, text::clip(&text::line(&detail), 100))
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Message {
    /// Only in the transcript: what follows is a new conversation.
    Start(Header),
    /// A pinned message is a person's words, and is carried through compaction as it is.
    User { text: String, pinned: bool },
    /// `raw` is the reply in the vendor's own form, to be sent back unchanged.
    Assistant {
        text: String,
        calls: Vec<Call>,
        raw: Value,
    },
    Result {
        id: String,
        text: String,
        is_error: bool,
    },
}

/// The messages as they are sent: results are saved as they finish, and go out in the order of
/// their calls.
pub(crate) fn in_order(messages: &[Message]) -> Vec<&Message> {
    let (mut ordered, mut calls): (Vec<&Message>, &[Call]) = (Vec::new(), &[]);
    for run in
        messages.chunk_by(|a, b| matches!((a, b), (Message::Result { .. }, Message::Result { .. })))
    {
        let from = ordered.len();
        ordered.extend(run);
        if let [Message::Assistant { calls: made, .. }] = run {
            calls = made;
        }
        ordered[from..].sort_by_cached_key(|message| match message {
            Message::Result { id, .. } => calls.iter().position(|call| call.id == *id),
            _ => None,
        });
    }
    ordered
}
