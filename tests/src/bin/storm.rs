//! The full storm. `scripts/storm.sh` runs it.
#![allow(clippy::print_stdout, reason = "its verdict is its output")]

use std::process::ExitCode;

use dawnboard_tests::landing_storm::LandingStorm;
use dawnboard_tests::storm::{Damage, Storm};

fn landings(seed: u64, is_copy: bool) -> ExitCode {
    let verdict = LandingStorm {
        seed,
        teammates: 4,
        kills: 1000,
        is_copy,
    }
    .run();
    println!(
        "seed {seed}, {}: {verdict:#?}",
        if is_copy { "copies" } else { "overlays" }
    );
    if verdict.damage.is_empty() && verdict.in_landings > 0 && verdict.in_undos > 0 {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}

fn main() -> ExitCode {
    let seed = std::env::args()
        .find_map(|argument| argument.parse().ok())
        .unwrap_or(1);
    if let Some(mode) =
        std::env::args().find(|argument| argument == "--overlay" || argument == "--copy")
    {
        return landings(seed, mode == "--copy");
    }
    let purge = std::env::args().all(|argument| argument != "--no-purge");
    let number = |flag: &str| {
        std::env::args().find_map(|argument| argument.strip_prefix(flag)?.parse().ok())
    };
    let (jobs, tasks) = (
        number("--jobs=").unwrap_or(1),
        number("--tasks=").unwrap_or(5000),
    );
    let storm = Storm {
        seed,
        teammates: 12,
        jobs,
        tasks,
        blows: [tasks / 5, tasks / 25, tasks / 25],
        purge,
    };
    let verdict = storm.run();
    let [kills, stops, saves] = verdict.blows;
    println!(
        "seed {seed}: {} teammates with --jobs {jobs}, {} tasks, {kills} kills, {stops} stops, \
         {saves} editor saves",
        storm.teammates, storm.tasks
    );
    println!(
        "{} claims recovered, {} late saves set aside\n{:#?}",
        verdict.recovered, verdict.set_aside, verdict.damage
    );
    let was_hard_enough = verdict
        .blows
        .iter()
        .zip(storm.blows)
        .all(|(dealt, wanted)| *dealt >= wanted);
    if verdict.damage == Damage::default() && was_hard_enough {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}
