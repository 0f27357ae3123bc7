//! The MCP client: starting the project's servers, and calling them.
//!
//! A server starts with a task and stops with it, unless the settings keep it warm: a Stata that
//! remembered the last task's `drop if` would give the next a wrong number.

mod answer;
mod config;
mod server;

use std::sync::{Arc, Mutex};

pub(crate) use answer::Answer;
pub(crate) use config::{Entry, read as read_entries, warnings};
use futures_util::future::join_all;
pub(crate) use server::{Host, Listing, Server};
use system::locked;

pub(crate) const PREFIX: &str = "mcp__";

/// The servers that outlive a task.
#[derive(Default)]
pub(crate) struct Warm(Mutex<Vec<Arc<Server>>>);

impl Warm {
    pub(crate) async fn close(&self) {
        let servers = std::mem::take(&mut *locked(&self.0));
        join_all(servers.iter().map(|server| server.close())).await;
    }

    /// A running server of this name and entry if it is kept warm, else a new one. Tasks that run
    /// at once never share one.
    pub(crate) fn server(&self, name: String, entry: Entry, is_warm: bool) -> Arc<Server> {
        let mut servers = locked(&self.0);
        servers.retain(|server| server.name != name || (is_warm && server.entry == entry));
        servers
            .iter()
            .find(|server| server.name == name && Arc::strong_count(server) == 1)
            .cloned()
            .unwrap_or_else(|| {
                let server = Arc::new(Server::new(name, entry, is_warm));
                servers.extend(is_warm.then(|| server.clone()));
                server
            })
    }
}

pub(crate) fn safe_name(name: &str) -> String {
    name.replace(
        |c: char| !c.is_ascii_alphanumeric() && c != '-' && c != '_',
        "_",
    )
}
