//! Tests across processes: the real programs, against the strict fake model. One binary, so that it
//! links once.
#![allow(unreachable_pub, reason = "a test exports nothing")]
#![allow(clippy::unwrap_used, reason = "a failure here is a failed test")]

mod agents;
mod board;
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
mod not_done;
mod nothing_lost;
mod overwriting;
mod paper;
mod products;
mod promise;
mod prompt;
mod providers;
mod quick_tasks;
mod refusals;
mod released;
mod reports;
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
