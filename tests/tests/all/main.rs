//! Tests across processes: the real programs, against the strict fake model. One binary, so that it
//! links once.
#![allow(unreachable_pub, reason = "a test exports nothing")]
#![allow(clippy::unwrap_used, reason = "a failure here is a failed test")]

mod agents;
mod audit;
mod board;
mod build;
mod confinement;
mod conversation;
mod crashes;
mod estimates;
mod evidence;
mod export;
mod fanout_flags;
mod fields;
mod formats;
mod grids;
mod halts;
mod hand_edits;
mod in_git;
mod in_order;
mod input;
mod integrations;
mod landing;
mod learning;
mod like_a_shell;
mod limits;
mod local_model;
mod manual;
mod mcp;
mod model_scripts;
mod money;
mod named_models;
mod not_done;
mod nothing_lost;
mod overwriting;
mod paper;
mod pilot;
mod products;
mod promise;
mod prompt;
mod providers;
mod quick_tasks;
mod refusals;
mod released;
mod reports;
mod review;
mod safe_night;
mod sandbox;
mod secrets;
mod shared_files;
mod solve_once;
mod staleness;
mod subagents;
mod team;
mod typed_results;
mod undo;
mod views;
mod wheel;
mod width;
mod work_dir;
mod workflows;

mod prelude {
    pub use dawnboard_tests::fake::*;
    pub use dawnboard_tests::*;
    pub use nix::sys::signal::Signal::{SIGCONT, SIGINT, SIGKILL, SIGSTOP, SIGTERM};
    pub use serde_json::{Value, json};

    /// A command that shows it has started, then waits until the test creates the file `go`.
    pub const HOLD: &str =
        "touch \"started-$DAWNBOARD_TASK_ID\"; until [ -e go ]; do sleep 0.02; done";

    /// Faults that leave this machine with bubblewrap at best, with Landlock at best, and with no
    /// sandbox.
    pub const BUBBLEWRAP: &str = "no-namespaces";
    pub const LANDLOCK: &str = "no-namespaces,no-bubblewrap";
    pub const NO_SANDBOX: &str = "no-namespaces,no-bubblewrap,no-landlock";

    /// A regression as Stata logs it, stored under `name` unless that is empty.
    pub fn regression(name: &str, outcome: &str, obs: u32, terms: &[(&str, f64, f64)]) -> String {
        let names = Vec::from_iter(terms.iter().map(|term| term.0)).join(" ");
        let stored = if name.is_empty() {
            String::new()
        } else {
            format!("eststo {name}: ")
        };
        let rows = terms.iter().map(|(name, beta, se)| {
            let (t, low, high) = (beta / se, beta - 1.96 * se, beta + 1.96 * se);
            let p = (-0.717 * t.abs() - 0.416 * t * t).exp();
            format!(
                "{name:>12} | {beta:>10.6} {se:>10.6} {t:>8.2} {p:>7.3} {low:>12.6} {high:>11.6}\n"
            )
        });
        let rule = "-".repeat(78);
        format!(
            ". {stored}regress {outcome} {names}, robust\n\nLinear regression{:31}Number of obs     = {obs:>10}\n\n{rule}\n\
             {outcome:>12} | Coefficient  std. err.      t    P>|t|     [95% conf. interval]\n\
             -------------+{}\n{}{rule}\n\n",
            "",
            &rule[14..],
            String::from_iter(rows)
        )
    }

    pub fn text(value: &Value) -> &str {
        value
            .as_str()
            .unwrap_or_else(|| panic!("{value} is not text"))
    }

    /// One field of each object in an array.
    pub fn column(rows: &Value, field: &str) -> Value {
        rows.as_array()
            .unwrap()
            .iter()
            .map(|row| row[field].clone())
            .collect()
    }
}
