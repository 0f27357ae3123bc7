//! The file tools. They obey the sandbox's rules whether or not there is one, and never overwrite a
//! newer file.

use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use futures_util::future::BoxFuture;
use model::ToolSpec;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use system::{Context, Result, files, invalid, locked, text};
use task_core::secrets::MASK;

use super::{Tool, arguments};
use crate::session::Session;

const MAX_EDIT_BYTES: u64 = 16 << 20;

pub(super) struct ReadFile(pub Arc<Session>);
pub(super) struct WriteFile(pub Arc<Session>);
pub(super) struct EditFile(pub Arc<Session>);

/// A file keeps these when it lands from a view.
fn version(path: &Path) -> Option<(u64, SystemTime)> {
    let about = path.metadata().ok()?;
    Some((about.len(), about.modified().ok()?))
}

/// No shell expands a tool's path, but models write these as if one did.
fn expand(session: &Session, path: &str) -> Result<PathBuf> {
    let scratch = &session.scope.scratch;
    Ok(match path.replace(['{', '}'], "").as_str() {
        "$DAWNBOARD_RESULT" => session.result_path.clone(),
        plain if plain.starts_with("$TMPDIR/") => scratch
            .make_temporary()
            .map(|()| scratch.temporary.join(&plain[8..]))?,
        _ => files::expand_home(session.work_dir.join(path)),
    })
}

#[derive(Deserialize, JsonSchema)]
struct ReadArguments {
    /// a file or folder
    path: String,
    /// first line, from 1
    offset: Option<usize>,
    /// how many lines
    limit: Option<usize>,
}

impl Tool for ReadFile {
    fn spec(&self) -> ToolSpec {
        ToolSpec::of::<ReadArguments>("read_file", "Read a text file.")
    }

    fn is_read_only(&self) -> bool {
        true
    }

    fn call<'a>(&'a self, input: &'a Value, max_bytes: usize) -> BoxFuture<'a, Result<String>> {
        Box::pin(async move {
            let session = &self.0;
            let ReadArguments {
                path,
                offset,
                limit,
            } = arguments(input)?;
            session.runtime.search_for_secrets();
            let rights = session.rights()?;
            let real = rights.allow_read(&expand(session, &path)?)?;
            session.note_read(&real);
            let located = rights.paths.locate(&real);
            let about = located.metadata().at("read", path.as_ref())?;
            // Other processes' environments may hold a key, and the sandbox hides them from
            // commands too.
            if real.starts_with("/proc") || !(about.is_file() || about.is_dir()) {
                return Err(invalid!("{path} is not a regular file"));
            }
            let stamp = version(&located);
            let first = offset.unwrap_or(1).max(1);
            let (bytes, next) = if about.is_dir() {
                let names = files::list(&located).map_err(|error| rights.paths.reword(error))?;
                (
                    text::join(names.collect::<std::collections::BTreeSet<_>>(), "\n").into_bytes(),
                    None,
                )
            } else {
                read_lines(&located, first, limit.filter(|limit| *limit > 0), max_bytes)
                    .at("read", path.as_ref())?
            };
            let content = text::lossy(&bytes);
            if content.contains('\0') {
                return Err(invalid!("{path} is not text; use a command"));
            }
            locked(&session.seen).extend(stamp.map(|stamp| (real, stamp)));
            session.remark(&format!("$ read_file {path}"))?;
            let output = session
                .recording("read_file", input, async {
                    session.capture(content.as_bytes())
                })
                .await?;
            let more = next
                .map(|line| format!("\n[… {path} goes on; read from offset {line} …]"))
                .unwrap_or_default();
            Ok(output.shown(max_bytes + 100, &session.log_name()) + &more)
        })
    }
}

/// Whole lines within `max_bytes`, and the number of the next if there is one. A line longer than
/// that is cut.
fn read_lines(
    path: &Path,
    first: usize,
    limit: Option<usize>,
    max_bytes: usize,
) -> std::io::Result<(Vec<u8>, Option<usize>)> {
    let mut reader = BufReader::new(std::fs::File::open(path)?);
    let mut bytes = Vec::new();
    for _ in 1..first {
        if reader.skip_until(b'\n')? == 0 {
            break;
        }
    }
    for number in first.. {
        let before = bytes.len();
        if (&mut reader)
            .take(max_bytes as u64)
            .read_until(b'\n', &mut bytes)?
            == 0
        {
            break;
        }
        if number > first && (bytes.len() >= max_bytes || limit == Some(number - first)) {
            bytes.truncate(before);
            return Ok((bytes, Some(number)));
        }
        if bytes.len() >= max_bytes {
            bytes.extend("[… the line is cut here …]".as_bytes());
            return Ok((bytes, Some(number + 1)));
        }
    }
    Ok((bytes, None))
}

