//! A time limit that runs only while this process does.
//!
//! A worker that was stopped, as by Ctrl-Z, wakes to find its deadline past. Its command may have
//! finished in time, or have been waiting for it to read, so the stop must not count.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use system::locked;

const SLICE: Duration = Duration::from_millis(250);

pub struct TimeLimit {
    left: Mutex<Duration>,
}

impl TimeLimit {
    pub fn new(limit: Duration) -> Self {
        Self {
            left: Mutex::new(limit),
        }
    }

    pub fn left(&self) -> Duration {
        *locked(&self.left)
    }

    /// Returns once the time is used up. If this is dropped, a later call goes on with what is
    /// left.
    pub async fn passed(&self) {
        loop {
            let left = self.left();
            if left.is_zero() {
                return;
            }
            let start = Instant::now();
            tokio::time::sleep(left.min(SLICE)).await;
            *locked(&self.left) = after_slice(left, start.elapsed());
        }
    }

    /// `None` if the time is up first.
    pub async fn run<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            output = work => Some(output),
            () = self.passed() => None,
        }
    }
}

/// A slice that took far too long held a stop. It then counts as planned, and leaves time to see
/// what has ended.
fn after_slice(left: Duration, took: Duration) -> Duration {
    if took < 3 * SLICE {
        left.saturating_sub(took)
    } else {
        left.saturating_sub(SLICE).max(SLICE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stop_costs_one_slice_and_never_the_last() {
        let hour = Duration::from_secs(3600);
        assert_eq!(after_slice(4 * SLICE, hour), 3 * SLICE);
        assert_eq!(after_slice(SLICE / 2, hour), SLICE);
        assert_eq!(after_slice(SLICE / 2, SLICE), Duration::ZERO);
    }
}
