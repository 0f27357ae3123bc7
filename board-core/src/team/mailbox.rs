//! Mail: one append-only file for each reader. A reader's place is an offset, which it moves only
//! after saving what it has read, so a crash repeats a delivery and never loses one.

use std::fmt;
use std::io::Write;
use std::path::PathBuf;
use std::str::FromStr;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use system::{Context, Error, Name, Result, files, invalid};

use crate::team::Team;

const MAX_TEXT_BYTES: usize = 16 << 10;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Address {
    User,
    /// The main conversation.
    Orchestrator,
    /// Every teammate but the sender.
    All,
    Teammate(Name),
}

impl FromStr for Address {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        Ok(match text.trim().to_lowercase().as_str() {
            "user" => Self::User,
            "orchestrator" => Self::Orchestrator,
            "all" | "*" => Self::All,
            _ => Self::Teammate(text.trim().parse()?),
        })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::User => "user",
            Self::Orchestrator => "orchestrator",
            Self::All => "all",
            Self::Teammate(name) => name.as_str(),
        })
    }
}

impl TryFrom<String> for Address {
    type Error = Error;
    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Address> for String {
    fn from(address: Address) -> Self {
        address.to_string()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mail {
    pub at: Timestamp,
    pub from: Address,
    pub to: Address,
    pub text: String,
    /// It answers earlier mail, so no answer to it is sent unasked.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_reply: bool,
}

impl Mail {
    pub fn new(from: Address, to: Address, text: &str) -> Self {
        Self {
            at: Timestamp::now(),
            from,
            to,
            text: text.to_owned(),
            is_reply: false,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Mailbox {
    path: PathBuf,
}

impl Team {
    pub fn mailbox(&self, owner: &Address) -> Mailbox {
        let folder = match owner {
            Address::Teammate(name) => self.folder(name),
            other => self.root.join(format!(".{other}")),
        };
        Mailbox {
            path: folder.join("mailbox.jsonl"),
        }
    }

    /// Delivers durably, and returns who got it. An unknown recipient is an error.
    pub fn send(&self, mail: &Mail) -> Result<Vec<Address>> {
        let Mail { from, to, text, .. } = mail;
        if text.trim().is_empty() || text.len() > MAX_TEXT_BYTES {
            return Err(invalid!(
                "a message has 1 to {MAX_TEXT_BYTES} bytes; put anything longer in a file, and \
                 name that"
            ));
        }
        let mut readers = match to {
            Address::All => self.names()?.into_iter().map(Address::Teammate).collect(),
            Address::Teammate(name) if !self.identity_path(name).exists() => {
                self.require(name).map(|()| vec![to.clone()])?
            }
            _ => vec![to.clone()],
        };
        readers.retain(|reader| reader != from);
        if readers.is_empty() {
            return Err(invalid!(
                "{to} reaches nobody but the sender; name another recipient"
            ));
        }
        readers
            .iter()
            .try_for_each(|reader| self.mailbox(reader).append(mail))?;
        self.project.keep_out_of_git(&self.root);
        Ok(readers)
    }
}

impl Mailbox {
    /// One appending write, so senders need no lock. The line end in front cuts off whatever a
    /// killed sender left.
    fn append(&self, mail: &Mail) -> Result<()> {
        let mut file = files::open_to_append(&self.path)?;
        let is_new = file.metadata().at("read", &self.path)?.len() == 0;
        let line = format!("\n{}\n", files::to_json(mail));
        file.write_all(line.as_bytes())
            .and_then(|()| file.sync_data())
            .at("write", &self.path)?;
        self.path
            .ancestors()
            .skip(1)
            .take(if is_new { 2 } else { 0 })
            .try_for_each(files::sync)
    }

    /// Up to `most` messages from `offset` on, each with the offset after it.
    pub fn read_from(&self, offset: u64, most: usize) -> Result<Vec<(Mail, u64)>> {
        let length = self.path.metadata().map_or(0, |about| about.len());
        if length == offset {
            return Ok(Vec::new());
        }
        // Shorter than the reader's place means that a person has emptied it.
        let mail: Vec<_> = files::lines_from(&self.path, if length < offset { 0 } else { offset })?
            .take(most)
            .collect();
        // A sender may not have synced yet, and the reader's place must never outlast what it
        // points past.
        if !mail.is_empty() {
            files::sync(&self.path)?;
        }
        Ok(mail)
    }

    /// The place of a reader that has no record of its own to keep it in.
    pub fn acknowledged(&self) -> u64 {
        files::read_json(&self.path.with_extension("read")).unwrap_or(0)
    }

    pub fn acknowledge(&self, offset: u64) -> Result<()> {
        files::replace(
            &self.path.with_extension("read"),
            offset.to_string().as_bytes(),
        )
    }
}
