//! The main conversation's tools for any MCP client. None of them can answer a decision or a
//! question.

use board_core::{Address, Board};
use futures_util::future::BoxFuture;
use model::{Inbox, ToolSpec};
use paper::Language;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig, ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use sandbox::Signals;
use serde_json::{Value, json};
use subagent::Tool;
use system::{Result, exit, files, invalid, text};

use super::as_tools;
use crate::app::{App, BoardChoice};
use crate::lead;
use crate::lead::Options;
use crate::status::overview::Overview;
use crate::status::report::Report;

const MAX_ANSWER_BYTES: usize = 30_000;
const INSTRUCTIONS: &str = "\
Dawnboard does batches of tasks. Use spawn_subagent for work that is needed now. For work that \
     should go on after you exit, use spawn_agent and add_tasks. Make each task stand alone, and \
     list in `report` the fields that you need back. For a table or a figure, give the tasks one \
     `table`, then call make_table or make_plot. A choice that is the user's is a task with \
     owner_pool \"user\"; only the user can answer it, from their own shell.";

/// A tool with no arguments.
struct Reading {
    name: &'static str,
    about: &'static str,
    board: Board,
    read: fn(&Board) -> Result<String>,
}

impl Tool for Reading {
    fn spec(&self) -> ToolSpec {
        ToolSpec::new(self.name, self.about, json!({}), &[])
    }

    /// Reading the inbox marks its mail as read.
    fn is_read_only(&self) -> bool {
        self.name != "inbox"
    }

    fn call<'a>(&'a self, _: &'a Value, max_bytes: usize) -> BoxFuture<'a, Result<String>> {
        Box::pin(async move {
            (self.read)(&self.board).map(|answer| text::ends(&answer, max_bytes).into_owned())
        })
    }
}

fn inbox(board: &Board) -> Result<String> {
    let mut mail = "No new mail.".to_owned();
    let inbox =
        lead::LeadInbox(board_core::Team::of(board.project()).mailbox(&Address::Orchestrator));
    inbox.deliver(&mut |new| {
        new.clone_into(&mut mail);
        Ok(())
    })?;
    Ok(mail)
}

struct Server(Vec<Box<dyn Tool>>, std::sync::Arc<subagent::Runtime>);

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let config = ServerConfig::new(ServerCapabilities::builder().enable_tools().build());
        config
            .with_server_info(Implementation::new("dawnboard", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let describe = |tool: &dyn Tool| {
            let ToolSpec {
                name,
                description,
                schema,
            } = tool.spec();
            rmcp::model::Tool::new(
                name,
                description,
                schema.as_object().cloned().unwrap_or_default(),
            )
            .annotate(ToolAnnotations::new().read_only(tool.is_read_only()))
        };
        Ok(ListToolsResult::with_all_items(
            self.0.iter().map(|tool| describe(&**tool)).collect(),
        ))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let tool = self.0.iter().find(|tool| tool.spec().name == request.name);
        let tool = tool.ok_or_else(|| {
            ErrorData::invalid_params(format!("there is no tool {}", request.name), None)
        })?;
        let input = Value::Object(request.arguments.unwrap_or_default());
        let answer = context
            .ct
            .run_until_cancelled(tool.call(&input, MAX_ANSWER_BYTES))
            .await;
        Ok(match answer.unwrap_or_else(|| Err(invalid!("cancelled"))) {
            Ok(answer) => CallToolResult::success(vec![ContentBlock::text(self.1.redact(&answer))]),
            Err(error) => {
                CallToolResult::error(vec![ContentBlock::text(self.1.redact(&error.to_string()))])
            }
        }
        .into())
    }
}

pub fn run(app: &App) -> Result<u8> {
    let runtime = app.runtime()?;
    let board = Board::open(&app.project)?;
    let mut tools = lead::tools(
        app,
        &runtime,
        Options::default(),
        &files::unique_name(),
        as_tools::all,
    )?;
    let mut add = |name, about, read| {
        tools.push(Box::new(Reading {
            name,
            about,
            board: board.clone(),
            read,
        }))
    };
    add(
        "status",
        "The tasks by state, the teammates, and why anything is stuck.",
        |board| Ok(Overview::take(board, &BoardChoice::default())?.text()),
    );
    add(
        "report",
        "The morning report: decisions, failures, tables, time and cost.",
        |board| {
            Ok(Report::new(
                board,
                Overview::take(board, &BoardChoice::default())?,
                Language::En,
            )
            .text())
        },
    );
    add(
        "inbox",
        "New mail from teammates, such as replies to send_message.",
        inbox,
    );
    subagent::block_on(async {
        let serve = async {
            let service = Server(tools, runtime.clone())
                .serve(rmcp::transport::stdio())
                .await;
            let _ = service
                .map_err(|error| {
                    invalid!("no MCP client is on stdin ({error}); add this command to one")
                })?
                .waiting()
                .await;
            Ok(exit::OK)
        };
        let ended = Signals::token().run_until_cancelled_owned(serve).await;
        runtime.close().await;
        ended.unwrap_or(Ok(exit::OK))
    })?
}
