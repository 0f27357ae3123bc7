//! Sorts a provider's errors by who can act: a retry, a compaction, a person, or nobody. Wording is
//! only a shortcut. What it does not settle is a [`Refusal`], which is judged by what happens next.

use std::time::Duration;

use reqwest::header::HeaderMap;
use serde_json::Value;
use system::{Span, text};
use task_core::{Pause, PauseKind};

use super::config::Config;
use super::presets::Api;

const OVERFLOW: [&str; 19] = [
    "context length",
    "context_length",
    "context window",
    "context size",
    "context_size",
    "context limit",
    "prompt is too long",
    "prompt too long",
    "input is too long",
    "maximum prompt length",
    "exceeded model token limit",
    "exceeds the maximum number of tokens",
    "range of input length",
    "request_too_large",
    "exceeds max length",
    "more than max tokens allowed",
    "exceeds the maximum allowed length",
    "maximum allowed input length",
    "prompt 超长",
];
const NO_MONEY: [&str; 14] = [
    "billing_error",
    "spend_limit_reached",
    "spend_limit_exceeded",
    "credit_balance_exhausted",
    "arrearage",
    "余额不足",
    "credit balance is too low",
    "usage_limit_exceeded",
    "insufficient balance",
    "insufficient credits",
    "exceeded_current_quota",
    "key limit exceeded",
    "credits are depleted",
    "spending cap",
];
const BAD_KEY: [&str; 3] = [
    "authentication_error",
    "invalid_api_key",
    "api key not valid",
];
const NO_MODEL: [&str; 3] = ["model_not_found", "model not exist", "not a valid model"];
/// OpenAI asks that a conversation stopped with one of these is not tried again.
const FORBIDDEN: [&str; 2] = ["misalignment_policy_violation", "bio_policy"];
/// These are about one task's content, though they may come as a 403 or in mid-stream.
const FILTERED: [&str; 7] = [
    "data_inspection",
    "content_filter",
    "_policy",
    "policy_violation",
    "moderation",
    "flagged",
    "敏感内容",
];
const THROTTLED: [&str; 3] = ["rate_limit", "rate limit", "slow_down"];
const GLM_NO_MONEY: &str = "1113";
const GLM_OVERFLOW: &str = "1261";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Throttled,
    Unreachable,
    Other,
}

/// What a refusal looks like, before anything else has been tried.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Suspect {
    Request,
    /// A 403 or a 404: usually the key or the URL, but gateways also give them in passing, or for
    /// one request.
    Access,
    Forbidden,
}

#[derive(Debug, PartialEq)]
pub struct Refusal {
    pub why: String,
    /// Equal for two refusals that differ only in numbers and ids.
    pub gist: String,
    pub suspect: Suspect,
}

#[derive(Debug, PartialEq)]
pub enum Fault {
    Transient {
        why: String,
        wait: Option<Duration>,
        kind: Kind,
    },
    Overflow(String),
    /// No task can go on, and none is to blame.
    Pause(Pause),
    Refused(Refusal),
}

impl Fault {
    pub(super) fn transient(why: String, kind: Kind) -> Self {
        Self::Transient {
            why,
            wait: None,
            kind,
        }
    }

    pub(super) fn pause(kind: PauseKind, detail: String) -> Self {
        Self::Pause(Pause { kind, detail })
    }

    pub(super) fn setup(detail: String) -> Self {
        Self::pause(PauseKind::Setup, detail)
    }

    /// `status` is `None` for an error that came inside a stream. The body's keys are already masked.
    pub(super) fn sort(
        config: &Config,
        status: Option<u16>,
        headers: &HeaderMap,
        body: &str,
    ) -> Self {
        let parsed: Value = serde_json::from_str(body).unwrap_or_default();
        let error = error_in(&parsed);
        let message = message_of(body);
        let code = text::of_value(&error["code"]);
        let status = status.or(code.parse().ok().filter(|code| (400..600).contains(code)));
        let said = status.map_or_else(
            || "failed in mid-stream".to_owned(),
            |status| format!("answered {status}"),
        );
        let why = format!("{} {said}: {}", config.route(), text::clip(&message, 300));
        let refused = |why, suspect| {
            Self::Refused(Refusal {
                why,
                gist: gist(&said, &message),
                suspect,
            })
        };

        // Parsed and printed again, so that escaped Chinese can be searched too.
        let words = if parsed.is_null() {
            body.to_lowercase()
        } else {
            parsed.to_string().to_lowercase()
        };
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| words.contains(phrase));
        let is_throttle = config.preset.quota_is_throttle || says(&["allocated quota exceeded"]);
        let is_throttled = status == Some(429) || says(&THROTTLED);
        let advice = headers.get("x-should-retry").map(|value| value == "true");
        let is_passing = status.map_or(!says(&["invalid_request", "invalid_prompt"]), |status| {
            matches!(status, 408 | 409 | 500..)
        });

