//! How long the rest will take, where the tasks so far are any guide to that.

/// All in seconds: what finished tasks took, and how long each running one has been at it. `None`
/// while nothing runs, nothing has finished, or a running task has shown itself to be of another
/// kind.
pub(super) fn time_left(took: &[f64], running: &[f64], waiting: usize) -> Option<f64> {
    let longest = took.iter().copied().reduce(f64::max)?;
    if running.is_empty() || running.iter().any(|elapsed| *elapsed > 2.0 * longest) {
        return None;
    }
    let usual = took.iter().sum::<f64>() / took.len() as f64;
    let work = running
        .iter()
        .map(|elapsed| (usual - elapsed).max(0.0))
        .sum::<f64>()
        + usual * waiting as f64;
    Some(work / running.len() as f64).filter(|left| *left >= 1.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn there_is_no_estimate_until_like_tasks_have_ended() {
        assert_eq!(time_left(&[], &[5.0], 3), None);
        assert_eq!(time_left(&[0.01], &[0.0], 0), None);
        assert_eq!(time_left(&[2.0], &[60.0], 9), None);
        assert_eq!(time_left(&[50.0, 70.0], &[20.0, 40.0], 3), Some(120.0));
    }
}
