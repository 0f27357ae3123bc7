//! A conversation and its transcript. Both only ever grow: vendors bind signed thinking to the
//! exact history before it, so the system prompt and the tools are frozen, and compacting starts a
//! new conversation in the same file.

use std::fs::File;
use std::path::{Path, PathBuf};

use model::{Call, Header, Keys, Message, Model, ToolSpec, TypedAnswer, compact};
use system::{Context, Result, files};

const ANSWERED: &str = "(An earlier request, already answered. Do not do it again.)\n";
pub(crate) const TRANSCRIPT_FILE: &str = "transcript.jsonl";

pub struct Conversation {
    pub(crate) header: Header,
    pub(crate) messages: Vec<Message>,
    path: PathBuf,
    file: File,
    keys: Keys,
}

impl Conversation {
    /// Continues the transcript in `folder`, if there is one. Where the model, prompt or tools have
    /// changed since, it continues in a new conversation that is told what happened.
    pub fn open(
        folder: &Path,
        model: &Model,
        system: String,
        tools: Vec<ToolSpec>,
    ) -> Result<Self> {
        Self::open_for(folder, model, system, tools, None)
    }

    pub(crate) fn open_for(
        folder: &Path,
        model: &Model,
        system: String,
        tools: Vec<ToolSpec>,
        answer: Option<TypedAnswer>,
    ) -> Result<Self> {
        let system = model.keys().redact(&system);
        let header = Header {
            provider: model.provider().to_owned(),
            model: model.id().to_owned(),
            system,
            tools,
            answer,
        };
        let path = folder.join(TRANSCRIPT_FILE);
        let mut earlier = None;
        let mut messages = Vec::new();
        for message in files::lines(&path)? {
            match message {
                Message::Start(header) => (earlier, messages) = (Some(header), Vec::new()),
                message => messages.push(message),
            }
        }
        let is_same = earlier.as_ref() == Some(&header);
        let mut conversation = Self {
            header,
            messages,
            file: files::open_to_append(&path)?,
            path,
            keys: model.keys().clone(),
        };
        if !is_same {
            let notes = compact::digest(&conversation.messages, model.room());
            conversation.restart(&notes, model.room())?;
        }
        Ok(conversation)
    }

    /// When the transcript in `folder` was last written, unless nothing was ever said in it.
    pub fn last_used(folder: &Path) -> Option<std::time::SystemTime> {
        let path = folder.join(TRANSCRIPT_FILE);
        files::lines::<Message>(&path).ok()?.nth(1)?;
        files::modified(&path).ok()
    }

    pub fn is_empty(&self) -> bool {
        self.messages.is_empty()
    }

    /// What has been said in words since it last started afresh, each with whether it was said to
    /// the model.
    pub fn words(&self) -> impl Iterator<Item = (bool, &str)> {
        self.messages.iter().filter_map(|message| match message {
            Message::User { text, pinned: true } => Some((true, text.as_str())),
            Message::Assistant { text, .. } if !text.trim().is_empty() => {
                Some((false, text.as_str()))
            }
            _ => None,
        })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    fn write(&self, message: &Message) -> Result<()> {
        let masked = self.keys.masked_json(message);
        files::retry_if_disk_full(|| files::append(&self.file, &self.path, &masked))
    }

    pub(crate) fn push(&mut self, message: Message) -> Result<()> {
        self.write(&message)?;
        self.messages.push(message);
        Ok(())
    }

    pub(crate) fn sync(&self) -> Result<()> {
        self.file.sync_data().at("sync", &self.path)
    }

    /// Adds a person's words, or a task.
    pub fn say(&mut self, text: &str) -> Result<()> {
        self.add_words(text, true)
    }

    /// Adds a word from the runtime, which need not outlast a compaction.
    pub fn nudge(&mut self, text: &str) -> Result<()> {
        self.add_words(text, false)
    }

    fn add_words(&mut self, text: &str, pinned: bool) -> Result<()> {
        self.close_open_calls()?;
        self.push(Message::User {
            text: self.keys.redact(text),
            pinned,
        })
    }

    pub(crate) fn answer(&mut self, call: &Call, result: Result<String, String>) -> Result<()> {
        let is_error = result.is_err();
        let text = self.keys.redact(&result.unwrap_or_else(|error| error));
        let text = if text.trim().is_empty() {
            "(no output)".to_owned()
        } else {
            text
        };
        self.push(Message::Result {
            id: call.id.clone(),
            text,
            is_error,
        })
    }

    /// Answers the calls that a crash or a cancel left open; vendors refuse a history with one.
    pub(crate) fn close_open_calls(&mut self) -> Result<()> {
        let why =
            "This call was interrupted. It may have run in part, so check before you repeat it.";
        self.open_calls()
            .iter()
            .try_for_each(|call| self.answer(call, Err(why.to_owned())))
    }

    /// Speaks to an agent whose last call was to hand its work in.
    pub(crate) fn reopen(&mut self, text: &str) -> Result<()> {
        for call in self
            .open_calls()
            .iter()
            .filter(|call| call.name == crate::tools::FINISH)
        {
            self.answer(call, Ok("Handed in.".to_owned()))?;
        }
        self.say(text)
    }

    fn open_calls(&self) -> Vec<Call> {
        let mut open = Vec::new();
        for message in &self.messages {
            match message {
                Message::Assistant { calls, .. } => open.clone_from(calls),
                Message::Result { id, .. } => open.retain(|call: &Call| call.id != *id),
                _ => {}
            }
        }
        open
    }

    /// Starts again from the first pinned message, the latest others that fit in `max_bytes`, and
    /// `notes`.
    pub(crate) fn restart(&mut self, notes: &str, max_bytes: usize) -> Result<()> {
        let mut pinned = Vec::<String>::new();
        let mut has_answered = false;
        for message in &self.messages {
            if let Message::User { text, pinned: true } = message {
                // Their answers will be gone, so without this mark they would read as still open.
                let earlier = pinned
                    .iter_mut()
                    .filter(|earlier| has_answered && !earlier.starts_with(ANSWERED));
                earlier.for_each(|earlier| earlier.insert_str(0, ANSWERED));
                pinned.push(text.clone());
            }
            has_answered = matches!(message, Message::Assistant { calls, .. } if calls.is_empty());
        }
        let mut pinned = pinned.into_iter();
        let first = pinned.next();
        let mut used = 0;
        let mut later = Vec::new();
        for text in pinned.rev() {
            used += text.len();
            if used > max_bytes && !later.is_empty() {
                break;
            }
            later.push(text);
        }
        self.write(&Message::Start(self.header.clone()))?;
        self.messages.clear();
        first
            .iter()
            .chain(later.iter().rev())
            .try_for_each(|text| self.say(text))?;
        if notes.is_empty() {
            return Ok(());
        }
        self.nudge(&format!(
            "The conversation was restarted to free room. Notes on the work so \
             far:\n\n{notes}\n\nGo on from there."
        ))
    }
}
