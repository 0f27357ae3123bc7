//! A model server on loopback that follows a script, records its requests, and is as strict as the
//! vendors. A request that a vendor would refuse gets a 400 here, and fails the test when the
//! server is dropped.

mod rules;
mod streams;
pub mod vendor_errors;

use std::sync::{Arc, LazyLock, Mutex};
use std::time::{Duration, Instant};

use axum::body::{Body, Bytes};
use axum::http::{HeaderMap, Response, Uri};
use futures_util::StreamExt;
use serde_json::{Value, json};

pub const KEY: &str = "dummy-key-for-tests";
/// What every reply is said to cost.
pub const INPUT_TOKENS: u64 = 100;
pub const OUTPUT_TOKENS: u64 = 10;
/// What the model `gemini-thinking` adds, in the total alone.
pub const THINKING_TOKENS: u64 = 8000;

static TOKIO: LazyLock<tokio::runtime::Runtime> =
    LazyLock::new(|| tokio::runtime::Runtime::new().unwrap());

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Api {
    Messages,
    Chat,
    Responses,
}

impl Api {
    pub const ALL: [Self; 3] = [Self::Messages, Self::Chat, Self::Responses];

    pub fn provider(self) -> &'static str {
        ["anthropic", "openai-compatible", "openai"][self as usize]
    }
}

/// A request, in terms that are the same for every API.
#[derive(Clone, Debug)]
pub struct Request {
    pub api: Api,
    pub at: Instant,
    pub uri: Uri,
    pub headers: HeaderMap,
    pub body: Value,
    pub system: String,
    pub tools: Vec<String>,
    /// The user's messages.
    pub said: Vec<String>,
    pub results: Vec<String>,
    /// How many replies the history holds.
    pub turn: usize,
}

impl Request {
    pub fn mentions(&self, text: &str) -> bool {
        [&self.system]
            .into_iter()
            .chain(&self.said)
            .chain(&self.results)
            .any(|part| part.contains(text))
    }

    pub fn is_main(&self) -> bool {
        self.tools.iter().any(|tool| tool == "spawn_subagent")
    }

    /// The schema that it gives as the API's structured output.
    pub fn answer_schema(&self) -> Option<&Value> {
        rules::answer_schema(&self.body)
    }

    pub fn last_result(&self) -> &str {
        self.results.last().map_or("", String::as_str)
    }
}

