//! The cost and time of the rest of a list, from a random sample of it.

use estimates::Freedom;
use jiff::Timestamp;
use model::Spending;
use system::text;
use task_core::{State, Task};

use crate::screen;

/// The sum of `rest` more values like these, with the ends of its 95% prediction interval.
fn total(values: &[f64], rest: f64) -> Option<[f64; 3]> {
    let count = Some(values.len() as f64).filter(|count| *count > 1.0)?;
    let mean = values.iter().sum::<f64>() / count;
    let variance = values
        .iter()
        .map(|value| (value - mean).powi(2))
        .sum::<f64>()
        / (count - 1.0);
    let (_, t) = Freedom::between(count - 1.0, count - 1.0).critical_values(95.0);
    // The mean is uncertain, and the rest varies about it.
    let margin = t * (variance * (rest + rest * rest / count)).sqrt();
    Some([
        mean * rest,
        (mean * rest - margin).max(0.0),
        mean * rest + margin,
    ])
}

/// The time from each start to that of the task which took its seat, which includes all overhead. A
/// sample that fills the seats only once or twice has just its tasks' own times.
fn turns(tasks: &[&Task], jobs: usize) -> Vec<f64> {
    let mut starts = Vec::from_iter(tasks.iter().filter_map(|task| task.progress.started_at));
    let mut ends = Vec::from_iter(tasks.iter().filter_map(|task| task.progress.finished_at));
    starts.sort();
    ends.sort();
    let idle = starts
        .iter()
        .skip(jobs)
        .zip(&ends)
        .map(|(start, end)| start.duration_since(*end).as_secs_f64().max(0.0));
    let idle = Vec::from_iter(idle);
    let overhead = idle.iter().sum::<f64>() / idle.len().max(1) as f64;
    tasks
        .iter()
        .filter_map(|task| Some(task.progress.seconds()? + overhead))
        .collect()
}

/// `sample` is what was drawn. Only those that began `since` tell the time.
pub fn describe(
    sample: &[&Task],
    spending: &Spending,
    rest: usize,
    jobs: usize,
    since: Timestamp,
) -> Option<String> {
    let has_ended = |task: &&Task| {
        matches!(task.progress.state, State::Done | State::Blocked) && !task.is_decision()
    };
    let ended = Vec::from_iter(sample.iter().copied().filter(has_ended));
    let usages = Vec::from_iter(ended.iter().map(|task| spending.of_task(task)));
    let project = |values: Vec<f64>, show: &dyn Fn(f64) -> String| {
        let [most_likely, low, high] = total(&values, rest as f64)
            .filter(|it| it[0] > 0.0)?
            .map(show);
        Some(format!("{most_likely} ({low} to {high})"))
    };
    let tokens = project(
        usages.iter().map(|it| it.tokens() as f64).collect(),
        &|it| format!("{it:.0}"),
    );
    let cost = project(
        usages
            .iter()
            .map(|it| it.cost.unwrap_or_default())
            .collect(),
        &|it| format!("{it:.*}", if it < 1.0 { 4 } else { 2 }),
    );
    let timed = Vec::from_iter(
        ended
            .iter()
            .copied()
            .filter(|task| task.progress.started_at >= Some(since)),
    );
    let time = project(turns(&timed, jobs), &|it| {
        screen::duration(it / jobs.min(rest).max(1) as f64)
    });
    let parts = [
        cost.map(|it| format!("cost {it}")),
        tokens.map(|it| format!("tokens {it}")),
        time.map(|it| format!("time {it}, {jobs} at once")),
    ];
    let parts = text::join(parts.into_iter().flatten(), "; ");
    (!parts.is_empty()).then(|| {
        format!(
            "the other {}, with 95% intervals: {parts}",
            text::count(rest, "task")
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_holds_the_rest_in_about_95_of_100_pilots() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut holds = || {
            let costs = Vec::from_iter((0..2000).map(|_| 1.0 - rng.f64().ln()));
            let [_, low, high] = total(&costs[..200], 1800.0).unwrap();
            (low..high).contains(&costs[200..].iter().sum())
        };
        assert!((465..=485).contains(&(0..500).filter(|_| holds()).count()));
    }
}
