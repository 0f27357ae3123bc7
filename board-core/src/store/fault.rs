//! Faults on demand, for the crash tests. Release builds have none.

pub(crate) use system::fault::{is_on, point};

/// A disk that stalls, or is full, until the file `go` appears.
pub(crate) fn disk(project: &system::Project) -> std::io::Result<()> {
    let has = |fault| is_on(fault) && !project.path("go").exists();
    while has("stalled-disk") {
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    if has("full-disk") {
        Err(std::io::ErrorKind::StorageFull.into())
    } else {
        Ok(())
    }
}
