//! An attempt's log: everything that its commands and tools printed, with keys masked and each command's share bounded.

use std::collections::VecDeque;
use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::path::PathBuf;

use task_core::{Context, Result, files, text};

use crate::Desk;
use crate::runtime::locked;

pub const LOG_FILE: &str = "output.log";
/// Of one command's output, the log keeps this much of the start and this much of the end.
const DISK_HEAD: usize = 16 << 20;
const DISK_TAIL: usize = 1 << 20;
/// The most of either end that can be shown to a model.
const SHOWN: usize = 64 << 10;

/// Made on the first write, so that a silent command costs no file.
pub(crate) struct Log {
    path: PathBuf,
    file: Option<File>,
    /// The number, from 1, of the line that the next byte joins.
    line: u64,
    is_mid_line: bool,
}

impl Log {
    pub fn new(path: PathBuf) -> Self {
        Self { path, file: None, line: 1, is_mid_line: false }
    }

    /// Counts the lines of an attempt that a pause cut short, so that evidence keeps its line numbers.
    pub fn reopen(&mut self) -> Result<()> {
        let earlier = files::optional(files::read(&self.path, u64::MAX))?.unwrap_or_default();
        self.count(&earlier);
        self.end_line().map(drop)
    }

    pub fn next_line(&self) -> u64 {
        self.line
    }

    fn count(&mut self, bytes: &[u8]) {
        self.line += memchr::memchr_iter(b'\n', bytes).count() as u64;
        self.is_mid_line = bytes.last().map_or(self.is_mid_line, |last| *last != b'\n');
    }

    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(files::open_to_append(&self.path)?),
        };
        file.write_all(bytes).at("write", &self.path)?;
        self.count(bytes);
        Ok(())
    }

    /// Returns the number of the next line.
    fn end_line(&mut self) -> Result<u64> {
        if self.is_mid_line {
            self.write(b"\n")?;
        }
        Ok(self.line)
    }

    /// A line of the product's own, such as the command that follows. It is never evidence.
    pub fn remark(&mut self, line: &str) -> Result<()> {
        self.end_line()?;
        self.write(format!("{line}\n").as_bytes())
    }

    /// Evidence must outlast a power cut as surely as the result that rests on it.
    pub fn sync(&self) -> Result<()> {
        self.file.as_ref().map_or(Ok(()), |file| file.sync_data().at("sync", &self.path))
    }
}

/// The last bytes of a stream.
pub(crate) struct Tail {
    bytes: VecDeque<u8>,
    most: usize,
}

impl Tail {
    pub fn new(most: usize) -> Self {
        Self { bytes: VecDeque::new(), most }
    }

    pub fn push(&mut self, more: &[u8]) {
        self.bytes.extend(&more[more.len().saturating_sub(self.most)..]);
        self.bytes.drain(..self.bytes.len().saturating_sub(self.most));
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.bytes.into()
    }
}

/// What one command or tool printed.
pub(crate) struct Output {
    head: Vec<u8>,
    /// What came after `head`, or the end of it.
    tail: Vec<u8>,
    total: usize,
    /// Its place in the log.
    lines: Range<u64>,
}

impl Output {
    /// At most about `room` bytes, from both ends. If anything is cut, it says where the rest is.
    pub fn shown(&self, room: usize, log: &str) -> String {
        let bytes = [self.head.as_slice(), &self.tail].concat();
        let room = room.min(SHOWN);
        if self.total <= room {
            return text::lossy(&bytes).into_owned();
        }
        let (start, end) = (text::lossy(&bytes[..room / 3]), text::lossy(&bytes[bytes.len() - (room - room / 3)..]));
        let (start, end) = (start.trim_end_matches('\u{fffd}'), end.trim_start_matches('\u{fffd}'));
        let kept = if self.total <= DISK_HEAD + DISK_TAIL { "the whole output is" } else { "its start and end are" };
        let (cut, first, last) = (self.total - room, self.lines.start, self.lines.end - 1);
        format!("{start}\n[… {cut} bytes cut; {kept} in {log} (lines {first}-{last}) …]\n{end}")
    }

    /// The last few lines, which usually say why a command failed.
    pub fn ending(&self) -> String {
        let bytes = [self.head.as_slice(), &self.tail].concat();
        let end = text::lossy(&bytes[bytes.len().saturating_sub(1500)..]);
        let lines: Vec<&str> = end.trim().trim_start_matches('\u{fffd}').lines().collect();
        lines[lines.len().saturating_sub(12)..].join("\n")
    }
}

/// Takes one command's output as it arrives, in bounded memory. If dropped early, it still logs the end.
pub(crate) struct Capture<'a> {
    desk: &'a Desk,
    /// For each of the two streams, bytes that may be the start of a key.
    unmasked: [Vec<u8>; 2],
    head: Vec<u8>,
    tail: Tail,
    unlogged: Tail,
    total: usize,
    first_line: u64,
    fault: Result<()>,
}

impl<'a> Capture<'a> {
    pub fn new(desk: &'a Desk) -> Self {
        let (tail, unlogged, first_line) = (Tail::new(SHOWN), Tail::new(DISK_TAIL), locked(&desk.log).line);
        Self {
            desk,
            unmasked: Default::default(),
            head: Vec::new(),
            tail,
            unlogged,
            total: 0,
            first_line,
            fault: Ok(()),
        }
    }

    pub fn push(&mut self, stream: usize, bytes: &[u8]) {
        let mut waiting = std::mem::take(&mut self.unmasked[stream]);
        waiting.extend(bytes);
        let safe = self.desk.runtime.keys.mask_stream(&mut waiting);
        self.keep(&waiting[..safe]);
        waiting.drain(..safe);
        self.unmasked[stream] = waiting;
    }

    fn keep(&mut self, bytes: &[u8]) {
        let split = |limit: usize| bytes.split_at(limit.saturating_sub(self.total).min(bytes.len()));
        let ((head, tail), (logged, unlogged)) = (split(SHOWN), split(DISK_HEAD));
        self.head.extend(head);
        self.tail.push(tail);
        self.unlogged.push(unlogged);
        self.total += bytes.len();
        if self.fault.is_ok() {
            self.fault = locked(&self.desk.log).write(logged);
        }
    }

    fn flush(&mut self) -> Result<u64> {
        std::mem::take(&mut self.unmasked).iter().for_each(|rest| self.keep(rest));
        let (mut log, end) = (locked(&self.desk.log), std::mem::replace(&mut self.unlogged, Tail::new(0)).into_bytes());
        if !end.is_empty() && self.total > DISK_HEAD + end.len() {
            log.remark("[… the middle of this output is not kept …]")?;
        }
        log.write(&end)?;
        log.end_line()
    }

    pub fn finish(mut self) -> Result<Output> {
        let lines = self.first_line..self.flush()?;
        std::mem::replace(&mut self.fault, Ok(()))?;
        let tail = std::mem::replace(&mut self.tail, Tail::new(0)).into_bytes();
        Ok(Output { head: std::mem::take(&mut self.head), tail, total: self.total, lines })
    }
}

impl Drop for Capture<'_> {
    fn drop(&mut self) {
        let _ = self.flush();
    }
}
