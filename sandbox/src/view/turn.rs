//! A task that has lost one race takes a turn on its files, so that it does not lose the next.
//! Others may work on them meanwhile, but wait to land. Only progress rests on this, and never
//! safety.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;

use system::os::Hold;
use system::{Context, Project, Result, files, os};

/// With more files than this, a turn is on the whole project.
const MOST_FILES: usize = 500;
/// Each file has a byte of the lock's file. This one is the whole project's.
const WHOLE: u32 = 0;

pub struct Turn(File, Vec<u32>);

fn byte_of(path: &Path) -> u32 {
    u32::from_str_radix(&files::digest(path.as_os_str().as_encoded_bytes())[..8], 16)
        .unwrap_or_default()
        .max(WHOLE + 1)
}

impl Turn {
    /// All of it or none, so that no two wait for each other.
    pub fn try_take(project: &Project, read: &[&Path], written: &[&Path]) -> Result<Option<Self>> {
        let mut bytes = BTreeMap::from([(WHOLE, Hold::Exclusive)]);
        if read.len() + written.len() <= MOST_FILES {
            bytes.extend(
                read.iter()
                    .map(|path| byte_of(path))
                    .chain([WHOLE])
                    .map(|byte| (byte, Hold::Shared)),
            );
            bytes.extend(written.iter().map(|path| (byte_of(path), Hold::Exclusive)));
        }
        Self::of_bytes(&project.runs().join("turns.lock"), bytes)
    }

    /// A hold on a file's name alone, apart from all turns, for a lock that a command takes in its
    /// view.
    pub(super) fn try_name(project: &Project, path: &Path, hold: Hold) -> Result<Option<Self>> {
        Self::of_bytes(
            &project.runs().join("names.lock"),
            [(byte_of(path), hold)].into(),
        )
    }

    fn of_bytes(path: &Path, bytes: BTreeMap<u32, Hold>) -> Result<Option<Self>> {
        let mut turn = Self(files::open_to_append(path)?, Vec::new());
        for (byte, hold) in bytes {
            if !os::lock(&turn.0, byte, hold).at("lock", path)? {
                return Ok(None);
            }
            turn.1.push(byte);
        }
        Ok(Some(turn))
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        // Closing is not enough: a child between fork and exec shares the descriptor.
        for byte in &self.1 {
            let _ = os::lock(&self.0, *byte, Hold::None);
        }
    }
}
