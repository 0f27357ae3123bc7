use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks a mutex whose data stays sound even if an earlier holder panicked.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
