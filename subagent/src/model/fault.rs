//! Sorts a provider's errors by who can act: a retry, a compaction, a person, or nobody.

use std::time::Duration;

use reqwest::header::HeaderMap;
use serde_json::Value;
use task_core::{Pause, PauseKind, text};

use super::Config;

#[rustfmt::skip]
const OVERFLOW: [&str; 12] = [
    "context_length_exceeded", "maximum context length", "exceeds the context window", "prompt is too long",
    "prompt too long", "exceed context limit", "exceeds the available context size", "exceeded model token limit",
    "exceeds the maximum number of tokens", "range of input length", "exceed_context_size_error", "request_too_large",
];
#[rustfmt::skip]
const NO_MONEY: [&str; 11] = [
    "billing_error", "spend_limit_reached", "spend_limit_exceeded", "credit_balance_exhausted", "credit balance is too low",
    "usage_limit_exceeded", "insufficient balance", "insufficient credits", "exceeded_current_quota", "arrearage", "余额不足",
];
const BAD_KEY: [&str; 4] = ["authentication_error", "invalid_api_key", "api key not valid", "permission_error"];
const NO_MODEL: [&str; 3] = ["model_not_found", "model not exist", "not a valid model"];
/// These are about one task's content, though they may come as a 403 or in mid-stream.
const FILTERED: [&str; 6] =
    ["data_inspection", "content_filter", "content_policy", "moderation", "flagged", "敏感内容"];
const THROTTLED: [&str; 3] = ["rate_limit", "rate limit", "slow_down"];
/// GLM's code for an empty balance.
const GLM_NO_MONEY: &str = "1113";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    Throttled,
    Unreachable,
    Other,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Fault {
    Transient {
        why: String,
        wait: Option<Duration>,
        kind: Kind,
    },
    Overflow(String),
    /// No task can go on, and none is to blame.
    Pause(Pause),
    /// This request will never be accepted.
    Rejected(String),
}

impl Fault {
    pub(super) fn transient(why: String, kind: Kind) -> Self {
        Self::Transient { why, wait: None, kind }
    }

    pub(super) fn setup(detail: String) -> Self {
        Self::Pause(Pause { kind: PauseKind::Setup, detail })
    }

    /// `status` is `None` for an error that came inside a stream. The body's keys are already masked.
    pub(super) fn sort(config: &Config, status: Option<u16>, headers: &HeaderMap, body: &str) -> Self {
        let parsed: Value = serde_json::from_str(body).unwrap_or_default();
        let outer = parsed.get(0).unwrap_or(&parsed);
        let error = outer.get("error").unwrap_or(outer);
        let message = text::line(error["message"].as_str().or(error.as_str()).unwrap_or(body));
        let code = text::of_value(&error["code"]);
        let status = status.or(code.parse().ok().filter(|code| (400..600).contains(code)));
        let said = status.map_or_else(|| "failed in mid-stream".to_owned(), |status| format!("answered {status}"));
        let why = format!("{} {said}: {}", config.shown_url(), text::clip(&message, 300));

        // Parsed and printed again, so that escaped Chinese can be searched too.
        let words = if parsed.is_null() { body.to_lowercase() } else { parsed.to_string().to_lowercase() };
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| words.contains(phrase));
        let is_throttle = config.preset.quota_is_throttle || says(&["allocated quota exceeded"]);
        let is_throttled = status == Some(429) || says(&THROTTLED);
        let advice = headers.get("x-should-retry").map(|value| value == "true");
        let is_passing =
            status.map_or(!says(&["invalid_request", "invalid_prompt"]), |status| matches!(status, 408 | 409 | 500..));

        if status == Some(402)
            || code == GLM_NO_MONEY
            || says(&NO_MONEY)
            || (says(&["insufficient_quota"]) && !is_throttle)
        {
            Self::Pause(Pause {
                kind: PauseKind::Balance,
                detail: format!("{why}; top up the account, or raise its limit"),
            })
        } else if !is_throttled && (status == Some(413) || says(&OVERFLOW)) {
            Self::Overflow(text::clip(&message, 200).into_owned())
        } else if says(&FILTERED) && status.is_none_or(|status| status < 500 && status != 429) {
            Self::Rejected(why)
        } else if advice != Some(true) && (matches!(status, Some(401 | 403)) || says(&BAD_KEY)) {
            let fix = if config.has_key {
                "check the key, and start again with a good one"
            } else {
                "no key was sent; set DAWNBOARD_API_KEY"
            };
            Self::setup(format!("{why}; {fix}"))
        } else if matches!(status, Some(300..400 | 404 | 405)) || says(&NO_MODEL) {
            let version = if config.preset.api == super::Api::Messages { "has no /v1" } else { "usually ends in /v1" };
            Self::setup(format!("{why}; check the model's id ({}) and the base URL, which {version}", config.model))
        } else if advice.unwrap_or(is_throttled || is_passing) {
            Self::Transient {
                why,
                wait: retry_after(headers),
                kind: if is_throttled { Kind::Throttled } else { Kind::Other },
            }
        } else {
            Self::Rejected(why)
        }
    }
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let header = |name: &str| headers.get(name)?.to_str().ok();
    let date =
        |text: &str| Some(jiff::fmt::rfc2822::parse(text).ok()?.timestamp().duration_since(jiff::Timestamp::now()));
    let millis = header("retry-after-ms").and_then(|text| text.parse::<f64>().ok()).map(|millis| millis / 1000.0);
    let seconds = millis
        .or_else(|| header("retry-after").and_then(|text| text.parse().ok().or(date(text).map(|d| d.as_secs_f64()))))?;
    Duration::try_from_secs_f64(seconds).ok().map(|wait| wait.min(Duration::from_secs(3600)))
}
