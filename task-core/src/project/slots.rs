//! Named slots, counted across every process of a project: one lock for each seat.

use std::fs::File;
use std::os::unix::fs::FileExt;

use system::{Context, Lock, Project, Result, Tag, files};

use crate::project::settings::Settings;

/// The seats that one task holds, until this is dropped or its process dies.
#[derive(Debug, Default)]
pub struct Slots(Vec<Lock>);

impl Slots {
    /// Takes a seat of every name or of none, so that two tasks can never each hold what the other
    /// needs.
    pub fn try_take(
        project: &Project,
        settings: &Settings,
        names: &[String],
        tag: Tag,
    ) -> Result<Option<Self>> {
        let mut held = Self::default();
        for name in names
            .iter()
            .map(|name| name.to_lowercase())
            .collect::<std::collections::BTreeSet<_>>()
        {
            let mut seats =
                (0..settings.slot_size(&name)).map(|seat| take_seat(project, &name, seat, tag));
            match seats.find_map(Result::transpose) {
                Some(lock) => held.0.push(lock?),
                None => return Ok(None),
            }
        }
        Ok(Some(held))
    }
}

fn take_seat(project: &Project, name: &str, seat: u32, tag: Tag) -> Result<Option<Lock>> {
    let path = project
        .runs()
        .join("slots")
        .join(format!("{}-{seat}", files::digest(name)));
    let file = files::open(&path, File::options().read(true).write(true).create(true))?;
    let Some(lock) = Lock::try_byte(file, &path, 0)? else {
        return Ok(None);
    };
    // A tag left behind is a holder that died, and its commands may still be using the resource.
    // But if the file has been copied since, the holder is alive in the original project.
    let (device, inode) = files::identity(lock.file()).unwrap_or_default();
    let mut left = [[0; 8]; 3];
    let _ = lock.file().read_at(left.as_flattened_mut(), 0);
    let [holder, place @ ..] = left.map(u64::from_le_bytes);
    let is_copy = place != [device, inode] && place != [0, 0];
    if !is_copy && Tag::from_number(holder).is_some_and(|dead| dead != tag && !dead.purge()) {
        return Ok(None);
    }
    let taken = [tag.number(), device, inode].map(u64::to_le_bytes);
    lock.file()
        .write_all_at(taken.as_flattened(), 0)
        .at("write", &path)?;
    Ok(Some(lock))
}

impl Drop for Slots {
    fn drop(&mut self) {
        for lock in &self.0 {
            let _ = lock.file().write_all_at(&[0; 8], 0);
        }
    }
}
