//! Faults on demand, for the crash tests. Release builds have none.

/// Several are separated by commas.
pub fn is_on(name: &str) -> bool {
    cfg!(debug_assertions)
        && std::env::var("DAWNBOARD_FAULT")
            .is_ok_and(|faults| faults.split(',').any(|fault| fault == name))
}

/// Dies here if asked to, with no chance to clean up.
pub fn point(event: &str, step: &str) {
    if cfg!(debug_assertions) && is_on(&format!("{event}:{step}")) {
        std::process::exit(137);
    }
}
