//! The HTTP clients, and which requests go through a proxy.

mod trust;

use std::net::IpAddr;
use std::sync::Mutex;
use std::time::Duration;

use hyper_util::client::proxy::matcher::Matcher;
use reqwest::{Client, Url};
use system::locked;

pub(crate) const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// The process's clients, made when first needed. They follow no redirect, since a key goes only
/// where it was sent.
#[derive(Default)]
pub struct Http {
    local: Mutex<Option<Client>>,
    remote: Mutex<Option<Client>>,
}

impl Http {
    pub fn client(&self, url: &str) -> Result<Client, String> {
        let is_local = is_local(url);
        let mut cached = locked(if is_local { &self.local } else { &self.remote });
        if let Some(client) = &*cached {
            return Ok(client.clone());
        }
        let build = || -> Result<Client, Box<dyn std::error::Error>> {
            let builder = Client::builder()
                .tls_backend_preconfigured(trust::config()?)
                .redirect(reqwest::redirect::Policy::none())
                .connect_timeout(CONNECT_TIMEOUT)
                .user_agent(concat!("dawnboard/", env!("CARGO_PKG_VERSION")));
            Ok(if is_local {
                builder.no_proxy()
            } else {
                builder
            }
            .build()?)
        };
        Ok(cached
            .insert(build().map_err(|error| format!("cannot set up HTTP: {error}"))?)
            .clone())
    }
}

/// To a proxy, this machine's own addresses would mean the proxy's machine.
fn is_local(url: &str) -> bool {
    let Some(host) = Url::parse(url)
        .ok()
        .and_then(|url| url.host_str().map(str::to_owned))
    else {
        return false;
    };
    match host.trim_matches(['[', ']']).parse::<IpAddr>() {
        Ok(address) => address.to_canonical().is_loopback() || address.is_unspecified(),
        Err(_) => host.trim_end_matches('.').rsplit('.').next() == Some("localhost"),
    }
}

/// Words to put after a URL in an error, if a proxy stands in between. They leave out its password.
pub fn via_proxy(url: &str) -> String {
    let proxy = url
        .parse()
        .ok()
        .filter(|_| !is_local(url))
        .and_then(|uri| Matcher::from_env().intercept(&uri));
    let address = proxy.and_then(|proxy| Some(proxy.uri().authority()?.to_string()));
    address
        .map(|address| format!(" (through the proxy {address}; NO_PROXY would avoid it)"))
        .unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_this_machine_is_local() {
        for host in [
            "localhost:11434",
            "LOCALHOST",
            "llm.localhost",
            "127.0.0.2",
            "[::1]:80",
            "0.0.0.0:8000",
        ] {
            assert!(is_local(&format!("http://{host}/v1")), "{host}");
        }
        for host in ["localhost.example", "notlocalhost", "192.0.2.1"] {
            assert!(!is_local(&format!("http://{host}/v1")), "{host}");
        }
    }
}
