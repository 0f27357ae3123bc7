//! One 429 makes every process of the project wait: a small file holds the time until which none
//! may call.

use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;
use system::{Project, files};

fn path(project: &Project, url: &str) -> PathBuf {
    project
        .runs()
        .join(format!("back-off/{}", files::digest(url)))
}

fn remaining(project: &Project, url: &str) -> Option<Duration> {
    let until: Timestamp = files::read_json(&path(project, url))?;
    until.duration_since(Timestamp::now()).try_into().ok()
}

pub(super) fn extend(project: &Project, url: &str, wait: Duration) {
    if remaining(project, url).is_none_or(|left| left < wait)
        && let Ok(until) = Timestamp::now().checked_add(wait)
    {
        // Only a courtesy to the provider: if it cannot be written, the others get a 429 of their
        // own.
        let _ = files::replace_json(&path(project, url), &until);
    }
}

/// Waits out the back-off, or says why not if that would take longer than `longest`.
pub(super) async fn wait(project: &Project, url: &str, longest: Duration) -> Result<(), String> {
    let start = std::time::Instant::now();
    while let Some(left) = remaining(project, url) {
        if start.elapsed() + left > longest {
            return Err(format!(
                "the provider asked for no calls for another {} s; try again then",
                left.as_secs() + 1
            ));
        }
        // Spread out, so that the waiters do not all return in one instant.
        tokio::time::sleep(
            left + left
                .min(Duration::from_secs(4))
                .mul_f64(fastrand::f64() / 4.0),
        )
        .await;
    }
    Ok(())
}
