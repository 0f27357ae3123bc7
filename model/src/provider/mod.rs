//! Asking a model: one request with bounded retries, within the project's budget and its shared
//! back-off. Vendors' JSON stays inside the three adapters.

mod back_off;
mod catalog;
mod chat;
mod config;
mod fault;
mod messages;
mod presets;
mod request;
mod responses;
mod spending;
mod strict_schema;
#[cfg(test)]
mod tests;
mod typed_answer;

use std::sync::Arc;
use std::time::Duration;

pub use config::{Config, ModelFlags};
pub use fault::{Fault, Refusal, Suspect};
use presets::Api;
pub use presets::PRESETS;
use serde_json::Value;
pub use spending::{CostLimit, Meter, Payer, Spending};
pub use strict_schema::{Dialect, strict_schema};
use system::{Project, Span, files};
use task_core::{PauseKind, Usage};
pub use typed_answer::schema_in_words;

use crate::events::{Event, Observer};
use crate::http::Http;
use crate::keys::Keys;
use crate::message::{Call, Header, Message, TypedAnswer};

/// A longer wait is not sat out inside a call.
const LONGEST_WAIT: Duration = Duration::from_secs(120);
/// Nobody listening is more often a wrong URL than a passing fault, so it is reported sooner.
const UNREACHABLE_RETRIES: u32 = 2;
/// For a 403 or a 404 from a server that has been answering.
const ACCESS_RETRIES: u32 = 2;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Ending {
    #[default]
    Complete,
    /// The vendor wants the reply sent back as it is, to go on with it.
    Continues,
    Truncated,
    ContextFull,
    /// The vendor could not parse its model's tool call.
    Malformed,
    /// The vendor asks for the same request again.
    Again,
    /// A refusal, or a reason unknown here. Nothing in the reply is used.
    Abnormal(String),
}

#[derive(Debug, Default)]
pub struct Reply {
    pub text: String,
    pub calls: Vec<Call>,
    pub raw: Value,
    pub ending: Ending,
    pub usage: Usage,
}

/// Builds a reply from one vendor's stream of events.
trait Parser: Send {
    /// Takes one event, and passes any new text to `on_text`. True once the reply is whole.
    fn event(&mut self, event: &Value, on_text: &dyn Fn(&str)) -> Result<bool, Value>;
    /// What is known to have been spent, even if the stream broke.
    fn usage(&self) -> Usage;
    /// `None` if the stream ended too soon. `done` says that it ended with `[DONE]`.
    fn finish(&mut self, done: bool) -> Option<Reply>;
}

/// Empty arguments mean none. Anything but an object is null, which the toolbox answers with an
/// error.
fn parse_arguments(text: &str) -> Value {
    let parsed = if text.trim().is_empty() {
        Ok(serde_json::json!({}))
    } else {
        serde_json::from_str(text)
    };
    match parsed {
        Ok(object @ Value::Object(_)) => object,
        Ok(Value::String(twice_encoded)) if twice_encoded.starts_with('{') => {
            parse_arguments(&twice_encoded)
        }
        _ => Value::Null,
    }
}