#[derive(Clone, Debug)]
pub enum Reply {
    Say(String),
    Calls(Vec<(String, Value)>),
    /// The reply, with the reason for stopping replaced by this one.
    Stopping(&'static str, Box<Reply>),
    /// The reply, cut by the token limit.
    Truncated(Box<Reply>),
    /// Most of the reply, and then the connection closes, stalls, or carries an error.
    Cut(Box<Reply>),
    Stall(Box<Reply>),
    ErrorInStream(Box<Reply>),
    /// A stream that ends with this error, as a vendor's policy stops a conversation.
    StoppedByPolicy(&'static str),
    After(Duration, Box<Reply>),
    Status(u16, Vec<(&'static str, String)>, Value),
}

pub fn say(text: &str) -> Reply {
    Reply::Say(text.to_owned())
}

pub fn call(tool: &str, input: Value) -> Reply {
    Reply::Calls(vec![(tool.to_owned(), input)])
}

pub fn bash(command: &str) -> Reply {
    call("bash", json!({"command": command}))
}

pub fn done(summary: &str) -> Reply {
    call("finish", json!({"summary": summary}))
}

pub fn finish(result: Value) -> Reply {
    call("finish", json!({"summary": "finished", "result": result}))
}

pub fn error(status: u16, kind: &str, message: &str) -> Reply {
    Reply::Status(
        status,
        Vec::new(),
        json!({"type": "error", "error": {"type": kind, "message": message}}),
    )
}

struct Shared {
    script: Box<dyn Fn(&Request) -> Reply + Send + Sync>,
    requests: Mutex<Vec<Request>>,
    violations: Mutex<Vec<String>>,
}

pub struct Fake {
    pub port: u16,
    shared: Arc<Shared>,
    server: tokio::task::JoinHandle<()>,
}

impl Fake {
    pub fn start(script: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let shared = Arc::new(Shared {
            script: Box::new(script),
            requests: Mutex::default(),
            violations: Mutex::default(),
        });
        let _inside = TOKIO.enter();
        let socket = tokio::net::TcpSocket::new_v4().unwrap();
        socket
            .set_nodelay(true)
            .and_then(|()| socket.bind(([127, 0, 0, 1], 0).into()))
            .unwrap();
        let (listener, state) = (socket.listen(4096).unwrap(), shared.clone());
        let port = listener.local_addr().unwrap().port();
        let handler = move |uri: Uri, headers: HeaderMap, body: Bytes| {
            answer(state.clone(), uri, headers, body)
        };
        let app = axum::Router::new()
            .fallback(handler)
            .layer(axum::extract::DefaultBodyLimit::disable());
        Self {
            port,
            shared,
            server: tokio::spawn(async move { axum::serve(listener, app).await.unwrap() }),
        }
    }

    /// Gives the nth reply at the nth turn of every conversation, and repeats the last.
    pub fn scripted(replies: impl Into<Vec<Reply>>) -> Self {
        let replies = replies.into();
        Self::start(move |request| replies[request.turn.min(replies.len() - 1)].clone())
    }

    /// Gives the nth reply to the nth request, and repeats the last.
    pub fn in_sequence(replies: impl Into<Vec<Reply>>) -> Self {
        let (replies, next) = (replies.into(), std::sync::atomic::AtomicUsize::new(0));
        Self::start(move |_| {
            replies[next
                .fetch_add(1, std::sync::atomic::Ordering::SeqCst)
                .min(replies.len() - 1)]
            .clone()
        })
    }

    pub fn url(&self, api: Api) -> String {
        format!(
            "http://127.0.0.1:{}{}",
            self.port,
            if api == Api::Messages { "" } else { "/v1" }
        )
    }

    pub fn requests(&self) -> Vec<Request> {
        self.shared.requests.lock().unwrap().clone()
    }

    pub fn count(&self) -> usize {
        self.shared.requests.lock().unwrap().len()
    }

    pub fn last(&self) -> Request {
        self.shared.requests.lock().unwrap().last().unwrap().clone()
    }
}

impl Drop for Fake {
    fn drop(&mut self) {
        self.server.abort();
        if !std::thread::panicking() {
            assert_eq!(
                *self.shared.violations.lock().unwrap(),
                [""; 0],
                "a vendor would have refused these requests"
            );
        }
    }
}

fn plain(status: u16, headers: Vec<(&'static str, String)>, body: &Value) -> Response<Body> {
    let response = Response::builder()
        .status(status)
        .header("content-type", "application/json");
    headers
        .into_iter()
        .fold(response, |response, (name, value)| {
            response.header(name, value)
        })
        .body(body.to_string().into())
        .unwrap()
}

async fn answer(shared: Arc<Shared>, uri: Uri, headers: HeaderMap, body: Bytes) -> Response<Body> {
    let refuse = |status, kind: &str, message: &str| {
        plain(
            status,
            Vec::new(),
            &json!({"error": {"type": kind, "message": message}}),
        )
    };
    let api = match uri.path() {
        "/v1/messages" => Some(Api::Messages),
        "/v1/chat/completions" => Some(Api::Chat),
        "/v1/responses" => Some(Api::Responses),
        "/v1/models" => None,
        _ => return refuse(404, "not_found_error", "no such path"),
    };
    if !rules::has_key(api, &headers) {
        return refuse(401, "authentication_error", "invalid key");
    }
    let Some(api) = api else {
        return plain(200, Vec::new(), &json!({"data": []}));
    };
    let request = match rules::read(api, uri, headers, &body) {
        Ok(request) => request,
        Err(violation) => {
            shared.violations.lock().unwrap().push(violation.clone());
            return refuse(400, "invalid_request_error", &violation);
        }
    };
    shared.requests.lock().unwrap().push(request.clone());
    let mut reply = (shared.script)(&request);
    while let Reply::After(delay, later) = reply {
        tokio::time::sleep(delay).await;
        reply = *later;
    }
    if let Reply::Status(status, headers, body) = reply {
        return plain(status, headers, &body);
    }
    let stalls = matches!(reply, Reply::Stall(_));
    let events = streams::render(&request, &reply).into_bytes();
    // Split at an odd size, so that lines and characters arrive in pieces.
    let pieces: Vec<_> = events
        .chunks(701)
        .map(|piece| Ok::<_, std::io::Error>(piece.to_vec()))
        .collect();
    let stream = futures_util::stream::iter(pieces)
        .chain(futures_util::stream::pending().take(usize::from(stalls)));
    Response::builder()
        .header("content-type", "text/event-stream")
        .body(Body::from_stream(stream))
        .unwrap()
}
