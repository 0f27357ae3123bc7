//! What the tests and benchmarks share: real programs in a clean environment, and a strict fake
//! model on loopback.
#![allow(
    clippy::unwrap_used,
    clippy::print_stdout,
    clippy::print_stderr,
    reason = "a failure here is a failed test"
)]

pub mod fake;
pub mod landing_storm;
mod project;
pub mod storm;
mod terminal;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

pub use project::{Output, Process, Project};
pub use terminal::Terminal;

/// Long enough for a loaded machine; it only ends a test that would otherwise hang.
pub const PATIENCE: Duration = Duration::from_secs(120);

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// The folder of the three programs. Cargo does not build another package's binaries for a test, so
/// this does, once a run, in the profile of the running program.
pub fn programs() -> &'static Path {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        let own = std::env::current_exe().unwrap();
        let is_profile = |folder: &&Path| {
            ["debug", "release", "dist"]
                .iter()
                .any(|name| folder.ends_with(name))
        };
        let folder = own.ancestors().find(is_profile).unwrap();
        // The scripts that start the storm and the benchmarks have just built them.
        let Some(cargo) = std::env::var_os("CARGO") else {
            return folder.to_owned();
        };
        let mut cargo = Command::new(cargo);
        cargo
            .args(["build", "--quiet", "--workspace", "--bins", "--target-dir"])
            .arg(folder.parent().unwrap());
        // Build scripts watch these, so passing on a test's own would rebuild their crates each
        // time.
        let is_of_package =
            |name: &String| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_");
        for name in std::env::vars().map(|(name, _)| name).filter(is_of_package) {
            cargo.env_remove(name);
        }
        if !folder.ends_with("debug") {
            cargo.arg("--profile").arg(folder.file_name().unwrap());
        }
        assert!(cargo.current_dir(repository()).status().unwrap().success());
        folder.to_owned()
    });
    &FOLDER
}

/// Something that `scripts/test-tools.sh` installs.
pub fn tool(path: &str) -> PathBuf {
    let cache = std::env::var_os("XDG_CACHE_HOME").map_or_else(
        || std::env::home_dir().unwrap().join(".cache"),
        PathBuf::from,
    );
    let tool = std::env::var_os("DAWNBOARD_TOOLS")
        .map_or_else(|| cache.join("dawnboard"), PathBuf::from)
        .join(path);
    assert!(
        tool.exists(),
        "{} is missing; run scripts/test-tools.sh",
        tool.display()
    );
    tool
}

#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Whether a process exists and is no zombie.
pub fn is_alive(pid: u32) -> bool {
    std::fs::read_to_string(format!("/proc/{pid}/stat"))
        .is_ok_and(|stat| !stat.rsplit(") ").next().unwrap().starts_with('Z'))
}

pub fn children(pid: u32) -> Vec<u32> {
    let threads = std::fs::read_dir(format!("/proc/{pid}/task"))
        .into_iter()
        .flatten()
        .flatten();
    let lists: Vec<String> = threads
        .filter_map(|thread| std::fs::read_to_string(thread.path().join("children")).ok())
        .collect();
    lists
        .join(" ")
        .split_whitespace()
        .map(|pid| pid.parse().unwrap())
        .collect()
}

pub fn program_name(pid: u32) -> String {
    let line = std::fs::read_to_string(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    line.split('\0')
        .next()
        .unwrap()
        .rsplit('/')
        .next()
        .unwrap()
        .to_owned()
}

/// Only for processes that the test started, directly or through the product.
pub fn signal(pid: u32, signal: nix::sys::signal::Signal) {
    let _ = nix::sys::signal::kill(nix::unistd::Pid::from_raw(pid as i32), signal);
}

/// For a test of a time limit, which needs some work to be done before the limit passes. `scenario`
/// gets the limit in seconds, and gives `None` if a slow machine had not got that far; it then runs
/// again with twice as long.
#[track_caller]
pub fn with_enough_time<T>(scenario: impl FnMut(u64) -> Option<T>) -> T {
    (0..7)
        .map(|doublings| 1 << doublings)
        .find_map(scenario)
        .expect("no limit was long enough")
}
