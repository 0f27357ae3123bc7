//! Making room: a long conversation is replaced by a fresh one that holds the task and notes on the
//! work so far.

use system::text;

use super::{Message, describe};

pub const ASK_FOR_NOTES: &str = "Your context is nearly full, so this conversation will be \
                                 replaced by your notes. Call no tool. Write what is done, what \
                                 you found (exact numbers and paths), and what remains.";

/// Notes made without a model: the latest steps that fit in `max_bytes`. They serve when the model
/// cannot be asked, because the context has overflowed or a limit is reached.
pub fn digest(messages: &[Message], max_bytes: usize) -> String {
    let share = (max_bytes / 6).max(200);
    let mut lines = Vec::new();
    let mut used = 0;
    for message in messages.iter().rev() {
        let line = match message {
            Message::Start(_) | Message::User { pinned: true, .. } => continue,
            Message::User { text, .. } => text::ends(text, share * 2).into_owned(),
            Message::Result { text, .. } => format!("Output: {}", text::ends(text.trim(), share)),
            Message::Assistant { text, calls, .. } => {
                let calls = calls
                    .iter()
                    .map(|call| format!("You called {} {}", call.name, call.input));
                let said =
                    Some(format!("You said: {}", text.trim())).filter(|_| !text.trim().is_empty());
                text::clip(&text::join(said.into_iter().chain(calls), "\n"), share).into_owned()
            }
        };
        used += line.len();
        if used > max_bytes {
            lines.push("(Earlier steps are left out.)".to_owned());
            break;
        }
        lines.push(line);
    }
    text::join(lines.iter().rev(), "\n")
}

/// A summary of unfinished work, made without a further call. It holds the agent's words and calls
/// but none of their output, which must not reach the main conversation.
pub fn partial_summary(messages: &[Message]) -> String {
    let replies = || {
        messages.iter().rev().filter_map(|message| match message {
            Message::Assistant { text, calls, .. } => Some((text.trim(), calls)),
            _ => None,
        })
    };
    let mut summary = "[partial] The work was not finished.".to_owned();
    if let Some((words, _)) = replies().find(|(words, _)| !words.is_empty()) {
        summary += &format!(" Last words: {}", text::clip(words, 1500));
    }
    if let Some(call) = replies().find_map(|(_, calls)| calls.last()) {
        summary += &format!(" Last call: {}", describe(call));
    }
    summary
}

/// Hardly any tokenizer needs fewer: a token for each word, and for every two Chinese characters.
pub fn least_tokens(text: &str) -> u64 {
    let wide = text.chars().filter(|c| *c >= '\u{3000}').count();
    text.split_whitespace()
        .count()
        .max(wide / 2)
        .max(text.len() / 8) as u64
}

/// A cautious count: English runs near four bytes a token, but numbers and Chinese nearer three.
pub fn estimate_tokens(messages: &[Message]) -> u64 {
    let bytes = |message: &Message| match message {
        Message::Start(_) => 0,
        Message::User { text, .. } | Message::Result { text, .. } => text.len(),
        Message::Assistant { text, calls, .. } => {
            text.len()
                + calls
                    .iter()
                    .map(|call| call.input.to_string().len())
                    .sum::<usize>()
        }
    };
    messages.iter().map(bytes).sum::<usize>() as u64 / 3
}
