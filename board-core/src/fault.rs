//! Faults on demand, for the crash tests. Release builds have none.

pub(crate) fn is_on(name: &str) -> bool {
    cfg!(debug_assertions) && std::env::var("DAWNBOARD_FAULT").is_ok_and(|fault| fault == name)
}

/// Dies here if asked to, with no chance to clean up.
pub(crate) fn point(event: &str, step: &str) {
    if cfg!(debug_assertions) && is_on(&format!("{event}:{step}")) {
        std::process::exit(137);
    }
}

/// A disk that stalls, or is full, until the file `go` appears.
pub(crate) fn disk(project: &task_core::Project) -> std::io::Result<()> {
    let has = |fault| is_on(fault) && !project.path("go").exists();
    while has("stalled-disk") {
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    if has("full-disk") { Err(std::io::ErrorKind::StorageFull.into()) } else { Ok(()) }
}
