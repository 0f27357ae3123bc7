//! One MCP server: starting it, calling it, and starting it again if it dies or hangs.

use std::io::Write;
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use model::{Http, Keys, via_proxy};
use rmcp::model::{CallToolRequestParams, CallToolResult, ProtocolVersion};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{RoleClient, ServiceError};
use sandbox::{AGENT_VARIABLE, Scope, Scopes, StopMethod, View, tracing_obstacle};
use system::os::Tracer;
use system::{Context, Fields, Project, Result, Span, files, invalid, locked, text};
use task_core::model_scripts::ModelScripts;
use task_core::settings;
use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStderr, Command};
use tokio::sync::Mutex;
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::config::Entry;

const MAX_LOG_BYTES: usize = 16 << 20;
/// Dropping a call queues `notifications/cancelled`, which closing the connection at once would
/// discard.
const TIME_TO_CANCEL: Duration = Duration::from_millis(200);

/// What starting and calling a server takes from the work that uses it.
pub(crate) struct Host<'a> {
    pub project: &'a Project,
    pub scope: &'a Scope,
    pub scopes: &'a Scopes,
    pub http: &'a Http,
    pub keys: &'a Keys,
    pub settings: &'a settings::Mcp,
    pub log_folder: &'a Path,
    pub result_path: &'a Path,
    pub view: Option<Arc<View>>,
}

pub(crate) struct Listing {
    pub tools: Vec<rmcp::model::Tool>,
    pub instructions: String,
}

struct Live {
    service: RunningService<RoleClient, ()>,
    child: Option<Child>,
    /// Where a warm server runs. Once this is dropped, the end of the next attempt sweeps it.
    _lasting: Option<Arc<Scope>>,
}

pub(crate) struct Server {
    pub name: String,
    pub(super) entry: Entry,
    pub(super) is_warm: bool,
    live: Mutex<Option<Live>>,
    /// Closes a connection whose call was given up.
    ending: std::sync::Mutex<Option<JoinHandle<()>>>,
}

/// A connection with a call under way. If this is dropped, as at a deadline, the server is told and
/// then stopped.
struct Busy<'a>(&'a Server, Option<Live>);

impl Drop for Busy<'_> {
    fn drop(&mut self) {
        if let (Some(live), Ok(tokio)) = (self.1.take(), tokio::runtime::Handle::try_current()) {
            *locked(&self.0.ending) = Some(tokio.spawn(async {
                tokio::time::sleep(TIME_TO_CANCEL).await;
                live.close().await;
            }));
        }
    }
}

impl Server {
    pub(super) fn new(name: String, entry: Entry, is_warm: bool) -> Self {
        Self {
            name,
            entry,
            is_warm,
            live: Mutex::new(None),
            ending: Default::default(),
        }
    }

    pub(crate) fn outlives_tasks(&self) -> bool {
        self.is_warm || self.entry.url.is_some()
    }

    pub(crate) async fn list(&self, host: &Host<'_>) -> Result<Listing> {
        let mut slot = self.live.lock().await;
        let patience = host.settings.start_timeout;
        let live = self.take_or_start(&mut slot, host).await?;
        let tools = timeout(patience.0, live.service.list_all_tools()).await;
        let tools = tools.map_err(|_| invalid!("it did not list its tools within {patience}"))?;
        let instructions = live
            .service
            .peer_info()
            .and_then(|about| about.instructions.clone())
            .unwrap_or_default();
        *slot = Some(live);
        Ok(Listing {
            tools: tools.map_err(|error| invalid!("it did not list its tools: {error}"))?,
            instructions,
        })
    }

