//! One command's output on its way to the log and to a model, with keys masked and its size
//! bounded.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Mutex;

use model::Keys;
use system::{Result, locked, note, text};

use super::Log;

/// Of one command's output, the log keeps this much of the start and this much of the end.
const DISK_HEAD: usize = 16 << 20;
const DISK_TAIL: usize = 1 << 20;
/// The most of either end that can be shown to a model.
const SHOWN: usize = 64 << 10;

/// The last bytes of a stream.
pub(crate) struct Tail {
    bytes: VecDeque<u8>,
    most: usize,
}

impl Tail {
    pub(crate) fn new(most: usize) -> Self {
        Self {
            bytes: VecDeque::new(),
            most,
        }
    }

    pub(crate) fn push(&mut self, more: &[u8]) {
        self.bytes
            .extend(&more[more.len().saturating_sub(self.most)..]);
        self.bytes
            .drain(..self.bytes.len().saturating_sub(self.most));
    }

    pub(crate) fn take(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.bytes).into()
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
    /// At most about `max_bytes`, from both ends. If anything is cut, it says where the rest is.
    pub(crate) fn shown(&self, max_bytes: usize, log: &str) -> String {
        let bytes = self.kept();
        let max_bytes = max_bytes.min(SHOWN);
        if self.total <= max_bytes {
            return text::lossy(&bytes).into_owned();
        }
        let start = text::lossy(&bytes[..max_bytes / 3]);
        let end = text::lossy(&bytes[bytes.len() - (max_bytes - max_bytes / 3)..]);
        let start = start.trim_end_matches('\u{fffd}');
        let end = end.trim_start_matches('\u{fffd}');
        let kept = if self.total <= DISK_HEAD + DISK_TAIL {
            "the whole output is"
        } else {
            "its start and end are"
        };
        let cut = self.total - max_bytes;
        let first = self.lines.start;
        let last = self.lines.end.saturating_sub(1);
        format!("{start}\n[… {cut} bytes cut; {kept} in {log} (lines {first}-{last}) …]\n{end}")
    }

    /// Its lines in the log, unless it was too long to be kept whole.
    pub(crate) fn lines(&self) -> Option<Range<u64>> {
        (self.total <= DISK_HEAD + DISK_TAIL).then(|| self.lines.clone())
    }

    pub(crate) fn kept(&self) -> Vec<u8> {
        [self.head.as_slice(), &self.tail].concat()
    }

    /// The last few lines, which usually say why a command failed.
    pub(crate) fn ending(&self) -> String {
        last_lines(&self.kept())
    }
}

pub(crate) fn last_lines(bytes: &[u8]) -> String {
    let from_end = |count: usize| text::lossy(&bytes[bytes.len().saturating_sub(count)..]);
    let end = from_end(1500);
    let lines: Vec<&str> = end.trim().trim_start_matches('\u{fffd}').lines().collect();
    let last = lines[lines.len().saturating_sub(12)..].join("\n");
    // R's rlang prints a long backtrace after the error.
    let more = from_end(20_000);
    let error = more
        .rsplit_once("\nBacktrace:")
        .map(|(before, _)| last_lines(before.as_bytes()));
    error.unwrap_or(last)
}

/// Takes one command's output as it arrives, in bounded memory. If dropped early, it still logs the
/// end.
pub(crate) struct Capture<'a> {
    log: &'a Mutex<Log>,
    keys: &'a Keys,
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
    pub(crate) fn new(log: &'a Mutex<Log>, keys: &'a Keys) -> Self {
        Self {
            log,
            keys,
            unmasked: Default::default(),
            head: Vec::new(),
            tail: Tail::new(SHOWN),
            unlogged: Tail::new(DISK_TAIL),
            total: 0,
            first_line: locked(log).line,
            fault: Ok(()),
        }
    }

    pub(crate) fn push(&mut self, stream: usize, bytes: &[u8]) {
        self.unmasked[stream].extend(bytes);
        let safe = self.keys.mask_stream(&mut self.unmasked[stream]);
        self.keep(&safe);
    }

    fn keep(&mut self, bytes: &[u8]) {
        let split =
            |limit: usize| bytes.split_at(limit.saturating_sub(self.total).min(bytes.len()));
        let ((head, tail), (logged, unlogged)) = (split(SHOWN), split(DISK_HEAD));
        self.head.extend(head);
        self.tail.push(tail);
        self.unlogged.push(unlogged);
        self.total += bytes.len();
        if self.fault.is_ok() {
            self.fault = locked(self.log).write(logged);
        }
    }

    fn flush(&mut self) -> Result<()> {
        std::mem::take(&mut self.unmasked)
            .iter()
            .for_each(|rest| self.keep(rest));
        let mut log = locked(self.log);
        let end = self.unlogged.take();
        if !end.is_empty() && self.total > DISK_HEAD + end.len() {
            log.remark("[… the middle of this output is not kept …]")?;
        }
        log.write(&end)?;
        if self.fault.is_ok() {
            log.end_line()
        } else {
            Ok(())
        }
    }

    pub(crate) fn finish(mut self) -> Result<Output> {
        let flushed = self.flush();
        match std::mem::replace(&mut self.fault, Ok(())).and(flushed) {
            // The work itself is not lost with its log. A number that needed those lines just has
            // no evidence.
            Err(error) if error.is_disk_full() => {
                note!("{error}; some of this command's output is not kept")
            }
            written => written?,
        }
        let lines = self.first_line..locked(self.log).next_line();
        Ok(Output {
            head: std::mem::take(&mut self.head),
            tail: self.tail.take(),
            total: self.total,
            lines,
        })
    }
}

impl Drop for Capture<'_> {
    fn drop(&mut self) {
        let _ = self.flush();
    }
}