fn text_of(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Adds streamed text to a field, which may not be there yet.
fn extend(field: &mut Value, more: &str) {
    match field {
        Value::String(text) => text.push_str(more),
        other => *other = more.into(),
    }
}

/// OpenAI's count of the prompt includes what was cached, unlike Anthropic's.
fn split_usage(prompt: u64, cached: u64, written: &Value, output_tokens: u64) -> Usage {
    let read = cached.min(prompt);
    let written = written.as_u64().unwrap_or(0).min(prompt - read);
    Usage {
        input_tokens: prompt - read - written,
        output_tokens,
        cache_read_tokens: read,
        cache_write_tokens: written,
        cost: None,
    }
}

fn new_call_id() -> String {
    format!("call_{:016x}", fastrand::u64(..))
}

pub struct Model {
    config: Config,
    project: Project,
    keys: Keys,
    http: Arc<Http>,
    meter: Arc<Meter>,
}

impl Model {
    pub fn new(
        config: Config,
        project: &Project,
        keys: &Keys,
        http: &Arc<Http>,
        meter: &Arc<Meter>,
    ) -> Self {
        Self {
            config,
            project: project.clone(),
            keys: keys.clone(),
            http: http.clone(),
            meter: meter.clone(),
        }
    }

    pub fn id(&self) -> &str {
        &self.config.model
    }

    pub fn provider(&self) -> &str {
        self.config.preset.name
    }

    /// Tells this model at this URL from any other.
    pub fn digest(&self) -> String {
        files::digest(format!("{} {}", self.config.url, self.config.model))
    }

    pub fn keys(&self) -> &Keys {
        &self.keys
    }

    pub fn context_tokens(&self) -> u64 {
        let own = self.config.settings.context_tokens.map(Into::into);
        own.or(self.config.listing.context_tokens)
            .unwrap_or(self.config.preset.context_tokens)
            .into()
    }

    pub fn has_price(&self) -> bool {
        !self.config.listing.prices.is_empty()
    }

    /// Whether its server drops the start of a prompt that is too long, and answers all the same.
    pub fn cuts_silently(&self) -> bool {
        self.config.preset.name == "ollama"
    }

    /// What a methods section says of it.
    pub fn description(&self) -> Value {
        let settings = &self.config.settings;
        serde_json::json!({"provider": self.provider(), "model": self.id(), "effort": settings.effort, "options": settings.extra})
    }

    /// The bytes that one tool's output may take.
    pub fn room(&self) -> usize {
        (self.context_tokens() as usize / 2).clamp(1000, 30_000)
    }

    /// The same where a turn has several calls, so that together they cannot overflow the context.
    pub fn max_bytes_for(&self, calls: usize) -> usize {
        (2 * self.room() / calls.max(1)).clamp(120, self.room())
    }

    /// A limit in the settings is the user's word, and is never doubled.
    pub fn max_tokens(&self, doublings: u32) -> u64 {
        let by_default = u64::from(self.config.preset.max_tokens) << doublings.min(2);
        self.config
            .settings
            .max_tokens
            .map_or(by_default, |limit| limit.get().into())
    }

    pub fn typed_answer(&self, schema: &Value) -> TypedAnswer {
        TypedAnswer {
            schema: schema.clone(),
            form: typed_answer::best_form(&self.config, schema),
        }
    }

    /// The server has refused this schema as structured output, and answered without that.
    pub fn note_only_in_words(&self, schema: &Value) {
        typed_answer::note_only_in_words(&self.config, schema);
    }

    /// Finds out, with no model call, whether the server answers and takes the key. False if it
    /// cannot tell.
    pub async fn probe(&self) -> Result<bool, String> {
        request::probe(&self.http, &self.keys, &self.config).await
    }

    /// Adds whatever is spent to `spent`, also for tries that fail. Never returns
    /// `Fault::Transient`.
    pub async fn ask(
        &self,
        header: &Header,
        history: &[Message],
        max_tokens: u64,
        payer: Payer<'_>,
        spent: &mut Usage,
        observer: Observer<'_>,
    ) -> Result<Reply, Fault> {
        let project = &self.project;
        let settings = &self.config.settings;
        let body = self.request(header, history, max_tokens).to_string();
        let outage = |detail| Fault::pause(PauseKind::Outage, detail);
        for retries in 0.. {
            back_off::wait(project, &self.config.url, LONGEST_WAIT)
                .await
                .map_err(outage)?;
            if let Some(pause) = self.meter.pause() {
                return Err(Fault::Pause(pause));
            }
            let mut parser: Box<dyn Parser> = match self.config.preset.api {
                Api::Messages => Box::<messages::Stream>::default(),
                Api::Chat => Box::<chat::Stream>::default(),
                Api::Responses => Box::<responses::Stream>::default(),
            };
            let reply = request::stream(
                &self.http,
                &self.keys,
                &self.config,
                body.clone(),
                &mut *parser,
                observer,
            )
            .await;
            let usage = self.priced(
                parser.usage(),
                reply.as_ref().ok().map(|reply| (body.len(), reply)),
            );
            *spent += usage;
            spending::record(project, payer, self.id(), usage)
                .map_err(|error| outage(error.to_string()))?;
            let (why, hint, kind) = match reply {
                Ok(reply) => {
                    observer(Event::Replied);
                    return Ok(Reply { usage, ..reply });
                }
                Err(Fault::Transient { why, wait, kind }) => (why, wait, kind),
                Err(Fault::Refused(Refusal {
                    why,
                    suspect: Suspect::Access,
                    ..
                })) if retries < settings.retries.min(ACCESS_RETRIES)
                    && self.has_answered(history) =>
                {
                    (why, None, fault::Kind::Other)
                }
                Err(fault) => return Err(fault),
            };
            let doubled = settings.retry_delay.0 * (1 << retries.min(4));
            let delay = hint.unwrap_or_else(|| doubled.mul_f64(0.75 + fastrand::f64() / 4.0));
            if kind == fault::Kind::Throttled {
                back_off::extend(project, &self.config.url, delay);
            }
            let allowed = if kind == fault::Kind::Unreachable {
                UNREACHABLE_RETRIES
            } else {
                u32::MAX
            };
            if retries >= settings.retries.min(allowed) || delay > LONGEST_WAIT {
                return Err(outage(why));
            }
            observer(Event::Notice(&format!(
                "{why}; trying again in {}",
                Span(delay.max(Duration::from_millis(1)))
            )));
            tokio::time::sleep(delay).await;
        }
        Err(outage("the provider keeps failing".to_owned()))
    }

    fn has_answered(&self, history: &[Message]) -> bool {
        history
            .iter()
            .any(|message| matches!(message, Message::Assistant { .. }))
            || spending::is_recent(&self.project)
    }

    fn request(&self, header: &Header, history: &[Message], max_tokens: u64) -> Value {
        let header = &*typed_answer::with_schema_told(&self.config, header);
        let mut body = match self.config.preset.api {
            Api::Messages => messages::request(&self.config, header, history, max_tokens),
            Api::Chat => chat::request(&self.config, header, history, max_tokens),
            Api::Responses => responses::request(&self.config, header, history, max_tokens),
        };
        if let Some(answer) = &header.answer {
            typed_answer::add_to_request(&self.config, answer, &mut body);
        }
        if let Some(fields) = body.as_object_mut() {
            fields.extend(self.config.settings.extra.clone());
            // TOML has no null, so an empty string takes a field out.
            fields.retain(|_, value| {
                *value != "" && value.as_array().is_none_or(|items| !items.is_empty())
            });
        }
        body
    }

    /// A server that reports no usage is charged an estimate, or no limit would ever be reached.
    fn priced(&self, mut usage: Usage, exchange: Option<(usize, &Reply)>) -> Usage {
        if let Some((sent, reply)) = exchange
            && usage.is_zero()
        {
            (usage.input_tokens, usage.output_tokens) =
                (sent as u64 / 3, reply.raw.to_string().len() as u64 / 3);
        }
        let mut prices = self.config.listing.prices.iter();
        let price = prices.rfind(|(start, _)| {
            usage.tokens() > 0 && (*start == 0 || usage.prompt_tokens() > *start)
        });
        usage.cost = price.map(|(_, price)| {
            let parts = [
                (usage.input_tokens, price.input),
                (usage.output_tokens, price.output),
                (
                    usage.cache_read_tokens,
                    price.cache_read.unwrap_or(price.input),
                ),
                (
                    usage.cache_write_tokens,
                    price.cache_write.unwrap_or(price.input),
                ),
            ];
            parts
                .iter()
                .map(|(tokens, rate)| *tokens as f64 * rate)
                .sum::<f64>()
                / 1e6
        });
        usage
    }
}
