//! Locks that the kernel frees when their holder dies, so that liveness needs no lease, heartbeat
//! or pid.

use std::fs::File;
use std::path::Path;
use std::time::{Duration, Instant};

use crate::error::{Context, Result};
use crate::{files, invalid, os};

/// An exclusive lock on one byte of a file that is never renamed or replaced.
#[derive(Debug)]
pub struct Lock {
    file: File,
    byte: u32,
}

impl Lock {
    /// `None` when another holds it. The file is opened for appending, and made if it is missing.
    pub fn try_take(path: &Path) -> Result<Option<Self>> {
        Self::try_byte(files::open_to_append(path)?, path, 0)
    }

    pub fn try_byte(file: File, path: &Path, byte: u32) -> Result<Option<Self>> {
        Ok(os::lock(&file, byte, os::Hold::Exclusive)
            .at("lock", path)?
            .then(|| Self { file, byte }))
    }

    /// Waits for the lock, but not for ever: its holder may have been stopped.
    pub fn take(path: &Path, patience: Duration) -> Result<Self> {
        let start = Instant::now();
        let file = files::open_to_append(path)?;
        while !os::lock(&file, 0, os::Hold::Exclusive).at("lock", path)? {
            if start.elapsed() > patience {
                return Err(invalid!(
                    "another process is holding {}; resume or end it, then try again",
                    path.display()
                ));
            }
            std::thread::sleep(
                (start.elapsed() / 4).clamp(Duration::from_micros(100), Duration::from_millis(10)),
            );
        }
        Ok(Self { file, byte: 0 })
    }

    /// Asks without taking, so that looking never makes a claimant's try fail.
    pub fn is_held(path: &Path) -> bool {
        File::open(path).is_ok_and(|file| os::is_locked(&file))
    }

    pub fn file(&self) -> &File {
        &self.file
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough: a child between fork and exec shares the descriptor.
        let _ = os::lock(&self.file, self.byte, os::Hold::None);
    }
}