/// Changes a file, if it may be written and is as the agent last saw it.
async fn change(
    session: &Session,
    tool: &str,
    input: &Value,
    path: &str,
    content: impl FnOnce(&Path) -> Result<String>,
) -> Result<String> {
    let rights = session.rights()?;
    let real = rights.allow_write(&expand(session, path)?)?;
    let located = rights.paths.locate(&real);
    if tool == "edit_file" {
        session.note_read(&real);
    }
    let seen = locked(&session.seen).get(&real).copied();
    let now = version(&located);
    if seen.is_some() && now.is_some() && seen != now {
        return Err(invalid!(
            "{path} has changed since you read it, so it was not written; read it again first"
        ));
    }
    if now.is_some() && !located.is_file() {
        return Err(invalid!("{path} is not a regular file"));
    }
    let content = content(&located).map_err(|error| rights.paths.reword(error))?;
    let masks = |text: &str| text.matches(MASK).count();
    if now.is_some()
        && masks(&content) > 0
        && masks(&content) > masks(&text::lossy(&files::read(&located, MAX_EDIT_BYTES)?))
    {
        return Err(invalid!(
            "that would put {MASK} in place of a secret in {path}; edit only the lines around it"
        ));
    }
    session.remark(&format!("$ {tool} {path}"))?;
    session.note_write(&real);
    let write = async {
        files::replace(&located, content.as_bytes()).map_err(|error| rights.paths.reword(error))
    };
    session.recording(tool, input, write).await?;
    session.note_written([real.clone()])?;
    locked(&session.seen).extend(version(&located).map(|stamp| (real, stamp)));
    Ok(format!("Wrote {path}."))
}

#[derive(Deserialize, JsonSchema)]
struct WriteArguments {
    /// the file
    path: String,
    /// all its text
    content: String,
}

impl Tool for WriteFile {
    fn spec(&self) -> ToolSpec {
        ToolSpec::of::<WriteArguments>("write_file", "Create or replace a file.")
    }

    fn call<'a>(&'a self, input: &'a Value, _: usize) -> BoxFuture<'a, Result<String>> {
        Box::pin(async move {
            let WriteArguments { path, content } = arguments(input)?;
            change(&self.0, "write_file", input, &path, |_| Ok(content)).await
        })
    }
}

#[derive(Deserialize, JsonSchema)]
struct EditArguments {
    /// the file
    path: String,
    /// must occur exactly once
    old_text: String,
    /// its replacement
    new_text: String,
}

impl Tool for EditFile {
    fn spec(&self) -> ToolSpec {
        ToolSpec::of::<EditArguments>("edit_file", "Replace text in a file.")
    }

    fn call<'a>(&'a self, input: &'a Value, _: usize) -> BoxFuture<'a, Result<String>> {
        Box::pin(async move {
            let EditArguments {
                path,
                mut old_text,
                mut new_text,
            } = arguments(input)?;
            let edit = |real: &Path| {
                let content = String::from_utf8(files::read(real, MAX_EDIT_BYTES)?);
                let content = content
                    .map_err(|_| invalid!("{path} is not UTF-8; change it with a command"))?;
                // A file saved on Windows keeps its line ends.
                if content.contains("\r\n") && !old_text.contains('\r') {
                    (old_text, new_text) = (
                        old_text.replace('\n', "\r\n"),
                        new_text.replace('\n', "\r\n"),
                    );
                }
                match if old_text.is_empty() {
                    0
                } else {
                    content.matches(&old_text).count()
                } {
                    1 => Ok(content.replacen(&old_text, &new_text, 1)),
                    times => Err(invalid!(
                        "old_text occurs {times} times in {path}; give text that occurs exactly \
                         once"
                    )),
                }
            };
            change(&self.0, "edit_file", input, &path, edit).await
        })
    }
}
