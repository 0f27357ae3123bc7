//! A teammate's one conversation, across messages and restarts: its mail, its replies and its
//! tasks' summaries.
//!
//! The file only grows, and holds the reader's place in the mailbox, so saving a message and
//! acknowledging it are one write. What a model sees of it is bounded: the latest of each kind,
//! with a person's words kept longest.

use std::collections::VecDeque;
use std::fs::File;
use std::path::PathBuf;

use board_core::{Address, Mail, Mailbox, Team};
use serde::{Deserialize, Serialize};
use system::{Context, Name, Result, files, text};
use task_core::Task;

/// The bytes kept of each kind.
const KEPT_BYTES: usize = 16_000;
/// The most messages answered in one go.
const BATCH: usize = 50;

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Entry {
    Task {
        line: String,
        from_person: bool,
    },
    /// `end` is the mailbox's offset after this message.
    Mail {
        mail: Mail,
        end: u64,
    },
    /// The mail so far is dealt with. `by_model` counts towards the limit on teammates' talk.
    Answered {
        reply: Option<String>,
        by_model: bool,
    },
}

/// The latest lines of one kind, each with its place in the conversation.
#[derive(Default)]
struct RecentLines {
    lines: VecDeque<(u64, String)>,
    bytes: usize,
}

impl RecentLines {
    fn push(&mut self, place: u64, line: String) {
        self.bytes += line.len();
        self.lines.push_back((place, line));
        while self.bytes > KEPT_BYTES && self.lines.len() > 1 {
            self.bytes -= self.lines.pop_front().map_or(0, |(_, line)| line.len());
        }
    }

    /// The newest line, and those before it until `max_bytes` is used up.
    fn latest(&self, max_bytes: usize) -> impl Iterator<Item = &(u64, String)> {
        self.lines.iter().rev().scan(0, move |used, entry| {
            let has_room = *used < max_bytes;
            *used += entry.1.len();
            has_room.then_some(entry)
        })
    }
}

pub(crate) struct Memory {
    path: PathBuf,
    file: File,
    mailbox: Mailbox,
    offset: u64,
    entries: u64,
    tasks: RecentLines,
    from_people: RecentLines,
    /// Teammates' mail, and this one's replies.
    talk: RecentLines,
    /// Saved, and not yet answered.
    pub unanswered: Vec<Mail>,
    /// A reply to that mail is being written, so nobody else may take it.
    pub is_being_answered: bool,
    /// Replies to teammates since a person last wrote or gave this teammate a task.
    pub exchanges: u32,
}

pub(crate) fn is_from_person(mail: &Mail) -> bool {
    !matches!(mail.from, Address::Teammate(_))
}

pub(crate) fn quote(mail: &[Mail]) -> String {
    text::join(
        mail.iter()
            .map(|mail| format!("From {}: {}", mail.from, mail.text)),
        "\n",
    )
}

impl Memory {
    pub(crate) fn open(team: &Team, name: &Name) -> Result<Self> {
        let path = team.folder(name).join("conversation.jsonl");
        let mut memory = Self {
            file: files::open_to_append(&path)?,
            path,
            mailbox: team.mailbox(&Address::Teammate(name.clone())),
            offset: 0,
            entries: 0,
            tasks: RecentLines::default(),
            from_people: RecentLines::default(),
            talk: RecentLines::default(),
            unanswered: Vec::new(),
            is_being_answered: false,
            exchanges: 0,
        };
        for entry in files::lines(&memory.path)? {
            memory.apply(entry);
        }
        Ok(memory)
    }

