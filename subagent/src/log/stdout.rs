//! A command's stdout by itself and uncut, for a user who has asked for it. Only keys are masked.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use model::Keys;
use system::{Context, Result, files};

pub const STDOUT_FILE: &str = "stdout.txt";

pub(crate) struct StdoutFile<'a> {
    path: PathBuf,
    file: Result<File>,
    keys: &'a Keys,
    /// Bytes that may be the start of a key.
    unmasked: Vec<u8>,
}

impl<'a> StdoutFile<'a> {
    pub(crate) fn new(folder: &Path, keys: &'a Keys) -> Result<Self> {
        let path = folder.join(STDOUT_FILE);
        let file = files::retry_if_disk_full(|| files::write(&path, b""))?;
        Ok(Self {
            path,
            file: Ok(file),
            keys,
            unmasked: Vec::new(),
        })
    }

    pub(crate) fn push(&mut self, bytes: &[u8]) {
        self.unmasked.extend(bytes);
        let safe = self.keys.mask_stream(&mut self.unmasked);
        if let Ok(file) = &mut self.file
            && let Err(error) = file.write_all(&safe).at("write", &self.path)
        {
            self.file = Err(error);
        }
    }

    /// Fails if any of it is lost, since the output is then what the task is for.
    pub(crate) fn finish(self) -> Result<()> {
        let mut file = self.file?;
        file.write_all(&self.unmasked)
            .and_then(|()| file.sync_data())
            .at("write", &self.path)
    }
}
