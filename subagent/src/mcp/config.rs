//! `.mcp.json`, in Claude Code's format.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use system::{Fields, Project, Result, files, invalid};

const FILE: &str = ".mcp.json";
/// Other clients' keys that hold no limit. Nothing here asks before a call, so approving one in
/// advance adds nothing.
const HARMLESS: [&str; 4] = ["description", "name", "autoApprove", "alwaysAllow"];

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub(crate) struct Entry {
    #[serde(rename = "type")]
    kind: Option<String>,
    pub command: Option<String>,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub cwd: Option<String>,
    pub url: Option<String>,
    pub headers: BTreeMap<String, String>,
    disabled: bool,
    enabled: Option<bool>,
    #[serde(flatten)]
    other: Fields,
}

/// Each server by name, except those that are switched off. One bad entry does not spoil the
/// others.
pub(crate) fn read(project: &Project) -> Result<Vec<(String, Result<Entry>)>> {
    let Some(text) = files::read_text(&project.path(FILE))?.filter(|text| !text.trim().is_empty())
    else {
        return Ok(Vec::new());
    };
    let mut whole: Value =
        serde_json::from_str(&text).map_err(|error| invalid!("{FILE} is not JSON: {error}"))?;
    let Some(Value::Object(mut servers)) = whole.get_mut("mcpServers").map(Value::take) else {
        return Err(invalid!("{FILE} has no \"mcpServers\" object"));
    };
    servers.retain(|_, entry| entry["disabled"] != true && entry["enabled"] != false);
    Ok(servers
        .into_iter()
        .map(|(name, value)| (name, entry(value)))
        .collect())
}

/// A line for each key that has no effect.
pub(crate) fn warnings(project: &Project) -> Vec<String> {
    let mut warnings = Vec::new();
    for (name, entry) in read(project).unwrap_or_default() {
        let unused = entry
            .iter()
            .flat_map(|entry| entry.other.keys())
            .filter(|key| !HARMLESS.contains(&key.as_str()) && !key.starts_with(['_', '$', '/']));
        let known =
            "a server has command, args, env and cwd, or url and headers, and may be disabled";
        warnings
            .extend(unused.map(|key| format!("{FILE}: `{key}` of {name} has no effect; {known}")));
    }
    warnings
}

fn entry(value: Value) -> Result<Entry> {
    let mut entry: Entry = serde_json::from_value(value)
        .map_err(|error| invalid!("its entry in {FILE} is wrong: {error}"))?;
    if entry.kind.as_deref() == Some("sse") {
        return Err(invalid!(
            "the old SSE transport is not supported; use the server's \"http\" address"
        ));
    }
    if entry.command.is_some() == entry.url.is_some() {
        return Err(invalid!(
            "its entry in {FILE} needs either \"command\" or \"url\""
        ));
    }
    entry
        .command
        .iter_mut()
        .chain(&mut entry.url)
        .chain(&mut entry.cwd)
        .chain(&mut entry.args)
        .chain(entry.env.values_mut())
        .chain(entry.headers.values_mut())
        .for_each(|value| *value = expand(value));
    Ok(entry)
}

/// `${VAR}` and `${VAR:-default}`. An unset variable stays as written, and model keys are never set.
fn expand(text: &str) -> String {
    let mut expanded = String::new();
    let mut rest = text;
    while let Some((before, (inside, after))) = rest
        .split_once("${")
        .and_then(|(before, after)| Some((before, after.split_once('}')?)))
    {
        let (name, default) = inside
            .split_once(":-")
            .map_or((inside, None), |(name, default)| (name, Some(default)));
        let value = std::env::var(name)
            .ok()
            .filter(|value| !value.is_empty() || default.is_none());
        expanded += before;
        expanded += &value
            .or(default.map(str::to_owned))
            .unwrap_or_else(|| format!("${{{inside}}}"));
        rest = after;
    }
    expanded + rest
}
