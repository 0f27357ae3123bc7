//! Running a command that is confined, traced and in a private view. It knows no model.

mod confine;
mod pairs;
mod process;
mod time_limit;
mod trace;
mod view;

pub use confine::{
    Backend, CommandRequest, Confinement, Found, HOW_TO_REVEAL, Layout, Paths, Place, Revealed,
    Rights, SandboxProcess, Streams, help_if_asked, hide_from_new_repository, init_if_asked,
    matches_of, write_in_place_of_stub,
};
pub use process::{
    AGENT_VARIABLE, Exit, Pipe, Scope, Scopes, Scratch, Signals, StopMethod, ask_to_end, end,
    guard_if_asked, on_path, sibling, tracing_obstacle,
};
pub use time_limit::TimeLimit;
pub use trace::{Reader, Trace, is_cache, is_data, source_of};
pub use view::{
    Entry, Listener, Moment, Review, Seen, Terms, Turn, View, Wants, abandoned_views,
    drop_spare_views, lock_landing, tidy, view_obstacle,
};
