//! One MCP server: starting it, calling it, and starting it again if it dies or hangs.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{CallToolRequestParams, CallToolResult, ProtocolVersion};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{RoleClient, ServiceError};
use task_core::{Fields, Project, Result, Span, files, invalid, settings, text};
use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStderr, Command};
use tokio::sync::Mutex;
use tokio::time::timeout;

use super::config::Entry;
use crate::http::Http;
use crate::keys::Keys;
use crate::process;
use crate::process::{AGENT_VARIABLE, Scope, Scopes, StopMethod};

const MAX_LOG_BYTES: usize = 16 << 20;

/// What starting and calling a server takes from the work that uses it.
pub(crate) struct Host<'a> {
    pub project: &'a Project,
    pub scope: &'a Scope,
    pub scopes: &'a Scopes,
    pub http: &'a Http,
    pub keys: &'a Keys,
    pub settings: &'a settings::Mcp,
    pub log_folder: &'a Path,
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
}

impl Server {
    pub(super) fn new(name: String, entry: Entry, is_warm: bool) -> Self {
        Self { name, entry, is_warm, live: Mutex::new(None) }
    }

    pub(crate) async fn list(&self, host: &Host<'_>) -> Result<Vec<rmcp::model::Tool>> {
        let (mut slot, patience) = (self.live.lock().await, host.settings.start_timeout);
        let live = self.take_or_start(&mut slot, host).await?;
        let tools = timeout(patience.0, live.service.list_all_tools()).await;
        let tools = tools.map_err(|_| invalid!("it did not list its tools within {patience}"))?;
        *slot = Some(live);
        tools.map_err(|error| invalid!("it did not list its tools: {error}"))
    }

    pub(crate) async fn call(&self, host: &Host<'_>, tool: &str, arguments: Fields) -> Result<CallToolResult> {
        let mut slot = self.live.lock().await;
        let live = self.take_or_start(&mut slot, host).await?;
        let patience = host.settings.call_timeout.unwrap_or(Span::seconds(365 * 86_400));
        let call = live.service.call_tool(CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments));
        let lost = match timeout(patience.0, call).await {
            Ok(answer @ (Ok(_) | Err(ServiceError::McpError(_)))) => {
                *slot = Some(live);
                return answer.map_err(|error| invalid!("{error}"));
            }
            Ok(Err(error)) => format!("failed ({error})"),
            Err(_) => format!("timed out after {patience}"),
        };
        live.close().await;
        Err(invalid!(
            "the MCP server {} {lost}. The next call starts it anew, without what it held in memory.",
            self.name
        ))
    }

    /// The connection is out of its slot while in use. If that use is dropped, as on a cancel, a server that may
    /// still be busy is not kept, and no longer spared by the sweep.
    async fn take_or_start(&self, slot: &mut Option<Live>, host: &Host<'_>) -> Result<Live> {
        if let Some(live) = slot.take().filter(|live| !live.service.is_transport_closed()) {
            return Ok(live);
        }
        let (preferred_versions, patience) = (vec![ProtocolVersion::LATEST], host.settings.start_timeout);
        let connect = async {
            // Some older servers die of the newer handshake's probe, so the old one gets a try of its own.
            match self.connect(host, ClientLifecycleMode::Auto { preferred_versions, legacy_version: None }).await {
                Err(_) => self.connect(host, ClientLifecycleMode::Initialize).await,
                connected => connected,
            }
        };
        let connected = timeout(patience.0, connect).await;
        connected
            .unwrap_or_else(|_| Err(invalid!("it did not answer within {patience}; raise start_timeout under [mcp]")))
    }

    fn log_path(&self, host: &Host<'_>) -> PathBuf {
        host.log_folder.join(format!("mcp-{}.log", super::safe_name(&self.name)))
    }

    async fn connect(&self, host: &Host<'_>, handshake: ClientLifecycleMode) -> Result<Live> {
        let Some(program) = &self.entry.command else {
            let header = |(name, value): (&String, &String)| Some((name.parse().ok()?, value.parse().ok()?));
            let headers = self.entry.headers.iter().map(header).collect::<Option<_>>();
            let headers = headers.ok_or_else(|| invalid!("one of its headers is not valid in HTTP"))?;
            let config = StreamableHttpClientTransportConfig::with_uri(self.entry.url.clone().unwrap_or_default());
            let client = host.http.client().map_err(task_core::Error::Invalid)?;
            let transport = StreamableHttpClientTransport::with_client(client, config.custom_headers(headers));
            let service = ().serve_with_lifecycle(transport, handshake).await;
            return Ok(Live {
                service: service.map_err(|error| invalid!("{}", text::line(&error.to_string())))?,
                child: None,
                _lasting: None,
            });
        };
        let (log, mut command) = (self.log_path(host), Command::new(program));
        command.args(&self.entry.args).envs(&self.entry.env).env(AGENT_VARIABLE, "1").kill_on_drop(true);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let lasting = self.is_warm.then(|| host.scopes.open_lasting()).flatten();
        let mut child = lasting.as_deref().unwrap_or(host.scope).spawn(command)?;
        if let Some(stderr) = child.stderr.take() {
            tokio::spawn(keep_log(stderr, files::open_to_append(&log)?, host.keys.clone()));
        }
        let pipes = child.stdout.take().zip(child.stdin.take()).ok_or_else(|| invalid!("it has no pipes"))?;
        let service = ().serve_with_lifecycle(pipes, handshake).await;
        let service = service.map_err(|error| invalid!("{error}; see {}", host.project.relative(&log)))?;
        Ok(Live { service, child: Some(child), _lasting: lasting })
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
    }
}

/// Copies a server's stderr to its log, with keys masked, up to a limit. It reads on after that, or the server would block.
async fn keep_log(mut stderr: ChildStderr, mut log: std::fs::File, keys: Keys) {
    let (mut waiting, mut max_bytes) = (Vec::with_capacity(8192), MAX_LOG_BYTES);
    while let Ok(1..) = stderr.read_buf(&mut waiting).await {
        let safe = keys.mask_stream(&mut waiting);
        let _ = log.write_all(&waiting[..safe.min(max_bytes)]);
        max_bytes = max_bytes.saturating_sub(safe);
        waiting.drain(..safe);
    }
}

impl Live {
    /// As the specification asks: close its stdin, wait, then SIGTERM, then SIGKILL.
    async fn close(mut self) {
        let _ = self.service.close_with_timeout(Duration::from_millis(500)).await;
        if let Some(child) = &mut self.child {
            let _ = timeout(Duration::from_millis(500), child.wait()).await;
            process::end(child, StopMethod::Group).await;
        }
    }
}