        if status == Some(402)
            || code == GLM_NO_MONEY
            || says(&NO_MONEY)
            || (says(&["insufficient_quota"]) && !is_throttle)
        {
            Self::pause(
                PauseKind::Balance,
                format!("{why}; top up the account, or raise its limit"),
            )
        } else if says(&FORBIDDEN) {
            refused(why, Suspect::Forbidden)
        } else if !is_throttled && (status == Some(413) || code == GLM_OVERFLOW || says(&OVERFLOW))
        {
            Self::Overflow(text::clip(&message, 200).into_owned())
        } else if says(&FILTERED)
            && status.is_none_or(|status| status < 500 && !matches!(status, 401 | 404 | 429))
        {
            refused(why, Suspect::Request)
        } else if advice != Some(true) && status == Some(403) {
            refused(format!("{why}; {}", key_advice(config)), Suspect::Access)
        } else if status == Some(404) {
            refused(
                format!("{why}; {}", address_advice(config)),
                Suspect::Access,
            )
        } else if advice != Some(true) && (status == Some(401) || says(&BAD_KEY)) {
            Self::setup(format!("{why}; {}", key_advice(config)))
        } else if matches!(status, Some(300..400 | 405)) || says(&NO_MODEL) {
            Self::setup(format!("{why}; {}", address_advice(config)))
        } else if advice.unwrap_or(is_throttled || is_passing) {
            Self::Transient {
                why,
                wait: retry_after(headers)
                    .or_else(|| retry_delay(error))
                    .map(|wait| wait.min(LONGEST_HINT)),
                kind: if is_throttled {
                    Kind::Throttled
                } else {
                    Kind::Other
                },
            }
        } else {
            refused(why, Suspect::Request)
        }
    }
}

const LONGEST_HINT: Duration = Duration::from_secs(3600);

fn error_in(body: &Value) -> &Value {
    let outer = body.get(0).unwrap_or(body);
    outer.get("error").unwrap_or(outer)
}

/// OpenRouter says only "Provider returned error", and holds the provider's own body in
/// `metadata.raw`.
fn message_of(body: &str) -> String {
    let parsed: Value = serde_json::from_str(body).unwrap_or_default();
    let error = error_in(&parsed);
    let message = text::line(error["message"].as_str().or(error.as_str()).unwrap_or(body));
    match &error["metadata"]["raw"] {
        Value::Null => message,
        raw => format!("{message}: {}", message_of(&text::of_value(raw))),
    }
}

fn gist(said: &str, message: &str) -> String {
    let plain = message
        .split(|c: char| !c.is_ascii_alphanumeric() && !c.is_alphabetic() && !"-_".contains(c))
        .filter(|word| !word.is_empty() && !word.contains(|c: char| c.is_ascii_digit()));
    format!("{said} {}", text::join(plain.take(30), " "))
}

fn key_advice(config: &Config) -> String {
    if !config.has_key {
        return "no key was sent; set DAWNBOARD_API_KEY".to_owned();
    }
    let hint = config
        .preset
        .url_abroad
        .filter(|url| *url != config.url)
        .map(|url| format!(". A key from outside mainland China needs the base URL {url}"));
    format!(
        "check the key, and start again with a good one{}",
        hint.unwrap_or_default()
    )
}

fn address_advice(config: &Config) -> String {
    let version = if config.preset.api == Api::Messages {
        "has no /v1"
    } else {
        "usually ends in /v1"
    };
    format!(
        "check the model's id ({}) and the base URL, which {version}",
        config.model
    )
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let header = |name: &str| headers.get(name)?.to_str().ok();
    let date = |text: &str| {
        Some(
            jiff::fmt::rfc2822::parse(text)
                .ok()?
                .timestamp()
                .duration_since(jiff::Timestamp::now()),
        )
    };
    let seconds = header("retry-after-ms")
        .and_then(|text| text.parse::<f64>().ok())
        .map(|millis| millis / 1000.0)
        .or_else(|| {
            header("retry-after")
                .and_then(|text| text.parse().ok().or(date(text).map(|d| d.as_secs_f64())))
        })?;
    Duration::try_from_secs_f64(seconds).ok()
}

/// Gemini gives its wait in the body.
fn retry_delay(error: &Value) -> Option<Duration> {
    let delay = error["details"]
        .as_array()?
        .iter()
        .find_map(|detail| detail["retryDelay"].as_str())?;
    delay.parse().ok().map(|Span(wait)| wait)
}
