//! One request to a model's provider, and what it costs. It knows no tool.

mod events;
mod http;
mod keys;
mod message;
mod provider;

pub use events::{Event, Inbox, Observer};
pub use http::{Http, via_proxy};
pub use keys::Keys;
pub use message::{Call, Form, Header, Message, ToolSpec, TypedAnswer, compact, describe};
pub use provider::{
    Config, CostLimit, Dialect, Ending, Fault, Meter, Model, ModelFlags, PRESETS, Payer, Refusal,
    Reply, Spending, Suspect, schema_in_words, strict_schema,
};
