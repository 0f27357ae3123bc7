//! An attempt's log: everything that its commands and tools printed, with keys masked and each
//! command's share bounded.

mod capture;
mod stdout;
mod step;

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

pub(crate) use capture::{Capture, Output, Tail, last_lines};
pub use stdout::STDOUT_FILE;
pub(crate) use stdout::StdoutFile;
pub(crate) use step::{BEGUN_FILE, STEPS_FILE, StepOutput, steps_in};
pub use step::{Step, StepFiles, recorded_steps};
use system::{Context, Result, files};

pub const LOG_FILE: &str = "output.log";
/// Made on the first write, so that a silent command costs no file.
pub(crate) struct Log {
    path: PathBuf,
    file: Option<File>,
    /// The number, from 1, of the line that the next byte joins.
    line: u64,
    is_mid_line: bool,
}

impl Log {
    pub(crate) fn new(path: PathBuf) -> Self {
        Self {
            path,
            file: None,
            line: 1,
            is_mid_line: false,
        }
    }

    /// Counts the lines of an attempt that a pause cut short, so that evidence keeps its line
    /// numbers.
    pub(crate) fn reopen(&mut self) -> Result<()> {
        let earlier = files::optional(files::read(&self.path, u64::MAX))?.unwrap_or_default();
        self.count(&earlier);
        self.end_line()
    }

    pub(crate) fn next_line(&self) -> u64 {
        self.line
    }

    fn count(&mut self, bytes: &[u8]) {
        self.line += memchr::memchr_iter(b'\n', bytes).count() as u64;
        self.is_mid_line = bytes.last().map_or(self.is_mid_line, |last| *last != b'\n');
    }

    fn write(&mut self, mut bytes: &[u8]) -> Result<()> {
        while !bytes.is_empty() {
            let written = files::retry_if_disk_full(|| self.write_some(bytes))?;
            self.count(&bytes[..written]);
            bytes = &bytes[written..];
        }
        Ok(())
    }

    fn write_some(&mut self, bytes: &[u8]) -> Result<usize> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(files::open_to_append(&self.path)?),
        };
        file.write(bytes).at("write", &self.path)
    }

    fn end_line(&mut self) -> Result<()> {
        if self.is_mid_line {
            self.write(b"\n")?;
        }
        Ok(())
    }

    /// A line of the product's own, such as the command that follows. It is never evidence.
    pub(crate) fn remark(&mut self, line: &str) -> Result<()> {
        self.end_line()?;
        self.write(format!("{line}\n").as_bytes())
    }

    /// Evidence must outlast a power cut as surely as the result that rests on it.
    pub(crate) fn sync(&self) -> Result<()> {
        self.file
            .as_ref()
            .map_or(Ok(()), |file| file.sync_data().at("sync", &self.path))
    }
}
