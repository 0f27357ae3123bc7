//! One HTTP request, and its stream of events.

use std::time::Duration;

use futures_util::StreamExt;
use reqwest::Response;
use reqwest::header::{CONTENT_TYPE, HeaderMap};
use serde_json::Value;
use system::Span;
use tokio::time::timeout;

use super::fault::Kind;
use super::{Api, Config, Fault, Parser, Reply};
use crate::events::{Event, Observer};
use crate::http::{CONNECT_TIMEOUT, Http};
use crate::keys::Keys;

/// Far above the longest reply; a server that streams without end is cut off here.
const MAX_STREAM_BYTES: usize = 256 << 20;
const MAX_ERROR_BYTES: usize = 64 << 10;

fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source())
        .last()
        .unwrap_or(error)
        .to_string()
}

/// An `io::Error` gives the source of the error that it wraps, and not that error, so it is opened
/// by hand.
fn is_untrusted(error: &(dyn std::error::Error + 'static)) -> bool {
    let wrapped = error
        .downcast_ref::<std::io::Error>()
        .and_then(std::io::Error::get_ref);
    matches!(
        error.downcast_ref(),
        Some(rustls::Error::InvalidCertificate(_) | rustls::Error::NoCertificatesPresented)
    ) || wrapped
        .map(|inner| inner as _)
        .or(error.source())
        .is_some_and(is_untrusted)
}

fn unsent(config: &Config, error: &reqwest::Error) -> Fault {
    let url = config.route();
    let cause = root_cause(error);
    if is_untrusted(error) {
        let advice = match std::env::var("SSL_CERT_FILE") {
            Ok(file) => format!(
                "{file} must hold its certificate or its authority's, valid today and for this \
                 host"
            ),
            Err(_) => "if it has its own certificate or authority, name that file in SSL_CERT_FILE"
                .to_owned(),
        };
        Fault::setup(format!("cannot trust {url}: {cause}; {advice}"))
    } else if error.is_connect() {
        Fault::transient(
            format!("cannot reach {url}: {cause}; check the base URL and the network"),
            Kind::Unreachable,
        )
    } else {
        Fault::transient(
            format!("the connection to {url} broke: {cause}"),
            Kind::Other,
        )
    }
}

async fn error_body(keys: &Keys, mut response: Response) -> String {
    let mut body = Vec::new();
    let read = async {
        while let Ok(Some(chunk)) = response.chunk().await
            && body.len() < MAX_ERROR_BYTES
        {
            body.extend(chunk);
        }
    };
    let _ = timeout(CONNECT_TIMEOUT, read).await;
    keys.mask(&String::from_utf8_lossy(&body)).into_owned()
}

pub(super) async fn stream(
    http: &Http,
    keys: &Keys,
    config: &Config,
    body: String,
    parser: &mut dyn Parser,
    observer: Observer<'_>,
) -> Result<Reply, Fault> {
    let path = match config.preset.api {
        Api::Messages => "v1/messages",
        Api::Chat => "chat/completions",
        Api::Responses => "responses",
    };
    let url = config.route();
    let patience = config.settings.stall_timeout.0;
    let broke = |how: &str| Fault::transient(format!("the reply from {url} {how}"), Kind::Other);
    let stalled = format!("stalled for {}", Span(patience));
    let request = http
        .client(&config.url)
        .map_err(Fault::setup)?
        .post(format!("{}/{path}", config.url));
    let request = request
        .headers(config.headers.clone())
        .header(CONTENT_TYPE, "application/json")
        .body(body);
    let response = timeout(patience, request.send())
        .await
        .map_err(|_| broke(&stalled))?
        .map_err(|error| unsent(config, &error))?;

    let status = response.status();
    let headers = response.headers().clone();
    let kind = headers
        .get(CONTENT_TYPE)
        .and_then(|kind| kind.to_str().ok())
        .unwrap_or_default();
    if !status.is_success() || kind.starts_with("application/json") || kind.starts_with("text/html")
    {
        let body = error_body(keys, response).await;
        return Err(if !status.is_success() {
            Fault::sort(config, Some(status.as_u16()), &headers, &body)
        } else if kind.contains("json") && body.contains("\"error\"") {
            Fault::sort(config, None, &headers, &body)
        } else {
            Fault::setup(format!(
                "{url} answered with {kind}, not a model's stream; check the base URL and provider"
            ))
        });
    }

    // The timeout is on bytes, not events, so that a server's keep-alive comments count.
    let chunks = futures_util::stream::try_unfold(
        (response, 0, &stalled),
        async |(mut response, total, stalled)| {
            let chunk = timeout(patience, response.chunk())
                .await
                .map_err(|_| std::io::Error::other(stalled.clone()))?;
            match chunk.map_err(|error| {
                std::io::Error::other(format!("was cut: {}", root_cause(&error)))
            })? {
                Some(_) if total > MAX_STREAM_BYTES => Err(std::io::Error::other("has no end")),
                chunk => Ok(chunk
                    .map(|chunk| (total + chunk.len(), chunk))
                    .map(|(total, chunk)| (chunk, (response, total, stalled)))),
            }
        },
    );
    let mut events = Box::pin(sse_stream::SseStream::from_bytes_stream(chunks));
    let mut done = false;
    while let Some(event) = events.next().await {
        let data = match event {
            Ok(event) => event.data.unwrap_or_default(),
            Err(sse_stream::Error::Body(cause)) => return Err(broke(&cause.to_string())),
            Err(error) => return Err(broke(&error.to_string())),
        };
        done = data.trim() == "[DONE]";
        if done
            || take(&data, parser, observer).map_err(|error| mid_stream(keys, config, &error))?
        {
            // Reading to the end lets the connection be used again, which saves a TLS handshake.
            let _ = timeout(Duration::from_millis(20), events.next()).await;
            break;
        }
    }
    parser.finish(done).ok_or_else(|| broke("ended too soon"))
}

fn take(data: &str, parser: &mut dyn Parser, observer: Observer<'_>) -> Result<bool, Value> {
    if data.trim().is_empty() {
        return Ok(false);
    }
    // Skipping an event that cannot be read could drop part of a command, so the whole reply is
    // given up.
    let event: Value =
        serde_json::from_str(data).map_err(|_| Value::from("an event is not JSON"))?;
    parser.event(&event, &|text| observer(Event::Text(text)))
}

fn mid_stream(keys: &Keys, config: &Config, error: &Value) -> Fault {
    Fault::sort(
        config,
        None,
        &HeaderMap::new(),
        &keys.mask(&error.to_string()),
    )
}

/// Asks for the list of models, which is free.
pub(super) async fn probe(http: &Http, keys: &Keys, config: &Config) -> Result<bool, String> {
    let path = if config.preset.api == Api::Messages {
        "v1/models"
    } else {
        "models"
    };
    let request = http
        .client(&config.url)?
        .get(format!("{}/{path}", config.url))
        .headers(config.headers.clone());
    let fault = match request.timeout(3 * CONNECT_TIMEOUT).send().await {
        Err(error) => unsent(config, &error),
        Ok(response) if matches!(response.status().as_u16(), 401..=403) => Fault::sort(
            config,
            Some(response.status().as_u16()),
            &HeaderMap::new(),
            &error_body(keys, response).await,
        ),
        Ok(response) => return Ok(response.status().is_success()),
    };
    Err(match fault {
        Fault::Pause(pause) => pause.detail,
        Fault::Transient { why, .. } | Fault::Overflow(why) => why,
        Fault::Refused(refusal) => refusal.why,
    })
}