    pub(crate) async fn call(
        &self,
        host: &Host<'_>,
        tool: &str,
        arguments: Fields,
    ) -> Result<CallToolResult> {
        let mut slot = self.live.lock().await;
        let mut busy = Busy(self, None);
        let live = busy.1.insert(self.take_or_start(&mut slot, host).await?);
        let patience = host
            .settings
            .call_timeout
            .unwrap_or(Span::seconds(365 * 86_400));
        let call = live
            .service
            .call_tool(CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments));
        let lost = match timeout(patience.0, call).await {
            Ok(answer @ (Ok(_) | Err(ServiceError::McpError(_)))) => {
                *slot = busy.1.take();
                return answer.map_err(|error| invalid!("{error}"));
            }
            Ok(Err(error)) => format!("failed ({error})"),
            Err(_) => format!("timed out after {patience}"),
        };
        drop(busy);
        self.await_ending().await;
        let next = match self.entry.url {
            Some(_) => "It was asked to stop, but may still be at work.",
            None => "The next call starts it anew, without what it held in memory.",
        };
        Err(invalid!("the MCP server {} {lost}. {next}", self.name))
    }

    async fn await_ending(&self) {
        let ending = locked(&self.ending).take();
        if let Some(ending) = ending {
            let _ = ending.await;
        }
    }

    /// The connection is out of its slot while in use. If that use is dropped, as on a cancel, a
    /// server that may still be busy is not kept, and no longer spared by the sweep.
    async fn take_or_start(&self, slot: &mut Option<Live>, host: &Host<'_>) -> Result<Live> {
        if let Some(live) = slot
            .take()
            .filter(|live| !live.service.is_transport_closed())
        {
            return Ok(live);
        }
        self.await_ending().await;
        let preferred_versions = vec![ProtocolVersion::LATEST];
        let patience = host.settings.start_timeout;
        let connect = async {
            // The old handshake goes first: a newer server refuses it at once, while an older one
            // may meet the new probe with silence, or die of it.
            match self.connect(host, ClientLifecycleMode::Initialize).await {
                Err(_) => {
                    self.connect(
                        host,
                        ClientLifecycleMode::Auto {
                            preferred_versions,
                            legacy_version: None,
                        },
                    )
                    .await
                }
                connected => connected,
            }
        };
        let connected = timeout(patience.0, connect).await;
        connected.unwrap_or_else(|_| {
            Err(invalid!(
                "it did not answer within {patience}; raise start_timeout under [mcp]"
            ))
        })
    }

    async fn connect(&self, host: &Host<'_>, handshake: ClientLifecycleMode) -> Result<Live> {
        let Some(program) = &self.entry.command else {
            let header =
                |(name, value): (&String, &String)| Some((name.parse().ok()?, value.parse().ok()?));
            let headers = self.entry.headers.iter().map(header).collect::<Option<_>>();
            let headers =
                headers.ok_or_else(|| invalid!("one of its headers is not valid in HTTP"))?;
            let url = self.entry.url.as_deref().unwrap_or_default();
            let config = StreamableHttpClientTransportConfig::with_uri(url);
            let client = host.http.client(url).map_err(system::Error::Invalid)?;
            let transport =
                StreamableHttpClientTransport::with_client(client, config.custom_headers(headers));
            let service = ().serve_with_lifecycle(transport, handshake).await;
            return Ok(Live {
                service: service.map_err(|error| {
                    invalid!("{}{}", text::line(&error.to_string()), via_proxy(url))
                })?,
                child: None,
                _lasting: None,
            });
        };
        let cwd = self.entry.cwd.as_deref().unwrap_or_default();
        let log = host
            .log_folder
            .join(format!("mcp-{}.log", super::safe_name(&self.name)));
        let folder = host.project.path(cwd);
        if !folder.is_dir() {
            return Err(invalid!("its `cwd`, {cwd}, is not a folder"));
        }
        let line = text::join(
            [program]
                .into_iter()
                .chain(&self.entry.args)
                .map(|word| text::shell_word(word)),
            " ",
        );
        ModelScripts::refuse_in(host.project, &folder, &line)?;
        // One that ends with the task sees what its agent sees.
        let view = host.view.as_ref().filter(|_| !self.is_warm);
        let mut words = view
            .map(|view| view.words(&folder))
            .transpose()?
            .unwrap_or_default();
        words.push(program.into());
        let mut command = Command::new(&words[0]);
        command
            .args(&words[1..])
            .args(&self.entry.args)
            .envs(&self.entry.env)
            .env(AGENT_VARIABLE, "1");
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command.current_dir(&folder).kill_on_drop(true);
        if let Some(view) = view {
            view.enter(command.as_std_mut(), &folder);
            if tracing_obstacle().is_none() {
                Tracer::start(view.listener())
                    .at("trace", program.as_ref())?
                    .follow(command.as_std_mut(), false);
            }
        }
        // Each task has its own, so a server that outlives tasks gets none.
        if !self.is_warm {
            command.env("DAWNBOARD_RESULT", host.result_path);
        }
        let lasting = self.is_warm.then(|| host.scopes.open_lasting()).flatten();
        let mut child = lasting.as_deref().unwrap_or(host.scope).spawn(command)?;
        if let Some(stderr) = child.stderr.take() {
            tokio::spawn(keep_log(
                stderr,
                files::open_to_append(&log)?,
                host.keys.clone(),
            ));
        }
        let pipes = child
            .stdout
            .take()
            .zip(child.stdin.take())
            .ok_or_else(|| invalid!("it has no pipes"))?;
        let service = ().serve_with_lifecycle(pipes, handshake).await;
        let service =
            service.map_err(|error| invalid!("{error}; see {}", host.project.relative(&log)))?;
        Ok(Live {
            service,
            child: Some(child),
            _lasting: lasting,
        })
    }

    pub(super) async fn close(&self) {
        if let Some(live) = self.live.lock().await.take() {
            live.close().await;
        }
    }

    pub(crate) async fn close_unless_warm(&self) {
        if !self.is_warm {
            self.close().await;
        }
        self.await_ending().await;
    }
}

/// Copies a server's stderr to its log, with keys masked, up to a limit. It reads on after that, or
/// the server would block.
async fn keep_log(mut stderr: ChildStderr, mut log: std::fs::File, keys: Keys) {
    let mut waiting = Vec::with_capacity(8192);
    let mut max_bytes = MAX_LOG_BYTES;
    while let Ok(1..) = stderr.read_buf(&mut waiting).await {
        let safe = keys.mask_stream(&mut waiting);
        let _ = log.write_all(&safe[..safe.len().min(max_bytes)]);
        max_bytes = max_bytes.saturating_sub(safe.len());
    }
}

impl Live {
    /// As the specification asks: close its stdin, wait, then SIGTERM, then SIGKILL.
    async fn close(mut self) {
        let _ = self
            .service
            .close_with_timeout(Duration::from_millis(500))
            .await;
        if let Some(child) = &mut self.child {
            let _ = timeout(Duration::from_millis(500), child.wait()).await;
            sandbox::end(child, StopMethod::Group).await;
        }
    }
}
