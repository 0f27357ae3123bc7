//! When a view began, by the clock of the project's disk. Every change to a file moves a time that
//! no program can set, so this tells what has changed since, and no file need be looked at
//! beforehand.

use std::time::{Duration, Instant, SystemTime};

use landing::{FileState, History, Landing};
use serde::{Deserialize, Serialize};
use system::{Context, Project, Result, files};

use super::folder::lock_path;

/// How long to wait for a coarse clock to move. After that, a change just before counts as one just
/// after.
const LONGEST_TICK: Duration = Duration::from_millis(20);
const SECOND: i64 = 1_000_000_000;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Moment {
    time: i64,
    /// Where the list of landings ended.
    pub position: u64,
    #[serde(skip)]
    clocks: Option<(SystemTime, Instant)>,
}

/// Waits for the landing lock without holding up this worker's other tasks.
pub async fn lock_landing(project: &Project) -> Result<Landing> {
    let start = Instant::now();
    loop {
        if let Some(landing) = Landing::try_take(project)? {
            return Ok(landing);
        }
        tokio::time::sleep((start.elapsed() / 4).min(Duration::from_millis(50))).await;
    }
}

/// The disk's time now.
fn read_clock(project: &Project) -> Result<i64> {
    let path = lock_path(project);
    let file = files::retry_if_disk_full(|| files::open_to_append(&path))?;
    Ok(FileState::from(
        &file
            .set_len(0)
            .and_then(|()| file.metadata())
            .at("write", &path)?,
    )
    .changed)
}

impl Moment {
    /// Under the landing lock, so that no view begins on half of a landing.
    pub fn now(project: &Project, _: &Landing) -> Result<Self> {
        let start = Instant::now();
        let first = read_clock(project)?;
        let mut time = read_clock(project)?;
        while time == first && start.elapsed() < LONGEST_TICK {
            std::thread::sleep(Duration::from_micros(500));
            time = read_clock(project)?;
        }
        Ok(Self {
            time,
            position: History::position(project),
            clocks: Some((SystemTime::now(), Instant::now())),
        })
    }

    /// The earliest time that a change since can bear.
    fn earliest(&self) -> i64 {
        self.time - self.set_back()
    }

    /// How far the clock has been set back since.
    fn set_back(&self) -> i64 {
        let lag = self.clocks.and_then(|(wall, steady)| {
            (wall + steady.elapsed())
                .duration_since(SystemTime::now())
                .ok()
        });
        lag.filter(|lag| *lag > LONGEST_TICK)
            .map_or(0, |lag| lag.as_nanos() as i64)
    }

    /// The times that changes since can bear. A file from the future was written while the clock
    /// was ahead.
    pub(super) fn until_now(&self, project: &Project) -> Result<std::ops::Range<i64>> {
        Ok(self.earliest()..read_clock(project)?.max(self.time) + self.set_back() + 60 * SECOND)
    }
}