    fn apply(&mut self, entry: Entry) {
        self.entries += 1;
        match entry {
            Entry::Task { line, from_person } => {
                self.tasks.push(self.entries, line);
                if from_person {
                    self.exchanges = 0;
                }
            }
            Entry::Mail { mail, end } => {
                self.offset = end;
                if is_from_person(&mail) {
                    self.exchanges = 0;
                }
                self.unanswered.push(mail);
            }
            Entry::Answered { reply, by_model } => {
                self.exchanges +=
                    u32::from(by_model && !self.unanswered.iter().any(is_from_person));
                for mail in std::mem::take(&mut self.unanswered) {
                    self.entries += 1;
                    let lines = if is_from_person(&mail) {
                        &mut self.from_people
                    } else {
                        &mut self.talk
                    };
                    lines.push(self.entries, quote(&[mail]));
                }
                if let Some(reply) = reply {
                    self.talk.push(
                        self.entries + 1,
                        format!("You replied: {}", text::clip(&reply, 1000)),
                    );
                }
            }
        }
    }

    fn save(&mut self, entry: Entry) -> Result<()> {
        files::append(&self.file, &self.path, &entry)?;
        self.apply(entry);
        Ok(())
    }

    pub(crate) fn note_task(&mut self, task: &Task) -> Result<()> {
        let progress = &task.progress;
        let said = progress.why().unwrap_or_default();
        let result = progress
            .result
            .as_ref()
            .map(files::to_json)
            .filter(|result| result != said);
        let result = result
            .map(|result| format!(" Result: {}", text::clip(&result, 500)))
            .unwrap_or_default();
        let line = format!(
            "Task {} ({}), {}: {}{result}",
            task.id,
            task.label(),
            progress.word(),
            text::clip(said, 800)
        );
        self.save(Entry::Task {
            line,
            from_person: progress.meta.generation == 0,
        })
    }

    /// Saves the next batch of mail, unless the last is still unanswered. True if any now waits for
    /// an answer.
    pub(crate) fn collect(&mut self) -> Result<bool> {
        if self.unanswered.is_empty() {
            let mut bytes = 0;
            for (mail, end) in self.mailbox.read_from(self.offset, BATCH)? {
                if bytes < KEPT_BYTES {
                    bytes += mail.text.len();
                    self.save(Entry::Mail { mail, end })?;
                }
            }
            if bytes > 0 {
                self.file.sync_data().at("sync", &self.path)?;
            }
        }
        Ok(!self.unanswered.is_empty() && !self.is_being_answered)
    }

    /// How far the conversation has come.
    pub(crate) fn place(&self) -> u64 {
        self.entries
    }

    /// People's mail that was dealt with after that place.
    pub(crate) fn people_since(&self, place: u64) -> String {
        text::join(
            self.from_people
                .lines
                .iter()
                .filter(|(at, _)| *at > place)
                .map(|(_, line)| line),
            "\n",
        )
    }

    pub(crate) fn note_answered(&mut self, reply: Option<String>, by_model: bool) -> Result<()> {
        self.save(Entry::Answered { reply, by_model })
    }

    /// Earlier mail and replies, oldest first, and with `tasks` their summaries too, in about
    /// `max_bytes`.
    pub(crate) fn recall(&self, max_bytes: usize, tasks: bool) -> String {
        let mut lines: Vec<_> = self
            .tasks
            .latest(max_bytes / 2)
            .filter(|_| tasks)
            .chain(self.from_people.latest(max_bytes / 2))
            .chain(self.talk.latest(max_bytes / 6))
            .collect();
        lines.sort();
        text::join(lines.iter().map(|(_, line)| line), "\n")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn old_lines_give_way_but_the_newest_always_stays() {
        let mut lines = RecentLines::default();
        for place in 0..10 {
            lines.push(place, "x".repeat(KEPT_BYTES / 4));
        }
        let places = |lines: &RecentLines, bytes| {
            Vec::from_iter(lines.latest(bytes).map(|(place, _)| *place))
        };
        assert_eq!(places(&lines, usize::MAX), [9, 8, 7, 6]);
        assert_eq!(places(&lines, 1), [9]);
        lines.push(10, "x".repeat(2 * KEPT_BYTES));
        assert_eq!(places(&lines, usize::MAX), [10]);
    }
}
