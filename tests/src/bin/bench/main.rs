//! The benchmarks. `scripts/bench.sh` runs them; names on the command line choose some.
#![allow(
    clippy::unwrap_used,
    clippy::print_stdout,
    reason = "a failure here is a failed benchmark"
)]

mod agents;
mod board;
mod build;
mod figures;
mod logs;
mod rows;
mod views;

use std::time::Instant;

use dawnboard_tests::Project;

const ALL: &[(&str, fn())] = &[
    ("throughput", board::throughput),
    ("scale", board::scale),
    ("latency", board::latency),
    ("idle", board::idle),
    ("large", board::large),
    ("inputs", board::shared_inputs),
    ("wide", agents::wide),
    ("commands", agents::commands),
    ("start", agents::start),
    ("context", agents::context),
    ("prompt", agents::prompt),
    ("rows", rows::typed),
    ("curve", figures::curve),
    ("logs", logs::long_logs),
    ("audit", logs::audit),
    ("views", views::views),
    ("analyses", views::analyses),
    ("build", build::beside_make),
];

fn main() {
    let chosen: Vec<String> = std::env::args().skip(1).collect();
    dawnboard_tests::programs();
    for (name, run) in ALL
        .iter()
        .filter(|(name, _)| chosen.is_empty() || chosen.iter().any(|other| other == name))
    {
        println!("\n## {name}");
        run();
        // Ext4 makes new files slowly for a few seconds after many are deleted.
        timed(&Project::default(), "sleep 6");
    }
}

fn seconds(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64()
}

/// Runs a line of shell with no polling, so that the clock stops when it ends.
fn timed(project: &Project, line: &str) -> f64 {
    assert!(project.command("sync").status().unwrap().success());
    seconds(|| {
        assert!(
            project
                .command("bash")
                .args(["-c", line])
                .status()
                .unwrap()
                .success(),
            "{line}"
        )
    })
}

fn quantile(samples: &[f64], share: f64) -> f64 {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[((sorted.len() - 1) as f64 * share).round() as usize]
}

fn median(samples: &[f64]) -> f64 {
    quantile(samples, 0.5)
}

fn range(samples: &[f64]) -> String {
    format!(
        "{:.2} to {:.2}",
        quantile(samples, 0.0),
        quantile(samples, 1.0)
    )
}

/// A line of `/proc/PID/status`, in megabytes.
fn megabytes(pid: u32, line: &str) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    status
        .split(line)
        .nth(1)
        .unwrap()
        .split_whitespace()
        .nth(1)
        .unwrap()
        .parse::<f64>()
        .unwrap()
        * 1024.0
        / 1e6
}
