//! What an agent tells whoever runs it, and hears from them, while it works.

use system::Result;

#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    /// A piece of the reply, as it streams.
    Text(&'a str),
    /// The model has answered, so the provider works.
    Replied,
    Call(&'a str),
    /// A retry or a compaction. Text streamed since the last reply is void.
    Notice(&'a str),
    /// Something that a person should hear of, such as an MCP server that did not start.
    Warning(&'a str),
}

pub type Observer<'a> = &'a (dyn Fn(Event) + Send + Sync);

/// Mail that reaches an agent between turns.
pub trait Inbox: Send + Sync {
    /// Passes any waiting mail to `save`, and counts it as read only once that has succeeded.
    fn deliver(&self, save: &mut dyn FnMut(&str) -> Result<()>) -> Result<()>;
}
